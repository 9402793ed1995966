"""What the recommendation's figures rest on, and how wrong that would have to be to change the answer."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from engine.analysis.fitting import evaluator_of
from engine.analysis.imputation import Scale
from engine.expressions.formula import worked_out
from engine.model.analysis import Analysis, Result
from engine.model.arrays import Flags, Ints
from engine.model.cohort import Cohort
from engine.model.messages import Notice, Progress, Value, no_progress, watched
from engine.model.metrics import Allowance, Metrics, Paths
from engine.scoring.pricing import follow, select
from engine.validation.cross import content_order
from engine.validation.floors import MANY_ESTIMATED, keeps_floors
from engine.validation.usefulness import ENOUGH_CASES

WEAKENINGS = tuple(tenths / 10 for tenths in range(1, 11))  # of the gap between positive and negative patients
FACTORS = (1.25, 1.5, 2.0, 3.0, 5.0)  # by which the disease may be commoner among the unverified
MOST_ROWS = 20_000  # on which those are tried

Worsen = Callable[[float], Cohort]  # the completed cohort, made worse by one such step


def lacking_results(paths: Paths, cohort: Cohort, tests: Iterable[str]) -> Flags:
    """The patients whose path leads to one of these tests, of which the cohort holds no result for them."""
    return reduce(np.logical_or, _lacking_by_test(paths, cohort, tests).values(), np.zeros(len(cohort), dtype=bool))


def _lacking_by_test(paths: Paths, cohort: Cohort, tests: Iterable[str]) -> dict[str, Flags]:
    ordering: dict[str, list[int]] = {name: [] for name in tests}  # the paths, of those taken, that order it
    for path in np.flatnonzero(np.bincount(paths.path)).tolist():
        for name in ordering.keys() & paths.orders[path]:
            ordering[name].append(path)
    return {
        name: np.isin(np.arange(len(paths.orders)), found)[paths.path] & np.isnan(cohort.columns[name].values)
        for name, found in ordering.items()
        if found
    }


def estimated_share(analysis: Analysis) -> float:
    """The share of one diagnosis, whichever has the largest, whose verdict rests on estimates."""
    cohort = analysis.cohort
    if cohort.weight is not None:
        return 1.0
    lacking = lacking_results(analysis.recommended.paths, cohort, cohort.estimated)
    return float((cohort.totals(lacking) / cohort.totals()).max())


def evidence_notices(analysis: Analysis, progress: Progress = no_progress) -> list[Notice]:
    """Notices of the estimates, blanks and weights behind the recommendation and its comparator."""
    cohort, other = analysis.cohort, analysis.comparator
    notices = _about_blanks("rests_on_estimates", analysis.recommended.paths, cohort, cohort.estimated)
    if other.protocol:
        code = "practice_on_estimates" if other.name == "current_practice" else "comparator_on_estimates"
        notices += _about_blanks(code, other.paths, cohort, cohort.estimated)
    if other.protocol and other.name == "current_practice":
        notices += _about_blanks("practice_as_typed", other.paths, analysis.completed, cohort.columns)
    if analysis.reviewed.estimated_share >= MANY_ESTIMATED:
        if any(notice.code == "rests_on_estimates" for notice in notices):
            protocols = (result.protocol for result in (analysis.recommended, other) if result.protocol)
            read = {measure.name for protocol in protocols for measure in protocol.measures}
            notices += _tipping_points(analysis, "estimates", WEAKENINGS, partial(_weakener, read), progress)
        if cohort.weight is not None and cohort.differential.has_normal:
            notices += _tipping_points(
                analysis, "weights", FACTORS, lambda _, cohort: partial(_with_more_cases, cohort), progress
            )
    return notices + _few_recorded(analysis)


def _tipping_points(
    analysis: Analysis,
    basis: str,
    steps: Sequence[float],
    worsener: Callable[[Cohort, Cohort], Worsen],
    progress: Progress,
) -> Iterator[Notice]:
    """The first of these steps at which the saving is gone, and the first at which a floor breaks; 0 for none."""
    rows: Ints = content_order(analysis.cohort)[:MOST_ROWS]
    recorded, completed, floors = analysis.cohort.take(rows), analysis.completed.take(rows), analysis.study.floors

    def score(result: Result, cohort: Cohort, among: Flags | None) -> Metrics:
        paths = follow(result.protocol, cohort) if result.protocol else select(result.paths, rows)
        evaluator = evaluator_of(cohort, analysis.study)
        if among is not None:
            evaluator, paths = evaluator.among(among[rows]), select(paths, among[rows])
        return evaluator.metrics(paths, Allowance(analysis.allowance(result).optimism))

    def saves(cohort: Cohort) -> bool:
        sides = analysis.recommended, analysis.comparator
        ours, theirs = (score(side, cohort, analysis.comparator.among).cost.value for side in sides)
        return ours < theirs

    def is_safe(cohort: Cohort) -> bool:
        return keeps_floors(floors, score(analysis.recommended, cohort, None))

    claims = {"saving": saves} if analysis.reviewed.differences[analysis.comparator.name].cost.value < 0 else {}
    if floors and keeps_floors(floors, analysis.recommended.metrics):
        claims["floor"] = is_safe
    normal = analysis.differential.guarded
    others = f"patients with “{normal}”" if normal else "the average patient"
    values: dict[str, Value] = {} if analysis.differential.is_two_sided else {"others": others}
    for claim, holds in claims.items():
        worsen = worsener(recorded, completed)
        point = next((step for step in watched(steps, progress) if not holds(worsen(step))), 0.0)
        yield Notice(
            "tipping_point", "info", {"basis": basis, "claim": claim, "point": point, "most": steps[-1], **values}
        )


def _weakener(read: Collection[str], recorded: Cohort, completed: Cohort) -> Worsen:
    """Moves each estimate of an ill patient by a share of the gap to the results of the well, or of all."""
    diagnosis, has_normal = completed.diagnosis, completed.differential.has_normal
    tests, estimates = [completed.columns[name] for name in completed.estimated if name in read], []
    for test in (test for test in tests if not test.formula):
        scale = Scale.of(test, test.values, diagnosis)
        scores = scale.scored(test.values)
        rows = np.flatnonzero((diagnosis >= has_normal) & np.isnan(recorded.columns[test.name].values))
        means = completed.totals(scores) / np.maximum(completed.totals(), 1)
        gaps = means[diagnosis[rows]] - (means[0] if has_normal else scores.mean())
        estimates.append((test, scale, rows, scores[rows], gaps))

    def weakened(share: float) -> Cohort:
        moved = []
        for test, scale, rows, scores, gaps in estimates:
            moved.append(replace(test, values=test.values.copy()))
            moved[-1].values[rows] = scale.nearest(scores - share * gaps)
        cohort = completed.with_results(moved)
        return cohort.with_results(worked_out(test.measure, cohort.columns) for test in tests if test.formula)

    return weakened


def _with_more_cases(completed: Cohort, factor: float) -> Cohort:
    """With each positive patient standing for so many times as many unverified ones."""
    assert completed.weight is not None
    more = np.rint(1 + factor * (completed.weight - 1))
    return replace(completed, weight=np.where(completed.positive, more, completed.weight))


def _few_recorded(analysis: Analysis) -> list[Notice]:
    """Imputing adds no cases: a test that most patients lacked is known only from those who had it."""
    cohort = analysis.cohort
    sides = {name: cohort.diagnosis == at for at, name in enumerate(cohort.differential.diagnoses)}
    recorded = [
        (count, cohort.columns[name].title, outcome)
        for name in set(analysis.protocol.tests) & set(cohort.estimated)
        for outcome, side in sides.items()
        if (count := int((~np.isnan(cohort.columns[name].values[side])).sum())) < min(side.sum() / 2, ENOUGH_CASES)
    ]
    if not recorded:
        return []
    count, test, outcome = min(recorded)
    return [Notice("few_recorded", "info", {"test": test, "outcome": outcome}, count=count)]


def _about_blanks(code: str, paths: Paths, cohort: Cohort, tests: Iterable[str]) -> list[Notice]:
    """Counts the patients who are led to one of these tests, and have no result of it."""
    lacking = {cohort.columns[name].title: rows for name, rows in _lacking_by_test(paths, cohort, tests).items()}
    if not (titles := [title for title, rows in lacking.items() if rows.any()]):
        return []
    anyone = np.logical_or.reduce(list(lacking.values()))
    share = float(np.average(anyone, weights=cohort.weight))
    values: dict[str, Value] = {
        "tests": tuple(sorted(titles, key=lambda title: (-lacking[title].sum(), title))),
        "share": share,
        "proves_nothing": True,
    }
    return [Notice(code, "warning" if share >= MANY_ESTIMATED else "info", values, count=int(anyone.sum()))]
