"""From a cohort to its cheapest card, its cheapest tree, the better of the two, and those nearly as cheap.

The searches price required tests, rules of order, waiting, red flags and missing results as the decision table applies
them, but not the rule-out limits, which are learned afterwards. Smoothing blurs interactions, so trees are a little
underrated.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress, takewhile
from operator import itemgetter

import numpy as np

from engine.learners.binning import log_likelihood
from engine.learners.fit import Fit
from engine.learners.optimiser.banding import Banding, bandings_of
from engine.learners.optimiser.card.plan import CardPlan
from engine.learners.optimiser.card.search import CardSearch, ColumnSearch
from engine.learners.optimiser.constraints import Candidate, Evidence, cheapest_within
from engine.learners.optimiser.knowledge import binding_directions, with_red_flags
from engine.learners.optimiser.objective import Objective, objective_of
from engine.learners.optimiser.patients import MISSING, WIDTH, Patients, prepared
from engine.learners.optimiser.plan import Plan, Search
from engine.learners.optimiser.risk_model.smoothing import smoothed
from engine.learners.optimiser.settings import SETTINGS
from engine.learners.optimiser.tree.plan import Tree
from engine.learners.optimiser.tree.search import TreeSearch
from engine.learners.training import by_turns, within_limit
from engine.model.arrays import Flags, Floats
from engine.model.cohort import Cohort
from engine.model.costs import RULE_IN, RULE_OUT, Differential
from engine.model.messages import Progress, part_of
from engine.model.protocol import Protocol
from engine.model.study import Study
from engine.protocols.assembly import obey

# Setting up what the searches share: the patients, the tests worth a look, and the objective.


def evidence_of(cohort: Cohort, study: Study, progress: Progress) -> Evidence:
    """What the searches share: the binned and smoothed patients, the floors and the objective.

    Its patients have no tests if none can be of use.
    """
    training = prepared(cohort, study, part_of(progress, 0, 0.1))
    real = patients = training.real
    telling = np.zeros(len(real.binnings), dtype=bool)
    if real.binnings and real.cases >= 2:
        patients, telling = smoothed(training, part_of(progress, 0.1, 1))
    bare = obey(Protocol("", (), (), "refer"), cohort)
    patients = with_red_flags(patients, training.cohort, bare)
    directions = binding_directions(training.cohort)
    binnings = (
        replace(binning, measure=replace(binning.measure, direction=directions.get(binning.name)))
        for binning in real.binnings
    )
    allowed = [name for name in directions if within_limit([name], cohort, study.max_tests)]
    usable = telling & np.isin([binning.name for binning in real.binnings], allowed)
    patients = replace(patients, binnings=tuple(binnings)).only(np.flatnonzero(usable))
    if len(patients.binnings) > SETTINGS.most_tests_searched:
        # Those that say most on their own, or most for their price.
        objective, known = objective_of(study, cohort, bare.opening, patients), patients.counts[:, :, :MISSING]
        gains = (log_likelihood(known).sum(axis=1) - log_likelihood(known.sum(axis=2))).round(6)
        shortlist = by_turns(gains, objective.next_after(()) + objective.line_penalty)
        patients = patients.only(np.sort(shortlist[: SETTINGS.most_tests_searched]))
    real = replace(patients.take(np.arange(len(real))), shares=real.shares)
    return Evidence(study.floors, patients, real, objective_of(study, cohort, bare.opening, patients))


# Protocols that cost about as much as the best one, and are simpler, safer or quicker.

CAUTION = (1.4, 2.0, 3.0)  # multiples of the cost of a missed case


def variants(
    best: Candidate, evidence: Evidence, searches: Sequence[tuple[Search, Objective]], names: Collection[str]
) -> dict[str, Candidate]:
    """Of the plans nearly as cheap as the best, the simplest, safest and quickest, as far as they are named.

    Each search comes with the objective that kept the floors, that of the best plan first.
    """
    found = {}

    def near(candidates: list[Candidate]) -> list[Candidate]:
        dearest = best.cost * (1 + SETTINGS.near_equal)
        return [
            best,
            *(option for option in candidates if option.cost <= dearest and option.shortfall <= best.shortfall),
        ]

    if "simplest" in names or "quickest" in names:
        plans = (plan for search, objective in searches for plan in search.smaller(objective, SETTINGS.near_equal))
        smaller = near([evidence.evaluate(plan) for plan in plans])
        found["simplest"] = min(smaller, key=lambda option: (round(option.plan.complexity), option.merit))
        quicker = [option for option in smaller if option.hours < best.hours * (1 - SETTINGS.near_equal)]
        found["quickest"] = min(quicker, key=lambda option: (option.hours, option.merit), default=best)
    if "safest" in names:
        safer = []
        for search, objective in searches[:1]:
            for factor in CAUTION:
                losses = objective.losses.copy()
                losses[objective.differential.misses] *= factor
                safer.append(evidence.evaluate(search.adapt(replace(objective, losses=losses))))
                if safer[-1] not in near(safer):
                    break
        found["safest"] = min(near(safer), key=lambda option: (round(option.missed, 9), option.merit))
    return found


def plainest(cheapest: Candidate, evidence: Evidence, plans: Iterable[Plan]) -> Candidate:
    """Of the cheapest plan and these ever dearer ones, that with the fewest tests and lines which costs hardly more."""
    dearest = cheapest.cost * (1 + SETTINGS.plain_margin)
    near = takewhile(lambda option: option.cost <= dearest, map(evidence.evaluate, plans))
    return min(
        [cheapest, *(option for option in near if option.shortfall <= cheapest.shortfall)],
        key=lambda option: (len(option.plan.tests), round(option.plan.complexity), option.merit),
    )


def settled(found: Candidate, evidence: Evidence, search: Search) -> Candidate:
    """The plan, changed so that nobody waits for more tests after one result that settles the matter.

    Too few patients have such a result for it to earn its band by cost. It must not have cost the real patients more.
    """
    real, objective = evidence.real.undecided(), evidence.objective

    def real_cost(plan: Plan) -> float:
        shares, outlay = evidence.outcome(plan, real)
        money, hours = (outlay * real.weight).sum(axis=1).tolist()
        return round(float((objective.losses * shares).sum()) + objective.charge((money, hours)), 10)

    for test, banding in enumerate(bandings_of(real)):
        for tails in filter(None, _settling_tails(banding, real.counts[:, test], objective.differential)):
            options, before = [], real_cost(found.plan)
            for beyond, verdict, digits in tails:
                plan = search.ruling_in(found.plan, test, beyond, verdict, objective)
                if plan and objective.allows(frozenset(plan.tests)) and real_cost(plan) <= before:
                    option = evidence.evaluate(plan)
                    if option.hours < found.hours and option.shortfall <= found.shortfall:
                        options.append((option.cost + objective.line_penalty * SETTINGS.band_penalty * digits, option))
            found = min(options, key=itemgetter(0), default=(0, found))[1]
    return found


def _settling_tails(
    banding: Banding, counts: Floats, differential: Differential
) -> Iterator[list[tuple[Flags, int, float]]]:
    """For each worse end of a test, the runs of outer bins that settle the matter, with their verdicts and digits."""
    bins, size = np.arange(WIDTH), banding.binning.size
    for end in ("higher", "lower"):
        if banding.shape in (end, "either"):
            tails = np.where(end == "higher", bins >= bins[1:size, None], bins < bins[1:size, None]) & (bins < size)
            in_tail = (counts @ tails.T).round(6)
            patients, illness = in_tail.sum(axis=0), 1 + in_tail[1:].argmax(axis=0)
            settles = in_tail[1:].max(axis=0) >= SETTINGS.settling_share * patients
            ends = zip(tails, differential.naming[illness].tolist(), banding.binning.digits.tolist(), strict=True)
            yield list(compress(ends, settles & (patients >= SETTINGS.fewest_settled)))


# The best protocol, and the whole fit.

SEARCHES = {"card": 0.5, "tree": 0.8}  # with the share of the work that is done by then


def optimise(
    cohort: Cohort, study: Study, progress: Progress, methods: Collection[str] = ("card", "tree", "best")
) -> dict[str, Protocol]:
    """The protocol of each named method, learned from these patients at the study's costs."""
    return fit_optimiser(cohort, study, methods, progress).protocols


def fit_optimiser(cohort: Cohort, study: Study, methods: Collection[str], progress: Progress) -> Fit:
    """The protocols asked for. None depends on what else is asked for."""
    evidence = evidence_of(cohort, study, part_of(progress, 0, 0.5))
    patients, real = evidence.patients.undecided(), evidence.real.undecided()
    found: dict[str, Candidate] = dict.fromkeys(methods, evidence.untested())
    kept_floors: dict[str, Objective] = {}  # by method, the objective under which its plan kept them
    stage = ("Checking the risks", 0.5)

    def check_cancel() -> None:
        progress(*stage)

    if real.binnings and len(real) and len(patients):
        # A first tree tries the risk model against the real outcomes. As a rule it holds, and that tree stands.
        trial = TreeSearch(patients, real, check_cancel)
        tried = {"tree": (trial, trial.find(evidence.objective))}
        if mended := evidence.recalibrated(tried["tree"][1]):
            evidence, patients, tried = mended, mended.patients.undecided(), {}
        chooses = not SEARCHES.keys() >= set(methods)
        searches: dict[str, Search] = {}
        for name, done in SEARCHES.items():
            if chooses or name in methods:
                stage = (f"Searching for a {name}", done)
                kind = TreeSearch if name == "tree" else CardSearch if len(real.sizes) == 2 else ColumnSearch
                searches[name], free = tried.get(name) or (kind(patients, real, check_cancel), None)
                found[name], multipliers = cheapest_within(evidence, searches[name], free)
                kept_floors[name] = evidence.penalised(multipliers)
        cheapest = dict(found)
        for name, search in searches.items():
            found[name] = plainest(found[name], evidence, search.plainer(kept_floors[name]))
        if chooses:
            winner = "tree" if _tree_wins(cheapest["tree"], cheapest["card"], real) else "card"
            found["best"] = found[winner]
            kept_floors = dict.fromkeys(methods, kept_floors[winner]) | kept_floors
            near = [name for name in SEARCHES if found[name].cost <= found[winner].cost * (1 + SETTINGS.near_equal)]
            rivals = [(searches[name], kept_floors[name]) for name in dict.fromkeys([winner, *near])]
            found |= variants(found["best"], evidence, rivals, methods)
        plans = {found[name].plan: found[name] for name in methods if found[name].plan.tests}
        final = {
            plan: settled(candidate, evidence, searches["card" if isinstance(plan, CardPlan) else "tree"])
            for plan, candidate in plans.items()
        }
        found = {name: final.get(found[name].plan, found[name]) for name in methods}
    protocols = {name: protocol_of(name, found[name].plan, evidence, cohort) for name in methods}
    if study.costs is None:
        return Fit(protocols)
    added = {
        name: (_miss_loss(kept) - _miss_loss(evidence.objective)) * kept.unit for name, kept in kept_floors.items()
    }
    miss_costs = {name: study.costs.false_negative + added[name] for name in methods if added.get(name, 0) > 0}
    return Fit(protocols, miss_costs=miss_costs)


def _tree_wins(tree: Candidate, card: Candidate, real: Patients) -> bool:
    """One total is easier to use than a tree, and a tree is easier than a total for each of several diagnoses."""
    if len(real.sizes) == 2:
        return replace(tree, merit=tree.merit * (1 + SETTINGS.tree_handicap / real.cases**0.5)) < card
    return (tree.shortfall, tree.cost * (1 - SETTINGS.card_handicap)) <= (card.shortfall, card.cost)


def _miss_loss(objective: Objective) -> float:
    return float(objective.losses[RULE_OUT, 1] - objective.losses[RULE_IN, 1])


def protocol_of(name: str, plan: Plan, evidence: Evidence, cohort: Cohort) -> Protocol:
    """A search's plan as a protocol that obeys the cohort's clinical rules."""
    objective = evidence.objective
    if isinstance(plan, Tree) and not plan.split:
        # Required tests and red flags still apply, and then it is not true that nobody is tested.
        method = name if name in SEARCHES else "card" if objective.prices.opening else "test_nobody"
        return obey(Protocol(method, (), (), objective.differential.verdicts[plan.verdict]), cohort)
    opening = objective.prices.schedule((plan.first_round(objective),))[: len(objective.prices.opening)]
    steps = plan.steps(evidence.real.binnings, objective)
    return obey(Protocol("card" if isinstance(plan, CardPlan) else "tree", (), steps, opening=opening), cohort)
