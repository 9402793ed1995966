"""Titles and footnotes of a text file whose own commas are punctuation, not separators."""

from engine.reading.values.cells import is_number


def reads_as_sentence(line: str, separator: str) -> bool:
    """Whether a space follows every separator, as it does in writing."""
    return separator in ",;" and 0 < line.count(separator) == line.count(separator + " ") and '"' not in line


def rejoin_sentences(rows: list[list[str]], sentences: dict[int, str], is_whole: bool) -> None:
    """Make one cell of each such line above or below a table whose own rows are not written that way."""
    table = [at for at, row in enumerate(rows) if len(row) > 1 and at not in sentences]
    if not table or len(table) <= len(sentences):
        return
    top = rows[table[0]]
    widths = range(max((at + 1 for at, cell in enumerate(top) if cell), default=0), len(top) + 1)
    for at, line in sentences.items():
        if at < table[0]:  # unless it is the header, typed by hand
            is_title_line = len(rows[at]) not in widths and not any(map(is_number, top))
        else:  # unless it is a row, added by hand
            is_row = _begins_like_a_row(rows[at]) or (len(rows[at]) in widths and any(map(is_number, rows[at])))
            is_title_line = is_whole and at > table[-1] and not is_row
        if is_title_line:
            rows[at] = [line.strip()]


def _begins_like_a_row(row: list[str]) -> bool:
    return len(row[0].split()) < 3 and ":" not in row[0]
