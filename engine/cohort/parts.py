"""A column that is read as two numbers, such as a blood pressure, is ignored and priced as one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from engine.model.table import Table, name_key
from engine.model.tariff import Price
from engine.reading.values.columns import part_names


def parts_of(table: Table, name: str) -> tuple[str, ...]:
    split = (column.name for column in table.columns if column.not_a_test == "split")
    return next((part_names(own) for own in split if name_key(own) == name_key(name)), ())


def prices_of_parts(table: Table, prices: Sequence[Price]) -> Iterator[Price]:
    """The first part to be read pays for both. In a group with other tests, the second pays the price in the group."""
    priced = {name_key(price.test) for price in prices}
    for price in prices:
        if parts := parts_of(table, price.test):
            shared = price if price.group else replace(price, group=price.test, price_in_group=0.0)
            yield from (replace(shared, test=part) for part in parts if name_key(part) not in priced)
        else:
            yield price
