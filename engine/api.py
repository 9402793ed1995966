"""The functions of `engine.__all__`: the command line's work, on paths and plain records."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from engine.analysis import run
from engine.analysis.what_if import explore
from engine.cohort import prices
from engine.cohort.new_patients import NewPatients, read_new_patients
from engine.combining.again import combine_again, fits
from engine.files import protocol, records
from engine.files.project import Project
from engine.files.project import load_project as load_project
from engine.files.project import save_project as save_project
from engine.files.protocol import load_protocol as load_protocol
from engine.files.tables import patient_records
from engine.model.analysis import Analysis
from engine.model.costs import CostMatrix
from engine.model.costs import Costs as Costs
from engine.model.messages import InputError, Notice, Progress, no_progress
from engine.model.options import with_options
from engine.model.study import MISTAKES, OPTIONS, PracticeColumn, Study
from engine.model.study import Floors as Floors
from engine.model.table import ColumnChoice, ReadOptions, Source, matching
from engine.model.tariff import Price
from engine.model.versions import SharedProtocol
from engine.presentation.answer.alarms import stop_for_alarms
from engine.presentation.use.patients import stop_for_units
from engine.reading.source import load_source
from engine.reading.table import AS_FOUND, read_table
from engine.use.applying import Blank, Decisions, apply_protocol
from engine.use.audit import AuditColumns
from engine.use.audit import audit as audit_protocol

AUDIT_FLAGS = ("date_column", "practice_column", "practice_rule_in", "practice_refer", "practice_rule_out")


def read(path: Path | str, options: ReadOptions = AS_FOUND, progress: Progress = no_progress) -> Project:
    """A table of past patients, as a project that has no study yet."""
    return _read(load_source(Path(path)), options, progress)


def read_prices(path: Path | str) -> tuple[Price, ...]:
    """The `prices` of a study, from a file with a row for each test."""
    return prices.read_prices(load_source(Path(path)))


def read_cost_matrix(path: Path | str) -> CostMatrix:
    """The costs of a study with several diagnoses, from a file with a row for each verdict."""
    return prices.read_cost_matrix(load_source(Path(path)))


def analyse(
    data: Project,
    study: Study | None = None,
    progress: Progress = no_progress,
    *,
    what_if: bool = False,
    **options: Any,
) -> Project:
    """The project with this study and its results. `options` add to the study; each is named as its flag is."""
    study, notices = _study_with(replace(study or Study(), reading=data.study.reading), options)
    if study.reading != data.study.reading:
        data = _read(data.source, study.reading, progress)
    analysis = run.analyse(data.table, study, progress)
    analysis = replace(analysis, notices=(*notices, *analysis.notices))
    return replace(data, study=study, analysis=explore(analysis, progress) if what_if else analysis)


def results(analysed: Project) -> dict[str, Any]:
    """What `triwise analyse --json` prints."""
    return records.analysis_record(_analysis(analysed))


def save_protocol(analysed: Project, path: Path | str) -> None:
    """Write the protocol on show to a JSON file, which holds no patient's row."""
    protocol.save_protocol(_analysis(analysed), path)


def apply(
    shared: SharedProtocol,
    path: Path | str,
    blank: Blank = "pending",
    options: ReadOptions = AS_FOUND,
    accept_units: bool = False,
    accept_alarms: bool = False,
    *,
    join: Sequence[Path | str] = (),
    patient_id: str | None = None,
) -> list[dict[str, Any]]:
    """The `patients` of `triwise apply --json`, for a protocol from `load_protocol`."""
    decided = decide(shared, path, blank, options, accept_units, accept_alarms, join=join, patient_id=patient_id)
    return patient_records(decided.patients.table, decided.decisions)


def audit(shared: SharedProtocol, path: Path | str, **flags: Any) -> dict[str, Any]:
    """The `audit` of `triwise apply --json`. `flags` are the keywords of `apply`, and those of `audit_columns`."""
    columns = audit_columns(flags.get("patient_id"), **{name: flags.pop(name) for name in AUDIT_FLAGS if name in flags})
    decided = decide(shared, path, **flags)
    return records.audit_record(audit_protocol(shared, decided.patients, decided.decisions, decided.blank, columns))


@dataclass(frozen=True, eq=False)
class Decided:
    """New patients with a protocol's decisions, of which `apply`, `audit` and the command each give a part."""

    patients: NewPatients
    decisions: Decisions
    blank: Blank
    id_name: str | None  # of the patients' id, if it was stated or is the recipe's
    notices: tuple[Notice, ...]


def decide(
    shared: SharedProtocol,
    path: Path | str,
    blank: Blank = "pending",
    options: ReadOptions = AS_FOUND,
    accept_units: bool = False,
    accept_alarms: bool = False,
    *,
    join: Sequence[Path | str] = (),
    patient_id: str | None = None,
    progress: Progress = no_progress,
) -> Decided:
    """Read new patients and run the protocol on them. A raw export is first combined by the protocol's recipe."""
    if blank not in get_args(Blank):
        raise InputError(f"A blank is “pending” or “unavailable”, not “{blank}”.")
    stop_for_alarms(shared, accept_alarms)
    measures, combining = shared.protocol.measures, tuple[Notice, ...]()
    paths = [Path(file) for file in (path, *_several(join))]
    recipe = shared.recipe and (shared.recipe if options == AS_FOUND else replace(shared.recipe, reading=options))
    if recipe and (join or fits(recipe, paths[0])):
        (source, combining), options = combine_again(recipe, paths, progress), AS_FOUND
        patient_id = patient_id or recipe.id
    elif join:
        raise InputError("The protocol holds no recipe. Join the files with triwise combine first.")
    else:
        source = load_source(paths[0])
        if (name := patient_id or shared.patient_id) and not matching(name, [measure.name for measure in measures]):
            options = replace(options, columns=(*options.columns, ColumnChoice(name, "text")))  # so that 007 stays 007
    patients = read_new_patients(source, measures, options, progress)
    stop_for_units(patients.table.name, doubts := patients.other_units(), accept_units)
    decisions = apply_protocol(shared.protocol, patients, blank, shared.endings)
    notices = (*shared.alarms, *doubts, *combining, *patients.table.notices, *decisions.notices)
    return Decided(patients, decisions, blank, patient_id, notices)


def audit_columns(
    patient_id: str | None,
    date_column: str | None = None,
    practice_column: str | None = None,
    practice_rule_in: Sequence[str] = (),
    practice_refer: Sequence[str] = (),
    practice_rule_out: Sequence[str] = (),
) -> AuditColumns:
    """What the flags of these names tell the audit about the table's other columns."""
    rule_in, refer, rule_out = map(_several, (practice_rule_in, practice_refer, practice_rule_out))
    if (rule_in or refer or rule_out) and not practice_column:
        raise InputError("Name the column that holds what the ward did.", "--practice-column")
    ward = PracticeColumn(practice_column, rule_in, refer, rule_out=rule_out) if practice_column else None
    return AuditColumns(patient_id, date_column, ward)


def _several(given: Any) -> tuple[Any, ...]:
    """The values of a flag that may repeat, though one alone was given."""
    return (given,) if isinstance(given, str | Path) else tuple(given)


def _read(source: Source, options: ReadOptions, progress: Progress) -> Project:
    table = read_table(source, options, progress)
    for choice in options.columns:
        table.column(choice.name)  # a misspelt name must not pass in silence
    return Project(source, table, Study(reading=options))


def _study_with(study: Study, options: dict[str, Any]) -> tuple[Study, tuple[Notice, ...]]:
    """The study with these options, their files read; and the notices of its price list."""
    given = {keyword: value for keyword, value in options.items() if value is not None}
    price_list, second, edited = (given.pop(keyword, None) for keyword in ("prices", "second", "edited"))
    if matrix := given.pop("cost_matrix", None):
        study = replace(study, cost_matrix=matrix if isinstance(matrix, CostMatrix) else read_cost_matrix(matrix))
    if study.costs is None and study.cost_matrix is None:
        study = replace(study, costs=Costs(0.0, 0.0), implied=MISTAKES)
    study = with_options(study, OPTIONS, given)
    study, review = replace(study, implied=tuple(name for name in study.implied if name not in given)), study.review
    if review.practice_form and not (review.practice_form.steps or review.practice_form.rules):
        review = replace(review, practice_form=None)
    if second:
        reading = ReadOptions(columns=study.reading.columns)
        review = replace(review, external=load_source(Path(second)), external_reading=reading)
    if edited:
        review = replace(review, edited=load_protocol(edited).protocol)
    listed, notices = _price_list(Path(price_list), study.reading) if price_list else (study.prices, ())
    return replace(study, prices=listed, review=review), notices


def _price_list(path: Path, reading: ReadOptions) -> tuple[tuple[Price, ...], tuple[Notice, ...]]:
    try:
        return prices.read_price_list(load_source(path), ReadOptions(decimal_mark=reading.decimal_mark))
    except InputError as error:  # the other reading flags steer only the table, so they would settle nothing
        raise InputError(str(error), error.flag if error.flag == "--decimal-mark" else "") from error


def _analysis(analysed: Project) -> Analysis:
    if analysed.analysis is None:
        raise InputError("This project has no results yet. Analyse it first.")
    return analysed.analysis
