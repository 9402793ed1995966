"""The commands that read a table of patients: inspect, analyse and apply."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from app.cli.arguments import given_options, read_options
from app.cli.console import ProgressLines, print_blocks, print_json, tell
from app.report.pack import pack_names, write_audit, write_pack
from engine import api
from engine.cohort.roles import id_of_new_patients
from engine.combining.layout import layout_notices
from engine.files import records
from engine.files.atomic import all_or_none, real_path, refuse_overwriting
from engine.files.protocol import load_protocol, save_protocol
from engine.files.records import audit_record, notice_records
from engine.files.tables import PATIENT_LISTS, patient_records, stale_tables, write_decisions, write_patient_lists
from engine.model.messages import InputError, Notice
from engine.presentation.blocks import Text
from engine.presentation.notices import merge_notices
from engine.presentation.sections import analysis_blocks, columns_grid
from engine.presentation.use.audit import audit_blocks
from engine.presentation.use.patients import decisions_grid, tally_text
from engine.use.audit import audit
from engine.use.safety import has_outcomes

# The commands that read past patients.


def print_notices(notices: Iterable[Notice]) -> None:
    """Print the notices to standard error, with those of one code merged."""
    for group in merge_notices(notices):
        tell(f"{group.severity}: {group.message}")


def inspect(flags: Namespace) -> None:
    """Run `triwise inspect`."""
    table = api.read(flags.table, read_options(flags), ProgressLines()).table
    table = replace(table, notices=(*layout_notices(table), *table.notices))
    print_notices(table.notices)
    if flags.json:
        print_json(records.table_record(table))
    else:
        print_blocks([columns_grid(table)])


def analyse(flags: Namespace) -> None:
    """Run `triwise analyse`."""
    options = {
        name: value for name, value in given_options(flags).items() if name not in given_options(flags, "reading")
    }
    inputs = [flags.table, *(value for value in options.values() if isinstance(value, Path))]
    if flags.protocol:
        refuse_overwriting(flags.protocol, inputs)
    if flags.out and flags.out.is_file():
        raise InputError(f"{flags.out.name} is a file. Name a folder for the report and the CSV files.", "--out")
    if flags.patient_lists and flags.patient_lists.is_file():
        raise InputError(f"{flags.patient_lists.name} is a file. Name a folder for the lists.", "--patient-lists")
    progress = ProgressLines()
    data = api.read(flags.table, read_options(flags), progress)
    analysis = api.analyse(data, None, progress, what_if=flags.what_if, **options).analysis
    assert analysis is not None
    targets = [flags.patient_lists / name for name in PATIENT_LISTS] if flags.patient_lists else []
    if flags.out:
        targets += (*(flags.out / name for name in pack_names(analysis)), *stale_tables(flags.out, ()))
    for path in targets:
        refuse_overwriting(path, inputs)
    with all_or_none():
        if flags.protocol:
            save_protocol(analysis, flags.protocol)
        if flags.out:
            notices = write_pack(analysis, flags.out, progress, flags.accept_alarms)
            # New lists replace the stale ones.
            if flags.patient_lists and real_path(flags.patient_lists) == real_path(flags.out):
                notices = tuple(notice for notice in notices if notice.file not in PATIENT_LISTS)
            analysis = replace(analysis, notices=(*analysis.notices, *notices))
        if flags.patient_lists:
            write_patient_lists(analysis, flags.patient_lists)
    print_notices(analysis.all_notices)
    if flags.json:
        print_json(records.analysis_record(analysis))
    else:
        print_blocks(analysis_blocks(analysis))


# The command that runs a saved protocol on other patients, and audits it.


def apply(flags: Namespace) -> None:
    """Run `triwise apply`."""
    inputs = [flags.protocol, flags.table, *flags.join]
    if flags.out:
        refuse_overwriting(flags.out, inputs)
    columns = api.audit_columns(flags.patient_id, **{name: getattr(flags, name) for name in api.AUDIT_FLAGS})
    shared = load_protocol(flags.protocol)
    options = {name: getattr(flags, name) for name in ("blank", "accept_units", "accept_alarms", "join", "patient_id")}
    decided = api.decide(shared, flags.table, options=read_options(flags), progress=ProgressLines(), **options)
    patients, table, decisions = decided.patients, decided.patients.table, decided.decisions
    is_asked = bool(flags.audit or columns.ward or columns.date)
    is_audited = is_asked or has_outcomes(shared, table)
    audited = audit(shared, patients, decisions, flags.blank, columns) if is_audited else None
    id_column = table.column(decided.id_name) if decided.id_name else id_of_new_patients(table, shared)
    notices = (*decided.notices, *(audited.notices if audited else ()))
    with all_or_none():
        if flags.out:
            write_decisions(flags.out, shared, table, decisions, id_column)
        if audited and flags.audit:
            notices += write_audit(audited, flags.audit, [*inputs, flags.out])
    print_notices(notices)
    if flags.json:
        record = {"patients": patient_records(table, decisions), "notices": notice_records(notices)}
        print_json(record | ({"audit": audit_record(audited)} if audited and (audited.observed or is_asked) else {}))
    else:
        print_blocks([] if flags.out else [decisions_grid(table, decisions, shared)])
        print_blocks([Text(tally_text(decisions))])
        print_blocks(audit_blocks(audited, patients, decisions, id_column) if audited else ())
