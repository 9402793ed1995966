"""Ordering tests by information gain, and pruning those that repeat an earlier one."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from engine.learners.binning.entropy import Binned, Outcomes, entropy
from engine.model.analysis import Ranked
from engine.model.arrays import Floats
from engine.model.messages import Progress
from engine.model.study import LayerOptions

WORK_PER_CHUNK = 2_000_000_000  # multiplications between two calls of progress
WEIGHT_STEPS = 720


def rank(tests: Sequence[Binned], outcomes: Outcomes, options: LayerOptions, progress: Progress) -> tuple[Ranked, ...]:
    from scipy.special import chdtrc

    levels = np.array([np.count_nonzero(np.bincount(test.placed)) for test in tests])
    alone = [_against_outcome(test, outcomes) for test in tests]
    patients = tests[0].counts(outcomes).sum() * outcomes.worth
    between = _chi_squares(tests, outcomes, progress)
    ranking: list[Ranked] = []
    kept: list[int] = []
    for later in sorted(range(len(tests)), key=lambda test: -round(alone[test].gain, 12)):
        entry = alone[later]
        if kept and not entry.constant:
            chi_square = patients * between[later, kept]
            cramers_v = np.sqrt(chi_square / (patients * (levels[later] - 1)))
            p_value = chdtrc((levels[later] - 1) * (levels[kept] - 1), chi_square)
            copies = np.flatnonzero((p_value < options.max_p) & (cramers_v >= options.min_v - 1e-12))
            if len(copies):
                entry = replace(entry, copy_of=tests[kept[copies[0]]].name, cramers_v=float(cramers_v[copies[0]]))
        if entry.kept:
            kept.append(later)
        ranking.append(entry)
    return tuple(ranking)


def _against_outcome(test: Binned, outcomes: Outcomes) -> Ranked:
    from scipy.special import chdtrc

    counts = test.counts(outcomes) * outcomes.worth
    counts = counts[counts.any(axis=1)]
    if len(counts) < 2:
        return Ranked(test.name, gain=0.0, chi_square=0.0, p_value=1.0, constant=True)
    gain = (entropy(counts.sum(axis=0)) - entropy(counts).sum()) / counts.sum()
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    chi_square = float(((counts - expected) ** 2 / np.maximum(expected, 1e-300)).sum())
    p_value = float(chdtrc((len(counts) - 1) * (outcomes.width - 1), chi_square))
    return Ranked(test.name, float(gain) if gain > 1e-12 else 0.0, chi_square, p_value)


def _chi_squares(tests: Sequence[Binned], outcomes: Outcomes, progress: Progress) -> Floats:
    """Chi-square per patient between every two tests. One product of indicators gives all their cross tables."""
    starts = np.cumsum([0, *(test.size + 1 for test in tests)])
    patients, width = len(tests[0].placed), int(starts[-1])
    # Whole weights sum exactly, whatever the processor.
    weight = None if outcomes.weight is None else np.ceil(outcomes.weight * WEIGHT_STEPS / outcomes.weight.max())
    together = np.zeros((width, width))
    chunk = int(np.clip(WORK_PER_CHUNK // width**2, 200, 20_000))
    for first in range(0, patients, chunk):
        progress("Comparing the tests", first / patients)
        bands = np.column_stack([test.placed[first : first + chunk] for test in tests]) + starts[:-1]
        indicators = np.zeros((len(bands), width), dtype=np.float32)
        np.put_along_axis(indicators, bands, 1, axis=1)
        weighted = indicators if weight is None else indicators * weight[first : first + chunk, None].astype(np.float32)
        together += weighted.T @ indicators
    sizes = np.maximum(together.diagonal(), 1)
    by_test = [(together[a:b] ** 2 / sizes[a:b, None]).sum(axis=0) / sizes for a, b in pairwise(starts)]
    return np.maximum(np.add.reduceat(np.array(by_test), starts[:-1], axis=1) - 1, 0)
