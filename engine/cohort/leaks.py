"""Columns that may give the outcome away."""

from collections.abc import Sequence

import numpy as np

from engine.model.arrays import Flags, Floats, Ints
from engine.model.messages import Notice, Value
from engine.model.table import Column

_MOST_ROWS = 10_000  # of each outcome
_FEW_VALUES = 20
_NEAR_PERFECT = 0.1  # mistakes, as a share of the smaller class
_SHARP_GAP = 0.4  # between the two classes' shares of blanks


def leak_notices(tests: Sequence[Column], known: Flags, positive: Flags, others: Sequence[Column] = ()) -> list[Notice]:
    """A test may follow from one of the `others`, so ignoring a column never hides those that were made from it."""
    classes = np.flatnonzero(known & ~positive), np.flatnonzero(known & positive)
    if min(map(len, classes)) < 5:
        return []
    samples = [rows[:: len(rows) // _MOST_ROWS + 1] for rows in classes]
    rows = np.concatenate(samples)
    sick = positive[rows]
    weights = np.where(sick, len(classes[1]) / len(samples[1]), len(classes[0]) / len(samples[0]))
    leaking = [test for test in tests if _predicts(test, rows, sick, weights)]
    notices = [Notice("leak", "warning", column=test.name) for test in leaking]
    names = {test.name for test in tests}
    others = [other for other in others if other.name not in names and not other.not_a_test]
    parents = leaking + [other for other in others if _predicts(other, rows, sick, weights)]
    for test in tests:
        values = test.values[rows]
        parent = next(
            (other for other in parents if test not in leaking and _recodes(values, other.values[rows])), None
        )
        if parent is not None:
            notices.append(Notice("leak", "warning", {"parent": parent.name}, test.name))
        blanks = np.isnan(values[sick]).mean(), np.isnan(values[~sick]).mean()
        spread = np.sqrt(np.isnan(values).var() * (1 / sick.sum() + 1 / (~sick).sum()))
        if abs(blanks[0] - blanks[1]) >= max(_SHARP_GAP, 3 * spread):
            shares: dict[str, Value] = {"positive": float(blanks[0]), "negative": float(blanks[1])}
            notices.append(Notice("blanks_by_outcome", "warning", shares, test.name))
    return notices


def _predicts(test: Column, rows: Ints, sick: Flags, weights: Floats) -> bool:
    """Whether a verdict for each of a few values, or else one cut-off, makes almost no mistakes."""
    distinct, codes = np.unique(test.values[rows], return_inverse=True)
    ill, well = np.bincount(codes, weights * sick), np.bincount(codes, weights * ~sick)
    allowed = _NEAR_PERFECT * min(ill.sum(), well.sum())
    if 5 * len(distinct) <= len(rows) and (test.kind != "number" or len(distinct) <= _FEW_VALUES):
        return bool(np.minimum(ill, well).sum() <= allowed)
    if test.kind != "number":
        return False
    measured = ~np.isnan(distinct)
    among_blanks = np.minimum(ill, well)[~measured].sum()
    ill, well = ill[measured], well[measured]
    if_high_is_ill = np.cumsum(ill) + well.sum() - np.cumsum(well)
    mistakes = np.minimum(if_high_is_ill, ill.sum() + well.sum() - if_high_is_ill)
    return bool(len(mistakes) and mistakes.min() + among_blanks <= allowed)


def _recodes(values: Floats, parent: Floats) -> bool:
    """Whether a column only marks some of another's few values."""
    both = ~np.isnan(values + parent)
    values, parent = values[both], parent[both]
    levels, first, codes = np.unique(parent, return_index=True, return_inverse=True)
    few = 2 < len(levels) <= min(_FEW_VALUES, len(parent) / 10)
    return few and bool((values == values[first][codes]).all() and np.ptp(values) > 0)
