"""The committee's pack: the report, the bedside card, the protocol file and the CSV files, in one folder."""

from pathlib import Path

from engine.files.protocol import save_protocol
from engine.files.tables import table_names, write_tables
from engine.model.analysis import Analysis
from engine.model.messages import InputError, Progress, no_progress
from engine.presentation.report import card_or_notice, report

REPORT, CARD, PROTOCOL = "report.pdf", "bedside-card.pdf", "protocol.json"


def pack_names(analysis: Analysis) -> list[str]:
    return [REPORT, CARD, PROTOCOL, *table_names(analysis)]


def write_pack(analysis: Analysis, folder: Path, progress: Progress = no_progress) -> None:
    """The card's file is always written, so that an earlier protocol's card is never left beside a new report."""
    progress("Writing the CSV files", 0.0)
    write_tables(analysis, folder)
    save_protocol(analysis, folder / PROTOCOL)
    try:
        from app.report.pdf import write_pdf
    except ImportError as error:
        raise InputError(f"The CSV files are written, but the PDF needs a system library of Qt's: {error}") from error
    progress(f"Writing {REPORT}", 0.5)
    write_pdf(report(analysis), folder / REPORT)
    write_pdf(card_or_notice(analysis), folder / CARD)
