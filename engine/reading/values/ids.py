"""Recognising columns that identify rather than measure."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.model.arrays import Floats, Ints
from engine.model.table import Column

_PERSON = r"(?:patient|pat|pt|subject|subj|participant|person|study|hospital|nhs|medical record|chart)"
_NUMBER = r"(?:id|identifier|no|nr|num|number|code|key|mrn|#)"
_PATIENT_ID = re.compile(
    rf"{_PERSON} ?(?:file )?{_NUMBER}|id {_PERSON}|patient|subject|participant|id|pid|mrn|usubjid|record id"
    r"|(?:患者|病人) ?(?:id|番号|编号|編號)|病历号|病歷號碼?|カルテ番号|patienten ?(?:id|nr|nummer)"
    r"|(?:id|n|no|nº|numéro|identifiant|número) (?:d[eu]l? )?(?:patient|paciente)"
)
_CASE = re.compile(
    rf"(?:case|record|file|admission|encounter) ?{_NUMBER}|fall ?(?:id|nr|nummer)|record|住院[号號]|门诊号"
)
_NAME = re.compile(
    r"initials|(?:patient|patienten|pt|first|last|full|given|family|sur|fore|nach|vor)? ?name"
    r"|(?:pré)?nom(?: du patient| patient)?|nombre del paciente|apellidos?|(?:患者|病人)?(?:姓名|氏名)|患者名|名前"
)
_OTHER_ID = re.compile(
    rf"(?:.* )?(?:id|uuid|identifier)|id .*|(?:sl|sr|s|serial|row|sample|specimen|visit|lab|accession) ?{_NUMBER}"
    r"|nr|#|index|row|accession|编号|編號|序[号號]|番号"
)
# These may as well name a result, as NO does nitric oxide, so the values have to count the patients too.
_COUNTER = re.compile(r"n[oº]|s ?n|num|number|case|person|serial")
# What different patients may share.
_SHARED = re.compile(
    r"\b(?:doctor|dr|gp|physician|surgeon|clinician|consultant|attending|nurse|provider|caregiver|operator|reader"
    r"|rater|staff|user|site|cent(?:er|re|ro)|clinic|ward|unit|bed|room|practice|facility|organi[sz]ation|region|county"
    r"|country|city|town|zip|batch|plate|device|machine|item|test|visit|sample|specimen|order|lab|accession|row"
    r"|arzt|ärztin|station|zentrum|m[eé]d[ei]c(?:in|o)|service)\b|^hospital$|医师|医生|医師|科室"
)
_FINDING = re.compile(r"complain|symptom|diagnos|organism|species|drug|medic|finding|reason|histolog|type|group|icd")
_FULL_NAME = re.compile(r"[^\W\d_][^\d\s]*(?: [^\d\s]+){1,3}")
_KEY = re.compile(r"\S*\d{4}\S*|(?=.*\d)[\w+/=-]{6,}|\S+@\S+|(?:\d[ ./-]?){7,}")

_FEWEST_IDS = 20  # distinct values, below which a shape says nothing
_FEWEST_NAMES = 8
_FEWEST_PATIENTS = 5
_CHANCE_TWINS = 10  # pairs of equal measurements to be expected, at which it is no luck that there is none
_MOST_VISITS = 12  # of the median patient, where nothing else speaks for an id


def name_words(name: str) -> str:
    """A column's name as lower-case words, whether it is written PatientID, patient_id or Patient-Id."""
    return " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def is_patient_id_name(name: str) -> bool:
    return bool(_PATIENT_ID.fullmatch(name_words(name)))


def is_id_name(name: str) -> bool:
    """Whether a column is named like an id of anything, or like people's names."""
    words = name_words(name)
    return any(pattern.fullmatch(words) for pattern in (_PATIENT_ID, _CASE, _NAME, _OTHER_ID))


def holds_names(name: str) -> bool:
    """Whether a column is named as one of people's names is."""
    return bool(_NAME.fullmatch(name_words(name)))


def may_name_patients(name: str) -> bool:
    """Whether an id of this name may be a patient's, and not of a doctor or the like, whom patients share."""
    return is_patient_id_name(name) or not _SHARED.search(name_words(name))


def code_stem(text: str) -> str:
    """The `HX-` of HX-0042; empty for a text of any other form."""
    return match[1] if (match := re.fullmatch(r"(\D+)\d+", text)) else ""


def are_numbered_codes(texts: Sequence[str]) -> bool:
    """Whether these distinct texts are many, and count up in three digits or more after one stem, as no result does."""
    stem = code_stem(texts[0]) if len(texts) >= 20 else ""
    return bool(stem) and all(code_stem(text) == stem and text[-3:].isdigit() for text in texts)


def counts_patients(name: str, distinct: Floats) -> bool:
    """Whether a column such as "No." holds nearly every whole number from 1 up, on however many rows each."""
    is_a_count = len(distinct) >= 20 and distinct[0] == 1 and len(distinct) >= 0.9 * distinct[-1]
    return bool(is_a_count and _COUNTER.fullmatch(name_words(name)))


def are_serial_numbers(distinct: Floats, filled: int) -> bool:
    """Whether these whole numbers, ascending, are too evenly and uniquely spread to be measurements."""
    if filled < 10 or len(distinct) < 0.98 * filled or distinct[0] < 0:
        return False
    span = distinct[-1] - distinct[0] + 1
    if span == filled and distinct[0] <= 1:
        return True
    same_length = distinct[0] >= 1e6 and np.floor(np.log10(distinct[0])) == np.floor(np.log10(distinct[-1]))
    return filled >= 50 and bool(span <= 3 * filled or same_length)


def mark_ids(columns: Sequence[Column]) -> tuple[Column, ...]:
    """A table's columns, in which each that is shaped like an id is no test, whatever its name."""
    return tuple(replace(column, not_a_test="id") if _is_id(column, columns) else column for column in columns)


def _is_id(column: Column, table: Sequence[Column]) -> bool:
    if column.not_a_test not in ("", "free_text") or column.unit:
        return False
    has_id = any(other.not_a_test == "id" and is_patient_id_name(other.name) for other in table)
    if column.decimals:
        return not has_id and _is_id_with_decimals(column, [other for other in table if other is not column])
    distinct, counts = np.unique(column.values[~np.isnan(column.values)], return_counts=True)
    if len(distinct) < (_FEWEST_NAMES if column.levels and not column.ordered else _FEWEST_IDS):
        return not has_id and _names_a_few(column, distinct, table)
    if column.levels:
        if _FINDING.search(name_words(column.name)) or counts.max() > counts.sum() / 4:
            return False
        are_many, rows_each = len(counts) >= _FEWEST_IDS, np.median(counts)
        if may_be := _are_names_or_keys(column.levels[:200]):  # but "Chest Pain" is written as a name is
            if rows_each <= _MOST_VISITS * (4 if are_many else 1) or not may_name_patients(column.name):
                return True
        else:  # many short labels of which none is common, as the commonest result of a test always is
            are_short = all(len(label.split()) <= 3 for label in column.levels[:200])
            may_be = are_many and are_short and bool(counts.max() <= counts.sum() / 10)
            if may_be and 2 <= rows_each <= _MOST_VISITS:
                return True
            if not (may_be or has_id or column.ordered):  # a few patients show by each having one age
                return any(_is_fixed_by(other, column) for other in table if _may_be_ages(other, len(counts)))
    elif distinct[0] < 0 or np.mean(distinct % 10 == 0) > 0.5 or 1850 <= distinct[0] < distinct[-1] <= 2100:
        return False
    elif distinct[-1] - distinct[0] < 1.05 * len(distinct):  # no gaps, where a measurement thins out at its ends
        if distinct[0] >= 1000:
            return True
        may_be = distinct[0] in (0, 1) or distinct[0] >= 100
    elif _are_long_numbers(distinct, counts) or _are_issued_numbers(distinct, counts, has_id):
        return True
    else:  # a weight in grams is as fixed for a patient as an id is, so it passes for one only where there is none
        may_be = not has_id and bool(np.median(distinct) >= 1000 and np.mean(counts > 1) >= 0.3)
    return may_be and any(_is_fixed_by(other, column) for other in table if other is not column)


def _is_id_with_decimals(column: Column, others: Sequence[Column]) -> bool:
    """Whether it is a long number with a point in it, as 2024.001 is, or an id and a visit, as 17.2 is."""
    values = column.values[:5000][~np.isnan(column.values[:5000])]
    distinct = np.unique(values)
    if len(distinct) >= _FEWEST_IDS and distinct[0] >= 1000:
        counts_up = np.mean(np.diff(distinct) * 10**column.decimals < 1.5) > 0.8
        if counts_up or any(_is_fixed_by(other, column) for other in others):
            return True
    return numbers_visits(values) and _is_id(replace(column, values=np.floor(column.values), decimals=0), others)


def numbers_visits(values: Floats) -> bool:
    """Whether the decimals may count visits. Everybody has a first, so that is commoner than a measurement's digits."""
    return bool(np.isin(np.round(values % 1, 6), (0.1, 0.01)).sum() > 0.15 * len(values))


def _names_a_few(column: Column, distinct: Floats, table: Sequence[Column]) -> bool:
    """A few patients show by numbers that are long and all of one length, or by each having one age."""
    if len(distinct) < _FEWEST_PATIENTS or column.ordered or _FINDING.search(name_words(column.name)):
        return False
    if not column.levels:
        if distinct[0] < 0 or np.mean(distinct % 10 == 0) > 0.5 or _may_be_ages(column, len(distinct)):
            return False
        is_long = distinct[0] >= 1e6 and len(f"{distinct[0]:.0f}") == len(f"{distinct[-1]:.0f}")
        if is_long and len(distinct) == len(column.values):
            return True
        if distinct[0] < 1000 and np.ptp(distinct) > 1.5 * len(distinct):  # a height is as fixed as an id
            return False
    return any(_is_fixed_by(other, column) for other in table if _may_be_ages(other, len(distinct)))


def _are_names_or_keys(labels: Sequence[str]) -> bool:
    """Whether nearly all are like "Ann Ek", or nearly all like 3f9a01c2."""
    names = [bool(_FULL_NAME.fullmatch(label)) and _has_capitals(label) for label in labels]
    return bool(max(np.mean(names), np.mean([bool(_KEY.fullmatch(label)) for label in labels])) >= 0.9)


def _has_capitals(label: str) -> bool:
    words = label.split()
    return words[0][0].isupper() and words[-1][0].isupper()


def _are_long_numbers(distinct: Floats, counts: Ints) -> bool:
    """Long numbers that are all of one length, or that recur far more often than a measurement would."""
    low, high = np.floor(np.log10(np.quantile(distinct, [0.1, 0.9]) + 1))
    is_sparse = np.median(np.diff(distinct)) >= 10
    recur = np.mean(counts > 1) >= 0.3 and (is_sparse or distinct[0] > 10 * (distinct[-1] - distinct[0]))
    return bool(low == high >= 6 or (recur and np.median(distinct) >= 10_000))


def _are_issued_numbers(distinct: Floats, counts: Ints, has_id: bool) -> bool:
    """Numbers that never recur, though chance would repeat many, or that fill a range of five digits or more evenly."""
    if counts.max() > 1 or len(distinct) < 50 or distinct[0] < 100:
        return False
    span = distinct[-1] - distinct[0]
    if len(distinct) ** 2 / (2 * span) >= _CHANCE_TWINS:
        return True
    unevenness = np.abs((distinct - distinct[0]) / span - np.linspace(0, 1, len(distinct))).max()  # Kolmogorov's
    return bool(not has_id and np.median(distinct) >= 10_000 and unevenness < 1.5 / np.sqrt(len(distinct)))


def _may_be_ages(column: Column, people: int) -> bool:
    """Whether a column could hold so many people's ages. The codes of labels would follow one another, or be round."""
    ages = np.unique(column.values[:5000]) if column.kind == "number" else np.empty(0)
    ages = ages[~np.isnan(ages)]
    return bool(
        len(ages) >= 0.7 * people and 2 * people < np.ptp(ages) < ages[-1] < 110 and np.mean(ages % 5 > 0) > 0.5
    )


def _is_fixed_by(other: Column, key: Column) -> bool:
    """Whether another column is the same in all rows of one key, in no order, as an age is for one patient."""
    both = np.flatnonzero(~np.isnan(key.values + other.values))[:5000]
    order = both[np.argsort(key.values[both], kind="stable")]
    same_key, steps = np.diff(key.values[order]) == 0, np.diff(other.values[order])
    if same_key.sum() < _FEWEST_IDS or np.mean(steps[same_key] != 0) > 0.02:
        return False
    between = steps[~same_key]
    # A pattern that repeats, such as odd and even, is worked out from the number.
    is_regular = any(np.array_equal(between[period:], between[:-period]) for period in range(1, len(between) // 2))
    return bool(min(np.mean(between > 0), np.mean(between < 0)) >= 0.08 and not is_regular) if len(between) else False
