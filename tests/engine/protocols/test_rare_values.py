"""A value that few patients share stays out of a protocol, which leaves the computer."""

import pytest

from engine.cohort.build import build_cohort
from engine.model.protocol import Bands, Step
from engine.model.table import ColumnChoice, ReadOptions
from engine.protocols.assembly import assemble, obey
from engine.reading.table import read_table
from tests.kit import source_of, study_of

BANDS = Bands(groups=(("clear",), ("rare",), ("dark", "five")))


def kept(method="tree", common=30, order=(), ids=None, **choices):
    scans = ["clear", "dark"] * common + ["five"] * 5 + ["rare"] * 4
    content = {"scan": scans, "sick": [("no", "yes")[row % 2] for row in range(len(scans))]}
    content |= {"patient_id": [f"p{ids(row, scan)}" for row, scan in enumerate(scans)]} if ids else {}
    table = read_table(source_of(content), ReadOptions(columns=(ColumnChoice("scan", order=order),)))
    cohort = build_cohort(table, study_of(folds=0, patient_id="patient_id" if ids else "", **choices))
    steps = [Step("scan", BANDS, ("rule out", "rule out", "rule in", "refer"))]
    return obey(assemble(method, steps, 0, cohort), cohort)


def test_a_rare_value_counts_as_missing_and_the_other_bands_keep_their_routes():
    protocol = kept()
    assert protocol.steps == (
        Step("scan", Bands(groups=(("clear",), ("dark", "five"))), ("rule out", "rule in", "refer")),
    )
    assert "rare" not in repr(protocol)


def test_one_patients_many_rows_count_once():
    assert "five" not in repr(kept(ids=lambda row, scan: "same" if scan == "five" else row))


@pytest.mark.parametrize(
    "choices",
    [
        {"method": "edited"},
        {"never_rule_out_if": ('scan = "RARE"',)},
        {"order": ("clear", "rare", "dark", "five")},
        {"common": 10},
    ],
)
def test_it_stays_if_it_was_typed_is_a_grade_or_the_cohort_is_tiny(choices):
    assert kept(**choices).steps[0].bands == BANDS
