"""The outcome, from a file with a row for each diagnosis."""

import re
from dataclasses import dataclass

import numpy as np

from engine.combining.column_names import DESCRIPTION, is_called
from engine.combining.export import Export
from engine.combining.links import match
from engine.combining.texts import BLANK, Texts, first_positions
from engine.model.messages import InputError, Notice
from engine.model.recipe import Diagnoses

OUTCOME, POSITIVE, NEGATIVE = "outcome", "positive", "negative"
COMMONEST = 300  # codes that are offered
# A comma before one or two last digits is a decimal comma, as in 584,9.
_BETWEEN_CODES = re.compile(r"[;|\n]|,(?!\d{1,2}\b)| +(?=[A-Za-z]\d\d)")


@dataclass(frozen=True, eq=False)
class Outcome:
    column: Texts
    by_prefix: dict[str, int]  # rows of the table
    commonest: tuple[tuple[str, str, int], ...]  # (code, its description if the file has one, ids that have it)
    absent: int
    notices: tuple[Notice, ...]

    def count(self, value: str) -> int:
        return int(np.count_nonzero(self.column.codes == self.column.texts.index(value)))


def code_key(code: str) -> str:
    return re.sub(r'[\s.,*"=]', "", code).upper()


def find_outcome(export: Export, choice: Diagnoses, ours: Texts) -> Outcome:
    label = next((name for name in export.names if is_called(DESCRIPTION, name) and name != choice.code), "")
    export.load([choice.link.key, export.own(choice.code, "--code"), label])
    found, codes = match(export, choice.link, ours), export.texts(choice.code)
    in_cell = [[code_key(code) for code in _BETWEEN_CODES.split(text)] for text in codes.texts]
    positive, by_prefix = np.zeros(len(ours), dtype=bool), {}
    for prefix in choice.positive:
        if not (key := code_key(prefix)):
            raise InputError(f"“{prefix}” is not the start of a code. Give one such as N17.", "--positive-code")
        hits = codes.spread([any(code.startswith(key) for code in cell) for cell in in_cell], False, bool)
        rows = np.isin(found.of_row, found.keys.codes[hits]) & (found.of_row != BLANK)
        positive, by_prefix[prefix] = positive | rows, int(rows.sum())
    values, absent = positive.astype(np.int32), found.of_row == BLANK
    if choice.absent == "unknown":
        values[absent] = BLANK
    notices = list(found.notices)
    if absent.any():
        notices.append(Notice(f"absent_is_{choice.absent}", "warning", count=int(absent.sum()), file=export.name))
    if unused := tuple(prefix for prefix, count in by_prefix.items() if not count):
        notices.append(Notice("unused_codes", "warning", {"prefixes": unused}, file=export.name))
    used = np.isin(found.keys.codes, found.of_row[~absent]) & (codes.codes != BLANK)
    pairs = np.unique(found.keys.codes[used].astype(np.int64) * len(codes.texts) + codes.codes[used])
    counts = np.bincount(pairs % max(len(codes.texts), 1))
    order = np.argsort(-counts, kind="stable")[:COMMONEST]
    first = first_positions(codes.codes, len(codes.texts))
    commonest = tuple(
        (codes.texts[code], label and export.texts(label).at(first[code]), int(counts[code]))
        for code in order
        if counts[code]
    )
    return Outcome(Texts(values, (NEGATIVE, POSITIVE)), by_prefix, commonest, int(absent.sum()), tuple(notices))
