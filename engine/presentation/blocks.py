"""The forms in which results are handed to the window and the PDF. All text in them is plain, never markup."""

from dataclasses import dataclass
from typing import Literal

from engine.model.costs import MOST_DIAGNOSES, Differential, Verdict

# Each tone has one colour, and a shape or line style as well. A verdict's is given by `tone_of`, whatever its name.
# The others are "next" for a step, and "main", "second", "third" and "muted".
Tone = str
ILLNESS_TONES: tuple[Tone, ...] = ("rule in", *(f"illness {number}" for number in range(2, MOST_DIAGNOSES + 1)))


def diagnosis_tone(differential: Differential, diagnosis: int) -> Tone:
    """The tone of the diagnosis at this position: a rule-out's if it is normal, a rule-in's for the first illness."""
    return ILLNESS_TONES[diagnosis - differential.has_normal] if diagnosis in differential.illnesses else "rule out"


def tone_of(differential: Differential, verdict: Verdict) -> Tone:
    """The tone of a verdict: that of the diagnosis which it names, or else "refer" or "group"."""
    first, *others = differential.left_open(verdict)
    return "refer" if verdict == "refer" else "group" if others else diagnosis_tone(differential, first)


@dataclass(frozen=True)
class Text:
    text: str
    style: Literal["lead", "body", "note", "warning"] = "body"


@dataclass(frozen=True)
class Bullets:
    title: str
    items: tuple[str, ...]
    numbered: bool = False
    lead: str = ""  # on paper, a sentence under the title; the whole is then set in a panel


@dataclass(frozen=True)
class Heading:
    """Of a table's column."""

    label: str
    explanation: str = ""  # one sentence: a tooltip on screen, a glossary entry on paper
    numeric: bool = True


@dataclass(frozen=True)
class Grid:
    title: str
    headings: tuple[Heading, ...]
    rows: tuple[tuple[str, ...], ...]
    note: str = ""
    marked: int | None = None  # the row to set in bold
    selects: str = ""  # tables, charts and trees with one name here share a selection; row i stands for x = i + 1


@dataclass(frozen=True)
class Series:
    """`span` is a horizontal bar from `low` to `high` at height y, with a tick at x."""

    name: str
    x: tuple[float, ...]
    y: tuple[float, ...]
    form: Literal["line", "points", "stack", "span"] = "line"
    tone: Tone = "main"
    low: tuple[float, ...] = ()  # an interval around y, except in a span
    high: tuple[float, ...] = ()
    hints: tuple[str, ...] = ()  # what hovering over each point says


@dataclass(frozen=True)
class Mark:
    """A labelled vertical line."""

    x: float
    label: str


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    series: tuple[Series, ...]
    marks: tuple[Mark, ...] = ()
    note: str = ""
    whole_x: bool = False  # ticks at whole numbers only
    y_names: tuple[str, ...] = ()  # if given, the labels of y = 0, 1, …, from the top down
    selects: str = ""  # as in Grid; point i of the first series stands for row i
    shaded_from: float | None = None  # an x, to the right of which the ground is grey


@dataclass(frozen=True)
class Stretch:
    """Patients who lie side by side in a row of the space. Its edges are counted in patients."""

    left: int
    right: int
    tone: Tone  # "next" for the undecided
    label: str = ""
    count: str = ""
    earlier: bool = False  # decided in a row above


@dataclass(frozen=True)
class SpaceRow:
    layer: str
    test: str
    stretches: tuple[Stretch, ...]  # none if no patient reaches the layer
    costs: tuple[str, ...] = ()
    mark: str = ""


@dataclass(frozen=True)
class Space:
    """All patients, layer by layer, in the groups that the tests so far tell apart."""

    title: str
    patients: int
    rows: tuple[SpaceRow, ...]
    cost_title: str
    cost_headings: tuple[str, ...]
    note: str = ""
    key: tuple[tuple[Tone, str], ...] = ()  # what each tone means


@dataclass(frozen=True)
class Box:
    """A step or a verdict of a flowchart. Its branches are in left-to-right order."""

    title: str
    detail: str
    tone: Tone  # "next" for a step
    condition: str = ""  # the label of the arrow that leads here
    branches: tuple["Box", ...] = ()
    number: int = 0  # of a step, as the protocol's sentences and its editor count them


@dataclass(frozen=True)
class Exit:
    """What to do if any one of the conditions holds; with none, if no rule above it did."""

    conditions: tuple[str, ...]
    tone: Tone  # "next" to go on
    action: str  # as in "Rule out: discharge"
    detail: str = ""  # its risk, or a reminder
    is_flag: bool = False
    excludes: str = ""  # of a verdict that names diagnoses, as a sentence
    found: tuple[str, ...] = ()  # in a cascade, by condition: what such patients turned out to have


@dataclass(frozen=True)
class CardRow:
    test: str
    bands: tuple[tuple[str, str], ...]  # (result, points)


@dataclass(frozen=True)
class PointsColumn:
    """Of one diagnosis, in one round of a card."""

    name: str
    tone: Tone
    points: tuple[str, ...]  # one for each band of each of the round's rows; most are empty
    lead: str = ""  # with which it is the verdict


@dataclass(frozen=True)
class CardRound:
    """Read from the top: the rules in turn, then the rows to add up, then the exit that fits the total."""

    title: str  # as in "Round 2: order troponin"; empty for rules that hold in every round
    detail: str = ""  # its wait and price
    rules: tuple[Exit, ...] = ()
    rows: tuple[CardRow, ...] = ()
    total: str = ""  # what the sum is called
    exits: tuple[Exit, ...] = ()  # from left to right
    blanks: tuple[str, ...] = ()  # the captions of boxes to write in
    bars: tuple[str, ...] = ()  # if given, this is no round, but the list of what forbids a rule-out in any round
    columns: tuple[PointsColumn, ...] = ()  # if given, they hold the rows' points, and the exits are read in turn
    cascade: tuple[Exit, ...] = ()  # the ways out as coloured rows, gravest first


@dataclass(frozen=True)
class PointsCard:
    title: str
    rounds: tuple[CardRound, ...]
    note: str = ""


@dataclass(frozen=True)
class Flowchart:
    title: str
    root: Box
    note: str = ""
    opening: tuple[CardRound, ...] = ()  # what comes before the root: required tests and red flags


Block = Text | Bullets | Grid | Chart | Flowchart | PointsCard | Space


@dataclass(frozen=True)
class Section:
    title: str
    blocks: tuple[Block, ...]


@dataclass(frozen=True)
class Report:
    """A whole PDF. With a `sticker` it is a bedside card; with a `sign_off`, its first section takes two pages."""

    title: str
    byline: str
    footer: str
    paper: Literal["A4", "Letter"]
    sections: tuple[Section, ...]
    author: str = ""
    sticker: str = ""  # the caption of an empty box beside the title
    sign_off: tuple[tuple[str, str], ...] = ()  # (caption, entry) of each box at the end of the first section
