"""Adopt, pilot or not enough evidence: a fixed and cautious rule, with its reasons. docs/report.md states it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from engine.learners.registry import COMPARISONS
from engine.model.analysis import Analysis
from engine.model.metrics import Difference
from engine.presentation import words
from engine.presentation.alarms import Alarm, found_alarms
from engine.presentation.blocks import Block, Bullets, Text
from engine.presentation.missed import values_missed_more
from engine.presentation.notices import summary
from engine.presentation.words import Money, comparator_name, counted, listed, percent
from engine.validation.floors import keeps_floors
from engine.validation.usefulness import ENOUGH_CASES, patients_for_enough_cases, patients_to_show

Level = Literal["adopt", "pilot", "not enough evidence"]

LEVELS: tuple[Level, ...] = ("not enough evidence", "pilot", "adopt")
NOT_ENOUGH = LEVELS[0]
NEXT_STEPS: dict[Level, str] = {
    "adopt": "Approve it for patients like these, subject to local validation and an audit of the first patients.",
    "pilot": "Run it beside current practice without acting on it, audit those patients, and decide then.",
    "not enough evidence": "Do not change practice on the strength of this analysis.",
}
RULE = (
    "The rule: adopt only if, held out, it saves beyond chance against current practice, misses no more cases, proves "
    "every safety floor, rests on enough recorded cases, and no simple policy does as well. Pilot if it seems to save "
    "but falls short of that. If it saves nothing against a safe alternative, breaks a rule or has figures that cannot "
    "be trusted, there is not enough evidence."
)
MILD_ALARMS = ("own_no_result", "picked_layer", "picked")
ASSUMPTIONS = {  # by the code of the warning that says more
    "rests_on_estimates": "results that were estimated",
    "practice_on_blanks": "scoring current practice with results missing",
    "blank_decisions": "scoring current practice with decisions missing",
    "verification_weights": "weights for patients with no firm diagnosis",
}


@dataclass(frozen=True)
class Doubt:
    code: str
    text: str
    allows: Level = "pilot"  # at the most


@dataclass(frozen=True)
class Advice:
    alarms: tuple[Alarm, ...]
    doubts: tuple[Doubt, ...]  # the gravest first

    @property
    def level(self) -> Level:
        of_alarms: list[Level] = ["pilot" if own.code in MILD_ALARMS else NOT_ENOUGH for own in self.alarms]
        return min((*of_alarms, *(own.allows for own in self.doubts), LEVELS[-1]), key=LEVELS.index)


def advise(analysis: Analysis) -> Advice:
    kinds = (_of_saving, _of_simple_policies, _of_misses, _of_other_patients, _of_evidence)
    doubts = sorted((doubt for kind in kinds for doubt in kind(analysis)), key=lambda own: LEVELS.index(own.allows))
    return Advice(found_alarms(analysis), tuple(doubts))


def advice_blocks(analysis: Analysis) -> tuple[Block, ...]:
    """For the window and the terminal, under the headline."""
    advice = advise(analysis)
    alarms = tuple(Text(alarm.text, "warning") for alarm in advice.alarms)
    if not analysis.finished:
        return alarms
    reasons = (*merits(analysis, advice), *(doubt.text for doubt in advice.doubts))
    title = NEXT_STEPS[advice.level]
    return (*alarms, Bullets(title, reasons) if reasons else Text(title))


def merits(analysis: Analysis, advice: Advice) -> tuple[str, ...]:
    """What speaks for it. Nothing is claimed from figures that cannot be trusted."""
    saving, money = analysis.reviewed.differences[analysis.comparator.name].cost, Money.of(analysis)
    if advice.level == NOT_ENOUGH or saving.high >= 0:
        return ()
    text = (
        f"Counting harm, it saves {money.named(-saving.value)} a patient against {comparator_name(analysis)} "
        f"(95% interval {words.interval(words.scaled(saving, -1), money.named)})"
    )
    safe = (
        "misses no more cases, and proves every safety floor" if analysis.study.floors else "and misses no more cases"
    )
    return (f"{text}, {safe}." if advice.level == "adopt" else f"{text}.",)


def _against_comparator(analysis: Analysis) -> list[tuple[Difference, str]]:
    """Among these patients, and at the prevalence that is expected if that was given."""
    found = [(analysis.reviewed.differences[analysis.comparator.name], "")]
    if prevalence := analysis.study.review.prevalence:
        found.append((analysis.year.difference, f" at a prevalence of {percent(prevalence)}"))
    return found


def _patients(analysis: Analysis) -> int:
    """With those for whom the weights stand, as a larger study would have them too."""
    cohort = analysis.cohort
    return round(cohort.people[0] * (1 if cohort.weight is None else cohort.weight.mean()))


def _of_saving(analysis: Analysis) -> Iterator[Doubt]:
    difference, where = max(_against_comparator(analysis), key=lambda own: (own[0].cost.value >= 0, own[0].cost.high))
    change, money, other = difference.cost, Money.of(analysis), comparator_name(analysis)
    if not (analysis.protocol.tests or change.value):
        yield Doubt("no_saving", f"The protocol orders no test, so it is the same as {other}.", NOT_ENOUGH)
    elif change.value >= 0:
        is_safe = keeps_floors(analysis.study.floors, analysis.metrics(analysis.comparator))
        more = f"costs {money.named(change.value)} a patient more" if change.value else "costs the same"
        said = (
            f"{other.capitalize()} is at least as good" if is_safe else f"Against {other}, which breaks a safety floor"
        )
        yield Doubt(
            "no_saving", f"{said}{where}: counting harm, this protocol {more}.", NOT_ENOUGH if is_safe else "pilot"
        )
    elif change.high >= 0:
        needed = None if where or not analysis.held_out else patients_to_show(change, _patients(analysis))
        yield Doubt(
            "saving_unsure",
            f"{other.capitalize()} may be as good{where}: the saving is {money.named(-change.value)} a patient, but "
            f"its 95% interval ({words.interval(words.scaled(change, -1), money.named)}) includes no saving."
            + (f" Showing it would take about {needed:,} patients." if needed else ""),
        )


def _of_simple_policies(analysis: Analysis) -> Iterator[Doubt]:
    money, said = Money.of(analysis), {comparator_name(analysis)}
    for name in (*COMPARISONS, "refer_everybody"):
        if not (result := analysis.results.get(name)) or not (difference := analysis.reviewed.differences.get(name)):
            continue
        metrics, policy = analysis.metrics(result), words.policy_name(result)
        is_rival = policy not in said and keeps_floors(analysis.study.floors, metrics)
        if difference.cost.high >= 0 and is_rival:
            said.add(policy)
            is_cheaper, cost = difference.cost.value >= 0, f"{money.named(metrics.cost.value)} a patient"
            verb = "costs less" if difference.cost.low > 0 else "is as good" if is_cheaper else "may be as good"
            if name == "order_everything":
                # It is a yardstick that no ward could follow, so it weighs a step less.
                text = f"{policy.capitalize()}, read by a risk model, {verb}: {cost}."
                yield Doubt("simple_policy", text, "pilot" if is_cheaper else "adopt")
            else:
                yield Doubt(
                    "simple_policy", f"{policy.capitalize()} {verb}: {cost}.", NOT_ENOUGH if is_cheaper else "pilot"
                )


def _of_misses(analysis: Analysis) -> Iterator[Doubt]:
    if analysis.comparator.name != "current_practice":
        yield Doubt("no_practice", "Current practice was not given, so the protocol was not compared with it.")
        return
    ours, theirs = analysis.compared.missed, analysis.metrics(analysis.comparator).missed
    if ours > theirs:
        yield Doubt("misses_more", f"It misses more cases than current practice: {ours:,} against {theirs:,}.")
    elif values := values_missed_more(analysis):
        yield Doubt("misses_more", f"It misses more cases of {listed(values)} than current practice.")


def _of_other_patients(analysis: Analysis) -> Iterator[Doubt]:
    own = analysis.recommended.metrics
    for group, where in ((analysis.reviewed.external, "On the second file"), (analysis.later, "On later patients")):
        if not group:
            continue
        found = group.metrics
        if not keeps_floors(analysis.study.floors, found):
            yield Doubt("fails_elsewhere", f"{where} it breaks a safety floor.", NOT_ENOUGH)
        elif found.sensitivity and own.sensitivity and found.sensitivity.value < own.sensitivity.low:
            text = f"{where} its sensitivity falls to {words.with_interval(found.sensitivity)}."
            yield Doubt(
                "fails_elsewhere", text, NOT_ENOUGH if found.sensitivity.high < own.sensitivity.low else "pilot"
            )
        elif found.cost.low > own.cost.high:
            yield Doubt("fails_elsewhere", f"{where} it costs {Money.of(analysis).named(found.cost.value)} a patient.")


def _of_evidence(analysis: Analysis) -> Iterator[Doubt]:
    yield from (Doubt(own.code, summary(own)) for own in analysis.reviewed.notices if own.code == "floor_not_shown")
    negatives, positives = analysis.recommended.metrics.cases
    cases = min(negatives, positives)
    few = f"in effect {counted(round(cases), 'positive patient' if positives <= negatives else 'negative patient')}."
    for own in analysis.reviewed.notices:
        if own.code == "few_recorded" and own.count < cases:
            cases, few = own.count, summary(own)
    if cases and (needed := patients_for_enough_cases(cases, _patients(analysis))):
        yield Doubt(
            "too_few",
            f"There are too few cases for firm figures: {few} About {needed:,} patients like these "
            f"would give the {ENOUGH_CASES} that are usual.",
        )
    warnings = {own.code for own in analysis.all_notices if own.severity == "warning"}
    if assumed := [text for code, text in ASSUMPTIONS.items() if code in warnings]:
        yield Doubt("assumptions", f"The figures rest in part on {listed(assumed)}.")
    if not analysis.cohort.tariff.prices:
        yield Doubt("no_prices", "No price list was given, so tests count as free and no saving on them is shown.")
