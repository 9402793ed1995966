"""Every method that can be learned. The window reads this before scikit-learn loads, so learners are imported late."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from engine.model.costs import TWO_SIDES
from engine.model.study import METHOD_CHOICES

if TYPE_CHECKING:
    from engine.learners.fit import Fit
    from engine.model.cohort import Cohort
    from engine.model.costs import VerdictCosts
    from engine.model.messages import Progress
    from engine.model.study import Study

    Learner = Callable[[Cohort, Study, Collection[str], Progress], Fit]


@dataclass(frozen=True)
class Method:
    name: str
    title: str
    learner: Learner  # methods that share one are learned in one call, which is told their names
    description: str = ""
    searches_for_cost: bool = False
    needs_referral: bool = False
    variant: bool = False  # of the best protocol, at about the same cost; that very one where none improves on it
    layered: bool = False  # it stops at a chosen layer, and refers whoever is undecided by then

    @property
    def is_comparison(self) -> bool:
        return self.name not in METHOD_CHOICES

    def suits(self, costs: VerdictCosts) -> bool:
        """Whether it can be learned at these costs."""
        return costs.may_refer or not self.needs_referral


def _as_two_sides(cohort: Cohort, study: Study) -> tuple[Cohort, Study]:
    """A study of two named diagnoses, with its second as positive. Any other study stays as it is."""
    if study.cost_matrix is None or study.verdict_costs.two_sided is None:
        return cohort, study
    floors = study.floors
    for name, limit in floors.min_sensitivity_of:
        floor = ("min_specificity", "min_sensitivity")[cohort.differential.diagnosis_named(name)]
        floors = replace(floors, min_sensitivity_of=(), **{floor: max(limit, getattr(floors, floor) or 0)})
    study = replace(study, costs=study.verdict_costs.two_sided, cost_matrix=None, floors=floors)
    return replace(cohort, differential=TWO_SIDES), study


def _optimiser(cohort: Cohort, study: Study, names: Collection[str], progress: Progress) -> Fit:
    from engine.learners.optimiser.fit import fit_optimiser

    fit = fit_optimiser(*_as_two_sides(cohort, study), names, progress)
    distinct = {id(protocol): protocol for protocol in fit.protocols.values()}
    named = {key: protocol.renamed(cohort.differential) for key, protocol in distinct.items()}
    return replace(fit, protocols={name: named[id(protocol)] for name, protocol in fit.protocols.items()})


def _by_entropy(cohort: Cohort, study: Study, names: Collection[str], progress: Progress) -> Fit:
    from engine.learners.fit import fit_by_entropy

    return fit_by_entropy(cohort, study, names, progress)


def _order_everything(cohort: Cohort, study: Study, names: Collection[str], progress: Progress) -> Fit:
    from engine.learners.fit import Fit
    from engine.learners.optimiser.everything import order_everything, order_everything_in_columns
    from engine.protocols.assembly import ordered_at_once

    if study.verdict_costs.two_sided:
        card = order_everything(*_as_two_sides(cohort, study), progress).renamed(cohort.differential)
    else:
        card = order_everything_in_columns(cohort, study, progress)
    return Fit({"order_everything": ordered_at_once(card, cohort)})


def _test_nobody(cohort: Cohort, study: Study, names: Collection[str], progress: Progress) -> Fit:
    from engine.learners.fit import Fit
    from engine.protocols.assembly import untested

    return Fit({"test_nobody": untested(cohort, study.verdict_costs)})


_ALL = (
    Method(
        "best",
        "Best",
        _optimiser,
        "A points card, a tree and testing nobody were compared on the training patients alone, and the cheapest "
        "was kept, or the simpler on a near tie.",
        searches_for_cost=True,
    ),
    Method(
        "card",
        "Points card",
        _optimiser,
        "A points card was searched for the least cost per patient, prices included.",
        searches_for_cost=True,
    ),
    Method(
        "tree",
        "Tree",
        _optimiser,
        "A tree of tests was searched for the least cost per patient, prices included.",
        searches_for_cost=True,
    ),
    *(
        Method(
            name,
            name.capitalize(),
            _optimiser,
            f"Of the cards and trees that cost about as little as the cheapest, the one {merit} was kept.",
            searches_for_cost=True,
            variant=True,
        )
        for name, merit in (
            ("simplest", "with the fewest lines"),
            ("safest", "that misses the fewest cases"),
            ("quickest", "that decides soonest"),
        )
    ),
    Method(
        "layers",
        "Layer method",
        _by_entropy,
        "The layer method ranked the tests by information gain, and stopped at the layer that best balances "
        "test cost against decision cost.",
        needs_referral=True,
        layered=True,
    ),
    Method(
        "threshold",
        "Threshold moving",
        _by_entropy,
        "A shallow decision tree was grown, and its leaves were decided by the threshold the costs imply.",
    ),
    Method("order_everything", "Order everything", _order_everything),
    Method("test_nobody", "Test nobody", _test_nobody),
)

METHODS = {method.name: method for method in _ALL}
CHOICES = tuple(METHOD_CHOICES)
COMPARISONS = tuple(method.name for method in _ALL if method.is_comparison)
LAYERED = tuple(method.name for method in _ALL if method.layered)
VARIANTS = tuple(method.name for method in _ALL if method.variant)
SEARCHED = tuple(method.name for method in _ALL if method.searches_for_cost)
