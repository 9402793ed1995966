"""The files that are exported together: the committee's pack, a version's, and the audit's."""

import os
from collections.abc import Sequence
from pathlib import Path

from engine.analysis.sharing import shared_protocol
from engine.files.atomic import refuse_overwriting, write_whole, writing_together
from engine.files.handover.write import HANDOVER, write_handover
from engine.files.protocol import protocol_bytes, save_protocol
from engine.files.records import write_audit_table
from engine.files.tables import PATIENT_LISTS, fill_with_shared_tables, shared_table_names, stale_tables
from engine.model.analysis import Analysis
from engine.model.messages import InputError, Notice, Progress, no_progress, part_of
from engine.model.versions import Version
from engine.presentation.blocks import Report
from engine.presentation.paper import report
from engine.presentation.protocol.bedside import card_or_notice
from engine.presentation.use.audit import audit_report
from engine.use.audit import Audit

# The committee's pack: the report, the bedside card, the protocol, the hand-over and the CSV files, in one folder.
#
# It holds no patient's row.

REPORT, CARD, PROTOCOL = "report.pdf", "bedside-card.pdf", "protocol.json"


def pack_names(analysis: Analysis) -> list[str]:
    """The names of the files in this analysis's pack."""
    return [REPORT, CARD, PROTOCOL, *HANDOVER, *shared_table_names(analysis)]


def write_pack(
    analysis: Analysis, folder: Path, progress: Progress = no_progress, accept_alarms: bool = False
) -> tuple[Notice, ...]:
    """Replaces an earlier pack whole or not at all, and gives what the user should hear about the files.

    The card's file is always written, so that an earlier protocol's card is never left beside a new report. Nor
    are an earlier export's lists of patients.
    """
    stale = stale_tables(folder, pack_names(analysis))
    of_lists = [
        Notice("patient_list_removed", "warning", file=path.name) for path in stale if path.name in PATIENT_LISTS
    ]
    with writing_together(folder, lambda: stale_tables(folder, pack_names(analysis))) as draft:
        progress("Writing the CSV files", 0.0)
        fill_with_shared_tables(analysis, draft)
        save_protocol(analysis, draft / PROTOCOL)
        shared, dialect = shared_protocol(analysis), analysis.study.review.sql_dialect
        of_handover = write_handover(shared, draft, part_of(progress, 0.3, 0.5), dialect, accept_alarms)
        progress(f"Writing {REPORT}", 0.5)
        of_report = _write_pdf(report(analysis), draft / REPORT)
        of_card = _write_pdf(card_or_notice(analysis), draft / CARD)
    return (*of_lists, *of_handover, *(of_report or of_card))


# What the ward and the laboratory need of one version, whichever protocol the analysis shows.

VERSION_FILES = (CARD, PROTOCOL, *HANDOVER)


def write_version(
    analysis: Analysis, version: Version, folder: Path, progress: Progress = no_progress
) -> tuple[Notice, ...]:
    """Write a version's card, protocol file and hand-over, and give what the user should hear about them."""

    def refuse_pack() -> tuple[()]:
        if os.path.exists(folder / REPORT):
            raise InputError(f"{folder.name} holds a report, which may be of another protocol. Choose another folder.")
        return ()

    with writing_together(folder, refuse_pack) as draft:
        write_whole(draft / PROTOCOL, protocol_bytes(version.shared))
        of_handover = write_handover(version.shared, draft, progress, analysis.study.review.sql_dialect)
        of_card = _write_pdf(card_or_notice(analysis, version), draft / CARD)
    return (*of_handover, *of_card)


# The audit's two files.

AUDIT_FILES = AUDIT_REPORT, TABLE = "audit.pdf", "audit.csv"


def write_audit(audit: Audit, folder: Path, inputs: Sequence[Path | None]) -> tuple[Notice, ...]:
    """Write the audit's PDF and CSV, and give what the user should hear about them.

    It writes both or neither, and never over one of the inputs.
    """
    if folder.is_file():
        raise InputError(f"{folder.name} is a file. Name a folder for the audit.", "--audit")
    for name in AUDIT_FILES:
        refuse_overwriting(folder / name, inputs)
    with writing_together(folder) as draft:
        write_audit_table(audit, draft / TABLE)
        return _write_pdf(audit_report(audit), draft / AUDIT_REPORT)


def _write_pdf(printed: Report, path: Path) -> tuple[Notice, ...]:
    """Qt is loaded only here, so that a command which prints nothing runs without it."""
    try:
        from app.report.pdf import write_pdf
    except ImportError as error:
        raise InputError(f"Nothing was written, as the PDF files need a system library of Qt's: {error}") from error
    return write_pdf(printed, path)
