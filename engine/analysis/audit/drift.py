"""Have the patients or an assay changed?"""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from engine.analysis.audit.baseline import FEWEST_COMPARED
from engine.model.arrays import Ints
from engine.model.cohort import count_people
from engine.model.table import Column
from engine.model.versions import Shares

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
    now: float = 0.0  # the share of results below the cut, or with the level
    fewer: int = 0  # the patients on the smaller side of it


def shifts(past: list[Shares], results: Mapping[str, Column], person: Ints | None = None) -> tuple[Shift, ...]:
    """How each test's shares have moved. `results` are NaN wherever the protocol did not order the test."""
    comparisons = sum(len(test.shares) for test in past)
    sure = NormalDist().inv_cdf(1 - CHANCE / 2 / max(comparisons, 1))
    return tuple(_shift(test, results[test.test], person, sure) for test in past)


def _shift(past: Shares, column: Column, person: Ints | None, sure: float) -> Shift:
    known = ~np.isnan(column.values)
    people, rows = count_people(known, person), int(known.sum())
    if people < FEWEST_COMPARED or not past.shares:
        return Shift(past.test, people, "too few")
    patients = rows if person is None else rows**2 / (np.bincount(person[known]) ** 2).sum()  # Kish's effective number
    among = [column.values < cut for cut in past.cuts]
    among += [column.values == column.levels.index(level) for level in past.levels]
    now, before = np.array([np.count_nonzero(flags) for flags in among]) / rows, np.array(past.shares)
    moved = np.abs(now - before)
    pooled = (now * patients + before * past.patients + 0.5) / (patients + past.patients + 1)
    error = np.sqrt(pooled * (1 - pooled) * (1 / patients + 1 / past.patients))
    z = (moved - 0.5 / patients) / error  # with a continuity correction
    at = int(np.where(z > sure, moved, 0).argmax() if (z > sure).any() else moved.argmax())
    change: Change = "steady"
    if z[at] > sure and moved[at] >= SHIFTED:
        change = "far shifted" if moved[at] >= FAR_SHIFTED else "shifted"
    cut, level = (past.cuts[at], "") if past.cuts else (None, past.levels[at])
    fewer = min(count_people(side, person) for side in (among[at], known & ~among[at]))
    return Shift(past.test, people, change, cut, level, float(before[at]), float(now[at]), fewer)
