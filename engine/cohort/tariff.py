"""A study's prices and rules, under the cohort's own names."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import product

from engine.cohort.parts import parts_of, prices_of_parts
from engine.cohort.prices import checked_prices
from engine.model.costs import LARGEST_AMOUNT
from engine.model.messages import InputError
from engine.model.study import Study
from engine.model.table import Column, Table, suggest
from engine.model.tariff import Price, Rules, Tariff
from engine.reading.notes import quoted
from engine.reading.values.parsed import label_key


def build_tariff(table: Table, study: Study, tests: Sequence[Column]) -> Tariff:
    everything = replace(table, columns=(*table.columns, *(test for test in tests if test.formula)))
    in_use = {test.name for test in tests}

    def own(name: str, where: str) -> str:
        if (column := everything.find(name)) is None:
            nearest = suggest(name, [column.name for column in everything.columns])
            raise InputError(f"{where} names “{name}”, but {table.name} has no such column. {nearest}")
        return column.name

    if not 0 <= study.waiting_cost < LARGEST_AMOUNT:
        raise InputError("The cost of an hour's wait must be a number, zero or more.", "--waiting-cost")
    inputs = {test.name: test.inputs for test in tests if test.formula}
    rules = _rules(_with_parts(table, study.rules), lambda name: own(name, "A rule"), in_use, inputs)
    listed = prices_of_parts(table, checked_prices(study.prices))
    prices = _prices([replace(price, test=own(price.test, "The price list")) for price in listed])
    priced = {price.test for price in prices}
    if derived := [name for name in inputs if name in priced]:
        raise InputError(f"“{derived[0]}” is derived, and costs what its inputs cost. Take it off the price list.")
    unpriced = [test.name for test in tests if test.name not in {*priced, *inputs, *rules.known}]
    if prices and unpriced:
        raise InputError(
            f"The price list has no price for {quoted(unpriced, most=12)}. "
            "Give each test a price (0 if it is free), or ignore its column.",
            "--ignore",
        )
    return Tariff(tuple(price for price in prices if price.test in in_use), rules, inputs, study.waiting_cost)


def _with_parts(table: Table, rules: Rules) -> Rules:
    def spelt_out(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(part for name in names for part in parts_of(table, name) or (name,))

    after = (pair for later, earlier in rules.after for pair in product(spelt_out([later]), spelt_out([earlier])))
    return replace(rules, known=spelt_out(rules.known), first=spelt_out(rules.first), after=tuple(after))


def _prices(prices: list[Price]) -> list[Price]:
    """With one spelling for each group."""
    groups: dict[str, str] = {}
    return [
        replace(price, group=groups.setdefault(label_key(price.group), price.group.strip()))
        for price in checked_prices(prices)
    ]


def _rules(rules: Rules, own: Callable[[str], str], in_use: set[str], inputs: dict[str, tuple[str, ...]]) -> Rules:
    """A rule about a test that is left out lapses, unless another test depends on it."""
    after = tuple(dict.fromkeys((own(later), own(earlier)) for later, earlier in rules.after if own(later) in in_use))
    first = tuple(dict.fromkeys(map(own, rules.first)))
    for name in (*first, *(earlier for _, earlier in after)):
        if name not in in_use:
            raise InputError(f"A rule requires “{name}”, which is not among the tests. Make it one, or drop the rule.")
    order = TopologicalSorter(inputs)
    for later, earlier in after:
        order.add(later, earlier)
    try:
        order.prepare()
    except CycleError as error:
        circle = " → ".join(f"“{name}”" for name in error.args[1])
        raise InputError(f"The rules on the order of tests go round in a circle: {circle}. Drop one.") from None
    known = (name for test in map(own, rules.known) if test in in_use for name in (test, *inputs.get(test, ())))
    return Rules(tuple(dict.fromkeys(known)), first, after)
