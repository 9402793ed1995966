"""Clinical knowledge in the searches' terms: which rows the red flags catch, and which way each test must run."""

from dataclasses import replace

import numpy as np

from engine.expressions.formula import worked_out
from engine.learners.optimiser.patients import UNDECIDED, WIDTH, Patients, RedFlags
from engine.model.arrays import Ints
from engine.model.cohort import Cohort
from engine.model.costs import REFER
from engine.model.protocol import Protocol
from engine.model.table import Column, Direction
from engine.scoring.decision_table import BY_STEPS
from engine.scoring.routing import endings

ROWS_SWEPT, VALUES_SWEPT = 200, 12


def with_red_flags(patients: Patients, cohort: Cohort, bare: Protocol) -> Patients:
    """The patients with what the red flags force or forbid for each row.

    The first rows are the cohort's own. `bare` has the safeguards and the opening rounds.
    """
    if not bare.safeguards.red_flags:
        return patients
    position = {binning.name: test for test, binning in enumerate(patients.binnings)}
    columns = {}
    for name in bare.safeguards.tests:
        bins = patients.bins[position[name]] if name in position else np.zeros(len(patients), dtype=np.uint8)
        columns[name] = cohort.columns[name].take(_donors(bins, len(cohort)))
    bare = replace(bare, safeguards=replace(bare.safeguards, only_if=None))  # past patients are all eligible
    ended = [endings(replace(bare, start=verdict), columns, len(patients)) for verdict in bare.differential.verdicts]
    overruled, referring = np.array([ending.reason != BY_STEPS for ending in ended]), ended[REFER]
    verdict = np.where(overruled[REFER], referring.verdict, UNDECIDED)
    return replace(patients, flags=RedFlags(verdict, referring.opened, overruled & ~overruled[REFER]))


def _donors(bins: Ints, real: int) -> Ints:
    """For each row, a real one in the same bin: a flag reads exact results, and a synthetic row has only bins."""
    sizes = np.bincount(bins[:real], minlength=WIDTH)
    by_bin, others = np.argsort(bins[:real], kind="stable"), bins[real:]
    drawn = np.random.default_rng(0).integers(sizes[others])
    return np.append(np.arange(real), by_bin[(np.cumsum(sizes) - sizes)[others] + drawn])


def binding_directions(cohort: Cohort) -> dict[str, Direction | None]:
    """By test, the direction that binds the searches: the given one, or else the one that all its inputs imply.

    A test with two results, such as a yes or no, may count either way. So may any, if no diagnosis is normal.
    """
    directions: dict[str, Direction | None] = {}
    for test in cohort.tests:
        ways = {way for name in test.inputs for way in _implied(test, cohort.columns[name], cohort)}
        inherited = ways.pop() if len(ways) == 1 else None
        is_free = not cohort.differential.has_normal or len(np.unique(test.values[~np.isnan(test.values)])) <= 2
        directions[test.name] = test.direction or inherited or ("any" if is_free else None)
    return directions


def _implied(test: Column, source: Column, cohort: Cohort) -> set[Direction]:
    """The ways in which a derived test moves as one of its inputs grows worse; both if that has no one worse end."""
    known = np.unique(source.values[~np.isnan(source.values)])
    if len(known) < 2:
        return set()
    values = known[np.linspace(0, len(known) - 1, VALUES_SWEPT).astype(np.intp)]
    rows = np.arange(0, len(cohort), len(cohort) // ROWS_SWEPT + 1)
    columns = {name: cohort.columns[name].take(np.tile(rows, len(values))) for name in test.inputs}
    columns[source.name] = replace(source, values=values.repeat(len(rows)))
    change = np.diff(worked_out(test.measure, columns).values.reshape(len(values), -1), axis=0)
    worse = {"higher": (1,), "lower": (-1,)}.get(str(source.direction), (1, -1))
    ways: dict[Direction, int] = {"higher": 1, "lower": -1}
    return {way for way, sign in ways.items() if any((sign * step * change > 0).any() for step in worse)}
