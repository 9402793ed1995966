"""Is the protocol as safe as promised? The figures are those of the decisions as they are listed."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Literal

import numpy as np

from engine.cohort.outcome import outcome_counts, outcome_diagnoses, outcome_flags, outcome_notices, rows_known
from engine.model.arrays import Flags, Floats, Ints
from engine.model.cohort import count_people
from engine.model.costs import REFER, Differential, Verdict
from engine.model.messages import InputError, Notice
from engine.model.metrics import Estimate, Metrics, Paths
from engine.model.table import Column, Table
from engine.model.versions import FEWEST_POSITIVES, Promise, SharedProtocol
from engine.reading.values.parsed import label_key
from engine.scoring.decision_table import NOT_ELIGIBLE
from engine.scoring.pricing import priced_paths
from engine.use.applying import Decisions
from engine.validation.evaluator import Evaluator, share_among

WAITS, INELIGIBLE = 100, 101  # the groups of patients without a verdict; any other is a verdict's position

WIDEST = 0.15  # an interval that reaches further below the observed sensitivity tells too little
LEAST_FALL = 0.01
SUSPICIOUS = 0.7  # of the 95% margin: a fall that chance gives well under one time in ten
LEAST_FALL_IN_SPECIFICITY = 0.05
UNEVEN = 0.05  # the difference between verdicts in the share with an outcome, beyond chance, that calls for weights

Safety = Literal["no outcomes", "no promise", "too few", "kept", "doubtful", "broken"]
WORST_FIRST: tuple[Safety, ...] = ("broken", "doubtful", "no outcomes", "no promise", "too few", "kept")


@dataclass(frozen=True, eq=False)
class Outcomes:
    known: Flags
    positive: Flags  # with any illness
    diagnosis: Ints
    notices: tuple[Notice, ...]


def named_groups(differential: Differential) -> dict[str, int]:
    """Each group into which new patients fall, by its name."""
    return {name: at for at, name in enumerate(differential.verdicts)} | {"order": WAITS, "not eligible": INELIGIBLE}


def groups_of(decisions: Decisions) -> Ints:
    """Each patient's group: the position of their verdict, or WAITS, or INELIGIBLE."""
    group_of = named_groups(decisions.differential)
    groups = [INELIGIBLE if d.reason == NOT_ELIGIBLE else group_of[d.decision] for d in decisions.distinct]
    return np.array(groups, dtype=np.int8)[decisions.which]


def wrongly_decided(errors: Flags, verdict: Ints, outcomes: Outcomes) -> Flags:
    """The rows whose verdict and outcome are among the `errors` by [verdict, diagnosis]. Either may be lacking."""
    is_judged = outcomes.known & (verdict >= 0) & (verdict < WAITS)
    return errors[np.where(is_judged, verdict, REFER), outcomes.diagnosis]


def has_outcomes(shared: SharedProtocol, table: Table) -> bool:
    """Whether the table has the protocol's outcome for any patient."""
    return table.find(shared.outcome) is not None and bool(rows_known(_outcome(shared, table)).any())


def _outcome(shared: SharedProtocol, table: Table) -> Column:
    """With the study's own codes for "not known" as blanks."""
    column, codes = table.column(shared.outcome), set(map(label_key, shared.unknown_outcomes))
    unknown = [value for value in np.unique(column.values) if codes and label_key(column.label(value)) in codes]
    return replace(column, values=np.where(np.isin(column.values, unknown), np.nan, column.values))


def read_outcomes(shared: SharedProtocol, table: Table) -> Outcomes:
    """Who has an outcome, and who a positive one. One that is pending, or lost to follow-up, is none."""
    outcome = _outcome(shared, table)
    if (differential := shared.protocol.differential).is_two_sided:
        # A small batch may lack some positive values. If it lacks all, it may be coded otherwise, and is refused.
        occurring = {label_key(label) for label, _ in outcome_counts(outcome)}
        wanted = [value for value in shared.positive if label_key(value) in occurring] or shared.positive
        known, positive = outcome_flags(outcome, wanted)
        diagnosis: Ints = positive.astype(np.int8)
    else:
        known, diagnosis = outcome_diagnoses(outcome, differential.diagnoses)
        positive = known & (diagnosis >= differential.has_normal)
    notices = [Notice("no_outcome_elsewhere", "info", count=int((~known).sum()))] * (not known.all())
    return Outcomes(known, positive, diagnosis, (*notices, *outcome_notices(outcome, known, positive)))


def decided_paths(shared: SharedProtocol, decisions: Decisions, outcomes: Outcomes) -> tuple[Ints, Paths]:
    """The positions of the patients who have both a verdict and an outcome, and their paths."""
    if shared.protocol.refers and not shared.verdict_costs.prices_referral:
        raise InputError("The protocol refers some patients, but its file gives no cost for a referral.")
    group = groups_of(decisions)
    who = np.flatnonzero(outcomes.known & (group < WAITS))
    if not len(who):
        raise InputError("No patient has both a verdict of the protocol and an outcome.")
    rounds = [decision.rounds for decision in decisions.distinct]
    itself = np.arange(len(rounds))
    verdict, path = group[who], decisions.which[who]
    return who, priced_paths(
        verdict, path, rounds, itself, np.zeros_like(itself), shared.tariff, decisions.differential
    )


def observed(
    shared: SharedProtocol,
    decisions: Decisions,
    outcomes: Outcomes,
    weights: Floats | None = None,
    person: Ints | None = None,
) -> tuple[Metrics, tuple[Notice, ...]]:
    """The figures of the patients who have both a verdict and an outcome, with notices. `weights` are by group."""
    who, paths = decided_paths(shared, decisions, outcomes)
    weight = None if weights is None else weights[groups_of(decisions)[who]]
    evaluator = Evaluator(
        outcomes.diagnosis[who], shared.verdict_costs, None if person is None else person[who], weight
    )
    metrics = evaluator.metrics(paths)
    left_out = int(outcomes.known.sum()) - len(who)
    return metrics, (*outcomes.notices, *[Notice("undecided_left_out", "info", count=left_out)] * bool(left_out))


def follow_up_weights(verdicts: Sequence[Verdict], group: Ints, known: Flags, person: Ints | None) -> Floats | None:
    """By verdict, a weight that makes up for uneven follow-up; None if none is needed.

    Outcomes come sooner for those who were admitted, which would flatter sensitivity (Begg and Greenes 1983).
    """
    everyone, followed = (
        np.array([count_people(rows & (group == verdict), person) for verdict in range(len(verdicts))])
        for rows in (np.ones_like(known), known)
    )
    if not followed.any():
        return None
    overall = followed.sum() / everyone.sum()
    gap = np.abs(followed - overall * everyone)
    beyond_chance = gap > 2 * np.sqrt(everyone * overall * (1 - overall) * (1 - everyone / everyone.sum())) + 0.5
    if not (beyond_chance & (gap > UNEVEN * everyone)).any():
        return None
    for verdict, count, found in zip(verdicts, everyone, followed, strict=True):
        if not found and overall * count >= 1:
            raise InputError(f"No patient with the verdict “{verdict}” has an outcome yet. Follow up a sample of them.")
    rows, with_outcome = (np.bincount(groups, minlength=WAITS)[: len(verdicts)] for groups in (group, group[known]))
    return rows / np.maximum(with_outcome, 1)


def fall(promised: Estimate, found: Estimate) -> tuple[float, float]:
    """How far a share lies below its promise, and the 95% margin of that (Newcombe 1998, method 10)."""
    return promised.value - found.value, math.hypot(promised.value - promised.low, found.high - found.value)


def _as_approved(sensitivity: Estimate, cases: float) -> Estimate:
    """The promise with the play of chance among its cases alone.

    Its printed interval also doubts the validation. That is just what an audit tests, so it is no excuse for a fall.
    """
    return replace(sensitivity, low=max(sensitivity.low, share_among(sensitivity.value, max(cases, 1)).low))


def _widened(share: float, illnesses: int) -> float:
    """The share of its 95% margin that chance lets any illness exceed as seldom as one exceeds this (Bonferroni)."""
    normal = NormalDist()
    return normal.inv_cdf(normal.cdf(share * normal.inv_cdf(0.025)) / illnesses) / normal.inv_cdf(0.025)


def judged(promised: Promise | None, found: Metrics, illness: int, positives: int, waiting_positives: int) -> Safety:
    """Whether the promise for one illness is kept, given its cases with a verdict and those who still need a test."""
    if promised is None or (sensitivity := promised.safety.illness_sensitivities[illness]) is None:
        return "no promise"
    if (seen := found.illness_sensitivities[illness]) is None:
        return "too few"
    # Positives who still need a test may all be found yet, so they cannot count against the promise.
    decided = positives / (positives + waiting_positives)
    at_best = Estimate(*(1 - (1 - share) * decided for share in (seen.value, seen.low, seen.high)))
    promise = _as_approved(sensitivity, promised.figures.cases[illness])
    illnesses = len(found.differential.illnesses)
    least, margin = fall(promise, at_best)
    if least >= max(_widened(1, illnesses) * margin, LEAST_FALL):
        return "broken"
    size, margin = fall(promise, seen)
    if size >= max(_widened(SUSPICIOUS, illnesses) * margin, LEAST_FALL):
        return "doubtful"
    return "too few" if positives < FEWEST_POSITIVES or seen.value - seen.low > WIDEST else "kept"


def worst(findings: Iterable[Safety]) -> Safety:
    """The gravest of these findings, or "no outcomes" if there are none."""
    return min(findings, key=WORST_FIRST.index, default="no outcomes")


def more_false_alarms(promised: Metrics | None, found: Metrics | None) -> bool:
    """Whether specificity has fallen below its promise, both beyond chance and by enough to matter."""
    if not (promised and found and promised.specificity and found.specificity):
        return False
    size, margin = fall(promised.specificity, found.specificity)
    return size >= max(margin, LEAST_FALL_IN_SPECIFICITY)
