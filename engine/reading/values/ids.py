"""Recognising columns that identify rather than measure."""

import re
from collections.abc import Sequence

import numpy as np

from engine.model.arrays import Floats

_PERSON = r"(?:patient|pat|pt|subject|subj|participant|person|study|hospital|nhs|medical record|chart)"
_NUMBER = r"(?:id|identifier|no|nr|num|number|code|#)"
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


def name_words(name: str) -> str:
    """A column's name as lower-case words, whether it is written PatientID, patient_id or Patient-Id."""
    return " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def is_patient_id_name(name: str) -> bool:
    return bool(_PATIENT_ID.fullmatch(name_words(name)))


def is_id_name(name: str) -> bool:
    words = name_words(name)
    return any(pattern.fullmatch(words) for pattern in (_PATIENT_ID, _CASE, _NAME, _OTHER_ID))


def holds_names(name: str) -> bool:
    return bool(_NAME.fullmatch(name_words(name)))


def may_name_patients(name: str, texts: Sequence[str]) -> bool:
    """False of the id of something else, such as a doctor or a visit, which different patients may share."""
    if not is_id_name(name):
        return bool(_COUNTER.fullmatch(name_words(name))) or are_numbered_codes(texts[:200])
    return any(pattern.fullmatch(name_words(name)) for pattern in (_PATIENT_ID, _CASE, _NAME))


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
