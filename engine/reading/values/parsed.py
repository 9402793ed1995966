"""A column's distinct texts, each with its reading, after the user's missing codes and replacements."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from engine.model.arrays import Flags, Ints
from engine.model.messages import Severity, Value
from engine.model.table import ColumnChoice, Measure, number_text, unguarded
from engine.reading.grid import Cells
from engine.reading.notes import ColumnNotes
from engine.reading.values.cells import BLANK, WORD, Token, folded, parse_cell
from engine.reading.values.ids import is_id_name

THROUGH = " thru "  # between the ends of a range of missing codes, as SPSS writes it

_MANY_TEXTS = 20_000


def label_key(text: str, keep_case: bool = False) -> str:
    """What two spellings of one category have in common."""
    key = folded(unguarded(text))
    if key[:1].isdigit() or key[:1] in "-+.,'":
        token = parse_cell(key)
        if token.kind == "number" and not (
            token.unit or token.bound or token.flagged or key[0] == "+" or (token.ambiguous and "," in key)
        ):
            return number_text(token.value())
    key = key[:-1] if key.endswith(".") and key[-2:-1].isalpha() else key
    return key if keep_case else key.casefold()


@dataclass(frozen=True, eq=False)
class Parsed:
    cells: Cells
    texts: Sequence[str]  # as they are to be read
    tokens: list[Token]
    declared: Ints  # the positions that the user's missing codes emptied
    replaced: Ints

    @cached_property
    def _shared(self) -> tuple[list[Token], Ints]:
        """All words share one token, so a million ids cost no more to test than one."""
        identities = np.fromiter(map(id, self.tokens), np.int64, len(self.tokens))
        _, first, which = np.unique(identities, return_index=True, return_inverse=True)
        return [self.tokens[at] for at in first.tolist()], which

    def where(self, test: Callable[[Token], object]) -> Flags:
        """Which texts have a token that passes the test."""
        tokens, which = self._shared
        return np.fromiter(map(bool, map(test, tokens)), bool, len(tokens))[which]

    def count(self, chosen: Flags) -> int:
        return int(self.cells.counts[chosen].sum())

    def chosen(self, chosen: Flags) -> Iterator[str]:
        return compress(self.texts, chosen.tolist())

    def note(self, notes: ColumnNotes, code: str, severity: Severity, chosen: Flags, **values: Value) -> None:
        if chosen.any():
            written = list(compress(self.cells.texts, chosen.tolist()))
            notes.add(code, severity, self.cells.holding(chosen), written, **values)


def keeps_case(measure: Measure) -> bool:
    """Whether two of its categories differ only in their capitals."""
    return len(set(map(label_key, measure.levels))) < len(measure.levels)


def new_replacements(measure: Measure) -> tuple[tuple[str, str], ...]:
    """(cell, read as) for new patients: the names that the card prints for its values, and the user's replacements.

    A name that could also be another value, a number or a blank is not read.
    """
    names = [(name, value) for value, name in measure.value_names if parse_cell(name).kind == "word"]
    taken = [*measure.levels, *measure.missing_codes, *(cell for cell, _ in (*measure.replacements, *names))]
    uses = Counter(map(label_key, taken))
    return (*((name, value) for name, value in names if uses[label_key(name)] == 1), *measure.replacements)


def code_ranges(codes: Sequence[str]) -> list[tuple[float, float]]:
    """The two ends of each missing code that is a range."""
    spans = []
    for low, _, high in (code.partition(THROUGH) for code in codes):
        with suppress(ValueError):
            spans.append((float(low), float(high)))
    return spans


def missing_code_test(codes: Sequence[str], keep_case: bool = False) -> Callable[[str], bool]:
    """A function that tells whether a text is one of these missing codes, or within a range of them."""
    keys, spans = {label_key(code, keep_case) for code in codes}, code_ranges(codes)
    return lambda text: (
        label_key(text, keep_case) in keys or any(low <= parse_cell(text).value() <= high for low, high in spans)
    )


def parse_column(cells: Cells, choice: ColumnChoice) -> Parsed:
    """A column's distinct texts, each with its reading, after the user's missing codes and replacements."""
    declared = replaced = cells.at[:0]
    if not (choice.missing_codes or choice.replacements):
        return Parsed(cells, cells.texts, _tokens(cells.texts, choice), declared, replaced)
    codes = {label_key(code, choice.keep_case) for code in choice.missing_codes}
    changes = {label_key(old, choice.keep_case): new for old, new in choice.replacements}
    if any(parse_cell(old).kind == "number" for old in changes):
        cells = cells.as_text()
    keys = [label_key(text, choice.keep_case) for text in cells.texts]
    texts = [changes.get(key, text) for key, text in zip(keys, cells.texts, strict=True)]
    is_code = list(map(missing_code_test(choice.missing_codes, choice.keep_case), cells.texts))
    tokens = [BLANK if code else parse_cell(text) for code, text in zip(is_code, texts, strict=True)]
    numbers = [token.value() for token in map(parse_cell, codes) if not (token.bound or token.unit)]
    stored_codes = np.isin(cells.numbers, [number for number in numbers if not math.isnan(number)])
    for low, high in code_ranges(choice.missing_codes):
        stored_codes |= (low <= cells.numbers) & (cells.numbers <= high)
    declared = np.union1d(cells.holding(is_code), np.flatnonzero(stored_codes))
    replaced = cells.holding([key in changes and key not in codes for key in keys])
    return Parsed(
        replace(cells, numbers=np.where(stored_codes, np.nan, cells.numbers)), texts, tokens, declared, replaced
    )


def _tokens(texts: Sequence[str], choice: ColumnChoice) -> list[Token]:
    if len(texts) > _MANY_TEXTS and choice.kind is None and is_id_name(choice.name):
        # A million ids need no reading as numbers; only a short cell can be a sign for a missing one.
        return [WORD if text[-1].isdigit() else parse_cell(text) for text in texts]
    return list(map(parse_cell, texts))
