"""A protocol's decisions on new patients, as JSON and as CSV."""

from pathlib import Path

from engine.files.csv_text import picked, write_columns
from engine.files.records import Record
from engine.files.tables import with_columns
from engine.model.table import Column, Table
from engine.model.versions import SharedProtocol
from engine.presentation.use.patients import action_text, note_text
from engine.use.applying import Decision, Decisions


def patient_records(table: Table, decisions: Decisions) -> list[Record]:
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
