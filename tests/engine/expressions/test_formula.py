import pytest

from engine.expressions.formula import derive
from engine.model.messages import InputError
from engine.model.study import Derived
from tests.engine.reading.samples import read, values

TABLE = read("a,b,T4 [free],in,sex\n14.1,2.1,4,1,m\n3,0,<9,2,f\n,1,16,3,f\n")
COLUMNS = {column.name: column for column in TABLE.columns}


def result(formula, columns=COLUMNS):
    return derive(Derived("new", formula), columns)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("a - b", [12, 3, None]),
        ("=A / B", [6.71428571429, None, None]),
        ("1 / (1 / b)", [2.1, None, 1]),
        ("-in^2 + 2 × 3", [5, 2, -3]),
        ("a ^ 0", [1, 1, None]),
        ("MAX(a, b, 5) + min(b, 1)", [15.1, 5, None]),
        ("abs(log(exp(-b)))", [2.1, 0, 1]),
        ("sqrt([t4 [free]])", [2, pytest.approx(3), 4]),
    ],
)
def test_arithmetic(formula, expected):
    assert values(result(formula)) == expected


def test_a_bound_stays_on_its_side():
    assert 17.999 < result("2 * [T4 [free]]").values[1] < 18


def test_a_formula_of_a_derived_test_stands_on_real_columns():
    doubled = result("2 * rise", {**COLUMNS, "rise": result("a - b")})
    assert (doubled.formula, doubled.inputs, doubled.decimals) == ("2 * (a - b)", ("a", "b"), 0)
    assert values(doubled) == [24, 6, None]


def test_a_ratio_gets_few_decimals():
    assert result("a / b").decimals == 2


@pytest.mark.parametrize(
    "formula",
    ["", "a +", "a b", "(a", "2 + 2", "c", "sex", "a.real", "a and b", "a % b", "a # b", "'a'", "open(a)", "log(a, b)"],
)
def test_anything_else_is_refused(formula):
    with pytest.raises(InputError, match="The formula of “new”"):
        result(formula)
