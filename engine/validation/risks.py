"""The risk at each ending of a protocol, and how well such risks held on held-out patients."""

from collections.abc import Sequence

import numpy as np

from engine.model.arrays import Floats, Ints
from engine.model.cohort import FEWEST_SHOWN, Cohort, pool_small_groups
from engine.model.costs import VERDICTS
from engine.model.metrics import Calibration, EndingRisk, Metrics, outcome_scales
from engine.model.protocol import Protocol
from engine.scoring.routing import endings
from engine.validation.evaluator import Evaluator
from engine.validation.intervals import reweighted_share, share_among, tidy, widened_share
from engine.validation.optimism import Folds, raked
from engine.validation.tally import ending_codes

RISK_BANDS = (0.01, 0.05, 0.2, 0.5, 0.8)
LEANING = 10  # patients at the verdict's own risk, who are added to each of its endings


def shown_endings(protocol: Protocol, cohort: Cohort) -> tuple[Ints, Ints]:
    """Each row's ending, and the ending with which it is counted, as places in a table by [step + 1, verdict].

    An ending that few patients reach is counted with another of the same verdict.
    """
    ending = _ending(protocol, cohort)
    shown = ending.copy()
    for verdict in range(len(VERDICTS)):
        rows = ending % len(VERDICTS) == verdict
        shown[rows] = pool_small_groups(ending[rows], None if cohort.person is None else cohort.person[rows])
    return ending, shown


def ending_sizes(protocol: Protocol, cohort: Cohort) -> Ints:
    """The patients by [step + 1, verdict], as a shared file gives them."""
    return np.rint(_counted(shown_endings(protocol, cohort)[1], cohort, protocol)[0]).astype(np.int64)


def ending_risks(
    protocol: Protocol, cohort: Cohort, held_out: Metrics, redrawn: Sequence[Cohort] = ()
) -> tuple[EndingRisk, ...]:
    """The share of positives to expect at each ending that any past patient reaches.

    The folds' protocols have other endings, so each verdict's held-out errors are shared among the printed ones.
    """
    ending, shown = shown_endings(protocol, cohort)
    sizes, found = _counted(shown, cohort, protocol)
    host = np.arange(sizes.size)
    host[ending] = shown
    people, effective = (each.reshape(sizes.shape) for each in _people(shown, sizes.size, cohort.person, cohort.weight))
    between = np.zeros_like(sizes)
    if redrawn and set(protocol.tests) & set(cohort.estimated):
        counts = (_counted(host[_ending(protocol, copy)], copy, protocol) for copy in redrawn)
        errors = [(positives - found / np.maximum(sizes, 1) * size) / np.maximum(size, 1) for size, positives in counts]
        between = np.var(errors, axis=0, ddof=1) * len(redrawn[0]) / len(cohort)
    risks = []
    per_negative, per_positive = outcome_scales(np.sum(held_out.counts, axis=0), held_out.prevalence)
    for code, verdict in enumerate(VERDICTS):
        size, positives = sizes[:, code], found[:, code]
        if people[:, code].sum() < FEWEST_SHOWN:
            continue
        counted = held_out.counts[code]
        overall = counted[1] / sum(counted) if sum(counted) else positives.sum() / size.sum()
        added = _expected(positives, size, overall) - positives
        for place in np.unique(ending[ending % len(VERDICTS) == code]).tolist():
            step, row = place // len(VERDICTS), host[place] // len(VERDICTS)
            doubt = (added[row] / size[row]) ** 2 + between[row, code]
            risk = widened_share((positives[row] + added[row]) / size[row], effective[row, code], doubt)
            risks.append(
                EndingRisk(step - 1, verdict, round(size[step]), reweighted_share(risk, per_positive / per_negative))
            )
    return tuple(sorted(risks, key=lambda risk: risk.step))


def _ending(protocol: Protocol, cohort: Cohort) -> Ints:
    ended = endings(protocol, cohort.columns, len(cohort))
    return (ended.step + 1) * len(VERDICTS) + ended.verdict


def _counted(ending: Ints, cohort: Cohort, protocol: Protocol) -> tuple[Floats, Floats]:
    """The patients and the positives by [step + 1, verdict]."""
    shape = len(protocol.steps) + 1, len(VERDICTS)
    weight = np.ones(len(cohort)) if cohort.weight is None else cohort.weight
    sizes, positives = (np.bincount(ending, rows, shape[0] * shape[1]) for rows in (weight, weight * cohort.positive))
    return sizes.reshape(shape).astype(float), positives.reshape(shape).astype(float)


def _people(group: Ints, groups: int, person: Ints | None, weight: Floats | None) -> tuple[Ints, Floats]:
    """The distinct patients in each group, and Kish's effective number of them."""
    weight = np.ones(len(group)) if weight is None else weight
    if person is not None:
        pairs, which = np.unique(person.astype(np.int64) * groups + group, return_inverse=True)
        group, weight = pairs % groups, np.bincount(which, weight).astype(float)
    people, total, squares = (np.bincount(group, rows, groups) for rows in (None, weight, weight**2))
    return people, total**2 / np.maximum(squares, 1)


def _expected(found: Floats, sizes: Floats, risk: float) -> Floats:
    """The positives of endings whose risk together is known. Chance flatters small ones, so they lean on it."""
    leaning = (found + LEANING * risk + 1e-9) / (sizes - found + LEANING * (1 - risk) + 1e-9)
    return np.round(raked(leaning, sizes, risk * sizes.sum()), 6)


def calibration(folds: Folds, evaluator: Evaluator) -> tuple[Calibration, ...]:
    """A held-out patient's predicted risk is the share of positives at their ending among that fold's training rows."""
    seen, unseen, endings_count = folds.seen, folds.unseen, len(folds.paths.orders) * len(VERDICTS)
    per_negative, per_positive = evaluator.scales
    ratio = per_positive / per_negative
    counts = (seen.count * np.where(seen.positive, ratio, 1), seen.count * seen.positive * ratio)
    sizes, positives = (np.bincount(ending_codes(seen.paths), rows, endings_count) for rows in counts)
    risk = np.where(sizes > 0, positives / np.maximum(sizes, 1e-300), positives.sum() / sizes.sum())
    band_of, bands = np.searchsorted(RISK_BANDS, risk, side="right"), len(RISK_BANDS) + 1
    band_by_row, host = band_of[ending_codes(folds.paths)], np.arange(bands)
    host[band_by_row] = pool_small_groups(band_by_row, evaluator.person)
    band_of = host[band_of]
    people, effective = _people(band_of[ending_codes(folds.paths)], bands, evaluator.person, evaluator.weight)
    ending = ending_codes(unseen.paths)
    counts_for = np.where(unseen.positive, ratio, 1)
    patients, weighted, predicted, observed = (
        np.bincount(band_of[ending], unseen.count * value, bands)
        for value in (1, counts_for, counts_for * risk[ending], unseen.positive)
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
