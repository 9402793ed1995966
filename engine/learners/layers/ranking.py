"""Ordering tests by information gain, and pruning those that repeat an earlier one."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from engine.learners.binning import Binned, entropy
from engine.model.analysis import Ranked
from engine.model.arrays import Flags, Floats
from engine.model.messages import Progress
from engine.model.study import LayerOptions

WORK_PER_CHUNK = 2_000_000_000  # multiplications between two calls of progress


def rank(tests: Sequence[Binned], positive: Flags, options: LayerOptions, progress: Progress) -> tuple[Ranked, ...]:
    from scipy.special import chdtrc

    levels = np.array([np.count_nonzero(np.bincount(test.band)) for test in tests])
    alone = [_against_outcome(test, positive) for test in tests]
    between = _chi_squares(tests, progress)
    ranking: list[Ranked] = []
    kept: list[int] = []
    for later in sorted(range(len(tests)), key=lambda test: -round(alone[test].gain, 12)):
        entry = alone[later]
        if kept and not entry.constant:
            chi_square = between[later, kept]
            cramers_v = np.sqrt(chi_square / (len(positive) * (levels[later] - 1)))
            p_value = chdtrc((levels[later] - 1) * (levels[kept] - 1), chi_square)
            copies = np.flatnonzero((p_value < options.max_p) & (cramers_v >= options.min_v - 1e-12))
            if len(copies):
                entry = replace(entry, copy_of=tests[kept[copies[0]]].test, cramers_v=float(cramers_v[copies[0]]))
        if entry.kept:
            kept.append(later)
        ranking.append(entry)
    return tuple(ranking)


def _against_outcome(test: Binned, positive: Flags) -> Ranked:
    from scipy.special import chdtrc

    counts = test.counts(positive)
    counts = counts[counts.any(axis=1)]
    if len(counts) < 2:
        return Ranked(test.test, gain=0.0, chi_square=0.0, p_value=1.0, constant=True)
    gain = (entropy(counts.sum(axis=0)) - entropy(counts).sum()) / len(positive)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(positive)
    chi_square = float(((counts - expected) ** 2 / np.maximum(expected, 1e-300)).sum())
    return Ranked(
        test.test, float(gain) if gain > 1e-12 else 0.0, chi_square, float(chdtrc(len(counts) - 1, chi_square))
    )


def _chi_squares(tests: Sequence[Binned], progress: Progress) -> Floats:
    """Chi-square between every two tests. One product of indicator columns gives all their cross tables at once."""
    starts = np.cumsum([0, *(test.bands.count + 1 for test in tests)])
    patients, width = len(tests[0].band), int(starts[-1])
    together = np.zeros((width, width), dtype=np.float32)  # exact for counts up to 16 million
    chunk = int(np.clip(WORK_PER_CHUNK // width**2, 200, 20_000))
    for first in range(0, patients, chunk):
        progress("Comparing the tests", first / patients)
        bands = np.column_stack([test.band[first : first + chunk] for test in tests]) + starts[:-1]
        indicators = np.zeros((len(bands), width), dtype=np.float32)
        np.put_along_axis(indicators, bands, 1, axis=1)
        together += indicators.T @ indicators
    sizes = np.maximum(together.diagonal(), 1).astype(float)
    by_test = [(together[a:b].astype(float) ** 2 / sizes[a:b, None]).sum(axis=0) / sizes for a, b in pairwise(starts)]
    return np.maximum(patients * (np.add.reduceat(np.array(by_test), starts[:-1], axis=1) - 1), 0)
