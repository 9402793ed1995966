"""The audit as JSON, and as a CSV with a row for each figure. The CSV holds what the PDF does, and no more."""

from collections.abc import Iterator
from pathlib import Path

from engine.files.csv_text import write_records
from engine.files.records import HEADLINE, Record, headline
from engine.model.costs import VERDICTS
from engine.presentation.use.audit import GROUP_NAMES, AuditWriter, conclusion_text, period_text, shift_text
from engine.use.audit import Audit

HEADERS = ("protocol", "part", "test", "figure", "value", "low", "high", "expected", "note")


def audit_record(audit: Audit) -> Record:
    """The `audit` of `apply --json`. Like the rest of that output, it hides no small count."""
    promise, months = audit.shared.promise, AuditWriter(audit, hides=False).months()
    return {
        "observed": headline(audit.observed),
        "promised": promise and {name: getattr(promise.figure(name), "value", None) for name in HEADLINE},
        "basis": promise and promise.basis,
        "conclusion": audit.conclusion,
        "reasons": list(audit.reasons),
        "patients": audit.patients,
        "positives": audit.positives,
        "missed": audit.missed,
        "not_followed": audit.conduct and audit.conduct.departing,
        "months": [
            {"months": list(period.months)}
            | {name.lower().replace(" ", "_"): counts[place] for name, counts in months.items()}
            for place, period in enumerate(audit.periods)
        ],
    }


def write_audit_table(audit: Audit, path: Path) -> None:
    writer = AuditWriter(audit)
    rows = (row for part in (_decisions, _followed, _safety, _changes, _months) for row in part(writer))
    write_records(path, [{"protocol": audit.shared.protocol.identifier} | row for row in rows], HEADERS)


def _row(part: str, figure: str, value: object, test: str = "") -> Record:
    return {"part": part, "test": test, "figure": figure, "value": value}


def _decisions(writer: AuditWriter) -> Iterator[Record]:
    audit = writer.audit
    yield _row("conclusion", "conclusion", audit.conclusion) | {"note": conclusion_text(audit)}
    yield _row("decisions", "patients", writer.count(audit.patients)) | {"note": f"a blank is {audit.blank}"}
    for group, count in zip(audit.counts, writer.parts(list(audit.counts.values())), strict=True):
        yield _row("decisions", group, count)


def _followed(writer: AuditWriter) -> Iterator[Record]:
    audit, tests = writer.audit, writer.audit.adherence
    yield _row("followed", "patients with tests skipped", writer.count(tests.skipping, audit.eligible))
    yield _row("followed", "patients with tests added", writer.count(tests.adding, audit.eligible))
    for use in tests.tests:
        yield _row("followed", "ordered", writer.count(use.ordered, audit.eligible), use.test)
        skipped, added = writer.count(use.skipped, use.ordered), writer.count(use.added)
        for figure, count, cost in (("skipped", skipped, use.skipped_cost), ("added", added, use.added_cost)):
            yield _row("followed", figure, count, use.test)
            yield _row("followed", f"cost of {figure}", None if isinstance(count, str) else round(cost, 10), use.test)
    if done := audit.conduct:
        yield _row("followed", "verdicts not followed", writer.count(done.departing, done.compared))
        counts = writer.parts([departure.patients for departure in done.departures])
        for departure, count in zip(done.departures, counts, strict=True):
            yield _row("followed", f"{VERDICTS[departure.verdict]}, but {GROUP_NAMES[VERDICTS[departure.done]]}", count)


def _safety(writer: AuditWriter) -> Iterator[Record]:
    audit, promise = writer.audit, writer.audit.shared.promise
    yield _row("safety", "finding", audit.safety)
    yield _row("safety", "patients with an outcome", writer.count(audit.with_outcome))
    if figures := writer.figures():
        yield _row("safety", "positive", writer.count(audit.positives, audit.with_outcome))
        yield _row("safety", "missed", writer.count(audit.missed, audit.positives))
    for name, found in figures.items():
        if found:
            promised = promise.figure(name) if promise else None
            bounds = {"low": found.low, "high": found.high, "expected": promised and promised.value}
            yield _row("safety", name, found.value) | bounds


def _changes(writer: AuditWriter) -> Iterator[Record]:
    audit = writer.audit
    for shift in audit.shifts:
        results = writer.count(shift.patients, audit.eligible)
        yield _row("change", "results", results, shift.test) | {"note": shift.change}
        if shift.change != "too few":
            now, figure = writer.share_now(shift), f"share {shift_text(audit, shift)}"
            yield _row("change", figure, now and round(now, 4), shift.test) | {"expected": shift.before}


def _months(writer: AuditWriter) -> Iterator[Record]:
    columns = writer.months()
    for place, period in enumerate(writer.audit.periods):
        for name, counts in columns.items():
            yield _row("month", name.lower(), counts[place]) | {"note": period_text(period)}
