"""Working out the shares that a protocol keeps of its past patients."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from engine.model.analysis import Analysis
from engine.model.arrays import Flags, Floats, Ints
from engine.model.cohort import FEWEST_SHOWN, Cohort, count_people, round_edges
from engine.model.metrics import Paths
from engine.model.table import Column
from engine.model.versions import Baseline, Shares

FEWEST_COMPARED = 30  # results, on either side of a comparison
QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
MOST_ESTIMATED = 0.1  # with more of a test's results imputed, a shift might only be the imputation's error

_KNOWN: WeakKeyDictionary[Paths, Baseline] = WeakKeyDictionary()


def baseline(analysis: Analysis) -> Baseline:
    """The shares of results and verdicts among the past patients of the protocol on show.

    A later test is described only among those who reach it, as it will be in use.
    """
    paths = analysis.recommended.paths
    if paths not in _KNOWN or _KNOWN[paths].protocol != analysis.protocol.identifier:
        _KNOWN[paths] = _baseline(
            analysis.cohort, analysis.completed.at_prevalence(), paths, analysis.protocol.identifier
        )
    return _KNOWN[paths]


def _baseline(recorded: Cohort, cohort: Cohort, paths: Paths, identifier: str) -> Baseline:
    tests, lacking, guessed = [], np.zeros(len(cohort), dtype=bool), False
    for name in sorted({name for order in paths.orders for name in order} & set(cohort.columns)):
        ordered = np.array([name in order for order in paths.orders])[paths.path]
        blank = np.isnan(cohort.columns[name].values)
        lacking |= ordered & blank
        had = ordered & ~blank
        if np.isnan(recorded.columns[name].values[had]).sum() > MOST_ESTIMATED * had.sum():
            guessed = True
        elif found := _shares(cohort.columns[name], cohort, had):
            tests.append(found)
    verdicts = Column(name="", kind="category", levels=paths.differential.verdicts, values=paths.verdict.astype(float))
    return Baseline(
        identifier,
        tuple(tests),
        None if guessed else _shares(verdicts, cohort, np.ones(len(cohort), dtype=bool)),
        round(float(np.average(lacking, weights=cohort.weight)), 2) if _enough(cohort.person, lacking) else 0.0,
    )


def _shares(test: Column, cohort: Cohort, had: Flags) -> Shares | None:
    values, person = test.values[had], None if cohort.person is None else cohort.person[had]
    weight = np.ones(len(values)) if cohort.weight is None else cohort.weight[had]
    each = weight if person is None else np.bincount(person, weight)
    if np.count_nonzero(each) < FEWEST_COMPARED:
        return None
    # Exact counts could be set against those of the endings, and would show the few who lie between.
    patients = FEWEST_SHOWN * max(round(each.sum() ** 2 / (each**2).sum() / FEWEST_SHOWN), 1)  # Kish's effective number

    def rounded(shares: Sequence[float] | Floats) -> Floats:
        return round_edges(np.asarray(shares) * patients, patients) / patients

    def share(among: Flags) -> float:
        return float(weight[among].sum() / weight.sum())

    if test.kind == "number":
        cuts = _cuts(values, person)
        shares = rounded([share(values < cut) for cut in cuts])
        return Shares(test.name, patients, tuple(shares.round(2).tolist()), cuts=cuts) if cuts else None
    common = [code for code in range(len(test.levels)) if _enough(person, values == code)]
    shares = np.diff(rounded(np.cumsum([share(values == code) for code in common])), prepend=0)
    levels = tuple(test.levels[code] for code in common)
    return Shares(test.name, patients, tuple(shares.round(2).tolist()), levels=levels) if common else None


def _cuts(values: Floats, person: Ints | None) -> tuple[float, ...]:
    """Round numbers, with enough patients between any two. The last stands above a result that most share."""
    quantiles = np.quantile(values, QUANTILES, method="inverted_cdf")
    spread = quantiles[-1] - quantiles[0]
    decimals = 1 - int(np.floor(np.log10(spread))) if spread else 2
    above = values[values > quantiles[-1]].min(initial=np.inf) if quantiles[-1] == quantiles[-2] else np.inf
    cuts: list[float] = []
    for cut in sorted({float(f"{round(value, decimals):.3g}") for value in (*quantiles.tolist(), float(above))}):
        band = (values < cut) & (values >= (cuts[-1] if cuts else -np.inf))
        if _enough(person, band) and _enough(person, values >= cut):
            cuts.append(cut)
    return tuple(cuts)


def _enough(person: Ints | None, among: Flags) -> bool:
    return count_people(among, person) >= FEWEST_SHOWN
