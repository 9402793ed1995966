"""What a workbook says of a sheet's cells, besides their values. Rows and columns count from 0."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple


class Merged(NamedTuple):
    rows: range
    columns: range


@dataclass(eq=False)
class SheetMarks:
    merged: list[Merged] = field(default_factory=list)
    hidden_rows: list[range] = field(default_factory=list)
    hidden_columns: list[range] = field(default_factory=list)
    percentages: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))  # by column, the rows
