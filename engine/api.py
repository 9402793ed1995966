"""The functions of `engine.__all__`: the command line's work, on paths and plain records."""

from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from engine.analysis import run
from engine.analysis.applying import Blank, apply_protocol
from engine.cohort import prices
from engine.cohort.new_patients import read_new_patients
from engine.combining.again import combine_again, fits
from engine.files import protocol, records
from engine.files.decisions import patient_records
from engine.files.project import Project
from engine.files.project import load_project as load_project
from engine.files.project import save_project as save_project
from engine.files.protocol import load_protocol as load_protocol
from engine.model.analysis import Analysis
from engine.model.costs import Costs as Costs
from engine.model.messages import InputError
from engine.model.study import Floors as Floors
from engine.model.study import Study
from engine.model.table import ReadOptions
from engine.model.tariff import Price
from engine.model.versions import SharedProtocol
from engine.presentation.patients import stop_for_units
from engine.reading.source import load_source
from engine.reading.table import AS_FOUND, read_table


def read(path: Path | str, options: ReadOptions = AS_FOUND) -> Project:
    """A table of past patients, as a project that has no study yet."""
    source = load_source(Path(path))
    return Project(source, read_table(source, options), Study(reading=options))


def read_prices(path: Path | str) -> tuple[Price, ...]:
    return prices.read_prices(load_source(Path(path)))


def analyse(data: Project, study: Study) -> Project:
    """The project with this study and its results. The table stays as it was read."""
    study = replace(study, reading=data.study.reading)
    return replace(data, study=study, analysis=run.analyse(data.table, study))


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
) -> list[dict[str, Any]]:
    """The `patients` of `triwise apply --json`, for a protocol from `load_protocol`."""
    if blank not in get_args(Blank):
        raise InputError(f"A blank is “pending” or “unavailable”, not “{blank}”.")
    recipe = shared.recipe and (shared.recipe if options == AS_FOUND else replace(shared.recipe, reading=options))
    if recipe and fits(recipe, Path(path)):
        source, options = combine_again(recipe, [Path(path)])[0], AS_FOUND
    else:
        source = load_source(Path(path))
    patients = read_new_patients(source, shared.protocol.measures, options)
    stop_for_units(source.name, patients.other_units(), accept_units)
    return patient_records(patients.table, apply_protocol(shared.protocol, patients, blank, shared.endings))


def _analysis(analysed: Project) -> Analysis:
    if analysed.analysis is None:
        raise InputError("This project has no results yet. Analyse it first.")
    return analysed.analysis
