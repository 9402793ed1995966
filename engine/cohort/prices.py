"""The price list, and a study's prices and rules under the cohort's own names."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import product

import numpy as np

from engine.cohort.roles import parts_of, prices_of_parts
from engine.model.costs import LARGEST_AMOUNT, CostMatrix
from engine.model.messages import InputError, Notice, no_progress
from engine.model.study import Study
from engine.model.table import Column, ColumnChoice, ReadOptions, Source, Table, name_key, suggest
from engine.model.tariff import Price, Rules, Tariff
from engine.reading.notes import ColumnNotes, quoted
from engine.reading.table import AS_FOUND, Sheet, open_sheet
from engine.reading.values.cells import parse_cell, tidy
from engine.reading.values.ids import name_words
from engine.reading.values.numbers import DecimalMark, read_numbers, settle_units
from engine.reading.values.parsed import Parsed, label_key, parse_column

# Reading the price list and the cost matrix.

_HEADERS = {
    "test": ("test", "tests", "test name", "name"),
    "price": ("price", "prices", "cost", "fee"),
    "group": ("group",),
    "price_in_group": ("price_in_group", "price in group", "in group price", "cost in group"),
    "minutes": ("minutes", "minute", "mins", "min", "turnaround minutes", "time in minutes"),
}


def read_prices(source: Source, options: ReadOptions = AS_FOUND) -> tuple[Price, ...]:
    return read_price_list(source, options)[0]


def read_price_list(source: Source, options: ReadOptions = AS_FOUND) -> tuple[tuple[Price, ...], tuple[Notice, ...]]:
    """The prices, and what was skipped or assumed in reading them."""
    sheet = open_sheet(source, options, [name for names in _HEADERS.values() for name in names], no_progress)
    body, names = sheet.body, _columns(sheet)
    everyone = np.arange(len(body.rows))
    parsed = {
        field: parse_column(body.columns[names[field]], ColumnChoice(names[field]))
        for field in ("price", "price_in_group", "minutes")
        if field in names
    }
    decimal_mark = DecimalMark(source.name, options.decimal_mark, body.origin.separator, list(parsed.values()))
    notices = [notice for notice in body.notices if notice.code != "encoding"]
    amounts = {
        field: _amounts(column, decimal_mark, ColumnNotes(names[field], body.rows, notices))
        for field, column in parsed.items()
    }
    blanks = [math.nan] * len(everyone)
    groups = body.columns[names["group"]].shown(everyone) if "group" in names else [""] * len(everyone)
    spellings: dict[str, str] = {}
    groups = [spellings.setdefault(label_key(group), group) for group in groups]
    prices = tuple(
        Price(
            tidy(test),
            price,
            "" if parse_cell(group).kind in ("missing", "dash") else tidy(group),
            None if math.isnan(shared) else shared,
            0.0 if math.isnan(minutes) else minutes,
        )
        for test, price, group, shared, minutes in zip(
            body.columns[names["test"]].shown(everyone),
            amounts["price"],
            groups,
            amounts.get("price_in_group", blanks),
            amounts.get("minutes", blanks),
            strict=True,
        )
    )
    for (position, _), fault in price_faults(prices).items():
        raise InputError(f"{source.name}, row {body.rows[position]}: {fault}")
    # A notice's own column is one of the study's table.
    return prices, tuple(
        replace(notice, file="Price list", column="", values={"column": notice.column, **notice.values})
        for notice in notices
    )


def read_cost_matrix(source: Source, options: ReadOptions = AS_FOUND) -> CostMatrix:
    """The matrix in a file with the verdicts in its first column, and then a column for each diagnosis."""
    sheet = open_sheet(source, replace(options, header_row=options.header_row or 1), (), no_progress)
    body, (first, *diagnoses) = sheet.body, sheet.body.columns
    parsed = [parse_column(body.columns[name], ColumnChoice(name)) for name in diagnoses]
    decimal_mark = DecimalMark(source.name, options.decimal_mark, body.origin.separator, parsed)
    columns = (
        _amounts(column, decimal_mark, ColumnNotes(name, body.rows))
        for name, column in zip(diagnoses, parsed, strict=True)
    )
    verdicts = tuple(map(tidy, body.columns[first].shown(np.arange(len(body.rows)))))
    matrix = CostMatrix(tuple(diagnoses), verdicts, tuple(zip(*columns, strict=True)))
    for (row, _), fault in matrix.faults().items():
        place = f"{source.name}, row {body.rows[row]}" if row >= 0 else source.name
        raise InputError(f"{place}: {fault}")
    return matrix


def _columns(sheet: Sheet) -> dict[str, str]:
    """The sheet's own name for each field. A currency may follow it in brackets."""
    plain = {name_words(name.split("(")[0].split("[")[0]): name for name in reversed(sheet.body.columns)}
    names = {}
    for field, spellings in _HEADERS.items():
        if found := [plain[spelling] for spelling in spellings if spelling in plain]:
            names[field] = found[0]
        elif field in ("test", "price"):
            raise InputError(
                f"{sheet.source.name} has no column “{field}”, only {quoted(sheet.body.columns)}. A price list has "
                "the columns test and price, and may have group, price_in_group and minutes."
            )
    shared = [name for words, name in plain.items() if "group" in words and name not in names.values()]
    if shared and not names.keys() >= {"group", "price_in_group"}:
        raise InputError(f"{sheet.source.name}: rename the column “{shared[0]}” to group or price_in_group.")
    return names


def _amounts(column: Parsed, decimal_mark: DecimalMark, notes: ColumnNotes) -> list[float]:
    column, units = settle_units(column)
    file = decimal_mark.file
    if name_words(notes.name.split("(")[0]) in _HEADERS["minutes"] and not all(u.startswith("min") for u in units):
        raise InputError(f"{file}: column “{notes.name}” holds {quoted(units)}. Give every time in minutes.")
    if len(units) > 1:
        raise InputError(f"{file}: column “{notes.name}” mixes {quoted(units)}. Give all prices in one currency.")
    wrong = column.where(lambda token: token.kind == "word" or token.bound)
    if wrong.any():
        row, text = notes.rows[column.cells.holding(wrong)[0]], next(column.chosen(wrong))
        raise InputError(f"{file}, row {row}: “{text}” in column “{notes.name}” is not an amount. Give a number.")
    return [float(value) for value in read_numbers(column, "".join(units), decimal_mark, notes).values]


def is_unpriced(study: Study) -> bool:
    """Combining exports makes a list that holds minutes and panels, but no money yet."""
    return not any(price.price for price in study.prices) if study.recipe else not study.prices


def checked_prices(prices: Sequence[Price]) -> Sequence[Price]:
    """The same prices, unless one has a fault: the first is then raised."""
    for fault in price_faults(prices).values():
        raise InputError(fault)
    return prices


def price_faults(prices: Sequence[Price]) -> dict[tuple[int, str], str]:
    """What is wrong with a price list, by the row's position and the field's name."""
    faults, seen = {}, set()
    for position, price in enumerate(prices):
        # Two columns may differ in case alone, so only the table can tell whether `b` repeats `B`.
        test = tidy(price.test)
        if not name_key(test):
            faults[position, "test"] = "This price needs the name of its test."
        elif test in seen:
            faults[position, "test"] = f"“{test}” is priced twice. Keep one price."
        seen.add(test)
        for field, amount in (("price", price.price), ("price_in_group", price.price_in_group)):
            what = f"The {field.replace('_', ' ')} of “{test}”"
            if amount is None:
                continue
            if math.isnan(amount):
                faults[position, field] = f"{what} is missing. Give 0 if it is free."
            elif amount < 0:
                faults[position, field] = f"{what} is negative. Give 0 or more."
            elif amount >= LARGEST_AMOUNT:
                faults[position, field] = f"{what} must be a number of at most 15 digits."
        if not 0 <= price.minutes < LARGEST_AMOUNT:
            faults[position, "minutes"] = f"The minutes of “{test}” must be a number, zero or more."
        if price.price_in_group not in (None, price.price) and not price.group.strip():
            faults[position, "group"] = f"“{test}” has a price in a group but no group. Name the group."
    return faults


# The tariff.


def build_tariff(table: Table, study: Study, tests: Sequence[Column]) -> Tariff:
    """The prices, rules of order and cost of waiting for these tests, under the table's own names."""
    everything = replace(table, columns=(*table.columns, *(test for test in tests if test.formula)))
    in_use = {test.name for test in tests}

    def column_name(name: str, where: str) -> str:
        if (column := everything.find(name)) is None:
            nearest = suggest(name, [column.name for column in everything.columns])
            raise InputError(f"{where} names “{name}”, but {table.name} has no such column. {nearest}")
        return column.name

    if not 0 <= study.waiting_cost < LARGEST_AMOUNT:
        raise InputError("The cost of an hour's wait must be a number, zero or more.", "--waiting-cost")
    inputs = {test.name: test.inputs for test in tests if test.formula}
    rules = _rules(_with_parts(table, study.rules), lambda name: column_name(name, "A rule"), in_use, inputs)
    listed = prices_of_parts(table, checked_prices(study.prices))
    prices = _prices([replace(price, test=column_name(price.test, "The price list")) for price in listed])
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


def _rules(
    rules: Rules, test_named: Callable[[str], str], in_use: set[str], inputs: dict[str, tuple[str, ...]]
) -> Rules:
    """A rule about a test that is left out lapses, unless another test depends on it."""
    after = tuple(
        dict.fromkeys(
            (test_named(later), test_named(earlier)) for later, earlier in rules.after if test_named(later) in in_use
        )
    )
    first = tuple(dict.fromkeys(map(test_named, rules.first)))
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
    known = (name for test in map(test_named, rules.known) if test in in_use for name in (test, *inputs.get(test, ())))
    return Rules(tuple(dict.fromkeys(known)), first, after)
