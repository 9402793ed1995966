import numpy as np
import pytest

import engine
from engine.cohort.build import build_cohort
from engine.combining.export import Export
from engine.combining.layout import layout_notices
from engine.combining.proposals import propose
from engine.model.table import Source
from engine.reading.table import read_table
from tests.kit import EXAMPLES

TESTS = {"CRP": (8, "mg/L"), "Sodium": (138, "mmol/L"), "Ferritin": (900, "ug/L")}


def table_of(header, row, repeats):
    random = np.random.default_rng(0)
    rows = [row(patient, repeat, random) for patient in range(1001, 1041) for repeat in repeats]
    return read_table(Source("t.csv", "\n".join([header, *rows]).encode()))


def result(patient, test, random):
    return f"{patient},{test},{TESTS[test][0] * random.lognormal(0, 0.2):.1f},{TESTS[test][1]},{patient % 2}"


@pytest.mark.parametrize("header", ["MRN,Test,Result,Units,dx", "Fallnummer,Analyt,Wert,Einheit,Diagnose", "a,b,c,d,e"])
def test_a_row_for_each_result_is_recognised_whatever_the_names(header):
    (notice,) = layout_notices(table_of(header, result, TESTS))
    assert list(notice.values.values()) == header.split(",")[:3]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("patient_id,visit,troponin,dx", lambda p, at, r: f"{p},{at},{10**at * r.lognormal(0, 0.2):.1f},{p % 2}"),
        ("mrn,eye,result,dx", lambda p, at, r: f"{p},{'LRB'[at]},{r.normal(15, 3):.1f},{p % 2}"),
        (
            "mrn,test,result,pulse,sodium",
            lambda p, at, r: (
                f"{p},{['bike', 'treadmill', 'drug'][at]},{r.choice(['pos', 'neg'])},"
                f"{r.integers(50, 150)},{r.integers(125, 150)}"
            ),
        ),
        (
            "mrn,drug,dose,unit,crp,sodium",
            lambda p, at, r: (
                f"{p},{'xyz'[at]},{10**at * r.integers(5, 9)},{['mg', 'mL', 'IU'][at]},"
                f"{r.lognormal():.1f},{r.integers(125, 150)}"
            ),
        ),
    ],
)
def test_a_wide_table_with_repeated_patients_is_not(header, row):
    assert not layout_notices(table_of(header, row, range(3)))


def test_it_is_not_analysed_unless_its_column_of_tests_is_disowned():
    table = table_of("MRN,Test,Result,Units,dx", result, TESTS)
    question = {"outcome": "dx", "positive": ("1",), "costs": engine.Costs(1, 1), "method": "threshold", "folds": 0}
    with pytest.raises(engine.InputError, match='triwise combine --id "MRN" --test "Test" --value "Result"'):
        build_cohort(table, engine.Study(**question))
    assert len(build_cohort(table, engine.Study(**question, ignore=("test",)))) == 120


def test_the_proposal_for_the_example():
    exports, recipe = propose(Export(EXAMPLES / "export" / "results.csv"))
    found = recipe.id, recipe.patient, recipe.test, recipe.value, recipe.unit, recipe.time, recipe.reported
    assert found == ("visit_id", "patient_id", "test_code", "result", "unit", "collected", "reported")
    assert (exports.names, recipe.names.label, recipe.carried) == (exports.results, "test_name", ())
