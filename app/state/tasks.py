"""The document's work for the thread. The engine is imported here, late, so that the window shows first."""

from collections.abc import Callable
from dataclasses import replace

from app.state.history import Inputs
from engine.model.analysis import Analysis
from engine.model.messages import InputError, Progress
from engine.model.study import Review, Study
from engine.model.table import Source, Table


def read(source: Source, study: Study, progress: Progress) -> Inputs:
    """A refusal is kept with the source, so that the user can settle it with another reading option."""
    from engine.reading.table import read_table

    try:
        return Inputs(source, read_table(source, study.reading, progress), study)
    except InputError as refusal:
        return Inputs(source, None, study, InputError(str(refusal), refusal.flag))


def with_proposed_outcome(inputs: Inputs) -> Inputs:
    """Propose an outcome and its positive values, unless the study names a column that the table has."""
    from engine.reading.roles import propose_outcome, propose_positive

    table, study = inputs.table, inputs.study
    if table is None or (study.outcome and table.find(study.outcome)):
        return inputs
    outcome = propose_outcome(table) or ""
    positive = tuple(propose_positive(table.column(outcome))) if outcome else ()
    return replace(inputs, study=replace(study, outcome=outcome, positive=positive))


def analyse(table: Table, study: Study, preview: Callable[[Analysis], None], progress: Progress) -> Analysis:
    from engine.analysis import run

    return run.analyse(table, study, progress, preview)


def revise(analysis: Analysis, table: Table, review: Review, progress: Progress) -> Analysis:
    from engine.analysis import review as reviewing

    return reviewing.revise(analysis, table, review)
