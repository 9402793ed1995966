"""Any of a study's protocols on the same patients, at the same costs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.analysis.kept import check_scorable
from engine.analysis.results import Scorer
from engine.model.analysis import Analysis, Result
from engine.model.arrays import Ints
from engine.model.costs import VERDICTS
from engine.model.messages import InputError, Progress, no_progress
from engine.model.protocol import Protocol
from engine.model.versions import Version


@dataclass(frozen=True, eq=False)
class Side:
    name: str
    protocol: Protocol | None  # None for decisions that were read from a column
    result: Result | None  # None if it cannot be scored on these patients…
    refusal: str = ""  # …for this reason


def sides(
    analysis: Analysis, chosen: Sequence[tuple[str, Result | Version]], progress: Progress = no_progress
) -> tuple[Side, ...]:
    def side(name: str, own: Result | Version) -> Side:
        if isinstance(own, Result):
            return Side(name, own.protocol, own)
        try:
            check_scorable(own, analysis)
        except InputError as refusal:
            return Side(name, own.protocol, None, str(refusal))
        return Side(name, own.protocol, Scorer.of(analysis).result("version", own.protocol, progress, staged=False))

    return tuple(side(name, own) for name, own in chosen)


def changed_patients(results: Sequence[Result]) -> Ints:
    """Positions in the cohort of those who do not get the same verdict from all."""
    verdicts = np.array([result.paths.verdict for result in results])
    return np.flatnonzero((verdicts != verdicts[0]).any(axis=0))


def verdict_moves(analysis: Analysis, before: Result, after: Result) -> Ints:
    """Patients by [verdict before, verdict after, is positive], each row as often as its weight says."""
    cohort, shape = analysis.cohort, (len(VERDICTS), len(VERDICTS), 2)
    cells = np.ravel_multi_index((before.paths.verdict, after.paths.verdict, cohort.positive.astype(np.intp)), shape)
    return np.rint(np.bincount(cells, cohort.weight, minlength=int(np.prod(shape)))).astype(np.int64).reshape(shape)
