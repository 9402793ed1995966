"""Parts of the study that are typed as rows of a table, such as the price list."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from app.forms.costs import cost_texts, read_costs
from app.forms.fields import amount_text
from app.state.diagnoses import BLANK, with_typed_cells
from app.state.history import Inputs
from engine.cohort.prices import price_faults
from engine.cohort.roles import found, parts_of
from engine.model.costs import OR, CostMatrix
from engine.model.messages import InputError
from engine.model.study import PracticeStep, Scenario, Study
from engine.model.table import Table, matching, name_key, suggest
from engine.model.tariff import Price
from engine.reading.values.cells import parse_amount

# Steps, rules of order and scenarios.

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
    """The rows that hold anything, each with its position."""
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
    """The steps of today's practice that these rows give, with their faults."""
    faults = {(position, 0): "Choose the test of this step." for position, cells in filled(rows) if not cells[0]}
    return TypedRows(tuple(PracticeStep(*cells) for _, cells in filled(rows)), faults)


def step_rows(steps: Sequence[PracticeStep]) -> Rows:
    return [(step.test, step.rule_out_if, step.rule_in_if) for step in steps]


def read_order(rows: Rows, tests: Sequence[str]) -> TypedRows:
    """The pairs of tests in a required order that these rows give, with their faults."""
    cells = [((position, side), name) for position, pair in filled(rows) for side, name in enumerate(pair)]
    faults = {place: "Choose both tests." for place, name in cells if not name}
    doubts = {place: fault for place, name in cells if name and (fault := unknown_test(name, tests))}
    return TypedRows(tuple(tuple(pair) for _, pair in filled(rows)), faults, doubts)


def _refers(study: Study) -> bool:
    return study.costs is None or study.costs.losses is not None


def read_scenarios(rows: Rows, study: Study) -> TypedRows:
    """The cost scenarios that these rows give, with their faults.

    Empty referral costs are proposed as for the study's own costs, unless the study refers nobody.
    """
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


# The price list as rows of text: one for each test, whether or not it has a price yet.

FIELDS = ("test", "price", "group", "price_in_group", "minutes")
NO_PRICE = ("",) * (len(FIELDS) - 1)


def _columns_named(names: Iterable[str], table: Table | None) -> set[str]:
    """By the table's own matching, since two columns may differ in case alone. A blood pressure covers its parts."""
    if table is None:
        return set()
    return {column for name in names for column in (*found(table, [name]), *parts_of(table, name))}


def price_cells(price: Price) -> tuple[str, ...]:
    amounts = map(amount_text, (price.price_in_group, price.minutes or None))
    return (price.test, amount_text(price.price), price.group, *amounts)


def price_rows(prices: Sequence[Price], tests: Sequence[str], table: Table | None) -> Rows:
    """A row for each price and for each test without one, in the order of the tests."""
    priced = _columns_named((price.test for price in prices), table)
    place = {test: position for position, test in enumerate(tests)}
    rows = [*map(price_cells, prices), *((test, *NO_PRICE) for test in tests if test not in priced)]
    return sorted(rows, key=lambda row: place.get(matching(row[0], place) or "", len(tests)))


def read_price_rows(rows: Rows, table: Table | None) -> TypedRows:
    """The prices that these rows give, with their faults.

    A row with nothing but a name is a test that has no price yet.
    """
    prices, positions = [], []
    faults: Faults = {}
    for position, (test, price, group, shared, minutes) in filled(rows):
        amounts = {}
        for side, text in ((1, price), (3, shared), (4, re.sub(r"\s*min\w*\.?$", "", minutes))):
            try:
                amounts[side] = parse_amount(text) if text else None
            except InputError as error:
                faults[position, side] = f"The price of “{test}”: {error}"
        if re.search(r"\d\s*(h|d|s)", minutes, re.IGNORECASE) or (position, 4) in faults:
            faults[position, 4] = f"Give the time of “{test}” as a number of minutes, such as 90."
        if not price and (group or shared or minutes):
            faults[position, 1] = f"Give “{test}” a price (0 if it is free), or clear the rest of its row."
        if (amount := amounts.get(1)) is not None:
            prices.append(Price(test, amount, group, amounts.get(3), amounts.get(4) or 0.0))
            positions.append(position)
    doubts = {(positions[row], FIELDS.index(name)): fault for (row, name), fault in price_faults(prices).items()}
    names = [column.name for column in table.columns] if table else []
    keys = set(map(name_key, names))
    for position, each in zip(positions, prices, strict=True):
        if names and each.test and name_key(each.test) not in keys:
            doubts[position, 0] = f"There is no column “{each.test}”. {suggest(each.test, names)}"
    return TypedRows(tuple(prices), faults, doubts)


def unpriced(inputs: Inputs) -> list[str]:
    """The tests that need a price and lack one."""
    settled = _columns_named((*(price.test for price in inputs.study.prices), *inputs.study.rules.known), inputs.table)
    return [test for test in inputs.test_columns if test not in settled]


def merged_by_name(rows: Rows, pasted: Rows) -> Rows:
    """Each pasted row takes the place of its test's row, in whatever order they come."""
    merged = [list(cells) for _, cells in filled(rows)]
    place = {cells[0]: cells for cells in merged}
    names = list(place)
    for _, cells in filled(pasted):
        if (row := place.pop(matching(cells[0], names) or "", None)) is None:
            merged.append(row := [cells[0], *NO_PRICE])
        row[1 : len(cells)] = cells[1 : len(FIELDS)]
    return merged


def as_panel(rows: Rows, members: Sequence[int], name: str, price: str) -> Rows:
    """The rows, with those at these positions as one panel: the first test pays its price, and the others nothing."""
    return [(row[0], price, name, "0", row[4]) if place in members else row for place, row in enumerate(rows)]


def panel_of(rows: Rows, position: int) -> list[int]:
    """The positions of the rows that make one panel with this one; none if it is in no panel."""
    _, price, group, *_ = rows[position]
    members = [place for place, row in enumerate(rows) if group and row[2] == group]
    return members if all((rows[place][1], rows[place][3]) == (price, "0") for place in members) else []


def is_amount(text: str) -> bool:
    """Whether a pasted cell looks like a sum, with at most a currency beside it."""
    return any(letter.isdigit() for letter in text) and sum(letter.isalpha() for letter in text) <= 3


# The cost matrix of several diagnoses as rows of text, each led by its verdict.


def matrix_rows(matrix: CostMatrix) -> Rows:
    return [
        (verdict, *("" if math.isnan(cost) else amount_text(cost) for cost in costs))
        for verdict, costs in zip(matrix.verdicts, matrix.cells, strict=True)
    ]


def read_matrix_rows(rows: Rows, old: CostMatrix, *, follow: bool) -> TypedRows:
    """The matrix that is typed, as `with_typed_cells` makes it, with its faults marked."""
    faults: Faults = {}
    cells: dict[tuple[str, str], float] = {}
    for position, (verdict, *texts) in filled(rows):
        if not verdict:
            faults[position, 0] = f"Name this verdict: a diagnosis, several joined by “{OR.strip()}”, or refer."
        for place, (name, text) in enumerate(zip(old.diagnoses, texts, strict=False), 1):
            try:
                cells.setdefault((verdict, name), parse_amount(text) if text else BLANK)
            except InputError as error:
                faults[position, place] = f"The cost of the verdict “{verdict}” for a patient with “{name}”: {error}"
    matrix = with_typed_cells(old, tuple(row[0] for _, row in filled(rows)), cells, follow=follow)
    positions = [*(position for position, _ in filled(rows)), -1]
    return TypedRows(matrix, faults, {(positions[row], at + 1): fault for (row, at), fault in matrix.faults().items()})
