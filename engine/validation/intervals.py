"""95% intervals: exact ones for shares, and ones that follow the skew for means."""

import math
from dataclasses import astuple

import numpy as np
import pandas as pd

from engine.model.arrays import Flags, Floats, Ints
from engine.model.metrics import Estimate

TAIL = 0.025
Z = 1.959963984540054


def tidy(value: float) -> float:
    """Without the last digits, which hang on the order of a sum."""
    return float(f"{value:.12g}") + 0.0


def share(count: float, of: float) -> Estimate | None:
    """A share with its Clopper–Pearson interval; None if there is nobody to take it of."""
    return share_among(count / of, of) if of else None


def share_among(value: float, patients: float) -> Estimate:
    """The number of patients may be an effective one, as in Korn and Graubard (1998)."""
    from scipy.special import betaincinv

    value = tidy(min(max(value, 0), 1))
    count = value * patients
    low = betaincinv(count, patients - count + 1, TAIL) if value > 0 else 0.0
    high = betaincinv(count + 1, patients - count, 1 - TAIL) if value < 1 else 1.0
    return Estimate(value, tidy(low), tidy(high))


def widened_share(value: float, patients: float, variance: float) -> Estimate:
    """As if from so many fewer patients that this further variance is taken in."""
    unsure = min(math.sqrt(variance), 0.5)  # a share that near 0 or 1 might as well be this far from it
    spread = max(share_spread(value, patients), unsure * (1 - unsure))
    return share_among(value, 1 / (1 / patients + variance / spread))


def reweighted_share(found: Estimate, ratio: float) -> Estimate:
    """The share with its interval, if each patient in it counted for `ratio` of the others."""
    return (
        Estimate(*(tidy(ratio * part / (ratio * part + 1 - part)) for part in astuple(found))) if ratio != 1 else found
    )


def share_spread(value: float, patients: float) -> float:
    """One patient's variance, kept from zero by Jeffreys' half a patient on each side."""
    smoothed = (value * patients + 0.5) / (patients + 1)
    return smoothed * (1 - smoothed)


def mean(value: float, variance: float, step: float, least: float = -math.inf) -> Estimate:
    """A few dear mistakes make a mean's variance grow with it, so the interval leans as a Poisson count's does.

    The lean is the Cornish–Fisher term of a studentised mean (Hall 1992). `step` is the third moment over the second:
    for a count, what one more event adds.
    """
    lean = (2 * Z**2 + 1) / 6 * step
    reach = math.sqrt(Z**2 * variance + lean**2)
    return Estimate(tidy(value), tidy(max(value + lean - reach, least)), tidy(value + lean + reach))


def alike(*columns: Floats | Ints | Flags) -> tuple[Ints, Ints]:
    """Each row's kind, equal where all columns are, and one row of each kind."""
    kind = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        codes, distinct = pd.factorize(column, sort=True)
        kind = pd.factorize(kind * len(distinct) + codes, sort=True)[0] if kind.any() else codes
    example = np.empty(kind.max(initial=-1) + 1, dtype=np.int64)
    example[kind] = np.arange(len(kind))
    return kind, example
