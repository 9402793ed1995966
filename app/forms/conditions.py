"""Writing a condition from its parts, completing one that is being typed, and wording its count."""

import re
from collections.abc import Sequence
from contextlib import suppress

from engine.cohort.tallies import Count, Tally
from engine.expressions.syntax import Call, name_text, parse, value_text
from engine.model.messages import InputError
from engine.model.table import Measure, matching, number_text
from engine.reading.notes import counted
from engine.reading.values.cells import parse_amount

EQUALITIES = (("is", "="), ("is not", "<>"))
INEQUALITIES = (("is at least", ">="), ("is above", ">"), ("is below", "<"), ("is at most", "<="))
MOST_OFFERED = 200

_OPEN_NAME = re.compile(r"\[([^\[\]]*)$")
_WORD = re.compile(r"(?<![\w.])[^\W\d]\w*$")
_OPEN_VALUE = re.compile(r'(?:\[(?P<quoted>[^\]]+)\]|(?P<word>\w+))\s*[<>=!≤≥≠]+\s*(?P<value>"[^"]*|[^\W\d]\w*|)$')


def comparisons(measure: Measure) -> tuple[tuple[str, str], ...]:
    """The comparisons that suit this test, the likeliest first."""
    if not measure.levels:
        return (*INEQUALITIES, *EQUALITIES)
    return (*EQUALITIES, *INEQUALITIES) if measure.ordered else EQUALITIES


def clause(measure: Measure, sign: str, value: str) -> str:
    """The text of a condition that compares this test with a typed value."""
    if not value:
        raise InputError(f"Give a value to compare “{measure.name}” with.")
    written = value_text(value) if measure.levels else number_text(parse_amount(value))
    return f"{name_text(measure.name)} {sign} {written}"


def joined(text: str, word: str, addition: str) -> str:
    """A condition with another added by `word`, which is "and" or "or".

    `and` applies to all that stands before it, as someone who builds from left to right expects.
    """
    with suppress(InputError):
        node = parse(text)
        if word == "and" and isinstance(node, Call) and node.function == "or":
            text = f"({text})"
    return f"{text} {word} {addition}" if text else addition


def completions(before: str, measures: Sequence[Measure]) -> tuple[int, list[str]]:
    """What may finish the text before the cursor, and how many of its last characters that replaces."""
    by_name = {measure.name: measure for measure in measures}
    if found := _OPEN_VALUE.search(before):
        tested = matching(found["quoted"] or found["word"], by_name)
        if tested and by_name[tested].levels:
            return len(found["value"]), list(map(value_text, _like(found["value"].lstrip('"'), by_name[tested].levels)))
    if found := _OPEN_NAME.search(before):
        return len(found[0]), list(map(name_text, _like(found[1], list(by_name))))
    found = _WORD.search(before)
    if not found or before.count('"') % 2 or found[0].lower() in ("and", "or", "not") or matching(found[0], by_name):
        return 0, []
    return len(found[0]), list(map(name_text, _like(found[0], list(by_name))))


def _like(typed: str, names: Sequence[str]) -> list[str]:
    """Those with a word that begins so; first, those that themselves begin so."""
    start = re.compile(rf"(?<![^\W_]){re.escape(typed)}", re.IGNORECASE)
    found = [name for name in names if start.search(name)]
    return sorted(found, key=lambda name: not start.match(name))[:MOST_OFFERED]


def tally_text(tally: Tally) -> str:
    """How many patients meet a condition, or the range of a formula, in sentences."""
    among, met, unknown = tally.among, tally.met, tally.unknown
    patients = f"{met.rows:,} of {counted(among.rows, 'patient')}"
    blanks = f" A blank leaves it unknown for {count_text(unknown)}." if unknown.rows else ""
    if tally.span:
        return f"From {tally.span[0]} to {tally.span[1]}, in {patients}.{blanks}"
    ill = ", ".join(f"{met.ill[name]:,} of the {count:,} {name}" for name, count in among.ill.items() if count)
    return f"Met by {patients}{ill and f', with {ill}'}.{blanks}"


def count_text(count: Count) -> str:
    """A number of patients, with those of each illness in brackets."""
    ill = ", ".join(f"{patients:,} {name}" for name, patients in count.ill.items())
    return f"{counted(count.rows, 'patient')} ({ill})"
