"""SPSS and Stata files, with their value labels and declared missing codes."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from engine.model.messages import InputError, Notice, Progress
from engine.model.table import Source, number_text
from engine.reading.formats.workbooks import refusing_damage
from engine.reading.grid import CellGrid, Cells, CellsBuilder
from engine.reading.limits import check_shape

_SPSS = (b"$FL2", b"$FL3")
_STATA = re.compile(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01")
_PIECE_CELLS = 2_000_000


def is_labelled(source: Source) -> bool:
    return source.data.startswith(_SPSS) or bool(_STATA.match(source.data)) or source.data[8:17] == b"ENCRYPTED"


def read_labelled(source: Source, encoding: str | None, progress: Progress, most_rows: int | None = None) -> CellGrid:
    import pyreadstat

    if source.data[8:17] == b"ENCRYPTED":
        raise InputError(f"{source.name} is protected by a password. Open it and save a copy without the password.")
    reader: Any = pyreadstat.read_sav if source.data.startswith(_SPSS) else pyreadstat.read_dta
    with refusing_damage(source):
        _, about = reader(io.BytesIO(source.data), metadataonly=True, encoding=encoding, output_format="dict")
        names = about.column_names
        check_shape(source.name, about.number_rows or 0, len(names))
        builders = {name: CellsBuilder() for name in names}
        for name, builder in builders.items():
            builder.add_texts([name])
        done, step = 0, most_rows or _PIECE_CELLS // len(names)
        while about.number_rows is None or done < about.number_rows:
            piece, _ = reader(
                io.BytesIO(source.data), encoding=encoding, output_format="dict", row_offset=done, row_limit=step
            )
            for name, builder in builders.items():
                builder.add_values(_widened(piece[name], about.readstat_variable_types[name]))
            done += len(piece[names[0]])
            check_shape(source.name, done, len(names))
            progress("Reading the file", done / (about.number_rows or done + step))
            if most_rows or len(piece[names[0]]) < step:
                break
    columns, notices = [], []
    for name, builder in builders.items():
        cells = builder.finish()
        labels = about.variable_value_labels.get(name, {})
        columns.append(_labelled(cells, labels, about.variable_measure.get(name) == "ordinal"))
        if columns[-1] is not cells:
            notices.append(Notice("value_labels", "info", column=name))
    return CellGrid(tuple(columns), encoding=encoding, named=True, notices=tuple(notices))


def _widened(values: Sequence[Any], stored_as: str) -> list[Any]:
    """Stata's default type holds 2.3 as 2.29999995, which would fall short of a cut-off of 2.3."""
    cells = values.tolist() if isinstance(values, np.ndarray) else list(values)
    if stored_as != "float":
        return cells
    shortest = {cell: float(str(np.float32(cell))) for cell in set(cells) if isinstance(cell, float)}
    return [shortest.get(cell, cell) for cell in cells]


def _labelled(cells: Cells, labels: Mapping[Any, str], ordinal: bool) -> Cells:
    """A scale that labels only a few of its values, such as its two ends, stays a number."""
    if not labels:
        return cells
    named = {code if isinstance(code, str) else number_text(code): label for code, label in labels.items()}
    written = cells.as_text()
    values = written.texts[1:]
    if 2 * sum(value in named for value in values) <= len(values):
        return cells
    builder = CellsBuilder()
    codes = np.full(len(cells), -1)
    codes[written.at] = written.codes
    builder.add_coded(codes, [written.texts[0], *(named.get(value, value) for value in values)])
    return replace(builder.finish(), order=tuple(named.values()) if ordinal else ())
