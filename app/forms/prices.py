"""The price list as rows of text: one for each test, whether or not it has a price yet."""

from collections.abc import Sequence

from app.forms.fields import amount_text
from app.forms.rows import Faults, Rows, TypedRows, filled
from app.state.history import Inputs
from engine.cohort.prices import price_faults
from engine.model.messages import InputError
from engine.model.table import Table, name_key, suggest
from engine.model.tariff import Price
from engine.reading.values.cells import parse_amount

FIELDS = ("test", "price", "group", "price_in_group")


def price_rows(prices: Sequence[Price], tests: Sequence[str]) -> Rows:
    rows = [(each.test, amount_text(each.price), each.group, amount_text(each.price_in_group)) for each in prices]
    priced = {name_key(price.test) for price in prices}
    place = {name_key(test): position for position, test in enumerate(tests)}
    rows += [(test, "", "", "") for test in tests if name_key(test) not in priced]
    return sorted(rows, key=lambda row: place.get(name_key(row[0]), len(tests)))


def read_price_rows(rows: Rows, table: Table | None) -> TypedRows:
    """A row with nothing but a name is a test that has no price yet."""
    prices, positions = [], []
    faults: Faults = {}
    for position, (test, price, group, shared) in filled(rows):
        amounts = {}
        for side, text in ((1, price), (3, shared)):
            try:
                amounts[side] = parse_amount(text) if text else None
            except InputError as error:
                faults[position, side] = f"The price of “{test}”: {error}"
        if not price and (group or shared):
            faults[position, 1] = f"Give “{test}” a price (0 if it is free), or clear its group."
        if (amount := amounts.get(1)) is not None:
            prices.append(Price(test, amount, group, amounts.get(3)))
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
    settled = set(map(name_key, (*(price.test for price in inputs.study.prices), *inputs.study.rules.known)))
    return [test for test in inputs.test_columns if name_key(test) not in settled]


def merged_by_name(rows: Rows, pasted: Rows) -> Rows:
    """Each pasted row takes the place of its test's row, in whatever order they come."""
    merged = [list(cells) for _, cells in filled(rows)]
    place = {name_key(cells[0]): cells for cells in merged}
    for _, cells in filled(pasted):
        if (own := place.pop(name_key(cells[0]), None)) is None:
            merged.append(own := [cells[0], "", "", ""])
        own[1 : len(cells)] = cells[1 : len(FIELDS)]
    return merged


def is_amount(text: str) -> bool:
    return any(letter.isdigit() for letter in text) and sum(letter.isalpha() for letter in text) <= 3
