"""Making the reader's notices, and the phrases that its refusals share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from engine.model.arrays import Ints
from engine.model.messages import Notice, Severity, Value

_ROWS_SHOWN = 5
_CELLS_KEPT = 200


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(texts: Iterable[str], most: int = 5) -> str:
    """The first `most` texts in quotation marks, each cut to a readable length."""
    listed = list(texts)
    shown = (f"“{text if len(text) <= 60 else text[:59] + '…'}”" for text in listed[:most])
    return ", ".join(shown) + (", …" if len(listed) > most else "")


def rows_notice(
    code: str, severity: Severity, rows: Ints, cells: Sequence[str] = (), column: str = "", **values: Value
) -> Notice:
    """A notice that counts these rows, and keeps the first few of them and of the cells."""
    first = tuple(int(row) for row in rows[:_ROWS_SHOWN])
    return Notice(code, severity, values, column, len(rows), first, tuple(cells[:_CELLS_KEPT]))


@dataclass
class ColumnNotes:
    """Collects the notices of one column."""

    name: str
    rows: Ints  # each position's row, as the spreadsheet numbers it
    notices: list[Notice] = field(default_factory=list)

    def add(self, code: str, severity: Severity, positions: Ints, cells: Sequence[str] = (), **values: Value) -> None:
        if len(positions):
            self.notices.append(rows_notice(code, severity, self.rows[positions], cells, self.name, **values))
