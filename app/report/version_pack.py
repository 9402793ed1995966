"""What the ward and the laboratory need of one version, whichever protocol the analysis shows."""

import os
from pathlib import Path

from app.report.pack import CARD, PROTOCOL, REPORT
from app.report.pdf import write_pdf
from engine.files.atomic import write_whole, writing_together
from engine.files.handover.write import HANDOVER, write_handover
from engine.files.protocol import protocol_bytes
from engine.model.analysis import Analysis
from engine.model.messages import InputError, Notice, Progress, no_progress
from engine.model.versions import Version
from engine.presentation.protocol.bedside import card_or_notice

VERSION_FILES = (CARD, PROTOCOL, *HANDOVER)


def write_version(
    analysis: Analysis, version: Version, folder: Path, progress: Progress = no_progress
) -> tuple[Notice, ...]:
    def refuse_pack() -> tuple[()]:
        if os.path.exists(folder / REPORT):
            raise InputError(f"{folder.name} holds a report, which may be of another protocol. Choose another folder.")
        return ()

    with writing_together(folder, refuse_pack) as draft:
        write_whole(draft / PROTOCOL, protocol_bytes(version.shared))
        of_handover = write_handover(version.shared, draft, progress, analysis.study.review.sql_dialect)
        of_card = write_pdf(card_or_notice(analysis, version), draft / CARD)
    return (*of_handover, *of_card)
