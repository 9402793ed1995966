"""Whether `1,234` is a thousand or one and a bit."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.model.messages import InputError
from engine.model.table import number_text
from engine.reading.notes import ColumnNotes
from engine.reading.values.cells import folded
from engine.reading.values.parsed import Parsed
from engine.reading.values.units import is_unit


class AmbiguousMark(InputError):
    """Neither the column nor the file shows which decimal mark is meant."""


def _proved(column: Parsed) -> set[str]:
    """The marks that a column of numbers proves. A list such as `1,2` among words proves nothing."""
    numbers = [token for token in column.tokens if token.kind == "number" and (not token.unit or is_unit(token.unit))]
    if not column.cells.stored and 2 * len(numbers) < sum(token.kind == "word" for token in column.tokens):
        return set()
    return {token.mark for token in numbers} - {""}


@dataclass(frozen=True, eq=False)
class DecimalMark:
    """The evidence of a whole file."""

    file: str
    stated: str | None = None
    separator: str = ""
    columns: Iterable[Parsed] = ()

    @cached_property
    def _of_file(self) -> set[str]:
        return set().union(*map(_proved, self.columns))

    def of(self, column: Parsed, notes: ColumnNotes) -> str:
        """The mark for those of the column's cells that could be read under either."""
        ambiguous = column.where(lambda token: token.ambiguous)
        if self.stated or not ambiguous.any():
            return self.stated or "."
        of_column = _proved(column)
        with_comma = np.array(
            [flag and "," in folded(text) for flag, text in zip(ambiguous, column.texts, strict=True)]
        )
        if not of_column and not with_comma.any() and self.separator in (",", "") and self._of_file != {","}:
            return "."
        if len(proved := of_column or self._of_file) == 1:
            mark = next(iter(proved))
            grouped = with_comma if mark == "." else ambiguous & ~with_comma
            column.note(notes, "thousands", "info", grouped, separator="," if mark == "." else ".")
            return mark
        if not proved and not with_comma.any() and self.separator != ";":
            column.note(notes, "decimal_mark", "info", ambiguous)
            return "."
        first = int(np.argmax(ambiguous))
        token, row = column.tokens[first], notes.rows[column.cells.holding(ambiguous)[0]]
        raise AmbiguousMark(
            f"{self.file}: “{column.texts[first]}” in column “{notes.name}”, row {row}, is ambiguous: it could mean "
            f"{number_text(token.point)} or {number_text(token.comma)}. Say whether the decimal mark is a point or a "
            "comma.",
            "--decimal-mark",
        )
