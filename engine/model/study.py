"""Every choice that the user made, and the declaration of each that is an option."""

# ruff: noqa: RUF009  # `option` gives a dataclass field

from dataclasses import MISSING, dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

from engine.model.costs import TWO_SIDES, CostMatrix, Costs, Differential, Verdict, VerdictCosts, spelt_verdict
from engine.model.messages import InputError
from engine.model.options import option, options_of
from engine.model.protocol import Protocol
from engine.model.recipe import Recipe
from engine.model.table import Direction, ReadOptions, Source
from engine.model.tariff import Price, Rules
from engine.model.versions import Version

# "not-ordered": under the protocol the result would have come. "unavailable": it could not be had.
SqlDialect = Literal["sqlite", "postgresql", "sqlserver"]
PastBlank = Literal["not-ordered", "unavailable"]
MISTAKES = ("false_positive", "false_negative")
METHOD_CHOICES = {  # the methods of engine.learners.registry that can be recommended
    "best": "The cheapest of all methods",
    "card": "A points card",
    "tree": "A decision tree",
    "simplest": "The simplest at about the least cost",
    "safest": "The safest at about the least cost",
    "quickest": "The quickest at about the least cost",
    "layers": "The layer method",
    "threshold": "Threshold moving",
}


@dataclass(frozen=True)
class Floors:
    """Limits that the protocol must keep on unseen patients. Shares run from 0 to 1."""

    min_sensitivity: float | None = option(
        None,
        "--min-sensitivity X",
        "floors",
        "The least share of positive patients who are not ruled out.",
        since=1,
        label="Least sensitivity",
        unit="% of positive patients are not ruled out",
        mostly_high=True,
    )
    min_specificity: float | None = option(
        None,
        "--min-specificity X",
        "floors",
        "The least share of negative patients who are not ruled in.",
        since=1,
        label="Least specificity",
        unit="% of negative patients are not ruled in",
        mostly_high=True,
    )
    min_npv: float | None = option(
        None,
        "--min-npv X",
        "floors",
        "The least share of those ruled out who are truly negative.",
        since=1,
        label="Least NPV",
        unit="% of those ruled out are truly negative",
        mostly_high=True,
    )
    max_referred: float | None = option(
        None,
        "--max-referred X",
        "floors",
        "The greatest share of patients who end undecided.",
        since=1,
        label="Most referred",
        unit="% of patients end undecided",
    )
    max_test_cost: float | None = option(
        None,
        "--max-test-cost N",
        "floors",
        "The most money for tests per patient, on average.",
        since=1,
        label="Most spent on tests",
        unit="per patient, on average",
    )
    min_sensitivity_of: tuple[tuple[str, float], ...] = option(
        (),
        "--min-sensitivity-of DIAGNOSIS X",
        "floors",
        "With a cost matrix, the least share of that diagnosis, from 0 to 1, whose verdict does not exclude it.",
        since=3,
    )

    def __bool__(self) -> bool:
        return self != Floors()


@dataclass(frozen=True)
class LayerOptions:
    """Settings of the layer method. A test is pruned at a p below `max_p` with a Cramér's V of `min_v` or more."""

    penalty: bool = option(
        True,
        "--no-penalty",
        "layers",
        "With the penalty, a mistake counts for more the more tests went before.",
        since=1,
        label="Penalty",
    )
    max_p: float = option(
        0.05,
        "--prune-p N",
        "layers",
        "A test that repeats a better one is dropped if their chi-square test gives a p below this.",
        since=1,
        label="p below",
        span=(0, 1),
    )
    min_v: float = option(
        0.9,
        "--prune-v N",
        "layers",
        "To be dropped, it also needs a Cramér's V of at least this. A perfect copy has 1.",
        since=1,
        label="V at least",
        span=(0, 1),
    )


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

    def __post_init__(self) -> None:
        object.__setattr__(self, "verdict", spelt_verdict(self.verdict))


@dataclass(frozen=True)
class PracticeForm:
    """Today's protocol: its steps, then its rules. A patient who meets no condition, or has no result, goes on."""

    steps: tuple[PracticeStep, ...] = option(
        (),
        "--practice-step TEST OUT_IF IN_IF",
        "practice",
        'A step of today\'s protocol, as in TSH "< 4" ">= 10". Either condition may be "".',
        since=1,
    )
    otherwise: Verdict = option(
        "rule out", "--practice-otherwise VERDICT", "practice", "After the last step or rule.", since=1
    )
    rules: tuple[PracticeRule, ...] = option(
        (),
        "--practice-rule VERDICT CONDITION",
        "practice",
        "Today's rules, in order, after any steps. One that is false or unknown passes the patient on. VERDICT is "
        "`rule out`, `refer`, `rule in` or a row of the cost matrix.",
        since=2,
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "otherwise", spelt_verdict(self.otherwise))


@dataclass(frozen=True)
class PracticeColumn:
    """Today's decisions, as a column of the table records them."""

    column: str = option(
        MISSING, "--practice-column COLUMN", "practice", "Today's decisions, in place of steps or rules.", since=1
    )
    rule_in: tuple[str, ...] = option(
        MISSING, "--practice-rule-in VALUE", "practice", "A value of that column that means ruled in.", since=1
    )
    refer: tuple[str, ...] = option((), "--practice-refer VALUE", "practice", "One that means referred.", since=1)
    tests: tuple[str, ...] = option(
        (),
        "--practice-test TEST",
        "practice",
        "A test in use today, paid for by each patient who has a result.",
        since=1,
    )
    rule_out: tuple[str, ...] = option(
        (),
        "--practice-rule-out VALUE",
        "practice",
        "One that means ruled out. Needless if only one value is left. A patient with a blank is not compared.",
        since=3,
    )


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
    title: str = option("", "--title TEXT", "report", "It heads the PDF files.", since=1, label="Title")
    author: str = option("", "--author TEXT", "report", "Who prepared the study.", since=1, label="Author")
    currency: str = option(
        "", "--currency TEXT", "report", "Such as €, £ or CHF. Nothing is converted.", since=1, label="Currency"
    )
    paper: Literal["A4", "Letter"] = option(
        "A4", "--paper SIZE", "report", "The size of the pages.", since=1, label="Paper"
    )
    data_note: str = option(
        "", "--data-note TEXT", "report", "Where the data and prices come from.", since=1, label="Note on the data"
    )
    reference_standard: str = option(
        "", "--reference-standard TEXT", "report", "How the diagnosis was established.", since=2
    )
    setting: str = option(
        "", "--setting TEXT", "report", "Where and when the patients were seen.", since=2, label="Setting"
    )
    full_appendix: bool = option(
        False,
        "--full-appendix",
        "report",
        "Also report the detail of the methods that were not chosen.",
        since=2,
        label="Full appendix",
    )


@dataclass(frozen=True)
class Review:
    """Choices that re-score or reword a finished analysis. All but the prevalence need no new fit."""

    layer: int | None = option(
        None, "--layer N", "layers", "Recommend this layer, in place of the one of least balance.", since=1
    )
    edited: Protocol | None = option(
        None,
        "--edited FILE",
        "method",
        "Score and print a protocol file that you changed, in place of the learned one.",
        since=1,
    )
    pick: str = ""  # another method of the same run, in place of the study's
    versions: tuple[Version, ...] = ()  # from the oldest
    version: str = ""  # the name of the one that is shown, exported and applied
    practice_form: PracticeForm | None = None
    practice_column: PracticeColumn | None = None
    patients_per_year: int | None = option(
        None,
        "--patients-per-year N",
        "practice",
        "Also give the differences per year: tests, money, missed cases and false alarms.",
        since=1,
        label="Patients a year",
        span=(1, 1_000_000_000),
    )
    prevalence: float | None = option(
        None,
        "--prevalence X",
        "checks",
        "The share of positives where the protocol will be used. It is learned and judged at this share.",
        since=1,
        label="Prevalence",
        unit="% positive where it will be used",
        refits=True,
    )
    subgroup: str = option(
        "",
        "--subgroup COLUMN",
        "checks",
        "The results for each value of a column, such as sex or site.",
        since=1,
        label="Subgroups",
    )
    external: Source | None = option(
        None, "--second FILE", "checks", "Also validate on these other patients, with outcomes.", since=1, key="second"
    )
    external_reading: ReadOptions = field(default_factory=ReadOptions)
    style: ReportStyle = field(default_factory=ReportStyle)
    sql_dialect: SqlDialect = option(
        "sqlite",
        "--sql-dialect NAME",
        "report",
        "The database for which protocol.sql is written.",
        since=3,
        label="Hand-over SQL",
        choices={"sqlite": "SQLite", "postgresql": "PostgreSQL", "sqlserver": "SQL Server"},
    )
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

    outcome: str = option("", "--outcome COLUMN", "question", "The true diagnosis. Required.", since=1)
    positive: tuple[str, ...] = option(
        (),
        "--positive VALUE",
        "question",
        "An outcome that counts as positive. Required without a cost matrix.",
        since=1,
    )
    costs: Costs | None = None  # with a floor on sensitivity, None leaves them to be implied by it
    implied: tuple[str, ...] = ()  # those of MISTAKES in `costs` that were not given, but follow from that floor
    cost_matrix: CostMatrix | None = option(
        None,
        "--cost-matrix FILE",
        "costs",
        "For several diagnoses, in place of the positive outcomes and the six costs: a column for each diagnosis, and "
        "a row for each verdict.",
        since=3,
    )
    normal: str = option(
        "",
        "--normal VALUE",
        "question",
        'With a cost matrix, the diagnosis that means "none of these". Its verdict is guarded as a rule-out is.',
        since=3,
    )
    prices: tuple[Price, ...] = option(
        (),
        "--prices FILE",
        "costs",
        "Columns test, price and, optionally, group, price_in_group and minutes. Without it, tests are free.",
        since=1,
    )
    ignore: tuple[str, ...] = option(
        (),
        "--ignore COLUMN",
        "question",
        "Not a test. Ids, dates, free text and constants are left out unless they are priced.",
        since=1,
    )
    include: tuple[str, ...] = ()  # tests after all, though the reader proposed otherwise
    confirmed: tuple[str, ...] = option(
        (),
        "--confirm COLUMN",
        "question",
        "A real test, known before the diagnosis, whose odd values are real. It answers any question about the column.",
        since=3,
    )
    context: tuple[str, ...] = option(
        (),
        "--context COLUMN",
        "question",
        "No test, but known when tests were ordered, such as a suspicion. It helps to estimate blanks and weights.",
        since=3,
    )
    patient_id: str | None = option(
        None,
        "--patient-id COLUMN",
        "question",
        'Keeps a patient\'s rows in one fold. Found if not given; "" for none.',
        since=1,
    )
    cuts: dict[str, tuple[float, ...]] = field(default_factory=dict)  # the user's own bands, by test
    derived: tuple[Derived, ...] = option(
        (),
        "--derive NAME FORMULA",
        "tests",
        "A test worked out from others. If ignored, it serves only conditions and today's rule.",
        since=1,
    )
    rules: Rules = field(default_factory=Rules)
    waiting_cost: float = option(0.0, "--waiting-cost N", "costs", "The cost of an hour's wait.", since=2)
    directions: dict[str, Direction] = option(
        dict,
        "--direction TEST WAY",
        "safety",
        "Which results are worse; either for both ends, any if the middle may be.",
        since=2,
    )
    rule_in_if: tuple[str, ...] = option(
        (), "--rule-in-if CONDITION", "safety", "A red flag that rules in at once.", since=2
    )
    never_rule_out_if: tuple[str, ...] = option(
        (), "--never-rule-out-if CONDITION", "safety", "A red flag that forbids a rule-out.", since=2
    )
    never_exclude_if: tuple[tuple[str, str], ...] = option(
        (),
        "--never-exclude-if DIAGNOSIS CONDITION",
        "safety",
        "With a cost matrix, a red flag that forbids every verdict that excludes this diagnosis.",
        since=3,
    )
    no_result: Literal["refer", "neutral"] | None = option(
        None,
        "--no-result ROUTE",
        "safety",
        "For a result that cannot be had, such as a spoilt sample. By default the patient is referred.",
        since=2,
        label="With no result",
        choices={
            None: "The default: repeat or refer",
            "refer": "Repeat or refer",
            "neutral": "Go on without it",
        },
    )
    max_tests: int | None = option(
        None,
        "--max-tests N",
        "tests",
        "The most tests that the learned part may read.",
        since=2,
        label="Read at most",
        unit="tests in the part that is learned",
        span=(1, 2000),
    )
    only_if: str = option(
        "", "--only-if CONDITION", "question", "Who the protocol is for. Others are left out and counted.", since=2
    )
    verified_if: str = option(
        "", "--verified-if CONDITION", "question", "Only these patients' outcomes are trusted.", since=2
    )
    past_blanks: PastBlank = option(
        "not-ordered",
        "--past-blanks KIND",
        "question",
        "A blank is a result that would have come under the protocol, or one that could not be had.",
        since=2,
    )
    blanks_by_test: dict[str, PastBlank] = field(default_factory=dict)  # exceptions to `past_blanks`
    floors: Floors = field(default_factory=Floors)
    method: str = option(
        "best",
        "--method NAME",
        "method",
        "The protocol to recommend.",
        since=1,
        label="Recommend",
        choices=METHOD_CHOICES,
    )
    layer_options: LayerOptions = field(default_factory=LayerOptions)
    folds: int = option(
        5,
        "--folds N",
        "method",
        "Each of this many parts of the patients is held out in turn. With 0, nothing is validated.",
        since=1,
        label="Folds",
        span=(0, 100),
    )
    seed: int = option(
        0,
        "--seed N",
        "method",
        "It decides who falls in which fold. The same seed gives the same result.",
        since=1,
        label="Seed",
        span=(0, 2**31 - 1),
    )
    consecutive: bool = option(
        False,
        "--consecutive",
        "checks",
        "The table has all patients who came, though it looks like cases and controls.",
        since=3,
    )
    date_column: str | None = option(
        None,
        "--date-column COLUMN",
        "checks",
        'Also learn on the earlier patients by this date, and score the later ones. Found if not given; "" for none.',
        since=1,
        label="Later patients",
        kinds=("date", "number"),
    )
    scenarios: tuple[Scenario, ...] = ()
    reading: ReadOptions = field(default_factory=ReadOptions)
    recipe: Recipe | None = None  # how the table was combined from the hospital's exports
    review: Review = field(default_factory=Review)

    @cached_property
    def verdict_costs(self) -> VerdictCosts:
        """Its diagnoses, verdicts and costs, in whichever form they were given."""
        if self.cost_matrix is not None:
            return replace(self.cost_matrix, normal=self.normal or self.cost_matrix.normal)
        if self.costs is None:
            raise InputError("Give the cost of a false alarm and the cost of a missed case, or the least sensitivity.")
        return self.costs

    @cached_property
    def differential(self) -> Differential:
        """Its diagnoses and verdicts. Raises InputError if it has a cost matrix that is impossible."""
        if self.cost_matrix is None:
            return TWO_SIDES
        self.verdict_costs.check()
        return self.verdict_costs.differential

    def needs_refit(self, other: Self) -> bool:
        """Whether the two differ in their prevalence, or in more than their review."""
        is_alike = self._as_asked() == replace(other._as_asked(), review=self.review)
        return not is_alike or self.review.prevalence != other.review.prevalence

    def _as_asked(self) -> Self:
        """Without the costs that a run filled in. Those of a referral were given, and still count."""
        if self.costs is None or not self.implied:
            return self
        given = replace(self.costs, **dict.fromkeys(self.implied, 0.0))
        return replace(self, costs=None, implied=()) if given == Costs(0, 0) else replace(self, costs=given)


OPTIONS = options_of(
    Study,
    "reading",
    "costs",
    "rules",
    "floors",
    "layer_options",
    "review.style",
    "review",
    "review.practice_form",
    "review.practice_column",
)
