"""Arranging a card's tests in rounds."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain

from engine.learners.optimiser.objective import Objective
from engine.learners.optimiser.prices import Path, Rounds


def tests_of(rounds: Rounds) -> list[int]:
    return sorted(chain(*rounds))


def lawful(rounds: Iterable[Iterable[int]], objective: Objective) -> Rounds:
    """Whatever is known, free or already paid for is read before the next verdict.

    The first round may stay empty, where red flags spare some patients the later ones.
    """
    waiting = [sorted(tests) for tests in rounds]
    done: Rounds = ()
    while waiting:
        tests = tuple(waiting.pop(0))
        if not tests and (done or not objective.flagged or not any(waiting)):
            continue
        for later in waiting:
            for test in [*later]:
                if objective.prices.comes_free((*done, tests), test, even_if_slower=not objective.hour_cost):
                    later.remove(test)
                    tests = tuple(sorted((*tests, test)))
        done += (tests,)
    return done


def without(rounds: Rounds, tests: Collection[int]) -> Rounds:
    return tuple(tuple(test for test in own if test not in tests) for own in rounds)


def panels(rounds: Rounds, objective: Objective) -> list[Path]:
    """The tests of each round, grouped by what they share: those must move together to save anything."""
    related = objective.prices.related
    return list(dict.fromkeys(tuple(t for t in tests if t in related[test]) for tests in rounds for test in tests))


def placements(rounds: Rounds, tests: Path) -> Iterator[Rounds]:
    """With these tests as a round of their own, or as part of another, at every place."""
    rounds = rounds or ((),)
    for place in range(len(rounds) + 1):
        yield (*rounds[:place], tests, *rounds[place:])
    for place, own in enumerate(rounds):
        yield (*rounds[:place], own + tests, *rounds[place + 1 :])


def moves(rounds: Rounds, tests: Path) -> Iterator[Rounds]:
    """With these tests one place earlier or later, as a round of their own or as part of another."""
    place = next((place for place, own in enumerate(rounds) if tests[0] in own), None)
    if place is not None:
        rest = without(rounds, tests)
        for other in range(max(place - 1, 0), min(place + 3, len(rest) + 1)):
            yield (*rest[:other], tests, *rest[other:])
        for other in {place - 1, place + 1} & set(range(len(rest))):
            yield (*rest[:other], rest[other] + tests, *rest[other + 1 :])


def merges(rounds: Rounds) -> Iterator[Rounds]:
    for place in range(len(rounds) - 1):
        yield (*rounds[:place], rounds[place] + rounds[place + 1], *rounds[place + 2 :])


def by_price(rounds: Rounds, tests: Path, objective: Objective) -> Rounds:
    """With these tests as a round before the first that costs more than they would there."""
    for place, price in enumerate(objective.added(rounds)):
        if objective.added((*rounds[:place], tests))[-1] < price:
            return (*rounds[:place], tests, *rounds[place:])
    return (*rounds, tests)
