"""A study of several diagnoses as it is typed: two figures for each diagnosis, and the matrix that follows from them.

A cell follows the figures for as long as it is blank or holds what they propose.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from engine.cohort.outcome import known_outcomes
from engine.cohort.roles import propose_normal, propose_positive
from engine.model.costs import MOST_DIAGNOSES, OR, TWO_SIDES, CostMatrix, Differential
from engine.model.messages import InputError
from engine.model.study import Study
from engine.model.table import Column, matching, number_text

PROPOSED_SHARE = 0.25  # what a referral is proposed to cost, of what the mistake costs beyond the right verdict
BLANK = math.nan  # always this one object, so that two matrices with the same blanks are equal
MISS, FALSE_ALARM = range(2)
Figures = dict[str, tuple[float, float]]  # by diagnosis, its miss and its false alarm
Cells = Mapping[tuple[str, str], float]  # by verdict and diagnosis


def matrix_of(study: Study) -> CostMatrix:
    """The study's matrix with its normal diagnosis, as the matrix spells it. Empty for a study of two sides."""
    matrix = study.cost_matrix or CostMatrix((), (), ())
    return replace(matrix, normal=matching(study.normal or matrix.normal, matrix.diagnoses) or "")


def with_matrix(study: Study, matrix: CostMatrix) -> Study:
    """The study with this matrix and its normal diagnosis, less the floors of diagnoses that it lacks."""
    floors = tuple(floor for floor in study.floors.min_sensitivity_of if matching(floor[0], matrix.diagnoses))
    return replace(
        study,
        cost_matrix=replace(matrix, normal="") if matrix.diagnoses else None,
        normal=matrix.normal,
        floors=replace(study.floors, min_sensitivity_of=floors),
    )


def illnesses_of(study: Study) -> tuple[str, ...]:
    """The matrix's diagnoses, but for the normal one."""
    matrix = matrix_of(study)
    return tuple(name for name in matrix.diagnoses if name != matrix.normal)


def with_sound_costs(study: Study) -> Study:
    """The study with 1 for each mistake in its matrix and without faulty rows, for work that needs only the names."""
    matrix = matrix_of(study)
    rows: dict[frozenset[str], str] = {}
    for verdict in (*matrix.diagnoses, "refer", *matrix.verdicts):
        if left_open := _left_open(matrix, verdict):
            rows.setdefault(frozenset(left_open), verdict)
    cells = tuple(tuple(float(name not in left_open) for name in matrix.diagnoses) for left_open in rows)
    return with_matrix(study, CostMatrix(matrix.diagnoses, tuple(rows.values()), cells, matrix.normal))


def differential_of(study: Study) -> Differential:
    """Its diagnoses and verdicts, even while its costs are incomplete. Two sides if the very names are at fault."""
    with suppress(InputError):
        return with_sound_costs(study).differential
    return TWO_SIDES


# Between two sides and several diagnoses.


def may_be_several(outcomes: Sequence[str]) -> bool:
    """Whether an outcome with these values can be studied as several diagnoses."""
    return 2 < len(outcomes) <= MOST_DIAGNOSES


def as_several(study: Study, outcome: Column) -> Study:
    """The study with a diagnosis for each value of its outcome. Costs that it has for any of them are kept."""
    old, names = matrix_of(study), known_outcomes(outcome)
    names = tuple(matching(name, old.diagnoses) or name for name in names)
    normal = old.normal if old.normal in names else matching(propose_normal(outcome), names) or ""
    names = tuple(sorted(names, key=lambda name: name != normal))
    new = CostMatrix(names, (), (), normal)
    singles = {left_open[0]: verdict for verdict in old.verdicts if len(left_open := _left_open(old, verdict)) == 1}
    others = [each for each in old.verdicts if len(_left_open(new, each)) > 1] if old.diagnoses else ["refer"]
    new = replace(new, verdicts=(*(singles.get(name, name) for name in names), *others))
    study = replace(study, positive=(), costs=None, implied=(), scenarios=())
    # No one illness is ruled in any more, but such a patient must still not be sent home.
    study = replace(study, rule_in_if=(), never_rule_out_if=(*study.never_rule_out_if, *study.rule_in_if))
    return with_matrix(study, _filled_in(new, _cells(old), _figures(old)))


def as_two_sides(study: Study, outcome: Column | None) -> Study:
    """The study without its matrix. A red flag for any diagnosis then forbids a rule-out."""
    flags = dict.fromkeys((*study.never_rule_out_if, *(condition for _, condition in study.never_exclude_if)))
    positive = propose_positive(outcome) if outcome is not None else ()
    study = replace(study, positive=positive, never_rule_out_if=tuple(flags), never_exclude_if=())
    return with_matrix(study, CostMatrix((), (), ()))


def with_normal(study: Study, normal: str) -> Study:
    """The study with this as its normal diagnosis, or with "" none. No cell that has a cost changes."""
    matrix = matrix_of(study)
    return with_matrix(study, _filled_in(replace(matrix, normal=normal), _cells(matrix), _figures(matrix)))


def with_imported(study: Study, imported: CostMatrix) -> Study:
    """The study with a matrix from a file. It keeps its normal diagnosis if the matrix has it."""
    normal = matching(study.normal, imported.diagnoses) or ""
    return with_matrix(study, replace(imported, normal=normal))


# The two figures, and the cells that follow them.


def _left_open(matrix: CostMatrix, verdict: str) -> tuple[str, ...]:
    """The diagnoses that a typed verdict names; none if it names one that the matrix lacks."""
    if matching(verdict, ("refer",)):
        return matrix.diagnoses
    named = [matching(part, matrix.diagnoses) or "" for part in verdict.split(OR.strip())]
    return tuple(dict.fromkeys(named)) if all(named) else ()


def _cells(matrix: CostMatrix) -> Cells:
    rows = zip(matrix.verdicts, matrix.cells, strict=False)
    cells = (
        ((verdict, name), cost) for verdict, row in rows for name, cost in zip(matrix.diagnoses, row, strict=False)
    )
    return {place: cost for place, cost in cells if not math.isnan(cost)}


def _place_of(matrix: CostMatrix, name: str, figure: int) -> tuple[str, str]:
    """The cell that holds a figure, given a normal diagnosis."""
    named, truth = (matrix.normal, name) if figure == MISS else (name, matrix.normal)
    return next((each for each in matrix.verdicts if _left_open(matrix, each) == (named,)), named), truth


def _figures(matrix: CostMatrix, cells: Cells | None = None) -> Figures:
    """From the normal row and column, of the matrix or else of `cells`. Without a normal diagnosis, as stored."""
    if not matrix.normal:
        return dict(zip(matrix.diagnoses, matrix.figures, strict=False))
    cells = _cells(matrix) if cells is None else cells
    figures = {
        name: (cells.get(_place_of(matrix, name, MISS), BLANK), cells.get(_place_of(matrix, name, FALSE_ALARM), BLANK))
        for name in matrix.diagnoses
    }
    return figures | {matrix.normal: (0.0, 0.0)}


def _proposals(matrix: CostMatrix, figures: Figures) -> Cells:
    """Each cell whose figures are known: the false alarms of what the verdict names wrongly, and any miss.

    A referral, or a group that leaves health open, decides nothing and so costs a share of the dearest mistake.
    """
    proposals = {}
    for verdict in matrix.verdicts:
        left_open = _left_open(matrix, verdict)
        defers = len(left_open) > 1 and (matrix.normal in left_open or len(left_open) == len(matrix.diagnoses))
        for name in matrix.diagnoses if left_open else ():
            miss = figures.get(name, (BLANK, BLANK))[MISS]
            alarms = [figures.get(other, (BLANK, BLANK))[FALSE_ALARM] for other in left_open if other != name]
            if not defers:
                cost = sum(alarms) + (0 if name in left_open else miss)
            elif name in left_open and name != matrix.normal:
                cost = PROPOSED_SHARE * miss
            else:
                cost = PROPOSED_SHARE * (BLANK if math.isnan(sum(alarms)) else max(alarms)) + miss
            if not math.isnan(cost):
                proposals[verdict, name] = float(number_text(cost))
    return proposals


def _filled_in(matrix: CostMatrix, cells: Cells, figures: Figures) -> CostMatrix:
    """The matrix with these cells, and proposals in the rest. `figures` count only without a normal diagnosis."""
    stored = tuple(figures.get(name, (BLANK, BLANK)) for name in matrix.diagnoses)
    matrix = replace(matrix, figures=() if matrix.normal else stored)
    cells = {**_proposals(matrix, _figures(matrix, cells)), **cells}
    rows = tuple(tuple(cells.get((verdict, name), BLANK) for name in matrix.diagnoses) for verdict in matrix.verdicts)
    return replace(matrix, cells=rows)


def set_by_hand(matrix: CostMatrix) -> Cells:
    """The cells that do not follow the figures."""
    proposals = _proposals(matrix, _figures(matrix))
    return {place: cost for place, cost in _cells(matrix).items() if cost != proposals.get(place)}


def _with_cells(matrix: CostMatrix, typed: Cells, figures: Figures | None = None) -> CostMatrix:
    """The matrix with typed cells or other figures, which the cells that were not set by hand follow."""
    held = {_place_of(matrix, name, figure) for name in matrix.diagnoses for figure in (MISS, FALSE_ALARM)}
    kept = {place: cost for place, cost in _cells(matrix).items() if matrix.normal and place in held}
    cells = {place: cost for place, cost in {**kept, **set_by_hand(matrix), **typed}.items() if not math.isnan(cost)}
    return _filled_in(matrix, cells, figures or _figures(matrix))


def figure_of(study: Study, name: str, figure: int) -> float | None:
    """The cost of a MISS or a FALSE_ALARM of one diagnosis, or None while it is blank."""
    cost = _figures(matrix_of(study)).get(name, (BLANK, BLANK))[figure]
    return None if math.isnan(cost) else cost


def with_figure(study: Study, cost: float | None, name: str, figure: int) -> Study:
    """The study with the cost of a MISS or a FALSE_ALARM of one diagnosis, and the cells that follow it."""
    matrix, cost = matrix_of(study), BLANK if cost is None else cost
    if matrix.normal:
        return with_matrix(study, _with_cells(matrix, {_place_of(matrix, name, figure): cost}))
    figures = _figures(matrix)
    miss, alarm = figures.get(name, (BLANK, BLANK))
    return with_matrix(
        study, _with_cells(matrix, {}, figures | {name: (cost, alarm) if figure == MISS else (miss, cost)})
    )


def refers(study: Study) -> bool:
    """Whether the study's matrix has a row for a referral."""
    return matrix_of(study).prices_referral


def with_referral(study: Study, allowed: bool) -> Study:
    """The study with a row for a referral in its matrix, or without."""
    matrix = matrix_of(study)
    verdicts = [each for each in matrix.verdicts if len(_left_open(matrix, each)) < len(matrix.diagnoses)]
    return _with_verdicts(study, [*verdicts, *["refer"] * allowed])


def with_group(study: Study, names: Sequence[str]) -> Study:
    """The study with a row for "one of these", at its proposed costs."""
    matrix = matrix_of(study)
    if len(names) < 2:
        raise InputError("Tick at least two diagnoses.")
    if set(names) in (set(_left_open(matrix, verdict)) for verdict in matrix.verdicts):
        raise InputError("The matrix has that verdict already. A referral leaves every diagnosis open.")
    return _with_verdicts(study, [*matrix.verdicts, "refer" if len(names) == len(matrix.diagnoses) else OR.join(names)])


def _with_verdicts(study: Study, verdicts: Sequence[str]) -> Study:
    matrix = matrix_of(study)
    return with_matrix(study, _filled_in(replace(matrix, verdicts=tuple(verdicts)), _cells(matrix), _figures(matrix)))


def with_typed_cells(old: CostMatrix, verdicts: tuple[str, ...], cells: Cells, *, follow: bool) -> CostMatrix:
    """A matrix with these rows and cells, and proposals in its blanks. With `follow`, cells follow a changed figure."""
    if follow and verdicts == old.verdicts:
        before = _cells(old)
        return _with_cells(old, {place: cost for place, cost in cells.items() if cost != before.get(place)})
    typed = {place: cost for place, cost in cells.items() if not math.isnan(cost)}
    return _filled_in(replace(old, verdicts=verdicts), typed, _figures(old))
