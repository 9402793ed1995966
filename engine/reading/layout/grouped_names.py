"""A header of two rows, where a name such as Troponin spans the columns admission and peak."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from engine.model.table import name_key
from engine.reading.marks import Merged
from engine.reading.values.cells import is_word, parse_cell, tidy
from engine.reading.values.dates import is_date
from engine.reading.values.units import bare_unit, is_unit

_QUALIFIER = re.compile(
    r"(on |at )?(admission|arrival|discharge|baseline)|peak|nadir|initial|final|first|last|pre|post|before|after"
    r"|left|right|min|max|mean|value|result|unit|date|time|flag|fasting|systolic|diastolic|follow.?up"
    r"|(t|d|day|week|month|visit) ?\d+|\d.*"
)


def grouped_names(
    upper: Sequence[str], lower: Sequence[str], position: int, merged: Sequence[Merged], expected: Collection[str]
) -> list[str] | None:
    """The names, if these rows are such a header. `position` is the upper one's.

    A name that says enough by itself, as CRP does under Laboratory, stays as it is.
    """
    own = [cell for cell in merged if position in cell.rows and cell.columns[0] < len(upper)]
    spans = [cell.columns for cell in own if len(cell.columns) > 1 and upper[cell.columns[0]]]
    groups = _merged_groups(upper, spans) if spans else _implied_groups(upper)
    keys = [name_key(tidy(cell)) for cell in lower]
    under = [key for key in keys if key]
    has_numbers = any(parse_cell(key).kind == "number" and not parse_cell(key).unit for key in under)
    if not under or not all(is_word(cell) and not (is_date(cell) or cell.endswith(":")) for cell in upper if cell):
        return None
    if has_numbers and not (any(position + 1 in cell.rows for cell in own) or counts_up(upper, lower)):
        return None
    if sum(map(bool, upper)) < 2 and (not spans or (upper[0] and len(spans[0]) > 2)):  # a title
        return None
    members: dict[str, list[str]] = defaultdict(list)
    for group, key in zip(groups, keys, strict=True):
        members[group] += [key] if group and key else []
    counts, wanted = Counter(under), set(map(name_key, expected))

    def is_vague(group: str, own: list[str]) -> bool:
        if any(name_key(tidy(f"{group} {key}")) in wanted for key in own):
            return True
        qualify = wanted.isdisjoint(own) and all(_QUALIFIER.fullmatch(key) or is_unit(bare_unit(key)) for key in own)
        return len(own) > 1 and (qualify or any(counts[key] > 1 for key in own))

    vague = {group for group, own in members.items() if is_vague(group, own)}

    def name(group: str, top: str, cell: str) -> str:
        key = name_key(tidy(cell))
        # Without merged cells nothing shows where the last group ends, and the outcome often follows it.
        belongs = spans or top or counts[key] > 1 or _QUALIFIER.fullmatch(key) or group != groups[-1]
        if cell and group in vague and belongs:
            return f"{group} {cell}"
        return top if top and len(members[group]) == 1 and is_unit(bare_unit(cell)) else cell or top

    names = list(map(name, groups, upper, lower))
    filled = [name_key(name) for name in names if name]
    return names if vague and (spans or len(set(filled)) == len(filled)) else None


def counts_up(upper: Sequence[str], lower: Sequence[str]) -> bool:
    """Whether two names or more stand over the same rising numbers, such as days 1, 2 and 3, beside a lower name."""
    runs: dict[str, list[float]] = defaultdict(list)
    has_name = False
    for group, top, cell in zip(_implied_groups(upper), upper, lower, strict=True):
        if group and cell.isdecimal():
            runs[group].append(float(cell))
        has_name |= bool(cell) and not top and is_word(cell)
    first = next(iter(runs.values()), [])
    alike = len(runs) > 1 and all(run == first for run in runs.values())
    return has_name and alike and len(first) > 1 and first == sorted(set(first))


def _merged_groups(upper: Sequence[str], spans: Sequence[range]) -> list[str]:
    return [next((upper[span[0]] for span in spans if at in span), cell) for at, cell in enumerate(upper)]


def _implied_groups(upper: Sequence[str]) -> list[str]:
    """Saved as CSV, a merged name is followed by blanks."""
    groups = [""]
    for cell in upper:
        groups.append(cell or groups[-1])
    return groups[1:]
