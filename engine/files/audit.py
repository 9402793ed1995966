"""The audit as JSON, and as a CSV with a row for each figure. The CSV holds what the PDF does, and no more."""

from collections.abc import Iterator
from pathlib import Path

from engine.analysis.audit.run import Audit
from engine.files.csv_text import write_records
from engine.files.records import Record, headline
from engine.model.metrics import Estimate
from engine.presentation.audit import FEW, conclusion_text, is_small, share_now, shift_text, shown_figures

HEADERS = ("protocol", "part", "test", "figure", "value", "low", "high", "expected", "note")


def audit_record(audit: Audit) -> Record:
    promised = headline(audit.shared.held_out)
    return {"observed": headline(audit.observed), "promised": promised, "conclusion": audit.conclusion}


def write_audit_table(audit: Audit, path: Path) -> None:
    write_records(path, [{"protocol": audit.shared.protocol.identifier} | row for row in _rows(audit)], HEADERS)


def _count(part: str, figure: str, count: int, test: str = "") -> Record:
    return {"part": part, "test": test, "figure": figure, "value": FEW if is_small(count) else count}


def _rows(audit: Audit) -> Iterator[Record]:
    yield {"part": "conclusion", "figure": "conclusion", "value": audit.conclusion, "note": conclusion_text(audit)}
    yield _count("decisions", "patients", sum(audit.counts.values())) | {"note": f"a blank is {audit.blank}"}
    yield from (_count("decisions", group, count) for group, count in audit.counts.items())
    yield _count("followed", "patients with tests skipped", audit.adherence.skipping)
    yield _count("followed", "patients with tests added", audit.adherence.adding)
    for use in audit.adherence.tests:
        yield _count("followed", "ordered", use.ordered, use.test)
        for figure, count, cost in (("skipped", use.skipped, use.skipped_cost), ("added", use.added, use.added_cost)):
            yield _count("followed", figure, count, use.test)
            shown = None if is_small(count) else round(cost, 10)
            yield {"part": "followed", "test": use.test, "figure": f"cost of {figure}", "value": shown}
    yield {"part": "safety", "figure": "finding", "value": audit.safety}
    yield _count("safety", "patients with an outcome", audit.with_outcome)
    if figures := shown_figures(audit):
        yield _count("safety", "positive", audit.positives)
        yield _count("safety", "missed", audit.missed)
    for name, found in figures.items():
        promised: Estimate | None = getattr(audit.shared.held_out, name, None)
        if found:
            values = {"value": found.value, "low": found.low, "high": found.high}
            yield {"part": "safety", "figure": name, "expected": promised and promised.value} | values
    for shift in audit.shifts:
        yield _count("change", "results", shift.patients, shift.test) | {"note": shift.change}
        if shift.change != "too few":
            now = share_now(shift)
            share = {
                "figure": f"share {shift_text(audit, shift)}",
                "value": now and round(now, 4),
                "expected": shift.before,
            }
            yield {"part": "change", "test": shift.test} | share
