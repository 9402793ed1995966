"""Two or three protocols side by side: their figures, their rules, and the patients whose verdict changes."""

from collections.abc import Callable, Sequence
from itertools import permutations

import numpy as np

from engine.analysis.kept import Side, changed_patients, verdict_moves
from engine.model.analysis import Analysis, Result
from engine.model.arrays import Ints
from engine.model.costs import RULE_OUT, VERDICTS
from engine.model.metrics import Metrics
from engine.presentation import words
from engine.presentation.blocks import Block, Grid, Heading, Text
from engine.presentation.nodes import MOST_LISTED, MOST_RESULTS
from engine.presentation.rule_differences import rule_differences
from engine.presentation.times import TIME, time_text
from engine.presentation.words import Money, counted, label, value_of

Scored = Sequence[tuple[str, Result]]


def side_by_side_blocks(analysis: Analysis, sides: Sequence[Side]) -> tuple[Block, ...]:
    """For the screen only: it lists patients."""
    if len(sides) < 2:
        return (Text("Choose two protocols. Keep a version, edit this one or describe today's practice to have more."),)
    scored = [(side.name, side.result) for side in sides if side.result]
    refusals = (Text(f"{side.refusal} Only its rules are compared.", "warning") for side in sides if side.refusal)
    rules = rule_differences([(side.name, side.protocol) for side in sides])
    if len(scored) < 2:
        return (*refusals, *rules)
    return (*refusals, _figures(analysis, scored), *rules, *_changes(analysis, scored))


def _figures(analysis: Analysis, scored: Scored) -> Grid:
    money = Money.of(analysis)
    lines: dict[str, Callable[[Metrics], str]] = {
        money.axis("Cost per patient"): lambda f: money(f.cost.value),
        "   money on tests": lambda f: money(f.test_cost.value),
        TIME.label: time_text,
        words.MISSED.label: lambda f: f"{f.missed:,}",
        words.FALSE_ALARMS.label: lambda f: f"{f.false_alarms:,}",
        words.REFERRED.label: lambda f: value_of(f.referred),
        words.SENSITIVITY.label: lambda f: words.with_interval(f.sensitivity),
        words.SPECIFICITY.label: lambda f: words.with_interval(f.specificity),
    }
    if not analysis.cohort.tariff.is_timed:
        del lines[TIME.label]
    rows = tuple((name, *(write(result.training) for _, result in scored)) for name, write in lines.items())
    title = f"On the same {counted(len(analysis.counted), 'past patient')} at the present costs, not held out"
    note = "These figures flatter any protocol that was learned or edited on these patients, and not today's practice."
    return Grid(title, (label(""), *(Heading(name) for name, _ in scored)), rows, note, marked=0)


def _changes(analysis: Analysis, scored: Scored) -> tuple[Block, ...]:
    changed = changed_patients([result for _, result in scored])
    if not len(changed):
        return (Text("No past patient changes verdict."),)
    (first, base), *others = scored
    moves = [verdict_moves(analysis, base, result) for _, result in others]
    rows = tuple(
        (
            f"{VERDICTS[before].capitalize()} → {VERDICTS[after]}",
            *(f"{own[before, after].sum():,} ({own[before, after, 1]:,} positive)" for own in moves),
        )
        for before, after in permutations(range(len(VERDICTS)), 2)
        if any(own[before, after].any() for own in moves)
    )
    headings = (label(f"From {first}"), *(Heading(f"To {name}") for name, _ in others))
    return Grid("Verdicts that change", headings, rows), _patients(analysis, scored, changed)


def _patients(analysis: Analysis, scored: Scored, changed: Ints) -> Grid:
    cohort, ids = analysis.cohort, analysis.ids
    read = dict.fromkeys(test for _, result in scored if result.protocol for test in result.protocol.tests)
    columns = [cohort.columns[test] for test in read if test in cohort.columns and not cohort.columns[test].formula]
    columns = [*filter(None, [ids]), *columns[: MOST_RESULTS // 3]]
    ruled_out = np.any([result.paths.verdict[changed] == RULE_OUT for _, result in scored], axis=0)
    who = changed[np.lexsort((~ruled_out, ~cohort.positive[changed]))][:MOST_LISTED]
    rows = tuple(
        (
            str(cohort.rows[i]),
            "positive" if cohort.positive[i] else "negative",
            *(VERDICTS[result.paths.verdict[i]] for _, result in scored),
            *(own.label(own.values[i]) or "estimated" * (own.name in cohort.estimated) for own in columns),
        )
        for i in who
    )
    headings = (
        Heading("Row", "The row of the spreadsheet."),
        label("Outcome"),
        *(label(name) for name, _ in scored),
        *(Heading(own.title, numeric=own.kind == "number") for own in columns),
    )
    notes = ["Positive patients come first, led by those whom one of these rules out."]
    notes += [f"The first {MOST_LISTED:,} are listed."] * (len(changed) > MOST_LISTED)
    notes += ["Only verified patients are listed; they stand for the rest."] * (cohort.weight is not None)
    return Grid(f"Whose verdict changes: {counted(len(changed), 'patient')}", headings, rows, " ".join(notes))
