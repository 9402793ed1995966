"""Tests that may come from after the diagnosis, values that may be slips, and the questions that settle both."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from engine.model.arrays import Flags, Floats, Ints
from engine.model.cohort import FEWEST_SHOWN
from engine.model.messages import Answer, Notice, Progress, Question, no_progress, watched
from engine.model.table import Column, number_text
from engine.reading.notes import counted, rows_notice
from engine.reading.values.ids import name_words
from engine.reading.values.parsed import THROUGH
from engine.reading.values.suspects import MEASUREMENT, NINES

# Notices that are questions if the protocol reads their column
ABOUT_VALUES = ("odd_values", "not_detected", "unread_results")

_MOST_ROWS = 10_000  # of each outcome
_FEW_VALUES = 20
_NEAR_PERFECT = 0.1  # mistakes, as a share of the smaller class, of a verdict for each of a few values
_PERFECT = 0.01  # the same for one cut-off on a measurement, as the best honest ones come close
_ENOUGH = 50  # patients of one outcome, among whom it is no luck that nobody has some result
_SWAYS = 1 / 2500  # of a measurement's results, the least share that can move a cut-off
_SHARP_GAP = 0.4  # between the two classes' shares of blanks, or of a treatment

# Names of what is known only once the visit is over, of what may follow from a diagnosis, and of what came before.
_AFTERWARDS = re.compile(
    r"\b(?:(?:at|on|after|post|to) discharge|disch(?:arge)? ?(?:time|date|dx|diag|loc|dest|disp|stat|med|summ|code"
    r"|to\b)|discharged|disposition|deaths?\b|dead\b|died|deceased|expired?\b|mortality|surviv|dod\b|los\b"
    r"|length of stay|(?:hospital|icu|inpatient) (?:days|stay)|days in (?:hospital|icu)|readmi|follow ?up|outcome"
    r"|(?:ed)?out ?time|death ?(?:time|date)|reason ?(?:code|description)|stop$"
    r"|(?:total|claims?|encounter) (?:cost|charge|expense)|healthcare (?:expense|coverage)|payer coverage"
    r"|autopsy|drg\b|(?:final|confirmed|definitive|adjudicated|principal) (?:diag|dx)|post ?(?:op|diag|treat)"
    r"|after (?:diag|treat|surg)|\w*entlass|verstorben|\w*verweildauer|liegedauer|wiederaufnahme|enddiagnose"
    r"|sortie|décès|décédé|durée d\w+ séjour|(?:al|de|na) alta|egreso|fallecid|exitus|[oó]bito|estancia"
    r"|diagn[oó]stico final|dimissione|decesso|degenza|ontslag|overleden|ligduur"
    r"|выписк)|出院|退院|死亡|住院天数|在院日数|転帰"
)
_TREATMENT = re.compile(
    r"\b(?:stent|pci|ptca|cabg|thromboly|revascul|treat|therap|surg|operat|procedure|transfus|prescri|antibiot"
    r"|anticoag|chemo|icu|ccu|admitted|transfer|referred|discharge$|icd|diagnos|dx\b|stage|behandl|traitement"
    r"|tratamiento|cirug|chirurg)|ectomy|手术|手術|治疗|治療"
)
_BEFOREHAND = re.compile(r"\b(?:prior|previous|prev|past|history|hx|family|before|pre|baseline|predicted|risk)\b")
_NEVER_ZERO = re.compile(
    r"^(?!.*(?:csf|urin|fluid|change|delta|dose|loss|gain)).*\b(?:glu[ck]\w*|insulin|bmi|weight|height|pulse"
    r"|heart rate|pressure|[sd]?bp|sodium|potassium|creatinine|cholesterol|chol|ha?emoglobin|hb|albumin"
    r"|temperature|ph|skin ?(?:fold|thickness)|triceps)$"
)

_LEAK_HEADING = (
    "Were these columns filled in after the diagnosis? A protocol that reads such a column looks good on past "
    "patients, and fails on new ones."
)
_LEAK_TEXTS = {
    "values": "“{column}” alone gives the outcome almost perfectly.",
    "only_cases": "“{column}” has a value that most patients with one outcome have, and almost nobody else.",
    "name": "The name of “{column}” speaks of something that follows the diagnosis.",
    "parent": "“{column}” follows from “{parent}”, which gives the outcome away.",
    "blanks": "“{column}” is blank in {positive:.0%} of positive and {negative:.0%} of negative patients.",
}
_ODD_HEADING = "Are these values slips, or codes for a missing result? The protocol would rest on one or more of them."
_UNREAD_HEADING = (
    "These cells state a result in words, or as a date that a spreadsheet made of it. The protocol would be learned "
    "without such results, so it is best to correct the file. Otherwise, is the column to be used?"
)
_ODD_TEXTS = {
    "stray": "“{column}” has a code in {cells} that is none of its usual ones.",
    "far": "“{column}” has a value in {cells} that lies far from every other.",
    "zero": "“{column}” is zero in {cells}, far below every other result.",
    "nines": "“{column}” has the same row of nines in {cells}, far more often than any number near it.",
}


def doubt_text(code: str, column: str, count: int, values: Mapping[str, object]) -> str:
    """Why a column is doubted, from the parts of a notice "leak" or "odd_values". It may be shared."""
    reason = str(values.get("reason", "parent" if "parent" in values else "values"))  # format 2 stored no reason
    text = (_LEAK_TEXTS if code == "leak" else _ODD_TEXTS)[reason]
    cells = f"under {FEWEST_SHOWN} cells" if count < FEWEST_SHOWN else counted(count, "cell")
    return text.format_map({**values, "column": column, "cells": cells})


def questions_about(notices: Iterable[Notice]) -> list[Question]:
    """The questions that these notices raise, about a column or about some of its values."""
    questions: list[Question] = []
    for notice in notices:
        name, code = notice.column, notice.code
        if code == "not_detected":
            questions += (_about_undetected(name, cell) for cell in notice.cells)
        elif code == "unread_results":
            answers = Answer("leave it out", "--ignore", (name,)), Answer("read them as missing", "--confirm", (name,))
            text = f"“{name}” has {counted(notice.count, 'such cell')}."
            questions.append(Question(code, text, answers, name, notice.cells[:3], _UNREAD_HEADING))
        elif code in ("leak", "odd_values"):
            if code == "leak":
                heading = _LEAK_HEADING
                answers = Answer("leave it out", "--ignore", (name,)), Answer("it is a real test", "--confirm", (name,))
            else:
                heading = _ODD_HEADING
                missing = Answer("read them as missing", "--missing-code", (name, odd_code(notice)))
                answers = missing, Answer("they are real results", "--confirm", (name,))
            text = doubt_text(code, name, notice.count, notice.values)
            questions.append(Question(code, text, answers, name, notice.cells[:3], heading))
    return questions


def _about_undetected(name: str, cell: str) -> Question:
    answers = (
        Answer("not detected, so read as 0", "--confirm", (name,)),
        Answer("not done, so missing", "--missing-code", (name, cell)),
    )
    if name_words(cell) in ("nd", "n d"):
        heading, answers = "Does “ND” stand for a test that was not done?", answers[::-1]
    else:
        heading = "Do these words stand for a result that was too low to detect?"
    return Question("not_detected", f"“{cell}” in “{name}”", answers, name, heading=heading)


def odd_code(notice: Notice) -> str:
    """The missing code that covers the values of a notice "odd_values"."""
    return THROUGH.join(dict.fromkeys((notice.cells[0], notice.cells[-1])))


# Columns from after the diagnosis


def leak_notices(
    columns: Sequence[Column],
    known: Flags,
    diagnosis: Ints,
    blanks_count: Collection[str] = (),
    progress: Progress = no_progress,
) -> list[Notice]:
    """A notice for each column that may give the outcome away, by its values or by its name.

    `blanks_count` names those whose blanks reach a verdict, as they are not estimated. Each diagnosis is set against
    the rest. An honest test may all but settle one of several, as a scan does, so there it must be perfect.
    """
    notices = _leaks_of(diagnosis > 0, columns, known, blanks_count, _NEAR_PERFECT, progress)
    for position in range(1, diagnosis.max() + 1) if diagnosis.max(initial=0) > 1 else ():
        found = _leaks_of(diagnosis == position, columns, known, blanks_count, _PERFECT, progress)
        notices += [notice for notice in found if all(notice.column != other.column for other in notices)]
    return notices


def _leaks_of(
    positive: Flags,
    columns: Sequence[Column],
    known: Flags,
    blanks_count: Collection[str],
    near: float,
    progress: Progress,
) -> list[Notice]:
    classes = np.flatnonzero(known & ~positive), np.flatnonzero(known & positive)
    if min(map(len, classes)) < 5:
        return []
    samples = [rows[:: len(rows) // _MOST_ROWS + 1] for rows in classes]
    rows = np.concatenate(samples)
    sick = positive[rows]
    weights = np.where(sick, len(classes[1]) / len(samples[1]), len(classes[0]) / len(samples[0]))
    reasons = {column.name: _leak_reason(column, rows, sick, weights, near) for column in watched(columns, progress)}
    parents = [column for column in columns if reasons[column.name] == "values"]
    notices = []
    for column in watched(sorted(columns, key=lambda column: column not in parents), progress):
        values = column.values[rows]
        parent = next((p for p in parents if p is not column and _recodes(values, p.values[rows])), None)
        blanks = np.isnan(values)
        if reason := reasons[column.name]:
            of_cases, counts = np.unique(values[sick & ~blanks], return_counts=True)
            examples = tuple(map(column.label, of_cases[np.argsort(-counts, kind="stable")[:3]]))
            notices.append(Notice("leak", "warning", {"reason": reason}, column.name, cells=examples))
        elif parent is not None:
            notices.append(Notice("leak", "warning", {"reason": "parent", "parent": parent.name}, column.name))
        elif column.name in blanks_count and _differs_sharply(blanks, sick):
            shares = {"positive": float(blanks[sick].mean()), "negative": float(blanks[~sick].mean())}
            notices.append(Notice("leak", "warning", {"reason": "blanks", **shares}, column.name))
    return notices


def _leak_reason(column: Column, rows: Ints, sick: Flags, weights: Floats, near: float) -> str:
    """A key of `_LEAK_TEXTS`, or nothing."""
    distinct, codes = np.unique(column.values[rows], return_inverse=True)
    ill, well = (np.bincount(codes, weights * side).astype(float) for side in (sick, ~sick))
    smaller = min(ill.sum(), well.sum())
    # All that the negative patients have in common, such as a dose of 0 or a blank, against everything else.
    unusual = codes != well.argmax()
    has_few_values = 5 * len(distinct) <= len(rows) and (column.kind != "number" or len(distinct) <= _FEW_VALUES)
    if has_few_values and np.minimum(ill, well).sum() <= near * smaller:
        return "values"
    if column.kind == "number" and smaller >= 10 and _is_cut_clean(distinct, ill, well):
        return "values"
    only_cases = unusual[sick].mean() >= 0.5 and unusual[~sick].mean() <= 0.003
    if only_cases and well.sum() >= _ENOUGH:
        return "only_cases"
    words = name_words(column.name)
    if _BEFOREHAND.search(words):
        return ""
    follows_outcome = has_few_values and _differs_sharply(unusual, sick)
    return "name" if _AFTERWARDS.search(words) or (follows_outcome and _TREATMENT.search(words)) else ""


def _is_cut_clean(distinct: Floats, ill: Floats, well: Floats) -> bool:
    """Whether one cut-off parts the outcomes, counted at each distinct value, better than an honest test would."""
    smaller, recorded = min(ill.sum(), well.sum()), ~np.isnan(distinct)
    among_blanks = np.minimum(ill, well)[~recorded].sum()
    distinct, ill, well = distinct[recorded], ill[recorded], well[recorded]
    if not (ill.any() and well.any()):
        return False
    if_high_is_ill = np.cumsum(ill) + well.sum() - np.cumsum(well)
    mistakes = np.minimum(if_high_is_ill, ill.sum() + well.sum() - if_high_is_ill)
    best = int(mistakes.argmin())
    if mistakes[best] + among_blanks > _PERFECT * smaller or best + 1 == len(distinct):
        return False
    # Among few patients a good test may make no mistake by luck, but it leaves no wide gap.
    return bool(smaller >= _ENOUGH or distinct[best + 1] - distinct[best] > (distinct[best] - distinct[0]) / 1.5)


def _differs_sharply(marked: Flags, sick: Flags) -> bool:
    by_chance = 3 * np.sqrt(marked.var() * (1 / sick.sum() + 1 / (~sick).sum()))
    return bool(abs(marked[sick].mean() - marked[~sick].mean()) >= max(_SHARP_GAP, by_chance))


def _recodes(values: Floats, parent: Floats) -> bool:
    """Whether a column only marks some of another's few values."""
    both = ~np.isnan(values + parent)
    values, parent = values[both], parent[both]
    levels, first, codes = np.unique(parent, return_index=True, return_inverse=True)
    few = 2 < len(levels) <= min(_FEW_VALUES, len(parent) / 10)
    return few and bool((values == values[first][codes]).all() and np.ptp(values) > 0)


# Values that may be slips


def odd_value_notices(columns: Iterable[Column], rows: Ints) -> list[Notice]:
    """A notice for each run of neighbouring values that cannot well be results. Its cells are those, ascending."""
    notices = []
    for column in columns:
        if column.kind != "number" or column.formula or column.missing == len(rows):
            continue
        distinct, counts = np.unique(column.values[~np.isnan(column.values)], return_counts=True)
        found = _stray_codes(distinct, counts) or _impossible_values(column, distinct, counts)
        for reason, odd in found:
            cells = [number_text(value) for value in (odd if len(odd) <= 5 else (*odd[:4], odd[-1]))]
            holding = rows[np.isin(column.values, odd)]
            notices.append(rows_notice("odd_values", "info", holding, cells, column.name, reason=reason))
    return notices


def _stray_codes(distinct: Floats, counts: Ints) -> list[tuple[str, Floats]]:
    """Up to three common codes, and others that are far rarer than the tail of a score or a count would be."""
    is_rare = counts <= max(2, counts.sum() / 500)
    common = counts[~is_rare]
    are_codes = not (distinct % 1).any() and distinct[~is_rare].max(initial=0) <= 10
    if not are_codes or not 2 <= len(common) <= 3 or common.min() < 20 * counts[is_rare].sum():
        return []
    return [("stray", np.array([code])) for code in distinct[is_rare]]


def _impossible_values(column: Column, distinct: Floats, counts: Ints) -> list[tuple[str, Floats]]:
    """Those that a wide gap parts from a measurement which otherwise keeps well clear of zero."""
    is_positive = distinct > 0
    results, times = distinct[is_positive], counts[is_positive]
    if len(results) <= MEASUREMENT // 2 or times.sum() < 30 or counts[distinct < 0].sum() > 0.02 * counts.sum():
        return []
    low, high = np.quantile(results, [0.05, 0.95], weights=times, method="inverted_cdf")
    gaps = results[1:] / results[:-1]
    found = []
    is_never_zero = bool(_NEVER_ZERO.search(name_words(re.sub(r"[(\[].*", "", column.name))))
    is_narrow = high <= 2 * low and (is_never_zero or low > 5 * np.median(np.diff(results)))
    too_low = results[:-1][(gaps >= 2) & (results[:-1] <= low / 3)].max(initial=0) if is_narrow else 0
    # Where results trail off towards zero, as a count of cells does, zero is one of them.
    keeps_clear = high <= 3 * low and results[results > too_low][0] >= max(low / 3, 5 * np.median(np.diff(results)))
    if (keeps_clear or is_never_zero or (is_narrow and too_low)) and len(odd := distinct[distinct <= too_low]):
        found.append(("far" if odd.any() else "zero", odd))
    too_high = results[1:][(gaps >= 3) & (results[1:] >= 5 * high)]
    if is_narrow and len(too_high):
        found.append(("far", results[results >= too_high[0]]))
    for at in np.flatnonzero(np.isin(results, NINES[2:]) & (results > low) & (times >= 5)):
        neighbours = np.delete(times, at)[max(at - 5, 0) : at + 5]
        if len(results) > _FEW_VALUES and times[at] >= 5 * neighbours.max():
            found.append(("nines", results[at : at + 1]))
    return [(reason, odd) for reason, odd in found if counts[np.isin(distinct, odd)].sum() >= _SWAYS * counts.sum()]
