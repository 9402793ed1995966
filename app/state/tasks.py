"""The document's work for the thread. The engine is imported here, late, so that the window shows first."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from app.state.history import Inputs
from engine.model.analysis import Analysis
from engine.model.messages import InputError, Progress
from engine.model.study import Review, Study
from engine.model.table import Source, Table


def read(source: Source, study: Study, progress: Progress) -> Inputs:
    """The inputs that this source gives under the study's reading options.

    A refusal is kept with the source, so that the user can settle it with another reading option.
    """
    from engine.reading.table import read_table

    try:
        return Inputs(source, read_table(source, study.reading, progress), study)
    except InputError as refusal:
        return Inputs(source, None, study, InputError(str(refusal), refusal.flag))


def suited(inputs: Inputs, *, propose: bool = True) -> Inputs:
    """Suit the study to a table that has just been read. An outcome is proposed unless it has the study's own."""
    from app.state.edits import with_outcome, without_absent_columns
    from engine.cohort.roles import propose_outcome

    if (table := inputs.table) is None:
        return inputs
    study = without_absent_columns(table, inputs.study)
    if propose and not (study.outcome and table.find(study.outcome)):
        study = with_outcome(table, study, propose_outcome(table))
    return replace(inputs, study=study)


def analyse(table: Table, study: Study, preview: Callable[[Analysis], None], progress: Progress) -> Analysis:
    from engine.analysis import run

    return run.analyse(table, study, progress, preview, asks_prevalence=True)


def revise(analysis: Analysis, table: Table, review: Review, progress: Progress) -> Analysis:
    from engine.analysis import review as reviewing
    from engine.analysis.run import check_choice

    check_choice(analysis, review)
    return reviewing.revise(analysis, table, review)


def open_table(path: Path, progress: Progress) -> Inputs:
    """The inputs of a new study of this file, with an outcome proposed."""
    from engine.reading.source import load_source

    return _settleable(suited(read(load_source(path), Study(), progress)))


def open_unless_export(path: Path, progress: Progress) -> Inputs | None:
    """None for a file with a row for each result. A long one is judged by its first rows, before it is read."""
    from engine.combining.layout import layout_notices
    from engine.combining.proposals import is_long_export

    if is_long_export(path):
        return None
    inputs = open_table(path, progress)
    return None if inputs.table and layout_notices(inputs.table) else inputs


def replace_table(path: Path, old: Inputs, progress: Progress) -> tuple[Inputs, Sequence[str]] | None:
    """Another file, read for the same study, and a sentence for each column that differs.

    None for an export that the study's recipe must combine first.
    """
    from engine.analysis.versions import changed_columns
    from engine.combining.again import fits
    from engine.reading.source import load_source
    from engine.reading.table import sheet_names

    if old.study.recipe and fits(old.study.recipe, path):
        return None
    source, reading = load_source(path), old.study.reading
    if reading.sheet is not None and reading.sheet not in sheet_names(source):
        reading = replace(reading, sheet=None)
    new = _settleable(read(source, replace(old.study, reading=reading), progress))
    return new, changed_columns(old.table, new.table) if old.table and new.table else ()


def load_with_sheets(path: Path, progress: Progress) -> tuple[Source, tuple[str, ...]]:
    """A file's content, and the names of its sheets."""
    from engine.reading.source import load_source
    from engine.reading.table import sheet_names

    source = load_source(path)
    return source, sheet_names(source)


def _settleable(inputs: Inputs) -> Inputs:
    """Refuse outright a file that no reading option can rescue, so that it does not displace the open work."""
    if inputs.refusal and not inputs.refusal.flag:
        raise inputs.refusal
    return inputs


def open_project(path: Path, progress: Progress) -> tuple[Inputs, Analysis | None]:
    from engine.files.project import load_project

    project = load_project(path)
    return Inputs(project.source, project.table, project.study), project.analysis


def open_to_edit(path: Path, progress: Progress) -> tuple[str | None, Inputs, Analysis | None]:
    """The file's fingerprint, by which `save` notices another's changes, and then the project."""
    from engine.files.project import fingerprint_of

    return fingerprint_of(path), *open_project(path, progress)


def save(inputs: Inputs, analysis: Analysis | None, path: Path, progress: Progress, expected: str | None = None) -> str:
    """Gives the saved file's fingerprint. If one is `expected`, a file with another is not replaced."""
    from engine.files.project import Project, write_project

    if inputs.source is None or inputs.table is None:
        raise InputError("The data cannot be read as things stand. Settle that on the Data page, then save.")
    return write_project(Project(inputs.source, inputs.table, inputs.study, analysis), path, expected)


def warm_up(progress: Progress) -> None:
    """Load the reader while the user is still choosing a file."""
    import engine.reading.table  # noqa: F401
