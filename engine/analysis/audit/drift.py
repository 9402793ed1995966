"""Have the patients or an assay changed?"""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from engine.analysis.audit.baseline import FEWEST_COMPARED
from engine.model.baseline import Shares
from engine.model.table import Column

CHANCE = 0.01  # of calling any share changed when none is, shared out among them (Bonferroni)
SHIFTED, FAR_SHIFTED = 0.10, 0.20  # the least differences in a share that matter

Change = Literal["too few", "steady", "shifted", "far shifted"]


@dataclass(frozen=True)
class Shift:
    """Of one test's shares, the one that moved most surely."""

    test: str  # empty for the verdicts
    patients: int
    change: Change
    cut: float | None = None
    level: str = ""
    before: float = 0.0
    count: int = 0  # of `patients`, below the cut or with the level


def shifts(past: list[Shares], results: Mapping[str, Column]) -> tuple[Shift, ...]:
    """`results` are NaN wherever the protocol did not order the test."""
    comparisons = sum(len(own.shares) for own in past)
    sure = NormalDist().inv_cdf(1 - CHANCE / 2 / max(comparisons, 1))
    return tuple(_shift(own, results[own.test], sure) for own in past)


def _shift(past: Shares, column: Column, sure: float) -> Shift:
    patients = len(column.values) - column.missing
    if patients < FEWEST_COMPARED or not past.shares:
        return Shift(past.test, patients, "too few")
    among = [column.values < cut for cut in past.cuts]
    among += [column.values == column.levels.index(level) for level in past.levels]
    counts, before = np.array([np.count_nonzero(own) for own in among]), np.array(past.shares)
    moved = np.abs(counts / patients - before)
    pooled = (counts + before * past.patients + 0.5) / (patients + past.patients + 1)
    error = np.sqrt(pooled * (1 - pooled) * (1 / patients + 1 / past.patients))
    z = (moved - 0.5 / patients) / error  # with a continuity correction
    at = int(np.where(z > sure, moved, 0).argmax() if (z > sure).any() else moved.argmax())
    change: Change = "steady"
    if z[at] > sure and moved[at] >= SHIFTED:
        change = "far shifted" if moved[at] >= FAR_SHIFTED else "shifted"
    cut, level = (past.cuts[at], "") if past.cuts else (None, past.levels[at])
    return Shift(past.test, patients, change, cut, level, float(before[at]), int(counts[at]))
