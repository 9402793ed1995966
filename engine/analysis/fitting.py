"""Fitting every method on one set of patients. Validation repeats exactly this inside each fold."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from engine.learners.binning import finely_binned
from engine.learners.layers.method import learn_layers
from engine.learners.threshold import RiskTree, at_threshold, grow_risk_tree
from engine.model.analysis import Layering
from engine.model.cohort import Cohort
from engine.model.messages import Progress, part_of
from engine.model.metrics import Paths
from engine.model.protocol import Protocol
from engine.model.study import Study
from engine.model.table import name_key
from engine.protocols.assembly import cut_short, obey, untested
from engine.scoring.pricing import cheapest_stops, follow

OPTIMISED = ("best", "card", "tree")
COMPARISONS = ("order_everything", "test_nobody")
METHODS = (*OPTIMISED, "layers", "threshold", *COMPARISONS)


@dataclass(frozen=True, eq=False)
class Fit:
    protocols: dict[str, Protocol]
    layerings: tuple[Layering, ...] = ()  # with the study's choice of penalty, then with the other
    risk_tree: RiskTree | None = None


def fit(cohort: Cohort, study: Study, names: Collection[str], progress: Progress) -> Fit:
    """The named methods. The layer method is left out where deferring cannot pay."""
    # These load scikit-learn, which the window and `apply` should not wait for.
    from engine.learners.optimiser.everything import order_everything
    from engine.learners.optimiser.fit import optimise

    costs = study.costs
    assert costs is not None
    study = replace(study, cuts=_cuts_by_test(study, cohort))
    protocols = {"test_nobody": untested(cohort, costs)}
    layerings: tuple[Layering, ...] = ()
    risk_tree = None
    with_layers = "layers" in names and costs.may_refer
    if with_layers or "threshold" in names:
        fine = finely_binned(cohort, study, part_of(progress, 0, 0.05))
        if with_layers:
            layerings = learn_layers(fine, cohort, study, part_of(progress, 0.05, 0.15))
            protocols["layers"] = cut_short(layerings[0].protocol, layerings[0].chosen, cohort)
        if "threshold" in names:
            risk_tree = grow_risk_tree(fine, cohort.positive, part_of(progress, 0.15, 0.2))
            protocols["threshold"] = at_threshold(risk_tree, costs.threshold, cohort)
    if "order_everything" in names:
        protocols["order_everything"] = order_everything(cohort, study, part_of(progress, 0.2, 0.25))
    if optimised := tuple(name for name in OPTIMISED if name in names):
        protocols |= optimise(cohort, study, part_of(progress, 0.25, 1), optimised)
    lawful = {name: obey(protocols[name], cohort) for name in METHODS if name in names and name in protocols}
    return Fit(lawful, layerings, risk_tree)


def _cuts_by_test(study: Study, cohort: Cohort) -> dict[str, tuple[float, ...]]:
    """The user's bands, in order and under the cohort's own names."""
    typed = {name_key(name): tuple(sorted(set(map(float, cuts)))) for name, cuts in study.cuts.items() if cuts}
    numbers = (test.name for test in cohort.tests if test.kind == "number")
    return {name: typed[name_key(name)] for name in numbers if name_key(name) in typed}


def staged_paths(protocol: Protocol, training: Cohort, patients: Cohort, study: Study, progress: Progress) -> Paths:
    """The patients' paths, with the verdicts that the training patients suggest for stopping at any earlier layer."""
    assert study.costs is not None
    stoppable = protocol.method not in ("layers", *COMPARISONS)
    return follow(protocol, patients, cheapest_stops(protocol, training, study.costs) if stoppable else None, progress)
