import csv

import pytest

from engine.model.messages import Cancelled, InputError
from engine.model.table import ColumnChoice, ReadOptions
from engine.reading.formats import delimited
from engine.reading.source import load_source
from engine.reading.table import ENCODINGS, raw_rows, read_table, sheet_names
from tests.engine.reading.samples import CLEAN, PATIENTS, by_code, contents, csv_text, read, refusal, source

TEXT = csv_text(PATIENTS)


@pytest.fixture(params=["whole", "in bulk", "in many pieces"])
def either_route(request, monkeypatch):
    """A long file is read in pieces after its first rows."""
    if request.param == "in many pieces":
        monkeypatch.setattr(delimited, "PIECE", 20)
    if request.param != "whole":
        monkeypatch.setattr(delimited, "HEAD", 0)
        monkeypatch.setattr(delimited, "HEAD_ROWS", 1)


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_any_separator_and_line_end(separator, line_end, either_route):
    assert contents(read(csv_text(PATIENTS, separator, line_end))) == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT,
        "sep=;\n" + csv_text(PATIENTS, ";"),
        TEXT.replace("\n", ",\n"),
        TEXT.replace("\n", ",,\n").replace("outcome,,", "outcome"),
        TEXT.replace("ill\n", "ill,\n"),
        TEXT.replace(",", ", "),
        TEXT.rstrip(),
        TEXT + ",,,\n\n  \n",
        TEXT + "\x1a",
        TEXT.replace("male,4", "male\x00,4"),
        csv_text(PATIENTS, quoting=csv.QUOTE_ALL),
        csv_text(PATIENTS, ";").replace(".", ","),
    ],
)
def test_columns_never_shift(text, either_route):
    table = read(text)
    assert contents(table) == CLEAN
    assert table.rows.tolist() == [2, 3, 4, 5, 6]


def test_a_cell_of_several_lines_is_one_row(either_route):
    table = read(TEXT.replace("70,male", '70,"male,\nretired"'))
    assert contents(table)["sex"][3] == "male, retired"
    assert table.rows[-1] == 6


def test_one_column_with_decimal_commas_is_not_split():
    assert contents(read("tsh\n1,5\n2,25\n3\n")) == {"tsh": [1.5, 2.25, 3]}


def test_commas_in_names_and_numbers_do_not_hide_the_semicolons():
    assert contents(read("Age, years;Hb, g/dl\n1,5;2,5\n3,5;4,5\n")) == {
        "Age, years": [1.5, 3.5],
        "Hb, g/dl": [2.5, 4.5],
    }


def test_a_row_with_an_extra_cell_is_refused_by_number(either_route):
    assert "row 6 has more cells" in str(refusal(TEXT.replace("1.5", "1,5")))


def test_row_names_as_r_writes_them():
    rows = [PATIENTS[0], *([number, *row] for number, row in enumerate(PATIENTS[1:], 1))]
    table = read(rows)
    assert contents(table) == {"Row": [1, 2, 3, 4, 5], **CLEAN}
    assert "row_names" in by_code(table)


def test_a_short_row_is_counted(either_route):
    assert by_code(read(TEXT.replace("0.027,well", "0.027")))["short_rows"].rows == (3,)
    assert by_code(read(TEXT.replace("4,well", "4")))["short_rows"].rows == (5,)
    assert by_code(read(TEXT.replace("4,well", "4,well,,,,,,")))["long_rows"].rows == (5,)
    assert "cut short" in str(refusal(TEXT[:-10]))


@pytest.mark.parametrize(
    "text", [TEXT.replace("57,", '57,"'), TEXT.replace("57,", '57,"').replace("35,male", '35,male"')]
)
def test_a_stray_quotation_mark_does_not_swallow_patients(text, either_route):
    assert "quotation mark in row 4" in str(refusal(text))


@pytest.mark.parametrize(
    ("codec", "name", "words"),
    [
        ("utf-8", "UTF-8", ["Größe", "Lië Vörö-Foçdädî", "weiblich"]),
        ("utf-16", "UTF-16", ["性別", "männlich", "weiblich"]),
        ("cp1251", "Windows-1251", ["пол", "мужской", "женский"]),
        ("cp949", "EUC-KR", ["환자의 성별", "남자입니다", "여자입니다"]),
        ("cp1252", "Windows-1252", ["Größe", "männlich", "fièvre"]),
        ("shift_jis", "Shift-JIS", ["患者の性別", "男性です", "女性です"]),
        ("gbk", "GBK", ["患者的性别和年龄", "他是一个男人", "她是一个女人"]),
        ("big5", "Big5", ["患者的性別和年齡", "他是一個男人", "她是一個女人"]),
    ],
)
def test_encodings_are_recognised_and_named(codec, name, words):
    text = TEXT.replace("sex", words[0]).replace("female", words[2]).replace(",male", "," + words[1])
    table = read(text.encode(codec))
    assert set(table.column(words[0]).levels) == set(words[1:])
    assert table.options.encoding == name
    assert ("encoding" in by_code(table)) != name.startswith("UTF")


@pytest.mark.parametrize("codec", ["cp1252", "utf-8"])
@pytest.mark.parametrize("name", ["temp (°C)", "creatinine (µmol/L)", "µg/L", "BSA m²", "fee (€)", "âge"])
def test_one_sign_beyond_ascii_is_enough(name, codec):
    assert read(TEXT.replace("tsh", name).encode(codec)).columns[2].name == name


@pytest.mark.parametrize("names", ["âge,température", "Größe,Hämoglobin", "Ålder,kön", "bilirubin µmol/L,fee €"])
def test_western_names_above_many_numbers_stay_western(names):
    table = read((f"{names}\n" + "".join(f"{row},{row % 7}\n" for row in range(400))).encode("cp1252"))
    assert ",".join(column.name for column in table.columns) == names


@pytest.mark.parametrize("codec", ["cp1252", "utf-8"])
def test_a_first_accent_far_down_the_file_is_read_rightly(codec):
    text = "age,sign\n" + "50,none\n" * 20_000 + "61,fièvre\n" * 20_000
    assert set(read(text.encode(codec)).column("sign").levels) == {"none", "fièvre"}


def test_utf_16_that_does_not_state_itself_must_be_chosen():
    assert refusal(TEXT.encode("utf-16-le")).flag == "--encoding"


def test_the_encoding_can_be_overridden_and_previewed():
    data = TEXT.replace("sex", "пол").encode("cp1251")
    assert read(data, encoding="Windows-1251").columns[1].name == "пол"
    assert raw_rows(source(data), ReadOptions(encoding="Windows-1251"), 1) == (("age", "пол", "tsh", "outcome"),)
    assert "\ufffd" in raw_rows(source(data), ReadOptions(encoding="UTF-8"), 1)[0][1]
    assert refusal(data, encoding="UTF-8").flag == refusal(data, encoding="base64").flag == "--encoding"


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_offered_encoding_works(encoding):
    assert contents(read(TEXT.encode(encoding), encoding=encoding)) == CLEAN


def test_the_preview_shows_rows_as_saved_even_of_a_refused_file():
    file = source("Title\n\na;b\n1,234;007\n")
    assert raw_rows(file, ReadOptions(), 9) == (("Title", ""), ("", ""), ("a", "b"), ("1,234", "007"))
    assert sheet_names(file) == ()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        ("\n \n", "empty"),
        ("age,sex\n", "no rows"),
        ('"a,b"\n"1,2"\n"3,4"\n', "whole rows in its only column"),
        (TEXT[:-12], "cut short"),
        (b"%PDF-1.7\n1 0 obj", "not a table"),
        (bytes(range(256)) * 8, "not a table"),
        ('{"age": [1, 2]}', "not a table"),
        ("<html><p>Please log in</p></html>", "not a table"),
        ("Dear colleague\nHere is the file\nIt took a long time\nWith my best wishes\n", "not a table"),
    ],
)
def test_what_is_no_table_gets_a_message_that_says_so(content, cause):
    message = str(refusal(content))
    assert cause in message and "ward.csv" in message


def test_loading_from_a_path(tmp_path):
    (tmp_path / "ward.csv").write_bytes(TEXT.encode())
    assert load_source(tmp_path / "ward.csv") == source(TEXT)
    with pytest.raises(InputError, match="no file"):
        load_source(tmp_path / "other.csv")
    with pytest.raises(InputError, match="folder"):
        load_source(tmp_path)


def test_progress_rises_and_can_cancel(either_route):
    seen = []
    read_table(source(TEXT + "\n"), progress=lambda stage, done: seen.append(done))
    assert seen == sorted(seen) and seen[-1] == pytest.approx(1)

    def cancel(stage, done):
        if done:
            raise Cancelled

    with pytest.raises(Cancelled):
        read_table(source(TEXT), progress=cancel)


def test_changing_a_column_rereads_no_file_and_leaves_no_trace(monkeypatch):
    file = source(TEXT)
    first = read_table(file)
    monkeypatch.delattr(delimited, "DelimitedText")
    changed = read_table(file, ReadOptions(columns=(ColumnChoice("AGE", missing_codes=("70",)),)))
    assert contents(changed)["age"] == [63, 41, 57, None, 35]
    assert contents(read_table(file, first.options)) == contents(first) == CLEAN


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("Audit of age, sex, thyroid function, outcome, and more\n", ""),
        ("", "Note: age, sex, TSH, and outcome are as recorded, unchecked\n"),
        ("", "\nResults are from the laboratory, in mU/L, at admission, fasting\n"),
    ],
)
def test_commas_in_a_title_or_a_footnote_are_punctuation(above, below):
    assert contents(read(above + TEXT + below)) == CLEAN


def test_a_header_or_a_row_typed_with_spaces_is_no_sentence():
    table = read(TEXT.replace("age,sex,tsh,outcome", "age, sex, tsh, outcome") + "29, male, 3, ill\n31, male\n")
    assert contents(table)["age"] == [*CLEAN["age"], 29, 31]


def test_a_slip_that_a_blank_last_cell_hides_is_reported():
    assert by_code(read("a,b,c\n1,2,3\n1,2,5,\n4,5,6\n")).get("long_rows").rows == (3,)
    assert "row 3 has more cells" in str(refusal("a,b,c\n1,2,3\n1,2,5,\n4,5,\n"))
    assert "long_rows" not in by_code(read("a,b,c\n1,2,3,\n4,5,6,\n"))


def test_a_name_that_a_wrong_encoding_may_hide_names_the_flag():
    with pytest.raises(InputError, match="read as Windows-1252") as caught:
        read(TEXT.replace("sex", "пол").encode("cp1251"), encoding="Windows-1252").column("пол")
    assert caught.value.flag == "--encoding"
