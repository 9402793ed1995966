"""Results and audits as plain records, under the names that the JSON and the CSV files promise."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from engine.files.csv_text import write_records
from engine.model.analysis import Analysis, GroupMetrics
from engine.model.messages import Notice
from engine.model.metrics import Difference, Estimate, Metrics
from engine.model.protocol import Origin
from engine.model.table import Column, Table
from engine.presentation.answer.advice import advise
from engine.presentation.notices import merge_notices
from engine.presentation.use.audit import AuditWriter, conclusion_text, group_text, period_text, shift_text
from engine.use.audit import Audit
from engine.validation.floors import recommended_floors
from engine.validation.usefulness import missed_cost_range, swings

# An analysis.

Record = dict[str, Any]

HEADLINE = ("cost", "test_cost", "sensitivity", "specificity", "referred", "minutes")
FURTHER = ("harm", "npv", "ppv", "positives_ruled_in", "negatives_ruled_out")


def with_interval(name: str, estimate: Estimate | None) -> Record:
    """An estimate under the keys `name`, `name_low` and `name_high`; all None without one."""
    values = (estimate.value, estimate.low, estimate.high) if estimate else (None, None, None)
    return dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))


def _headline_figures(metrics: Metrics | None, write: Callable[[Estimate], object]) -> Record | None:
    if metrics is None:
        return None
    record = {name: (found := getattr(metrics, name)) and write(found) for name in HEADLINE}
    by_diagnosis = zip(metrics.differential.diagnoses, metrics.sensitivities, strict=False)
    sensitivities = {name: found and write(found) for name, found in by_diagnosis}
    return record | ({"sensitivities": sensitivities} if sensitivities else {})


def headline(metrics: Metrics | None) -> Record | None:
    """The values of the headline figures, by their JSON keys."""
    return _headline_figures(metrics, lambda estimate: estimate.value)


def intervals(metrics: Metrics | None) -> Record | None:
    """Each headline figure's interval as [low, high], by its JSON key."""
    return _headline_figures(metrics, lambda estimate: [estimate.low, estimate.high])


def held_out(metrics: Metrics | None) -> Record:
    """The keys `held_out` and `intervals` of a method's JSON."""
    return {"held_out": headline(metrics), "intervals": intervals(metrics)}


def in_full(metrics: Metrics | None) -> Record:
    """Every figure with its interval, as the columns of a CSV row."""
    estimates = (with_interval(name, getattr(metrics, name, None)) for name in (*HEADLINE, *FURTHER))
    return {key: value for record in estimates for key, value in record.items()}


def differences(difference: Difference | None) -> Record:
    """Every paired difference with its interval, as the columns of a CSV row."""
    names = (part.name for part in fields(Difference))
    records = (with_interval(f"{name}_difference", getattr(difference, name, None)) for name in names)
    return {key: value for record in records for key, value in record.items()}


def notice_records(notices: tuple[Notice, ...]) -> list[Record]:
    """The `notices` of the JSON, with those of one code merged."""
    return [{"code": kin.code, "severity": kin.severity, "message": kin.message} for kin in merge_notices(notices)]


def _analysis_notices(analysis: Analysis) -> list[Record]:
    """The stored results of formats 1 and 2 stay as they were, with an entry for each notice."""
    if any(result.protocol and result.protocol.is_old for result in analysis.methods):
        return [record for notice in analysis.all_notices for record in notice_records((notice,))]
    return notice_records(analysis.all_notices)


def table_record(table: Table) -> Record:
    """What `triwise inspect --json` prints."""
    return {"rows": len(table), "columns": list(map(_column, table.columns)), "notices": notice_records(table.notices)}


def _column(column: Column) -> Record:
    record: Record = {"name": column.name, "kind": column.kind, "missing": column.missing}
    if column.kind == "number":
        record["min"], record["max"] = column.range or (None, None)
    return record


def analysis_record(analysis: Analysis) -> Record:
    """What `triwise analyse --json` prints."""
    recommended, layering = analysis.recommended, analysis.layering
    cohort, differential, costs = analysis.cohort, analysis.differential, analysis.study.verdict_costs.two_sided
    counts = dict(zip(differential.diagnoses, map(int, cohort.totals()), strict=True))
    no_bounds = {} if costs else {"alpha": None, "beta": None}
    return {
        "patients": len(analysis.cohort),
        "positives": cohort.positives if differential.has_normal else None,
        **({} if differential.is_two_sided else {"diagnoses": counts}),
        "threshold": costs and costs.threshold,
        "notices": _analysis_notices(analysis),
        "layers": [asdict(layer) | no_bounds for layer in layering.layers] if layering else [],
        "chosen_layer": (analysis.study.review.layer or layering.chosen) if layering else None,
        "recommended": {
            "method": recommended_method(analysis),
            "tests": list(analysis.protocol.tests),
            **held_out(recommended.held_out),
            **({"basis": analysis.basis} if recommended.is_corrected else {}),
        },
        "comparator": analysis.comparator.name,
        **_advice(analysis),
        "methods": [{"name": name, **held_out(found.held_out)} for name, found in analysis.results.items()],
        **{name: records for name, records in optional_records(analysis).items() if records},
    }


def _advice(analysis: Analysis) -> Record:
    if analysis.results[analysis.study.method].held_out is None:
        return {"advice": None, "saving": None}
    advice, extra = advise(analysis), analysis.reviewed.differences[analysis.comparator.name].cost
    return {
        "advice": {"level": advice.level, "reasons": list(advice.reasons)},
        "saving": {"value": 0.0 - extra.value, "low": 0.0 - extra.high, "high": 0.0 - extra.low},
    }


def recommended_method(analysis: Analysis) -> str:
    """The JSON's name for the method of the protocol on show. A picked layer counts as "layers"."""
    return "layers" if analysis.recommended.origin is Origin.PICKED_LAYER else analysis.recommended.name


def optional_records(analysis: Analysis) -> dict[str, list[Record]]:
    """The parts of a study that are there only when asked for. Each is a JSON key and a CSV file."""
    return {
        "floors": [
            {"floor": c.floor, "limit": c.limit, **with_interval("value", c.found), "kept": c.kept, "shown": c.shown}
            | {"cases": c.cases, "cases_needed": c.needed}
            | ({} if analysis.differential.is_two_sided else {"diagnosis": c.diagnosis or None})
            for c in recommended_floors(analysis)
        ],
        "per_year": _per_year(analysis),
        "other_patients": _other_patients(analysis),
        "scenarios": [
            {"name": s.name, **asdict(s.costs), "chosen_layer": s.chosen_layer, "tests": list(s.tests)}
            | in_full(s.metrics)
            for s in analysis.scenarios
        ],
        **_what_if(analysis),
    }


def _per_year(analysis: Analysis) -> list[Record]:
    if not (patients := analysis.study.review.patients_per_year):
        return []
    metrics = analysis.year.metrics
    return [{"name": name, "patients": patients, **asdict(found.among(patients))} for name, found in metrics.items()]


def _other_patients(analysis: Analysis) -> list[Record]:
    reviewed = analysis.reviewed
    kinds: dict[str, tuple[GroupMetrics | None, ...]] = {
        "reweighted": reviewed.reweighted,
        "subgroup": reviewed.subgroups,
        "later": (analysis.later,),
        "unweighted": (GroupMetrics(analysis.recommended.name, reviewed.unweighted),) if reviewed.unweighted else (),
        "second_file": (reviewed.external,),
    }
    return [
        {"kind": kind, "name": group.label, "patients": group.metrics.patients, "positives": group.metrics.positives}
        | in_full(group.metrics)
        for kind, groups in kinds.items()
        for group in groups
        if group
    ]


def _what_if(analysis: Analysis) -> dict[str, list[Record]]:
    if not (found := analysis.what_if):
        return {}
    low, high = missed_cost_range(analysis) or (None, None)
    return {
        "frontier": [
            {"false_negative": a.false_negative, "tests": list(a.protocol.tests), "missed": a.metrics.among(1).missed}
            | in_full(a.metrics)
            for a in found.alternatives
        ],
        "tornado": [asdict(swing) for swing in swings(analysis)],
        "false_negative_range": [{"low": low, "high": high}],
        "stability": [{"test": test, "chosen": count / found.resamples} for test, count in found.chosen],
    }


# The audit as JSON, and as a CSV with a row for each figure. The CSV holds what the PDF does, and no more.

HEADERS = ("protocol", "part", "test", "figure", "value", "low", "high", "expected", "note")


def audit_record(audit: Audit) -> Record:
    """The `audit` of `apply --json`. Like the rest of that output, it hides no small count."""
    promise, months = audit.shared.promise, AuditWriter(audit, hides=False).months()
    names, promised, by_illness = audit.differential.diagnoses, None, {}
    if promise:
        promised = {name: getattr(promise.figure(name), "value", None) for name in HEADLINE}
        each = {name: share and share.value for name, share in zip(names, promise.sensitivities, strict=False)}
        promised |= {"sensitivities": each} if each else {}
    if not audit.differential.is_two_sided:
        by_illness["diagnoses"] = {
            names[found.illness]: {"cases": found.cases, "missed": found.missed, "finding": found.safety}
            for found in audit.findings
        }
    return {
        "observed": headline(audit.observed),
        "promised": promised,
        **by_illness,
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
            verdict, instead = (audit.differential.verdicts[at] for at in (departure.verdict, departure.done))
            yield _row("followed", f"{verdict}, but {group_text(instead)}", count)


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
    for illness in writer.illnesses():
        for figure, value in (("finding", illness.safety), ("positive", illness.cases), ("missed", illness.missed)):
            yield _row("diagnosis", figure, value) | {"note": illness.name}
        seen, expected = illness.seen, illness.promised and illness.promised.value
        bounds = {"low": seen and seen.low, "high": seen and seen.high, "expected": expected}
        yield _row("diagnosis", "sensitivity", seen and seen.value) | bounds | {"note": illness.name}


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
