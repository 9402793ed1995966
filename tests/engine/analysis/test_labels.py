from dataclasses import replace

from engine.analysis.review import revise
from engine.analysis.run import analyse
from engine.model.study import Label, Review
from engine.model.tariff import Price
from engine.presentation.answer.summary import headline
from engine.presentation.sections import PAGES
from tests.kit import random_patients, study_of, table_of

LABELS = {
    "COL_A": Label(" Troponin ", "ng/L", code="LAB-7"),
    "col_b": Label("CT", value_names=(("dark", "blocked"),)),
    "col_c": Label("Smoker", value_names=(("1", "smokes"),)),
}


def test_labels_reword_every_tab_change_no_rule_and_can_be_taken_away():
    frame = random_patients(1)
    table = table_of({"col_a": frame.marker, "col_b": frame.scan, "col_c": (frame.grade > 1) * 1, "sick": frame.sick})
    prices = tuple(Price(name, 0.1) for name in ("col_a", "col_b", "col_c"))
    plain = analyse(table, study_of(prices=prices, method="layers", folds=0))
    named = revise(plain, table, Review(labels=LABELS))
    troponin = named.protocol.measure("col_a")
    assert (troponin.title, troponin.unit, troponin.code) == ("Troponin", "ng/L", "LAB-7")
    assert dict(named.cohort.columns["col_c"].value_names) == {"0": "no", "1": "smokes"}
    assert named.protocol.identifier == plain.protocol.identifier
    shown = {page.key: repr(page.blocks(named)) for page in PAGES if page.blocks}
    del shown["methods"]  # that one is about the file
    assert [key for key, text in shown.items() if "col_" in text] == [] and "col_" not in headline(named)
    assert "blocked" in shown["answer"] and "dark" not in shown["answer"]
    assert revise(named, table, replace(named.study.review, labels={})).protocol.measures == plain.protocol.measures
