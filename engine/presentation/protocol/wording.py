"""The wording that all forms of a protocol share: rounds, red flags and actions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby, takewhile
from math import inf

from engine.analysis.sharing import terms_of
from engine.expressions.syntax import Call, Node, resolved
from engine.model.analysis import Analysis
from engine.model.cohort import FEWEST_SHOWN
from engine.model.costs import Verdict
from engine.model.protocol import Bands, Condition, Protocol
from engine.model.tariff import Round
from engine.presentation.blocks import CardRound, Exit
from engine.presentation.protocol.conditions import (
    Measures,
    alternatives,
    bands_text,
    by_name,
    condition_text,
    cut_text,
    defined,
    is_yes_no,
    leaves_gaps,
    name_of,
    names_of,
)
from engine.presentation.words import Money, listed, with_interval
from engine.scoring.decision_table import (
    BY_STEPS,
    GUARDED,
    NO_RESULT,
    RED_FLAG,
    AnyOf,
    Check,
    Decide,
    DecisionTable,
    Fractional,
    GoTo,
    InBands,
    Judged,
    Order,
    Row,
    Stage,
    Unreadable,
    Unusable,
    compile_table,
    tests_read,
)

# What a protocol orders, and when, in words.

LONG_NAMES = 200  # characters; more would crowd out the figures of a headline


def tests_text(protocol: Protocol, tests: Iterable[str], most: int = 12) -> str:
    return listed(names_of(tests, by_name(protocol.measures)), most=most)


def plan_text(protocol: Protocol) -> str:
    """As in "Start with ECG and age, then troponin only as needed", with no full stop; empty if nothing is ordered."""
    schedules = protocol.rounds_through
    ordered = list(dict.fromkeys(test for rounds in dict.fromkeys(schedules) for tests in rounds for test in tests))
    if not ordered:
        return ""
    first = schedules[0][0]
    later = [test for test in ordered if test not in first]
    most = 8 if len(tests_text(protocol, ordered, 16)) < LONG_NAMES else 3
    if not later:
        return f"Decide on {tests_text(protocol, first, most)}{' alone' if len(first) == 1 else ', in one round'}"
    return f"Start with {tests_text(protocol, first, most)}, then {tests_text(protocol, later, most)} only as needed"


# The wording that all forms of a protocol share: rounds, actions, risks, and the safeguards of its decision table.

TIME, INITIALS = "Time", "Initials"
REPEAT, NEVER = "Repeat, or refer", "Never rule out"
UNJUDGED = "a red flag cannot be judged for lack of a result"
IN_HAND = "The limits hold for every result in hand, even one that was not asked for."
BETWEEN_BANDS = "A result that falls between two bands counts in the lower."
RISK = "Risk is the share of positives to expect among new patients who end there (held out, 95% interval)."


def about(*parts: str) -> str:
    return " · ".join(filter(None, parts))


def wait_text(minutes: float) -> str:
    if minutes >= 48 * 60:
        return f"about {minutes / 24 / 60:.0f} days"
    if minutes > 120:
        return f"about {round(minutes / 60, 1):g} h"
    return f"about {max(minutes, 1):.0f} min" if minutes else ""


def result_text(test: str, bands: Bands, chosen: tuple[int, ...], measures: Measures) -> str:
    """What follows a test's name to say that its result lies in these bands, as in " ≥ 30" or " is dark"."""
    result = bands_text(bands, chosen, measures[test])
    return f"{' ' if result[0] in '<>≤≥=' else ': ' if is_yes_no(measures[test]) else ' is '}{result}"


def rule_out_bars(table: DecisionTable) -> tuple[str, ...]:
    """In words, all that turns a rule-out into a referral, red flags apart. Those of one test stand together."""
    measures = by_name(table.protocol.measures)
    diverting = (row for stage in table.stages for row in _diversions(stage) if row.reason != RED_FLAG)
    conditions = [veto.when[1:] for veto in table.vetoes]
    conditions += ((check,) for row in diverting if isinstance(row.then, Decide) for check in each_check(row.when[-1]))
    by_test: dict[str, list[str]] = {}
    whole: dict[str, list[str]] = {}  # by the number below which a result must be whole
    others = []
    for checks in dict.fromkeys(conditions):
        match checks:
            case (InBands(test, bands, chosen),) if chosen := _possible(test, bands, chosen, measures):
                by_test.setdefault(test, []).append(result_text(test, bands, chosen, measures))
            case (Fractional(test), InBands(_, bands)):
                whole.setdefault(cut_text(bands.cuts[0]), []).append(name_of(test, measures))
            case (Unreadable() | Unusable(),):
                others.append("any result in hand is unusable")
            case (Judged(condition),):
                is_flag = condition != table.protocol.safeguards.only_if
                others.append(UNJUDGED if is_flag else "you cannot tell if the card is for this patient")
    limits = (name_of(test, measures) + " or".join(results) for test, results in by_test.items())
    slips = (
        f"{listed(names, 'or', len(names))} is under {end} and not whole (check the unit)"
        for end, names in whole.items()
    )
    return tuple(dict.fromkeys((*limits, *slips, *others)))


def _possible(test: str, bands: Bands, chosen: tuple[int, ...], measures: Measures) -> tuple[int, ...]:
    """Without a band that no result can have, such as that below zero of a test that is never negative."""
    measure = measures[test]
    formula = resolved(measure.formula, measures) if measure.formula else None
    is_size = (isinstance(formula, Call) and formula.function == "abs") or (measure.usual and measure.usual[0] >= 0)
    least, most = (0, 1) if is_yes_no(measure) else (0 if is_size else -inf, inf)
    edges = (-inf, *bands.edges, inf)
    return tuple(band for band in chosen if bands.groups or (edges[band + 1] > least and edges[band] <= most))


def each_check(check: Check) -> tuple[Check, ...]:
    """The checks of which any one meets this."""
    return check.checks if isinstance(check, AnyOf) else (check,)


def _diversions(stage: Stage) -> Iterator[Row]:
    """The rows that stand just before a rule-out and ask one thing more, and so take some patients from it."""
    for position, guarded in enumerate(stage.rows):
        earlier = reversed(stage.rows[:position] if guarded.then == Decide(GUARDED) else ())
        for row in earlier:
            if row.reason == BY_STEPS or not row.when or row.when[:-1] != guarded.when:
                break
            yield row


def _flags(rows: Iterable[Row], truth: str) -> list[Condition]:
    """The conditions that these rows ask to be true, or unknown."""
    checks = (check for row in rows for asked in row.when for check in each_check(asked))
    return list(
        dict.fromkeys(check.condition for check in checks if isinstance(check, Judged) and truth in check.truths)
    )


class Ward:
    """Words a protocol. What it says of safeguards, it reads from the rows of the decision table."""

    def __init__(self, analysis: Analysis, protocol: Protocol, at_bedside: bool = False) -> None:
        self.protocol, self.measures, self._at_bedside = protocol, by_name(protocol.measures), at_bedside
        terms = terms_of(analysis, protocol)
        self._tariff, self._money = terms.tariff, Money.at(terms.verdict_costs, terms.currency, terms.tariff.prices)
        self._actions, endings = terms.actions, terms.endings
        self._risks = {(end.step, end.verdict): end.risk for end in endings if end.patients >= FEWEST_SHOWN}
        self._table = table = compile_table(protocol)
        self._bars = rule_out_bars(table)
        self._held = [row for stage in table.stages for row in _diversions(stage) if row.reason == RED_FLAG]
        # The red flags without whose answer nobody gets past the opening rounds.
        self.needed_flags = _flags(self._for_no_result(table.first_step - 1), "unknown")
        self.flags_need_all = all(self.needs_all(flag.text) for flag in self.needed_flags)

    def _for_no_result(self, stage: int) -> list[Row]:
        return [row for row in self._table.stages[stage].rows if row.reason == NO_RESULT]

    def refers_without(self, step: int) -> bool:
        """Whether a patient is referred who has no usable result at this step."""
        stage = self._table.stages[self._table.first_step + step]
        rows = set(self._for_no_result(self._table.first_step + step)) - set(_diversions(stage))
        return any(row.then == Decide("refer") for row in rows)

    def go_on_without(self, step: int) -> tuple[str, ...]:
        """The tests without which a patient may not stop at this step of a card, and goes on."""
        rows = self._for_no_result(self._table.first_step + step)
        return tests_read(*(check for row in rows if isinstance(row.then, GoTo) for check in row.when))

    def needs_all(self, text: str) -> bool:
        """Whether any missing result leaves this condition or formula unknown."""
        return _needs_all(resolved(text, self.measures))

    def names(self, tests: Iterable[str], joint: str = "and") -> str:
        names = names_of(dict.fromkeys(tests), self.measures)
        return listed(names, joint, most=len(names))

    def action(self, verdict: Verdict) -> str:
        action = self._actions.get(verdict, "").strip()
        return f"{verdict.capitalize()}: {action}" if action else verdict.capitalize()

    def risk(self, step: int, verdict: Verdict) -> str:
        return f"Risk {with_interval(risk)}" if (risk := self._risks.get((step, verdict))) else ""

    def ending(self, conditions: Iterable[str], step: int, verdict: Verdict) -> Exit:
        limits = "beyond the limits" if self._bars else ""
        barring = " or ".join(filter(None, ("with a red flag" if self._held else "", limits)))
        reminder = f"Never {barring}" if verdict == GUARDED and barring else ""
        return Exit(tuple(conditions), verdict, self.action(verdict), about(reminder, self.risk(step, verdict)))

    def limits(self) -> list[CardRound]:
        """The panel of all that forbids a rule-out, if anything does."""
        action = self._actions.get(GUARDED, "").strip()
        title = f"Limits: do not rule out{f' ({action})' if action else ''} on this card if"
        return [CardRound(title, self.action("refer"), bars=self._bars)] if self._bars else []

    def blanks(self, tests: Iterable[str], together: bool = True) -> tuple[str, ...]:
        """At the bedside, the captions of a box for each result, and for when and by whom they were entered."""
        captions = (defined(test, self.measures, with_unit=True) for test in tests)
        timed = (*captions, TIME) if together else (f"{caption}, and its time" for caption in captions)
        return (*timed, INITIALS) if self._at_bedside else ()

    def order(self, tests: Round) -> str:
        """Nobody orders an age or a symptom, and only the wait for a result tells those from a laboratory's tests."""
        at_hand = [test for test in tests if not self._tariff.minutes(((test,),))]
        kinds = (("order", [test for test in tests if test not in at_hand]), ("check", at_hand))
        return "; ".join(f"{verb} {self.names(names)}" for verb, names in kinds if names)

    def wait(self, rounds: Sequence[Round]) -> str:
        return wait_text(self._tariff.minutes(rounds))

    def price(self, rounds: Sequence[Round], since: int) -> str:
        """Of the rounds of a path from this one on."""
        if not self._tariff.prices or since == len(rounds):
            return ""
        charges = self._tariff.charges(chain(*rounds))
        price = sum(charges.get(test, 0) for test in chain(*rounds[since:]))
        return self._money.named(price) if price else "free"

    def heading(self, rounds: Sequence[Round], with_price: bool) -> CardRound:
        """Of the last of these rounds."""
        price = self.price(rounds, len(rounds) - 1) if with_price else ""
        title, detail = f"Round {len(rounds)}: {self.order(rounds[-1])}", about(self.wait(rounds[-1:]), price)
        return CardRound(title, detail, blanks=self.blanks(rounds[-1]))

    def audience(self) -> str:
        """Whom the table lets past its first stage; empty for everyone."""
        asked = (condition_text(flag.text, self.measures) for flag in _flags(self._table.stages[0].rows, "false"))
        return " ".join(f"Only for patients with: {text}." for text in asked)

    def opening(self, with_price: bool, also_needed: Sequence[str] = ()) -> list[CardRound]:
        """Each red flag stands in the round that completes its tests. The steps go on to read `also_needed`."""
        rounds, found = self.protocol.opening, []
        for count in range(1, len(rounds) + 1):
            at_once = takewhile(lambda row: not isinstance(row.then, Order), self._table.stages[count].rows)
            rules = []
            for effect, rows in groupby(at_once, lambda row: row.then):
                assert isinstance(effect, Decide)
                met, verdict = self._alternatives(_flags(rows, "true")), effect.verdict
                rules.append(Exit(met, verdict, self.action(verdict), self.risk(-1, verdict), is_flag=True))
            if count == len(rounds) and _flags(self._held, "unknown"):
                rules.append(Exit((UNJUDGED,), "muted", NEVER, "Go on instead; at the end, refer", is_flag=True))
            before, now = set(chain(*rounds[: count - 1])), set(chain(*rounds[:count]))
            due = (
                flag for flag in _flags(self._held, "true") if now >= {*flag.inputs} and not before >= {*flag.inputs}
            )
            if met := self._alternatives(due):
                rules.append(Exit(met, "muted", NEVER, self._instead(), is_flag=True))
            if count == len(rounds):
                needed = [test for flag in self.needed_flags if self.needs_all(flag.text) for test in flag.inputs]
                rules += self.no_result([*needed, *also_needed], "" if self.flags_need_all else UNJUDGED)
            found.append(replace(self.heading(rounds[:count], with_price), rules=tuple(rules)))
        return found

    def _alternatives(self, flags: Iterable[Condition]) -> tuple[str, ...]:
        return tuple(text for flag in flags for text in alternatives(flag.text, self.measures))

    def _instead(self) -> str:
        effects = [row.then for row in self._held]
        verdict = next((effect.verdict for effect in effects if isinstance(effect, Decide)), None)
        if any(isinstance(effect, GoTo) for effect in effects):
            return f"Go on instead; at the end, {verdict}" if verdict else "Go on instead"
        return f"{verdict} instead".capitalize()

    def no_result(self, tests: Sequence[str], *others: str) -> list[Exit]:
        conditions = tuple(filter(None, (self.lacking(tests), *others)))
        return [Exit(conditions, "refer", REPEAT)] if conditions else []

    def lacking(self, tests: Sequence[str]) -> str:
        return f"no result for {self.names(tests, 'or')}" if tests else ""

    def notes(self) -> list[str]:
        gaps = any(leaves_gaps(step.bands, self.measures[step.test]) for step in self.protocol.steps)
        return [IN_HAND] * bool(self._bars) + [BETWEEN_BANDS] * gaps + [RISK] * bool(self._risks)


def _needs_all(node: Node) -> bool:
    return not isinstance(node, Call) or (
        node.function not in ("and", "or", "if") and all(map(_needs_all, node.arguments))
    )
