"""Learning the named methods from one set of patients."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from engine.learners.binning import finely_binned
from engine.learners.layers import learn_layers
from engine.learners.registry import METHODS
from engine.learners.threshold import RiskTree, at_least_cost, grow_risk_tree
from engine.model.analysis import Layering
from engine.model.cohort import Cohort
from engine.model.messages import Progress, part_of
from engine.model.protocol import Protocol
from engine.model.study import Study
from engine.model.table import name_key
from engine.protocols.assembly import cut_short, obey


@dataclass(frozen=True, eq=False)
class Fit:
    protocols: dict[str, Protocol]
    layerings: tuple[Layering, ...] = ()  # with the study's choice of penalty, then with the other
    risk_tree: RiskTree | None = None
    # By method, the cost of a missed case at which it would keep the floors unbidden; only where one binds.
    miss_costs: dict[str, float] = field(default_factory=dict)


def learn(cohort: Cohort, study: Study, names: Collection[str], progress: Progress) -> Fit:
    """The named methods, less any that needs a referral where referring cannot pay.

    All but the comparisons carry the cohort's safeguards.
    """
    wanted = [m for m in METHODS.values() if m.name in names and m.suits(study.verdict_costs)]
    study = replace(study, cuts=_cuts_by_test(study, cohort))
    protocols: dict[str, Protocol] = {}
    fit, done = Fit({}), 0.0
    for learner in dict.fromkeys(method.learner for method in wanted):
        its = [method.name for method in wanted if method.learner is learner]
        start, done = done, done + len(its) / len(wanted)
        part = learner(cohort, study, its, part_of(progress, start, min(done, 1)))
        protocols |= part.protocols
        fit = Fit(
            protocols,
            part.layerings or fit.layerings,
            part.risk_tree or fit.risk_tree,
            fit.miss_costs | part.miss_costs,
        )
    return fit


def fit_by_entropy(cohort: Cohort, study: Study, names: Collection[str], progress: Progress) -> Fit:
    """The layer method and the threshold tree, which share their bins."""
    fine = finely_binned(cohort, study, part_of(progress, 0, 0.25))
    protocols: dict[str, Protocol] = {}
    layerings: tuple[Layering, ...] = ()
    risk_tree = None
    if "layers" in names:
        layerings = learn_layers(fine, cohort, study, part_of(progress, 0.25, 0.75))
        protocols["layers"] = obey(cut_short(layerings[0].protocol, layerings[0].chosen, cohort), cohort)
    if "threshold" in names:
        risk_tree = grow_risk_tree(fine, cohort, study.max_tests, part_of(progress, 0.75, 1))
        protocols["threshold"] = obey(at_least_cost(risk_tree, study.verdict_costs, cohort), cohort)
    return Fit(protocols, layerings, risk_tree)


def _cuts_by_test(study: Study, cohort: Cohort) -> dict[str, tuple[float, ...]]:
    """The user's bands, in order and under the cohort's own names."""
    typed = {name_key(name): tuple(sorted(set(map(float, cuts)))) for name, cuts in study.cuts.items() if cuts}
    numbers = (test.name for test in cohort.tests if test.kind == "number")
    return {name: typed[name_key(name)] for name in numbers if name_key(name) in typed}
