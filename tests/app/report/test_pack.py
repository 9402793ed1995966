from dataclasses import replace

import pytest
from pypdf import PdfReader

from app.report.pack import CARD, REPORT, pack_names, write_pack
from engine.analysis.review import revise
from engine.analysis.run import analyse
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


def test_a_chain_of_twenty_steps_leaves_the_figures_on_page_one(tmp_path):
    table, analysis = heart()
    onward = [*range(1, 20), "refer"]
    steps = [Step("chol", Bands((130 + n, 400 - n)), ("rule out", on, "rule in", on)) for n, on in enumerate(onward)]
    write_pack(revise(analysis, table, Review(edited=assemble("edited", steps, 0, analysis.cohort))), tmp_path)
    first, second, *rest = pages(tmp_path / REPORT)
    assert "Per 1,000 patients" in first and "20. chol" in second and "Signature" in second
    assert "recommend" not in " ".join([first, second, *rest, *pages(tmp_path / CARD)]).lower()
    assert len(pages(tmp_path / CARD)) == 1


def test_no_patients_cell_is_printed(tmp_path):
    frame = random_patients(0).astype(object)
    frame.loc[3, "marker"] = "ask Mrs Hidden"
    frame["patient_id"] = [f"HOSP{row:04}" for row in range(len(frame))]
    analysis = analyse(table_of(frame), study_of(prices=RANDOM_PRICES, folds=0))
    assert any("Hidden" in message(notice) for notice in analysis.all_notices)
    write_pack(analysis, tmp_path)
    text = " ".join(pages(tmp_path / REPORT) + pages(tmp_path / CARD))
    assert "Hidden" not in text and "HOSP" not in text


def test_a_protocol_too_large_for_a_card_replaces_the_old_card_with_the_reason(tmp_path):
    _, analysis = heart()
    write_pack(analysis, tmp_path)
    write_pack(replace(analysis, study=replace(analysis.study, method="layers")), tmp_path)
    assert "does not fit on a bedside card" in pages(tmp_path / CARD)[0]
