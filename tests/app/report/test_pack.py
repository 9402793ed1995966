import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

from app.report.pack import CARD, PROTOCOL, REPORT, pack_names, write_pack
from engine.analysis.review import revise
from engine.analysis.run import analyse
from engine.files.tables import write_patient_lists
from engine.model.protocol import Bands, Step
from engine.model.study import Review
from engine.presentation.notices import message
from engine.protocols.assembly import assemble
from tests.kit import RANDOM_PRICES, heart, random_patients, study_of, table_of

pytestmark = pytest.mark.usefixtures("qapp")


def pages(path):
    return [" ".join(page.extract_text().split()) for page in PdfReader(path).pages]


def test_two_pages_stand_alone_and_the_rest_lets_the_study_be_repeated(tmp_path):
    _, analysis = heart()
    write_pack(analysis, tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(pack_names(analysis))
    first, second, *rest = pages(tmp_path / REPORT)
    for part in ("Recommendation: ", "Verdicts against true outcomes", "Per 1,000 patients", "local validation"):
        assert part in first and part not in " ".join(rest)
    assert "Rule in" in second and "Signature" in second and rest[0].startswith("Appendix A")
    for part in (analysis.sha256, "seed 0", "Likelihood ratios", "Decision curve", "Patients analysed", "Glossary"):
        assert part in " ".join(rest)


def test_a_chain_of_twenty_steps_leaves_the_figures_before_the_signatures(tmp_path):
    table, analysis = heart()
    onward = [*range(1, 20), "refer"]
    steps = [Step("chol", Bands((130 + n, 400 - n)), ("rule out", on, "rule in", on)) for n, on in enumerate(onward)]
    write_pack(revise(analysis, table, Review(edited=assemble("edited", steps, 0, analysis.cohort))), tmp_path)
    first, second, *rest = pages(tmp_path / REPORT)
    assert "Per 1,000 patients" in first + second and "Signature" in second and "20. chol" in " ".join(rest)
    assert "recommend" not in " ".join([first, second, *rest, *pages(tmp_path / CARD)]).lower()
    assert len(pages(tmp_path / CARD)) <= 2


def test_no_patients_cell_is_printed(tmp_path):
    frame = random_patients(0).astype(object)
    frame.loc[3, "marker"] = "ask Mrs Hidden"
    frame["patient_id"] = [f"HOSP{row:04}" for row in range(len(frame))]
    analysis = analyse(table_of(frame), study_of(prices=RANDOM_PRICES, folds=0))
    assert any("Hidden" in message(notice) for notice in analysis.all_notices)
    write_pack(analysis, tmp_path)
    text = " ".join(pages(tmp_path / REPORT) + pages(tmp_path / CARD))
    text += " ".join(path.read_text(encoding="utf-8") for path in tmp_path.iterdir() if path.suffix != ".pdf")
    assert "Hidden" not in text and "HOSP" not in text


def test_an_earlier_list_of_patients_is_removed_with_a_warning_but_never_a_file_of_the_users(tmp_path):
    analysis = heart()[1]
    patients, missed = write_patient_lists(analysis, tmp_path)
    patients.write_text("row,age\n1,70\n", encoding="utf-8-sig")
    (notice,) = write_pack(analysis, tmp_path)
    assert patients.exists() and not missed.exists() and "missed_cases.csv" in message(notice)


@pytest.mark.parametrize("method", ["tree", "layers"])
def test_neither_two_flagged_patients_nor_one_rare_diagnosis_can_be_worked_out(tmp_path, method):
    frame = random_patients(2, 152).dropna().reset_index(drop=True)
    frame["hiv"] = np.where(frame.index.isin([3, 7]), "yes", "no")
    frame.loc[20, "sick"] = "dissection"
    study = replace(study_of(folds=2, method=method, rule_in_if=('hiv = "yes"',)), positive=("yes", "dissection"))
    write_pack(analysis := analyse(table_of(frame), study), tmp_path)
    shared, text = json.loads((tmp_path / PROTOCOL).read_bytes()), " ".join(pages(tmp_path / REPORT))
    ruled_in = [ending for ending in shared["endings"] if ending["verdict"] == "rule in"]
    flagged, *others = ruled_in
    assert sum(ending["patients"] for ending in ruled_in) == sum(shared["held_out"]["counts"][2])
    assert flagged["step"] == -1 and flagged["risk"] in [ending["risk"] for ending in others]
    counts = pd.read_csv(tmp_path / "layers.csv")[["ruled_out", "deferred", "ruled_in"]]
    assert counts.sum(axis=1).tolist() == [len(frame), *counts.deferred[:-1]]
    assert any(0 < count < 5 for layer in analysis.layering.layers for count in (layer.ruled_in, layer.ruled_out))
    given = [*counts.to_numpy().ravel(), *(ending["patients"] for ending in shared["endings"])]
    assert not [count for count in given if 0 < count < 5]
    assert all(test["patients"] % 5 == 0 for test in shared["baseline"]["tests"])
    assert f" {len(frame) - 2} patients" not in text and "Missed cases by outcome" not in text


def test_the_few_whom_a_condition_leaves_out_cannot_be_counted(tmp_path):
    frame = random_patients(0, 153).assign(age=[15, 16, *[40, 50, 60] * 50, 70])
    write_pack(analyse(table_of(frame), study_of(folds=0, only_if="age >= 18")), tmp_path)
    text = " ".join(pages(tmp_path / REPORT))
    assert "Rows in the file 152 to 155 Not eligible under 5 Patients analysed 151" in text
    assert "2 rows" not in text


def test_a_long_list_of_values_is_not_printed(tmp_path):
    surgeons = np.repeat([f"Surgeon {letter}." for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"], 6)
    table = table_of(
        {"by": surgeons, "age": np.arange(156) % 50, "sick": np.where(surgeons < "Surgeon K", "yes", "no")}
    )
    analysis = analyse(table, study_of(folds=0, method="tree", confirmed=("by",)))
    write_pack(analysis, tmp_path)
    text = " ".join(pages(tmp_path / REPORT) + pages(tmp_path / CARD))
    assert "by" in analysis.protocol.tests and "one of 16 values" in text and text.count("Surgeon") <= 1


def test_a_protocol_too_large_for_a_card_replaces_the_old_card_with_the_reason(tmp_path):
    _, analysis = heart()
    write_pack(analysis, tmp_path)
    write_pack(replace(analysis, study=replace(analysis.study, method="layers")), tmp_path)
    assert "does not fit on a bedside card" in pages(tmp_path / CARD)[0]


def test_the_hand_over_is_for_the_chosen_database_and_has_the_points_of_the_protocol_file(tmp_path):
    table, analysis = heart()
    write_pack(revise(analysis, table, Review(pick="card", sql_dialect="sqlserver")), tmp_path)
    assert "for SQL Server" in (tmp_path / "protocol.sql").read_text(encoding="utf-8")
    steps = json.loads((tmp_path / PROTOCOL).read_bytes())["protocol"]["steps"]
    points = pd.read_csv(tmp_path / "rules.csv").dropna(subset="points").groupby("when").points.agg(set)
    assert steps and points.to_dict() == {f"step {at}": set(step["points"][:-1]) for at, step in enumerate(steps, 1)}
