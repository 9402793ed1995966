import pytest

from engine.expressions.formula import condition, derive, truth
from engine.expressions.syntax import name_text, value_text
from engine.model.messages import InputError
from engine.model.study import Derived
from tests.engine.reading.samples import read, values

TABLE = read('trop 0h,trop 1h,ecg,pain,or\n2.1,14.1,normal,+,1\n<5,6,ischaemic,+++,0\n,3,"say ""no""",++,1\n40,,,,0\n')
COLUMNS = {column.name: column for column in TABLE.columns}


def met(text):
    return "".join({0: "n", 1: "y"}.get(value, "?") for value in truth(condition(text, COLUMNS), COLUMNS))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[trop 0h] < 5", "yy?n"),
        ("[trop 0h] >= 5", "nn?y"),
        ("[trop 1h] - [trop 0h] = 12", "yn??"),
        ("[trop 0h] < 5 or [trop 1h] < 4", "yyy?"),
        ("[trop 0h] < 5 and [trop 1h] > 4", "yynn"),
        ("not [trop 0h] < 5", "nn?y"),
        ("[trop 0h] > 30 or [trop 0h] < 5 and [trop 1h] > 10", "yn?y"),
        ("=AND([TROP 0H]<5; Not([trop 1h]>10))", "ny?n"),
        ('Or(ecg = "Ischaemic", [trop 0h] ≥ 40)', "ny?y"),
        ('"normal" <> ecg', "nyy?"),
        ("ecg = “normal”", "ynn?"),
        ('pain >= "++"', "nyy?"),
        ('if(ecg = "normal", [trop 1h] > 20, [trop 1h] > 5)', "nyn?"),
        ("3 <= [trop 1h] < 14.1", "nyy?"),
        ('([trop 1h] > 5) + (pain = "+++") >= 2', "nyn?"),
        ("or = 1 or [or] = 2", "ynyn"),
    ],
)
def test_a_condition_is_true_false_or_unknown(text, expected):
    assert met(text) == expected


def test_names_and_values_are_typed_so_that_they_read_back():
    assert met(f"""{name_text("ecg")} = {value_text('say "no"')} and {name_text("trop 1h")} > 0""") == "nny?"


def test_a_derived_test_may_choose_and_a_condition_may_read_it():
    higher = derive(Derived("higher", "IF([trop 1h] > 10, [trop 1h], 0)"), COLUMNS)
    assert values(higher) == [14.1, 0, 0, None]
    assert condition("higher > 3", {**COLUMNS, "higher": higher}).inputs == ("trop 1h",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('ecg = "ischemic"', "Did you mean “ischaemic”"),
        ("ecg = normal", "double quotes"),
        ("ecg = 'normal'", "double quotes"),
        ('ecg > "normal"', "no order"),
        ('[trop 0h] = "high"', "holds numbers"),
        ("[trop 0h]", "neither true nor false"),
        ("[trop 0h] < 5 and [trop 1h]", "neither true nor false"),
        ("trop 0h < 5", "square brackets"),
        ("[trop 0h] < 0,5", "after a point"),
        ("[trop 0h] <", "not complete"),
        ("1 < 2", "at least one column"),
        ("if([trop 0h] < 5, 1)", "takes 3 values"),
        ("(" * 900 + "or" + ")" * 900, "too many brackets"),
    ],
    ids=lambda text: text[:30],
)
def test_a_refusal_says_what_to_change(text, message):
    with pytest.raises(InputError, match=message):
        met(text)
