import pytest

from tests.engine.reading.samples import CLEAN, PATIENTS, by_code, contents, csv_text, read, refusal, xlsx

NAMES, *ROWS = PATIENTS


@pytest.fixture(params=[csv_text, lambda rows: xlsx(data=rows)], ids=["csv", "xlsx"])
def save(request):
    return request.param


@pytest.mark.parametrize(
    "above",
    [
        [["Thyroid audit, 2024"]],
        [["Thyroid audit"], []],
        [["Ward:", "Endocrinology"], ["Exported:", "2024-01-31"], ["Rows:", 5]],
        [["Patient", "", "Laboratory", ""]],
        [["Patient", "Patient", "Result", "Result"]],
        [[1, 2, 3, 4]],
        [[f"# note {n}"] for n in range(40)],
    ],
)
def test_rows_above_the_header_are_skipped(above, save):
    table = read(save([*above, *PATIENTS]))
    assert contents(table) == CLEAN
    assert table.options.header_row == len(above) + 1
    assert by_code(table)["title_rows"].count == len(above)


@pytest.mark.parametrize(
    "below",
    [
        [["* measured twice"]],
        [[], ["Source: the laboratory"], ["Printed by", "J. Smith"]],
        [["Total", "", 19.277, ""]],
        [["5 rows selected."]],
        [["2024-01-31"]],
        [["Mittelwert", "", 3.8, ""]],
        [[], ["", "", 3.8, ""], ["", "", 11.25, ""]],
    ],
)
def test_notes_and_totals_below_are_skipped(below, save):
    table = read(save([*PATIENTS, *below]))
    assert contents(table) == CLEAN
    assert by_code(table)["footer_rows"].count == sum(map(bool, below))


@pytest.mark.parametrize("row", [["", "", "", "ill"], ["not known", "", "", "ill"], [50, "", "", ""], ["n/a"] * 4])
@pytest.mark.parametrize("place", [1, 6])
def test_a_sparse_first_or_last_patient_is_kept(row, place, save):
    assert len(read(save([*PATIENTS[:place], row, *PATIENTS[place:]]))) == 6


@pytest.mark.parametrize("last", [["total", 2, 1, 0], ["not done", "", "", 0]])
def test_a_last_patient_who_reads_like_a_note_is_kept(last, save):
    rows = [["resection", "a", "b", "outcome"], ["partial", 1, 1, 0], ["partial", 2, 3, 1], last]
    assert len(read(save(rows))) == 3


def test_empty_rows_and_columns_are_skipped_but_a_named_column_stays(save):
    rows = [[row[0], "", *row[1:], ""] for row in PATIENTS]
    rows[0][-1] = "crp"
    table = read(save([rows[0], [], *rows[1:3], [], *rows[3:]]))
    assert contents(table) == {**CLEAN, "crp": [None] * 5}
    assert table.column("crp").kind == "empty"
    assert table.rows.tolist() == [3, 4, 6, 7, 8]
    assert (by_code(table)["empty_rows"].rows, by_code(table)["empty_columns"].count) == ((2, 5), 1)


@pytest.mark.parametrize(
    ("second", "unit"), [(["years", "", "(mU/L)", ""], "mU/L"), (["-", "", "-", ""], ""), (["---"] * 4, "")]
)
def test_a_row_of_units_is_no_patient(second, unit, save):
    table = read(save([NAMES, second, *ROWS]))
    assert contents(table) == CLEAN
    assert table.column("tsh").unit == unit


def test_names_merged_over_two_rows(save):
    assert contents(read(save([["Patient", "", "tsh", "outcome"], ["age", "sex", "", ""], *ROWS]))) == CLEAN
    assert contents(read(save([["Patient", "", "Lab", "outcome"], ["age", "sex", "tsh", ""], *ROWS]))) == CLEAN


def test_a_header_repeated_on_each_page_is_no_patient(save):
    table = read(save([*PATIENTS[:3], NAMES, *PATIENTS[3:]]))
    assert contents(table) == CLEAN
    assert by_code(table)["repeated_header"].rows == (4,)


@pytest.mark.parametrize("names", [["id", "0", "30", "60", "outcome"], ["", "Na", "K", "pH", "outcome"]])
def test_odd_names_are_still_the_header(names, save):
    rows = [[f"p{n}", 5 + n, 7.5 + n, 9 - n, ("ill", "well")[n % 2]] for n in range(6)]
    assert [column.name for column in read(save([names, *rows])).columns][1:] == names[1:]


def test_sodium_is_a_name_and_an_error_cell_is_no_footnote(save):
    rows = [["Ward:", "North"], ["Na", "outcome"], ["#N/A", "ill"], [140, "well"], [128, "ill"], ["# checked twice"]]
    assert contents(read(save(rows))) == {"Na": [None, 140, 128], "outcome": ["ill", "well", "ill"]}


def test_a_table_of_words_only(save):
    rows = [["cough", "fever"], ["dry", "high"], ["wet", "no"], ["wet", "no"]]
    assert contents(read(save(rows))) == {"cough": ["dry", "wet", "wet"], "fever": ["high", "no", "no"]}


def test_the_header_row_can_be_chosen(save):
    data = save([["a", "b", "c", "d"], [], *PATIENTS])
    assert contents(read(data, header_row=3)) == CLEAN
    assert refusal(data, header_row=2).flag == refusal(data, header_row=99).flag == "--header-row"


@pytest.mark.parametrize("rows", [ROWS, [[1, 2], [3, 4], [5, 6]], [[f"p{n}", *row] for n, row in enumerate(ROWS)]])
def test_a_patient_is_not_taken_for_the_header(rows, save):
    assert refusal(save(rows)).flag == "--header-row"


def test_names_are_made_unique_and_match_in_any_case(save):
    table = read(save([[" Age  (y) ", "x", "x", "", "x (2)"], [1, 2, 3, 4, 5], [6, 7, 8, 9, 0]]))
    assert [column.name for column in table.columns] == ["Age (y)", "x", "x (3)", "Column D", "x (2)"]
    assert table.column("age (Y) ") is table.columns[0]
    assert {"repeated_names", "blank_names"} <= by_code(table).keys()


@pytest.mark.parametrize("note", ["Confidential", "注：数据来自检验科", "数据来自检验科"])
@pytest.mark.parametrize("first", [[f"P{n}" for n in range(12)], ["male", "female"] * 6])
def test_a_footnote_of_one_word_is_no_patient(note, first, save):
    rows = [["first", "tsh", "outcome"], *([cell, n, "ill"] for n, cell in enumerate(first))]
    assert len(read(save([*rows, [note]]))) == 12


@pytest.mark.parametrize("results", [["ND", "n.d."], ["haemolysed", "clotted"]])
def test_a_first_patient_without_numbers_is_no_second_header(results, save):
    table = read(save([["id", "tsh", "t4"], ["p1", *results], ["p2", 2, 7], ["p3", 4, 8], ["p4", 5, 9]]))
    assert contents(table)["tsh"] == [None, 2, 4, 5]


def test_names_that_differ_only_in_case_get_a_notice(save):
    table = read(save([["age", "b", "B"], [50, 1, 2], [60, 3, 4]]))
    assert (contents(table)["B"], by_code(table)["names_alike"].count) == ([2, 4], 1)
