"""Notices about the columns' roles, the outcome and new patients."""

from engine.model.table import NotATest
from engine.presentation.notices.wording import Fields, Wording

NOT_A_TEST: dict[NotATest, str] = {
    "": "",
    "id": "an id",
    "constant": "a constant",
    "empty": "empty",
    "date": "a date",
    "stray_cells": "stray cells",
    "free_text": "free text",
    "mixed_units": "in mixed units",
    "redcap": "REDCap's own record keeping",
    "split": "read as two numbers",
}


def _leak(of: Fields) -> str:
    how = "predicts the outcome almost perfectly"
    if "parent" in of:
        how = f"follows from “{of['parent']}”, which gives the outcome away"
    return f"“{of['column']}” {how}. It may have been filled in after the diagnosis; if so, ignore it."


WORDING: Wording = {
    "not_a_test": lambda of: f"“{of['column']}” is not used as a test: {NOT_A_TEST[of['reason']]}.",
    "repeated_patients": "“{column}”: {count:cell} with an id that occurs more than once. A patient's rows stay "
    "together in validation.",
    "no_prices": "There is no price list, so every test counts as free.",
    "no_outcome": "Left out {count:row} with no outcome.",
    "several_negatives": (
        "“{column}”: {count:,} different values count as negative.",
        "They are {cells}. Declare any that means “not known” as missing.",
    ),
    "leak": _leak,
    "blanks_by_outcome": "“{column}” is blank in {positive:.0%} of positive and {negative:.0%} of negative patients. "
    "Whether it was done may give the outcome away.",
    "unseen_category": "“{column}”: {count:cell} with a category that the protocol has never seen, handled as a "
    "missing result.",
    "unit_unchecked": "“{column}” is in {unit}, and the protocol records no unit. Check that it is the same.",
}
