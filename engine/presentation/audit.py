"""The audit in words and tables. It shows no patient's value, and no count of a small group."""

from collections.abc import Callable, Iterator
from datetime import date

from engine.analysis.audit import drift, safety
from engine.analysis.audit.baseline import FEWEST_COMPARED
from engine.analysis.audit.drift import Shift
from engine.analysis.audit.run import MOST_SKIPPING, Audit
from engine.model.cohort import FEWEST_SHOWN
from engine.model.metrics import Estimate
from engine.model.version import VERSION
from engine.presentation.blocks import Block, Bullets, Grid, Heading, Report, Section, Text
from engine.presentation.branches import cut_text, is_yes_no, level_text, value_name
from engine.presentation.conditions import by_name, name_of
from engine.presentation.notices import summary
from engine.presentation.words import NO_VALUE, Money, label, listed, outcome_text, percent, with_interval

FEW = f"under {FEWEST_SHOWN}"
QUESTIONS = ("Was the protocol followed?", "Is it as safe as promised?", "Have the patients or an assay changed?")
GROUP_NAMES = {
    "rule out": "ruled out",
    "refer": "referred",
    "rule in": "ruled in",
    "order": "in need of another test",
    "not eligible": "referred as not eligible",
}
BLANKS = {"pending": "a test that was not done", "unavailable": "a test that was ordered and gave no result"}
REASONS = {
    "broken": "sensitivity is clearly below the promise",
    "far shifted": "the patients or an assay have changed greatly",
    "doubtful": "sensitivity may be below the promise",
    "shifted": "the patients or an assay have changed",
    "false alarms": "there are clearly more false alarms than promised",
    "not followed": "tests that it orders are often skipped",
    "no promise": "this protocol has no held-out figures to hold it to",
    "unusable outcomes": "the outcomes could not be used",
    "too few": "there is too little here to tell",
}
NEXT = {
    "continue": "Audit again next period.",
    "watch": "Look into the cause, and audit again soon with more patients.",
    "relearn": "Tell the protocol's owner now. Ask the laboratory about any change of assay or unit, review the missed "
    "cases, and learn the protocol again from recent patients.",
}
SAFETY = {
    "no outcomes": "Not known yet: there are no outcomes to judge by.",
    "no promise": "It made no promise: it was edited, or learned without validation.",
    "too few": "Too few to tell.",
    "kept": "No sign of a fall.",
    "doubtful": "Perhaps not.",
    "broken": "No.",
}
RULE = (
    "Relearn if sensitivity is below the promise by more than the 95% margin of the difference, or if the share of "
    f"patients with some result or verdict has surely moved by {100 * drift.FAR_SHIFTED:.0f} percentage points.",
    f"Watch if sensitivity is below it by {safety.SUSPICIOUS:.0%} of that margin; if specificity is clearly lower, by "
    f"{100 * safety.LEAST_FALL_IN_SPECIFICITY:.0f} points; if such a share has surely moved by "
    f"{100 * drift.SHIFTED:.0f} points; if the share of patients who lack a test has risen by over "
    f"{100 * MOST_SKIPPING:.0f} points; or if there is no promise, or too little to tell.",
    f"Otherwise continue. A fall in sensitivity of under {100 * safety.LEAST_FALL:.0f} point is passed over, and added "
    "tests cost money but do not change the conclusion.",
)


def is_small(*counts: int) -> bool:
    return any(0 < count < FEWEST_SHOWN for count in counts)


def count_text(count: int) -> str:
    return FEW if is_small(count) else f"{count:,}"


def _with_share(count: int, of: int) -> str:
    return count_text(count) if is_small(count, of) or not count or not of else f"{count:,} ({percent(count / of)})"


def _money(audit: Audit) -> Money:
    return Money.at(audit.shared.costs, audit.shared.currency, audit.shared.tariff.prices)


def _name(audit: Audit, test: str) -> str:
    return name_of(test, by_name(audit.shared.protocol.measures)) if test else "The verdicts"


def conclusion_text(audit: Audit) -> str:
    if reasons := [REASONS[reason] for reason in audit.reasons]:
        return f"{audit.conclusion.capitalize()}: {listed(reasons)}."
    if audit.safety != "kept":
        return "Continue for now: nothing has clearly changed, but safety cannot be judged until more outcomes are in."
    return "Continue: there is no sign that the protocol is less safe than promised."


def _followed(audit: Audit) -> str:
    found, cost = audit.adherence, sum(use.added_cost for use in audit.adherence.tests)
    answer = (
        "Often not." if "not followed" in audit.reasons else "Yes." if found.exact == audit.eligible else "In part."
    )
    skipping, adding = (_with_share(count, audit.eligible) for count in (found.skipping, found.adding))
    spent = f", which cost {_money(audit).named(cost)} in all" if cost and not is_small(found.adding) else ""
    return f"{answer} Patients who lack a test that it orders: {skipping}. Patients with tests added: {adding}{spent}."


def _safe(audit: Audit) -> str:
    answer, promised = SAFETY[audit.safety], audit.shared.held_out
    if not (audit.observed and (seen := shown_figures(audit).get("sensitivity"))):
        return answer
    against = f", against a promise of {with_interval(promised.sensitivity)}" if promised else ""
    return f"{answer} Sensitivity is {with_interval(seen)} in {audit.positives:,} positive patients{against}."


def _changed(audit: Audit) -> str:
    if not audit.shifts:
        return "Not known: this protocol keeps no shares of past patients to compare with."
    moved = [
        f"{_name(audit, own.test)}, {shift_text(audit, own)}: {own.before:.0%} in the past, {_now_text(own)} now."
        for own in audit.shifts
        if own.change in ("shifted", "far shifted")
    ]
    if moved:
        return " ".join(("Yes.", *moved))
    untold = [_name(audit, own.test) for own in audit.shifts if own.change == "too few"]
    if len(untold) == len(audit.shifts):
        return f"Too few to tell: a test needs {FEWEST_COMPARED} results."
    return "No sign of a change." + (f" Too few results to tell for {listed(untold)}." if untold else "")


def shown_figures(audit: Audit) -> dict[str, Estimate | None]:
    """The observed figures that rest on enough patients to be shown."""
    if not (found := audit.observed) or audit.with_outcome < FEWEST_SHOWN:
        return {}
    resting_on = {
        "sensitivity": audit.positives,
        "specificity": audit.with_outcome - audit.positives,
        "referred": audit.counts["refer"],
        "test_cost": audit.with_outcome,
        "cost": audit.with_outcome,
    }
    return {name: getattr(found, name) for name, count in resting_on.items() if not is_small(count)}


def _decisions_grid(audit: Audit) -> Grid:
    shown = {name: count for name, count in audit.counts.items() if count or name in ("rule out", "rule in")}
    row = [_with_share(count, 0 if name == "not eligible" else audit.eligible) for name, count in shown.items()]
    headings = (Heading("Patients"), *(Heading(GROUP_NAMES[name].capitalize()) for name in shown))
    note = f"As in the list of decisions. A blank counts as {BLANKS[audit.blank]}."
    return Grid("Decisions", headings, ((count_text(sum(audit.counts.values())), *row),), note)


def _tests_blocks(audit: Audit) -> Iterator[Block]:
    money = _money(audit)
    rows = tuple(
        (
            _name(audit, use.test),
            count_text(use.ordered),
            _with_share(use.skipped, use.ordered),
            NO_VALUE if is_small(use.skipped) else money(use.skipped_cost),
            count_text(use.added),
            NO_VALUE if is_small(use.added) else money(use.added_cost),
        )
        for use in audit.adherence.tests
    )
    headings = (
        label("Test"),
        *map(Heading, ("Ordered", "Skipped", money.axis("Not spent"), "Added", money.axis("Spent"))),
    )
    note = (
        "Skipped: the protocol orders it, and the table has no result. Added: it has a result and a price, though the "
        "protocol had stopped without it. A blank after the protocol stopped is neither."
    )
    yield Grid("Tests", headings, rows, note) if rows else Text("The protocol ordered no test, and none was added.")


def _safety_blocks(audit: Audit) -> Iterator[Block]:
    promised, shown, money = audit.shared.held_out, shown_figures(audit), _money(audit)
    if shown:
        figures: tuple[tuple[str, str, Callable[[float], str]], ...] = (
            *((name, name.capitalize(), percent) for name in ("sensitivity", "specificity", "referred")),
            ("test_cost", money.axis("Tests, per patient"), money),
            ("cost", money.axis("Total cost, per patient"), money),
        )
        rows = [
            (
                "Patients with an outcome",
                count_text(audit.with_outcome),
                count_text(promised.patients) if promised else "",
            ),
            ("Positive", count_text(audit.positives), count_text(promised.positives) if promised else ""),
            ("Missed cases", count_text(audit.missed), count_text(promised.missed) if promised else ""),
            *(
                (title, with_interval(shown.get(name), write), with_interval(getattr(promised, name, None), write))
                for name, title, write in figures
            ),
        ]
        headings = (label(""), Heading("Observed"), Heading("Promised (held out)"))[: 3 if promised else 2]
        note = (
            "With 95% intervals. These are the protocol's own verdicts and tests, whatever the ward then did. A "
            "referral is no error, and is counted among all eligible patients."
        )
        yield Grid("Safety and cost", headings, tuple(row[: len(headings)] for row in rows), note)
    else:
        yield Text(f"{SAFETY[audit.safety]} Outcomes belong in a column “{audit.shared.outcome}”, and may be partial.")
    yield from (Text(summary(own), "warning") for own in audit.notices if own.severity == "warning")


def shift_text(audit: Audit, shift: Shift) -> str:
    """Which share is compared."""
    if not shift.test:
        return GROUP_NAMES.get(shift.level, "")
    measure = audit.shared.protocol.measure(shift.test)
    if shift.cut is None:
        return shift.level and level_text(shift.level, measure)
    return value_name(0, measure) if is_yes_no(measure) else f"< {cut_text(shift.cut)} {measure.unit}".strip()


def share_now(shift: Shift) -> float | None:
    hidden = shift.change == "too few" or is_small(shift.count, shift.patients - shift.count)
    return None if hidden else shift.count / shift.patients


def _now_text(shift: Shift) -> str:
    extreme = "almost none" if shift.count < shift.patients / 2 else "almost all"
    return extreme if (share := share_now(shift)) is None else f"{share:.0%}"


def _drift_blocks(audit: Audit) -> Iterator[Block]:
    def row(shift: Shift) -> tuple[str, ...]:
        found = (shift.change, shift_text(audit, shift), f"{shift.before:.0%}", _now_text(shift))
        untold = ("too few to tell", "", NO_VALUE, NO_VALUE)
        return _name(audit, shift.test), *(untold if shift.change == "too few" else found), count_text(shift.patients)

    headings = (*map(label, ("Test", "Finding", "Share of results")), *map(Heading, ("Past", "Now", "Patients")))
    note = (
        "Each test is compared among the patients for whom the protocol orders it, by the share that moved most. "
        f"A move is sure if chance would give one like it, in any test, in under {drift.CHANCE:.0%} of audits. A move "
        "in one assay points to the laboratory; moves in unrelated tests point to the patients."
    )
    yield Grid("Changes", headings, tuple(map(row, audit.shifts)), note) if audit.shifts else Text(_changed(audit))


def audit_sections(audit: Audit) -> tuple[Section, ...]:
    answers = (_followed(audit), _safe(audit), _changed(audit))
    first: tuple[Block, ...] = (
        Text(conclusion_text(audit), "lead"),
        Text(NEXT[audit.conclusion], "warning" if audit.conclusion == "relearn" else "body"),
        *(Bullets(question, (answer,)) for question, answer in zip(QUESTIONS, answers, strict=True)),
        _decisions_grid(audit),
        Bullets("The rule", RULE),
    )
    details = (_tests_blocks(audit), _safety_blocks(audit), _drift_blocks(audit))
    return Section("Conclusion", first), *(Section(q, tuple(own)) for q, own in zip(QUESTIONS, details, strict=True))


def audit_blocks(audit: Audit) -> tuple[Block, ...]:
    """For the screen and the terminal, with the rule last."""
    first, *details = audit_sections(audit)
    return (*first.blocks[:-1], *(block for section in details for block in section.blocks), first.blocks[-1])


def audit_report(audit: Audit) -> Report:
    shared, protocol = audit.shared, f"Protocol {audit.shared.protocol.identifier}"
    title = f"Audit of the test protocol for {outcome_text(shared.outcome, shared.positive)}"
    footer = f"{protocol} · Triwise {VERSION} · {audit.file} · SHA-256 {audit.sha256[:12]}"
    byline = f"{protocol} · New patients in {audit.file} · {date.today().isoformat()}"
    return Report(title, byline, footer, "A4", audit_sections(audit))
