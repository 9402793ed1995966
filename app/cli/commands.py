"""The commands that read a table of patients."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from app.cli.arguments import given_options, read_options
from app.cli.console import ProgressLines, print_blocks, print_json, tell
from app.report.pack import pack_names, write_pack
from engine import api
from engine.combining.layout import layout_notices
from engine.files import records
from engine.files.atomic import all_or_none, refuse_overwriting
from engine.files.protocol import save_protocol
from engine.files.tables import PATIENT_LISTS, stale_tables, write_patient_lists
from engine.model.messages import InputError, Notice
from engine.presentation.notices import merge_notices
from engine.presentation.sections import analysis_blocks, columns_grid


def print_notices(notices: Iterable[Notice]) -> None:
    for group in merge_notices(notices):
        tell(f"{group.severity}: {group.message}")


def inspect(flags: Namespace) -> None:
    table = api.read(flags.table, read_options(flags), ProgressLines()).table
    table = replace(table, notices=(*layout_notices(table), *table.notices))
    print_notices(table.notices)
    if flags.json:
        print_json(records.table_record(table))
    else:
        print_blocks([columns_grid(table)])


def analyse(flags: Namespace) -> None:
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
            if flags.patient_lists and flags.patient_lists.resolve() == flags.out.resolve():  # new lists replace them
                notices = tuple(notice for notice in notices if notice.file not in PATIENT_LISTS)
            analysis = replace(analysis, notices=(*analysis.notices, *notices))
        if flags.patient_lists:
            write_patient_lists(analysis, flags.patient_lists)
    print_notices(analysis.all_notices)
    if flags.json:
        print_json(records.analysis_record(analysis))
    else:
        print_blocks(analysis_blocks(analysis))
