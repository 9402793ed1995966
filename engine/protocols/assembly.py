"""Putting steps together as a protocol that keeps the clinical rules, in rounds, and is fit to share."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from engine.expressions.syntax import value_text
from engine.model.cohort import FEWEST_SHOWN, Cohort
from engine.model.costs import VerdictCosts
from engine.model.protocol import Bands, NoResult, Protocol, Route, Safeguards, Step
from engine.model.table import Column, Measure, name_key
from engine.model.tariff import Round, Tariff
from engine.scoring.decision_table import onward_branch

# Where a protocol's rounds begin and end, and the tests that they need.


def is_within_round(protocol: Protocol, position: int) -> bool:
    """Whether a card's next line reads a result that is in already, so that the card may not stop at this one."""
    step = protocol.steps[position]
    return step.adds_points and len(step.next_steps) == 1 and not protocol.rounds_at(step.next_steps[0])


def has_round_before(protocol: Protocol, position: int) -> bool:
    """Whether any round has been ordered on the way to this step."""
    return bool(protocol.rounds_through[protocol.parents[position]])


def without_tests(tests: Collection[str], rounds: tuple[Round, ...]) -> tuple[Round, ...]:
    """The rounds without these tests, and without any that is left empty."""
    kept = (tuple(name for name in ordered if name not in tests) for ordered in rounds)
    return tuple(remaining for remaining in kept if remaining)


def without_unread(protocol: Protocol, before: Protocol) -> Protocol:
    """The protocol without its orders of those tests that it read `before` and reads no longer."""

    def read(reader: Protocol) -> set[str]:
        return {name for step in reader.steps for name in reader.measure(step.test).obtains}

    unread = read(before) - read(protocol) - set(protocol.safeguards.tests)
    if not unread:
        return protocol
    steps = tuple(replace(step, rounds=without_tests(unread, step.rounds)) for step in protocol.steps)
    return replace(protocol, steps=steps, opening=without_tests(unread, protocol.opening))


# Keeping a category that few patients share, such as a stray remark, out of a protocol that leaves the computer.

SMALLEST_COHORT = 50  # in a smaller one most values are rare, and nothing would be left to learn from


def without_rare_values(protocol: Protocol, cohort: Cohort) -> Protocol:
    """The protocol without the categories that too few of these patients share.

    They count as missing results. The grades of a scale stay, and so does a value that the user typed in a rule.
    """
    if len(cohort) < SMALLEST_COHORT:
        return protocol
    guards = protocol.safeguards
    conditions = (*guards.red_flags, *([guards.only_if] if guards.only_if else []))
    texts = [*(condition.text for condition in conditions), *(measure.formula for measure in protocol.measures)]
    if protocol.is_edited:
        texts += (value_text(level) for step in protocol.steps for group in step.bands.groups for level in group)
    typed = name_key(" ".join(texts).replace("“", '"').replace("”", '"'))
    tests = (cohort.columns[measure.name] for measure in protocol.measures if measure.name in cohort.columns)
    rare = {test.name: _rare(test, cohort) for test in tests if test.levels and not test.ordered}
    rare |= {
        measure.name: set(measure.levels)
        for measure in cohort.eligibility
        if not (measure.ordered or measure.name in rare)
    }
    rare = {
        name: {level for level in levels if name_key(value_text(level)) not in typed} for name, levels in rare.items()
    }
    if not any(rare.values()):
        return protocol

    @cache
    def kept(test: str, bands: Bands) -> tuple[Bands, list[int]]:
        groups = [tuple(level for level in group if level not in rare[test]) for group in bands.groups]
        like = [band for band, group in enumerate(groups) if group] or [bands.count]
        return Bands(groups=tuple(filter(None, groups))), like

    def concealed(step: Step) -> Step:
        return step.rebanded(*kept(step.test, step.bands)) if rare.get(step.test) and step.bands.groups else step

    def described(measure: Measure) -> Measure:
        return replace(
            measure, levels=tuple(level for level in measure.levels if level not in rare.get(measure.name, ()))
        )

    return replace(
        protocol, steps=tuple(map(concealed, protocol.steps)), measures=tuple(map(described, protocol.measures))
    )


def _rare(test: Column, cohort: Cohort) -> set[str]:
    known = ~np.isnan(test.values)
    level = test.values[known].astype(np.int64)
    if cohort.person is not None:
        level = np.unique(cohort.person[known].astype(np.int64) * len(test.levels) + level) % len(test.levels)
    counts = np.bincount(level, minlength=len(test.levels))
    return {name for name, count in zip(test.levels, counts, strict=True) if count < FEWEST_SHOWN}


# Assembling and obeying.


def assemble(
    method: str, steps: Sequence[Step], start: Route, cohort: Cohort, like: Protocol | None = None
) -> Protocol:
    """Keep the steps that `start` leads to, and number them layer by layer.

    It takes over the opening rounds and safeguards of `like`, and the measures that the cohort lacks.
    """
    order = [start] if isinstance(start, int) else []
    for position in order:
        order += steps[position].next_steps
    renumbered: dict[Route, Route] = {old: new for new, old in enumerate(order)}
    in_place = order == list(range(len(order)))
    kept = tuple(steps[old] if in_place else rerouted(steps[old], renumbered) for old in order)
    like = like or Protocol(method, (), ())
    return _described(replace(like, method=method, steps=kept, start=0 if kept else start), cohort)


def _described(protocol: Protocol, cohort: Cohort) -> Protocol:
    """With the measures of all that it orders or reads, and of nothing else; and with the cohort's diagnoses."""
    known = {measure.name: measure for measure in (*protocol.measures, *cohort.eligibility)}
    names = [name for tests in protocol.opening for name in tests]
    for step in protocol.steps:
        names += (*(name for tests in step.rounds for name in tests), step.test)
    names += protocol.safeguards.only_if.inputs if protocol.safeguards.only_if else ()

    def measure(name: str) -> Measure:
        return cohort.columns[name].measure if name in cohort.columns else known[name]

    needed = dict.fromkeys(read for name in dict.fromkeys(names) for read in (*measure(name).inputs, name))
    limits = tuple(limit for limit in protocol.safeguards.limits if limit.test in needed)
    guards = replace(protocol.safeguards, limits=limits)
    return replace(protocol, measures=tuple(map(measure, needed)), safeguards=guards, differential=cohort.differential)


def rerouted(step: Step, changes: dict[Route, Route]) -> Step:
    """The step with its routes replaced as `changes` says."""
    return replace(step, routes=tuple(changes.get(route, route) for route in step.routes))


def untested(cohort: Cohort, costs: VerdictCosts) -> Protocol:
    """Test nobody: the cheapest single verdict for all."""
    return Protocol(
        "test_nobody", (), (), costs.cheapest_for(cohort.totals(cohort.weight)), differential=cohort.differential
    )


def cut_short(protocol: Protocol, layer: int, cohort: Cohort) -> Protocol:
    """The protocol up to this layer. Those who would have gone on are referred."""
    dropped: dict[Route, Route] = {i: "refer" for i, depth in enumerate(protocol.layers) if depth == layer + 1}
    steps = [
        rerouted(s, dropped) if depth == layer else s for s, depth in zip(protocol.steps, protocol.layers, strict=True)
    ]
    return assemble(protocol.method, steps, protocol.start, cohort, protocol)


def passing_step(measure: Measure, route: Route, on_card: bool) -> Step:
    """A step that orders a test and takes one route whatever the result."""
    bands = Bands(groups=(measure.levels,) if measure.levels else ())
    return Step(measure.name, bands, (route,), points=(0, 0)) if on_card else Step(measure.name, bands, (route, route))


def lawful_order(tests: Iterable[str], tariff: Tariff) -> list[str]:
    """These tests in order, with those that are required first, or before one of them, put in their places."""

    def with_earlier(test: str) -> list[str]:
        parts = (test, *tariff.inputs.get(test, ()))
        earlier = [before for later, before in tariff.rules.after if later in parts and before not in parts]
        return [*(name for before in earlier for name in with_earlier(before)), test]

    return list(dict.fromkeys(name for test in (*tariff.rules.first, *tests) for name in with_earlier(test)))


def ordered_at_once(protocol: Protocol, cohort: Cohort) -> Protocol:
    """The protocol with all its tests in its opening rounds.

    The comparison that orders everything does so in as few rounds as it may.

    It obeys the red flags, as any protocol must. Of so many tests some are bound to be missing: that refers nobody.
    """
    guards = replace(cohort.safeguards, no_result="as_routed", only_if=None)
    return obey(replace(protocol, opening=cohort.tariff.rounds(protocol.tests)), cohort, guards)


def obey(protocol: Protocol, cohort: Cohort, guards: Safeguards | None = None) -> Protocol:
    """Give the protocol safeguards, the cohort's by default, and the rounds that they and the clinical rules need."""
    tariff, guards = cohort.tariff, guards or cohort.safeguards
    opening = _opening(protocol.opening, guards, tariff)
    steps = list(protocol.steps)
    if tariff.rules.after or tariff.inputs or opening or any(step.rounds for step in steps):
        had = {-1: frozenset(name for tests in opening for name in tests)}
        for position, (step, parent) in enumerate(zip(protocol.steps, protocol.parents, strict=True)):
            rounds = _lawful((*step.rounds, (step.test,)), tariff, had[parent])
            steps[position] = replace(step, rounds=() if rounds == ((step.test,),) else rounds)
            had[position] = had[parent].union(*rounds) if rounds else had[parent]
    steps = [_routed_without_result(step, guards.no_result) for step in steps]
    lawful = replace(protocol, opening=opening, safeguards=guards)
    return without_rare_values(assemble(protocol.method, steps, protocol.start, cohort, lawful), cohort)


def _opening(given: tuple[Round, ...], guards: Safeguards, tariff: Tariff) -> tuple[Round, ...]:
    """Required tests, and those that the red flags read, join the first round unless they have one of their own."""
    placed = {name for tests in given for name in tests}
    unplaced = [name for name in guards.tests if name not in placed]
    first, *later = given or ((),)
    return _lawful(((*tariff.rules.first, *first, *unplaced), *later), tariff, frozenset())


def _lawful(rounds: Iterable[Round], tariff: Tariff, had: frozenset[str]) -> tuple[Round, ...]:
    lawful: tuple[Round, ...] = ()
    for tests in rounds:
        lawful += tariff.rounds(tests, had.union(*lawful) if lawful else had)
    return lawful


def _routed_without_result(step: Step, no_result: NoResult) -> Step:
    """The interpreter would do this anyway; written into the step, it is also what a flowchart shows."""
    if step.adds_points or no_result == "as_routed":
        return step
    if no_result == "refer":
        return step if step.routes[-1] == "refer" else replace(step, routes=(*step.routes[:-1], "refer"))
    if isinstance(step.routes[-1], int) or not step.next_steps:
        return step
    return replace(step, routes=(*step.routes[:-1], step.routes[onward_branch(step)]))
