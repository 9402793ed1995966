"""Kept versions and edits on the present patients, alone or side by side."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, zip_longest
from math import inf
from typing import NamedTuple

import numpy as np

from engine.analysis.results import Scorer
from engine.learners.registry import COMPARISONS
from engine.model.analysis import Analysis, Result
from engine.model.arrays import Ints
from engine.model.costs import REFER, Differential, Verdict
from engine.model.messages import InputError, Progress, no_progress
from engine.model.protocol import Bands, Condition, Limit, Origin, Protocol, Route, Step
from engine.model.table import Measure
from engine.model.versions import Version
from engine.protocols.assembly import obey
from engine.protocols.limits import with_limits
from engine.scoring.decision_table import forbidding_flags
from engine.scoring.routing import first_lead

# Honest figures for a protocol that the present run did not learn: an edit, or a kept version.
#
# They are its own on these patients, with the optimism of the protocol that it came from. That does not allow for
# tuning by hand, so it also matters whether an edit is more cautious than its parent, whose sensitivity it then keeps.

MOST_STATES = 100_000  # of two protocols walked together; beyond it, caution counts as not shown
MOST_FLAGS = 8  # likewise, of red flags among several illnesses, as each set of them is tried


# Figures


def check_scorable(version: Version, analysis: Analysis) -> None:
    """Refuse a version unless the study still asks its question and has its tests: its rules are never adapted."""
    shared, protocol, study = version.shared, version.protocol, analysis.study
    who = f"The version “{version.name}”"
    protocol.check()
    same_positives = study.cost_matrix is not None or set(shared.positive) == set(study.positive)
    if shared.outcome != study.outcome or protocol.differential != study.differential or not same_positives:
        sought = f"{' or '.join(shared.positive)} in “{shared.outcome}”"
        raise InputError(f"{who} looks for {sought}, and this study for something else.")
    for measure in map(protocol.measure, protocol.tests):
        column = analysis.cohort.columns.get(measure.name)
        if column is None or (column.kind, column.formula) != (measure.kind, measure.formula):
            what = f"as {measure.formula}" if measure.formula else f"as a {measure.kind}"
            raise InputError(f"{who} reads “{measure.name}” {what}; this study has no such test.")
    refuse_unpriced_referral(protocol.refers, who, analysis)


def refuse_unpriced_referral(refers: bool, who: str, analysis: Analysis) -> None:
    """Refuse a protocol that `refers` if the study gives a referral no cost. `who` names it."""
    if refers and not analysis.study.verdict_costs.prices_referral:
        cure = (
            "Give the cost matrix a row “refer”" if analysis.study.cost_matrix else "Give the two costs of a referral"
        )
        raise InputError(f"{who} refers some patients. {cure}, or have it decide them all.")


def version_result(version: Version, analysis: Analysis, learned: Sequence[Result]) -> Result:
    """A version on the present patients. It is held out if the present run learned the very same rules."""
    check_scorable(version, analysis)
    protocol, shared = version.protocol, version.shared
    twins = [result for result in learned if result.protocol and result.protocol.identifier == protocol.identifier]
    if twins and shared.held_out and twins[0].held_out:
        # Several methods may end at these rules, each with the optimism of its own search.
        result = next((twin for twin in twins if twin.held_out == shared.held_out), twins[0])
    else:
        result = _corrected(analysis, Origin.VERSION, protocol, version.optimism or _likest(protocol, learned))
        if promise := shared.promise:
            result = replace(result, inherited=promise.safety if promise.basis == "held out" else promise.inherited)
    return replace(result, name=Origin.VERSION, protocol=protocol, endings=shared.endings)


def edited_result(edit: Protocol, analysis: Analysis, parent: Result, learned: Sequence[Result]) -> Result:
    """An edit on the present patients. `parent` is the protocol in whose place it is shown."""
    protocol = _lawful(edit, analysis)
    result = _corrected(analysis, Origin.EDITED, protocol, _likest(protocol, (parent, *learned)))
    result = Scorer.of(analysis).with_endings(result)
    for source in (parent, analysis.results[analysis.study.method]):
        promised = source.inherited if source.is_corrected else source.held_out
        if promised and source.protocol and is_as_cautious(protocol, source.protocol):
            return replace(result, inherited=promised)
    return result


def _lawful(edit: Protocol, analysis: Analysis) -> Protocol:
    """It keeps its own safeguards, and gains the study's red flags and rules of order."""
    edit.check()
    if edit.differential != analysis.differential:
        raise InputError("The edited protocol has other diagnoses or verdicts than this study. Edit one that it gave.")
    for measure in map(edit.measure, edit.tests):
        column = analysis.cohort.columns.get(measure.name)
        if column is None or column.kind != measure.kind:
            raise InputError(
                f"The edited protocol reads “{measure.name}” as a {measure.kind}; this study has no such test."
            )
    refuse_unpriced_referral(edit.refers, "The edited protocol", analysis)
    typed, asked = edit.safeguards, analysis.cohort.safeguards
    guards = replace(
        typed,
        rule_in_if=tuple(dict.fromkeys((*typed.rule_in_if, *asked.rule_in_if))),
        never_rule_out_if=tuple(dict.fromkeys((*typed.never_rule_out_if, *asked.never_rule_out_if))),
        never_exclude_if=tuple(dict.fromkeys((*typed.never_exclude_if, *asked.never_exclude_if))),
        instead=typed.instead if typed.never_rule_out_if else asked.instead,
        only_if=asked.only_if or typed.only_if,
    )
    return with_limits(obey(replace(edit, method=Origin.EDITED), analysis.cohort, guards), analysis.completed)


def _line(step: Step) -> tuple[object, ...]:
    return step.test, step.bands, step.points, step.columns


def _likest(protocol: Protocol, results: Sequence[Result]) -> tuple[float, ...]:
    """The optimism of the first result, unless the protocol is plainly another's child, as a file may be."""
    steps = set(map(_line, protocol.steps))

    def likeness(result: Result) -> float:
        theirs = set(map(_line, result.protocol.steps if result.protocol else ()))
        return len(steps & theirs) / max(len(steps | theirs), 1)

    likest = max((result for result in results if result is results[0] or result.name not in COMPARISONS), key=likeness)
    return (likest if likeness(likest) > 2 * likeness(results[0]) else results[0]).allowance.optimism


def _corrected(analysis: Analysis, name: str, protocol: Protocol, optimism: tuple[float, ...]) -> Result:
    """Nothing is corrected without validation, nor by a parent whose own figures had to be those of the folds."""
    scorer = Scorer.of(analysis)
    result = scorer.result(name, protocol)
    if not (optimism and analysis.results[analysis.study.method].held_out):
        return result
    allowance = replace(result.allowance, optimism=optimism)
    return replace(result, held_out=scorer.evaluator.metrics(result.paths, allowance), allowance=allowance)


# Caution


class _Place(NamedTuple):
    """Where a patient stands in one protocol."""

    route: Route | None  # the next step, or the verdict; None once a missing result has referred them
    totals: tuple[int, ...] = ()  # by column; none before the first points
    lacks: bool = False  # a result of the present round


Reading = float | str | None  # a result that stands for all that the two protocols read alike; None for a missing one
State = tuple[_Place, _Place, frozenset[tuple[str, Reading]]]  # of the edit and its parent, and the results so far


def is_as_cautious(edit: Protocol, parent: Protocol) -> bool:
    """Whether no patient at all gets a milder verdict from the edit, such as one that excludes a further illness.

    This is judged on the rules, by walking both protocols through every kind of result. Derived tests and red flags
    are taken to be independent of their inputs, so a doubtful case gives False.
    """
    if edit.differential != parent.differential or not _guards_as_well(edit, parent):
        return False
    # With one illness, a flag leaves no verdict that could miss it. With more, it may lead to one that misses another.
    flags = tuple(dict.fromkeys(edit.safeguards.red_flags)) if len(edit.differential.illnesses) > 1 else ()
    sets = (met for count in range(len(flags) + 1) for met in combinations(flags, count))
    return len(flags) <= MOST_FLAGS and all(_walks_as_cautiously(edit, parent, set(met)) for met in sets)


def _is_milder(verdict: Verdict, other: Verdict, differential: Differential) -> bool:
    """Whether it excludes an illness that the other does not. With one illness, to refer is milder than to rule in."""
    ours, theirs = map(differential.verdicts.index, (verdict, other))
    if len(differential.illnesses) == 1:
        return ours < theirs
    return bool((differential.misses[ours] > differential.misses[theirs]).any())


def _walks_as_cautiously(edit: Protocol, parent: Protocol, met: set[Condition]) -> bool:
    """As `is_as_cautious`, for the patients who meet just these red flags."""
    protocols, differential, guards = (edit, parent), edit.differential, parent.safeguards
    ahead = [_tests_ahead(protocol) for protocol in protocols]
    forbidden = [
        {verdict for verdict in differential.verdicts if met.intersection(forbidding_flags(protocol, verdict))}
        for protocol in protocols
    ]
    readings = cache(lambda test: _readings(test, protocols))

    @cache
    def is_milder(ours: Verdict, theirs: Verdict) -> bool:
        # A limit may turn the parent's normal verdict into a referral, and leaves any other verdict as it is.
        may_refer = theirs == differential.guarded != ours and bool(guards.limits or guards.only_if)
        return _is_milder(ours, differential.verdicts[REFER] if may_refer else theirs, differential)

    starts = (_Place("refer" if p.start in barred else p.start) for p, barred in zip(protocols, forbidden, strict=True))
    states: list[State] = [(next(starts), next(starts), frozenset())]
    seen = set(states)
    while states:
        ours, theirs, results = states.pop()
        places = [ours, theirs]
        steps = {side: place.route for side, place in enumerate(places) if isinstance(place.route, int)}
        if ours.route is None or (theirs.route == differential.guarded and len(differential.illnesses) == 1):
            continue
        if not steps:
            if is_milder(ours.route, theirs.route or "refer"):
                return False
            continue
        side = min(steps, key=lambda side: protocols[side].layers[steps[side]])
        test, known, start = protocols[side].steps[steps[side]].test, dict(results), places[side]
        for reading in [known[test]] if test in known else readings(test):
            places[side] = _advance(protocols[side], steps[side], start, reading, forbidden[side])
            to_read = set().union(*(ahead[at].get(place.route, ()) for at, place in enumerate(places)))
            kept = frozenset(result for result in (*results, (test, reading)) if result[0] in to_read)
            if (state := (places[0], places[1], kept)) not in seen:
                seen.add(state)
                states.append(state)
        if len(seen) > MOST_STATES:
            return False
    return True


def _guards_as_well(edit: Protocol, parent: Protocol) -> bool:
    """Whether the edit reads cells as its parent does, and has all its red flags and rule-out limits, or tighter."""
    ours, theirs = edit.safeguards, parent.safeguards
    measures, limits = {m.name: _as_read(m) for m in edit.measures}, {limit.test: limit for limit in ours.limits}
    return (
        (edit.is_old, ours.old_default, ours.no_result) == (parent.is_old, theirs.old_default, theirs.no_result)
        and not (ours.old_default and edit.steps != parent.steps)
        and theirs.only_if in (None, ours.only_if)
        and set(ours.rule_in_if) >= set(theirs.rule_in_if)
        and set(ours.never_rule_out_if) >= set(theirs.never_rule_out_if)
        and set(ours.never_exclude_if) >= set(theirs.never_exclude_if)
        and (ours.instead == theirs.instead or not theirs.never_rule_out_if)
        and all(measures.get(measure.name, _as_read(measure)) == _as_read(measure) for measure in parent.measures)
        and all(limit.test in limits and _is_as_tight(limits[limit.test], limit) for limit in theirs.limits)
    )


def _as_read(measure: Measure) -> tuple[object, ...]:
    return measure.kind, measure.formula, measure.levels, measure.scale, measure.missing_codes, measure.replacements


def _is_as_tight(limit: Limit, other: Limit) -> bool:
    def ends(of: Limit) -> Iterator[float]:
        """Each is greater where the limit is tighter."""
        yield from (-inf if end is None else end for end in (of.low, of.whole_below))
        yield -inf if of.high is None else -of.high

    is_within = all(end >= theirs for end, theirs in zip(ends(limit), ends(other), strict=True))
    return is_within and set(limit.levels) >= set(other.levels) and other.worse in (None, limit.worse)


def _tests_ahead(protocol: Protocol) -> dict[Route | None, set[str]]:
    """By step, the tests that it or any step after it reads."""
    ahead: dict[Route | None, set[str]] = {}
    for position, step in reversed(list(enumerate(protocol.steps))):
        ahead[position] = {step.test}.union(*(ahead[following] for following in step.next_steps))
    return ahead


def _readings(test: str, protocols: Sequence[Protocol]) -> list[Reading]:
    bands = {step.bands for protocol in protocols for step in protocol.steps if step.test == test}
    measure = next(measure for protocol in protocols for measure in protocol.measures if measure.name == test)
    if measure.kind != "number":
        return [*{*measure.levels, *(level for band in bands for group in band.groups for level in group)}, None]
    return [-inf, *{edge for band in bands for edge in band.edges.tolist()}, None]


def _band(bands: Bands, reading: Reading) -> int:
    if isinstance(reading, float):
        return bisect_right(bands.edges, reading)
    return next((band for band, group in enumerate(bands.groups) if reading in group), bands.count)


def _advance(protocol: Protocol, position: int, place: _Place, reading: Reading, forbidden: set[Verdict]) -> _Place:
    """One step of the decision table. A test holds this to the table's own run."""
    step, no_result = protocol.steps[position], protocol.safeguards.no_result
    band, totals = _band(step.bands, reading), place.totals
    if band == step.bands.count and no_result == "refer":
        return _Place(None)
    lacks = band == step.bands.count or (place.lacks and step.adds_points and not protocol.rounds_at(position))
    if step.adds_points:
        totals = tuple(map(sum, zip_longest(totals, step.band_points[band], fillvalue=0)))
    if step.columns:
        route = step.routes[first_lead(protocol, step, np.array([totals]))[0]]
    else:
        route = step.routes[bisect_right(step.totals, totals[0]) if step.points else band]
    if lacks and no_result == "neutral" and not isinstance(route, int) and step.next_steps:
        route = step.next_steps[0]
    elif route in forbidden:
        route = step.next_steps[0] if step.adds_points and step.next_steps else "refer"
    return _Place(route, totals, lacks and step.adds_points) if isinstance(route, int) else _Place(route)


# Any of a study's protocols on the same patients, at the same costs.


@dataclass(frozen=True, eq=False)
class Side:
    name: str
    protocol: Protocol | None  # None for decisions that were read from a column
    result: Result | None  # None if it cannot be scored on these patients…
    refusal: str = ""  # …for this reason


def sides(
    analysis: Analysis, chosen: Sequence[tuple[str, Result | Version]], progress: Progress = no_progress
) -> tuple[Side, ...]:
    """Each chosen protocol with its figures on the present patients, or the reason why it has none."""
    learned = [analysis.results[analysis.study.method], *analysis.methods]

    def side(name: str, choice: Result | Version) -> Side:
        if isinstance(choice, Result):
            return Side(name, choice.protocol, choice)
        progress("Scoring the versions", 0.0)
        try:
            return Side(name, choice.protocol, version_result(choice, analysis, learned))
        except InputError as refusal:
            return Side(name, choice.protocol, None, str(refusal))

    return tuple(side(name, choice) for name, choice in chosen)


def changed_patients(results: Sequence[Result]) -> Ints:
    """Positions in the cohort of those who do not get the same verdict from all."""
    verdicts = np.array([result.paths.verdict for result in results])
    return np.flatnonzero((verdicts != verdicts[0]).any(axis=0))


def verdict_moves(analysis: Analysis, before: Result, after: Result) -> Ints:
    """Patients by [verdict before, verdict after, diagnosis], each row as often as its weight says."""
    cohort, shape = analysis.cohort, (len(analysis.differential.verdicts), *analysis.differential.opens.shape)
    cells = np.ravel_multi_index((before.paths.verdict, after.paths.verdict, cohort.diagnosis.astype(np.intp)), shape)
    return np.rint(np.bincount(cells, cohort.weight, minlength=int(np.prod(shape)))).astype(np.int64).reshape(shape)
