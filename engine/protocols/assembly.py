"""Putting loose steps together as a protocol that keeps the clinical rules."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from engine.model.cohort import Cohort
from engine.model.costs import Costs
from engine.model.protocol import Bands, Protocol, Route, Step
from engine.model.table import Measure
from engine.model.tariff import Tariff


def assemble(method: str, steps: Sequence[Step], start: Route, cohort: Cohort) -> Protocol:
    """Keep the steps that `start` leads to, and number them layer by layer."""
    if not isinstance(start, int):
        return Protocol(method, (), (), start)
    order = [start]
    for position in order:
        order += steps[position].next_steps
    renumbered: dict[Route, Route] = {old: new for new, old in enumerate(order)}
    kept = tuple(rerouted(steps[old], renumbered) for old in order)
    return Protocol(method, cohort.measures(step.test for step in kept), kept)


def rerouted(step: Step, changes: dict[Route, Route]) -> Step:
    return replace(step, routes=tuple(changes.get(route, route) for route in step.routes))


def untested(cohort: Cohort, costs: Costs) -> Protocol:
    """Test nobody: the cheapest single verdict for all."""
    return Protocol("test_nobody", (), (), costs.cheapest(cohort.positives / len(cohort)))


def cut_short(protocol: Protocol, layer: int, cohort: Cohort) -> Protocol:
    """The protocol up to this layer. Those who would have gone on are referred."""
    dropped: dict[Route, Route] = {i: "refer" for i, own in enumerate(protocol.layers) if own == layer + 1}
    steps = [
        rerouted(s, dropped) if own == layer else s for s, own in zip(protocol.steps, protocol.layers, strict=True)
    ]
    return assemble(protocol.method, steps, protocol.start, cohort)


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


def obey(protocol: Protocol, cohort: Cohort) -> Protocol:
    """Add a step for each test that the rules require and the protocol would not have ordered by then."""
    tariff = cohort.tariff
    if not protocol.steps or not (tariff.rules.first or tariff.rules.after):
        return protocol
    steps = list(protocol.steps)
    had: dict[int, set[str]] = {-1: set()}
    entry: dict[Route, Route] = {}
    for position, (step, parent) in enumerate(zip(protocol.steps, protocol.parents, strict=True)):
        required = lawful_order([step.test], tariff)
        required = required[: required.index(step.test)]
        entry[position] = position
        for test in reversed([name for name in required if name not in had[parent]]):
            steps.append(passing_step(cohort.columns[test], entry[position], protocol.is_card))
            entry[position] = len(steps) - 1
        had[position] = {*had[parent], *required, step.test, *tariff.inputs.get(step.test, ())}
    steps[: len(protocol.steps)] = [rerouted(step, entry) for step in protocol.steps]
    return assemble(protocol.method, steps, entry[0], cohort)
