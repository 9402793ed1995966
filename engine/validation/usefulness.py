"""What a reviewer asks of a count table: likelihood ratios, net benefit, and whether there were enough cases."""

import math

from engine.model.costs import REFER, RULE_IN, VERDICTS, Verdict
from engine.model.metrics import Estimate, Metrics
from engine.validation.intervals import Z

ENOUGH_CASES = 100  # of the rarer outcome, to validate on (Collins, Ogundimu and Altman 2016)


def likelihood_ratios(metrics: Metrics) -> dict[Verdict, Estimate]:
    """Of each verdict that occurs, by the log method (Simel 1991). An empty cell leaves a bound of 0 or infinity."""
    totals, ratios = (metrics.patients - metrics.positives, metrics.positives), {}
    for verdict, counts in zip(VERDICTS, metrics.counts, strict=True):
        if any(counts) and all(totals):
            shares = [count / total for count, total in zip(counts, totals, strict=True)]
            padded = [(own * cases + 0.5, cases + 0.5) for own, cases in zip(shares, metrics.cases, strict=True)]
            middle = padded[1][0] / padded[1][1] / (padded[0][0] / padded[0][1])
            reach = math.exp(Z * math.sqrt(sum(1 / count - 1 / cases for count, cases in padded)))
            value = shares[1] / shares[0] if shares[0] else math.inf
            ratios[verdict] = Estimate(value, min(middle / reach, value), max(middle * reach, value))
    return ratios


def net_benefit(metrics: Metrics, threshold: float, referred_as_treated: bool = True) -> float:
    """Per patient, for someone who would act from this risk upwards (Vickers and Elkin 2006). Prices are left out."""
    negatives, positives = metrics.shares[[REFER, RULE_IN] if referred_as_treated else [RULE_IN]].sum(axis=0)
    return float(positives - negatives * threshold / (1 - threshold))


def net_benefit_of_treating_all(metrics: Metrics, threshold: float) -> float:
    prevalence = metrics.prevalence or metrics.positives / metrics.patients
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
