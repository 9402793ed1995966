"""Setting up what the searches share: the patients, the tests worth a look, and the objective."""

from dataclasses import replace

import numpy as np

from engine.learners.binning.bins import log_likelihood
from engine.learners.limits import within_limit
from engine.learners.optimiser.card.ordering import by_turns
from engine.learners.optimiser.constraints import Evidence
from engine.learners.optimiser.knowledge import binding_directions, with_red_flags
from engine.learners.optimiser.objective import objective_of
from engine.learners.optimiser.patients import MISSING
from engine.learners.optimiser.preparing import prepared
from engine.learners.optimiser.risk_model.smoothing import smoothed
from engine.learners.optimiser.settings import SETTINGS
from engine.model.cohort import Cohort
from engine.model.messages import Progress, part_of
from engine.model.protocol import Protocol
from engine.model.study import Study
from engine.protocols.assembly import obey


def evidence_of(cohort: Cohort, study: Study, progress: Progress) -> Evidence:
    """Its patients have no tests if none can be of use."""
    training = prepared(cohort, study, part_of(progress, 0, 0.1))
    real = patients = training.real
    telling = np.zeros(len(real.binnings), dtype=bool)
    if real.binnings and real.cases >= 2:
        patients, telling = smoothed(training, part_of(progress, 0.1, 1))
    bare = obey(Protocol("", (), (), "rule in"), cohort)
    patients = with_red_flags(patients, training.cohort, bare)
    directions = binding_directions(training.cohort)
    binnings = (replace(own, measure=replace(own.measure, direction=directions.get(own.name))) for own in real.binnings)
    allowed = [name for name in directions if within_limit([name], cohort, study.max_tests)]
    usable = telling & np.isin([own.name for own in real.binnings], allowed)
    patients = replace(patients, binnings=tuple(binnings)).only(np.flatnonzero(usable))
    if len(patients.binnings) > SETTINGS.most_tests_searched:
        # Those that say most on their own, or most for their price.
        objective, known = objective_of(study, cohort, bare.opening, patients), patients.counts[:, :, :MISSING]
        gains = (log_likelihood(*known).sum(axis=1) - log_likelihood(*known.sum(axis=2))).round(6)
        shortlist = by_turns(gains, objective.next_after(()) + objective.line_penalty)
        patients = patients.only(np.sort(shortlist[: SETTINGS.most_tests_searched]))
    real = replace(patients.take(np.arange(len(real))), shares=real.shares)
    return Evidence(study.floors, patients, real, objective_of(study, cohort, bare.opening, patients))
