import pytest

from engine.cohort.new_patients import read_new_patients
from tests.engine.reading.samples import read, read_cells, source, values


def applied(column, *cells):
    patients = read_new_patients(source([["id", column.name], *enumerate(cells)]), [column.measure])
    return values(patients.columns[column.name])


@pytest.mark.parametrize(
    "levels",
    [
        "0-2|3-5|10-15|>100|TNTC",
        "nil|0-2 /HPF|5-10/hpf|>50 /HPF",
        "0|1|2-4|10 to 20",
        "<40|40–59|60+",
        "negative|<1:40|1:40|1:160|1:1280",
        "1/20|1/80|1/320",
        "very low|Low|medium|high|very high",
        "Critical low|Low|Normal|High|Critical high",
        "none|mild|moderate|severe",
        "unlikely|possible|probable",
        "no|yes",
        "-|trace|+|2+|+++",
        "I|II|III|IV",
    ],
)
def test_a_scale_is_ordered_whatever_the_order_of_rows(levels):
    levels = levels.split("|")
    column, _ = read_cells(sorted(levels * 3, reverse=True))
    assert (column.levels, column.ordered, column.not_a_test) == (tuple(levels), True, "")


@pytest.mark.parametrize("levels", ["normal|nonspecific|ischaemic", "1-2 days|3-4 weeks", "low|high|other"])
def test_what_is_on_no_one_scale_has_no_order(levels):
    assert not read_cells(levels.split("|") * 3)[0].ordered


def test_a_rare_remark_does_not_undo_a_scale():
    column, notices = read_cells([*["0-2", "3-5", "10-15"] * 4, "sample lost"])
    assert (column.levels, notices["stray_text"].cells) == (("0-2", "3-5", "10-15"), ("sample lost",))


def test_ranges_that_words_leave_unordered_get_a_warning():
    assert read_cells(["0-2", "5-10", "few"] * 2)[1]["ranges_as_labels"].cells == ("few",)


def test_telephone_numbers_are_no_ranges():
    assert read_cells([f"555-{1234 + 37 * n}" for n in range(30)])[0].not_a_test == "id"


def test_an_unseen_grade_is_placed_by_its_size_unless_it_is_too_wide():
    ranges = read_cells(["0-2", "3-5", "20-25", ">100"] * 2)[0]
    assert applied(ranges, "40-45", "4", "TNTC", "<50", "lost") == ["20-25", "3-5", ">100", None, None]
    titres = read_cells(["1:40", "1:80", "1:640"] * 2)[0]
    assert applied(titres, "1:1280", "1:20", "1:320", "negative") == ["1:640", "1:40", "1:640", "1:40"]


@pytest.mark.parametrize("made", ["2024-03-05", "5-Mar", "Oct-15", "01:40:00"])
def test_a_range_that_became_a_date_is_reported(made):
    assert read_cells(["0-2", made, made, made, "20-30"] * 2)[1]["turned_into_dates"].count == 6


def test_texts_are_listed_alike_whatever_the_order_of_rows():
    assert read_cells(["b", "c", "a"], kind="text")[0].levels == ("a", "b", "c")


def test_a_blood_pressure_is_two_numbers_in_new_patients_too():
    table = read("BP,dx\n120/80,0\n153 / 86 mmHg,1\n,0\n90/P,1\n101/70,0\n")
    whole, systolic, diastolic = table.columns[:3]
    assert (values(systolic), values(diastolic)) == ([120, 153, None, 90, 101], [80, 86, None, None, 70])
    assert (whole.not_a_test, systolic.not_a_test) == ("split", "")
    for cell, expected in (("200/110", 110), ("", None)):
        patients = read_new_patients(source(f"id,BP\n1,{cell}\n"), [diastolic.measure])
        assert values(patients.columns["BP diastolic"]) == [expected]


def test_a_score_out_of_thirty_is_no_pressure():
    assert len(read("mmse,dx\n28/30,0\n21/30,1\n").columns) == 2


@pytest.mark.parametrize("cell", ["7.1 (H)", "H 7.1", "7.1[L]", "↑7.1", "7.1 High", "(L) 7.1", "7.1 mmol/L H"])
def test_a_flag_is_taken_off_even_a_lone_result(cell):
    column, notices = read_cells([cell])
    assert values(column) == [7.1] and notices["lab_flags"].count == 1


@pytest.mark.parametrize(
    ("cell", "label"),
    [("0.3未満", "<0.3"), ("90+", "90"), ("90以上", "90"), ("less than 5", "<5"), ("Over 89", ">89")],
)
def test_a_limit_in_words(cell, label):
    column, notices = read_cells([cell, 1.5, 2.5])
    assert (column.label(column.values[0]), notices["bounds"].count) == (label, 1)


def test_durations_become_hours_but_times_of_day_do_not():
    column = read_cells(["26:30:00", "0:45", "1 day, 2:00:00"])[0]
    assert (values(column), column.unit, applied(column, "01:30")) == ([26.5, 0.75, 26], "h", [1.5])
    assert values(read_cells(["1:30", "2:15"], name="door to needle")[0]) == [1.5, 2.25]
    assert read_cells(["08:30", "14:15"], name="arrival")[0].kind != "number"
