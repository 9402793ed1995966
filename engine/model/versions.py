"""Protocols that outlive the run that made them."""

from dataclasses import dataclass, field

from engine.model.baseline import Baseline
from engine.model.costs import CostMatrix, Costs, Verdict, VerdictCosts
from engine.model.messages import InputError, Notice
from engine.model.metrics import EndingRisk, Metrics
from engine.model.protocol import Protocol
from engine.model.recipe import Recipe
from engine.model.tariff import Tariff


@dataclass(frozen=True)
class Approval:
    by: str
    on: str  # an ISO date


@dataclass(frozen=True)
class SharedProtocol:
    """A protocol with the terms under which it was made, and nothing about any one patient."""

    made_with: str  # the program's version
    outcome: str
    positive: tuple[str, ...]  # with a cost matrix, every diagnosis but the normal one
    protocol: Protocol
    costs: Costs | None  # None with a cost matrix
    tariff: Tariff
    currency: str
    patients: int
    data_sha256: str
    held_out: Metrics | None  # None if it was edited, or fitted without folds
    endings: tuple[EndingRisk, ...] = ()
    actions: dict[Verdict, str] = field(default_factory=dict)
    recipe: Recipe | None = None
    baseline: Baseline | None = None  # None in format 1
    alarms: tuple[Notice, ...] = ()  # they bar its use, until they are accepted or it is approved
    approval: Approval | None = None
    patient_id: str = ""  # the name of the column that told the past patients apart
    cost_matrix: CostMatrix | None = None

    @property
    def verdict_costs(self) -> VerdictCosts:
        """Its costs, in whichever form they were given."""
        if (costs := self.cost_matrix or self.costs) is None:
            raise InputError("It has neither “costs” nor a “cost_matrix”.")
        return costs


@dataclass(frozen=True)
class Version:
    """Its rules and terms never change. Once it is approved, nor do its name and note."""

    name: str  # unique in its study
    made_on: str  # an ISO date
    shared: SharedProtocol
    note: str = ""
    approval: Approval | None = None

    @property
    def protocol(self) -> Protocol:
        return self.shared.protocol
