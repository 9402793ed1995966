"""Fitting every method on one set of patients. Validation repeats exactly this inside each fold."""

from collections.abc import Collection

from engine.learners.fit import Fit, learn
from engine.learners.registry import COMPARISONS, LAYERED
from engine.model.cohort import Cohort
from engine.model.messages import Progress
from engine.model.metrics import Paths
from engine.model.protocol import Protocol
from engine.model.study import Study
from engine.scoring.pricing import cheapest_stops, follow


def fit(cohort: Cohort, study: Study, names: Collection[str], progress: Progress) -> Fit:
    return learn(cohort, study, names, progress)


def staged_paths(protocol: Protocol, training: Cohort, patients: Cohort, study: Study, progress: Progress) -> Paths:
    """The patients' paths, with the verdicts that the training patients suggest for stopping at any earlier layer."""
    assert study.costs is not None
    stoppable = protocol.method not in (*LAYERED, *COMPARISONS)
    return follow(protocol, patients, cheapest_stops(protocol, training, study.costs) if stoppable else None, progress)
