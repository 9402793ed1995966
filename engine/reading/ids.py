"""Recognising columns that identify rather than measure."""

import re

import numpy as np

from engine.model.arrays import Floats

AN_ID = "an id"

_PERSON = r"(?:patient|pat|pt|subject|subj|participant|person|study|hospital|nhs|medical record|chart)"
_NUMBER = r"(?:id|identifier|no|nr|num|number|code|#)"
_PATIENT_ID = re.compile(
    rf"{_PERSON} ?(?:file )?{_NUMBER}|id {_PERSON}|patient|subject|participant|id|pid|mrn|usubjid|record id"
    r"|(?:患者|病人) ?(?:id|番号|编号)|patienten ?(?:id|nr|nummer)"
)
_OTHER_ID = re.compile(
    rf"(?:.* )?(?:id|uuid|identifier)|id .*|(?:sl|sr|s|serial|case|record|row|file|sample|specimen|visit|lab|accession"
    rf"|admission|encounter) ?{_NUMBER}|nr|#|index|row|accession|(?:patient |first |last |full |sur)?name"
    r"|编号|序号|番号"
)


def name_words(name: str) -> str:
    """A column's name as lower-case words, whether it is written PatientID, patient_id or Patient-Id."""
    return " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def is_patient_id_name(name: str) -> bool:
    return bool(_PATIENT_ID.fullmatch(name_words(name)))


def is_id_name(name: str) -> bool:
    return is_patient_id_name(name) or bool(_OTHER_ID.fullmatch(name_words(name)))


def are_serial_numbers(distinct: Floats, filled: int) -> bool:
    """Whether these whole numbers, ascending, are too evenly and uniquely spread to be measurements."""
    if filled < 10 or len(distinct) < 0.98 * filled or distinct[0] < 0:
        return False
    span = distinct[-1] - distinct[0] + 1
    if span == filled and distinct[0] <= 1:
        return True
    same_length = distinct[0] >= 1e6 and np.floor(np.log10(distinct[0])) == np.floor(np.log10(distinct[-1]))
    return filled >= 50 and bool(span <= 3 * filled or same_length)
