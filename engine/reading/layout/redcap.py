"""REDCap's exports, which spread a record over a row for each event and each repeat of a form."""

import re

import numpy as np

from engine.model.arrays import Floats, Ints
from engine.model.messages import Notice
from engine.reading.grid import Cells
from engine.reading.notes import rows_notice

# As an export of raw data names them, and as one of labels does.
_FORM = ("redcap_repeat_instrument", "Repeat Instrument")
_INSTANCE = ("redcap_repeat_instance", "Repeat Instance")
_EVENT = ("redcap_event_name", "Event Name")
_STATUS = re.compile(r"\w+_complete|Complete\?( \(\d+\))?")
_STATES = {"0", "1", "2", "Incomplete", "Unverified", "Complete"}


def is_bookkeeping(name: str, cells: Cells) -> bool:
    """Whether a column is REDCap's own, such as a form's status.

    A column such as treatment_complete, of 0 and 1 alone, is taken for a finding.
    """
    if not _STATUS.fullmatch(name):
        return name.startswith("redcap_") or name in (*_FORM, *_INSTANCE, "Data Access Group")
    states = set(cells.as_text().texts)
    return states <= _STATES and not states <= {"0", "1"}


def joined_records(columns: dict[str, Cells], rows: Ints) -> tuple[dict[str, Cells], Ints, list[Notice]]:
    """One row for each record, with the first repeat of each form. Events that hold the same fields stay apart."""
    form, instance, event = (next(filter(columns.__contains__, names), "") for names in (_FORM, _INSTANCE, _EVENT))
    if not instance and event != _EVENT[0]:
        return columns, rows, []
    first, *fields = (name for name in columns if name not in (form, instance, event))
    forms, events = (_codes(columns[name]) if name else np.zeros(len(rows)) for name in (form, event))
    ids = _codes(columns[first])
    record = _groups(np.where(ids < 0, -1.0 - np.arange(len(rows)), ids))
    visit = _groups(record, events)
    results = (columns[name].filled() for name in fields if not is_bookkeeping(name, columns[name]))
    if event and any(len(np.unique(visit[filled])) > len(np.unique(record[filled])) for filled in results):
        record = visit
    if record.max() + 1 == len(rows):
        return columns, rows, []
    number = np.zeros(len(rows))
    if instance:
        written = columns[instance].as_text()
        number = np.nan_to_num(written.spread([float(text) if text.isdecimal() else 0 for text in written.texts]))
    in_turn = np.argsort(number, kind="stable")
    used = in_turn[np.sort(np.unique(_groups(visit, forms)[in_turn], return_index=True)[1])]
    heads = np.unique(record, return_index=True)[1]
    in_order, joined = np.argsort(heads), {}
    for name in (name for name in columns if name not in (form, instance)):
        holding, origin = used[columns[name].filled()[used]], used[np.unique(record[used], return_index=True)[1]]
        records, earliest = np.unique(record[holding], return_index=True)
        origin[records] = holding[earliest]
        joined[name] = columns[name].take(origin[in_order])
    notices = [Notice("records_joined", "info", {"id": first, "records": len(heads)}, count=len(rows))]
    if len(later := np.delete(rows, used)):
        notices.append(rows_notice("later_repeats", "warning", later))
    return joined, rows[heads[in_order]], notices


def _codes(cells: Cells) -> Floats:
    written = cells.as_text()
    return np.nan_to_num(written.spread(np.arange(len(written.texts), dtype=float)), nan=-1)


def _groups(*keys: Floats | Ints) -> Ints:
    return np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1].ravel()
