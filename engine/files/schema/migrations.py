"""What a record of each version needs, beyond the model's defaults, to mean the same in the next."""

from collections.abc import Callable
from typing import Any

from engine.model.cohort import Cohort
from engine.model.messages import Notice
from engine.model.metrics import Paths
from engine.model.protocol import Protocol
from engine.model.study import Study
from engine.model.table import Column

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
    2: {},
}
