"""95% intervals: exact ones for shares, and a bootstrap over patients for means."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from engine.model.arrays import Flags, Floats, Ints
from engine.model.figures import Estimate

RESAMPLES = 1000
TAIL = 0.025


def share(count: int, of: int) -> Estimate | None:
    """A share with its Clopper–Pearson interval; None if there is nobody to take it of."""
    from scipy.special import betaincinv

    if not of:
        return None
    low = betaincinv(count, of - count + 1, TAIL) if count else 0.0
    high = betaincinv(count + 1, of - count, 1 - TAIL) if count < of else 1.0
    return Estimate(float(count / of), float(low), float(high))


def resampled_sums(columns: Sequence[Floats | Flags], person: Ints | None, seed: int) -> Floats:
    """Sums by [column, resample], the observed ones first. A patient's rows are drawn together.

    Patients take few distinct sets of values, so drawing how many of each there are costs the same for any cohort.
    """
    if person is not None:
        person = pd.factorize(person)[0]
        columns = [np.bincount(person, weights=column).astype(float) for column in columns]
    kind = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        codes, distinct = pd.factorize(column, sort=True)
        kind = pd.factorize(kind * len(distinct) + codes, sort=True)[0]
    counts = np.bincount(kind)
    example = np.empty(len(counts), dtype=np.int64)
    example[kind] = np.arange(len(kind))
    drawn = np.random.default_rng(seed).multinomial(len(kind), counts / len(kind), size=RESAMPLES)
    return np.array([column[example] for column in columns], dtype=float) @ np.vstack([counts, drawn]).T


def estimate(resampled: Floats) -> Estimate:
    """From a statistic's observed value followed by its resampled ones."""
    low, high = np.nanquantile(resampled, [TAIL, 1 - TAIL])
    return Estimate(float(resampled[0]), float(low), float(high))
