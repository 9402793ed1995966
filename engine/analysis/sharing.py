"""A protocol with the terms under which it was made, and nothing about any one patient."""

from dataclasses import dataclass, field

from engine.model.analysis import Analysis
from engine.model.costs import Costs, Verdict
from engine.model.metrics import EndingRisk, Metrics
from engine.model.protocol import Protocol
from engine.model.recipe import Recipe
from engine.model.tariff import Tariff


@dataclass(frozen=True)
class SharedProtocol:
    made_with: str  # the program's version
    outcome: str
    positive: tuple[str, ...]
    protocol: Protocol
    costs: Costs
    tariff: Tariff
    currency: str
    patients: int
    data_sha256: str
    held_out: Metrics | None  # None if it was edited, or fitted without folds
    endings: tuple[EndingRisk, ...] = ()
    actions: dict[Verdict, str] = field(default_factory=dict)
    recipe: Recipe | None = None


def shared_protocol(analysis: Analysis) -> SharedProtocol:
    """The analysis's recommendation, ready to save or to apply."""
    return SharedProtocol(
        made_with=analysis.version,
        outcome=analysis.study.outcome,
        positive=analysis.study.positive,
        protocol=analysis.protocol,
        costs=analysis.costs,
        tariff=analysis.cohort.tariff,
        currency=analysis.study.review.style.currency,
        patients=len(analysis.cohort),
        data_sha256=analysis.sha256,
        held_out=analysis.recommended.held_out,
        endings=analysis.recommended.endings,
        actions=analysis.study.review.actions,
        recipe=analysis.study.recipe,
    )
