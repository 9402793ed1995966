"""SPSS and Stata files, with their value labels, dates and declared missing codes."""

import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import numpy as np

from engine.model.messages import InputError, Notice, Progress
from engine.model.table import Source, number_text
from engine.reading.formats.delimited import codec_of
from engine.reading.formats.workbooks import refusing_damage
from engine.reading.grid import CellGrid, Cells, CellsBuilder
from engine.reading.source import check_shape
from engine.reading.values.cells import parse_cell
from engine.reading.values.parsed import THROUGH, missing_code_test

# Dates and durations, which SPSS and Stata store as numbers with a display format.

_SPSS_EPOCH, _STATA_EPOCH = datetime(1582, 10, 14), datetime(1960, 1, 1)


def _months(count: float) -> datetime:
    return datetime(_STATA_EPOCH.year + int(count // 12), int(count % 12) + 1, 1)


_FORMATS: dict[str, Callable[[float], datetime | timedelta]] = {
    r"[AEJS]?DATE|QYR|MOYR|WKYR|YMDHMS": lambda seconds: _SPSS_EPOCH + timedelta(seconds=round(seconds)),
    r"[DM]?TIME": lambda seconds: timedelta(seconds=seconds),
    r"%-?t[cC]": lambda milliseconds: _STATA_EPOCH + timedelta(seconds=milliseconds // 1000),
    r"%-?t?d": lambda days: _STATA_EPOCH + timedelta(days=days),
    r"%-?tw": lambda weeks: _months(weeks // 52 * 12) + timedelta(weeks=weeks % 52),
    r"%-?tm": _months,
    r"%-?tq": lambda quarters: _months(3 * quarters),
    r"%-?th": lambda halves: _months(6 * halves),
    r"%-?ty": lambda year: datetime(int(year), 1, 1),
}


def as_times(cells: list[object], display_format: str, kept: Callable[[float], bool]) -> list[object]:
    """The cells as dates or durations, if their display format says so.

    A number that is to be `kept`, or that can be no date, stays a number.
    """
    convert = next((kind for start, kind in _FORMATS.items() if re.match(start, display_format)), None)
    if convert is None:
        return cells

    def converted(cell: object) -> object:
        try:
            return convert(cell) if isinstance(cell, int | float) and not kept(cell) else cell
        except (OverflowError, ValueError):
            return cell

    return list(map(converted, cells))


# Value labels and declared missing codes.

_SPSS = (b"$FL2", b"$FL3")
_STATA = re.compile(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01")
_PIECE_CELLS = 2_000_000
_ICONV_NAMES = {"mac-roman": "MACINTOSH"}  # where Python's name for an encoding is not iconv's
_NO_RESULT = re.compile(
    r"(\w+[ -])?missing( \w+)?|unknown|refused|declined|no (answer|data|response|result)|n/?a|don'?t know|fehlend"
    r"|not (known|done|measured|recorded|available|applicable|tested|assessed|stated|performed)|unbekannt|不明",
    re.IGNORECASE,
)


def is_labelled(source: Source) -> bool:
    """Whether the content is that of an SPSS or Stata file."""
    return source.data.startswith(_SPSS) or bool(_STATA.match(source.data)) or source.data[8:17] == b"ENCRYPTED"


def read_labelled(source: Source, encoding: str | None, progress: Progress, most_rows: int | None = None) -> CellGrid:
    """The cells of an SPSS or Stata file, with labels in place of codes where they apply."""
    import pyreadstat

    if source.data[8:17] == b"ENCRYPTED":
        raise InputError(f"{source.name} is protected by a password. Open it and save a copy without the password.")
    is_spss = source.data.startswith(_SPSS)
    codec = codec_of(encoding) if encoding else ""
    reader: Any = partial(
        pyreadstat.read_sav if is_spss else pyreadstat.read_dta,
        encoding=_ICONV_NAMES.get(codec, codec.replace("_", "-").replace("iso8859", "iso-8859").upper()) or None,
        output_format="dict",
        disable_datetime_conversion=True,
        user_missing=is_spss,
    )
    with refusing_damage(source), _refusing_encoding(source, encoding):
        _, about = reader(io.BytesIO(source.data), metadataonly=True)
        missing = {name: tuple(_code(**span) for span in spans) for name, spans in about.missing_ranges.items()}
        names = about.column_names
        check_shape(source.name, about.number_rows or 0, len(names))
        builders = {name: CellsBuilder() for name in names}
        for name, builder in builders.items():
            builder.add_texts([name])
        done, step = 0, most_rows or _PIECE_CELLS // len(names)
        while about.number_rows is None or done < about.number_rows:
            piece, _ = reader(io.BytesIO(source.data), row_offset=done, row_limit=step)
            for name, builder in builders.items():
                values = _widened(piece[name], about.readstat_variable_types[name])
                is_code = partial(_is_within, spans=about.missing_ranges.get(name, ()))
                builder.add_values(as_times(values, about.original_variable_types.get(name) or "", is_code))
            done += len(piece[names[0]])
            check_shape(source.name, done, len(names))
            progress("Reading the file", done / (about.number_rows or done + step))
            if most_rows or len(piece[names[0]]) < step:
                break
    columns, notices = [], []
    for name, builder in builders.items():
        cells = replace(builder.finish(), missing_codes=missing.get(name, ()))
        labels = about.variable_value_labels.get(name, {})
        columns.append(_labelled(cells, labels, about.variable_measure.get(name) == "ordinal"))
        if columns[-1].texts is not cells.texts:
            notices.append(Notice("value_labels", "info", column=name))
    return CellGrid(tuple(columns), encoding=encoding, named=True, notices=tuple(notices))


@contextmanager
def _refusing_encoding(source: Source, encoding: str | None) -> Iterator[None]:
    import pyreadstat

    try:
        yield
    except (UnicodeError, pyreadstat.ReadstatError) as error:
        # ReadStat gives its errors no code.
        if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
            stated = encoding or "the encoding that it states"
            raise InputError(f"The text of {source.name} is not in {stated}. Choose another.", "--encoding") from None
        raise


def _written(code: float | str) -> str:
    return code if isinstance(code, str) else number_text(code)


def _code(lo: Any, hi: Any) -> str:
    return _written(lo) if lo == hi else f"{lo:.15g}{THROUGH}{hi:.15g}"


def _is_within(number: float, spans: Sequence[Mapping[str, float]]) -> bool:
    return any(span["lo"] <= number <= span["hi"] for span in spans)


def _widened(values: Sequence[Any], stored_as: str) -> list[Any]:
    """Stata's default type holds 2.3 as 2.29999995, which would fall short of a cut-off of 2.3."""
    cells = values.tolist() if isinstance(values, np.ndarray) else list(values)
    if stored_as != "float":
        return cells
    shortest = {cell: float(str(np.float32(cell))) for cell in set(cells) if isinstance(cell, float)}
    return [shortest.get(cell, cell) for cell in cells]


def _labelled(cells: Cells, labels: Mapping[Any, str], ordinal: bool) -> Cells:
    """The cells with labels for codes. A scale that names only some of its steps, such as its ends, stays a number."""
    if not labels:
        return cells
    named = {_written(code): label.strip() for code, label in labels.items()}
    is_declared = missing_code_test(cells.missing_codes)
    absent = [code for code in named if is_declared(code) or _NO_RESULT.fullmatch(named[code])]
    cells = replace(cells, missing_codes=(*cells.missing_codes, *(code for code in absent if not is_declared(code))))
    steps = [label for code, label in named.items() if code not in absent]
    # A mark such as "." holds the place of a step without a name. A lone - or + is a grade.
    has_fillers = any(
        not any(map(str.isalnum, label)) and (steps.count(label) > 1 or not label or label.strip("+-±/()"))
        for label in steps[1:-1]
    )
    written = cells.as_text()
    results = [value for value in written.texts[1:] if not is_declared(value) and value not in absent]
    if has_fillers or 2 * sum(value in named for value in results) <= len(results):
        return cells
    codes = sorted({*named, *results}, key=lambda code: (np.nan_to_num(parse_cell(code).value()), code))
    return replace(
        written.reworded([written.texts[0], *(named.get(value) or value for value in written.texts[1:])]),
        order=tuple(named.get(code) or code for code in codes) if ordinal else (),
        missing_codes=(*cells.missing_codes, *(named[code] for code in absent)),
    )
