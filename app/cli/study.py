"""From flags to a study."""

from argparse import Namespace
from dataclasses import fields
from typing import Any

from engine.cohort.prices import read_price_list
from engine.files.protocol import load_protocol
from engine.model.costs import Costs
from engine.model.messages import InputError, Notice, Progress
from engine.model.study import (
    MISTAKES,
    Derived,
    Floors,
    LayerOptions,
    PracticeColumn,
    PracticeForm,
    PracticeRule,
    PracticeStep,
    ReportStyle,
    Review,
    Study,
)
from engine.model.table import ColumnChoice, ReadOptions, Table
from engine.model.tariff import Price, Rules
from engine.reading.source import load_source
from engine.reading.table import read_table


def _named_alike(kind: Any, flags: Namespace) -> dict[str, Any]:
    """The flags that have the names of a dataclass's fields."""
    return {field.name: getattr(flags, field.name) for field in fields(kind) if field.name in flags}


def read_options(flags: Namespace) -> ReadOptions:
    codes: dict[str, tuple[str, ...]] = {}
    for column, code in getattr(flags, "missing_code", None) or ():
        codes[column] = (*codes.get(column, ()), code)
    columns = tuple(ColumnChoice(column, missing_codes=own) for column, own in codes.items())
    return ReadOptions(**_named_alike(ReadOptions, flags), columns=columns)


def table_from(flags: Namespace, progress: Progress) -> Table:
    options = read_options(flags)
    table = read_table(load_source(flags.table), options, progress)
    for choice in options.columns:
        table.column(choice.name)  # a misspelt name must not pass in silence
    return table


def study_from(flags: Namespace, prices: tuple[Price, ...]) -> Study:
    implied = tuple(name for name in MISTAKES if getattr(flags, name) is None)
    return Study(
        outcome=flags.outcome,
        positive=tuple(flags.positive),
        costs=Costs(**_named_alike(Costs, flags) | dict.fromkeys(implied, 0.0)),
        implied=implied,
        prices=prices,
        ignore=tuple(flags.ignore),
        patient_id=flags.patient_id,
        derived=tuple(Derived(*pair) for pair in flags.derive),
        rules=Rules(tuple(flags.known), tuple(flags.first), tuple(map(tuple, flags.after))),
        waiting_cost=flags.waiting_cost,
        directions=_directions(flags),
        rule_in_if=tuple(flags.rule_in_if),
        never_rule_out_if=tuple(flags.never_rule_out_if),
        no_result=flags.no_result,
        max_tests=flags.max_tests,
        only_if=flags.only_if,
        verified_if=flags.verified_if,
        past_blanks=flags.past_blanks,
        floors=Floors(**_named_alike(Floors, flags)),
        method=flags.method,
        layer_options=LayerOptions(penalty=not flags.no_penalty),
        folds=flags.folds,
        seed=flags.seed,
        date_column=flags.date_column,
        reading=read_options(flags),
        review=_review(flags),
    )


def _directions(flags: Namespace) -> dict[str, Any]:
    directions: dict[str, Any] = {}
    for test, way in flags.direction:
        if directions.setdefault(test, way) != way:
            raise InputError(f"“{test}” has two directions. Give one; “either” stands for both ends.", "--direction")
    return directions


def prices_from(flags: Namespace) -> tuple[tuple[Price, ...], tuple[Notice, ...]]:
    try:
        options = ReadOptions(decimal_mark=flags.decimal_mark)
        return read_price_list(load_source(flags.prices), options) if flags.prices else ((), ())
    except InputError as error:  # the other reading flags steer only the table, so they would settle nothing
        raise InputError(str(error), error.flag if error.flag == "--decimal-mark" else "") from error


def _review(flags: Namespace) -> Review:
    values = [tuple(own) for own in (flags.practice_rule_in, flags.practice_refer, flags.practice_test)]
    if any(values) and not flags.practice_column:
        raise InputError("Name the column that holds today's decisions.", "--practice-column")
    steps = tuple(PracticeStep(*step) for step in flags.practice_step or ())
    rules = tuple(PracticeRule(verdict.lower().replace("-", " "), text) for verdict, text in flags.practice_rule)
    return Review(
        layer=flags.layer,
        edited=load_protocol(flags.edited).protocol if flags.edited else None,
        practice_form=PracticeForm(steps, flags.practice_otherwise, rules) if steps or rules else None,
        practice_column=PracticeColumn(flags.practice_column, *values) if flags.practice_column else None,
        patients_per_year=flags.patients_per_year,
        prevalence=flags.prevalence,
        subgroup=flags.subgroup,
        external=load_source(flags.second) if flags.second else None,
        external_reading=ReadOptions(columns=read_options(flags).columns),
        style=ReportStyle(**_named_alike(ReportStyle, flags)),
    )
