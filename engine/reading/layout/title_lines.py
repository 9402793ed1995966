"""Titles and footnotes of a text file whose own commas are punctuation, not separators."""

import re

from engine.reading.values.cells import is_number

_LINES = 100  # at each end of the file


def quote_titles(text: str, separator: str) -> str:
    lines = text.split("\n", _LINES)
    sentences, table, widths = _sorted_out(lines[:_LINES], separator)
    for at in sentences:
        is_header = lines[at].count(separator) + 1 in widths  # typed by hand
        if at < table[0] and not is_header and not any(map(is_number, lines[table[0]].split(separator))):
            lines[at] = f'"{lines[at]}"'
    return "\n".join(lines)


def quote_footnotes(text: str, separator: str) -> str:
    lines = text.rsplit("\n", _LINES)
    rest = [lines.pop(0)] if len(lines) > _LINES else []
    sentences, table, widths = _sorted_out(lines, separator)
    for at in sentences:
        cells = lines[at].split(separator)
        first = cells[0]
        is_row = (len(first.split()) < 3 and ":" not in first) or (len(cells) in widths and any(map(is_number, cells)))
        if at > table[-1] and not is_row:
            lines[at] = f'"{lines[at]}"'
    return "\n".join([*rest, *lines])


def _sorted_out(lines: list[str], separator: str) -> tuple[list[int], list[int], range]:
    """The lines with a space after every separator, as in writing, if they are few; the table's; and its widths."""
    sentences = [
        at
        for at, line in enumerate(lines)
        if separator in ",;" and 0 < line.count(separator) == line.count(separator + " ") and '"' not in line
    ]
    table = [at for at, line in enumerate(lines) if (separator in line and at not in sentences) or line.count('"') % 2]
    if len(table) <= len(sentences):
        return [], table, range(0)
    top = re.sub(r'"[^"]*"', "x", lines[table[0]])
    return sentences, table, range(top.rstrip(separator).count(separator) + 1, top.count(separator) + 2)
