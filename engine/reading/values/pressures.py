"""Blood pressures, which are written as two numbers in one cell."""

import re
from collections.abc import Collection
from dataclasses import replace

from engine.model.table import matching
from engine.reading.grid import Cells
from engine.reading.values.cells import folded, parse_cell

_PRESSURE = re.compile(r"(\d{2,3}) ?/ ?(\d{2,3}|p|palp|-+)(?: ?mm ?hg)?", re.IGNORECASE)
_LEAST, _MOST = 40, 320  # of a systolic pressure
_TEXTS_SEEN = 200


def part_names(name: str) -> tuple[str, str]:
    return f"{name} systolic", f"{name} diastolic"


def are_pressures(cells: Cells) -> bool:
    """Unlike an acuity of 20/40 or a score of 28/30, most have the greater number first."""
    texts = [text for text in cells.texts[:_TEXTS_SEEN] if parse_cell(text).kind in ("word", "number")]
    pairs = (_PRESSURE.fullmatch(folded(text)) for text in texts if "/" in text or not text.isascii())
    likely = [
        bool(pair and _LEAST <= int(pair[1]) <= _MOST and pair[2].isdigit() and 20 <= int(pair[2]) < int(pair[1]))
        for pair in pairs
    ]
    return 2 * sum(likely) > len(texts) and 2 * cells.stored < len(cells.at)


def with_pressures(columns: dict[str, Cells], expected: Collection[str]) -> tuple[dict[str, Cells], list[str]]:
    """Each column of pressures followed by its two parts; and the names of those columns."""
    result, split = {}, []
    for name, cells in columns.items():
        result[name] = cells
        parts = part_names(name)
        is_wanted = any(matching(part, expected) for part in parts)
        if (is_wanted or are_pressures(cells)) and not any(matching(part, columns) for part in parts):
            result |= {part: _part(cells, number) for number, part in enumerate(parts, 1)}
            split.append(name)
    return result, split


def _part(cells: Cells, number: int) -> Cells:
    """Any other cell goes into both parts as it is, but a lone number is the systolic pressure."""
    cells = cells.as_text()
    texts = [
        pair[number] if (pair := _PRESSURE.fullmatch(folded(text))) else "" if number == 2 and text.isdigit() else text
        for text in cells.texts
    ]
    return replace(cells.reworded(texts), unit="", order=())
