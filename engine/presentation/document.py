"""The title and footer that the report and the bedside card share."""

from engine.model.analysis import Analysis
from engine.model.study import ReportStyle
from engine.presentation.blocks import Report, Section
from engine.presentation.versions import version_line
from engine.presentation.words import counted, outcome_text


def title_of(style: ReportStyle, outcome: str, positive: tuple[str, ...]) -> str:
    return style.title.strip() or f"Test protocol for {outcome_text(outcome, positive)}"


def document(analysis: Analysis, kind: str, *sections: Section) -> Report:
    study, style = analysis.study, analysis.study.review.style
    title = title_of(style, study.outcome, study.positive)
    byline = " · ".join(filter(None, (kind, style.author.strip(), counted(analysis.cohort.people[0], "past patient"))))
    made_from = f"Triwise {analysis.version} · {analysis.file_name} · SHA-256 {analysis.sha256[:12]}"
    footer = f"Protocol {analysis.protocol.identifier} · {made_from}"
    if version := analysis.shown_version:
        byline = f"{byline} · {version_line(version)}"
    return Report(title, byline, footer, style.paper, sections, style.author.strip())
