from dataclasses import replace

import numpy as np
import pytest

from engine.cohort import roles
from engine.cohort.build import build_cohort, study_notices
from engine.cohort.outcome import outcome_counts, outcome_flags
from engine.model.messages import InputError, Notice
from engine.model.study import Derived, PracticeColumn, Review, Study
from engine.model.tariff import Price, Rules
from tests.engine.reading.samples import by_code, read, read_cells

COUNT = 60
ILL = [n % 3 == 0 for n in range(COUNT)]
STUDY = Study(outcome=" OUTCOME", positive=("ILL",))
PRICES = (Price("AGE ", 1), Price("tsh", 5, "Blood", 3))


def ward(**columns):
    random = np.random.default_rng(0)
    columns = {
        "age": random.integers(20, 90, COUNT),
        "tsh": random.lognormal(size=COUNT).round(2),
        "outcome": ["ill" if ill else "well" for ill in ILL],
        **columns,
    }
    return read([list(columns), *zip(*columns.values(), strict=True)])


def test_rows_without_an_outcome_are_left_out_and_counted():
    cohort = build_cohort(ward(outcome=["", "NA", "-", *(["ill", "well", "well"] * 19)]), STUDY)
    assert (len(cohort), cohort.positives, cohort.rows[0], len(cohort.tests[0].values)) == (57, 19, 5, 57)
    assert cohort.flow == (("Rows in the file", 60), ("No outcome", 3), ("Patients analysed", 57))
    assert by_code(cohort)["no_outcome"].rows == (2, 3, 4)


def test_no_column_is_copied_when_no_row_is_dropped():
    table = ward()
    assert [id(test.values) for test in build_cohort(table, STUDY).tests] == [id(c.values) for c in table.columns[:2]]


def test_several_values_can_be_positive():
    table = ward(outcome=[0, 1, 2] * 20)
    assert outcome_counts(table.column("outcome")) == (("0", 20), ("1", 20), ("2", 20))
    assert build_cohort(table, replace(STUDY, positive=("1.0", "2"))).positives == 40
    assert by_code(build_cohort(table, replace(STUDY, positive=("2",))))["several_negatives"].cells == ("0", "1")


def test_a_positive_value_that_does_not_occur_lists_those_that_do():
    with pytest.raises(InputError, match="“ill”, “well”"):
        outcome_flags(ward().column("outcome"), ["sick"])


@pytest.mark.parametrize(
    ("cells", "positive"),
    [
        ([1, 1, 0], ("1",)),
        (["Yes", "Yes", "No"], ("Yes",)),
        (["noAppendicitis", "appendicitis", "appendicitis"], ("appendicitis",)),
        (["+", "+", "-"], ("+",)),
        (["donor", "donor", "hepatitis"], ("hepatitis",)),
        (["a", "b"], ("a",)),
        (["a", "b", "c"], ()),
    ],
)
def test_the_proposed_positive_value_ignores_row_order(cells, positive):
    assert {roles.propose_positive(read_cells(order)[0]) for order in (cells, cells[::-1])} == {positive}


def test_the_proposed_outcome():
    assert roles.propose_outcome(ward(smoker=[0, 1] * 30)) == "outcome"
    assert roles.propose_outcome(read("a,b\n1,2\n3,4\n5,6\n")) == ""
    table = read("smoker,Gout (Y/N),age\n0,1,40\n1,0,50\n1,1,60\n")
    assert [roles.propose_outcome(replace(table, name=name)) for name in ("gout_2024.csv", "go.csv")] == [
        "Gout (Y/N)",
        "",
    ]


def test_ids_dates_text_and_constants_are_not_tests_unless_priced_or_included():
    table = ward(
        serial=range(1, 61),
        SUBJECT_ID=range(7, 6000, 100),
        seen=[f"2024-01-{n % 28 + 1:02}" for n in range(COUNT)],
        test_date=[20240101 + n % 9 for n in range(COUNT)],
        note=[f"seen by doctor {n}" for n in range(COUNT)],
        site=["north"] * COUNT,
    )
    cohort = build_cohort(table, STUDY)
    assert list(cohort.columns) == ["age", "tsh"]
    assert sum(notice.code == "not_a_test" for notice in cohort.notices) == 6
    study = replace(STUDY, prices=(*PRICES, Price("Site", 0)), ignore=("Age",))
    assert list(build_cohort(table, study).columns) == ["tsh", "site"]
    assert build_cohort(table, replace(STUDY, include=("note",))).columns["note"].kind == "category"


def test_columns_with_another_role_are_not_tests():
    study = replace(STUDY, date_column="year", review=Review(practice_column=PracticeColumn("sent", ("1",))))
    assert list(build_cohort(ward(year=[2020, 2021] * 30, sent=[0, 1] * 30), study).columns) == ["age", "tsh"]


def test_a_patients_rows_share_a_person_and_blank_ids_do_not():
    table = ward(patient_id=["007", "7", "007", "", "", *range(100, 155)])
    person = build_cohort(table, STUDY).person
    assert person[0] == person[2] and len(set(person)) == 59
    assert build_cohort(table, replace(STUDY, patient_id="")).person is None


@pytest.mark.parametrize(
    "column",
    [
        {"hospital_id": list(range(12)) * 5},
        {"pressure": [f"{100 + n % 58}/80" for n in range(COUNT)]},
        {"PT": list(range(10, 30)) * 3},
        {"doctor_id": list(range(30)) * 2},
        {"patient_id": [0] * 30 + list(range(1, 31))},
    ],
)
def test_different_patients_are_not_lumped_together(column):
    assert roles.patient_id_column(ward(**column), STUDY) is None


def test_columns_that_give_the_outcome_away_are_flagged():
    table = ward(
        drug=["yes" if ill else "no" for ill in ILL],
        dose=[n + 100.5 * ill for n, ill in enumerate(ILL)],
        scan=[n % 7 if ill or n > 50 else "" for n, ill in enumerate(ILL)],
    )
    flagged = {(n.code, n.column) for n in study_notices(table, STUDY) if n.severity == "warning" and n.column}
    assert flagged == {("leak", "drug"), ("leak", "dose")}
    unavailable = build_cohort(table, replace(STUDY, past_blanks="unavailable", ignore=("drug", "dose")))
    assert (by_code(unavailable)["leak"].column, by_code(unavailable)["leak"].values["reason"]) == ("scan", "blanks")


def test_the_marks_of_a_leaking_class_are_flagged_too():
    table = ward(kind=list(range(6)) * 10, is_four=[0, 0, 0, 0, 1, 0] * 10)
    assert [n.column for n in build_cohort(table, STUDY).notices if n.code == "leak"] == ["kind", "is_four"]


def test_the_tariff_uses_the_cohorts_names():
    study = replace(
        STUDY,
        prices=(Price("TSH", 5, "Blood", 3), Price(" t4", 7, "blood ", 4)),
        derived=(Derived("ratio", "TSH / t4"),),
        rules=Rules(known=("AGE",), after=(("t4", "Tsh"),)),
    )
    cohort = build_cohort(ward(T4=[9, 12, 15, 11] * 15), study)
    assert cohort.tariff.orders(["age", "ratio"]) == ("age", "tsh", "T4")
    assert cohort.tariff.total(["age", "ratio"]) == 9
    assert "no_prices" not in by_code(cohort) and "no_prices" in by_code(build_cohort(ward(), STUDY))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"outcome": "outcom"}, "Did you mean “outcome”"),
        ({"outcome": ""}, "Choose the column"),
        ({"positive": ()}, "“ill”, “well”"),
        ({"positive": ("ill", "well")}, "60 positive and 0 negative patients: only one class"),
        ({"folds": 21}, "20 positive and 40 negative patients: too few"),
        ({"ignore": ("agee",)}, "Did you mean “age”"),
        ({"ignore": ("age", "tsh")}, "no column left"),
        ({"prices": (PRICES[0], Price("thsh", 1))}, "Did you mean “tsh”"),
        ({"prices": PRICES[:1]}, "no price for “tsh”"),
        ({"prices": (*PRICES, Price("age", 2))}, "priced twice"),
        ({"prices": (PRICES[0], Price("tsh", -1))}, "negative"),
        ({"rules": Rules(after=(("age", "tsh"), ("tsh", "age")))}, "circle"),
        ({"rules": Rules(after=(("age", "twice"),)), "derived": (Derived("twice", "2 * age"),)}, "circle"),
        ({"rules": Rules(first=("age",)), "ignore": ("age",)}, "not among the tests"),
        ({"derived": (Derived("AGE", "tsh"),)}, "already a column"),
        ({"derived": (Derived("twice", "2 * age"),), "ignore": ("age",)}, "not a test"),
    ],
)
def test_an_impossible_study_gets_a_message_but_the_loader_gets_its_notices(changes, message):
    table, study = replace(ward(), notices=(Notice("row_names", "warning"),)), replace(STUDY, **changes)
    with pytest.raises(InputError, match=message):
        build_cohort(table, study)
    assert table.notices[0] in study_notices(table, study)


def test_mixed_units_stop_the_run_until_they_are_settled():
    table = ward(glucose=["5 mmol/L", "94 mg/dL"] * 30)
    with pytest.raises(InputError, match=r"glucose.*mixed units") as caught:
        build_cohort(table, STUDY)
    assert caught.value.flag == "--ignore"
    assert "mixed_units" not in by_code(build_cohort(table, replace(STUDY, ignore=("glucose",))))


@pytest.mark.parametrize(
    ("name", "form"),
    [
        *((name, "{}") for name in ("case_id", "Fallnummer", "N° patient", "病历号")),
        *((name, "Lee {}") for name in ("Name", "Nom", "姓名")),
        ("anything", "HX-{:04}"),
    ],
)
def test_repeated_names_and_case_numbers_keep_a_patient_together_and_are_no_tests(name, form):
    cohort = build_cohort(ward(sample_id=range(COUNT), **{name: [form.format(n // 3) for n in range(COUNT)]}), STUDY)
    assert list(cohort.columns) == ["age", "tsh"]
    assert np.bincount(cohort.person).tolist() == [3] * 20


def test_a_bare_id_with_many_rows_for_each_patient():
    table = read([["id", "tsh"], *([n // 6, n % 7] for n in range(240))])
    assert roles.patient_id_column(table, Study()).name == "id"


def test_names_that_never_repeat_stay_out_of_the_exports():
    names = [f"Lee {n}" for n in range(COUNT)]
    assert roles.patient_id_column(ward(name=names), STUDY) is None
    assert roles.patient_id_column(ward(name=names, sample_id=range(COUNT)), STUDY).name == "sample_id"
