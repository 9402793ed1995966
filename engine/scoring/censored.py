"""A result such as `<20` is no usable result at a step whose cut-off lies within its span."""

import numpy as np

from engine.expressions.spans import Censored
from engine.model.arrays import Flags, Ints
from engine.model.protocol import Step
from engine.model.table import Column


def telling_cuts(step: Step) -> list[int]:
    """The positions of the cut-offs that change the points or the route."""
    effects = step.points or step.routes
    return [at for at in range(len(step.bands.cuts)) if effects[at] != effects[at + 1]]


def straddles(step: Step, column: Censored, patients: Ints | slice = slice(None)) -> Flags:
    low, high, edges = column.low[patients], column.high[patients], step.bands.edges[telling_cuts(step)]
    apart = np.searchsorted(edges, low, side="right") != np.searchsorted(edges, high, side="right")
    return (apart | np.isnan(low + high)) & ~np.isnan(column.values[patients])


def usable_bands(step: Step, column: Column, patients: Ints | slice = slice(None)) -> Ints:
    bands = step.bands.place(column, patients)
    if isinstance(column, Censored):
        bands[straddles(step, column, patients)] = step.bands.count
    return bands
