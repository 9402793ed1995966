"""Missed cases: of which outcome they are, and how the list of them squares with the count."""

from collections.abc import Sequence

import numpy as np

from engine.model.analysis import Analysis
from engine.model.arrays import Flags
from engine.model.cohort import pool_small_groups
from engine.model.costs import RULE_OUT
from engine.model.metrics import Paths
from engine.presentation.blocks import Block, Grid, Heading
from engine.presentation.words import counted, label, listed


def misses(analysis: Analysis, paths: Paths) -> Flags:
    return analysis.cohort.positive & (paths.verdict == RULE_OUT)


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


def values_missed_more(analysis: Analysis) -> list[str]:
    """The outcomes of which it misses more than the comparator, as printed or in validation."""
    result, theirs = analysis.recommended, misses(analysis, analysis.paths(analysis.comparator))
    decided = True if analysis.comparator.among is None else analysis.comparator.among
    ours = [misses(analysis, paths) & decided for paths in (result.paths, result.held_out_paths) if paths]

    def misses_more(among: Flags) -> bool:
        return max(_count(analysis, missed & among) for missed in ours) > _count(analysis, theirs & among)

    return [
        f"{'one of ' * (len(names) > 1)}{listed([f'“{name}”' for name in names])}"
        for names, groups in _by_value(analysis).items()
        if any(map(misses_more, groups))
    ]


def missed_grid(analysis: Analysis) -> tuple[Block, ...]:
    if len(values := _by_value(analysis)) < 2:
        return ()
    result, practice = analysis.recommended, analysis.results.get("current_practice")
    in_validation = "Missed by the protocols that were learned without these patients."
    columns = {
        Heading(
            "Missed as printed (not held out)", "Missed by the printed protocol among its own patients."
        ): result.paths,
        Heading("Missed in validation (held out)", in_validation): result.held_out_paths,
        Heading("Missed by current practice"): practice and practice.paths,
    }
    missed = {heading: misses(analysis, paths) for heading, paths in columns.items() if paths}
    cases = {listed(names, "or"): np.any(groups, axis=0) for names, groups in values.items()}
    rows = tuple(
        (name, *(f"{_count(analysis, patients & among):,}" for patients in (among, *missed.values())))
        for name, among in cases.items()
    )
    headings = (label(analysis.study.outcome), Heading("Cases"), *missed)
    return (Grid("Missed cases by outcome", headings, rows, squaring_text(analysis) if analysis.held_out else ""),)
