"""The committee's report. It holds no patient's values."""

from dataclasses import replace
from datetime import date

from engine.model.analysis import Analysis
from engine.presentation.blocks import Report, Section
from engine.presentation.document import document
from engine.presentation.paper.appendix import appendix
from engine.presentation.paper.front import front_blocks, sign_off
from engine.presentation.versions import day_text


def report(analysis: Analysis, today: date | None = None) -> Report:
    front = front_blocks(analysis)
    kind = f"Committee report of {day_text((today or date.today()).isoformat())}"
    whole = document(analysis, kind, Section("", front), *appendix(analysis, front))
    return replace(whole, sign_off=sign_off(analysis))
