"""The table of a study's versions, and the selected one in full."""

from engine.analysis.versions import holding
from engine.model.analysis import Analysis
from engine.model.study import Review
from engine.presentation import protocols
from engine.presentation.blocks import Block, Grid, Heading, Text
from engine.presentation.versions import day_text, promise_text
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
    return _grid(review), Text(version.name, "lead"), Text(promise_text(version.shared)), picture


def _grid(review: Review) -> Grid:
    in_use = "" if review.edited else review.version
    rows = tuple(
        (
            own.name + " (in use)" * (own.name == in_use),
            own.protocol.identifier,
            day_text(own.made_on),
            f"{own.approval.by}, {day_text(own.approval.on)}" if own.approval else NO_VALUE,
            own.note,
        )
        for own in review.versions
    )
    identifier = Heading("Identifier", "Computed from the rules: protocols with the same one decide alike.", False)
    headings = (label("Version"), identifier, label("Made"), label("Approved"), label("Note"))
    marked = next((row for row, own in enumerate(review.versions) if own.name == in_use), None)
    return Grid("", headings, rows, marked=marked, selects=VERSIONS)
