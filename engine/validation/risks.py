"""The risk at each ending of a protocol, and how well such risks held on held-out patients."""

from collections.abc import Sequence

import numpy as np

from engine.model.arrays import Floats, Ints
from engine.model.cohort import FEWEST_SHOWN, Cohort
from engine.model.costs import VERDICTS
from engine.model.metrics import Calibration, EndingRisk, Metrics
from engine.model.protocol import Protocol
from engine.scoring.routing import endings
from engine.validation.evaluator import Evaluator
from engine.validation.intervals import share_among, tidy, widened_share
from engine.validation.optimism import Folds, raked
from engine.validation.tally import ending_codes

RISK_BANDS = (0.01, 0.05, 0.2, 0.5, 0.8)
LEANING = 10  # patients at the verdict's own risk, who are added to each of its endings


def ending_risks(
    protocol: Protocol, cohort: Cohort, held_out: Metrics, redrawn: Sequence[Cohort] = ()
) -> tuple[EndingRisk, ...]:
    """The folds' protocols have other endings, so each verdict's held-out errors are shared among the printed ones."""
    ending, sizes, found = _counted(protocol, cohort)
    people, effective = _people(ending, sizes.size, cohort.person, cohort.weight)
    people, effective = people.reshape(sizes.shape), effective.reshape(sizes.shape)
    between = np.zeros_like(sizes)
    if redrawn and set(protocol.tests) & set(cohort.estimated):
        counts = (_counted(protocol, own)[1:] for own in redrawn)
        errors = [(positives - found / np.maximum(sizes, 1) * size) / np.maximum(size, 1) for size, positives in counts]
        between = np.var(errors, axis=0, ddof=1) * len(redrawn[0]) / len(cohort)
    risks = []
    for own, verdict in enumerate(VERDICTS):
        size, positives, total = sizes[:, own], found[:, own], sizes[:, own].sum()
        if people[:, own].sum() < FEWEST_SHOWN:
            continue
        counted = held_out.counts[own]
        overall = counted[1] / sum(counted) if sum(counted) else positives.sum() / total
        added = _expected(positives, size, overall) - positives
        pooled = widened_share(overall, effective[:, own].sum(), (added.sum() / total) ** 2)
        for step in np.flatnonzero(size).tolist():
            doubt = (added[step] / size[step]) ** 2 + between[step, own]
            risk = widened_share((positives[step] + added[step]) / size[step], effective[step, own], doubt)
            shown = people[step, own] >= FEWEST_SHOWN
            risks.append(EndingRisk(step - 1, verdict, round(size[step]) if shown else 0, risk if shown else pooled))
    return tuple(sorted(risks, key=lambda own: own.step))


def _counted(protocol: Protocol, cohort: Cohort) -> tuple[Ints, Floats, Floats]:
    """Each row's ending, and the patients and the positives by [step + 1, verdict]."""
    ended, shape = endings(protocol, cohort.columns, len(cohort)), (len(protocol.steps) + 1, len(VERDICTS))
    ending = (ended.step + 1) * len(VERDICTS) + ended.verdict
    weight = np.ones(len(cohort)) if cohort.weight is None else cohort.weight
    sizes, positives = (np.bincount(ending, own, shape[0] * shape[1]) for own in (weight, weight * cohort.positive))
    return ending, sizes.reshape(shape).astype(float), positives.reshape(shape).astype(float)


def _people(group: Ints, groups: int, person: Ints | None, weight: Floats | None) -> tuple[Ints, Floats]:
    """The distinct patients in each group, and Kish's effective number of them."""
    weight = np.ones(len(group)) if weight is None else weight
    if person is not None:
        pairs, which = np.unique(person.astype(np.int64) * groups + group, return_inverse=True)
        group, weight = pairs % groups, np.bincount(which, weight).astype(float)
    people, total, squares = (np.bincount(group, own, groups) for own in (None, weight, weight**2))
    return people, total**2 / np.maximum(squares, 1)


def _expected(found: Floats, sizes: Floats, risk: float) -> Floats:
    """The positives of endings whose risk together is known. Chance flatters small ones, so they lean on it."""
    leaning = (found + LEANING * risk + 1e-9) / (sizes - found + LEANING * (1 - risk) + 1e-9)
    return np.round(raked(leaning, sizes, risk * sizes.sum()), 6)


def calibration(folds: Folds, evaluator: Evaluator) -> tuple[Calibration, ...]:
    """A held-out patient's predicted risk is the share of positives at their ending among that fold's training rows."""
    seen, unseen, endings_count = folds.seen, folds.unseen, len(folds.paths.orders) * len(VERDICTS)
    counts = (seen.count, seen.count * seen.positive)
    sizes, positives = (np.bincount(ending_codes(seen.paths), own, endings_count) for own in counts)
    risk = np.where(sizes > 0, positives / np.maximum(sizes, 1), positives.sum() / sizes.sum())
    band_of, bands = np.searchsorted(RISK_BANDS, risk, side="right"), len(RISK_BANDS) + 1
    people, effective = _people(band_of[ending_codes(folds.paths)], bands, evaluator.person, evaluator.weight)
    ending = ending_codes(unseen.paths)
    patients, predicted, observed = (
        np.bincount(band_of[ending], unseen.count * own, bands) for own in (1, risk[ending], unseen.positive)
    )
    return tuple(
        Calibration(round(size), tidy(predicted[band] / size), share_among(observed[band] / size, effective[band]))
        for band, size in enumerate(patients)
        if people[band] >= FEWEST_SHOWN
    )
