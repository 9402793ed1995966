from dataclasses import replace

from engine.cohort.build import build_cohort
from engine.model.study import Study
from engine.model.tariff import Price
from tests.engine.reading.samples import read

TABLE = read([["BP", "age", "dx"], *([f"{110 + 7 * n}/{70 + n}", 40 + n % 3, n % 2] for n in range(10))])
STUDY = Study(outcome="dx", positive=("1",), prices=(Price("bp", 3), Price("age", 0)))


def test_a_blood_pressure_is_paid_for_once():
    cohort = build_cohort(TABLE, STUDY)
    assert [test.name for test in cohort.tests] == ["BP systolic", "BP diastolic", "age"]
    assert cohort.tariff.total(["BP diastolic"]) == cohort.tariff.total(["BP systolic", "BP diastolic"]) == 3


def test_ignoring_a_blood_pressure_ignores_both_numbers():
    assert [test.name for test in build_cohort(TABLE, replace(STUDY, ignore=("BP",))).tests] == ["age"]
