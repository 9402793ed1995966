"""What a protocol orders, and when, in words."""

from collections.abc import Iterable

from engine.model.protocol import Protocol
from engine.presentation.conditions import by_name, names_of
from engine.presentation.words import listed

LONG_NAMES = 200  # characters; more would crowd out the figures of a headline


def tests_text(protocol: Protocol, tests: Iterable[str], most: int = 12) -> str:
    return listed(names_of(tests, by_name(protocol.measures)), most=most)


def plan_text(protocol: Protocol) -> str:
    """As in "Start with ECG and age, then troponin only as needed", with no full stop; empty if nothing is ordered."""
    schedules = protocol.rounds_through
    ordered = list(dict.fromkeys(test for rounds in dict.fromkeys(schedules) for tests in rounds for test in tests))
    if not ordered:
        return ""
    first = schedules[0][0]
    later = [test for test in ordered if test not in first]
    most = 8 if len(tests_text(protocol, ordered, 16)) < LONG_NAMES else 3
    if not later:
        return f"Decide on {tests_text(protocol, first, most)}{' alone' if len(first) == 1 else ', in one round'}"
    return f"Start with {tests_text(protocol, first, most)}, then {tests_text(protocol, later, most)} only as needed"
