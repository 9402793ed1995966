"""The words for each notice. Every area has its table of them in a file of its own."""

from engine.model.messages import Notice
from engine.presentation.notices import analysis, cohort, combining, exports, gaps, patients, reading, rules
from engine.presentation.notices.wording import Sentence, Wording, filled
from engine.reading.notes import quoted

WORDING: Wording = {
    **reading.WORDING,
    **combining.WORDING,
    **cohort.WORDING,
    **analysis.WORDING,
    **gaps.WORDING,
    **rules.WORDING,
    **patients.WORDING,
    **exports.WORDING,
}


def summary(notice: Notice) -> str:
    """Never quotes a cell, so it may be printed in a report."""
    text = _worded(_sentences(notice)[0], notice)
    return f"{notice.file}: {text}" if notice.file else text


def message(notice: Notice) -> str:
    """May quote cells and row numbers, so it stays on the screen."""
    return f"{summary(notice)} {_worded(_sentences(notice)[1], notice)}".strip()


def _sentences(notice: Notice) -> tuple[Sentence, Sentence]:
    if "summary" in notice.values:  # a project of format 1 stored the sentences themselves
        return "{summary}", "{detail}" if "detail" in notice.values else ""
    wording = WORDING[notice.code]
    return wording if isinstance(wording, tuple) else (wording, lambda _: _where(notice))


def _worded(sentence: Sentence, notice: Notice) -> str:
    return filled(sentence, {"column": notice.column, "count": notice.count, "cells": notice.cells, **notice.values})


def _where(notice: Notice) -> str:
    if not notice.rows:
        return ""
    more = notice.count > len(notice.rows)
    rows = f"{'Row' if notice.count == 1 else 'Rows'} {', '.join(map(str, notice.rows))}{', …' * more}"
    return f"{rows}: {quoted(notice.cells)}." if notice.cells else rows + "." * (not more)
