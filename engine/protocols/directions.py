"""Which results of a test are the worse, and whether a protocol ever gives a milder verdict for a worse one."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from engine.expressions.syntax import COMPARISONS, Call, Node, Number, inputs_of, resolved
from engine.model.arrays import Floats, Ints
from engine.model.cohort import Cohort
from engine.model.costs import RULE_OUT
from engine.model.protocol import Protocol
from engine.model.table import Column, Direction
from engine.scoring.routing import endings

PATIENTS = 500  # real ones, and as many again with their results shuffled among them
QUANTILES = 12
MOST_CUTS = 60
CLEAR_TURN = 2.5  # standard errors by which the risk must rise again towards a test's milder end


def worse_side(test: Column, cohort: Cohort) -> Direction:
    """ "higher", "lower" or "either", for a number or an ordered category: as given, or else as these patients show."""
    if test.direction and test.direction != "any":
        return test.direction
    known = ~np.isnan(test.values)
    if not known.any():
        return "either"
    values, diagnosis = test.values[known], cohort.diagnosis[known]
    results = np.unique(values)
    sides = (np.sort(values[diagnosis == at]) for at in range(len(cohort.differential.diagnoses)))
    counts = np.array([np.diff(np.searchsorted(side, results, side="right"), prepend=0) for side in sides])
    well, ill = counts[0], counts[1:].sum(axis=0)
    trends = [_rank_trend(well, counts[illness]) for illness in cohort.differential.illnesses if illness] or [0.0]
    if min(trends) < -CLEAR_TURN and max(trends) > CLEAR_TURN:  # one illness lowers it, and another raises it
        return "either"
    sign = 1 if _rank_trend(well, ill) >= 0 else -1
    mildest = sign * results <= np.quantile(sign * values, 1 / 3)
    if sign * _rank_trend(well[mildest], ill[mildest]) < -CLEAR_TURN:
        return "either"
    return "higher" if sign > 0 else "lower"


def _rank_trend(well: Ints, ill: Ints) -> float:
    """By how many standard errors the ill rank above the well (Wilcoxon), given how many of each have each result."""
    counts = well + ill
    ranks, share = counts.cumsum() - counts / 2 - counts.sum() / 2, ill.sum() / max(counts.sum(), 1)
    return round(float(ranks @ ill / np.sqrt(share * (1 - share) * (ranks**2 @ counts) + 1e-9)), 6)


def broken_directions(protocol: Protocol, cohort: Cohort) -> tuple[str, ...]:
    """The tests with a given direction for which some patient's verdict grows milder as that result is made worse.

    All else is held fixed, derived tests included, so that a first troponin and its rise can both count.
    """
    return _broken(protocol, cohort, lambda test: test.direction not in (None, "any"))


def broken_trends(protocol: Protocol, cohort: Cohort) -> tuple[str, ...]:
    """The same for the real tests with no direction given, whose worse side these patients show clearly."""
    stepped = {step.test for step in protocol.steps}

    def has_trend(test: Column) -> bool:
        if test.direction or test.formula or test.name not in stepped or not (test.kind == "number" or test.ordered):
            return False
        known = ~np.isnan(test.values)
        results, place = np.unique(test.values[known], return_inverse=True)
        ill = cohort.positive[known]
        trend = _rank_trend(*(np.bincount(place[side], minlength=len(results)) for side in (~ill, ill)))
        return abs(trend) > CLEAR_TURN or worse_side(test, cohort) == "either"

    return _broken(protocol, cohort, has_trend)


def _broken(protocol: Protocol, cohort: Cohort, is_bound: Callable[[Column], bool]) -> tuple[str, ...]:
    read = [cohort.columns[measure.name] for measure in protocol.measures if measure.name in cohort.columns]
    swept = [test for test in read if test.missing < len(cohort) and is_bound(test)]
    if not swept:
        return ()
    patients = _patients(read, len(cohort))
    count = len(patients[read[0].name].values)
    broken = []
    for test in swept:
        values = _values(test, protocol)
        columns = {
            name: replace(column, values=np.tile(column.values, len(values))) for name, column in patients.items()
        }
        columns[test.name] = replace(test, values=np.repeat(values, count))
        verdicts = endings(_as_judged(protocol, test.name), columns, count * len(values)).verdict
        if len(protocol.differential.illnesses) > 1:  # no illness is milder than another
            verdicts = (verdicts != RULE_OUT).astype(np.int8)
        if not _runs(verdicts.reshape(len(values), count), worse_side(test, cohort)):
            broken.append(test.name)
    return tuple(broken)


def _as_judged(protocol: Protocol, test: str) -> Protocol:
    """Without its limits, and the red flags that set this test against another: a derived test in all but name."""
    guards, measures = protocol.safeguards, {measure.name: measure for measure in protocol.measures}

    def mixes(node: Node) -> bool:
        if not isinstance(node, Call) or test not in inputs_of(node):
            return False
        return len(inputs_of(node)) > 1 if node.function in COMPARISONS else any(map(mixes, node.arguments))

    rule_in_if, never_rule_out_if = (
        tuple(flag for flag in flags if not mixes(resolved(flag.text, measures)))
        for flags in (guards.rule_in_if, guards.never_rule_out_if)
    )
    guards = replace(guards, rule_in_if=rule_in_if, never_rule_out_if=never_rule_out_if, limits=())
    keeping_open = (pair for pair in guards.never_exclude_if if not mixes(resolved(pair[1].text, measures)))
    guards = replace(guards, never_exclude_if=tuple(keeping_open))
    return replace(protocol, safeguards=guards)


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
