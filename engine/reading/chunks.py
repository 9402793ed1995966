"""A file that may be too long to hold: its first rows as a sheet, and then chosen columns a chunk at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from engine.model.arrays import Ints
from engine.model.messages import InputError, Progress, no_progress
from engine.model.table import ReadOptions, Source
from engine.reading.formats.delimited import Coded, DelimitedText, encoding_of, refusing_other_text
from engine.reading.formats.labelled import is_labelled
from engine.reading.formats.workbooks import is_workbook, refuse_unread
from engine.reading.grid import PADDING
from engine.reading.layout.body import cut_body, slipped_row
from engine.reading.source import load_source, name_of, opened
from engine.reading.table import AS_FOUND, Sheet, open_sheet

MAX_CHUNKED_ROWS = 25_000_000
SAMPLE_ROWS = 3_000
_HEAD_BYTES = 1 << 23  # from which the format and the encoding are told
_FORECAST_MARGIN = 1.05  # the first rows foretell a file's length only roughly


class LongFile:
    """Of a text file, `sheet` holds the first rows and `chunks` gives them all. Any other is whole in `sheet`."""

    def __init__(self, path: Path, options: ReadOptions = AS_FOUND, progress: Progress = no_progress) -> None:
        self._path = path
        with opened(path) as (content, _):
            head = Source(name_of(path), content.read(_HEAD_BYTES))
        self.is_text = not (is_workbook(head) or is_labelled(head))
        # Empty unless it is a text file.
        self.encoding = (options.encoding or encoding_of(head)) if self.is_text else ""
        self.sheet = (
            self._start(head, options) if self.is_text else open_sheet(load_source(path), options, (), progress)
        )

    def _start(self, head: Source, options: ReadOptions) -> Sheet:
        refuse_unread(head)
        with refusing_other_text(head.name, self.encoding), opened(self._path) as (content, _):
            text = DelimitedText(head.name, content, self.encoding, is_preview=True)
            text.check_is_table()
            grid = text.grid(options.decimal_mark, len(head.data), no_progress, SAMPLE_ROWS)
        body = cut_body(head.name, grid, options.header_row, (), no_progress)
        return Sheet(head, replace(body, columns={name: body.columns[name] for name in body.places}, split=()), ())

    def rows(self, positions: Ints) -> Ints:
        """The spreadsheet's numbers for the rows at these positions, among the chunks or else in the sheet."""
        rows = self.sheet.body.rows
        return positions + int(rows[0]) if self.is_text else rows[positions]

    def chunks(self, names: Sequence[str], progress: Progress = no_progress) -> Iterator[list[Coded]]:
        """For each chunk of a text file, the cells of the named columns, as written and with any padding.

        Every row from the first under the header is given, empty ones and notes at the foot too.
        """
        name, body, done = self.sheet.source.name, self.sheet.body, 0
        width = max(int(body.origin.field_counts[body.header_row - 1]), max(body.places.values()) + 1)
        with refusing_other_text(name, self.encoding), opened(self._path) as (content, file):
            size = self._path.stat().st_size
            places = [*(body.places[column] for column in names), width]  # the last catches a row that has slipped
            text = DelimitedText(name, content, self.encoding)  # kept, as it closes the file when it goes
            for chunk in text.chunks(places):
                above = max(int(body.rows[0]) - 1 - done, 0)
                *columns, beyond = (_without_first(cells, above) for cells in chunk)
                if any(filled := [bool(cell.strip(PADDING)) for cell in beyond.texts]):
                    row = done + above + int(np.array(filled)[beyond.codes].argmax()) + 1
                    raise slipped_row(name, row, width, body.header_row)
                done += len(chunk[0].codes)
                share = min(file.tell() / size, 1)
                _check_length(name, done, share)
                progress(f"Reading {name}", share)
                yield columns


def _without_first(cells: Coded, count: int) -> Coded:
    """The cells but for the first `count`, with only the texts that they use."""
    if not count:
        return cells
    used, codes = np.unique(cells.codes[count:], return_inverse=True)
    return Coded(codes, [cells.texts[code] for code in used.tolist()])


def _check_length(name: str, rows: int, share: float) -> None:
    """Refuse a file as soon as the rows in this share of it foretell too many."""
    if rows > MAX_CHUNKED_ROWS or rows / share > _FORECAST_MARGIN * MAX_CHUNKED_ROWS:
        raise InputError(
            f"{name} has about {round(rows / share, -5):,.0f} rows, and the limit is {MAX_CHUNKED_ROWS:,}. "
            "Export a shorter period, or fewer tests."
        )
