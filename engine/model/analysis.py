"""Everything that a run found.

So that no page contradicts another, presentation reads:

- `Analysis.metrics(result)` for every figure. Its `counts` are the count table. How many are ruled out, referred and
  ruled in, and the money, tests and minutes, are the printed protocol's own. The errors among each are those that it
  made, plus the optimism that the folds showed. Only where `Result.as_printed` is false are they the folds' figures.
- `Reviewed.differences` and `Analysis.comparator` for savings, and `Analysis.year` for a year.
- `Analysis.counted` to count patients on a drawing, and `Result.endings` for the risk at each ending. The positives of
  `counted` at an ending are not held out, and must be labelled so.
- `Analysis.cohort` for any patient's own results: those of `completed` and `counted` may be estimates.
"""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from engine.model.arrays import Flags
from engine.model.cohort import Cohort
from engine.model.costs import Costs, Differential
from engine.model.messages import Notice
from engine.model.metrics import NO_ALLOWANCE, Allowance, Calibration, Difference, EndingRisk, Metrics, Paths
from engine.model.protocol import Origin, Protocol
from engine.model.study import Study
from engine.model.sweeps import WhatIf
from engine.model.table import Column, ReadOptions
from engine.model.versions import FEWEST_POSITIVES, Basis, Version


@dataclass(frozen=True)
class Ranked:
    """A test's place in the layer method's order."""

    test: str
    gain: float  # bits
    chi_square: float  # against the outcome
    p_value: float
    constant: bool = False
    copy_of: str = ""  # the kept test that makes it redundant…
    cramers_v: float = 0.0  # …and how closely

    @property
    def kept(self) -> bool:
        return not (self.constant or self.copy_of)


@dataclass(frozen=True)
class Layer:
    """A row of the layer method's table, on the training patients."""

    layer: int
    test: str
    alpha: float  # with more than two diagnoses, no two risks bound the deferrals, and both are 0
    beta: float
    ruled_in: int  # given any verdict but a referral or the normal one
    deferred: int
    ruled_out: int
    decision_cost: float
    test_cost: float
    balance: float


@dataclass(frozen=True)
class Stage:
    """How a protocol does if it is stopped after one of its layers."""

    training: Metrics
    held_out: Metrics | None
    allowance: Allowance = field(default=NO_ALLOWANCE, repr=False)


@dataclass(frozen=True, eq=False)
class Layering:
    """The layer method, with or without its penalty."""

    penalty: bool
    ranking: tuple[Ranked, ...]
    layers: tuple[Layer, ...]
    chosen: int  # the layer of least balance
    protocol: Protocol = field(repr=False)  # through all layers
    stages: tuple[Stage, ...] = ()  # one per layer
    held_out: Metrics | None = None  # with the layer chosen inside each fold
    held_out_paths: Paths | None = field(default=None, repr=False)  # through all layers


@dataclass(frozen=True, eq=False)
class Result:
    """One way of deciding: a method, a comparison, today's practice or the user's edit."""

    name: str
    protocol: Protocol | None = field(repr=False)  # None for decisions that were read from a column
    paths: Paths = field(repr=False)  # of all patients under `protocol`
    training: Metrics
    held_out_paths: Paths | None = field(default=None, repr=False)  # under the folds' protocols
    held_out: Metrics | None = None
    stages: tuple[Stage, ...] = ()
    endings: tuple[EndingRisk, ...] = ()  # none without validation
    calibration: tuple[Calibration, ...] = ()  # likewise; from the lowest risk to the highest
    allowance: Allowance = field(default=NO_ALLOWANCE, repr=False)
    among: Flags | None = field(default=None, repr=False)  # those whom it decided, and its figures are of; None for all
    inherited: Metrics | None = None  # the held-out figures of a protocol that it is at least as cautious as

    @property
    def is_corrected(self) -> bool:
        """Whether `held_out` comes from no folds of its own, but from the optimism of its parent."""
        return self.held_out is not None and self.held_out_paths is None

    @property
    def origin(self) -> Origin:
        return next((origin for origin in Origin if origin == self.name), Origin.LEARNED)

    @property
    def as_printed(self) -> bool:
        """False where the held-out figures are the folds': in format 1, and if it refers far more new patients."""
        return self.held_out_paths is None or self.name == "current_practice" or bool(self.allowance.optimism)

    @property
    def metrics(self) -> Metrics:
        """Held out where there are such figures."""
        return self.held_out or self.training


@dataclass(frozen=True)
class GroupMetrics:
    """The recommendation's figures on some of the patients, or on other ones."""

    label: str
    metrics: Metrics
    comparator: Metrics | None = None
    difference: Difference | None = None  # less today's practice, among those who have every result that it reads


@dataclass(frozen=True, eq=False)
class Trial:
    """The study's method, learned on the earlier patients, and the later ones on whom it is judged."""

    protocol: Protocol = field(repr=False)
    among: Flags = field(repr=False)
    imputed: tuple[Column, ...] = field(default=(), repr=False)  # of those patients, from their own results alone


@dataclass(frozen=True)
class ScenarioResult:
    name: str
    costs: Costs
    chosen_layer: int | None
    tests: tuple[str, ...]
    metrics: Metrics


@dataclass(frozen=True)
class Year:
    """The figures per patient by which a year is reckoned: at the other prevalence, if one is given."""

    metrics: dict[str, Metrics]  # by result
    difference: Difference  # the recommendation less the comparator


@dataclass(frozen=True, eq=False)
class Reviewed:
    """What follows from the study's review, without a new fit."""

    results: tuple[Result, ...] = ()  # one for each other Origin, and "current_practice", where asked for
    differences: dict[str, Difference] = field(default_factory=dict)  # the recommendation less each other result
    reweighted: tuple[GroupMetrics, ...] = ()  # by result, at the other prevalence
    subgroups: tuple[GroupMetrics, ...] = ()
    external: GroupMetrics | None = None
    notices: tuple[Notice, ...] = ()
    year: Year | None = None  # only at another prevalence; see `Analysis.year`
    unweighted: Metrics | None = None  # the recommendation's, had those with no firm diagnosis just been left out
    recorded: GroupMetrics | None = None  # likewise, on the patients whose path needed no estimated result
    outcomes: Column | None = field(default=None, repr=False)  # of the cohort, if several values count as positive
    period: tuple[str, ...] = ()  # about when the first and the last patients were seen
    compared: Metrics | None = None  # see `Analysis.compared`; None where that is of all patients
    with_results: Difference | None = None  # against today's rule, without those who lack a result that it reads
    estimated_share: float = 0.0  # of either outcome, the most whose path reads an estimate; 1 with weights
    edit_on_later: GroupMetrics | None = None  # an edit's or a version's own figures on the later patients


@dataclass(frozen=True, eq=False)
class Analysis:
    study: Study
    cohort: Cohort = field(repr=False)
    file_name: str
    sha256: str
    reading: ReadOptions  # as used
    version: str  # of the program that made it
    methods: tuple[Result, ...] = field(repr=False)  # "test_nobody" and "order_everything" included
    ids: Column | None = field(default=None, repr=False)  # the user's own id of each patient in the cohort
    layering: Layering | None = None  # None where deferring cannot pay
    other_layering: Layering | None = None  # with the other choice of penalty
    threshold_curve: tuple[tuple[float, float], ...] = ()  # (threshold, held-out cost per patient)
    later: GroupMetrics | None = None  # learned on the earlier patients, scored on the later ones
    trial: Trial | None = None  # what `later` comes from; formats 1 and 2 did not keep it
    scenarios: tuple[ScenarioResult, ...] = ()
    what_if: WhatIf | None = None
    reviewed: Reviewed = field(default_factory=Reviewed)
    notices: tuple[Notice, ...] = ()  # of the fit; see `all_notices`
    finished: bool = True  # False for the preview that is shown while validation runs
    baseline: str = "order_everything"  # the cheapest simple policy; format 1 knew no other
    imputed: tuple[Column, ...] = field(default=(), repr=False)  # the cohort's tests that have estimates in them
    redrawn: tuple[Cohort, ...] = field(default=(), repr=False)  # other imputations, of a sample if it is large

    @cached_property
    def completed(self) -> Cohort:
        """The cohort, row for row, with estimates for the results that were not ordered. All paths are of this."""
        return self.cohort.with_results(self.imputed)

    @cached_property
    def counted(self) -> Cohort:
        """`completed`, with each row as often as its weight says."""
        if (weight := self.cohort.weight) is None:
            return self.completed
        return replace(self.completed, weight=None).take(np.repeat(np.arange(len(weight)), weight.astype(np.intp)))

    @property
    def is_blind(self) -> bool:
        """Whether a kind of patient was never verified, so that no figure holds for all."""
        return any(notice.code == "never_verified" for notice in self.cohort.notices)

    @property
    def year(self) -> Year:
        metrics = {name: self.metrics(result) for name, result in self.results.items()}
        metrics[self.recommended.name] = self.compared
        return self.reviewed.year or Year(metrics, self.reviewed.differences[self.comparator.name])

    @property
    def costs(self) -> Costs:
        """The six costs of a study with two diagnoses. Those of any study are `study.verdict_costs`."""
        costs = self.study.verdict_costs.two_sided
        assert costs is not None
        return costs

    @property
    def differential(self) -> Differential:
        return self.cohort.differential

    @property
    def results(self) -> dict[str, Result]:
        return {result.name: result for result in (*self.methods, *self.reviewed.results)}

    @property
    def recommended(self) -> Result:
        """The one on show: the user's edit, else a kept version, else what was learned."""
        return self.results.get(Origin.EDITED) or self.unedited

    @property
    def unedited(self) -> Result:
        results, study = self.results, self.study
        chosen = results.get(Origin.VERSION) or results.get(Origin.PICKED_LAYER)
        return chosen or results[study.review.pick or study.method]

    @property
    def shown_version(self) -> Version | None:
        review = self.study.review
        return review.version_named(review.version) if self.recommended.origin is Origin.VERSION else None

    @property
    def protocol(self) -> Protocol:
        assert self.recommended.protocol is not None
        return self.recommended.protocol

    @property
    def comparator(self) -> Result:
        """What savings are measured against: today's practice if it is known, else the cheapest simple policy."""
        return self.results.get("current_practice") or self.results[self.baseline]

    @property
    def compared(self) -> Metrics:
        """The recommendation's figures on the same patients as the comparator's."""
        return self.reviewed.compared or self.recommended.metrics

    @property
    def held_out(self) -> bool:
        """Whether the figures on show allow for optimism; `basis` says how. Without folds they do not."""
        return self.recommended.held_out is not None

    @property
    def basis(self) -> Basis:
        return "corrected" if self.recommended.is_corrected else "held out" if self.held_out else "not held out"

    @property
    def second_file_figures(self) -> Metrics | None:
        """The recommendation's figures on the second file, if that has other patients, and cases enough to tell."""
        external, source = self.reviewed.external, self.study.review.external
        if external is None or source is None or any(n.code == "all_seen_before" for n in self.reviewed.notices):
            return None
        there = external.metrics
        if min(there.cases[at] for at in there.differential.illnesses) < FEWEST_POSITIVES:
            return None
        is_copy = there.counts == self.recommended.training.counts
        return None if is_copy or hashlib.sha256(source.data).hexdigest() == self.sha256 else there

    def metrics(self, result: Result) -> Metrics:
        """A result's figures on the same footing as the recommendation's."""
        return result.metrics if self.held_out else result.training

    def paths(self, result: Result) -> Paths:
        """The paths behind `metrics`…"""
        return (result.held_out_paths if self.held_out and not result.as_printed else None) or result.paths

    def allowance(self, result: Result) -> Allowance:
        """…and what is added to them."""
        return result.allowance if self.held_out else replace(result.allowance, optimism=())

    @property
    def all_notices(self) -> tuple[Notice, ...]:
        return (*self.cohort.notices, *self.notices, *self.reviewed.notices)
