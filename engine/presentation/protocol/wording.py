"""The wording that all forms of a protocol share: rounds, red flags and actions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import chain, groupby, takewhile
from math import ceil, inf

import numpy as np

from engine.analysis.sharing import terms_of
from engine.expressions.formula import FAR, Censored, truth
from engine.expressions.syntax import Call, Node, resolved
from engine.model.analysis import Analysis
from engine.model.cohort import FEWEST_SHOWN
from engine.model.costs import Verdict
from engine.model.metrics import EndingRisk
from engine.model.protocol import Bands, Condition, Protocol
from engine.model.table import Column, Measure
from engine.model.tariff import Round
from engine.model.versions import FEWEST_POSITIVES, SharedProtocol
from engine.presentation.blocks import CardRound, Exit, tone_of
from engine.presentation.protocol.conditions import (
    Measures,
    alternatives,
    bands_text,
    by_name,
    condition_text,
    cut_text,
    defined,
    gravest_diagnoses,
    gravest_first,
    is_yes_no,
    leaves_gaps,
    name_of,
    names_of,
    verdict_text,
    verdict_title,
)
from engine.presentation.words import Money, listed, with_interval
from engine.scoring.decision_table import (
    BY_STEPS,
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
    Reached,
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
    """These tests of the protocol by their labels, as a list within a sentence."""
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


# Rounds, actions, risks, and the safeguards of the decision table.

TIME, INITIALS = "Time", "Initials"
REPEAT = "Repeat, or refer"
UNJUDGED = "a red flag cannot be judged for lack of a result"
IN_HAND = "The limits hold for every result in hand, even one that was not asked for."
BETWEEN_BANDS = "A result that falls between two bands counts in the lower."
RISK = "Risk is the share of positives to expect among new patients who end there ({}, 95% interval)."
FOUND = (
    "Percentages are what new patients who end there can be expected to have ({}). A diagnosis of under "
    f"{FEWEST_SHOWN} past patients there is among the “others”, each of which is under the share given (95% interval)."
)
TOO_FEW = f"This card cannot exclude {{names}}, of which it has met too few cases (under {FEWEST_POSITIVES})."
MOSTLY_MISSED = "This card cannot exclude {names}, of which it misses most cases."
MOST_EXCLUDED, MOST_FOUND = 3, 3  # diagnoses that are named at one ending


def risk_basis(protocol: Protocol) -> str:
    """What the risks at its endings rest on."""
    return "corrected for optimism" if protocol.is_edited else "held out"


def about(*parts: str) -> str:
    """The parts that are not empty, joined by middle dots."""
    return " · ".join(filter(None, parts))


def wait_text(minutes: float) -> str:
    """A rough wait, as in "about 40 min"; empty for none."""
    if minutes >= 48 * 60:
        return f"about {minutes / 24 / 60:.0f} days"
    if minutes > 120:
        return f"about {round(minutes / 60, 1):g} h"
    return f"about {max(minutes, 1):.0f} min" if minutes else ""


def result_text(test: str, bands: Bands, chosen: tuple[int, ...], measures: Measures) -> str:
    """What follows a test's name to say that its result lies in these bands, as in " ≥ 30" or " is dark"."""
    result = bands_text(bands, chosen, measures[test])
    return f"{' ' if result[0] in '<>≤≥=' else ': ' if is_yes_no(measures[test]) else ' is '}{result}"


def found_text(ending: EndingRisk, diagnoses: Sequence[str]) -> str:
    """What patients with this ending turn out to have, as in "pneumonia 91%, none 6%, others under 2%"."""
    shares = sorted(zip(ending.shares, diagnoses, strict=True), key=lambda pair: -pair[0].value)
    shown = [(share, name) for share, name in shares[:MOST_FOUND] if share.value * ending.patients >= FEWEST_SHOWN]
    texts = [f"{verdict_text(name)} {min(max(share.value, 0.01), 0.99):.0%}" for share, name in shown]
    if shown and (rest := shares[len(shown) :]):
        texts.append(f"others under {ceil(100 * max(share.high for share, _ in rest))}%")
    return ", ".join(texts)


def cannot_exclude(analysis: Analysis, terms: SharedProtocol) -> dict[str, str]:
    """The illnesses that the protocol with these terms cannot exclude, gravest first, each with its reason."""
    differential, found = terms.protocol.differential, {}
    if differential.is_two_sided:
        return {}
    figures = terms.promise.figures if terms.promise else None
    cases = figures.cases if figures else analysis.cohort.cases
    for at in filter(differential.illnesses.__contains__, gravest_diagnoses(terms.verdict_costs)):
        if at >= len(cases) or cases[at] < FEWEST_POSITIVES:
            found[differential.diagnoses[at]] = TOO_FEW
        elif figures and 2 * figures.missed_by_diagnosis[at] > figures.totals[at]:
            found[differential.diagnoses[at]] = MOSTLY_MISSED
    return found


def rule_out_bars(table: DecisionTable) -> tuple[str, ...]:
    """In words, all that turns a rule-out into a referral, red flags apart. Those of one test stand together."""
    measures = by_name(table.protocol.measures)
    if (normal := table.protocol.differential.guarded) is None:
        return ()
    diverting = (row for stage in table.stages for row in _diversions(stage, normal) if row.reason != RED_FLAG)
    conditions = [veto.when[1:] for veto in table.vetoes if veto.when[0] == Reached(normal)]
    conditions += ((check,) for row in diverting if isinstance(row.then, Decide) for check in each_check(row.when[-1]))
    by_test: dict[str, list[str]] = {}
    whole: dict[str, list[str]] = {}  # by the number below which a result must be whole
    others = []
    for checks in dict.fromkeys(conditions):
        match checks:
            case (InBands(test, bands, chosen),) if chosen := _telling(table.protocol, test, bands, chosen):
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


def _telling(protocol: Protocol, test: str, bands: Bands, chosen: tuple[int, ...]) -> tuple[int, ...]:
    """The chosen bands but those that no result can have, and those that the card deals with elsewhere."""
    measures = by_name(protocol.measures)
    measure = measures[test]
    formula = resolved(measure.formula, measures) if measure.formula else None
    is_size = (isinstance(formula, Call) and formula.function == "abs") or (measure.usual and measure.usual[0] >= 0)
    least, most = (0, 1) if is_yes_no(measure) else (0 if is_size else -inf, inf)
    edges = (-inf, *bands.edges, inf)
    possible = (band for band in chosen if bands.groups or (edges[band + 1] > least and edges[band] <= most))
    return tuple(band for band in possible if not _is_settled(protocol, measure, bands, band))


def _is_settled(protocol: Protocol, measure: Measure, bands: Bands, band: int) -> bool:
    """Whether every result in the band meets a red flag, or shows that the protocol is not for the patient."""
    guards = protocol.safeguards
    if bands.groups:
        places = [place for place, level in enumerate(measure.levels) if level in bands.groups[band]]
        results = Column(**asdict(measure), values=np.array(places, dtype=float))
    else:
        low, end = np.array((-FAR, *bands.edges, FAR))[band : band + 2, None]
        results = Censored(**asdict(measure), values=low, low=low, high=np.nextafter(end, -inf))
    blank = np.full(len(results.values), np.nan)
    columns = {other.name: Column(**asdict(other), values=blank) for other in protocol.measures}
    columns[measure.name] = results
    settling = [(flag, 1) for flag in (*guards.rule_in_if, *guards.never_rule_out_if)]
    settling += [(guards.only_if, 0)] if guards.only_if else []
    return any((truth(condition, columns) == answer).all() for condition, answer in settling)


def each_check(check: Check) -> tuple[Check, ...]:
    """The checks of which any one meets this."""
    return check.checks if isinstance(check, AnyOf) else (check,)


def _diversions(stage: Stage, normal: Verdict | None) -> Iterator[Row]:
    """The rows that stand just before a rule-out and ask one thing more, and so take some patients from it."""
    for position, guarded in enumerate(stage.rows):
        earlier = reversed(stage.rows[:position] if normal and guarded.then == Decide(normal) else ())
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
        self.differential = protocol.differential
        self.verdicts, self.diagnoses = gravest_first(terms.verdict_costs), gravest_diagnoses(terms.verdict_costs)
        self._normal, self._unexcluded = self.differential.guarded, cannot_exclude(analysis, terms)
        self._risks = {(end.step, end.verdict): end for end in endings if end.patients >= FEWEST_SHOWN}
        self._table = table = compile_table(protocol)
        self._bars = rule_out_bars(table)
        diverting = (row for stage in table.stages for row in _diversions(stage, self._normal))
        self._held = [row for row in diverting if row.reason == RED_FLAG]
        # The red flags without whose answer nobody gets past the opening rounds.
        self.needed_flags = _flags(self._for_no_result(table.first_step - 1), "unknown")
        self.flags_need_all = all(self.needs_all(flag.text) for flag in self.needed_flags)

    def _for_no_result(self, stage: int) -> list[Row]:
        return [row for row in self._table.stages[stage].rows if row.reason == NO_RESULT]

    def refers_without(self, step: int) -> bool:
        """Whether a patient is referred who has no usable result at this step."""
        stage = self._table.stages[self._table.first_step + step]
        rows = set(self._for_no_result(self._table.first_step + step)) - set(_diversions(stage, self._normal))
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
        return f"{verdict_title(verdict)}: {action}" if action else verdict_title(verdict)

    def risk(self, step: int, verdict: Verdict) -> str:
        """What patients with this ending turn out to have; empty if too few end so."""
        if (ending := self._risks.get((step, verdict))) is None:
            return ""
        if self.differential.is_two_sided:
            return f"Risk {with_interval(ending.risk)}"
        return found_text(ending, self.differential.diagnoses)

    def excludes(self, verdict: Verdict) -> str:
        """What a verdict that names diagnoses excludes, gravest first. It leaves out those of `caution`."""
        differential = self.differential
        if differential.is_two_sided or verdict == "refer":
            return ""
        left = differential.left_open(verdict)
        others = [
            differential.diagnoses[at] for at in self.diagnoses if at in differential.illnesses and at not in left
        ]
        sure, unsure = (
            [verdict_text(name) for name in others if (name in self._unexcluded) == few] for few in (False, True)
        )
        if len(sure) > MOST_EXCLUDED:
            but = (
                listed(unsure, most=len(unsure))
                if len(unsure) <= MOST_EXCLUDED
                else f"the {len(unsure)} that this card cannot"
            )
            return f"Excludes the others but {but}" if unsure else "Excludes all the others"
        if sure:
            return f"Excludes {listed(sure)}"
        return f"Cannot exclude {listed(unsure, 'or', MOST_EXCLUDED)}" if unsure else ""

    def reminder(self, verdict: Verdict) -> str:
        """What may still forbid this verdict."""
        excluded, flags = self.differential.excluded(verdict), self.protocol.safeguards.never_exclude_if
        is_normal = verdict == self._normal
        is_flagged = (is_normal and self._held) or any(name in excluded for name, _ in flags)
        barring = ["with a red flag"] * bool(is_flagged) + ["beyond the limits"] * bool(is_normal and self._bars)
        if is_flagged and not is_normal:
            named = dict.fromkeys(verdict_text(name) for name, _ in flags if name in excluded)
            return f"Never with a red flag for {listed(list(named), 'or', MOST_EXCLUDED)}"
        return f"Never {' or '.join(barring)}" if barring else ""

    def ending(self, conditions: Iterable[str], step: int, verdict: Verdict) -> Exit:
        """The way out to a verdict at this step, with all that is to be said of it."""
        tone, detail = tone_of(self.differential, verdict), about(self.reminder(verdict), self.risk(step, verdict))
        return Exit(tuple(conditions), tone, self.action(verdict), detail, excludes=self.excludes(verdict))

    def going_on(self, conditions: Iterable[str], step: int, to: int) -> Exit:
        """The way from one line of a card to the next."""
        card = self.protocol
        action = f"Go on to round {len(card.rounds_through[step]) + 1}" if card.rounds_at(to) else "Go on"
        return Exit(tuple(conditions), "next", action)

    def limits(self) -> list[CardRound]:
        """The panel of all that forbids a rule-out, if anything does."""
        action = self._actions.get("rule out", "").strip() * self.differential.is_two_sided
        title = f"Limits: do not {self._ruling_out}{f' ({action})' if action else ''} on this card if"
        return [CardRound(title, self.action("refer"), bars=self._bars)] if self._bars else []

    @property
    def _ruling_out(self) -> str:
        return "rule out" if self.differential.is_two_sided else f"give the verdict “{self._normal}”"

    def caution(self) -> str:
        """Which diagnoses the protocol cannot exclude, and why; empty if there are none."""
        names: dict[str, list[str]] = {}
        for name, sentence in self._unexcluded.items():
            names.setdefault(sentence, []).append(verdict_text(name))
        return " ".join(sentence.format(names=listed(each, "or", len(each))) for sentence, each in names.items())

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

    def is_at_hand(self, step: int) -> bool:
        """Whether all that this step orders, if anything, is known to take neither time nor money."""
        ordered, charges = (
            self.protocol.rounds_at(step),
            self._tariff.charges(chain(*self.protocol.rounds_through[step])),
        )
        is_free = bool(self._tariff.prices) and not any(charges.get(test) for test in chain(*ordered))
        return not ordered or (is_free and not self._tariff.minutes(ordered))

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
        rounds, found, never = self.protocol.opening, [], f"Never {self._ruling_out}"
        guards = self.protocol.safeguards
        by_diagnosis = {flag for _, flag in guards.never_exclude_if} - {*guards.never_rule_out_if}
        for count in range(1, len(rounds) + 1):
            at_once = takewhile(lambda row: not isinstance(row.then, Order), self._table.stages[count].rows)
            rules = []
            for effect, rows in groupby(at_once, lambda row: row.then):
                assert isinstance(effect, Decide)
                met, verdict = self._alternatives(_flags(rows, "true")), effect.verdict
                rules.append(replace(self.ending(met, -1, verdict), is_flag=True))
            if count == len(rounds) and {*_flags(self._held, "unknown")} - by_diagnosis:
                rules.append(Exit((UNJUDGED,), "muted", never, "Go on instead; at the end, refer", is_flag=True))
            before, now = set(chain(*rounds[: count - 1])), set(chain(*rounds[:count]))
            due = [flag for flag in guards.red_flags if now >= {*flag.inputs} and not before >= {*flag.inputs}]
            if met := self._alternatives(
                flag for flag in _flags(self._held, "true") if flag in due and flag not in by_diagnosis
            ):
                rules.append(Exit(met, "muted", never, self._instead(), is_flag=True))
            rules += self._never_excluded(due)
            if count == len(rounds):
                needed = [test for flag in self.needed_flags if self.needs_all(flag.text) for test in flag.inputs]
                rules += self.no_result([*needed, *also_needed], "" if self.flags_need_all else UNJUDGED)
            found.append(replace(self.heading(rounds[:count], with_price), rules=tuple(rules)))
        return found

    def _never_excluded(self, due: Sequence[Condition]) -> Iterator[Exit]:
        """Those of these red flags that keep one diagnosis open, gravest first."""
        guards = self.protocol.safeguards
        instead = "Go on instead; at the end, refer" if self.protocol.is_card else "Refer instead"
        for name in (self.differential.diagnoses[at] for at in self.diagnoses):
            if met := self._alternatives(
                flag for kept, flag in guards.never_exclude_if if kept == name and flag in due
            ):
                unknown = ["this cannot be judged for lack of a result"] * (guards.no_result == "neutral")
                yield Exit((*met, *unknown), "muted", f"Never exclude {verdict_text(name)}", instead, is_flag=True)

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
        figures = (RISK if self.differential.is_two_sided else FOUND).format(risk_basis(self.protocol))
        return [IN_HAND] * bool(self._bars) + [BETWEEN_BANDS] * gaps + [figures] * bool(self._risks)


def _needs_all(node: Node) -> bool:
    return not isinstance(node, Call) or (
        node.function not in ("and", "or", "if") and all(map(_needs_all, node.arguments))
    )
