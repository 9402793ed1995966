"""Wording that the reader's notices share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from engine.model.arrays import Ints
from engine.model.messages import Notice, Severity

_ROWS_SHOWN = 5
_CELLS_KEPT = 200


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(texts: Iterable[str], most: int = 5) -> str:
    listed = list(texts)
    shown = (f"“{text if len(text) <= 60 else text[:59] + '…'}”" for text in listed[:most])
    return ", ".join(shown) + (", …" if len(listed) > most else "")


def rows_notice(
    code: str, severity: Severity, summary: str, rows: Ints, cells: Sequence[str] = (), column: str = ""
) -> Notice:
    """A notice about these rows. A `{}` in the summary stands for their count."""
    first = tuple(int(row) for row in rows[:_ROWS_SHOWN])
    where = f"{'Row' if len(rows) == 1 else 'Rows'} {', '.join(map(str, first))}"
    where += ", …" if len(rows) > len(first) else ""
    detail = f"{where}: {quoted(cells[:6])}." if cells else where + "." * (not where.endswith("…"))
    summary = summary.replace("{}", counted(len(rows), "cell" if column else "row"), 1)
    summary = f"“{column}”: {summary}" if column else summary
    return Notice(code, severity, summary, detail, column, len(rows), first, tuple(cells[:_CELLS_KEPT]))


@dataclass
class ColumnNotes:
    """Collects the notices of one column."""

    name: str
    rows: Ints  # each position's row, as the spreadsheet numbers it
    notices: list[Notice] = field(default_factory=list)

    def add(self, code: str, severity: Severity, summary: str, positions: Ints, cells: Sequence[str] = ()) -> None:
        if len(positions):
            self.notices.append(rows_notice(code, severity, summary, self.rows[positions], cells, self.name))
