"""Notices about the files that were written."""

from engine.presentation.notices.wording import Fields, Wording

MOST_SHOWN = 8


def _undrawable(of: Fields) -> str:
    """With their numbers, since the screen cannot draw them either."""
    shown = [f"{character} (U+{ord(character):04X})" for character in of["characters"][:MOST_SHOWN]]
    more = ", …" if len(of["characters"]) > MOST_SHOWN else ""
    return (
        f"No font on this computer can draw {', '.join(shown)}{more}, so empty boxes are printed instead."
        " Install a font for that script, or change the names that use it, and export again."
    )


WORDING: Wording = {
    "undrawable": _undrawable,
    "patient_list_removed": "An earlier export's list of patients was removed, so that it does not travel with the "
    "report. Such lists are a separate export.",
    "reads_outcome": "The protocol uses “{column}”, which may give the outcome away.",
    "not_handed_over": "The protocol carries an alarm, so the files of the hand-over hold no rules. Keep it as a "
    "version and approve that, or use --accept-alarms.",
    "too_large_to_hand_over": (
        "With {count:step}, the protocol is too large for this file. Choose a card, a tree or an earlier layer."
    ),
}
