"""Where a protocol's rounds begin and end, and the tests that they need."""

from collections.abc import Collection
from dataclasses import replace

from engine.model.protocol import Protocol
from engine.model.tariff import Round


def is_within_round(protocol: Protocol, position: int) -> bool:
    """Whether a card's next line reads a result that is in already, so that the card may not stop at this one."""
    step = protocol.steps[position]
    return bool(step.points) and len(step.next_steps) == 1 and not protocol.rounds_at(step.next_steps[0])


def has_round_before(protocol: Protocol, position: int) -> bool:
    return bool(protocol.rounds_through[protocol.parents[position]])


def without_tests(tests: Collection[str], rounds: tuple[Round, ...]) -> tuple[Round, ...]:
    kept = (tuple(name for name in own if name not in tests) for own in rounds)
    return tuple(own for own in kept if own)


def without_unread(protocol: Protocol, before: Protocol) -> Protocol:
    """What only the steps that have gone were reading is no longer ordered."""

    def read(own: Protocol) -> set[str]:
        return {name for step in own.steps for name in own.measure(step.test).obtains}

    unread = read(before) - read(protocol) - set(protocol.safeguards.tests)
    if not unread:
        return protocol
    steps = tuple(replace(step, rounds=without_tests(unread, step.rounds)) for step in protocol.steps)
    return replace(protocol, steps=steps, opening=without_tests(unread, protocol.opening))
