"""What a reviewer asks of a finished protocol: likelihood ratios, net benefit, and its cost at other prices."""

import math
from collections.abc import Sequence

import numpy as np

from engine.model.analysis import Analysis, Result
from engine.model.arrays import Floats
from engine.model.costs import COST_NAMES, MATRIX_CELLS, REFER, RULE_IN, RULE_OUT, VERDICTS, Verdict, VerdictCosts
from engine.model.metrics import Estimate, Metrics
from engine.model.sweeps import Swing
from engine.validation.evaluator import Z

# From the count table: likelihood ratios, net benefit, and whether there were enough cases.

ENOUGH_CASES = 100  # of the rarer outcome, to validate on (Collins, Ogundimu and Altman 2016)


def against_rest(metrics: Metrics, sought: Sequence[int]) -> Floats:
    """The shares of all patients by [one of VERDICTS, has a sought diagnosis]. To exclude them all is to rule out."""
    has_it = np.isin(range(len(metrics.totals)), sought)
    side = np.where(metrics.differential.opens[:, has_it].any(axis=1), RULE_IN, RULE_OUT)
    side[REFER] = REFER
    shares: Floats = np.eye(len(VERDICTS))[side].T @ metrics.shares @ np.c_[~has_it, has_it]
    return shares


def likelihood_ratios(metrics: Metrics, sought: Sequence[int] = (1,)) -> dict[Verdict, Estimate]:
    """Of each of VERDICTS that occurs, for these diagnoses against the rest, by the log method (Simel 1991).

    An empty cell leaves a bound of 0 or infinity.
    """
    table, ratios = against_rest(metrics, sought), {}
    with_it = sum(metrics.cases[at] for at in sought)
    sizes, totals = (sum(metrics.cases) - with_it, with_it), table.sum(axis=0)
    for verdict, row in zip(VERDICTS, table, strict=True):
        if row.any() and totals.all():
            shares = (row / totals).tolist()
            padded = [(share * cases + 0.5, cases + 0.5) for share, cases in zip(shares, sizes, strict=True)]
            middle = padded[1][0] / padded[1][1] / (padded[0][0] / padded[0][1])
            reach = math.exp(Z * math.sqrt(sum(1 / count - 1 / cases for count, cases in padded)))
            value = shares[1] / shares[0] if shares[0] else math.inf
            ratios[verdict] = Estimate(value, min(middle / reach, value), max(middle * reach, value))
    return ratios


def net_benefit(
    metrics: Metrics, threshold: float, referred_as_treated: bool = True, sought: Sequence[int] = (1,)
) -> float:
    """The net benefit per patient, to someone who acts from this risk upwards (Vickers and Elkin 2006).

    Prices are left out.
    """
    acting = [REFER, RULE_IN] if referred_as_treated else [RULE_IN]
    negatives, positives = against_rest(metrics, sought)[acting].sum(axis=0)
    return float(positives - negatives * threshold / (1 - threshold))


def net_benefit_of_treating_all(prevalence: float, threshold: float) -> float:
    return prevalence - (1 - prevalence) * threshold / (1 - threshold)


def patients_for_enough_cases(cases: float, patients: int) -> int | None:
    """About how many like these would hold enough of the rarer outcome; None if these do."""
    return _about(patients * ENOUGH_CASES / max(cases, 1)) if cases < ENOUGH_CASES else None


def patients_to_show(difference: Estimate, patients: int) -> int | None:
    """About how many would give an even chance of showing a saving of this size; None if it is shown, or is none."""
    if not difference.value < 0 <= difference.high:
        return None
    return _about(patients * ((difference.high - difference.value) / difference.value) ** 2)


def _about(count: float) -> int:
    step = 10 ** max(int(math.log10(count)) - 1, 0)
    return math.ceil(count / step) * step


# What-if sweeps that keep every patient's path and change only what it costs.

SWING = 0.5
NEAR_CHEAPEST = 0.02


def swings(analysis: Analysis) -> tuple[Swing, ...]:
    """The saving against the comparator as each cost and each price moves by half, the widest swing first."""
    ours, theirs = (_spending(side, analysis) for side in (analysis.recommended, analysis.comparator))
    saved = {name: theirs.get(name, 0.0) - ours.get(name, 0.0) for name in ours | theirs}
    saving = sum(saved.values())
    moving = sorted((name for name in saved if abs(saved[name]) > 1e-12), key=lambda name: -abs(saved[name]))
    return tuple(Swing(name, saving - SWING * saved[name], saving + SWING * saved[name]) for name in moving)


def _spending(result: Result, analysis: Analysis) -> dict[str, float]:
    """The cost per patient, split among the costs and prices. Each part is proportional to its own cost or price."""
    cohort, paths = analysis.cohort, analysis.paths(result)
    metrics = analysis.compared if result is analysis.recommended else analysis.metrics(result)
    among = slice(None) if analysis.comparator.among is None else analysis.comparator.among
    weight = cohort.at_prevalence().weight
    weight = (np.ones(len(cohort)) if weight is None else weight)[among]
    parts = _harms(metrics, analysis.study.verdict_costs)
    for path, count in enumerate(np.bincount(paths.path[among], weight).tolist()):
        for test, charge in cohort.tariff.charges(paths.orders[path] if count else ()).items():
            name = f"Price of {cohort.columns[test].title}"
            parts[name] = parts.get(name, 0.0) + charge * count / float(weight.sum())
    return parts | {"Cost of an hour's wait": metrics.waiting.value}


def _harms(metrics: Metrics, costs: VerdictCosts) -> dict[str, float]:
    """The harm per patient, by the cost that it is proportional to. A matrix's cells move in kindred groups."""
    harm, differential = metrics.shares * costs.matrix, costs.differential
    if differential.is_two_sided:
        if not costs.prices_referral:  # a referral is then priced as a rule-in, and moves with that cost
            harm[RULE_IN], harm[REFER] = harm[RULE_IN] + harm[REFER], 0
        return {f"Cost of {COST_NAMES[name]}": float(part) for name, part in zip(MATRIX_CELLS, harm.flat, strict=True)}
    missed = (harm * differential.misses).sum(axis=0)
    return {f"Cost of missing {differential.diagnoses[at]}": float(missed[at]) for at in differential.illnesses} | {
        "Cost of a false alarm": float(harm[differential.false_alarms].sum()),
        "Cost of a referral": float(harm[REFER].sum()),
        "Cost of any other verdict": float(np.delete(harm * differential.opens, REFER, axis=0).sum()),
    }


def dearest_miss(costs: VerdictCosts) -> tuple[float, float]:
    """The cost of the dearest missed case, and its loss: what it costs beyond the right verdict."""
    at = np.argmax(costs.regrets * costs.differential.misses)
    return float(costs.matrix.flat[at]), float(costs.regrets.flat[at])


def missed_cost_range(analysis: Analysis) -> tuple[float, float] | None:
    """Where the recommendation stays near the cheapest of the frontier's protocols, all re-priced on all patients."""
    assert analysis.what_if is not None
    alternatives = analysis.what_if.alternatives
    rivals = [*(other.training for other in alternatives), analysis.results["test_nobody"].training]
    swept = alternatives[0].false_negative, alternatives[-1].false_negative
    costs = analysis.study.verdict_costs
    dearest, loss = dearest_miss(costs)
    return near_cheapest_range(analysis.recommended.training, rivals, dearest, swept, costs.regrets / loss)


def near_cheapest_range(
    ours: Metrics,
    rivals: Sequence[Metrics],
    false_negative: float,
    within: tuple[float, float],
    gravity: Floats | float = 1,
) -> tuple[float, float] | None:
    """The costs of a missed case at which `ours` stays within 2% of every rival; None if there are none.

    All figures are priced at `false_negative`. Each cost is linear in it, so each rival bounds the range on one side.
    `gravity` is the part of that loss that each miss makes, by [verdict, diagnosis].
    """
    low, high = within
    missing = ours.differential.misses * gravity
    for rival in rivals:
        allowed = 1 + NEAR_CHEAPEST * np.sign(rival.cost.value)
        excess = ours.cost.value - allowed * rival.cost.value
        slope = ((ours.shares - allowed * rival.shares) * missing).sum()
        if slope > 0:
            high = min(high, false_negative - excess / slope)
        elif slope < 0:
            low = max(low, false_negative - excess / slope)
        elif excess > 0:
            return None
    return (float(low), float(high)) if low <= high else None
