"""New patients and the audit, for a protocol of several diagnoses."""

import csv
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from engine.cohort.new_patients import read_new_patients
from engine.files.records import audit_record, write_audit_table
from engine.model.costs import CostMatrix
from engine.model.messages import InputError
from engine.model.metrics import EndingRisk, Estimate
from engine.model.protocol import Condition, Limit
from engine.model.study import PracticeColumn
from engine.model.tariff import Tariff
from engine.model.versions import SharedProtocol
from engine.presentation.use.audit import AuditWriter, audit_blocks, audit_report, conclusion_text
from engine.presentation.use.patients import answer_cells, tally_text, typed_answer
from engine.use.applying import apply_protocol
from engine.use.audit import AuditColumns, audit
from tests.engine.scoring.test_columns import CARD, NAMES
from tests.kit import source_of

COSTS = CostMatrix(
    NAMES,
    (*NAMES, "clot | infection", "refer"),
    ((0, 900, 400), (50, 0, 450), (30, 930, 0), (60, 40, 40), (70, 70, 70)),
    "well",
)
RESULTS = {"well": (100, 5), "clot": (3000, 5), "infection": (900, 90), "clot | infection": (900, 20)}
USUAL = {
    ("well", "well"): 500,
    ("clot", "clot"): 95,
    ("infection", "clot"): 5,
    ("infection", "infection"): 380,
    ("well", "infection"): 10,
    ("clot | infection", "infection"): 10,
}


def patients_with(counts):
    """So many patients for each verdict of the card and true diagnosis. The ward follows every verdict."""
    rows = [(*RESULTS[verdict], truth, verdict) for (verdict, truth), count in counts.items() for _ in range(count)]
    table = pd.DataFrame(rows, columns=["dimer", "crp", "truth", "done"])
    return table.assign(pulse=np.linspace(60, 120, len(table)).round(3))


def audited(table, card=CARD, promised=None, **columns):
    shared = SharedProtocol("", "truth", NAMES[1:], card, None, Tariff(), "", 1000, "", promised, cost_matrix=COSTS)
    patients = read_new_patients(source_of(table), card.measures)
    decisions = apply_protocol(card, patients)
    return audit(shared, patients, decisions, "pending", AuditColumns("", **columns)), patients, decisions


def held_to_promise(counts, **columns):
    table = counts if isinstance(counts, pd.DataFrame) else patients_with(counts)
    return audited(table, promised=audited(patients_with(USUAL))[0].observed, **columns)


def test_unchanged_patients_keep_every_promise():
    found, _, decisions = held_to_promise(USUAL)
    assert (found.conclusion, found.safety, found.missed, found.counts["clot | infection"]) == (
        "continue",
        "kept",
        15,
        10,
    )
    assert tally_text(decisions).startswith("510 given “well”, 95 given “clot”")
    assert "too few cases of clot" in conclusion_text(
        held_to_promise(USUAL | {("clot", "clot"): 20, ("infection", "clot"): 0})[0]
    )


def test_one_illness_that_is_taken_for_another_breaks_its_promise_though_nobody_more_goes_home():
    found, patients, decisions = held_to_promise(USUAL | {("clot", "clot"): 70, ("infection", "clot"): 30})
    record = audit_record(found)
    assert record["observed"]["sensitivity"] == record["promised"]["sensitivity"]
    assert record["diagnoses"] == {
        "clot": {"cases": 100, "missed": 30, "finding": "broken"},
        "infection": {"cases": 400, "missed": 10, "finding": "kept"},
    }
    assert [record[side]["sensitivities"]["clot"] for side in ("observed", "promised")] == pytest.approx([0.7, 0.95])
    assert conclusion_text(found) == "Relearn: it misses clearly more cases of clot than promised."
    grids = {block.title: block for block in audit_blocks(found, patients, decisions, None) if hasattr(block, "rows")}
    assert {row[1:3] for row in grids["The missed patients"].rows} == {("clot", "infection"), ("infection", "well")}


def test_the_ward_is_compared_by_verdict_and_may_settle_a_group():
    table = patients_with(USUAL)
    table.loc[table.done == "clot | infection", "done"] = ["Infection"] * 8 + ["well"] * 2
    table.loc[table.index[table.done == "clot"][:20], "done"] = "infection"
    found = held_to_promise(table, ward=PracticeColumn("done", ()))[0]
    names = CARD.differential.verdicts
    departures = [(names[way.verdict], names[way.done], way.patients, way.missed) for way in found.conduct.departures]
    assert departures == [("clot", "infection", 20, 20), ("clot | infection", "well", 2, 2)]
    assert len(found.missed_rows) == 15 + 22 and "missed among them: 22" in str(
        AuditWriter(found, hides=False).summary()
    )
    with pytest.raises(InputError, match="must be a verdict"):
        held_to_promise(table.replace({"done": {"well": "home"}}), ward=PracticeColumn("done", ()))


def test_the_files_give_each_illness_but_no_small_group(tmp_path):
    found = held_to_promise(USUAL | {("infection", "clot"): 2, ("well", "infection"): 12})[0]
    write_audit_table(found, tmp_path / "audit.csv")
    with (tmp_path / "audit.csv").open(encoding="utf-8-sig") as file:
        values = {(row["note"], row["figure"]): row["value"] for row in csv.DictReader(file)}
    assert (values["clot", "positive"], values["clot", "missed"], values["clot", "sensitivity"]) == (
        "97",
        "under 5",
        "",
    )
    assert (values["infection", "missed"], values["infection", "sensitivity"]) == ("10 or more", "")
    assert "97.9%" in str(AuditWriter(found, hides=False).summary()) and "97.9%" not in str(audit_report(found))


def test_a_patient_is_told_the_points_of_each_column_and_the_share_of_each_illness():
    shares = tuple(Estimate(share, share, share) for share in (0.1, 0.2, 0.7))
    risks = [EndingRisk(1, "clot | infection", 50, Estimate(0.9, 0.9, 0.9), shares)]
    answer = typed_answer(CARD, {"pulse": "80", "dimer": "900", "crp": "20"}, risks=risks)
    assert answer.blocks[-1].rows[-1][3:] == ("infection +2 (totals: well 0, clot 1, infection 2)", "clot | infection")
    cells = answer_cells(answer.decision, held_to_promise(USUAL)[0].shared)
    assert cells[:2] == ("Clot or infection", "infection 70.0%; clot 20.0%") and cells[1] in answer.blocks[0].text


def test_a_withheld_verdict_is_not_blamed_on_the_limits_of_the_normal_one():
    flags, limits = (("clot", Condition("pulse > 130", ("pulse",))),), (Limit("crp", high=50),)
    card = replace(
        CARD, safeguards=replace(CARD.safeguards, no_result="neutral", never_exclude_if=flags, limits=limits)
    )
    answer = typed_answer(card, {"dimer": "900", "crp": "90"}, unavailable=["pulse"])
    assert (answer.decision.decision, answer.decision.beyond_limits) == ("refer", ())
    assert "beyond its limit" not in str(answer.blocks) and "refer instead" in str(answer.blocks)
