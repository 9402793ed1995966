"""The recommendation's figures by the values of any column."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from engine.analysis.refits import cohort_column
from engine.analysis.validating import evaluator_of
from engine.model.analysis import Analysis, GroupMetrics, Result
from engine.model.arrays import Flags, Ints
from engine.model.cohort import FEWEST_SHOWN, pool_small_groups
from engine.model.messages import InputError
from engine.model.metrics import Metrics
from engine.model.protocol import Bands
from engine.model.table import Column, Table
from engine.scoring.pricing import select

MOST_SUBGROUPS = 12
OTHERS = "all others"


def subgroups(analysis: Analysis, table: Table) -> tuple[GroupMetrics, ...]:
    name, cohort = analysis.study.review.subgroup, analysis.cohort
    column = cohort.columns.get(name) or cohort_column(table, name, cohort)
    if analysis.ids and column.name == analysis.ids.name:
        raise InputError(f"“{column.name}” tells patients apart, which no report may. Choose another subgroup column.")
    evaluator = evaluator_of(cohort, analysis.study)
    group, labels = _pooled(*_grouped(column, analysis.study.cuts.get(column.name, ())), cohort.person)

    def metrics(result: Result, among: Flags) -> Metrics:
        allowance = analysis.allowance(result)
        # Fewer patients have fewer results to impute from.
        imputations = np.array(allowance.imputations) / np.sqrt(among.mean())
        allowance = replace(allowance, imputations=tuple(map(tuple, imputations.tolist())))
        return evaluator.among(among).metrics(select(analysis.paths(result), among), allowance)

    def comparator(among: Flags) -> Metrics | None:
        if analysis.comparator.among is None:
            return metrics(analysis.comparator, among)
        decided = among & analysis.comparator.among
        return metrics(analysis.comparator, decided) if decided.sum() >= FEWEST_SHOWN else None

    members = ((label, group == position) for position, label in enumerate(labels))
    return tuple(
        GroupMetrics(label, metrics(analysis.recommended, among), comparator(among))
        for label, among in members
        if among.any()
    )


def _pooled(group: Ints, labels: list[str], person: Ints | None) -> tuple[Ints, list[str]]:
    """Groups that are pooled lose their names, and join any others that have none."""
    shown = pool_small_groups(group, person)
    nameless = [*np.unique(shown[shown != group]), *(code for code, label in enumerate(labels) if label == OTHERS)]
    return np.where(np.isin(shown, nameless), len(labels), shown), [*labels, OTHERS]


def _grouped(column: Column, cuts: tuple[float, ...]) -> tuple[Ints, list[str]]:
    """A few values each make a group; more numbers or dates are cut at the user's bands or at their quartiles."""
    codes, labels = column.categories()
    if column.kind in ("number", "date") and (cuts or len(labels) > 6):
        quartiles = np.nanquantile(column.values, [0.25, 0.5, 0.75], method="lower")
        bands = Bands(tuple(np.unique(cuts or np.round(quartiles, column.decimals)).tolist()))
        edges = [column.label(cut) for cut in bands.cuts]
        between = [f"{low} to < {high}" for low, high in pairwise(edges)]
        return bands.place(column), [f"< {edges[0]}", *between, f"≥ {edges[-1]}", "missing"]
    if column.kind == "text" or len(labels) > MOST_SUBGROUPS:
        # The commonest values only: a rare one might name a patient.
        counts = np.bincount(codes[codes >= 0], minlength=len(labels))
        common = [code for code in np.argsort(-counts, kind="stable")[:MOST_SUBGROUPS] if counts[code] >= 10]
        if not common:
            raise InputError(f"No value of “{column.name}” is shared by ten patients. Choose another subgroup column.")
        group = np.full(len(labels) + 1, len(common))
        group[common], group[-1] = np.arange(len(common)), len(common) + 1
        return group[codes], [*(labels[code] for code in common), OTHERS, "missing"]
    return np.where(codes < 0, len(labels), codes), [*labels, "missing"]
