"""Doubtful input is read safely, or asked about."""

from dataclasses import replace

import numpy as np
import pytest

import engine
from engine.analysis.run import analyse, check_choice
from engine.cohort.build import build_cohort
from engine.cohort.new_patients import typed_patient
from engine.cohort.roles import propose_positive
from engine.model.costs import Costs
from engine.model.messages import Notice, OpenQuestions, group_questions
from engine.model.study import PracticeColumn, Review, Study
from engine.model.tariff import Price
from engine.presentation.evidence.methods import answers_grid
from engine.presentation.notices import merge_notices
from engine.presentation.notices.fixes import with_answers
from tests.engine.reading.samples import by_code, read, refusal

COUNT = 240
STUDY = Study(outcome="dx", positive=("MI",), costs=Costs(100, 500), folds=0, method="card")
ILL = np.arange(COUNT) % 10 < 3
PERSON = np.random.default_rng(1).permutation(COUNT) // 6


def draw(seed=0):
    return np.random.default_rng(seed)


def rows_of(**columns):
    troponin = draw().lognormal(2 + 1.5 * ILL, 0.8).round(1)
    columns = {"troponin": troponin, "dx": np.where(ILL, "MI", "no"), **columns}
    return [list(columns), *zip(*columns.values(), strict=True)]


def ward(**columns):
    return read(rows_of(**columns))


def doubted(code, study=STUDY, **columns):
    return [notice for notice in build_cohort(ward(**columns), study).notices if notice.code == code]


def asked(table, study=STUDY):
    with pytest.raises(OpenQuestions) as caught:
        analyse(table, study)
    return caught.value.questions


def by_person(values):
    return np.array(values)[PERSON]


@pytest.mark.parametrize(
    "ids",
    [
        [
            f"{first} {last}"
            for first in ("Ann", "Éva", "Jo", "Li", "Max")
            for last in ["Ek", "Ito", "Kay", "Lund", "Moe", "Ng", "Orr", "Paz"]
        ],
        [f"{number:08x}" for number in draw().integers(2**32, size=40)],
        ["".join(letters) for letters in draw().choice(list("王李张刘陈杨黄赵"), (40, 5))],
        draw().integers(10**9, 5 * 10**9, 40),
        draw().integers(10_000, 99_999, 40),
        draw().choice(np.arange(1000, 9999), 40, replace=False),
        range(5001, 5041),
        range(1, 41),
        2024 + np.arange(1, 41) / 1000,
        draw(3).integers(100_000, 999_999, 40) / 100,
    ],
)
def test_a_column_shaped_like_an_id_is_no_test_and_keeps_a_patient_together(ids):
    cohort = build_cohort(ward(Kunde=by_person(ids), age=by_person(draw().integers(20, 90, 40))), STUDY)
    assert list(cohort.columns) == ["troponin", "age"] and cohort.people[0] == 40


@pytest.mark.parametrize(
    "results",
    [
        draw().integers(1, 41, COUNT),
        draw().choice([f"{part} Pain" for part in ("Chest", "Back", "Arm", "Leg", "Jaw", "Hip", "Eye", "Ear")], COUNT),
        draw().integers(1950, 1980, COUNT),
        draw().integers(1003, 1031, COUNT) / 1000,
        draw().uniform(0, 30, COUNT).round(1),
        draw().integers(150, 450, COUNT) * 1000,
        draw().normal(250_000, 50_000, COUNT).round(),
        [f"kind {chr(97 + min(rank, 25))}" for rank in draw().zipf(1.5, COUNT)],
    ],
)
def test_results_with_many_values_stay_tests(results):
    cohort = build_cohort(ward(x=results), STUDY)
    assert "x" in cohort.columns and cohort.person is None


def test_visits_that_are_numbered_after_the_point_are_one_patients():
    visits = PERSON + 1 + np.array([np.sum(PERSON[:at] == PERSON[at]) + 1 for at in range(COUNT)]) / 10
    for name in ("Kunde", "patient id"):
        cohort = build_cohort(ward(**{name: visits}, age=by_person(draw().integers(20, 90, 40))), STUDY)
        assert list(cohort.columns) == ["troponin", "age"] and cohort.people[0] == 40


@pytest.mark.parametrize("ids", [range(1, 11), draw().integers(10_000, 99_999, 10), [*"QWERTZ"]])
def test_the_ids_of_a_few_patients_are_no_test_but_their_heights_are(ids):
    person = PERSON % len(ids)
    ages, heights = np.array([[34, 71, 58, 23, 66, 49, 87, 41, 62, 77], draw(2).integers(150, 199, 10)])[:, person]
    cohort = build_cohort(ward(Kunde=np.array(ids)[person], age=ages, height=heights), STUDY)
    assert list(cohort.columns) == ["troponin", "age", "height"]


@pytest.mark.parametrize(("words", "code"), [(("MI", "no"), "9"), (("MI", "type 2 injury"), "88")])
def test_a_code_among_outcome_words_is_no_outcome(words, code):
    outcomes = np.where(np.arange(COUNT) < 7, code, np.where(ILL, *words))
    assert len(build_cohort(ward(dx=outcomes), STUDY)) == COUNT - 7


def with_text(text, count):
    """The highest troponins are given as this text."""
    results = draw().lognormal(2 + 1.5 * ILL, 0.8).round(1)
    return ward(troponin=np.where(results >= np.sort(results)[-count], text, results.astype(str)))


@pytest.mark.parametrize("text", ["HIGH", ">range", "5-Mar", "100-200"])
def test_results_that_cannot_be_read_are_asked_about_if_the_protocol_reads_their_test(text):
    (question,) = asked(table := with_text(text, 12))
    assert (question.code, question.column) == ("unread_results", "troponin")
    assert analyse(table, with_answers(STUDY, question.answers[1:])).cohort.columns["troponin"].missing == 12


@pytest.mark.parametrize(("text", "count"), [("haemolysed", 12), ("sample lost", 12), ("HIGH", 2)])
def test_a_remark_or_a_slip_among_numbers_is_missing_without_a_question(text, count):
    assert analyse(with_text(text, count), STUDY).cohort.columns["troponin"].missing == count


def test_the_names_of_staff_are_no_test_and_join_no_rows():
    cohort = build_cohort(ward(Doctor=[f"Ann Mc{chr(65 + n % 12)}ee" for n in range(COUNT)]), STUDY)
    assert list(cohort.columns) == ["troponin"] and cohort.person is None


def test_identical_rows_are_one_patient_unless_chance_explains_them():
    results = {name: by_person(draw(seed).normal(50, 10, 40).round(1)) for seed, name in enumerate(("troponin", "a"))}
    assert build_cohort(ward(**results), STUDY).people[0] == 40
    assert build_cohort(ward(**results, row_id=range(COUNT)), STUDY).people[0] == 40
    assert build_cohort(ward(**results), replace(STUDY, patient_id="")).person is None
    signs = {f"sign {seed}": draw(seed).random(COUNT) < 0.1 + 0.6 * ILL for seed in range(8)}
    assert build_cohort(ward(troponin=draw().integers(3, size=COUNT), **signs), STUDY).person is None


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Race", "123"),
        ("Familienstand", "123"),
        ("民族", "123"),
        ("CITY", "123"),
        ("x", ("married", "single", "widowed")),
    ],
)
def test_a_personal_matter_is_no_test_until_it_is_confirmed(name, values):
    table = ward(**{name: draw().choice(list(values), COUNT)})
    assert name not in build_cohort(table, STUDY).columns
    assert not ward(**{"RACE score": draw().integers(9, size=COUNT)}).column("RACE score").not_a_test
    assert name in build_cohort(table, replace(STUDY, confirmed=(name,))).columns


@pytest.mark.parametrize(
    "word", ["Pending", "lost to follow-up", "result awaited", "unbekannt", "perdu de vue", "失访"]
)
def test_an_outcome_that_is_not_known_is_none(word):
    table = ward(dx=["MI", "no", "fever of unknown origin", word] * 60)
    assert len(build_cohort(table, STUDY)) == 180
    assert len(build_cohort(table, replace(STUDY, confirmed=("dx",)))) == 240
    assert word not in propose_positive(table.column("dx"))


def test_a_sentinel_is_missing_for_past_and_new_patients_unless_confirmed(tmp_path):
    troponin = np.where(np.arange(COUNT) % 17, draw().lognormal(2 + 1.5 * ILL, 0.8).round(1), -99)
    past, new = tmp_path / "past.csv", tmp_path / "new.csv"
    past.write_text("\n".join(",".join(map(str, row)) for row in rows_of(troponin=troponin)))
    new.write_text("id,troponin\na,-99\nb,3\n")
    data = engine.read(past)
    engine.save_protocol(engine.analyse(data, STUDY), tmp_path / "p.json")
    decisions = engine.apply(engine.load_protocol(tmp_path / "p.json"), new)
    assert [patient["decision"] for patient in decisions] == ["order", "rule out"]
    kept = build_cohort(data.table, replace(STUDY, confirmed=("troponin",))).columns["troponin"]
    assert (kept.range[0], kept.missing, kept.missing_codes) == (-99, 0, ())


def test_a_new_patients_sentinel_is_missing_though_no_past_patient_had_it():
    cohort = build_cohort(ward(sbp=draw().normal(130, 15, COUNT).round()), STUDY)
    for typed, blanks in (("-99", [True, True]), ("999", [False, True]), ("99", [False, False])):
        patient = typed_patient(cohort.measures(cohort.columns), dict.fromkeys(cohort.columns, typed))
        assert [patient.blank[name][0] for name in ("troponin", "sbp")] == blanks


def test_a_sentinel_among_words_is_no_category():
    table = ward(smoker=["yes", "-99", "no"] * 80)
    assert (set(table.column("smoker").levels), table.column("smoker").missing) == ({"yes", "no"}, 80)
    kept = build_cohort(table, replace(STUDY, confirmed=("smoker",))).columns["smoker"]
    assert (list(map(kept.label, kept.values[:3])), kept.missing_codes) == (["yes", "-99", "no"], ())


@pytest.mark.parametrize(
    ("name", "among_ill", "among_well", "reason"),
    [
        ("flag", 1, 0, "values"),
        ("flag", 0.7, 0, "only_cases"),
        ("stent", 0.7, 0.1, "name"),
        ("aspirin_at_discharge", 0.5, 0.4, "name"),
        ("Entlassungsart", 0.5, 0.4, "name"),
        ("prior stent", 0.7, 0.1, None),
        ("thyroid_surgery", 0.2, 0.1, None),
        ("vaginal discharge", 0.4, 0.2, None),
        ("rapid test", 0.93, 0.05, None),
    ],
)
def test_a_column_from_after_the_diagnosis_is_doubted_by_its_values_or_its_name(name, among_ill, among_well, reason):
    marks = (draw(2).random(COUNT) < np.where(ILL, among_ill, among_well)).astype(int)
    assert [notice.values["reason"] for notice in doubted("leak", **{name: marks})] == [reason] * bool(reason)


def test_a_strong_honest_measurement_is_not_doubted():
    assert not any(doubted("leak", x=draw(seed).normal(3.6 * ILL).round(2)) for seed in range(10))


@pytest.mark.parametrize(
    ("name", "results", "slip", "is_odd"),
    [
        ("cycle", draw().choice([2, 4], COUNT), 5, True),
        ("Puls", draw().normal(75, 8, COUNT).round(), 13, True),
        ("x", draw().normal(37, 0.6, COUNT).round(1), 372, True),
        ("x", draw().normal(110, 20, COUNT).round(), 0, True),
        ("Glucose (mg/dL)", draw().lognormal(4.8, 0.5, COUNT).round(), 0, True),
        ("CRP", draw().lognormal(3, 1, COUNT).round(), 0, False),
        ("CRP", draw().lognormal(3, 1, COUNT).round(), 1500, False),
        ("vessels", draw().choice(3, COUNT, p=(0.8, 0.17, 0.03)), 3, False),
    ],
)
def test_a_slip_is_told_from_an_extreme_result(name, results, slip, is_odd):
    found = doubted("odd_values", **{name: [slip, *results[1:]]})
    assert [notice.cells for notice in found] == [(str(slip),)] * is_odd


def test_all_questions_come_at_once_and_their_answers_are_listed():
    pulse, today = draw().normal(70 + 25 * ILL, 9).round(), ["admit", "home", "home", "moved"] * 60
    rows = rows_of(pulse=[13, *pulse[1:]], drug=ILL.astype(int), died=draw().integers(2, size=COUNT), today=today)
    study = replace(STUDY, review=Review(practice_column=PracticeColumn("today", ("admit",))))
    questions = asked(read(rows), study)
    listed = [[question.answers[0].values[-1] for question in group] for group in group_questions(questions)]
    assert listed == [["drug", "died"], ["home", "moved"], ["13"]]
    study = with_answers(study, [question.answers[question.column == "died"] for question in questions])
    analysis = analyse(read(rows, columns=study.reading.columns), study)
    assert list(analysis.cohort.columns) == ["troponin", "pulse", "died"] and analysis.cohort.columns["pulse"].missing
    answers = " ".join(" ".join(row) for row in answers_grid(analysis)[0].rows)
    assert all(word in answers for word in ("drug", "died", "pulse", "home")) and "13" not in answers


@pytest.mark.parametrize(("word", "suggested"), [("ND", "--missing-code"), ("undetectable", "--confirm")])
def test_a_word_that_may_mean_not_detected_is_asked_about(word, suggested):
    table = ward(troponin=[word, *draw().lognormal(2 + 1.5 * ILL, 0.8).round(1)[1:]])
    assert [question.answers[0].flag for question in asked(table)] == [suggested]
    test = build_cohort(table, replace(STUDY, confirmed=("troponin",))).columns["troponin"]
    assert (test.values[0], test.replacements) == (0, ((word, "0"),))


def test_a_slip_in_a_test_that_the_protocol_does_not_read_asks_nothing():
    table = ward(pulse=[13, *draw(5).normal(75, 8, COUNT - 1).round()])
    analysis = analyse(table, replace(STUDY, max_tests=1))
    assert analysis.protocol.tests == ("troponin",) and by_code(analysis.cohort)["odd_values"].severity == "info"


def test_a_layer_that_is_picked_after_the_run_is_asked_about_its_slips():
    table = ward(pulse=[13, *draw(5).normal(75, 8, COUNT - 1).round()])
    analysis = analyse(
        table,
        replace(
            STUDY,
            prices=(Price("troponin", 1), Price("pulse", 900)),
            costs=Costs(100, 500, defer_positive=60, defer_negative=30),
        ),
    )
    check_choice(analysis, Review(patients_per_year=100))
    with pytest.raises(OpenQuestions, match="pulse"):
        check_choice(analysis, Review(layer=2))


def test_a_patient_with_no_decision_is_left_out_of_both_sides_of_the_comparison():
    today = np.where(ILL, "admit", "home").astype(object)
    today[:100:10], today[1:100:10] = "", "not recorded"
    review = Review(practice_column=PracticeColumn("today", ("admit",)), prevalence=0.1, subgroup="troponin")
    analysis = analyse(ward(today=today), replace(STUDY, review=review))
    ours, theirs = analysis.compared, analysis.metrics(analysis.comparator)
    assert (theirs.patients, theirs.missed, ours.patients, analysis.recommended.metrics.patients) == (220, 0, 220, 240)
    assert analysis.reviewed.differences["current_practice"].cost.value == pytest.approx(ours.cost.value)


def test_notices_are_merged_with_their_kin_and_the_gravest_come_first():
    blanks = [Notice("missing", "info", column=f"test {n}", count=n + 1) for n in range(40)]
    codes = (
        "bounds",
        "unit",
        "lab_flags",
        "replaced",
        "declared_missing",
        "split",
        "value_labels",
        "sentinel",
        "durations",
    )
    others = [Notice(code, "info", column="x", count=1) for code in codes]
    groups = merge_notices([*blanks, *others, Notice("no_prices", "warning"), Notice("leak", "warning", column="y")])
    assert [group.code for group in groups[:4]] == ["leak", "no_prices", "sentinel", "missing"] and len(groups) == 10
    assert sum(len(group.notices) for group in groups) == 51 and "“test 1” (2)" in groups[3].summary


@pytest.mark.parametrize("numbers", [range(100_000, 999_999), range(1000, 2400)])
def test_numbers_that_are_issued_once_are_no_test(numbers):
    assert ward(ref=draw().choice(numbers, COUNT, replace=False)).column("ref").not_a_test == "id"


def test_large_measurements_that_seldom_recur_stay_tests():
    table = ward(platelets=draw().normal(250_000, 40_000, COUNT).round(), grams=draw().normal(3300, 450, COUNT).round())
    assert not table.column("platelets").not_a_test and not table.column("grams").not_a_test


def test_a_few_patients_show_by_each_having_one_age():
    labels = np.array(["Ek", "Ito", "Khan", "Novak", "Olsen", "Patel", "Rossi", "Silva", "Wu", "Yang"])[PERSON % 10]
    ages = np.array([61, 34, 78, 52, 47, 83, 29, 66, 71, 58])[PERSON % 10]
    assert len(np.unique(build_cohort(ward(who=labels, age=ages), STUDY).person)) == 10
    assert not ward(ecg=labels, code=(PERSON % 10 * 7) % 10).column("ecg").not_a_test


@pytest.mark.parametrize(("word", "patients"), [("possible MI", 200), ("MI?", 200), ("possible reflux", COUNT)])
def test_an_outcome_that_is_only_suspected_is_no_negative(word, patients):
    outcomes = np.where(np.arange(COUNT) % 6 == 0, word, np.where(ILL, "MI", "no"))
    assert len(build_cohort(ward(dx=outcomes), STUDY)) == patients


def test_neg_among_numbers_is_asked_about_and_then_zero():
    table = ward(
        troponin=np.where(~ILL & (PERSON < 9), "NEG", draw().lognormal(2 + 1.5 * ILL, 0.8).round(1).astype(str))
    )
    (question,) = asked(table)
    assert np.nanmin(build_cohort(table, with_answers(STUDY, question.answers[:1])).tests[0].values) == 0


def test_a_past_patients_row_that_lacks_a_cell_is_refused_unless_it_is_the_last():
    def lacking(place):
        rows = [
            list(row) for row in rows_of(pulse=draw().integers(50, 130, COUNT), ph=draw().integers(68, 76, COUNT) / 10)
        ]
        del rows[9][place]
        return rows

    assert "row 10 has fewer cells" in str(refusal(lacking(2)))
    assert read(lacking(3)).column("ph").missing == 1
