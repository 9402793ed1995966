"""Held-out figures for a fit."""

from collections.abc import Collection
from dataclasses import replace

from engine.analysis.fitting import fit, staged_paths
from engine.learners.fit import Fit
from engine.learners.registry import COMPARISONS
from engine.learners.threshold import at_threshold
from engine.model.analysis import Layering, Result, Stage
from engine.model.cohort import Cohort
from engine.model.messages import Progress, part_of
from engine.model.metrics import Metrics, Paths
from engine.model.protocol import Protocol
from engine.model.study import Study
from engine.protocols.assembly import obey
from engine.scoring.pricing import follow, mean_cost, stopped_after
from engine.validation.cross import cross_validate
from engine.validation.evaluator import Evaluator

# Held-out paths are filed under a method's name, a threshold, or (penalty, whether stopped at the chosen layer).
Key = str | float | tuple[bool, bool]
HeldOut = dict[Key, Paths]


def evaluator_of(cohort: Cohort, study: Study) -> Evaluator:
    assert study.costs is not None
    return Evaluator(cohort.positive, study.costs, cohort.person, study.seed)


def held_out_paths(cohort: Cohort, study: Study, names: Collection[str], progress: Progress) -> HeldOut:
    def one_fold(training: Cohort, patients: Cohort, report: Progress) -> HeldOut:
        fitted = fit(training, study, names, part_of(report, 0, 0.99))
        scoring = part_of(report, 0.99, 0.99)
        paths: HeldOut = {}
        for name, protocol in fitted.protocols.items():
            paths[name] = staged_paths(protocol, training, patients, study, scoring)
        for layering in fitted.layerings:
            paths[layering.penalty, False] = whole = follow(layering.protocol, patients, progress=scoring)
            paths[layering.penalty, True] = stopped_after(whole, layering.chosen)
        if fitted.risk_tree:
            for threshold in _thresholds(study):
                protocol = obey(at_threshold(fitted.risk_tree, threshold, training), training)
                paths[threshold] = follow(protocol, patients, progress=scoring)
        return paths

    return cross_validate(one_fold, cohort, study.folds, study.seed, progress) if study.folds else {}


def _thresholds(study: Study) -> list[float]:
    assert study.costs is not None
    return sorted({0.01, 0.025, *(step / 20 for step in range(1, 20)), 0.99, float(study.costs.threshold)})


def threshold_curve(held_out: HeldOut, evaluator: Evaluator) -> tuple[tuple[float, float], ...]:
    tried = ((key, paths) for key, paths in held_out.items() if isinstance(key, float))
    return tuple((threshold, mean_cost(paths, evaluator.positive, evaluator.costs)) for threshold, paths in tried)


def result(
    name: str, protocol: Protocol, cohort: Cohort, study: Study, held_out: Paths | None, progress: Progress
) -> Result:
    evaluator = evaluator_of(cohort, study)
    paths = staged_paths(protocol, cohort, cohort, study, progress)
    whole = Stage(evaluator.metrics(paths), evaluator.metrics(held_out) if held_out else None)
    staged = protocol.steps and name not in COMPARISONS
    stages = (*_stages(paths, held_out, protocol.depth - 1, evaluator, progress), whole) if staged else ()
    return Result(name, protocol, paths, whole.training, held_out, whole.held_out, stages)


def results(fitted: Fit, cohort: Cohort, study: Study, held_out: HeldOut, progress: Progress) -> tuple[Result, ...]:
    return tuple(
        result(name, own, cohort, study, held_out.get(name), progress) for name, own in fitted.protocols.items()
    )


def validated_layering(
    layering: Layering, cohort: Cohort, study: Study, held_out: HeldOut, progress: Progress
) -> Layering:
    evaluator = evaluator_of(cohort, study)
    whole, chosen = held_out.get((layering.penalty, False)), held_out.get((layering.penalty, True))
    stages = _stages(
        follow(layering.protocol, cohort, progress=progress), whole, len(layering.layers), evaluator, progress
    )
    return replace(
        layering, stages=stages, held_out=evaluator.metrics(chosen) if chosen else None, held_out_paths=whole
    )


def _stages(
    training: Paths, held_out: Paths | None, layers: int, evaluator: Evaluator, progress: Progress
) -> tuple[Stage, ...]:
    def by_layer(paths: Paths) -> list[Metrics]:
        metrics: list[Metrics] = []
        for layer in range(1, layers + 1):
            progress("Working out each layer's figures", layer / layers)
            stopped = stopped_after(paths, layer)
            metrics.append(evaluator.metrics(stopped))
            if stopped is paths:
                break
        return metrics + metrics[-1:] * (layers - len(metrics))

    unseen = by_layer(held_out) if held_out else [None] * layers
    return tuple(Stage(*pair) for pair in zip(by_layer(training), unseen, strict=True))
