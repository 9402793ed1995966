"""The commands that read a table of patients."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace

from app.cli.console import ProgressLines, print_blocks, print_json, tell
from app.cli.study import prices_from, read_options, study_from, table_from
from app.report.pack import pack_names, write_pack
from engine.analysis import run
from engine.analysis.applying import apply_protocol
from engine.analysis.external_validation import audit
from engine.analysis.sharing import SharedProtocol
from engine.analysis.what_if import explore
from engine.cohort.new_patients import NewPatients, read_new_patients
from engine.cohort.roles import patient_id_column
from engine.combining.again import combine_again, fits
from engine.combining.layout import layout_notices
from engine.files import records
from engine.files.atomic import refuse_overwriting
from engine.files.protocol import load_protocol, save_protocol
from engine.files.tables import stale_tables, write_decisions
from engine.model.analysis import GroupMetrics
from engine.model.messages import InputError, Notice
from engine.model.study import Study
from engine.model.table import ReadOptions
from engine.presentation import patients as about_patients
from engine.presentation.blocks import Text
from engine.presentation.notices import message
from engine.presentation.terminal import analysis_blocks, columns_grid
from engine.reading.source import load_source


def print_notices(notices: Iterable[Notice]) -> None:
    for notice in notices:
        tell(f"{notice.severity}: {message(notice)}")


def inspect(flags: Namespace) -> None:
    table = table_from(flags, ProgressLines())
    table = replace(table, notices=(*layout_notices(table), *table.notices))
    print_notices(table.notices)
    if flags.json:
        print_json(records.table_record(table))
    else:
        print_blocks([columns_grid(table)])


def analyse(flags: Namespace) -> None:
    inputs = [flags.table, flags.prices, flags.second, flags.edited]
    if flags.protocol:
        refuse_overwriting(flags.protocol, inputs)
    if flags.out and flags.out.is_file():
        raise InputError(f"{flags.out.name} is a file. Name a folder for the report and the CSV files.", "--out")
    progress = ProgressLines()
    table = table_from(flags, progress)
    prices, price_notices = prices_from(flags)
    analysis = run.analyse(table, study_from(flags, prices), progress)
    analysis = replace(analysis, notices=(*price_notices, *analysis.notices))
    if flags.what_if:
        analysis = explore(analysis, progress)
    for name in (
        (*pack_names(analysis), *(path.name for path in stale_tables(analysis, flags.out))) if flags.out else ()
    ):
        refuse_overwriting(flags.out / name, inputs)
    if flags.protocol:
        save_protocol(analysis, flags.protocol)
    if flags.out:
        analysis = replace(analysis, notices=(*analysis.notices, *write_pack(analysis, flags.out, progress)))
    print_notices(analysis.all_notices)
    if flags.json:
        print_json(records.analysis_record(analysis))
    else:
        print_blocks(analysis_blocks(analysis))


def apply(flags: Namespace) -> None:
    if flags.out:
        refuse_overwriting(flags.out, [flags.protocol, flags.table, *flags.join])
    shared = load_protocol(flags.protocol)
    patients, id_name = _new_patients(flags, shared)
    table, decisions = patients.table, apply_protocol(shared.protocol, patients, flags.blank, shared.endings)
    observed, notices = _audit(shared, patients)
    if flags.out:
        id_column = table.column(id_name) if id_name else patient_id_column(table, Study())
        write_decisions(flags.out, table, decisions, id_column)
    print_notices((*table.notices, *notices))
    if flags.json:
        audited = {"audit": records.audit_record(shared, observed)} if observed else {}
        print_json(records.decisions_record(table, decisions) | audited)
    else:
        print_blocks([] if flags.out else [about_patients.decisions_grid(table, decisions, shared.protocol.measures)])
        print_blocks([Text(about_patients.tally_text(decisions))])
        print_blocks(about_patients.audit_blocks(shared, observed, ()) if observed else ())


def _new_patients(flags: Namespace, shared: SharedProtocol) -> tuple[NewPatients, str | None]:
    """Also the name of their id, if it is known. A raw export is first combined by the protocol's recipe."""
    measures, options, progress = shared.protocol.measures, read_options(flags), ProgressLines()
    recipe = shared.recipe and (replace(shared.recipe, reading=options) if options != ReadOptions() else shared.recipe)
    if recipe and (flags.join or fits(recipe, flags.table)):
        source, notices = combine_again(recipe, [flags.table, *flags.join], progress)
        patients = read_new_patients(source, measures, ReadOptions(), progress)
        table = replace(patients.table, notices=(*notices, *patients.table.notices))
        return replace(patients, table=table), flags.patient_id or recipe.id
    if flags.join:
        raise InputError(f"{flags.protocol.name} holds no recipe. Join the files with triwise combine first.")
    return read_new_patients(load_source(flags.table), measures, options, progress), flags.patient_id


def _audit(shared: SharedProtocol, patients: NewPatients) -> tuple[GroupMetrics | None, tuple[Notice, ...]]:
    """Outcomes that cannot be audited are no reason to withhold the decisions."""
    try:
        return audit(shared, patients) if about_patients.has_outcomes(shared, patients) else (None, ())
    except InputError as error:
        return None, (Notice("no_audit", "warning", {"reason": str(error)}),)
