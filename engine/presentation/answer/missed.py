"""Missed cases: of which outcome they are, and how the list of them squares with the count."""

from collections.abc import Sequence

import numpy as np

from engine.model.analysis import Analysis
from engine.model.arrays import Flags
from engine.model.cohort import pool_small_groups
from engine.model.metrics import Paths
from engine.presentation.blocks import Block, Grid, Heading
from engine.presentation.words import counted, footing, label, listed
from engine.validation.optimism import whole


def misses(analysis: Analysis, paths: Paths) -> Flags:
    return analysis.differential.misses[paths.verdict, analysis.cohort.diagnosis]


def _count(analysis: Analysis, patients: Flags) -> int:
    weight = analysis.cohort.weight
    return round(patients.sum() if weight is None else weight[patients].sum())


def _by_value(analysis: Analysis) -> dict[tuple[str, ...], list[Flags]]:
    """The positive patients of each outcome; empty where only one value counts as positive.

    A rare outcome stands under one key with the next rarest.
    """
    if not (outcomes := analysis.reviewed.outcomes):
        return {}
    positive, person = analysis.cohort.positive, analysis.cohort.person
    values, codes = np.unique(outcomes.values[positive], return_inverse=True)
    shown = pool_small_groups(codes, None if person is None else person[positive])
    pools = (values[np.unique(codes[shown == code])] for code in np.unique(shown))
    return {tuple(map(outcomes.label, pool)): [outcomes.values == value for value in pool] for pool in pools}


def squaring_text(analysis: Analysis) -> str:
    """Why the count of missed cases is not just the number of patients that one can point to."""
    result = analysis.recommended
    count, printed = result.metrics.missed, _count(analysis, misses(analysis, result.paths))
    weighted = "" if analysis.cohort.weight is None else " Each patient counts as often as their weight says."
    said = f"The report's count of {counted(count, 'missed case')} is"
    if not result.as_printed:
        return f"{said} that of the validation's protocols; the printed one misses {printed:,} of its own patients."
    if count == printed:
        return f"{said} that of the printed protocol among its own patients.{weighted}"
    return (
        f"{said} the {printed:,} that the printed protocol misses among its own patients, corrected by "
        f"{count - printed:+,} for what validation says to expect among as many new ones.{weighted}"
    )


def fold_miss_text(unread: Sequence[str]) -> str:
    """Of a miss in validation, which read these tests that the printed protocol lacks."""
    lacking = f" It read {listed(unread, most=len(unread))}, which the printed one lacks." if unread else ""
    return f"This path is of a protocol that was learned without this patient, not of the printed one.{lacking}"


def _missed_by_value(analysis: Analysis, groups: Sequence[Flags]) -> list[int]:
    """The report's one count of missed cases, shared among groups that together hold every case.

    Each has the printed protocol's own misses. The further ones go where the folds' protocols missed more than that.
    """
    result = analysis.recommended
    printed, in_folds = (
        np.array([_count(analysis, misses(analysis, paths) & group) for group in groups], dtype=float)
        for paths in (analysis.paths(result), result.held_out_paths or result.paths)
    )
    further, room = result.metrics.missed - printed.sum(), [_count(analysis, group) for group in groups] - printed
    shares = printed if further < 0 else np.maximum(in_folds - printed, 0)
    if further > shares.sum():
        shares += (further - shares.sum()) * (room - shares) / (room - shares).sum()
    return [int(count) for count in whole(printed + further * shares / (shares.sum() or 1))]


def _missed_by_outcome(analysis: Analysis) -> dict[tuple[str, ...], list[tuple[Flags, int]]]:
    """As `_by_value`, each group with its part of the missed cases."""
    values = _by_value(analysis)
    counts = iter(
        _missed_by_value(analysis, [group for groups in values.values() for group in groups]) if values else ()
    )
    return {names: [(group, next(counts)) for group in groups] for names, groups in values.items()}


def values_missed_more(analysis: Analysis) -> list[str]:
    """The outcomes of which it misses more than the comparator, among the patients whom both decided."""
    if not analysis.differential.is_two_sided:
        counts = (side.missed_by_diagnosis for side in (analysis.compared, analysis.metrics(analysis.comparator)))
        by_diagnosis = zip(analysis.differential.diagnoses, *counts, strict=True)
        return [f"“{name}”" for name, ours, today in by_diagnosis if ours > today]
    theirs, decided = misses(analysis, analysis.paths(analysis.comparator)), analysis.comparator.among
    left_out = misses(analysis, analysis.paths(analysis.recommended)) & (False if decided is None else ~decided)
    return [
        f"{'one of ' * (len(names) > 1)}{listed([f'“{name}”' for name in names])}"
        for names, groups in _missed_by_outcome(analysis).items()
        if any(ours - _count(analysis, left_out & group) > _count(analysis, theirs & group) for group, ours in groups)
    ]


def missed_grid(analysis: Analysis) -> tuple[Block, ...]:
    """The headline's missed cases by outcome, where several outcomes count as positive."""
    if len(values := _missed_by_outcome(analysis)) < 2:
        return ()
    practice, rows = analysis.results.get("current_practice"), {}
    for names, groups in values.items():
        cases = np.any([group for group, _ in groups], axis=0)
        today = [_count(analysis, misses(analysis, practice.paths) & cases)] if practice else []
        rows[listed(names, "or")] = [_count(analysis, cases), sum(missed for _, missed in groups), *today]
    cells = (*rows.items(), ("All cases", np.sum(list(rows.values()), axis=0).tolist()))
    headings = (label(analysis.study.outcome), Heading("Cases"), Heading("Missed"))
    return (
        Grid(
            f"Missed cases by outcome, {footing(analysis)}",
            (*headings, *[Heading("Missed by current practice")] * bool(practice)),
            tuple((name, *(f"{count:,}" for count in counts)) for name, counts in cells),
            marked=len(rows),
        ),
    )
