"""Parts of the study that are typed as rows of a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from app.forms.costs import cost_texts, read_costs
from engine.model.study import PracticeStep, Scenario, Study
from engine.model.table import name_key, suggest

Rows = Sequence[Sequence[str]]
Faults = dict[tuple[int, int], str]  # by (row, column)

SCENARIO_COSTS = (
    "false_negative",
    "false_positive",
    "defer_positive",
    "defer_negative",
    "true_positive",
    "true_negative",
)


@dataclass(frozen=True)
class TypedRows:
    value: Any
    faults: Faults = field(default_factory=dict)  # while there is one, the value stays out of the study
    doubts: Faults = field(default_factory=dict)  # marked alike, but the study can hold them


def filled(rows: Rows) -> list[tuple[int, Sequence[str]]]:
    return [(position, cells) for position, cells in enumerate(rows) if any(cells)]


def _name_faults(rows: Rows, what: str) -> Faults:
    faults, seen = {}, set()
    for position, cells in filled(rows):
        if not cells[0]:
            faults[position, 0] = f"Give the {what} a name."
        elif name_key(cells[0]) in seen:
            faults[position, 0] = f"There is another {what} called “{cells[0]}”."
        seen.add(name_key(cells[0]))
    return faults


def unknown_test(name: str, tests: Sequence[str]) -> str:
    """Why this is not the name of a test; empty if it is."""
    if name in tests or name_key(name) in map(name_key, tests):
        return ""
    return f"“{name}” is not one of the tests. {suggest(name, list(tests))}"


def read_steps(rows: Rows) -> TypedRows:
    faults = {(position, 0): "Choose the test of this step." for position, cells in filled(rows) if not cells[0]}
    return TypedRows(tuple(PracticeStep(*cells) for _, cells in filled(rows)), faults)


def step_rows(steps: Sequence[PracticeStep]) -> Rows:
    return [(step.test, step.rule_out_if, step.rule_in_if) for step in steps]


def read_order(rows: Rows, tests: Sequence[str]) -> TypedRows:
    cells = [((position, side), name) for position, pair in filled(rows) for side, name in enumerate(pair)]
    faults = {place: "Choose both tests." for place, name in cells if not name}
    doubts = {place: fault for place, name in cells if name and (fault := unknown_test(name, tests))}
    return TypedRows(tuple(tuple(pair) for _, pair in filled(rows)), faults, doubts)


def _refers(study: Study) -> bool:
    return study.costs is None or study.costs.losses is not None


def read_scenarios(rows: Rows, study: Study) -> TypedRows:
    """Empty referral costs are proposed as for the study's own costs, unless the study refers nobody."""
    scenarios, faults = [], _name_faults(rows, "scenario")
    for position, (name, *cells) in filled(rows):
        texts = dict(zip(SCENARIO_COSTS, cells, strict=True))
        typed = read_costs(texts, _refers(study) or bool(texts["defer_positive"] or texts["defer_negative"]))
        for cost, fault in (dict.fromkeys(typed.lacking, typed.why_not) | typed.faults).items():
            faults[position, 1 + SCENARIO_COSTS.index(cost)] = fault
        if typed.costs:
            scenarios.append(Scenario(name, typed.costs))
    return TypedRows(tuple(scenarios), faults)


def scenario_rows(scenarios: Sequence[Scenario]) -> Rows:
    return [(scenario.name, *map(cost_texts(scenario.costs).__getitem__, SCENARIO_COSTS)) for scenario in scenarios]
