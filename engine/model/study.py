"""Every choice that the user made."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

from engine.model.costs import Costs, Verdict
from engine.model.messages import InputError
from engine.model.protocol import Protocol
from engine.model.recipe import Recipe
from engine.model.table import Direction, ReadOptions, Source
from engine.model.tariff import Price, Rules
from engine.model.versions import Version

# "not-ordered": under the protocol the result would have come. "unavailable": it could not be had.
PastBlank = Literal["not-ordered", "unavailable"]
MISTAKES = ("false_positive", "false_negative")


@dataclass(frozen=True)
class Floors:
    """Limits that the protocol must keep on unseen patients. Shares run from 0 to 1."""

    min_sensitivity: float | None = None
    min_specificity: float | None = None
    min_npv: float | None = None
    max_referred: float | None = None
    max_test_cost: float | None = None  # mean money per patient

    def __bool__(self) -> bool:
        return self != Floors()


@dataclass(frozen=True)
class LayerOptions:
    """Settings of the layer method. A test is pruned at a p below `max_p` with a Cramér's V of `min_v` or more."""

    penalty: bool = True
    max_p: float = 0.05
    min_v: float = 0.9


@dataclass(frozen=True)
class Derived:
    """A test worked out from other columns. One that the study ignores still serves conditions and today's rule."""

    name: str
    formula: str


@dataclass(frozen=True)
class PracticeStep:
    """Conditions are as typed: "< 5", "<= 0.4 or > 4", or a category's levels joined by "or". Either may be empty."""

    test: str
    rule_out_if: str = ""
    rule_in_if: str = ""


@dataclass(frozen=True)
class PracticeRule:
    verdict: Verdict
    condition: str


@dataclass(frozen=True)
class PracticeForm:
    """Today's protocol: its steps, then its rules. A patient who meets no condition, or has no result, goes on."""

    steps: tuple[PracticeStep, ...] = ()
    otherwise: Verdict = "rule out"
    rules: tuple[PracticeRule, ...] = ()


@dataclass(frozen=True)
class PracticeColumn:
    """Today's decisions, as a column of the table records them."""

    column: str
    rule_in: tuple[str, ...]
    refer: tuple[str, ...] = ()  # every other value is a rule-out
    tests: tuple[str, ...] = ()  # those in use today; a patient pays for the ones with a result


@dataclass(frozen=True)
class Scenario:
    name: str
    costs: Costs


@dataclass(frozen=True)
class Label:
    """A test in the ward's words. What is left empty stays as it was read."""

    caption: str = ""
    unit: str = ""
    value_names: tuple[tuple[str, str], ...] = ()  # (level or number, its name)
    code: str = ""  # the laboratory's own


@dataclass(frozen=True)
class ReportStyle:
    title: str = ""
    author: str = ""
    currency: str = ""
    paper: Literal["A4", "Letter"] = "A4"
    data_note: str = ""  # printed with the results: a credit, or that the prices are made up
    reference_standard: str = ""  # how the diagnosis was established
    setting: str = ""  # where and when the patients were seen
    full_appendix: bool = False  # also the detail of the methods that were not chosen


@dataclass(frozen=True)
class Review:
    """Choices that re-score or reword a finished analysis, and need no new fit."""

    layer: int | None = None  # picked by hand, in place of the layer of least balance
    edited: Protocol | None = None  # the user's own, which takes the place of any other
    pick: str = ""  # another method of the same run, in place of the study's
    versions: tuple[Version, ...] = ()  # from the oldest
    version: str = ""  # the name of the one that is shown, exported and applied
    practice_form: PracticeForm | None = None
    practice_column: PracticeColumn | None = None
    patients_per_year: int | None = None
    prevalence: float | None = None
    subgroup: str = ""  # a column
    external: Source | None = None  # other patients, with outcomes
    external_reading: ReadOptions = field(default_factory=ReadOptions)
    style: ReportStyle = field(default_factory=ReportStyle)
    labels: dict[str, Label] = field(default_factory=dict)  # by test
    actions: dict[Verdict, str] = field(default_factory=dict)  # what the ward does, such as "discharge"

    @property
    def is_chosen(self) -> bool:
        """Whether the user has put another protocol in the place of the recommendation."""
        return bool(self.edited or self.version or self.pick) or self.layer is not None

    def version_named(self, name: str) -> Version:
        for version in self.versions:
            if version.name == name:
                return version
        raise InputError(f"There is no version “{name}”.")


@dataclass(frozen=True, kw_only=True)
class Study:
    """The question put to a table."""

    outcome: str = ""
    positive: tuple[str, ...] = ()
    costs: Costs | None = None  # with a floor on sensitivity, None leaves them to be implied by it
    implied: tuple[str, ...] = ()  # those of MISTAKES in `costs` that were not given, but follow from that floor
    prices: tuple[Price, ...] = ()
    ignore: tuple[str, ...] = ()
    include: tuple[str, ...] = ()  # tests after all, though the reader proposed otherwise
    patient_id: str | None = None  # None takes the reader's proposal; "" means that there is none
    cuts: dict[str, tuple[float, ...]] = field(default_factory=dict)  # the user's own bands, by test
    derived: tuple[Derived, ...] = ()
    rules: Rules = field(default_factory=Rules)
    waiting_cost: float = 0.0  # of an hour
    directions: dict[str, Direction] = field(default_factory=dict)  # by test
    rule_in_if: tuple[str, ...] = ()  # red flags, as typed
    never_rule_out_if: tuple[str, ...] = ()
    no_result: Literal["refer", "neutral"] | None = None  # None refers if a referral has costs
    max_tests: int | None = None  # that the learned part may read
    only_if: str = ""  # who the protocol is for
    verified_if: str = ""  # whose outcomes are trusted
    past_blanks: PastBlank = "not-ordered"
    blanks_by_test: dict[str, PastBlank] = field(default_factory=dict)  # exceptions to `past_blanks`
    floors: Floors = field(default_factory=Floors)
    method: str = "best"  # a name in engine.learners.registry
    layer_options: LayerOptions = field(default_factory=LayerOptions)
    folds: int = 5
    seed: int = 0
    date_column: str = ""  # also learn on the earlier patients, and score on the later ones
    scenarios: tuple[Scenario, ...] = ()
    reading: ReadOptions = field(default_factory=ReadOptions)
    recipe: Recipe | None = None  # how the table was combined from the hospital's exports
    review: Review = field(default_factory=Review)

    def needs_refit(self, other: Self) -> bool:
        """Whether the two differ in more than their review."""
        return self._as_asked() != replace(other._as_asked(), review=self.review)

    def _as_asked(self) -> Self:
        """Without the costs that a run filled in. Those of a referral were given, and still count."""
        if self.costs is None or not self.implied:
            return self
        given = replace(self.costs, **dict.fromkeys(self.implied, 0.0))
        return replace(self, costs=None, implied=()) if given == Costs(0, 0) else replace(self, costs=given)
