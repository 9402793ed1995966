"""From a cohort to its cheapest card, its cheapest tree, the better of the two, and that one's variants."""

from collections.abc import Collection
from dataclasses import replace

from engine.learners.fit import Fit
from engine.learners.optimiser.card.plan import Card
from engine.learners.optimiser.card.search import CardSearch
from engine.learners.optimiser.constraints import Candidate, Evidence, cheapest_within
from engine.learners.optimiser.objective import Objective
from engine.learners.optimiser.plan import Plan
from engine.learners.optimiser.problem import evidence_of
from engine.learners.optimiser.settings import SETTINGS
from engine.learners.optimiser.tree.plan import Tree
from engine.learners.optimiser.tree.search import TreeSearch
from engine.learners.optimiser.variants import plainest, settled, variants
from engine.model.cohort import Cohort
from engine.model.costs import RULE_IN, RULE_OUT, VERDICTS
from engine.model.messages import Progress, part_of
from engine.model.protocol import Protocol
from engine.model.study import Study
from engine.protocols.assembly import obey

SEARCHES = {"card": (CardSearch, 0.5), "tree": (TreeSearch, 0.8)}  # with the share of the work that is done by then


def optimise(
    cohort: Cohort, study: Study, progress: Progress, methods: Collection[str] = ("card", "tree", "best")
) -> dict[str, Protocol]:
    return fit_optimiser(cohort, study, methods, progress).protocols


def fit_optimiser(cohort: Cohort, study: Study, methods: Collection[str], progress: Progress) -> Fit:
    """The protocols asked for. None depends on what else is asked for."""
    assert study.costs is not None
    evidence = evidence_of(cohort, study, part_of(progress, 0, 0.5))
    patients, real = evidence.patients.undecided(), evidence.real.undecided()
    found: dict[str, Candidate] = dict.fromkeys(methods, evidence.untested())
    kept_floors: dict[str, Objective] = {}  # by method, the objective under which its plan kept them
    stage = ("", 0.5)

    def check_cancel() -> None:
        progress(*stage)

    if real.binnings and len(real) and len(patients):
        chooses, searches = not SEARCHES.keys() >= set(methods), {}
        for name, (kind, done) in SEARCHES.items():
            if chooses or name in methods:
                stage = (f"Searching for a {name}", done)
                searches[name] = kind(patients, real, check_cancel)
                found[name], multipliers = cheapest_within(evidence, searches[name])
                kept_floors[name] = evidence.penalised(multipliers)
        cheapest = dict(found)
        for name, search in searches.items():
            found[name] = plainest(found[name], evidence, search.plainer(kept_floors[name]))
        if chooses:
            tree = cheapest["tree"]
            handicapped = replace(tree, merit=tree.merit * (1 + SETTINGS.tree_handicap / real.cases**0.5))
            winner = "tree" if handicapped < cheapest["card"] else "card"
            found["best"] = found[winner]
            kept_floors = dict.fromkeys(methods, kept_floors[winner]) | kept_floors
            near = [name for name in SEARCHES if found[name].cost <= found[winner].cost * (1 + SETTINGS.near_equal)]
            rivals = [(searches[name], kept_floors[name]) for name in dict.fromkeys([winner, *near])]
            found |= variants(found["best"], evidence, rivals, methods)
        plans = {found[name].plan: found[name] for name in methods if found[name].plan.tests}
        final = {
            plan: settled(candidate, evidence, searches["card" if isinstance(plan, Card) else "tree"])
            for plan, candidate in plans.items()
        }
        found = {name: final.get(found[name].plan, found[name]) for name in methods}
    added = {
        name: (_miss_loss(kept) - _miss_loss(evidence.objective)) * kept.unit for name, kept in kept_floors.items()
    }
    return Fit(
        {name: protocol_of(name, found[name].plan, evidence, cohort) for name in methods},
        miss_costs={name: study.costs.false_negative + added[name] for name in methods if added.get(name, 0) > 0},
    )


def _miss_loss(objective: Objective) -> float:
    return float(objective.losses[RULE_OUT, 1] - objective.losses[RULE_IN, 1])


def protocol_of(name: str, plan: Plan, evidence: Evidence, cohort: Cohort) -> Protocol:
    objective = evidence.objective
    if isinstance(plan, Tree) and not plan.split:
        # Required tests and red flags still apply, and then it is not true that nobody is tested.
        method = name if name in SEARCHES else "card" if objective.prices.opening else "test_nobody"
        return obey(Protocol(method, (), (), VERDICTS[plan.verdict]), cohort)
    opening = objective.prices.schedule((plan.first_round(objective),))[: len(objective.prices.opening)]
    steps = plan.steps(evidence.real.binnings, objective)
    return obey(Protocol("card" if isinstance(plan, Card) else "tree", (), steps, opening=opening), cohort)
