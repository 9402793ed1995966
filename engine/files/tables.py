"""The CSV files: an analysis's tables, its lists of patients, the decisions on new ones, and a combined table."""

import zipfile
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from engine.combining.combine import Combined
from engine.combining.output import csv_pieces
from engine.files.atomic import writing, writing_together
from engine.files.csv_text import begins_with, inert, picked, write_columns, write_records
from engine.files.project import load_project
from engine.files.protocol import load_protocol
from engine.files.records import Record, differences, in_full, optional_records, with_interval
from engine.model.analysis import Analysis, GroupMetrics, Layer, Layering
from engine.model.arrays import Ints
from engine.model.cohort import FEWEST_SHOWN
from engine.model.messages import InputError, Notice, Progress
from engine.model.metrics import Metrics, Paths
from engine.model.recipe import Recipe
from engine.model.table import Column, Table
from engine.model.versions import SharedProtocol
from engine.presentation.answer.missed import (
    by_illness,
    fold_miss_text,
    misses,
    shown_by_illness,
    squaring_text,
    verdict_table,
)
from engine.presentation.evidence.robustness import can_be_shown
from engine.presentation.layers.costs import round_layers
from engine.presentation.notices import message
from engine.presentation.use.patients import action_text, note_text
from engine.scoring.pricing import merge, select
from engine.use.applying import Decision, Decisions
from engine.validation.evaluator import alike
from engine.validation.floors import keeps_floors, recommended_floors

# The CSV files of an analysis: tables that may be shared, and lists of patients that may not.

STAGE_COSTS = ("training_cost", "held_out_cost", "held_out_cost_low", "held_out_cost_high")
# How each file that only some analyses have begins, which tells ours from a user's own of the same name.
OPTIONAL_TABLES = {
    "floors.csv": "floor,limit,",
    "per_year.csv": "name,patients,tests,",
    "other_patients.csv": "kind,name,patients,",
    "scenarios.csv": "name,false_positive,",
    "frontier.csv": "false_negative,tests,",
    "tornado.csv": "name,lowered,raised",
    "false_negative_range.csv": "low,high",
    "stability.csv": "test,chosen",
    "verdicts.csv": "verdict,diagnosis,patients",
    "sensitivities.csv": "kind,name,diagnosis,",
}
PATIENT_LISTS = PATIENTS, MISSED_CASES = "patients.csv", "missed_cases.csv"
_BUILT: WeakKeyDictionary[Analysis, dict[str, list[Record]]] = WeakKeyDictionary()


def _optional(analysis: Analysis) -> dict[str, list[Record]]:
    """Built once, though an export asks for the names of its files several times before it writes them."""
    if analysis not in _BUILT:
        found = optional_records(analysis)
        found["other_patients"] = [group for group in found["other_patients"] if group["patients"] >= FEWEST_SHOWN]
        for record, check in zip(found["floors"], recommended_floors(analysis), strict=True):
            record |= with_interval("value", None) | {"cases": None} if check.is_pooled else {}
        if not analysis.differential.is_two_sided:
            found |= {"verdicts": _verdicts(analysis), "sensitivities": _sensitivities(analysis)}
        _BUILT[analysis] = {name: records for name, records in found.items() if records}
    return _BUILT[analysis]


def _verdicts(analysis: Analysis) -> list[Record]:
    return [
        {"verdict": verdict, "diagnosis": diagnosis, "patients": count}
        for verdict, counts in verdict_table(analysis).items()
        for diagnosis, count in counts.items()
    ]


def _sensitivities(analysis: Analysis) -> list[Record]:
    """Each illness's, under every way of deciding, and then under the recommended one on other patients."""

    def records(kind: str, name: str, metrics: Metrics, pooled: tuple[int, ...]) -> list[Record]:
        return [
            {"kind": kind, "name": name, "diagnosis": each.name, "patients": each.patients, "missed": each.missed}
            | with_interval("sensitivity", each.sensitivity)
            for each in by_illness(metrics, pooled)
        ]

    found, reviewed = [], analysis.reviewed
    for name, result in analysis.results.items():
        if result.among is None:  # or those with no recorded decision would show by subtraction
            found += records("method", name, analysis.metrics(result), analysis.cohort.pooled)
    kinds: dict[str, Sequence[GroupMetrics | None]] = {
        "subgroup": reviewed.subgroups,
        "later": [analysis.later],
        "second_file": [reviewed.external],
    }
    for kind, groups in kinds.items():
        shown, pooled = shown_by_illness(analysis, list(filter(can_be_shown, groups)))
        found += (record for group in shown for record in records(kind, group.label, group.metrics, pooled))
    return found


def shared_table_names(analysis: Analysis) -> list[str]:
    """The files that `fill_with_shared_tables` writes."""
    return [f"{name}.csv" for name in ("layers", "comparison", *_optional(analysis))]


def table_names(analysis: Analysis) -> list[str]:
    """The files that `write_tables` writes."""
    layers, comparison, *optional = shared_table_names(analysis)
    return [layers, comparison, *_patient_lists(analysis), *optional]


def stale_tables(folder: Path, current: Collection[str]) -> list[Path]:
    """The files of an earlier export that are not among the current ones. A user's own of the same name is none."""
    ours = [name for name, header in OPTIONAL_TABLES.items() if begins_with(folder / name, header)]
    ours += (name for name in PATIENT_LISTS if begins_with(folder / name, "row,", "decision,tests,test_cost"))
    return [folder / name for name in ours if name not in current]


def write_tables(analysis: Analysis, folder: Path) -> list[Path]:
    """Writes every table with exact counts, and the lists of patients: all of them, or none. They may not be shared."""
    with writing_together(folder, lambda: stale_tables(folder, table_names(analysis))) as draft:
        _fill_with_tables(analysis, analysis.layering, draft)
        _fill_with_patient_lists(analysis, draft)
    return [folder / name for name in table_names(analysis)]


def write_patient_lists(analysis: Analysis, folder: Path) -> list[Path]:
    """Writes each patient's verdict and, with validation, the missed cases: both files, or neither."""
    with writing_together(folder, lambda: stale_tables(folder, [*OPTIONAL_TABLES, *_patient_lists(analysis)])) as draft:
        _fill_with_patient_lists(analysis, draft)
    return [folder / name for name in _patient_lists(analysis)]


def fill_with_shared_tables(analysis: Analysis, folder: Path) -> None:
    """Writes the tables of the committee's pack, which show no patient and no small group."""
    _fill_with_tables(analysis, analysis.layering and round_layers(analysis.layering), folder)


def _fill_with_tables(analysis: Analysis, layering: Layering | None, folder: Path) -> None:
    write_records(folder / "layers.csv", _layers(layering), [*(part.name for part in fields(Layer)), *STAGE_COSTS])
    write_records(folder / "comparison.csv", _comparison(analysis))
    for name, records in _optional(analysis).items():
        flat = [{k: _listed(v) if isinstance(v, list) else v for k, v in record.items()} for record in records]
        write_records(folder / f"{name}.csv", flat)


def _patient_lists(analysis: Analysis) -> tuple[str, ...]:
    return PATIENT_LISTS if analysis.held_out else (PATIENTS,)


def _fill_with_patient_lists(analysis: Analysis, folder: Path) -> None:
    write_columns(folder / PATIENTS, _patients(analysis))
    if analysis.held_out:
        write_columns(folder / MISSED_CASES, _missed_cases(analysis))


def _listed(names: Any) -> str:
    return "; ".join(names)


def with_columns(before: Record, columns: list[Column], after: Record) -> Record:
    """The user's own columns between ours, renamed where a name is taken."""
    middle = {}
    for column in columns:
        codes, labels = column.categories()
        name = f"{column.name} (your column)" if column.name in before | after else column.name
        middle[name] = picked([*labels, ""], codes)
    return before | middle | after


def _layers(layering: Layering | None) -> list[Record]:
    if not layering:
        return []
    records, has_bounds = [], len(layering.protocol.differential.diagnoses) == 2
    for layer, stage in zip(layering.layers, layering.stages, strict=True):
        held_out = asdict(stage.held_out.cost).values() if stage.held_out else (None, None, None)
        record = asdict(layer) | ({} if has_bounds else {"alpha": None, "beta": None})
        records.append(record | dict(zip(STAGE_COSTS, (stage.training.cost.value, *held_out), strict=True)))
    return records


def _comparison(analysis: Analysis) -> list[Record]:
    floors = analysis.study.floors
    return [
        {"name": name, **in_full(result.held_out), "training_cost": result.training.cost.value}
        | differences(analysis.reviewed.differences.get(name))
        | ({"keeps_floors": keeps_floors(floors, result.metrics)} if floors else {})
        for name, result in analysis.results.items()
    ]


def _paths(paths: Paths, prefix: str = "") -> Record:
    return {
        f"{prefix}decision": picked(paths.differential.verdicts, paths.verdict),
        f"{prefix}tests": picked([_listed(order) for order in paths.orders], paths.path),
        f"{prefix}test_cost": np.round(paths.paid, 10),
    }


def _estimated(analysis: Analysis, paths: Paths, patients: Ints | slice, prefix: str = "") -> Record:
    """The tests on each path that the patient never had, so that the decision rests on estimates of them."""
    lacking = {
        name: np.isnan(analysis.cohort.columns[name].values[patients]) & ordered[paths.path]
        for name in analysis.cohort.estimated
        if (ordered := np.array([name in order for order in paths.orders])).any()
    }
    if not lacking:
        return {}
    which, example = alike(*lacking.values())
    names = [_listed(name for name, flags in lacking.items() if flags[patient]) for patient in example]
    return {f"{prefix}estimated_tests": picked(names, which)}


def _ids(analysis: Analysis, patients: Ints) -> list[Column]:
    return [analysis.ids.take(patients)] if analysis.ids else []


def _diagnoses(analysis: Analysis, patients: Ints | slice) -> Record:
    """What each patient truly had, where the study names its diagnoses."""
    differential, diagnosis = analysis.differential, analysis.cohort.diagnosis[patients]
    return {} if differential.is_two_sided else {"diagnosis": picked(differential.diagnoses, diagnosis)}


def _patients(analysis: Analysis) -> Record:
    cohort, result = analysis.cohort, analysis.recommended
    held_out = _paths(result.held_out_paths, "held_out_") if result.held_out_paths else {}
    truth = (
        {"positive": cohort.positive.astype(int)}
        if cohort.differential.is_two_sided
        else _diagnoses(analysis, slice(None))
    )
    columns = truth | _paths(result.paths) | held_out
    columns |= _estimated(analysis, result.paths, slice(None))
    if result.held_out_paths:
        columns |= _estimated(analysis, result.held_out_paths, slice(None), "held_out_")
    if cohort.weight is not None:
        columns["weight"] = cohort.weight.astype(int)
    return with_columns({"row": cohort.rows}, _ids(analysis, np.arange(len(cohort))), columns)


def _missed_cases(analysis: Analysis) -> Record:
    """The misses behind the report's count, then those of the folds alone, each with the path that missed it."""
    result = analysis.recommended
    printed, held_out = misses(analysis, result.paths), result.held_out_paths or result.paths
    counted = np.flatnonzero(printed & result.as_printed)
    others = np.setdiff1d(np.flatnonzero(misses(analysis, held_out)), counted)
    missed, cohort = np.r_[counted, others], analysis.cohort
    places = np.arange(len(missed))
    is_counted = places < len(counted)
    paths = merge(
        [(places[is_counted], select(result.paths, counted)), (places[~is_counted], select(held_out, others))]
    )
    read, squaring = set(cohort.tariff.orders(analysis.protocol.tests)), squaring_text(analysis)
    notes = [f"{fold_miss_text([test for test in order if test not in read])} {squaring}" for order in paths.orders]
    columns = _diagnoses(analysis, missed) | _paths(paths) | _estimated(analysis, paths, missed)
    columns |= {
        "missed_by": picked(["validation", "printed protocol"], is_counted.astype(int)),
        "printed_decision": picked(analysis.differential.verdicts, result.paths.verdict[missed]),
        **({} if cohort.weight is None else {"weight": cohort.weight[missed].astype(int)}),
        "note": picked([*notes, squaring], np.where(is_counted, len(notes), paths.path)),
    }
    results = analysis.reviewed.outcomes, *cohort.tests
    first = with_columns({"row": cohort.rows[missed]}, _ids(analysis, missed), columns)
    return with_columns(first, [column.take(missed) for column in results if column], {})


# A protocol's decisions on new patients, as JSON and as CSV.


def patient_records(table: Table, decisions: Decisions) -> list[Record]:
    """The `patients` of `triwise apply --json`, in the table's order."""
    answers = [
        {"decision": d.decision, "tests": list(d.tests), "next_test": d.next_test}
        | {"rounds": list(map(list, d.rounds)), "next_tests": list(d.next_tests), "risk": d.risk and d.risk.value}
        | ({} if decisions.differential.is_two_sided else {"risks": _shares(d) or None})
        | ({"note": note} if (note := note_text(d)) else {})
        for d in decisions.distinct
    ]
    rows = zip(table.rows.tolist(), decisions.which.tolist(), strict=True)
    return [{"row": row, **answers[which]} for row, which in rows]


def _shares(decision: Decision) -> dict[str, float]:
    return {name: share.value for name, share in decision.risks}


def write_decisions(
    path: Path, shared: SharedProtocol, table: Table, decisions: Decisions, id_column: Column | None = None
) -> None:
    """Write a CSV row for each new patient, with the id if there is a column for it."""
    named = () if decisions.differential.is_two_sided else decisions.differential.diagnoses
    answers = [
        {
            "decision": d.decision,
            "tests": "; ".join(d.tests),
            "next_test": d.next_test or "",
            "note": note_text(d),
            "rounds": " | ".join(map("; ".join, d.rounds)),
            "next_tests": "; ".join(d.next_tests),
            "risk": f"{d.risk.value:.4g}" if d.risk else "",
            "action": action_text(d, shared),
            "protocol": shared.protocol.identifier,
        }
        | {f"risk of {name}": f"{_shares(d)[name]:.4g}" if d.risks else "" for name in named}
        for d in decisions.distinct
    ]
    columns = {key: picked([answer[key] for answer in answers], decisions.which) for key in answers[0]}
    write_columns(path, with_columns({"row": table.rows}, [id_column] if id_column else [], columns))


# A combined table as a CSV file and as JSON, and the recipe of a project or a protocol.


def write_combined(combined: Combined, path: Path, progress: Progress) -> None:
    with writing(path) as file:
        file.writelines(csv_pieces(combined, progress, _inert_unless_grade))


def _inert_unless_grade(text: str) -> str:
    """A grade such as ++ runs nothing, and must be read back as that grade."""
    return inert(text) if text.strip("+-/") else text


def combined_record(combined: Combined, notices: Iterable[Notice]) -> dict[str, Any]:
    """What `triwise combine --json` prints."""
    return {
        "rows": len(combined),
        "columns": list(combined.columns),
        "notices": [
            {"code": notice.code, "severity": notice.severity, "message": message(notice)} for notice in notices
        ],
    }


def load_recipe(path: Path) -> Recipe:
    """The recipe in a project or a protocol file. One without a recipe is refused."""
    recipe = load_project(path).study.recipe if zipfile.is_zipfile(path) else load_protocol(path).recipe
    if recipe is None:
        raise InputError(f"{path.name} holds no recipe, because its table was not combined in Triwise's window.")
    return recipe
