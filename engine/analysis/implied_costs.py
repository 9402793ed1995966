"""The costs of mistakes for a study that gives only a floor on sensitivity."""

from dataclasses import replace

from engine.learners.fit import learn
from engine.model.cohort import Cohort
from engine.model.costs import Costs
from engine.model.messages import Notice, Progress
from engine.model.study import MISTAKES, Study
from engine.validation.cross import by_content

# The floor fixes only what a missed case is worth in false alarms. This anchors both to money: dear enough that
# false alarms are kept down first, yet a test that hardly helps is left out.
WORK_UPS_PER_FALSE_ALARM = 10
LEAST_FALSE_ALARM = 100.0  # where tests are free, and the unit has no meaning
LEAST_MISS = 0.01  # in false alarms
REFERRAL_PAYS = 1.1  # times the cost of a missed case at which it just begins to, which leaves room for rounding


def opened(study: Study) -> Study:
    """The study with stand-ins for the costs that were left out, so that the rest can be checked."""
    if study.costs is None and study.cost_matrix is None and study.floors.min_sensitivity is not None:
        study = replace(study, costs=Costs(0, 0), implied=MISTAKES)
    return _least(study, work_up=0) if study.implied else study


def with_implied_costs(study: Study, cohort: Cohort, progress: Progress) -> Study:
    """The study with the costs of mistakes that its floor on sensitivity implies for these patients.

    A missed case costs the least at which the cheapest protocol would keep the floor unbidden.

    That is learned from outcomes, so each fold finds its own.
    """
    # The test that opens a price group pays more, and the order of the columns must not say which that is.
    tariff, tests = cohort.tariff, [test.name for test in by_content(cohort.tests, cohort.positive)]
    study = _least(study, tariff.total(tests) + tariff.waiting_cost * tariff.minutes(tariff.rounds(tests)) / 60)
    assert study.costs is not None
    if "false_negative" not in study.implied:
        return study
    missed = learn(cohort, study, ["best"], progress).miss_costs.get("best", study.costs.false_negative)
    return replace(study, costs=replace(study.costs, false_negative=max(_rounded(missed), study.costs.false_negative)))


def implied_notices(study: Study) -> tuple[Notice, ...]:
    """A warning that names the costs which the floor supplied, if it supplied any."""
    if not study.implied:
        return ()
    values = {name: getattr(study.costs, name) for name in MISTAKES} | {"implied": study.implied}
    return (Notice("implied_costs", "warning", values),)


def _least(study: Study, work_up: float) -> Study:
    """The false alarm by convention, and a missed case so cheap that only the floor keeps misses down.

    Neither makes a referral pointless.
    """
    costs = study.costs
    assert costs is not None
    if "false_positive" in study.implied:
        alarm = max(WORK_UPS_PER_FALSE_ALARM * work_up or LEAST_FALSE_ALARM, 4 * (costs.defer_negative or 0))
        costs = replace(costs, false_positive=costs.true_negative + _rounded(alarm))
    if "false_negative" in study.implied:
        alarm = costs.false_positive - costs.true_negative
        missed = LEAST_MISS * alarm
        if (losses := costs.losses) and losses.defer_negative < alarm:
            missed = max(missed, REFERRAL_PAYS * losses.defer_positive / (1 - losses.defer_negative / alarm))
        costs = replace(costs, false_negative=costs.true_positive + _rounded(missed))
    return replace(study, costs=costs)


def _rounded(amount: float) -> float:
    return float(f"{amount:.2g}")
