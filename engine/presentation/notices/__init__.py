"""The words for each notice. Each area has its table of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from engine.model.messages import Notice, Severity
from engine.presentation.notices import files, study
from engine.presentation.notices.wording import Sentence, Wording, filled
from engine.reading.notes import quoted

WORDING: Wording = {
    **files.READING,
    **files.COMBINING,
    **study.COHORT,
    **study.ANALYSIS,
    **study.GAPS,
    **study.RULES,
    **files.PATIENTS,
    **files.EXPORTS,
}

MOST_SHOWN = 10  # groups, beyond which the least of those that are no warnings become one
_IN_FULL = 3  # kindred notices; of more, the first is worded and the others' columns are named
_MOST_NAMED = 15
# Within a severity these come first, in this order, as they bear on what is learned or on whom.
_GRAVEST = (
    *("row_per_result", "floor_broken", "nothing_qualifies", "leak", "never_verified", "direction_broken"),
    *("no_outcome", "outcome_not_known", "odd_values", "unread_results", "sentinel", "not_a_test", "repeated_patients"),
    *("identical_rows", "no_decision", "answered", "blanks_estimated", "several_negatives"),
)


@dataclass(frozen=True)
class NoticeGroup:
    """Kindred notices, which are shown as one."""

    code: str
    severity: Severity
    notices: tuple[Notice, ...]

    @property
    def summary(self) -> str:
        return self._worded(summary)

    @property
    def message(self) -> str:
        return self._worded(message)

    def _worded(self, words: Callable[[Notice], str]) -> str:
        kinds: dict[object, list[Notice]] = {}
        for notice in self.notices:
            reasons = (notice.values.get(key) for key in ("reason", "answer", "summary"))
            kinds.setdefault((notice.code, notice.file, notice.column == "", *reasons), []).append(notice)
        sentences: list[str] = []
        for first, *others in kinds.values():
            if len(others) < _IN_FULL or not first.column:
                sentences += map(words, (first, *others))
                continue
            names = [f"“{other.column}”" + f" ({other.count:,})" * bool(other.count) for other in others]
            more = f", and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
            sentences += [words(first), f"The like holds for {', '.join(names[:_MOST_NAMED])}{more}."]
        return " ".join(dict.fromkeys(sentences))


def merge_notices(notices: Iterable[Notice]) -> list[NoticeGroup]:
    """The notices of each code and severity as one group, the gravest first."""
    kin: dict[tuple[str, Severity], list[Notice]] = {}
    for notice in sorted(notices, key=_gravity):
        kin.setdefault((notice.code, notice.severity), []).append(notice)
    groups = [NoticeGroup(code, severity, tuple(members)) for (code, severity), members in kin.items()]
    kept = max(MOST_SHOWN - 1, sum(group.severity == "warning" for group in groups))
    if len(groups) <= kept + 1:
        return groups
    rest = tuple(notice for group in groups[kept:] for notice in group.notices)
    return [*groups[:kept], NoticeGroup("other_notes", "info", rest)]


def _gravity(notice: Notice) -> tuple[bool, int]:
    return notice.severity != "warning", _GRAVEST.index(notice.code) if notice.code in _GRAVEST else len(_GRAVEST)


def summary(notice: Notice) -> str:
    """A notice in words that never quote a cell, so that it may be printed in a report."""
    text = _worded(_sentences(notice)[0], notice)
    return f"{notice.file}: {text}" if notice.file else text


def message(notice: Notice) -> str:
    """A notice in words that may quote cells and row numbers, so that it stays on the screen."""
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
