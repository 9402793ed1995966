"""What a record of each version needs, beyond the model's defaults, to mean the same in the next."""

from collections.abc import Callable
from typing import Any

from engine.model.analysis import Analysis
from engine.model.cohort import Cohort
from engine.model.messages import Notice
from engine.model.metrics import Paths
from engine.model.protocol import Protocol
from engine.model.recipe import Diagnoses, Recipe
from engine.model.study import Study
from engine.model.table import Column
from engine.model.versions import SharedProtocol

Record = dict[str, Any]  # under its stored keys

_NOT_A_TEST_1 = {
    "an id": "id",
    "a constant": "constant",
    "a date": "date",
    "stray cells": "stray_cells",
    "free text": "free_text",
    "in mixed units": "mixed_units",
}


def _with_its_sentences(notice: Record) -> Record:
    sentences = {key: notice[key] for key in ("summary", "detail")}
    return {key: value for key, value in notice.items() if key not in sentences} | {"values": sentences}


def _without_safeguards(record: Record) -> Record:
    return record | {"safeguards": {"no_result": "as_routed"}}


def _with_old_default(record: Record) -> Record:
    guards = record.get("safeguards", {})
    if not isinstance(guards, dict):
        return record
    return record | {"safeguards": guards | {"old_default": guards.get("no_result") != "refer"}}


def _with_neutral_as_chosen(record: Record, costs: Any) -> Record:
    """Format 2 took "neutral" unasked only where referral had no costs. A kept version answers for itself."""

    def mark(value: Any) -> None:
        if isinstance(value, dict) and value.get("no_result") == "neutral" and "old_default" in value:
            value["old_default"] = False
        elif isinstance(value, dict | list):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            for inner in (inner for key, inner in items if key not in ("steps", "versions")):
                mark(inner)

    if isinstance(costs, dict) and costs.get("defer_positive") is not None:
        mark(record)
    return record


def _without_questions(recipe: Record) -> Record:
    """What is now asked was then settled: by the file's order, and by taking results however late they were."""
    window = {"unlimited": recipe.get("within") is None, "opens": 0 if recipe.get("start") else None}
    return recipe | window | {"ties": "order", "is_old": True}


# By the version that they start from, and the class whose records they change.
MIGRATIONS: dict[int, dict[type, Callable[[Record], Record]]] = {
    1: {
        Study: lambda study: study | {"past_blanks": "unavailable", "no_result": "neutral"},
        Protocol: _without_safeguards,
        Cohort: _without_safeguards,
        Paths: lambda paths: paths | {"rounds": [[[test] for test in order] for order in paths["orders"]]},
        Notice: _with_its_sentences,
        Column: lambda column: column | {"not_a_test": _NOT_A_TEST_1.get(column["not_a_test"], column["not_a_test"])},
    },
    2: {
        Recipe: _without_questions,
        Diagnoses: lambda diagnoses: {"absent": "negative"} | diagnoses,
        Protocol: lambda protocol: _with_old_default(protocol) | {"is_old": True},
        Cohort: _with_old_default,
        SharedProtocol: lambda shared: _with_neutral_as_chosen(shared, shared["costs"]),
        Study: lambda study: _with_neutral_as_chosen(study, study["costs"]),
        Analysis: lambda run: _with_neutral_as_chosen(run, isinstance(run["study"], dict) and run["study"]["costs"]),
    },
}
