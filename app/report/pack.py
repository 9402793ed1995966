"""The committee's pack: the report, the bedside card, the protocol, the hand-over and the CSV files, in one folder.

It holds no patient's row.
"""

from pathlib import Path

from engine.analysis.sharing import shared_protocol
from engine.files.atomic import writing_together
from engine.files.handover.write import HANDOVER, write_handover
from engine.files.protocol import save_protocol
from engine.files.tables import PATIENT_LISTS, fill_with_shared_tables, shared_table_names, stale_tables
from engine.model.analysis import Analysis
from engine.model.messages import InputError, Notice, Progress, no_progress, part_of
from engine.presentation.paper import report
from engine.presentation.protocol.bedside import card_or_notice

REPORT, CARD, PROTOCOL = "report.pdf", "bedside-card.pdf", "protocol.json"


def pack_names(analysis: Analysis) -> list[str]:
    return [REPORT, CARD, PROTOCOL, *HANDOVER, *shared_table_names(analysis)]


def write_pack(
    analysis: Analysis, folder: Path, progress: Progress = no_progress, accept_alarms: bool = False
) -> tuple[Notice, ...]:
    """Replaces an earlier pack whole or not at all, and gives what the user should hear about the files.

    The card's file is always written, so that an earlier protocol's card is never left beside a new report. Nor
    are an earlier export's lists of patients.
    """
    try:
        from app.report.pdf import write_pdf
    except ImportError as error:
        raise InputError(f"Nothing was written, as the PDF files need a system library of Qt's: {error}") from error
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
        of_report = write_pdf(report(analysis), draft / REPORT)
        of_card = write_pdf(card_or_notice(analysis), draft / CARD)
    return (*of_lists, *of_handover, *(of_report or of_card))
