"""The audit's two files."""

from collections.abc import Sequence
from pathlib import Path

from engine.files.atomic import refuse_overwriting, writing_together
from engine.files.records import write_audit_table
from engine.model.messages import InputError, Notice
from engine.presentation.use.audit import audit_report
from engine.use.audit import Audit

AUDIT_FILES = REPORT, TABLE = "audit.pdf", "audit.csv"


def write_audit(audit: Audit, folder: Path, inputs: Sequence[Path | None]) -> tuple[Notice, ...]:
    """Both or neither, and never over one of the inputs. Gives what the user should hear about the files."""
    if folder.is_file():
        raise InputError(f"{folder.name} is a file. Name a folder for the audit.", "--audit")
    for name in AUDIT_FILES:
        refuse_overwriting(folder / name, inputs)
    try:
        from app.report.pdf import write_pdf
    except ImportError as error:
        raise InputError(f"No audit was written, as its PDF needs a system library of Qt's: {error}") from error
    with writing_together(folder) as draft:
        write_audit_table(audit, draft / TABLE)
        return write_pdf(audit_report(audit), draft / REPORT)
