"""Numbers that may stand for "not measured", or for dates."""

import numpy as np

from engine.model.arrays import Floats
from engine.model.table import number_text
from engine.reading.notes import ColumnNotes

_NINES = [10.0**digits - less for digits in range(2, 8) for less in (1, 2)] + [99.9, 99.99, 999.9, 999.99]
_CODES = {*_NINES, 777, 888, 7777, 8888, -1, -7, -8, -9, -77, -88, *(-code for code in _NINES)}
_MEASUREMENT = 8  # distinct values, below which a column may be a score or a set of codes
_SERIAL_DATES = 32_874, 51_136  # 1990 and 2040, as a spreadsheet counts days


def note_suspects(values: Floats, distinct: Floats, notes: ColumnNotes) -> None:
    if len(distinct) > _MEASUREMENT and _SERIAL_DATES[0] <= distinct[0] and distinct[-1] < _SERIAL_DATES[1]:
        notes.add("serial_dates", "warning", np.flatnonzero(~np.isnan(values)))
    if codes := _far_codes(distinct):
        at = np.flatnonzero(np.isin(values, codes))
        notes.add("suspect_code", "warning", at, [number_text(code) for code in codes])
    rest = distinct[~np.isin(distinct, codes)] if codes else distinct
    if len(rest) > _MEASUREMENT and rest[0] == 0 and _is_far_from_zero(rest[1:]):
        zeros = np.flatnonzero(values == 0)
        notes.add("suspect_zeros", "warning", zeros if len(zeros) > 2 else zeros[:0], ["0"])


def _is_far_from_zero(distinct: Floats) -> bool:
    """Far both for the spacing of the lowest values and for the size of a usual one, as a rate's least value is not."""
    return bool(distinct[0] > max(4 * np.median(np.diff(distinct[:11])), 0.08 * distinct[len(distinct) // 2]))


def _far_codes(distinct: Floats) -> list[float]:
    candidates = sorted(_CODES.intersection([*distinct[:4].tolist(), *distinct[-4:].tolist()]))
    if not candidates:
        return []
    rest = distinct[~np.isin(distinct, candidates)]
    if len(rest) < 2:
        return []
    reach = (rest[-1] - rest[0]) / 2
    return [
        float(code)
        for code in candidates
        if code > rest[-1] + reach
        or (code < rest[0] - reach and code != -1)
        or (code < 0 <= rest[0] and len(rest) > _MEASUREMENT)
    ]
