"""The study's versions, an edit's effect, and two or three protocols side by side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations

import numpy as np

from engine.analysis.kept import Side, changed_patients, check_scorable, verdict_moves
from engine.analysis.review import revise
from engine.analysis.sharing import present_promise
from engine.analysis.versions import holding, promise_to_record
from engine.model.analysis import Analysis, Result
from engine.model.arrays import Ints
from engine.model.costs import Differential
from engine.model.messages import InputError
from engine.model.metrics import Metrics
from engine.model.protocol import Condition, Origin, Protocol, Route
from engine.model.study import Review
from engine.model.table import Table
from engine.model.versions import Promise, Version
from engine.presentation import words
from engine.presentation.answer.advice import NEXT_STEPS, NOT_ENOUGH, advise, doubt_text
from engine.presentation.blocks import Block, Grid, Heading, Text
from engine.presentation.layers.groups import MOST_LISTED, MOST_RESULTS
from engine.presentation.protocol import card
from engine.presentation.protocol.conditions import (
    bands_text,
    branches,
    by_name,
    capitalised,
    condition_text,
    earned_text,
    is_rule,
    name_of,
    names_of,
)
from engine.presentation.protocol.wording import rule_out_bars, tests_text
from engine.presentation.versions.naming import day_text, overruling_text, promise_text, sensitivity_text
from engine.presentation.words import (
    NO_VALUE,
    TIME,
    Money,
    counted,
    label,
    listed,
    time_cell,
    time_heading,
    time_text,
    value_of,
)
from engine.protocols.assembly import is_within_round
from engine.scoring.decision_table import compile_table

# What differs in the rules of several protocols.

MOST_STEPS = 30  # of a protocol, that are written out
NO_RESULT = {"refer": "repeat, or refer", "neutral": "goes on while tests remain", "as_routed": "follows its own route"}

Rules = dict[tuple[str, str], tuple[str, str]]  # (kind, what it is about): (its title, the rule)


def rule_differences(named: Sequence[tuple[str, Protocol | None]]) -> tuple[Block, ...]:
    """A table of the rules in which the named protocols differ. None stands for decisions read from a column."""
    notes = [f"{name} is read from a column, and has no rules." for name, protocol in named if protocol is None]
    ruled = [(name, protocol) for name, protocol in named if protocol]
    if len(ruled) < 2:
        return tuple(Text(note, "note") for note in notes)
    if len({protocol.identifier for _, protocol in ruled}) == 1:
        return (Text(" ".join((f"{listed([name for name, _ in ruled])} have the very same rules.", *notes))),)
    found = [_rules(protocol) for _, protocol in ruled]
    titles = {key: title for rules in found for key, (title, _) in rules.items()}
    kinds = ("guard", "round", "test", "total")
    rows = [
        (titles[key], *(rules[key][1] if key in rules else NO_VALUE for rules in found))
        for key in sorted(titles, key=lambda key: kinds.index(key[0]))
    ]
    if same := [row[0] for row in rows if len(set(row[1:])) == 1]:
        notes.append(f"The same in each: {'; '.join(same)}.")
    notes += (
        f"Only the first {MOST_STEPS} of the {len(protocol.steps):,} steps of {name} are compared."
        for name, protocol in ruled
        if len(protocol.steps) > MOST_STEPS
    )
    changed = (row for row in rows if len(set(row[1:])) > 1)
    differing = (("Identifier", *(protocol.identifier for _, protocol in ruled)), *map(_marked, changed))
    headings = (label(""), *(label(name) for name, _ in ruled))
    return (Grid("What differs in the rules", headings, differing, " ".join(notes)),)


def _marked(row: tuple[str, ...]) -> tuple[str, ...]:
    """Among three, so that the one that differs stands out."""
    title, first, *others = row
    return title, first, *("as the first" if rule == first != NO_VALUE else rule for rule in others)


def _rules(protocol: Protocol) -> Rules:
    rules = _safeguards(protocol) | _rounds(protocol)

    def add(kind: str, about: str, title: str, text: str) -> None:
        earlier = rules.get((kind, about))
        rules[kind, about] = title, f"{earlier[1]}\nElsewhere: {text}" if earlier else text

    def then(route: Route) -> str:
        if isinstance(route, str):
            return route
        following = protocol.measure(protocol.steps[route].test)
        return "go on" if protocol.is_card or is_rule(following) else following.title

    if isinstance(protocol.start, str):
        add("guard", "start", "With no further test", protocol.start)
    for position, step in enumerate(protocol.steps[:MOST_STEPS]):
        measure = protocol.measure(step.test)
        ways = "\n".join(
            f"{way.condition} → {then(way.route)}"
            for way in branches(step, measure, differential=protocol.differential)
        )
        if not step.adds_points:
            add("test", step.test, name_of(step.test, by_name(protocol.measures)), ways)
            continue
        bands = range(step.bands.count + (protocol.safeguards.no_result != "refer"))
        results = {band: bands_text(step.bands, (band,), measure, with_unit=False) for band in bands}
        points = (f"{result}: {earned_text(step, band, protocol.differential)}" for band, result in results.items())
        add(
            "test", step.test, f"{measure.title} ({measure.unit})" if measure.unit else measure.title, "\n".join(points)
        )
        if any(isinstance(route, str) for route in step.routes):
            number = len(protocol.rounds_through[position])
            add("total", str(number), f"After round {number}", ways)
    return rules


def _safeguards(protocol: Protocol) -> Rules:
    guards, measures = protocol.safeguards, by_name(protocol.measures)

    def written(conditions: Sequence[Condition | None]) -> str:
        return "; or ".join(condition_text(flag.text, measures) for flag in conditions if flag)

    never = "Never rule out" if protocol.differential.is_two_sided else f"Never “{protocol.differential.guarded}”"
    texts = {
        "Only for": written([guards.only_if]),
        "Rule in if": written(guards.rule_in_if),
        f"{never} if": written(guards.never_rule_out_if),
        **{
            f"Never exclude {name} if": written([flag for guarded, flag in guards.never_exclude_if if guarded == name])
            for name in protocol.differential.diagnoses
        },
        "In its place": guards.instead if guards.never_rule_out_if else "",
        "Limits": "\n".join(rule_out_bars(compile_table(protocol))),
        "A missing result": NO_RESULT[guards.no_result],
    }
    return {("guard", title): (title, text) for title, text in texts.items() if text}


def _rounds(protocol: Protocol) -> Rules:
    measures = by_name(protocol.measures)
    choices: dict[int, dict[str, None]] = {}
    for rounds in (protocol.opening, *protocol.rounds_through[:MOST_STEPS]):
        for number, tests in enumerate(rounds, 1):
            choices.setdefault(number, {})[", ".join(names_of(sorted(tests), measures))] = None
    return {("round", str(number)): (f"Round {number}", " | ".join(ways)) for number, ways in choices.items()}


# Two or three protocols side by side: their figures, their rules, and the patients whose verdict changes.

Scored = Sequence[tuple[str, Result]]


def side_by_side_blocks(analysis: Analysis, sides: Sequence[Side]) -> tuple[Block, ...]:
    """The figures, rules and changed verdicts of several protocols. For the screen only: it lists patients."""
    if len(sides) < 2:
        return (Text("Choose two protocols. Keep a version, edit this one or describe today's practice to have more."),)
    scored = [(side.name, side.result) for side in sides if side.result]
    refusals = (Text(f"{side.refusal} Only its rules are compared.", "warning") for side in sides if side.refusal)
    rules = rule_differences([(side.name, side.protocol) for side in sides])
    if len(scored) < 2:
        return (*refusals, *rules)
    moves, *patients = _changes(analysis, scored)
    return (*refusals, _figures(analysis, scored), moves, *rules, *patients)


def _figures(analysis: Analysis, scored: Scored) -> Grid:
    money = Money.of(analysis)
    lines: dict[str, Callable[[Metrics], str]] = {
        money.axis("Cost per patient"): lambda f: money(f.cost.value),
        "   money on tests": lambda f: money(f.test_cost.value),
        TIME.label: time_text,
        words.MISSED.label: lambda f: f"{f.missed:,}",
        words.FALSE_ALARMS.label: lambda f: f"{f.false_alarms:,}",
        words.REFERRED.label: lambda f: value_of(f.referred),
    }
    differential = analysis.differential
    for at in differential.illnesses:
        whose = f" for {differential.diagnoses[at]}" * (len(differential.illnesses) > 1)
        lines[words.SENSITIVITY.label + whose] = partial(_sensitivity_cell, at)
    if differential.has_normal:
        lines[words.SPECIFICITY.label] = lambda f: words.with_interval(f.specificity)
    else:
        del lines[words.FALSE_ALARMS.label]
    if not analysis.cohort.tariff.is_timed:
        del lines[TIME.label]
    are_validated = all(result.held_out for _, result in scored)
    figures = [result.metrics if are_validated else result.training for _, result in scored]
    rows = tuple((name, *map(write, figures)) for name, write in lines.items())
    basis = "not held out"
    note = "These figures flatter any protocol that was learned or edited on these patients, and not today's practice."
    if are_validated:
        basis = "corrected for optimism" if any(result.is_corrected for _, result in scored) else "held out"
        note = "The errors include those that validation says to expect. The changes below are of past patients alone."
    title = f"On the same {counted(len(analysis.counted), 'past patient')} at the present costs, {basis}"
    return Grid(title, (label(""), *(Heading(name) for name, _ in scored)), rows, note, marked=0)


def _sensitivity_cell(illness: int, figures: Metrics) -> str:
    return words.with_interval(figures.illness_sensitivities[illness])


def _moved_cell(counts: Ints, differential: Differential) -> str:
    """The patients who make one change of verdict, given by diagnosis, and the cases among them."""
    illnesses = differential.illnesses
    cases = [f"{counts[at]:,} {differential.diagnoses[at]}" for at in illnesses if counts[at] or len(illnesses) == 1]
    return f"{counts.sum():,} ({', '.join(cases) or 'no case'})"


def _changes(analysis: Analysis, scored: Scored) -> tuple[Block, ...]:
    changed = changed_patients([result for _, result in scored])
    if not len(changed):
        return (Text("No past patient changes verdict."),)
    (first, base), *others = scored
    verdicts = analysis.differential.verdicts
    moves = [verdict_moves(analysis, base, result) for _, result in others]
    rows = tuple(
        (
            f"{capitalised(verdicts[before])} → {verdicts[after]}",
            *(_moved_cell(moved[before, after], analysis.differential) for moved in moves),
        )
        for before, after in permutations(range(len(verdicts)), 2)
        if any(moved[before, after].any() for moved in moves)
    )
    headings = (label(f"From {first}"), *(Heading(f"To {name}") for name, _ in others))
    return Grid("Verdicts that change", headings, rows), _patients(analysis, scored, changed)


def _patients(analysis: Analysis, scored: Scored, changed: Ints) -> Grid:
    cohort, ids = analysis.cohort, analysis.ids
    read = dict.fromkeys(test for _, result in scored if result.protocol for test in result.protocol.tests)
    columns = [cohort.columns[test] for test in read if test in cohort.columns and not cohort.columns[test].formula]
    columns = [*filter(None, [ids]), *columns[: MOST_RESULTS // 3]]
    differential, diagnosis = cohort.differential, cohort.diagnosis[changed]
    # A healthy patient ranks as one with the first illness would.
    illness = np.maximum(diagnosis, differential.illnesses[0])
    excluded = np.any([differential.misses[result.paths.verdict[changed], illness] for _, result in scored], axis=0)
    who = changed[np.lexsort((~excluded, diagnosis != illness))][:MOST_LISTED]
    rows = tuple(
        (
            str(cohort.rows[i]),
            differential.diagnoses[cohort.diagnosis[i]],
            *(differential.verdicts[result.paths.verdict[i]] for _, result in scored),
            *(test.label(test.values[i]) or "estimated" * (test.name in cohort.estimated) for test in columns),
        )
        for i in who
    )
    headings = (
        Heading("Row", "The row of the spreadsheet."),
        label("Outcome"),
        *(label(name) for name, _ in scored),
        *(Heading(test.title, numeric=test.kind == "number") for test in columns),
    )
    notes = ["Positive patients come first, led by those whom one of these rules out."]
    if not differential.is_two_sided:
        notes = ["Patients with an illness come first, led by those whose illness one of these excludes."]
    notes += [f"The first {MOST_LISTED:,} are listed."] * (len(changed) > MOST_LISTED)
    notes += ["Only verified patients are listed; they stand for the rest."] * (cohort.weight is not None)
    return Grid(f"Whose verdict changes: {counted(len(changed), 'patient')}", headings, rows, " ".join(notes))


# The table of a study's versions, the selected one in full, and what approving it means.

VERSIONS = "version"  # the name of the table's selection
NONE_YET = (
    "A version is a protocol with a name, a date and a note. It stays in the project whatever you run later, and can "
    "be compared, approved and exported."
)


def version_blocks(analysis: Analysis, review: Review, selected: int) -> tuple[Block, ...]:
    """The table of versions, and the selected one with its promise. The review may be ahead of the analysis."""
    if not review.versions:
        return Text("No version has been kept yet.", "lead"), Text(NONE_YET)
    version = review.versions[selected]
    picture = card.picture(holding(analysis, version), version.protocol, at_bedside=True)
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


# What the protocol editor shows: where a step stands, and what the changes have done.


def way_to(protocol: Protocol, position: int) -> str:
    """A sentence on how a patient reaches this step; empty if all come on within the same round."""
    if (before := protocol.parents[position]) < 0:
        return "Every patient starts here."
    if is_within_round(protocol, before) and len(protocol.steps[before].routes) == 1:
        return ""
    step = protocol.steps[before]
    ways = (way.condition for way in branches(step, protocol.measure(step.test)) if way.route == position)
    return f"Reached from step {before + 1} ({protocol.measure(step.test).title}): {' or '.join(ways)}."


def step_title(protocol: Protocol, position: int) -> str:
    return f"{position + 1}. {protocol.measure(protocol.steps[position].test).title}"


def round_text(protocol: Protocol, position: int) -> str:
    """The round that has just come in when this step is read."""
    rounds = protocol.rounds_through[position]
    return f"Round {len(rounds)}: {tests_text(protocol, rounds[-1], most=6)}."


def edit_blocks(analysis: Analysis) -> tuple[Block, ...]:
    """What the editor shows: the figures before and after the edit, its caution, and the protocol."""
    picture = card.editor_picture(analysis, analysis.protocol)
    return _before_and_after(analysis), *_caution(analysis), picture


def _caution(analysis: Analysis) -> tuple[Text, ...]:
    if not (edited := analysis.results.get(Origin.EDITED)) or not edited.is_corrected:
        return ()
    text = "Some patient could get a milder verdict. Only a second file can lift it above a pilot."
    if edited.inherited:
        text = f"Nobody gets a milder verdict, so it keeps the promise: {sensitivity_text(edited.inherited, value_of)}."
    return (Text(text),)


def _before_and_after(analysis: Analysis) -> Grid:
    money, results, has_normal = Money.of(analysis), analysis.results, analysis.differential.has_normal

    def row(name: str, metrics: Metrics) -> tuple[str, ...]:
        sums = (money(metrics.cost.value), money(metrics.test_cost.value))
        time = time_cell(analysis, metrics)
        errors = (f"{metrics.missed:,}", *[f"{metrics.false_alarms:,}"] * has_normal)
        return name, *sums, *errors, value_of(metrics.referred), *time

    before = analysis.unedited
    rows = [
        row(
            analysis.study.review.version if before.origin is Origin.VERSION else "As learned", analysis.metrics(before)
        )
    ]
    if Origin.EDITED in results:
        rows.append(row("Edited", analysis.metrics(results[Origin.EDITED])))
    headings: tuple[Heading, ...] = (
        label(""),
        words.COST,
        words.MONEY,
        words.worded(words.MISSED, analysis.differential),
        *[words.worded(words.FALSE_ALARMS, analysis.differential)] * has_normal,
        words.REFERRED,
        *time_heading(analysis),
    )
    title = f"On all {words.counted(len(analysis.cohort), 'past patient')}, {words.footing(analysis)}"
    note = "An edit that looks better here may only fit these patients more closely."
    return Grid(title, headings, tuple(rows), note, marked=len(rows) - 1)
