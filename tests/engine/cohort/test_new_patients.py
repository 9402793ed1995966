import pytest

from engine.cohort.new_patients import read_new_patients, typed_patient
from engine.model.messages import InputError
from engine.model.table import Measure
from tests.engine.reading.samples import by_code, contents, source, values, xlsx

TSH = Measure(name="tsh", unit="mU/L", missing_codes=("999",), replacements=(("ND", "0"),))
AGE = Measure(name="age")
URINE = Measure(name="urine", kind="category", levels=("-", "+", "2+"))
STAGE = Measure(name="stage", kind="category", levels=("1", "2", "2b"))
GENE = Measure(name="gene", kind="category", levels=("AA", "Aa", "aa"))
PRODUCT = Measure(name="product", formula="tsh * age", inputs=("tsh", "age"))


def patients(content, *measures):
    return read_new_patients(source(content), measures)


@pytest.mark.parametrize("save", [list, lambda rows: xlsx(notes=[["Read me"]], data=rows)])
def test_one_row_is_read_with_the_protocols_kinds_in_any_order(save):
    rows = [["Gene", " STAGE", "other", "urine", "TSH"], ["aa", 2.0, "1,234", "-", "2.5 mu/l"]]
    new = patients(save(rows), TSH, URINE, STAGE, GENE)
    assert {name: values(column) for name, column in new.columns.items()} == {
        "tsh": [2.5],
        "urine": ["-"],
        "stage": ["2"],
        "gene": ["aa"],
    }
    assert new.columns["stage"].measure == STAGE


def test_blank_and_unseen_are_told_apart():
    new = patients("id,tsh,age,urine\n007,999,50,4+\n7,ND,50,\n8,lost,50,+\n9,lost,,NA\n", TSH, AGE, URINE, PRODUCT)
    assert values(new.columns["product"]) == [None, 0, None, None]
    assert new.blank["product"].tolist() == [True, False, False, True]
    assert new.unseen["product"].tolist() == [False, False, True, False]
    assert new.blank["urine"].tolist() == [False, True, False, True]
    assert new.unseen["urine"].tolist() == [True, False, False, False]
    assert by_code(new.table)["unseen_category"].cells == ("4+",)
    assert contents(new.table)["id"] == ["007", "7", "8", "9"]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("tsh\n2\n", [2]),
        ('tsh\n""\n2\n""\n', [2, 3, 4]),
        ("tsh\npending\n2\nnot done\n", [2, 3, 4]),
        ("tsh\n-\n2\n", [2, 3]),
        ("id,tsh\np1,\np2,\n", [2, 3]),
        ("id,tsh\np1,n/a\np2,3\np3", [2, 3, 4]),
        ("tsh,a,b,id\n,,,p1\n1,2,3,p2\n\n,,,p3\n", [2, 3, 5]),
        ("name,tsh\nAnn Lee,2\nBo,\nMary Jo van Dam,\nMax,\n", [2, 3, 4, 5]),
        ("Clinic list\n\nid,tsh\n,mU/L\np1,2\n\n* results as of Monday\n", [5]),
    ],
)
def test_no_patient_is_taken_for_a_header_or_a_note(text, rows):
    assert patients(text, TSH).table.rows.tolist() == rows


def test_a_protocol_without_tests_still_counts_its_patients():
    assert len(patients("a,b,patient\n,,p1\n,,p2\n,,p3\n")) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,tsh\np1,2 mU/L\np2,2 pmol/L\n", "row 3: “tsh” is in pmol/L, but the protocol's unit is mU/L"),
        ("id,tsh\n,pmol/L\np1,2\n", "is in pmol/L"),
        ("id,tsh\np1,2 IE\n", "row 2: “tsh” is in IE"),
        ("id,tsh\np1,2\np2,3mg%\n", "row 3: “tsh” is in mg%"),
        ("id,thsh\np1,2\n", "no column “tsh”.*Did you mean “thsh”"),
        ("id;tsh\np1;1,234\n", "ambiguous"),
    ],
)
def test_another_unit_or_a_lacking_column_stops_the_run(text, message):
    with pytest.raises(InputError, match=message):
        patients(text, TSH)


def test_a_typed_patient():
    new = typed_patient([TSH, AGE, URINE, STAGE, PRODUCT], {"TSH": "2,5", "age": "40", "stage": "9"})
    assert values(new.columns["product"]) == [100]
    assert [name for name, flags in new.blank.items() if flags[0]] == ["urine"]
    assert [name for name, flags in new.unseen.items() if flags[0]] == ["stage"]
    with pytest.raises(InputError, match="ambiguous"):
        typed_patient([TSH], {"tsh": "1,234"})
