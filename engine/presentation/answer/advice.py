"""Adopt, pilot or not enough evidence: a fixed and cautious rule, and its words. docs/report.md states it.

The rule is `advise`. A new reason is a code in REASONS, and a `Doubt` with that code from one of the checks.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from engine.learners.registry import COMPARISONS
from engine.model.analysis import Analysis, GroupMetrics
from engine.model.messages import Notice
from engine.model.metrics import Estimate, Metrics
from engine.model.protocol import Origin
from engine.presentation import words
from engine.presentation.answer.alarms import Alarm, found_alarms
from engine.presentation.answer.missed import by_illness, shown_by_illness, values_missed_more
from engine.presentation.answer.year import yearly_changes
from engine.presentation.blocks import Block, Bullets, Text
from engine.presentation.notices import summary
from engine.presentation.words import Money, comparator_name, listed
from engine.validation.floors import check_floors, keeps_floors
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
    "The rule: adopt only if, held out, it saves beyond chance against current practice, also on any later patients "
    "and second file, misses no more cases{of_any}, proves every safety floor, rests on enough recorded cases, and no "
    "single verdict for all does as well. Pilot if it seems to save but falls short of that, or is an edit that is "
    "neither more cautious nor tried on a second file. If it saves next to nothing, breaks a rule or has "
    "figures that cannot be trusted, there is not enough evidence."
)
FEWEST_CASES = 20  # of the rarest diagnosis; with fewer, one patient more or less would turn the advice
SLIGHT = 0.25  # of its 95% margin; to show a smaller saving, a pilot would need over 16 times these patients
MOST_UNVERIFIED = 0.2  # of the patients; with more left out, an unrecorded difference could turn the answer
MILD_ALARMS = ("own_no_result", "against_trend", Origin.PICKED_LAYER, "picked")
ASSUMPTIONS = {  # by the code of the warning that says more
    "rests_on_estimates": "results that were estimated",
    "practice_on_estimates": "results that were estimated",
    "verification_weights": "weights for patients with no firm diagnosis",
    # Only in the stored results of formats 1 and 2
    "practice_on_blanks": "scoring current practice with results missing",
    "blank_decisions": "scoring current practice with decisions missing",
}
# By code, the highest level that a reason allows, and its sentence. `doubt_text` fills in the places.
REASONS: dict[str, tuple[Level, str]] = {
    "no_saving": (NOT_ENOUGH, "There is no saving against {other}: counting harm, it costs {extra} a patient more."),
    "saving_too_slight": (
        NOT_ENOUGH,
        "There is no sign of a saving against {other}: it is {saving} a patient, in a 95% interval of {interval}.",
    ),
    "saving_unsure": (
        "pilot",
        "{Other} may be as good: the saving is {saving} a patient, but its 95% interval ({interval}) reaches zero.",
    ),
    "saving_from_blanks": (
        "pilot",
        "The saving rests on the {count:,} patients who lack a result that today's rule reads, and on what the rule "
        "as typed does with them. Among the others it is {saving} a patient (95% interval {interval}).",
    ),
    "simple_policy": (NOT_ENOUGH, "{Policy} is at least as good: it costs {cost} a patient."),
    "simple_policy_close": ("pilot", "{Policy} may be as good: it costs {cost} a patient."),
    "yardstick": (
        "adopt",
        "Ordering everything, read by a risk model, costs {cost} a patient. That is a yardstick, and no protocol "
        "that a ward could follow.",
    ),
    "no_practice": ("pilot", "Current practice was not given, so the protocol was not compared with it."),
    "misses_more": ("pilot", "It misses more cases than current practice: {ours:,} against {theirs:,}."),
    "misses_more_of": ("pilot", "It misses more cases of {values} than current practice."),
    "misses_most_of": ("pilot", "It misses most cases of {values}."),
    "fails_elsewhere": (NOT_ENOUGH, "On {where} it breaks a safety floor."),
    "far_worse_elsewhere": (NOT_ENOUGH, "On {where} its sensitivity{of} falls to {sensitivity}."),
    "worse_elsewhere": ("pilot", "On {where} its sensitivity{of} falls to {sensitivity}."),
    "dearer_elsewhere": ("pilot", "On {where} it costs {cost} a patient."),
    "no_saving_elsewhere": (NOT_ENOUGH, "On {where} it costs {extra} a patient more than current practice."),
    "saving_unsure_elsewhere": (
        "pilot",
        "On {where} the saving is {saving} a patient, but its 95% interval ({interval}) reaches zero.",
    ),
    "not_compared_elsewhere": ("pilot", "On {where} current practice could not be scored, so no saving is shown."),
    "hand_tuned": (
        "pilot",
        "It was not validated as it stands, and tuning by hand flatters by more than can be corrected. It would need "
        "to hold on a second file, or to give no patient a milder verdict than the protocol that it came from.",
    ),
    "tuned_to_floor": (
        "pilot",
        "The floor on sensitivity is not proven for the protocol that it came from, and an edit cannot prove it on "
        "the same patients.",
    ),
    "prevalence_not_learned": (NOT_ENOUGH, "These results were not learned at the stated prevalence. Run again."),
    "like_cases_and_controls": ("pilot", ""),
    "dates_unused": ("pilot", ""),
    "floor_not_shown": ("pilot", ""),
    "far_too_few": (NOT_ENOUGH, "There are too few cases to judge by: {cases}."),
    "too_few": ("pilot", "There are too few cases for firm figures: {cases}."),
    "few_recorded": ("pilot", "There are too few results for firm figures."),
    "assumptions": ("pilot", "The figures rest in part on {values}."),
    "no_prices": ("pilot", "No price list was given, so tests count as free and no saving on them is shown."),
}
UNCHECKED = ("like_cases_and_controls", "dates_unused")  # notices that the figures may not hold where it is used
PLACES = {"second": "the second file", "later": "later patients"}


@dataclass(frozen=True)
class Doubt:
    """A reason against adopting, with the facts that its sentence names."""

    code: str  # a key of REASONS
    facts: dict[str, object] = field(default_factory=dict, hash=False)
    extra_cost: Estimate | None = None  # per patient, over what it is compared with
    notices: tuple[Notice, ...] = ()  # that say more
    needed: int | None = None  # about how many patients would settle it

    @property
    def allows(self) -> Level:
        return REASONS[self.code][0]


@dataclass(frozen=True)
class Advice:
    alarms: tuple[Alarm, ...]
    doubts: tuple[Doubt, ...]  # the gravest first

    @property
    def level(self) -> Level:
        of_alarms: list[Level] = ["pilot" if alarm.code in MILD_ALARMS else NOT_ENOUGH for alarm in self.alarms]
        return min((*of_alarms, *(doubt.allows for doubt in self.doubts), LEVELS[-1]), key=LEVELS.index)

    @property
    def reasons(self) -> tuple[str, ...]:
        """The codes of the alarms and doubts, each once."""
        return tuple(dict.fromkeys([*(alarm.code for alarm in self.alarms), *(doubt.code for doubt in self.doubts)]))


# The rule


def advise(analysis: Analysis) -> Advice:
    """The level of advice for the protocol on show, and the reasons for it."""
    checks = (_of_saving, _of_simple_policies, _of_misses, _of_tuning, _of_other_patients, _of_cases, _of_evidence)
    doubts = (doubt for check in checks for doubt in check(analysis))
    return Advice(found_alarms(analysis), tuple(sorted(doubts, key=lambda doubt: LEVELS.index(doubt.allows))))


def _patients(analysis: Analysis) -> int:
    """With those for whom the weights stand, as a larger study would have them too."""
    cohort = analysis.cohort
    return round(cohort.people[0] * (1 if cohort.weight is None else cohort.weight.mean()))


def _notices(analysis: Analysis, code: str) -> tuple[Notice, ...]:
    return tuple(notice for notice in analysis.reviewed.notices if notice.code == code)


def _of_saving(analysis: Analysis) -> Iterator[Doubt]:
    if analysis.comparator.name == "order_everything":
        return
    extra, with_results = analysis.reviewed.differences[analysis.comparator.name].cost, analysis.reviewed.with_results
    if extra.value >= 0:
        yield Doubt("no_saving", extra_cost=extra)
    elif -extra.value < SLIGHT * (extra.high - extra.value):
        yield Doubt("saving_too_slight", extra_cost=extra)
    elif extra.high >= 0:
        needed = patients_to_show(extra, _patients(analysis)) if analysis.held_out else None
        yield Doubt("saving_unsure", extra_cost=extra, needed=needed)
    # Among the others the saving must be beyond chance, and at least half as large.
    if extra.value < 0 and with_results and (with_results.cost.high >= 0 or with_results.cost.value > extra.value / 2):
        for notice in _notices(analysis, "practice_as_typed"):
            yield Doubt("saving_from_blanks", {"count": notice.count}, with_results.cost)


def _of_simple_policies(analysis: Analysis) -> Iterator[Doubt]:
    """One that breaks a floor is no rival."""
    seen = {comparator_name(analysis)}
    for name in (*COMPARISONS, "refer_everybody"):
        if not (result := analysis.results.get(name)) or not (difference := analysis.reviewed.differences.get(name)):
            continue
        metrics, policy, extra = analysis.metrics(result), words.policy_name(result), difference.cost
        if extra.high < 0 or not keeps_floors(analysis.study.floors, metrics):
            continue
        if name == "order_everything":
            yield Doubt("yardstick", {"cost": metrics.cost.value})
        elif policy not in seen:
            seen.add(policy)
            code = "simple_policy" if extra.value >= 0 else "simple_policy_close"
            yield Doubt(code, {"Policy": policy.capitalize(), "cost": metrics.cost.value})


def _of_misses(analysis: Analysis) -> Iterator[Doubt]:
    """Among several illnesses, the total can hide one that the protocol hardly ever finds."""
    illnesses = by_illness(analysis.recommended.metrics, analysis.cohort.pooled)
    lost = [
        f"{each.name} ({each.missed:,} of {each.patients:,})" for each in illnesses if 2 * each.missed > each.patients
    ]
    if lost and len(illnesses) > 1:
        yield Doubt("misses_most_of", {"values": lost})
    if analysis.comparator.name != "current_practice":
        yield Doubt("no_practice")
        return
    ours, theirs = analysis.compared.missed, analysis.metrics(analysis.comparator).missed
    if ours > theirs:
        yield Doubt("misses_more", {"ours": ours, "theirs": theirs})
    if (ours <= theirs or not analysis.differential.is_two_sided) and (values := values_missed_more(analysis)):
        yield Doubt("misses_more_of", {"values": values})


def _of_tuning(analysis: Analysis) -> Iterator[Doubt]:
    """On a second file, the checks of other patients judge an edit instead."""
    result = analysis.recommended
    if not result.is_corrected or analysis.second_file_figures:
        return
    if result.inherited is None:
        yield Doubt("hand_tuned")
    elif any(
        check.floor == "min_sensitivity" and not check.shown
        for check in check_floors(analysis.study.floors, result.inherited)
    ):
        yield Doubt("tuned_to_floor")


def _of_other_patients(analysis: Analysis) -> Iterator[Doubt]:
    """An edit must hold on the later patients, as must the method that it came from."""
    reviewed = analysis.reviewed
    for where, groups in (("second", [reviewed.external]), ("later", [reviewed.edit_on_later, analysis.later])):
        for check in (_of_safety_elsewhere, _of_saving_elsewhere):
            doubts = (doubt for group in groups if group for doubt in check(analysis, group, where))
            yield from sorted(doubts, key=lambda doubt: LEVELS.index(doubt.allows))[:1]


def _of_saving_elsewhere(analysis: Analysis, group: GroupMetrics, where: str) -> Iterator[Doubt]:
    if analysis.comparator.name != "current_practice":
        return
    if group.difference is None:
        yield Doubt("not_compared_elsewhere", {"where": where})
    elif (extra := group.difference.cost).high >= 0:
        yield Doubt("no_saving_elsewhere" if extra.value >= 0 else "saving_unsure_elsewhere", {"where": where}, extra)


def _of_safety_elsewhere(analysis: Analysis, group: GroupMetrics, where: str) -> Iterator[Doubt]:
    here, there = analysis.recommended.metrics, group.metrics
    pairs = {"": (here.sensitivity, there.sensitivity)}
    for at in here.differential.illnesses if here.sensitivities else ():
        pairs[f" for {here.differential.diagnoses[at]}"] = here.sensitivities[at], there.sensitivities[at]
    hidden = [f" for {here.differential.diagnoses[at]}" for at in shown_by_illness(analysis, [group])[1]]
    fallen = [(of, was.low, now) for of, (was, now) in pairs.items() if was and now and now.value < was.low]
    if not keeps_floors(analysis.study.floors, there):
        yield Doubt("fails_elsewhere", {"where": where})
    elif fallen:
        of, least, now = min(fallen, key=lambda fall: fall[2].high - fall[1])
        code = "far_worse_elsewhere" if now.high < least else "worse_elsewhere"
        yield Doubt(code, {"where": where, "of": of, "sensitivity": None if of in hidden else now})
    elif there.cost.low > here.cost.high:
        yield Doubt("dearer_elsewhere", {"where": where, "cost": there.cost.value})


def _of_cases(analysis: Analysis) -> Iterator[Doubt]:
    by_diagnosis, differential = analysis.recommended.metrics.cases, analysis.differential
    cases, patients = min(by_diagnosis), _patients(analysis)
    rarest = max(at for at, count in enumerate(by_diagnosis) if count == cases)
    name, is_hidden = differential.diagnoses[rarest], rarest in analysis.cohort.pooled and cases < FEWEST_CASES
    if differential.is_two_sided:
        facts: dict[str, object] = {"cases": f"in effect {round(cases):,} {name} patients"}
    else:
        count = f"under {FEWEST_CASES}" if is_hidden else f"{round(cases):,}"
        facts = {"cases": f"in effect {count} patients with “{name}”"}
    recorded = tuple(notice for notice in _notices(analysis, "few_recorded") if notice.count < cases)
    if recorded and cases >= FEWEST_CASES:
        yield Doubt("few_recorded", notices=recorded, needed=patients_for_enough_cases(recorded[0].count, patients))
    elif cases < ENOUGH_CASES:
        code = "far_too_few" if cases < FEWEST_CASES else "too_few"
        yield Doubt(code, facts, needed=None if is_hidden else patients_for_enough_cases(cases, patients))


def _of_evidence(analysis: Analysis) -> Iterator[Doubt]:
    if analysis.study.review.prevalence and not analysis.cohort.prevalence:
        yield Doubt("prevalence_not_learned")
    yield from (Doubt(n.code, notices=(n,)) for n in analysis.notices if n.code in UNCHECKED)
    yield from (Doubt("floor_not_shown", notices=(notice,)) for notice in _notices(analysis, "floor_not_shown"))
    tipping = _notices(analysis, "tipping_point")
    # Estimates for few patients count too, if the answer could turn on them.
    tips = any(notice.values["point"] for notice in tipping)
    codes = {notice.code for notice in analysis.all_notices if notice.severity == "warning" or tips}
    assumed = list(dict.fromkeys(text for code, text in ASSUMPTIONS.items() if code in codes))
    unverified = sum(notice.count for notice in analysis.cohort.notices if notice.code == "verified_alike")
    if unverified > MOST_UNVERIFIED * (unverified + len(analysis.cohort)):
        assumed.append(f"taking the {unverified:,} patients with no firm diagnosis to be like the rest")
    if assumed:
        yield Doubt("assumptions", {"values": assumed}, notices=tipping)
    if not analysis.cohort.tariff.prices:
        yield Doubt("no_prices")


# Its words


def rule_text(analysis: Analysis) -> str:
    """The rule of the advice, for the committee."""
    return RULE.format(of_any=" of any diagnosis" * (len(analysis.differential.illnesses) > 1))


def advice_blocks(analysis: Analysis) -> tuple[Block, ...]:
    """The advice and its reasons, to stand under the headline in the window and the terminal."""
    advice = advise(analysis)
    alarms = tuple(Text(alarm.text, "warning") for alarm in advice.alarms)
    if not analysis.finished:
        return alarms
    reasons = reason_texts(analysis, advice)
    title = NEXT_STEPS[advice.level]
    return (*alarms, Bullets(title, reasons) if reasons else Text(title))


def doubt_text(analysis: Analysis, doubt: Doubt) -> str:
    """The doubt in whole sentences."""
    money, other = Money.of(analysis).named, comparator_name(analysis)
    writers: dict[str, Callable[[Any], str]] = {
        "cost": money,
        "sensitivity": lambda found: (
            words.with_interval(found) if found else "a figure that would show a rare diagnosis"
        ),
        "values": listed,
        "where": PLACES.__getitem__,
    }
    places = {name: writers[name](fact) if name in writers else fact for name, fact in doubt.facts.items()}
    sentence = REASONS[doubt.code][1]
    if extra := doubt.extra_cost:
        interval = words.interval(words.scaled(extra, -1), money)
        places |= {"extra": money(extra.value), "saving": money(0.0 - extra.value), "interval": interval}
        if doubt.code == "no_saving" and not extra.value:
            sentence = "There is no saving against {other}: counting harm, it costs the same."
    sentences = [sentence.format(other=other, Other=other.capitalize(), **places), *map(summary, doubt.notices)]
    if doubt.needed and extra:
        sentences.append(f"Showing it would take about {doubt.needed:,} patients.")
    elif doubt.needed:
        sentences.append(f"About {doubt.needed:,} patients like these would give the {ENOUGH_CASES} that are usual.")
    return " ".join(filter(None, sentences))


def excludes_illness(metrics: Metrics) -> bool:
    """Whether anyone gets a verdict that could miss a case."""
    return any(
        any(row) and missing.any() for row, missing in zip(metrics.counts, metrics.differential.misses, strict=True)
    )


def merits(analysis: Analysis, advice: Advice) -> tuple[str, ...]:
    """The gain: the missed cases beside today's, and the saving.

    Nothing is claimed from figures that cannot be trusted, nor from ruling nobody out.
    """
    if advice.level == NOT_ENOUGH:
        return ()
    saving, money = analysis.reviewed.differences[analysis.comparator.name].cost, Money.of(analysis)
    ours, theirs, gains = analysis.compared, analysis.metrics(analysis.comparator), []
    if analysis.comparator.name == "current_practice" and excludes_illness(ours) and ours.missed <= theirs.missed:
        where = "It" if analysis.comparator.among is None else "Where today's decision is recorded, it"
        gains.append(
            f"{where} misses {ours.missed:,} of {words.counted(ours.positives, 'case')}, against {theirs.missed:,} "
            "for current practice."
        )
        if len(analysis.differential.illnesses) > 1 and not values_missed_more(analysis):
            gains.append("No diagnosis is missed more often than today.")
    if saving.high < 0:
        gains.append(
            f"Counting harm, it saves {money.named(-saving.value)} a patient against {comparator_name(analysis)} "
            f"(95% interval {words.interval(words.scaled(saving, -1), money.named)})."
        )
    if advice.level == "adopt" and analysis.study.floors:
        gains.append("It proves every safety floor.")
    return (" ".join(gains),) if gains else ()


def reason_texts(analysis: Analysis, advice: Advice) -> tuple[str, ...]:
    """Under the advice: the gain first, then what changes in a year, and the doubts."""
    doubts = [doubt_text(analysis, doubt) for doubt in advice.doubts]
    if advice.level == NOT_ENOUGH:
        return (*doubts, *yearly_changes(analysis, with_gains=False))
    return (*merits(analysis, advice), *yearly_changes(analysis), *doubts)
