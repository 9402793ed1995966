"""A step's routes and the safeguards that bear on them, as one list of which the first rule that fits holds.

This restates `scoring.routing.walk` for another system to follow; the tests run both on random protocols.
"""

from dataclasses import dataclass

from engine.model.protocol import Protocol, Route, Step
from engine.model.safeguards import Condition
from engine.model.tariff import Round
from engine.scoring.routing import onward_branch


@dataclass(frozen=True)
class Rule:
    branches: tuple[int, ...]  # the step's bands, or on a card its zones of the total
    route: Route
    lacking: tuple[Step, ...] = ()  # only if one of these steps had no result
    flagged: bool = False  # only if a never-rule-out flag is met


def opening_flags(protocol: Protocol) -> list[tuple[Round, list[Condition]]]:
    """Each opening round, with the rule-in flags whose last test it orders."""
    rounds, waiting, ordered = [], list(protocol.safeguards.rule_in_if), set[str]()
    for tests in protocol.opening:
        ordered.update(tests)
        rounds.append((tests, [flag for flag in waiting if ordered.issuperset(flag.inputs)]))
        waiting = [flag for flag in waiting if not ordered.issuperset(flag.inputs)]
    return rounds


def step_rules(protocol: Protocol, position: int) -> list[Rule]:
    step, guards = protocol.steps[position], protocol.safeguards
    routes, rules = list(step.routes), []
    onward = routes[onward_branch(step)] if step.next_steps else None
    ends = tuple(branch for branch, route in enumerate(routes) if not isinstance(route, int))
    if guards.no_result == "refer":
        if step.points:
            rules.append(Rule(tuple(range(len(routes))), "refer", lacking=(step,)))
        else:
            routes[-1] = "refer"
    elif guards.no_result == "neutral" and onward and ends:
        if step.points:
            rules.append(Rule(ends, onward, lacking=read_in_round(protocol, position)))
        elif not isinstance(routes[-1], int):
            routes[-1] = onward

    def leading_to(route: Route) -> tuple[int, ...]:
        return tuple(branch for branch, own in enumerate(routes) if own == route)

    if guards.never_rule_out_if and "rule out" in routes:
        rules.append(Rule(leading_to("rule out"), onward if onward and step.points else guards.instead, flagged=True))
    return [*rules, *(Rule(leading_to(route), route) for route in dict.fromkeys(routes))]


def read_in_round(protocol: Protocol, position: int) -> tuple[Step, ...]:
    """The steps of a card since its last round was ordered, this one included."""
    steps = [protocol.steps[position]]
    while protocol.steps[position].points and not protocol.rounds_at(position) and position:
        position = protocol.parents[position]
        steps.append(protocol.steps[position])
    return tuple(reversed(steps))


def codes_text(protocol: Protocol, tests: Round) -> str:
    """The laboratory's codes of those tests that have one."""
    return "; ".join(f"{own.name}: {own.code}" for own in protocol.measures if own.code and own.name in tests)
