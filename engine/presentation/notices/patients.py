"""Notices about new patients' results, and about their audit."""

from engine.presentation.notices.wording import Wording

WORDING: Wording = {
    "other_unit": lambda of: (
        f"“{of['column']}” may be in another unit: its results are far {'larger' if of['large'] else 'smaller'} "
        "than those that the protocol was learned from."
    ),
    "slipped_rows": "A cell too few or too many in {count:row}, so results may stand in the wrong columns. None of "
    "them is used. Correct the file.",
    "implausible": "“{column}”: {count:result} far outside the usual range. Nobody is ruled out on such a result.",
    "open_bound": "“{column}”: {count:result} given only as a bound that could lie on either side of a cut-off, "
    "handled as a missing result.",
    "outcomes_uneven": "Outcomes are known more often after some verdicts than after others, so each known outcome "
    "is weighted to stand for the patients with the same verdict.",
    "undecided_left_out": "{count:patient} with an outcome still need a test, or the protocol is not for them. They "
    "are left out of the figures on safety.",
}
