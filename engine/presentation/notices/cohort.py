"""Notices about the columns' roles, the outcome and new patients."""

from engine.cohort.doubts import doubt_text
from engine.model.table import NotATest
from engine.presentation.notices.wording import Wording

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
    "personal": "a personal matter, such as race, insurance or marital status",
}

ANSWERS = {
    "confirmed": "It was confirmed as a real test, known before the diagnosis, whose odd values are real.",
    "ignored": "It was left out.",
}

WORDING: Wording = {
    "not_a_test": lambda of: f"“{of['column']}” is not used as a test: {NOT_A_TEST[of['reason']]}.",
    "repeated_patients": "“{column}”: {count:cell} with an id that occurs more than once. A patient's rows stay "
    "together in validation.",
    "no_prices": "There is no price list, so every test counts as free.",
    "no_outcome": "Left out {count:row} with no outcome.",
    "several_negatives": (
        "“{column}”: {count:,} different values count as negative.",
        "They are {cells}.",
    ),
    "outcome_not_known": (
        "“{column}”: words that say that the outcome is not known count as none.",
        "They are {cells}.",
    ),
    "identical_rows": "The results of {count:row} are identical with another row's, beyond what chance explains. Such "
    "rows count as one patient's, and stay together in validation.",
    "sentinel": "“{column}”: a code far from all results, in {count:cell}, was read as missing.",
    "leak": (
        lambda of: doubt_text("leak", of["column"], of["count"], of),
        "A run asks whether it was filled in after the diagnosis.",
    ),
    "odd_values": (
        lambda of: doubt_text("odd_values", of["column"], of["count"], of),
        "It holds {cells}. A run asks about that if the protocol reads this test.",
    ),
    "answered": lambda of: f"{doubt_text(of['doubt'], of['column'], of['count'], of)} {ANSWERS[of['answer']]}",
    # Only in the stored results of formats 1 and 2
    "blanks_by_outcome": "“{column}” is blank in {positive:.0%} of positive and {negative:.0%} of negative patients. "
    "Whether it was done may give the outcome away.",
    "unseen_category": "“{column}”: {count:cell} with a category that the protocol has never seen, handled as a "
    "missing result.",
    "unit_unchecked": "“{column}” is in {unit}, and the protocol records no unit. Check that it is the same.",
}
