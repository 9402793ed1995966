"""A study's clinical knowledge, checked against the table: directions, red flags and eligibility."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from engine.expressions.formula import condition, truth
from engine.model.arrays import Flags
from engine.model.messages import InputError
from engine.model.protocol import Condition, Safeguards
from engine.model.study import Study
from engine.model.table import Column, Direction, matching, suggest


def directed(tests: Sequence[Column], study: Study, columns: Mapping[str, Column]) -> list[Column]:
    """The tests, with their directions. One that could bind nothing, as its column is no test, is refused."""
    directions: dict[str, Direction] = {}
    by_name = {test.name: test for test in tests}
    for typed, direction in study.directions.items():
        if (name := matching(typed, columns)) is None:
            raise InputError(
                f"A direction names “{typed}”, but there is no such column. {suggest(typed, list(columns))}"
            )
        if direction not in get_args(Direction):
            raise InputError(
                f"The direction of “{name}” is “{direction}”. Choose higher, lower, either or any.", "--direction"
            )
        if matching(name, (study.outcome, study.date_column or "", study.patient_id or "")):
            continue  # a column with another role has no direction to lose
        if (test := by_name.get(name)) is None:
            raise InputError(
                f"“{name}” has a direction, but it is not a test, so the direction would bind nothing. Make it a test, "
                "or give the direction to the tests that are worked out from it.",
                "--direction",
            )
        if direction != "any" and test.kind == "category" and not test.ordered and len(test.levels) > 1:
            raise InputError(
                f"The values of “{name}” have no order, so none is higher than another. Put them in order on the "
                "Data page, or name the worst in a red flag."
            )
        directions[name] = direction
    return [replace(test, direction=directions[test.name]) if test.name in directions else test for test in tests]


def safeguards(study: Study, columns: Mapping[str, Column], tests: Sequence[Column]) -> Safeguards:
    in_use = {test.name for test in tests}

    def red_flag(text: str) -> Condition:
        flag = condition(text, columns, "The red flag")
        for name in flag.inputs:
            if name not in in_use:
                raise InputError(f"The red flag “{text}” reads “{name}”, which is not a test. Make it one.")
        return flag

    only_if = condition(study.only_if, columns, "The condition on who it is for") if study.only_if.strip() else None
    if only_if and matching(study.outcome, only_if.inputs):
        raise InputError(
            "Who the protocol is for cannot depend on the outcome, which is not known in time.", "--only-if"
        )
    differential = study.differential
    never_rule_out_if = tuple(red_flag(text) for text in study.never_rule_out_if if text.strip())
    never_exclude_if = tuple(
        (differential.diagnoses[differential.diagnosis_named(name, "--never-exclude-if")], red_flag(text))
        for name, text in study.never_exclude_if
        if text.strip()
    )
    if len(differential.illnesses) == 1:  # to exclude the only illness is to rule out
        never_rule_out_if += tuple(flag for name, flag in never_exclude_if if name == differential.diagnoses[1])
        never_exclude_if = tuple((name, flag) for name, flag in never_exclude_if if name == differential.diagnoses[0])
    elif any(text.strip() for text in study.rule_in_if):
        raise InputError(
            "With several illnesses, a red flag must name the one that it keeps open.", "--never-exclude-if"
        )
    if never_rule_out_if and not differential.has_normal:
        raise InputError("A red flag can forbid a rule-out only if one diagnosis is the normal one.", "--normal")
    return Safeguards(
        rule_in_if=tuple(red_flag(text) for text in study.rule_in_if if text.strip()),
        never_rule_out_if=never_rule_out_if,
        never_exclude_if=never_exclude_if,
        no_result=study.no_result or "refer",
        only_if=only_if,
    )


def eligible(only_if: Condition | None, columns: Mapping[str, Column], count: int) -> Flags:
    """Past patients for whom the condition is unknown are not."""
    if only_if is None:
        return np.ones(count, dtype=bool)
    if not (meets := truth(only_if, columns) == 1).any():
        raise InputError(f"No patient meets “{only_if.text}”, the condition on who the protocol is for.", "--only-if")
    return meets
