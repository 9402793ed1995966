"""Names for the array types in use."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
Flags = NDArray[np.bool_]

LONG = 20_000  # values


def by_distinct(work: Callable[[Floats], np.ndarray], values: Floats) -> np.ndarray:
    """What `work` gives for each value. In a long column whose values repeat, each distinct one is worked once."""
    if len(values) < LONG or len(np.unique(values[:LONG])) > LONG / 2:
        return work(values)
    import pandas as pd

    codes, distinct = pd.factorize(values)  # a blank's code is -1
    return work(np.append(distinct, np.nan)).take(codes)
