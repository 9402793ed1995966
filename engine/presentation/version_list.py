"""The table of a study's versions, the selected one in full, and what approving it means."""

from dataclasses import dataclass, replace

from engine.analysis.kept import check_scorable
from engine.analysis.review import revise
from engine.analysis.sharing import present_promise
from engine.analysis.versions import holding, promise_to_record
from engine.model.analysis import Analysis
from engine.model.messages import InputError
from engine.model.study import Review
from engine.model.table import Table
from engine.model.versions import Promise, Version
from engine.presentation import protocols
from engine.presentation.advice import NEXT_STEPS, NOT_ENOUGH, advise, doubt_text
from engine.presentation.blocks import Block, Grid, Heading, Text
from engine.presentation.versions import day_text, overruling_text, promise_text
from engine.presentation.words import NO_VALUE, label

VERSIONS = "version"  # the name of the table's selection
NONE_YET = (
    "A version is a protocol with a name, a date and a note. It stays in the project whatever you run later, and can "
    "be compared, approved and exported."
)


def version_blocks(analysis: Analysis, review: Review, selected: int) -> tuple[Block, ...]:
    """The review may be ahead of the analysis."""
    if not review.versions:
        return Text("No version has been kept yet.", "lead"), Text(NONE_YET)
    version = review.versions[selected]
    picture = protocols.picture(holding(analysis, version), version.protocol, at_bedside=True)
    promised = f"{promise_text(version.shared)} {overruling_text(version.approval)}"
    return _grid(review), Text(version.name, "lead"), Text(promised.strip()), picture


@dataclass(frozen=True)
class ApprovalTerms:
    promise: Promise
    against: str = ""  # the level of advice that an approval would overrule…
    question: str = ""  # …and what to ask first


def approval_terms(analysis: Analysis, table: Table | None, version: Version) -> ApprovalTerms:
    """What approving a version would promise and overrule. `table` is that of the analysis, or None if it is stale."""
    try:
        shown = _showing(analysis, table, version)
    except InputError as refusal:
        promise, level, reasons = promise_to_record(version, None), NOT_ENOUGH, [str(refusal)]
    else:
        advice, promise = advise(shown), promise_to_record(version, present_promise(shown))
        level, reasons = advice.level, [alarm.text for alarm in advice.alarms]
        reasons += (doubt_text(shown, doubt) for doubt in advice.doubts if doubt.allows != "adopt")
    if level == "adopt":
        return ApprovalTerms(promise)
    paragraphs = (
        f"The advice for “{version.name}” is “{level}”. {NEXT_STEPS[level]}",
        "\n".join(f"• {reason}" for reason in reasons),
        f"{promise_text(version.shared, promise)} Every audit will hold it to that.",
        "Approve it against the advice? The record will say so.",
    )
    return ApprovalTerms(promise, level, "\n\n".join(paragraphs))


def _showing(analysis: Analysis, table: Table | None, version: Version) -> Analysis:
    if (shown := analysis.shown_version) and shown.shared is version.shared:
        return analysis
    check_scorable(version, analysis)
    if table is None:
        raise InputError("The inputs have changed since the last run, so it could not be judged.")
    review = replace(analysis.study.review, versions=(version,), version=version.name, edited=None, layer=None, pick="")
    return revise(analysis, table, review)


def _grid(review: Review) -> Grid:
    in_use = "" if review.edited else review.version
    rows = tuple(
        (
            version.name + " (in use)" * (version.name == in_use),
            version.protocol.identifier,
            day_text(version.made_on),
            f"{version.approval.by}, {day_text(version.approval.on)}" if version.approval else NO_VALUE,
            version.note,
        )
        for version in review.versions
    )
    identifier = Heading("Identifier", "Computed from the rules: protocols with the same one decide alike.", False)
    headings = (label("Version"), identifier, label("Made"), label("Approved"), label("Note"))
    marked = next((row for row, version in enumerate(review.versions) if version.name == in_use), None)
    return Grid("", headings, rows, marked=marked, selects=VERSIONS)
