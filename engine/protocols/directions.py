"""Whether a protocol ever gives a milder verdict for a worse result."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from engine.expressions.resolving import resolved
from engine.expressions.syntax import Call, Node, Number
from engine.model.arrays import Floats, Ints
from engine.model.cohort import Cohort
from engine.model.protocol import Protocol
from engine.model.table import Column, Direction
from engine.scoring.routing import endings

PATIENTS = 500  # real ones, and as many again with their results shuffled among them
QUANTILES = 12
MOST_CUTS = 60


def broken_directions(protocol: Protocol, cohort: Cohort) -> tuple[str, ...]:
    """The tests for which some patient's verdict grows milder as that result alone is made worse."""
    read = [cohort.columns[measure.name] for measure in protocol.measures if measure.name in cohort.columns]
    swept = [(test, test.direction) for test in read if test.direction and test.missing < len(cohort)]
    if not swept:
        return ()
    patients = _patients([test for test in read if not test.formula], len(cohort))
    count = len(next(iter(patients.values())).values)
    broken = []
    for test, direction in swept:
        values = _values(test, protocol)
        columns = {name: replace(own, values=np.tile(own.values, len(values))) for name, own in patients.items()}
        columns[test.name] = replace(test, values=np.repeat(values, count))
        verdicts = endings(protocol, columns, count * len(values)).verdict.reshape(len(values), count)
        if not _runs(verdicts, direction):
            broken.append(test.name)
    return tuple(broken)


def _runs(verdicts: Ints, direction: Direction) -> bool:
    """Verdicts are by [result, patient]. With both ends worse, they may fall and then rise."""
    change = np.diff(verdicts, axis=0)
    if direction == "either":
        return not (np.maximum.accumulate(change > 0, axis=0) & (change < 0)).any()
    return not (change < 0 if direction == "higher" else change > 0).any()


def _patients(tests: list[Column], count: int) -> dict[str, Column]:
    """The same ones whatever the order of the rows and columns."""
    tests = sorted(tests, key=lambda test: test.name)
    chosen = np.lexsort([test.values for test in tests])[:: -(-count // PATIENTS)]
    random = np.random.default_rng(0)
    return {
        test.name: replace(test, values=np.append(test.values[chosen], random.permutation(test.values[chosen])))
        for test in tests
    }


def _values(test: Column, protocol: Protocol) -> Floats:
    """Results from the lowest to the highest, with one at and beside every cut-off."""
    if test.kind != "number":
        listed = protocol.measure(test.name).levels
        return np.array([position for position, level in enumerate(test.levels) if level in listed], dtype=float)
    measures = {measure.name: measure for measure in protocol.measures}
    flags = (flag for flag in protocol.safeguards.red_flags if test.name in flag.inputs)
    cuts = {cut for step in protocol.steps if step.test == test.name for cut in step.bands.cuts}
    cuts.update(number for flag in flags for number in _numbers(resolved(flag.text, measures)))
    at = np.array(sorted(cuts)[:: len(cuts) // MOST_CUTS + 1])
    usual = np.nanquantile(test.values, np.linspace(0, 1, QUANTILES), method="nearest")
    least = 10.0**-test.decimals
    return np.unique(np.concatenate([usual, at - least, at, at + least]))


def _numbers(node: Node) -> Iterator[float]:
    if isinstance(node, Number):
        yield node.value
    elif isinstance(node, Call):
        for argument in node.arguments:
            yield from _numbers(argument)
