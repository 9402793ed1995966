"""From a cohort to binned patients."""

from dataclasses import dataclass, replace

import numpy as np

from engine.learners.binning.bins import Binning
from engine.learners.binning.round_cuts import round_cuts
from engine.learners.optimiser.cache import digest, remembered
from engine.learners.optimiser.patients import MISSING, Patients
from engine.learners.optimiser.settings import SETTINGS
from engine.learners.weights import effective_size, persons, row_weights
from engine.model.arrays import Floats, Ints
from engine.model.cohort import Cohort
from engine.model.messages import Progress
from engine.model.protocol import Bands, Protocol
from engine.model.study import Study
from engine.model.table import Column
from engine.protocols.assembly import without_rare_values
from engine.validation.cross import by_content


@dataclass(frozen=True, eq=False)
class Training:
    """The real patients, as the risk model learns from them."""

    cohort: Cohort  # as drawn, with its tests in the order of content
    real: Patients
    counts: Floats  # by [is positive, row]: the independent patients that a row is worth
    stands_for: Floats  # by [is positive]: the share of the whole cohort that one such patient stands for
    seed: int
    key: bytes  # equal for equal content


def prepared(cohort: Cohort, study: Study, progress: Progress) -> Training:
    """With the tests that vary among the patients."""
    whole = np.bincount(cohort.positive, row_weights(cohort), 2) / row_weights(cohort).sum()
    drawn = draw(cohort, study.seed, SETTINGS.most_of_an_outcome)
    drawn = replace(drawn, tests=by_content(drawn.tests, drawn.positive))
    sizes = (effective_size(drawn, ~drawn.positive), effective_size(drawn, drawn.positive))
    counts = np.stack([~drawn.positive, drawn.positive]) * row_weights(drawn)
    counts *= (sizes / np.maximum(counts.sum(axis=1), 1e-300))[:, None]
    stands_for = whole / np.maximum(sizes, 1e-300)
    described = [(test.name, test.kind, test.levels, test.ordered, test.decimals) for test in drawn.tests]
    key = digest(
        (described, sorted(study.cuts.items()), study.seed, SETTINGS),
        *(counts, stands_for, persons(drawn), *(test.values for test in drawn.tests)),
    )

    def binned() -> tuple[list[tuple[str, Bands]], Ints]:
        found, rows = [], []
        for position, column in enumerate(drawn.tests):
            progress("Binning the results", position / len(drawn.tests))
            if bins := bins_of(column, drawn, counts, study.cuts.get(column.name, ())):
                found.append((column.name, bins))
                placed = bins.place(column)
                rows.append(np.where(placed == bins.count, MISSING, placed).astype(np.uint8))
        return found, np.array(rows, dtype=np.uint8).reshape(-1, len(drawn))

    found, table = remembered(("bins", key), binned)
    binnings = tuple(Binning(drawn.columns[name].measure, bins) for name, bins in found)
    real = Patients(binnings, table, counts * stands_for[:, None], sizes)
    return Training(drawn, real, counts, stands_for, study.seed, key)


def draw(cohort: Cohort, seed: int, most: int) -> Cohort:
    """At most so many rows of each outcome."""
    rng = np.random.default_rng(seed)
    sides = [np.flatnonzero(cohort.positive == outcome) for outcome in (False, True)]
    kept = [side if len(side) <= most else rng.choice(side, most, replace=False) for side in sides]
    return cohort.take(np.sort(np.concatenate(kept)))


def bins_of(column: Column, cohort: Cohort, counts: Floats, given_cuts: tuple[float, ...] = ()) -> Bands | None:
    """None for a test that cannot tell any two of these patients apart."""
    known = ~np.isnan(column.values)
    values = column.values[known]
    if not len(values) or values.min() == values.max():
        return None
    if column.kind != "number":
        bins = Bands(groups=_level_groups(column, cohort, values.astype(np.intp)))
    elif given_cuts:
        cuts = sorted({float(cut) for cut in given_cuts if values.min() < cut <= values.max()})
        bins = Bands(cuts=tuple(cuts[:: len(cuts) // MISSING + 1]))
    else:
        counts = counts.compress(known, axis=1)
        quantiles = np.clip(np.sqrt(counts.sum().round(6)), SETTINGS.fewest_quantiles, SETTINGS.most_quantiles)
        bins = Bands(cuts=round_cuts(values, counts, column.decimals, int(quantiles)))
    return bins if bins.count > 1 else None


def _level_groups(column: Column, cohort: Cohort, levels: Ints) -> tuple[tuple[str, ...], ...]:
    counts = np.bincount(levels, minlength=len(column.levels))
    if column.ordered:
        # A level that nobody had joins its neighbour below.
        rank = np.maximum(np.cumsum(counts > 0) - 1, 0)
        group = rank * min(rank[-1] + 1, MISSING) // (rank[-1] + 1)
    else:
        # A level that a protocol may not name counts as missing. Of very many others, the rarest share a bin.
        named = without_rare_values(Protocol("", (column.measure,), ()), cohort).measure(column.name).levels
        counts[np.isin(column.levels, named, invert=True)] = 0
        commonest = np.argsort(-counts, kind="stable")[: MISSING - 1]
        common = np.sort(commonest[counts[commonest] > 0])
        group = np.where(counts > 0, len(common), -1)
        group[common] = np.arange(len(common))
    return tuple(tuple(column.levels[level] for level in np.flatnonzero(group == g)) for g in range(group.max() + 1))
