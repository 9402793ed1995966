"""95% intervals: exact ones for shares, and a bootstrap over patients for means."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from engine.model.arrays import Flags, Floats, Ints
from engine.model.metrics import Estimate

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


def alike(*columns: Floats | Ints | Flags) -> tuple[Ints, Ints]:
    """Each row's kind, equal where all columns are, and one row of each kind."""
    kind = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        codes, distinct = pd.factorize(column, sort=True)
        kind = pd.factorize(kind * len(distinct) + codes, sort=True)[0] if kind.any() else codes
    example = np.empty(kind.max(initial=-1) + 1, dtype=np.int64)
    example[kind] = np.arange(len(kind))
    return kind, example


def resampled_sums(columns: Sequence[Floats | Flags], seed: int, times: Ints | None = None) -> Floats:
    """Sums by [column, resample], the observed ones first. Each row stands for one patient, or for `times` alike.

    Patients take few distinct sets of values, so drawing how many of each there are costs the same for any cohort.
    """
    kind, example = alike(*columns)
    counts = np.bincount(kind, times)
    drawn = np.random.default_rng(seed).multinomial(int(counts.sum()), counts / counts.sum(), size=RESAMPLES)
    return np.array([column[example] for column in columns], dtype=float) @ np.vstack([counts, drawn]).T


def estimate(resampled: Floats) -> Estimate:
    """From a statistic's observed value followed by its resampled ones."""
    low, high = np.nanquantile(resampled, [TAIL, 1 - TAIL])
    return Estimate(float(resampled[0]), float(low), float(high))
