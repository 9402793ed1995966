"""The risk at each ending of a protocol, and how well such risks held on held-out patients."""

from collections.abc import Sequence

import numpy as np

from engine.model.arrays import Floats, Ints
from engine.model.cohort import FEWEST_SHOWN, Cohort, pool_small_groups
from engine.model.metrics import Calibration, EndingRisk, Estimate, Metrics, outcome_scales
from engine.model.protocol import Protocol
from engine.scoring.routing import endings
from engine.validation.evaluator import Evaluator, reweighted_share, share_among, tidy, widened_share
from engine.validation.optimism import Folds, ending_codes, rake_counts

RISK_BANDS = (0.01, 0.05, 0.2, 0.5, 0.8)
LEANING = 10  # patients at the verdict's own risk, who are added to each of its endings
CERTAIN = Estimate(1.0, 1.0, 1.0)


def shown_endings(protocol: Protocol, cohort: Cohort) -> tuple[Ints, Ints]:
    """Each row's ending, and the ending with which it is counted, as places in a table by [step + 1, verdict].

    An ending that few patients reach is counted with another of the same verdict.
    """
    ending = _ending(protocol, cohort)
    shown, verdicts = ending.copy(), len(protocol.differential.verdicts)
    for verdict in range(verdicts):
        rows = ending % verdicts == verdict
        shown[rows] = pool_small_groups(ending[rows], None if cohort.person is None else cohort.person[rows])
    return ending, shown


def ending_sizes(protocol: Protocol, cohort: Cohort) -> Ints:
    """The patients by [step + 1, verdict], as a shared file gives them."""
    return np.rint(_counted(shown_endings(protocol, cohort)[1], cohort, protocol).sum(axis=0)).astype(np.int64)


def ending_risks(
    protocol: Protocol, cohort: Cohort, held_out: Metrics, redrawn: Sequence[Cohort] = ()
) -> tuple[EndingRisk, ...]:
    """The shares of the diagnoses to expect at each ending that any past patient reaches.

    The folds' protocols have other endings, so each verdict's held-out errors are shared among the printed ones.
    """
    ending, shown = shown_endings(protocol, cohort)
    found, differential = _counted(shown, cohort, protocol), protocol.differential
    sizes, verdicts = found.sum(axis=0), len(differential.verdicts)
    host = np.arange(sizes.size)
    host[ending] = shown
    people, effective = (each.reshape(sizes.shape) for each in _people(shown, sizes.size, cohort.person, cohort.weight))
    between = np.zeros_like(found)
    if redrawn and set(protocol.tests) & set(cohort.estimated):
        counts = (_counted(host[_ending(protocol, copy)], copy, protocol) for copy in redrawn)
        errors = [
            (count - found / np.maximum(sizes, 1) * count.sum(axis=0)) / np.maximum(count.sum(axis=0), 1)
            for count in counts
        ]
        between = np.var(errors, axis=0, ddof=1) * len(redrawn[0]) / len(cohort)
    risks, scales = [], outcome_scales(np.array(held_out.totals), held_out.prevalence)
    for code, verdict in enumerate(differential.verdicts):
        if people[:, code].sum() < FEWEST_SHOWN:
            continue
        seen, size = found[..., code], sizes[:, code]
        overall = np.array(held_out.counts[code]) if any(held_out.counts[code]) else seen.sum(axis=1)
        expected = _expected(seen, overall / overall.sum())
        for place in np.unique(ending[ending % verdicts == code]).tolist():
            step, row = place // verdicts, host[place] // verdicts
            evidence = expected[:, row], seen[:, row], between[:, row, code], effective[row, code], scales
            positions = () if differential.is_two_sided else range(len(differential.diagnoses))
            risk = _share(slice(1, None), *evidence) if differential.has_normal else CERTAIN
            shares = tuple(_share(slice(at, at + 1), *evidence) for at in positions)
            risks.append(EndingRisk(step - 1, verdict, round(size[step]), risk, shares))
    return tuple(sorted(risks, key=lambda risk: risk.step))


def _share(of: slice, expected: Floats, seen: Floats, between: Floats, effective: float, scales: Floats) -> Estimate:
    """The share of some diagnoses at one ending. Each array is by diagnosis; `between` is the imputations' variance."""
    size, others = seen.sum(), np.delete(np.arange(len(seen)), of)
    doubt = ((expected[of].sum() - seen[of].sum()) / size) ** 2 + between[of].sum()
    ratio = scales[of][0] / np.average(scales[others], weights=expected[others] + 1e-9)
    return reweighted_share(widened_share(expected[of].sum() / size, effective, doubt), tidy(ratio))


def _ending(protocol: Protocol, cohort: Cohort) -> Ints:
    ended = endings(protocol, cohort.columns, len(cohort))
    return (ended.step + 1) * len(protocol.differential.verdicts) + ended.verdict


def _counted(ending: Ints, cohort: Cohort, protocol: Protocol) -> Floats:
    """The patients by [diagnosis, step + 1, verdict]."""
    verdicts, diagnoses = protocol.differential.opens.shape
    places = (len(protocol.steps) + 1) * verdicts
    counts = np.bincount(cohort.diagnosis.astype(np.int64) * places + ending, cohort.weight, diagnoses * places)
    return counts.reshape(diagnoses, -1, verdicts).astype(float)


def _people(group: Ints, groups: int, person: Ints | None, weight: Floats | None) -> tuple[Ints, Floats]:
    """The distinct patients in each group, and Kish's effective number of them."""
    weight = np.ones(len(group)) if weight is None else weight
    if person is not None:
        pairs, which = np.unique(person.astype(np.int64) * groups + group, return_inverse=True)
        group, weight = pairs % groups, np.bincount(which, weight).astype(float)
    people, total, squares = (np.bincount(group, rows, groups) for rows in (None, weight, weight**2))
    return people, total**2 / np.maximum(squares, 1)


def _expected(found: Floats, shares: Floats) -> Floats:
    """Patients by [diagnosis, ending], whose shares together are known. Chance flatters small endings, so they lean."""
    leaning = found + LEANING * shares[:, None] + 1e-9
    return rake_counts(leaning, found.sum(axis=0), shares * found.sum(), lambda counts: np.round(counts, 6))


def calibration(folds: Folds, evaluator: Evaluator) -> tuple[Calibration, ...]:
    """A held-out patient's predicted risk is the share of positives at their ending among that fold's training rows."""
    seen, unseen, differential = folds.seen, folds.unseen, folds.paths.differential
    if not differential.has_normal:
        return ()
    endings_count, ratio = len(folds.paths.orders) * len(differential.verdicts), evaluator.scale_of_illness
    counts = (seen.count * np.where(seen.diagnosis, ratio, 1), seen.count * (seen.diagnosis > 0) * ratio)
    sizes, positives = (np.bincount(ending_codes(seen.paths), rows, endings_count) for rows in counts)
    risk = np.where(sizes > 0, positives / np.maximum(sizes, 1e-300), positives.sum() / sizes.sum())
    band_of, bands = np.searchsorted(RISK_BANDS, risk, side="right"), len(RISK_BANDS) + 1
    band_by_row, host = band_of[ending_codes(folds.paths)], np.arange(bands)
    host[band_by_row] = pool_small_groups(band_by_row, evaluator.person)
    band_of = host[band_of]
    people, effective = _people(band_of[ending_codes(folds.paths)], bands, evaluator.person, evaluator.weight)
    ending = ending_codes(unseen.paths)
    counts_for = np.where(unseen.diagnosis, ratio, 1)
    patients, weighted, predicted, observed = (
        np.bincount(band_of[ending], unseen.count * value, bands)
        for value in (1, counts_for, counts_for * risk[ending], unseen.diagnosis > 0)
    )
    return tuple(
        Calibration(
            round(size),
            tidy(predicted[band] / weighted[band]),
            reweighted_share(share_among(observed[band] / size, effective[band]), ratio),
        )
        for band, size in enumerate(patients)
        if people[band] >= FEWEST_SHOWN
    )
