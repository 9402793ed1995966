import pytest

from engine.model.messages import InputError
from engine.presentation.notices import message, summary
from engine.reading.values.cells import parse_amount
from tests.engine.reading.samples import contents, read, read_cells, refusal, values

MEASURED = [52, 61, 48, 75, 66, 59, 70, 44, 57, 63, 55, 68]


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("0,027", 0.027),
        ("1.234,5", 1234.5),
        ("1,234.5", 1234.5),
        ("1,234,567", 1234567),
        ("1,23,456", 123456),
        ("1 234", 1234),
        ("1\u202f234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("12%", 12),
        ("−3", -3),
        ("１２．５", 12.5),
        ("$7.27", 7.27),
        ("1.234E-03", 0.001234),
        ("1,5e2", 150),
        (".5", 0.5),
        ("10⁹", 1e9),
        ("2.5×10³", 2500),
        ("5.2 H", 5.2),
        ('="12"', 12),
    ],
)
def test_ways_to_write_a_number(cell, number):
    assert values(read_cells([cell, 1, 2])[0]) == [number, 1, 2]


@pytest.mark.parametrize("cell", ["5²", "1.99.", "1 2", "5-10", "120/80", "12abc", "about 3", "inf", "1e999", "1_000"])
def test_a_stray_is_missing_and_quoted_with_its_row(cell):
    column, notices = read_cells([*MEASURED[:3], cell])
    stray = notices["stray_text"]
    assert values(column) == [*MEASURED[:3], None]
    assert (stray.severity, stray.rows, stray.cells) == ("warning", (5,), (cell,))
    assert cell in message(stray) and cell not in summary(stray)


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("x;y\n1,234;1\n2,5;2\n", 1.234),
        ("x;y\n1,234;1\n2.5;2\n", 1234),
        ("x;y\n1,234;0,5\n2;2\n", 1.234),
        ("x;y\n1.234;0,5\n2;2\n", 1234),
        ('x,y\n"1,234",0.5\n2,2\n', 1234),
        ("x,y\n1.234,1\n2,2\n", 1.234),
        ("x;y\n1,234;0.5\n2,5;2\n", 1.234),
    ],
)
def test_the_decimal_mark_follows_the_column_and_then_the_file(text, number):
    assert contents(read(text))["x"][0] == number


@pytest.mark.parametrize("text", ["x;y\n1,234;1\n2;2\n", 'x,y\n"1,234",1\n2,2\n', "x;y;z\n1,234;0,5;0.5\n2;2;2\n"])
def test_without_evidence_the_decimal_mark_is_asked_for(text):
    error = refusal(text)
    assert error.flag == "--decimal-mark" and "“1,234” in column “x”, row 2" in str(error)
    assert [contents(read(text, decimal_mark=mark))["x"][0] for mark in ".,"] == [1234, 1.234]


@pytest.mark.parametrize("unit", ["mmol/L", "×10⁹/L", "°C", "years", "widgets"])
def test_one_unit_throughout_is_kept(unit):
    column, _ = read_cells([f"5.2 {unit}", f"7 {unit}", f"<0.5 {unit}"])
    assert (values(column), column.unit) == ([5.2, 7, pytest.approx(0.5)], unit)


def test_a_unit_on_some_cells_only_is_pointed_out():
    assert read_cells(["5 mg", "7 MG", "9"])[1]["unit_assumed"].rows == (4,)


def test_mixed_units_are_never_one_number():
    column, notices = read_cells(["5.2 mmol/L", "94 mg/dL", "6 mmol/l"])
    assert column.kind == "text" and notices["mixed_units"].rows == (3,)


def test_a_bound_lies_just_beyond_itself():
    column, notices = read_cells(["<14", ">1000", "<=14", "≥ 20", "14", "<0"])
    below, above, at_most, at_least, _, negative = values(column)
    assert 13.999 < below < 14 and 1000 < above < 1000.001 and negative < 0
    assert (at_most, at_least, column.decimals, notices["bounds"].count) == (14, 20, 0, 5)


@pytest.mark.parametrize("levels", [("<=45", ">45"), ("<9", "9-59", "≥60")])
def test_nothing_but_bounds_is_an_ordered_category(levels):
    column, _ = read_cells(levels[::-1] * 2)
    assert (column.kind, column.levels, column.ordered) == ("category", levels, True)


@pytest.mark.parametrize(
    "levels",
    [
        ("-", "±", "+", "2+", "3+"),
        ("0", "1+", "2+"),
        ("-", "mild", "moderate", "severe"),
        ("1c", "2d", "3c"),
        ("1", "2", "2c"),
        ("1", "2a", "2b", "3"),
        ("nil", "None", "aspirin"),
    ],
)
def test_grades_and_words_are_categories(levels):
    column, _ = read_cells(levels[::-1] * 2)
    assert (column.kind, column.levels, column.missing) == ("category", levels, 0)


def test_the_user_orders_and_merges_categories():
    column, _ = read_cells(["b", "c", "a", "A."], order=("c", "a"), replacements=(("b", "c"),))
    assert (values(column), column.ordered) == (["c", "c", column.levels[1], column.levels[1]], True)


def test_the_user_changes_a_kind():
    assert read_cells(["10", "2.0", "2"], kind="category")[0].levels == ("2", "10")
    assert values(read_cells(["1", "a", "b"], kind="number")[0]) == [1, None, None]


@pytest.mark.parametrize("cell", ["", "NA", "N/A", "?", ".", "#N/A", "#NULL!", "#DIV/0!", "#NAME?", "#WERT!", "-", "–"])
@pytest.mark.parametrize("others", [[1, 2], ["yes", "no"]])
def test_signs_for_a_missing_result_are_counted(cell, others):
    column, notices = read_cells([cell, *others])
    assert values(column) == [None, *others]
    assert (list(notices), notices["missing"].rows) == (["missing"], (2,))


def test_nd_is_missing_with_a_warning():
    column, notices = read_cells(["ND", "ND", "n.d.", 1.5])
    assert values(column) == [None, None, None, 1.5]
    assert (notices["not_detected"].severity, notices["not_detected"].count) == ("warning", 3)


@pytest.mark.parametrize(
    ("results", "code"),
    [*((MEASURED, code) for code in (999, 9999.9, -99, -1)), ([0, 1, 1] * 3, 9), ([-3, 0, 2.5], -999)],
)
def test_a_sentinel_is_missing_and_becomes_a_missing_code(results, code):
    column, notices = read_cells([*results, *[code] * 3])
    assert values(column) == [*results, None, None, None]
    assert (notices["sentinel"].count, column.missing_codes) == (3, (str(code),))


@pytest.mark.parametrize(
    "cells", [[*MEASURED, 90, 99], [*MEASURED, 0, 0, 0], [-1, 0, 1] * 4, [95, 96, 97, 98, 99] * 2, [-1, 0, *range(12)]]
)
def test_ordinary_numbers_are_not_suspect(cells):
    assert read_cells(cells)[1] == {}


def test_letter_case_is_merged_unless_it_is_kept():
    column, notices = read_cells(["Yes", "yes ", "YES", "yes", "no"])
    assert (values(column), notices["merged_case"].count) == (["yes"] * 4 + ["no"], 2)
    assert read_cells(["Aa", "aa", "AA"], keep_case=True)[0].levels == ("AA", "Aa", "aa")


@pytest.mark.parametrize("name", ["patient_id", "x"])
def test_leading_zeros_tell_ids_apart(name):
    assert values(read_cells(["007", "7", "8"], name)[0]) == ["007", "7", "8"]


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-03-01", "2024-12-31T08:30:00"),
        ("01.03.2024", "31.12.24"),
        ("3/1/2024", "12/31/2024 8:30 PM"),
        ("1 Mar 2024", "December 31, 2024"),
    ],
)
def test_dates(cells):
    column, notices = read_cells(cells)
    assert (values(column), notices) == (["2024-03-01", "2024-12-31"], {})


def test_an_open_order_of_day_and_month_is_pointed_out():
    assert read_cells(["01/02/2024", "03/04/2024"])[1]["date_order"].count == 2


@pytest.mark.parametrize(("cells", "decimals"), [([1, 20], 0), ([1.5, 2.25], 2), ([1 / 3, 20 / 3], 6)])
def test_the_precision_of_a_measurement(cells, decimals):
    assert read_cells(cells)[0].decimals == decimals


@pytest.mark.parametrize(
    ("text", "amount"), [("$7.27", 7.27), ("1 234", 1234), ("7,5", 7.5), ("7,50 €", 7.5), ("-2", -2), ("1.234", 1.234)]
)
def test_a_typed_amount(text, amount):
    assert parse_amount(text) == amount


@pytest.mark.parametrize("text", ["", "abc", "<5", "1,234", "5k", "nan", "inf", "12%"])
def test_what_is_no_amount(text):
    with pytest.raises(InputError):
        parse_amount(text)


def test_a_dash_among_signed_grades_is_a_grade():
    assert values(read_cells(["+2", "-", "+1", "-"])[0]) == ["+2", "-", "+1", "-"]
    assert values(read_cells(["+2", "-", "-1", "0"])[0]) == [2, None, -1, 0]


def test_a_bound_is_shown_as_a_bound():
    cells = ["<14", "14", ">0", "<0.01", ">1000", "2.5"]
    column = read_cells(cells)[0]
    assert [column.label(value) for value in column.values] == cells


@pytest.mark.parametrize("form", ["({})", "{}-"])
def test_accounting_negatives_are_read_among_measurements_but_not_among_grades(form):
    column, notices = read_cells([form.format(1.5), form.format(2), form.format(0.3), 4.5])
    assert (values(column), notices["negatives"].count) == ([-1.5, -2, -0.3, 4.5], 3)
    assert "negatives" not in read_cells([3, form.format(4), 4, 5] * 5)[1]


def test_dates_that_lost_their_format_are_no_test():
    assert read_cells([45_296 + 5 * n for n in range(12)])[0].not_a_test == "date"
