"""The functions of `engine.__all__`: the command line's work, on paths and plain records."""

from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from engine.analysis import run
from engine.analysis.what_if import explore
from engine.cohort import prices
from engine.cohort.new_patients import read_new_patients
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
from engine.model.study import MISTAKES, OPTIONS, Study
from engine.model.study import Floors as Floors
from engine.model.table import ReadOptions, Source
from engine.model.tariff import Price
from engine.model.versions import SharedProtocol
from engine.presentation.answer.alarms import stop_for_alarms
from engine.presentation.use.patients import stop_for_units
from engine.reading.source import load_source
from engine.reading.table import AS_FOUND, read_table
from engine.use.applying import Blank, apply_protocol


def read(path: Path | str, options: ReadOptions = AS_FOUND, progress: Progress = no_progress) -> Project:
    """A table of past patients, as a project that has no study yet."""
    return _read(load_source(Path(path)), options, progress)


def read_prices(path: Path | str) -> tuple[Price, ...]:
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
    protocol.save_protocol(_analysis(analysed), path)


def apply(
    shared: SharedProtocol,
    path: Path | str,
    blank: Blank = "pending",
    options: ReadOptions = AS_FOUND,
    accept_units: bool = False,
    accept_alarms: bool = False,
) -> list[dict[str, Any]]:
    """The `patients` of `triwise apply --json`, for a protocol from `load_protocol`."""
    if blank not in get_args(Blank):
        raise InputError(f"A blank is “pending” or “unavailable”, not “{blank}”.")
    stop_for_alarms(shared, accept_alarms)
    recipe = shared.recipe and (shared.recipe if options == AS_FOUND else replace(shared.recipe, reading=options))
    if recipe and fits(recipe, Path(path)):
        source, options = combine_again(recipe, [Path(path)])[0], AS_FOUND
    else:
        source = load_source(Path(path))
    patients = read_new_patients(source, shared.protocol.measures, options)
    stop_for_units(source.name, patients.other_units(), accept_units)
    return patient_records(patients.table, apply_protocol(shared.protocol, patients, blank, shared.endings))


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
