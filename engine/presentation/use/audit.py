"""The audit in words and tables. Its files show no patient's value and no small group; the screen shows every count."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from engine.cohort.new_patients import NewPatients
from engine.model.cohort import FEWEST_SHOWN, pool_rare
from engine.model.costs import Differential
from engine.model.metrics import Estimate
from engine.model.table import Column
from engine.model.version import VERSION
from engine.presentation.blocks import Block, Bullets, Grid, Heading, Report, Section, Text
from engine.presentation.notices import summary
from engine.presentation.protocol.conditions import (
    by_name,
    capitalised,
    cut_text,
    is_yes_no,
    level_text,
    name_of,
    value_name,
)
from engine.presentation.versions.naming import MONTHS, approval_text, overruling_text, promise_text
from engine.presentation.words import NO_VALUE, Money, counted, label, listed, outcome_text, percent, with_interval
from engine.protocols.practice import NOT_RECORDED
from engine.use import safety
from engine.use.applying import Decisions
from engine.use.audit import (
    CHANCE,
    FAR_SHIFTED,
    MOST_DEPARTING,
    MOST_SKIPPING,
    SHIFTED,
    Audit,
    Departure,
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
BOLDER = (
    "Some patients were ruled out against the verdict.",
    "Patients ruled out against the verdict: {}.",
    "There were cases among them.",
    "Cases among them: {}.",
)
BOLDER_OF_SEVERAL = (
    "For some patients, the ward excluded an illness that the verdict left open.",
    "Patients for whom the ward excluded an illness that the verdict left open: {}.",
    "It missed cases among them.",
    "Cases that it missed among them: {}.",
)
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
MISSING_MORE = {
    "broken": "it misses clearly more cases of {illnesses} than promised",
    "doubtful": "it may miss more cases of {illnesses} than promised",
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
FINDINGS = {  # of one illness among several
    "no promise": "no promise",
    "too few": "too few to tell",
    "kept": "no sign of a fall",
    "doubtful": "perhaps not kept",
    "broken": "not kept",
}
EACH_ILLNESS = (
    "Each illness is held to its own promise, and the worst finding counts. The margins are widened so that the "
    "illnesses together raise no more needless alarms than one would."
)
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


def group_text(name: str) -> str:
    """What is said of the patients in a group, as in "ruled out" or "given “embolism”"."""
    return GROUP_NAMES.get(name, f"given “{name}”")


def _has_several(differential: Differential) -> bool:
    return len(differential.illnesses) > 1


def _rule_block(audit: Audit) -> Bullets:
    return Bullets("The rule", (*RULE, *[EACH_ILLNESS] * _has_several(audit.differential)))


def _reason_text(audit: Audit, reason: str) -> str:
    """With several illnesses, one that concerns missed cases says of which."""
    names = [audit.differential.diagnoses[found.illness] for found in audit.findings if found.safety == reason]
    if reason in MISSING_MORE and _has_several(audit.differential):
        return MISSING_MORE[reason].format(illnesses=listed(names))
    return REASONS[reason]


def conclusion_text(audit: Audit) -> str:
    """The audit's conclusion with its reasons, as a sentence."""
    if reasons := [_reason_text(audit, reason) for reason in audit.reasons]:
        return f"{audit.conclusion.capitalize()}: {listed(reasons)}."
    untold = [audit.differential.diagnoses[found.illness] for found in audit.findings if found.safety != "kept"]
    if 0 < len(untold) < len(audit.findings):
        return (
            f"Continue for now: nothing has clearly changed, but there are too few cases of {listed(untold)} to tell."
        )
    if audit.safety != "kept":
        return "Continue for now: nothing has clearly changed, but safety cannot be judged until more outcomes are in."
    return "Continue: there is no sign that the protocol is less safe than promised."


def shift_text(audit: Audit, shift: Shift) -> str:
    """Which share is compared."""
    if not shift.test:
        return shift.level and group_text(shift.level)
    measure = audit.shared.protocol.measure(shift.test)
    if shift.cut is None:
        return shift.level and level_text(shift.level, measure)
    return value_name(0, measure) if is_yes_no(measure) else f"< {cut_text(shift.cut)} {measure.unit}".strip()


def period_text(period: Period) -> str:
    """A period by its months, as in "Jan 2027 to Mar 2027"."""
    months = [f"{MONTHS[int(month[-2:]) - 1]} {month[:-3]}" for month in period.months if month]
    span = " to ".join(dict.fromkeys((*months[:1], *months[-1:])))
    return span if all(period.months) else f"{span}, or undated" if span else "Undated"


@dataclass(frozen=True)
class ShownFinding:
    """Of one illness. Words stand for a count that is hidden, and None for such a sensitivity."""

    name: str
    cases: int | str
    missed: int | str
    seen: Estimate | None
    promised: Estimate | None
    safety: safety.Safety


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
        return {name: getattr(found, name) for name in self._figure_names if not self.is_small(*behind[name])}

    @property
    def _figure_names(self) -> list[str]:
        """Several illnesses each have their own sensitivity, and a specificity needs a normal diagnosis."""
        differential = self.audit.differential
        sides = [*["sensitivity"] * (not _has_several(differential)), *["specificity"] * differential.has_normal]
        return [*sides, "referred", "test_cost", "cost"]

    def illnesses(self) -> list[ShownFinding]:
        """Of several illnesses, each one's figures, less any from which a small group can be worked out."""
        audit, promise = self.audit, self.audit.shared.promise
        if not (audit.observed and _has_several(audit.differential)):
            return []
        pooled = pool_rare([promise.safety.totals], audit.differential.illnesses) if promise and self.hides else ()
        all_cases = self.parts([finding.cases for finding in audit.findings])
        all_missed = self.parts([finding.missed for finding in audit.findings])
        shown = []
        for finding, cases, missed in zip(audit.findings, all_cases, all_missed, strict=True):
            at = finding.illness
            if not isinstance(missed, str):
                missed = HIDDEN if missed and isinstance(cases, str) else self.count(missed, finding.cases)
            seen = audit.observed.sensitivities[at] if (cases, missed) == (finding.cases, finding.missed) else None
            promised = promise.sensitivities[at] if promise and at not in pooled else None
            shown.append(ShownFinding(audit.differential.diagnoses[at], cases, missed, seen, promised, finding.safety))
        return shown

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
            Bullets(
                SAFE, (self._safe(), promise_text(audit.shared, names_illnesses=not self.illnesses()), self._approval())
            ),
            *self._illness_grid(),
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
        if (promise := audit.shared.promise) and promise.sensitivity and not _has_several(audit.differential):
            expected = (1 - promise.sensitivity.value) * audit.positives
            sentences.append(f"At the promised sensitivity it would miss {expected:,.1f}.")
        if seen := self.figures().get("sensitivity"):
            sentences.append(f"Its sensitivity is now {with_interval(seen)}.")
        return " ".join(sentences)

    def _illness_grid(self) -> Iterator[Block]:
        rows = tuple(
            (
                capitalised(found.name),
                *map(_written, (found.cases, found.missed)),
                with_interval(found.seen) if found.seen or not found.cases else HIDDEN,
                with_interval(found.promised),
                FINDINGS[found.safety],
            )
            for found in self.illnesses()
        )
        headings = (label("Illness"), *map(Heading, ("Cases", "Missed", "Sensitivity", "Promised")), label("Finding"))
        if rows:
            yield Grid("", headings, rows, "A case is missed if the verdict excludes it. With 95% intervals.")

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
        sentences += self._bolder_sentences(done.departures, done.departing)
        return " ".join(sentences), of_tests

    def _bolder_sentences(self, departures: Sequence[Departure], departing: int) -> Iterator[str]:
        """Of the patients for whom the ward excluded an illness that the verdict had left open."""
        differential = self.audit.differential
        bolder = [d for d in departures if (differential.misses[d.done] > differential.misses[d.verdict]).any()]
        some, so_many, any_cases, cases = BOLDER_OF_SEVERAL if _has_several(differential) else BOLDER
        patients, missed = sum(d.patients for d in bolder), sum(d.missed for d in bolder)
        if bolder and self.is_small(*(departure.patients for departure in departures)):
            yield from (some, *[any_cases] * bool(missed))
        elif bolder:
            yield so_many.format(self._text(patients, departing))
            if len(bolder) > 1 and any(self.count(d.missed, d.patients) != d.missed for d in bolder):
                yield any_cases  # their sum would give the hidden count away
            elif self.audit.observed:
                yield cases.format(self._text(missed, patients))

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
        always = [audit.differential.verdicts[at] for at in audit.differential.naming]
        shown = {name: count for name, count in audit.counts.items() if count or name in always}
        row = [_written(count, audit.patients) for count in self.parts(list(shown.values()))]
        note = f"A blank counts as {BLANKS[audit.blank]}."
        if audit.rows > audit.patients:
            note += " Some patients have several rows. Each counts once for each verdict that they had."
        names, note = [capitalised(group_text(name)) for name in shown], f"{note} {HIDING * self.hides}".strip()
        if _has_several(audit.differential):  # too many verdicts to stand side by side
            rows = (("All", self._text(audit.patients)), *zip(names, row, strict=True))
            return Grid("Decisions", (label(""), Heading("Patients")), rows, note)
        return Grid("Decisions", tuple(map(Heading, ("Patients", *names))), ((self._text(audit.patients), *row),), note)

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
                ("test_cost", money.axis("Money on tests, per patient"), money),
                ("cost", money.axis("Total cost, per patient"), money),
            )
            rows = [
                ("Patients with an outcome", self._text(audit.with_outcome), ""),
                ("Cases", self._text(audit.positives, audit.with_outcome), ""),
                ("Missed cases", self._text(audit.missed, audit.positives), ""),
            ]
            for name, title, write in (figure for figure in figures if figure[0] in self._figure_names):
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
            "Ruled out": ([period.ruled_out for period in periods], everyone, audit.differential.has_normal),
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
        verdicts, has_several = self.audit.differential.verdicts, _has_several(self.audit.differential)
        for departure, count in zip(done.departures, counts, strict=True):
            found = departure.missed if has_several else departure.positives
            cases = HIDDEN if isinstance(count, str) else self._text(found, departure.patients)
            names = verdicts[departure.verdict], group_text(verdicts[departure.done])
            rows.append((*map(capitalised, names), _written(count), cases if self.audit.observed else NO_VALUE))
        last = Heading("Missed by the ward" if has_several else "Cases")
        headings = (label("Verdict"), label("The ward"), Heading("Patients"), last)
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
    """For the screen alone: each case whom the protocol or the ward missed, with their results."""
    if not len(missed := audit.missed_rows):
        return
    table, done, differential = patients.table, audit.conduct, audit.differential
    about = [column for column in (ids, table.find(audit.dated_by) if audit.dated_by else None) if column]
    about += [table.column(audit.shared.outcome)] * _has_several(differential)
    tests = [patients.columns[name] for name in audit.shared.protocol.tests]

    def row(patient: int) -> tuple[str, ...]:
        ward = (
            []
            if done is None
            else ["" if done.done[patient] == NOT_RECORDED else differential.verdicts[done.done[patient]]]
        )
        who, results = ([column.label(column.values[patient]) for column in columns] for columns in (about, tests))
        return str(table.rows[patient]), *who, decisions[patient].decision, *ward, *results

    names = ("Row", *(column.name for column in about), "Verdict", *["The ward"] * (done is not None))
    note = "This list stays on the screen: it is in neither of the audit's files."
    if len(missed) > MOST_LISTED:
        note += f" These are the first {MOST_LISTED} of {len(missed):,} rows."
    headings = (*map(label, names), *(Heading(test.title) for test in tests))
    by_either = "missed" if _has_several(differential) else "ruled out"
    title = f"Cases whom the protocol or the ward {by_either}" if done else "The missed patients"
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
        _rule_block(audit),
    )


def audit_report(audit: Audit) -> Report:
    """The audit for paper, with its conclusion first."""
    shared, protocol, writer = audit.shared, f"Protocol {audit.shared.protocol.identifier}", AuditWriter(audit)
    title = f"Audit of the test protocol for {outcome_text(shared.outcome, shared.positive, audit.differential)}"
    footer = f"{protocol} · Triwise {VERSION} · {audit.file} · SHA-256 {audit.sha256[:12]}"
    byline = f"{protocol} · New patients in {audit.file} · {date.today().isoformat()}"
    conclusion = Bullets(conclusion_text(audit), (), lead=NEXT[audit.conclusion])
    first = Section("Conclusion", (conclusion, *writer.summary(), _rule_block(audit)))
    return Report(title, byline, footer, "A4", (first, *writer.details()))
