"""The audit in words and tables. Its files show no patient's value and no small group; the screen shows every count."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from engine.cohort.new_patients import NewPatients
from engine.model.cohort import FEWEST_SHOWN
from engine.model.costs import RULE_OUT, VERDICTS
from engine.model.metrics import Estimate
from engine.model.table import Column
from engine.model.version import VERSION
from engine.presentation.blocks import Block, Bullets, Grid, Heading, Report, Section, Text
from engine.presentation.notices import summary
from engine.presentation.protocol.conditions import by_name, cut_text, is_yes_no, level_text, name_of, value_name
from engine.presentation.versions.naming import MONTHS, approval_text, overruling_text, promise_text
from engine.presentation.words import NO_VALUE, Money, counted, label, listed, outcome_text, percent, with_interval
from engine.use import safety
from engine.use.applying import Decisions
from engine.use.audit import (
    CHANCE,
    FAR_SHIFTED,
    MOST_DEPARTING,
    MOST_SKIPPING,
    NOT_RECORDED,
    SHIFTED,
    Audit,
    Period,
    Shift,
)
from engine.use.baseline import FEWEST_COMPARED

FEW, HIDDEN = f"under {FEWEST_SHOWN}", "not shown"
MOST_LISTED = 200  # missed patients
FOLLOWED, ORDERED = "Was the protocol followed?", "Were its tests ordered?"
SAFE, CHANGED = "Is it as safe as promised?", "Have the patients or an assay changed?"
GROUP_NAMES = {
    "rule out": "ruled out",
    "refer": "referred",
    "rule in": "ruled in",
    "order": "in need of another test",
    "not eligible": "referred as not eligible",
}
BLANKS = {"pending": "a test that was not done", "unavailable": "a test that was ordered and gave no result"}
REASONS = {
    "broken": "it misses clearly more cases than promised",
    "far shifted": "the patients or an assay have changed greatly",
    "doubtful": "it may miss more cases than promised",
    "shifted": "the patients or an assay have changed",
    "false alarms": "there are clearly more false alarms than promised",
    "not followed": "tests that it orders are often skipped",
    "overruled": "its verdicts are often not followed",
    "no promise": "this protocol has no promise to hold it to",
    "unusable outcomes": "the outcomes could not be used",
    "too few": "there is too little here to tell",
}
NEXT = {
    "continue": "Audit again next period.",
    "watch": "Look into the cause, and audit again soon with more patients.",
    "relearn": "Tell the protocol's owner now. Review the missed cases, ask the laboratory about any change of assay "
    "or unit, and learn the protocol again from recent patients.",
}
SAFETY = {
    "no outcomes": "Not known yet: there are no outcomes to judge by.",
    "no promise": "It made no promise.",
    "too few": "Too few to tell.",
    "kept": "No sign of a fall.",
    "doubtful": "Perhaps not.",
    "broken": "No.",
}
RULE = (
    "Relearn if sensitivity is below the promise by more than the 95% margin of the difference, or if the share of "
    f"patients with some result or verdict has surely moved by {100 * FAR_SHIFTED:.0f} percentage points.",
    f"Watch if sensitivity is below it by {safety.SUSPICIOUS:.0%} of that margin; if specificity is clearly lower, by "
    f"{100 * safety.LEAST_FALL_IN_SPECIFICITY:.0f} points; if such a share has surely moved by "
    f"{100 * SHIFTED:.0f} points; if the share of patients who lack a test has risen by over "
    f"{100 * MOST_SKIPPING:.0f} points; if over {MOST_DEPARTING:.0%} of verdicts are not followed; or if there is no "
    "promise, or too little to tell.",
    f"Otherwise continue. A fall in sensitivity of under {100 * safety.LEAST_FALL:.0f} point is passed over, and added "
    "tests cost money but do not change the conclusion.",
)
HIDING = f"Groups of under {FEWEST_SHOWN} patients are not shown, nor are figures from which they would follow."


def conclusion_text(audit: Audit) -> str:
    if reasons := [REASONS[reason] for reason in audit.reasons]:
        return f"{audit.conclusion.capitalize()}: {listed(reasons)}."
    if audit.safety != "kept":
        return "Continue for now: nothing has clearly changed, but safety cannot be judged until more outcomes are in."
    return "Continue: there is no sign that the protocol is less safe than promised."


def shift_text(audit: Audit, shift: Shift) -> str:
    """Which share is compared."""
    if not shift.test:
        return GROUP_NAMES.get(shift.level, "")
    measure = audit.shared.protocol.measure(shift.test)
    if shift.cut is None:
        return shift.level and level_text(shift.level, measure)
    return value_name(0, measure) if is_yes_no(measure) else f"< {cut_text(shift.cut)} {measure.unit}".strip()


def period_text(period: Period) -> str:
    months = [f"{MONTHS[int(month[-2:]) - 1]} {month[:-3]}" for month in period.months if month]
    span = " to ".join(dict.fromkeys((*months[:1], *months[-1:])))
    return span if all(period.months) else f"{span}, or undated" if span else "Undated"


@dataclass(frozen=True)
class AuditWriter:
    """Writes an audit's counts and blocks, for a file that may be shared or else for the screen."""

    audit: Audit
    hides: bool = True  # small groups

    # Counts

    def is_small(self, *counts: int) -> bool:
        return self.hides and any(0 < count < FEWEST_SHOWN for count in counts)

    def count(self, count: int, of: int | None = None) -> int | str:
        """The count, or words in its place if it is small, or leaves few `of` a whole."""
        if self.is_small(count):
            return FEW
        return "nearly all" if count and of and self.is_small(of - count) else count

    def parts(self, counts: Sequence[int]) -> list[int | str]:
        """Counts whose sum is shown. Where the small ones are still few together, the next smallest is hidden too."""
        shown = [self.count(count) for count in counts]
        others = [place for place, count in enumerate(counts) if count >= FEWEST_SHOWN]
        if self.is_small(few := sum(filter(self.is_small, counts))) and others:
            place = min(others, key=counts.__getitem__)
            shown[place] = f"{max(counts[place] + few - FEWEST_SHOWN + 1, FEWEST_SHOWN):,} or more"
        return shown

    def figures(self) -> dict[str, Estimate | None]:
        """The observed figures from which no small group can be worked out."""
        audit = self.audit
        if not (found := audit.observed) or self.is_small(audit.with_outcome):
            return {}
        negatives, referred = audit.with_outcome - audit.positives, audit.counts["refer"]
        behind = {
            "sensitivity": (audit.missed, audit.positives - audit.missed),
            "specificity": (audit.false_alarms, negatives - audit.false_alarms),
            "referred": tuple(audit.counts.values()),
            "test_cost": (),
            "cost": (audit.missed, audit.false_alarms, referred),
        }
        return {name: getattr(found, name) for name, counts in behind.items() if not self.is_small(*counts)}

    def share_now(self, shift: Shift) -> float | None:
        return None if shift.change == "too few" or self.is_small(shift.fewer) else shift.now

    def _text(self, count: int, of: int | None = None) -> str:
        return _written(self.count(count, of))

    def _with_share(self, count: int, of: int) -> str:
        return _written(self.count(count, of), 0 if self.is_small(of) else of)

    @property
    def _money(self) -> Money:
        shared = self.audit.shared
        return Money.at(shared.verdict_costs, shared.currency, shared.tariff.prices)

    def _name(self, test: str) -> str:
        return name_of(test, by_name(self.audit.shared.protocol.measures)) if test else "The verdicts"

    # The first page

    def summary(self) -> tuple[Block, ...]:
        """The answer to each question, with safety first, and the counts of decisions."""
        audit = self.audit
        return (
            Bullets(SAFE, (self._safe(), promise_text(audit.shared), self._approval())),
            Bullets(self.first_question, self._followed()),
            Bullets(CHANGED, (self._changed(),)),
            self._decisions_grid(),
        )

    @property
    def first_question(self) -> str:
        return FOLLOWED if self.audit.conduct else ORDERED

    def _safe(self) -> str:
        audit, answer = self.audit, SAFETY[self.audit.safety]
        if not (audit.observed and audit.positives) or self.is_small(audit.positives):
            return answer
        missed = self._text(audit.missed, audit.positives) if audit.missed else "none"
        sentences = [answer, f"It missed {missed} of {counted(audit.positives, 'case')}."]
        if (promise := audit.shared.promise) and promise.sensitivity:
            expected = (1 - promise.sensitivity.value) * audit.positives
            sentences.append(f"At the promised sensitivity it would miss {expected:,.1f}.")
        if seen := self.figures().get("sensitivity"):
            sentences.append(f"Its sensitivity is now {with_interval(seen)}.")
        return " ".join(sentences)

    def _approval(self) -> str:
        if (approval := self.audit.shared.approval) is None:
            return "No approval is on record."
        return f"It was {approval_text(approval)}. {overruling_text(approval)}".strip()

    def _followed(self) -> tuple[str, ...]:
        audit, tests, done = self.audit, self.audit.adherence, self.audit.conduct
        is_exact = not tests.skipping and (done is None or (tests.exact == audit.eligible and not done.departing))
        answer = (
            "Often not." if {"not followed", "overruled"} & set(audit.reasons) else "Yes." if is_exact else "Mostly."
        )
        skipping, adding = (self._with_share(count, audit.eligible) for count in (tests.skipping, tests.adding))
        of_tests = f"Patients who lack a test that it orders: {skipping}. Patients with tests added: {adding}."
        if (cost := sum(use.added_cost for use in tests.tests)) and not self.is_small(*(u.added for u in tests.tests)):
            of_tests += f" The added tests cost {self._money.named(cost)}."
        if done is None:
            return f"{answer} {of_tests}", "The audit was not told what the ward did about the verdicts."
        if not done.compared:
            return "Not known: no verdict has a decision of the ward to set it against.", of_tests
        sentences = [answer, f"Verdicts that were not followed: {self._with_share(done.departing, done.compared)}."]
        sent_home = [departure for departure in done.departures if departure.done == RULE_OUT]
        if sent_home and self.is_small(*(departure.patients for departure in done.departures)):
            sentences.append("Some patients were ruled out against the verdict.")
            if any(departure.positives for departure in sent_home):
                sentences.append("There were cases among them.")
        elif sent_home:
            patients, positives = sum(d.patients for d in sent_home), sum(d.positives for d in sent_home)
            sentences.append(f"Patients ruled out against the verdict: {self._text(patients, done.departing)}.")
            if audit.observed:
                sentences.append(f"Cases among them: {self._text(positives, patients)}.")
        return " ".join(sentences), of_tests

    def _changed(self) -> str:
        audit = self.audit
        if not audit.shifts:
            return "Not known: this protocol keeps no shares of past patients to compare with."
        moved = [
            f"{self._name(shift.test)}, {shift_text(audit, shift)}: {shift.before:.0%} in the past, "
            f"{self._now_text(shift)} now."
            for shift in audit.shifts
            if shift.change in ("shifted", "far shifted")
        ]
        if moved:
            return " ".join(("Yes.", *moved))
        untold = [self._name(shift.test) for shift in audit.shifts if shift.change == "too few"]
        if len(untold) == len(audit.shifts):
            return f"Too few to tell: a test needs the results of {FEWEST_COMPARED} patients."
        return "No sign of a change." + (f" Too few results to tell for {listed(untold)}." if untold else "")

    def _now_text(self, shift: Shift) -> str:
        extreme = "almost none" if shift.now < 0.5 else "almost all"
        return extreme if (share := self.share_now(shift)) is None else f"{share:.0%}"

    def _decisions_grid(self) -> Grid:
        audit = self.audit
        shown = {name: count for name, count in audit.counts.items() if count or name in ("rule out", "rule in")}
        row = [_written(count, audit.patients) for count in self.parts(list(shown.values()))]
        headings = (Heading("Patients"), *(Heading(GROUP_NAMES[name].capitalize()) for name in shown))
        note = f"A blank counts as {BLANKS[audit.blank]}."
        if audit.rows > audit.patients:
            note += " Some patients have several rows. Each counts once for each verdict that they had."
        return Grid(
            "Decisions", headings, ((self._text(audit.patients), *row),), f"{note} {HIDING * self.hides}".strip()
        )

    # The details

    def details(self) -> tuple[Section, ...]:
        """A section of tables for each question."""
        return (
            Section(SAFE, (*self._safety_blocks(), *self._months_grid())),
            Section(self.first_question, (*self._departures_grid(), self._tests_block())),
            Section(CHANGED, (self._drift_block(),)),
        )

    def _safety_blocks(self) -> Iterator[Block]:
        audit, promise, shown, money = self.audit, self.audit.shared.promise, self.figures(), self._money
        if shown:
            figures: tuple[tuple[str, str, Callable[[float], str]], ...] = (
                *((name, name.capitalize(), percent) for name in ("sensitivity", "specificity", "referred")),
                ("test_cost", money.axis("Tests, per patient"), money),
                ("cost", money.axis("Total cost, per patient"), money),
            )
            rows = [
                ("Patients with an outcome", self._text(audit.with_outcome), ""),
                ("Cases", self._text(audit.positives, audit.with_outcome), ""),
                ("Missed cases", self._text(audit.missed, audit.positives), ""),
            ]
            for name, title, write in figures:
                seen = with_interval(shown[name], write) if name in shown else HIDDEN
                rows.append((title, seen, with_interval(promise.figure(name), write) if promise else ""))
            headings = (label(""), Heading("Observed"), Heading("Promised"))[: 3 if promise else 2]
            note = (
                "With 95% intervals. These are the protocol's own verdicts and tests, whatever the ward then did. A "
                "referral is no error, and is counted among all eligible patients."
            )
            yield Grid("Safety and cost", headings, tuple(row[: len(headings)] for row in rows), note)
        else:
            yield Text(
                f"{SAFETY[audit.safety]} Outcomes belong in a column “{audit.shared.outcome}”, and may be partial."
            )
        yield from (Text(summary(notice), "warning") for notice in audit.notices if notice.severity == "warning")

    def months(self) -> dict[str, list[int | str]]:
        """By heading, a count for each period."""
        audit, periods = self.audit, self.audit.periods
        everyone, positives = [period.patients for period in periods], [period.positives for period in periods]
        columns = {
            "Ruled out": ([period.ruled_out for period in periods], everyone, True),
            "Referred": ([period.referred for period in periods], everyone, audit.counts["refer"] > 0),
            "Cases": (positives, everyone, audit.observed is not None),
            "Missed cases": ([period.missed for period in periods], positives, audit.observed is not None),
            "Not followed": ([period.departing for period in periods], everyone, audit.conduct is not None),
        }
        found: dict[str, list[int | str]] = {"Patients": list(everyone)}
        for heading, (counts, wholes, is_known) in columns.items():
            if is_known:
                cells = zip(self.parts(counts), wholes, strict=True)
                found[heading] = [part if isinstance(part, str) else self.count(part, whole) for part, whole in cells]
        return found

    def _months_grid(self) -> Iterator[Block]:
        if not self.audit.periods:
            return
        columns, rows = self.months(), []
        for place, period in enumerate(self.audit.periods):
            cells = (
                _written(column[place], 0 if name in ("Patients", "Missed cases") else period.patients)
                for name, column in columns.items()
            )
            rows.append((period_text(period), *cells))
        note = f"Eligible patients, by “{self.audit.dated_by}”. A month with few is joined to its neighbour."
        yield Grid("By month", (label("Month"), *map(Heading, columns)), tuple(rows), note)

    def _departures_grid(self) -> Iterator[Block]:
        if (done := self.audit.conduct) is None:
            return
        notes = [] if done.departures or not done.compared else ["The ward followed every verdict that can be judged."]
        if done.unrecorded:
            notes.append(f"Patients with no decision on record, who are left out: {self._text(done.unrecorded)}.")
        if not done.judges_referrals and self.audit.counts["refer"]:
            notes.append("The ward's column has no value for a referral, so referred patients are left out too.")
        rows, counts = [], self.parts([departure.patients for departure in done.departures])
        for departure, count in zip(done.departures, counts, strict=True):
            cases = HIDDEN if isinstance(count, str) else self._text(departure.positives, departure.patients)
            names = VERDICTS[departure.verdict].capitalize(), GROUP_NAMES[VERDICTS[departure.done]].capitalize()
            rows.append((*names, _written(count), cases if self.audit.observed else NO_VALUE))
        headings = (label("Verdict"), label("The ward"), Heading("Patients"), Heading("Cases"))
        note = " ".join(notes)
        yield Grid("Verdicts that were not followed", headings, tuple(rows), note) if rows else Text(note)

    def _tests_block(self) -> Block:
        money = self._money
        rows = tuple(
            (
                self._name(use.test),
                self._text(use.ordered, self.audit.eligible),
                self._with_share(use.skipped, use.ordered),
                money(use.skipped_cost) if self.count(use.skipped, use.ordered) == use.skipped else NO_VALUE,
                self._text(use.added),
                NO_VALUE if self.is_small(use.added) else money(use.added_cost),
            )
            for use in self.audit.adherence.tests
        )
        headings = ("Ordered", "Skipped", money.axis("Not spent"), "Added", money.axis("Spent"))
        note = (
            "Skipped: the protocol orders it, and the table has no result. Added: it has a result and a price, though "
            "the protocol had stopped without it. A blank after the protocol stopped is neither."
        )
        grid = Grid("Tests", (label("Test"), *map(Heading, headings)), rows, note)
        return grid if rows else Text("The protocol ordered no test, and none was added.")

    def _drift_block(self) -> Block:
        def row(shift: Shift) -> tuple[str, ...]:
            found = (shift.change, shift_text(self.audit, shift), f"{shift.before:.0%}", self._now_text(shift))
            cells = ("too few to tell", "", NO_VALUE, NO_VALUE) if shift.change == "too few" else found
            return self._name(shift.test), *cells, self._text(shift.patients, self.audit.eligible)

        headings = (*map(label, ("Test", "Finding", "Share of results")), *map(Heading, ("Past", "Now", "Patients")))
        note = (
            "Each test is compared among the patients for whom the protocol orders it, by the share that moved most. "
            f"A move is sure if chance would give one like it, in any test, in under {CHANCE:.0%} of audits. A "
            "move in one assay points to the laboratory; moves in unrelated tests point to the patients."
        )
        shifts = self.audit.shifts
        return Grid("Changes", headings, tuple(map(row, shifts)), note) if shifts else Text(self._changed())


def _written(count: int | str, of: int = 0) -> str:
    if isinstance(count, str):
        return count
    return f"{count:,} ({percent(count / of)})" if count and of else f"{count:,}"


def _missed_grid(audit: Audit, patients: NewPatients, decisions: Decisions, ids: Column | None) -> Iterator[Block]:
    """For the screen alone: each case whom the protocol or the ward ruled out, with their results."""
    if not len(missed := audit.missed_rows):
        return
    table, done = patients.table, audit.conduct
    about = [column for column in (ids, table.find(audit.dated_by) if audit.dated_by else None) if column]
    tests = [patients.columns[name] for name in audit.shared.protocol.tests]

    def row(patient: int) -> tuple[str, ...]:
        ward = [] if done is None else ["" if done.done[patient] == NOT_RECORDED else VERDICTS[done.done[patient]]]
        who, results = ([column.label(column.values[patient]) for column in columns] for columns in (about, tests))
        return str(table.rows[patient]), *who, decisions[patient].decision, *ward, *results

    names = ("Row", *(column.name for column in about), "Verdict", *["The ward"] * (done is not None))
    note = "This list stays on the screen: it is in neither of the audit's files."
    if len(missed) > MOST_LISTED:
        note += f" These are the first {MOST_LISTED} of {len(missed):,} rows."
    headings = (*map(label, names), *(Heading(test.title) for test in tests))
    title = "Cases whom the protocol or the ward ruled out" if done else "The missed patients"
    yield Grid(title, headings, tuple(map(row, missed[:MOST_LISTED].tolist())), note)


def audit_blocks(audit: Audit, patients: NewPatients, decisions: Decisions, ids: Column | None) -> tuple[Block, ...]:
    """For the window and the terminal: every count as it is, and the missed patients under their `ids`."""
    writer = AuditWriter(audit, hides=False)
    details = (block for section in writer.details() for block in section.blocks)
    conclusion = (
        Text(conclusion_text(audit), "lead"),
        Text(NEXT[audit.conclusion], "warning" if audit.conclusion == "relearn" else "body"),
    )
    return (
        *conclusion,
        *writer.summary(),
        *_missed_grid(audit, patients, decisions, ids),
        *details,
        Bullets("The rule", RULE),
    )


def audit_report(audit: Audit) -> Report:
    shared, protocol, writer = audit.shared, f"Protocol {audit.shared.protocol.identifier}", AuditWriter(audit)
    title = f"Audit of the test protocol for {outcome_text(shared.outcome, shared.positive)}"
    footer = f"{protocol} · Triwise {VERSION} · {audit.file} · SHA-256 {audit.sha256[:12]}"
    byline = f"{protocol} · New patients in {audit.file} · {date.today().isoformat()}"
    conclusion = Bullets(conclusion_text(audit), (), lead=NEXT[audit.conclusion])
    first = Section("Conclusion", (conclusion, *writer.summary(), Bullets("The rule", RULE)))
    return Report(title, byline, footer, "A4", (first, *writer.details()))
