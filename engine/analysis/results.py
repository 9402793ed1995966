"""A printed protocol's figures: on its own patients, and then with what the folds found."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from engine.analysis.fitting import HeldOut, evaluator_of, stops
from engine.learners.registry import COMPARISONS
from engine.model.analysis import Analysis, Layering, Result, Stage
from engine.model.cohort import Cohort
from engine.model.messages import Progress, no_progress
from engine.model.metrics import Allowance, Metrics, Paths
from engine.model.protocol import Protocol
from engine.model.study import Study
from engine.scoring.pricing import follow, stopped_after
from engine.validation.evaluator import Evaluator
from engine.validation.optimism import Folds, Tally, rates
from engine.validation.risks import calibration, ending_risks

STAGES = "Working out each layer's figures"

Kinds = tuple[Evaluator, Paths]  # one patient of each kind, and their evaluator


def _held_out(own: Kinds, of_folds: Kinds, allowance: Allowance) -> Metrics:
    """The protocol's own figures with the folds' optimism or, where that cannot be carried over, the folds' figures."""
    evaluator, paths = own if allowance.optimism else of_folds
    return evaluator.metrics(paths, allowance)


def agreeing(results: Sequence[Result], foremost: str) -> tuple[Result, ...]:
    """Methods that printed the very same protocol show the same figures: those of the foremost, or else the first."""
    leaders: dict[str, Result] = {}

    def like_its_leader(result: Result) -> Result:
        if result.protocol is None or not result.as_printed:
            return result
        leader = leaders.setdefault(result.protocol.identifier, result)
        stages = leader.stages if len(leader.stages) == len(result.stages) else result.stages
        return replace(result, held_out=leader.held_out, allowance=leader.allowance, stages=stages)

    found = {result.name: like_its_leader(result) for result in sorted(results, key=lambda r: r.name != foremost)}
    return tuple(found[result.name] for result in results)


@dataclass(frozen=True, eq=False)
class Scorer:
    cohort: Cohort  # completed
    study: Study
    redrawn: tuple[Cohort, ...] = ()
    _layered: dict[bool, Kinds] = field(default_factory=dict, init=False)  # by penalty; they are slow to follow

    @classmethod
    def of(cls, analysis: Analysis) -> Self:
        return cls(analysis.completed, analysis.study, analysis.redrawn)

    @cached_property
    def evaluator(self) -> Evaluator:
        return evaluator_of(self.cohort, self.study)

    def result(self, name: str, protocol: Protocol, progress: Progress = no_progress, staged: bool = True) -> Result:
        """With no held-out figures yet."""
        staged = staged and bool(protocol.steps) and name not in COMPARISONS
        if_stopped = stops(protocol, self.cohort, self.study) if staged else None
        paths, others = (
            follow(protocol, self.cohort, if_stopped, progress),
            self._others(protocol, progress, if_stopped),
        )
        kinds = self.evaluator.condensed(paths)
        whole = self._stage(*kinds, others)
        stages = (*self._stages(*kinds, others, protocol.depth - 1, progress), whole) if staged else ()
        return Result(name, protocol, paths, whole.training, stages=stages, allowance=whole.allowance)

    def layering(self, layering: Layering, progress: Progress) -> Layering:
        kinds = self.evaluator.condensed(follow(layering.protocol, self.cohort, progress=progress))
        self._layered[layering.penalty], others = kinds, self._others(layering.protocol, progress)
        return replace(layering, stages=self._stages(*kinds, others, len(layering.layers), progress))

    def validated(self, result: Result, folds: Folds | None, progress: Progress = no_progress) -> Result:
        if folds is None:
            return result
        kinds = self.evaluator.condensed(result.paths)
        whole = self._validated(Stage(result.training, None, result.allowance), kinds, folds, self.evaluator)
        earlier = self._validated_stages(result.stages[:-1], kinds, folds, progress)
        return replace(
            result,
            held_out_paths=folds.paths,
            held_out=whole.held_out,
            allowance=whole.allowance,
            stages=(*earlier, whole) if result.stages else (),
            calibration=calibration(folds, self.evaluator),
        )

    def validated_layering(self, layering: Layering, held_out: HeldOut, progress: Progress) -> Layering:
        """For a layering that this scorer gave."""
        (evaluator, paths), folds = self._layered[layering.penalty], held_out[layering.penalty, False]
        at_chosen = layering.stages[layering.chosen - 1], (evaluator, stopped_after(paths, layering.chosen))
        return replace(
            layering,
            stages=self._validated_stages(layering.stages, (evaluator, paths), folds, progress),
            held_out=self._validated(*at_chosen, held_out[layering.penalty, True], self.evaluator).held_out,
            held_out_paths=folds.paths,
        )

    def held_out(self, paths: Paths, held_out_paths: Paths, allowance: Allowance) -> Metrics:
        return _held_out((self.evaluator, paths), (self.evaluator, held_out_paths), allowance)

    def with_endings(self, result: Result) -> Result:
        if result.held_out is None or result.protocol is None:
            return result
        return replace(result, endings=ending_risks(result.protocol, self.cohort, result.held_out, self.redrawn))

    def _others(self, protocol: Protocol, progress: Progress, if_stopped: Sequence[int] | None = None) -> list[Tally]:
        """How it does in the other imputations, if it reads an estimated test."""
        copies = self.redrawn if {measure.name for measure in protocol.measures} & set(self.cohort.estimated) else ()
        return [Tally.of(follow(protocol, copy, if_stopped, progress), copy.diagnosis, copy.weight) for copy in copies]

    def _stage(self, evaluator: Evaluator, paths: Paths, others: Sequence[Tally]) -> Stage:
        allowance = Allowance()
        if count := len(others):
            found = np.array([rates(tally.sums).ravel() for tally in others])
            # Rubin's rule for a figure that is counted on one copy; a sample's variance is larger as it is smaller.
            scale = math.sqrt(2 / (count - 1) * len(self.redrawn[0]) / len(self.cohort))
            deviations = np.round((found - found.mean(axis=0)) * scale, 9)
            allowance = Allowance(imputations=tuple(map(tuple, deviations.tolist())))
        return Stage(evaluator.metrics(paths, allowance), None, allowance)

    def _stages(
        self, evaluator: Evaluator, paths: Paths, others: Sequence[Tally], layers: int, progress: Progress
    ) -> tuple[Stage, ...]:
        stages: list[Stage] = []
        for layer in range(1, layers + 1):
            progress(STAGES, layer / layers)
            stopped = stopped_after(paths, layer)
            stages.append(self._stage(evaluator, stopped, [tally.stopped_after(layer) for tally in others]))
            if stopped is paths:
                break
        return (*stages, *stages[-1:] * (layers - len(stages)))

    @staticmethod
    def _validated(stage: Stage, kinds: Kinds, folds: Folds, of_folds: Evaluator) -> Stage:
        allowance = replace(stage.allowance, optimism=folds.optimism, is_repeated=bool(folds.repeats))
        return Stage(stage.training, _held_out(kinds, (of_folds, folds.paths), allowance), allowance)

    def _validated_stages(
        self, stages: Sequence[Stage], kinds: Kinds, folds: Folds, progress: Progress
    ) -> tuple[Stage, ...]:
        if not stages:
            return ()
        (evaluator, paths), (of_folds, held_out) = kinds, self.evaluator.condensed(folds.paths)
        folds = replace(folds, paths=held_out)
        found: list[Stage] = []
        for layer, stage in enumerate(stages, 1):
            progress(STAGES, layer / len(stages))
            stopped, theirs = stopped_after(paths, layer), folds.stopped_after(layer)
            found.append(self._validated(stage, (evaluator, stopped), theirs, of_folds))
            if stopped is paths and theirs.paths is folds.paths:
                break
        return (*found, *found[-1:] * (len(stages) - len(found)))
