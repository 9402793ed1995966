"""A protocol as it is shared, kept and approved, with what it promises."""

from dataclasses import dataclass, field
from typing import Literal

from engine.model.costs import CostMatrix, Costs, Verdict, VerdictCosts
from engine.model.messages import InputError, Notice
from engine.model.metrics import EndingRisk, Estimate, Metrics
from engine.model.protocol import Protocol
from engine.model.recipe import Recipe
from engine.model.tariff import Tariff

FEWEST_POSITIVES = 30  # on whom a promise of sensitivity can be made, or judged

# How the past patients looked, in coarse shares, so that an audit can tell whether new ones differ.


@dataclass(frozen=True)
class Shares:
    """A test's results, among the patients for whom the protocol orders it."""

    test: str
    patients: int  # how many independent ones the shares rest on
    shares: tuple[float, ...]  # below each cut, or with each level
    cuts: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Baseline:
    protocol: str  # the identifier of the rules that chose who had each test; for other rules it says nothing
    tests: tuple[Shares, ...]
    verdicts: Shares | None  # with the verdicts as levels
    lacking: float = 0.0  # the share of patients for whom a result on their path could not be had


# Protocols that outlive the run that made them.

# What figures rest on, from the weakest. "corrected" are a protocol's own, with the optimism of its parent.
Basis = Literal["not held out", "corrected", "second file", "held out"]


@dataclass(frozen=True)
class Promise:
    """The figures to which the audit holds a protocol."""

    figures: Metrics
    basis: Basis
    inherited: Metrics | None = None  # the held-out figures of a parent, if it is at least as cautious as that

    @property
    def safety(self) -> Metrics:
        """The figures whose sensitivities are promised."""
        return self.inherited or self.figures

    @property
    def sensitivity(self) -> Estimate | None:
        return self.safety.sensitivity

    @property
    def sensitivities(self) -> tuple[Estimate | None, ...]:
        """By diagnosis, with a cost matrix. Caution keeps no promise for the normal one."""
        first = self.figures.differential.illnesses[0]
        return *self.figures.sensitivities[:first], *self.safety.sensitivities[first:]

    def figure(self, name: str) -> Estimate | None:
        """What is promised of a field of Metrics."""
        found: Estimate | None = self.sensitivity if name == "sensitivity" else getattr(self.figures, name)
        return found


@dataclass(frozen=True)
class Approval:
    by: str
    on: str  # an ISO date
    against: str = ""  # the level of advice that it overruled, if any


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
    unknown_outcomes: tuple[str, ...] = ()  # the study's own codes for an outcome that is not known
    stated_promise: Promise | None = None  # of a protocol that has no `held_out`
    cost_matrix: CostMatrix | None = None

    @property
    def promise(self) -> Promise | None:
        return Promise(self.held_out, "held out") if self.held_out else self.stated_promise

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
    optimism: tuple[float, ...] = ()  # of its figures when it was kept, as in Allowance

    @property
    def protocol(self) -> Protocol:
        return self.shared.protocol
