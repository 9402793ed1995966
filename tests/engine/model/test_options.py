"""An option is declared once, and everything else follows from the declaration."""

import runpy
from dataclasses import dataclass
from pathlib import Path

import pytest

import engine
from app.cli.arguments import build_parser, given_options
from engine.files.schema.convert import stored_keys
from engine.model.options import option, options_of, with_options
from engine.model.study import OPTIONS, Derived, PracticeColumn, PracticeRule, Study
from tests.kit import EXAMPLES


@dataclass(frozen=True)
class Ward:
    beds: int = option(10, "--beds N", "report", "How many beds.", since=3, span=(1, 99))


def typed(*words):
    return with_options(Study(), OPTIONS, given_options(build_parser().parse_args(["analyse", "t.csv", *words])))


def test_a_declaration_gives_the_key_the_flag_and_the_check():
    options = options_of(Ward)
    assert (stored_keys(Ward, 2), stored_keys(Ward, 3)) == ({}, {"beds": "beds"})
    assert with_options(Ward(), options, {"beds": "12"}) == Ward(12)
    assert options["--beds"].description == "How many beds. The default is `10`."
    with pytest.raises(engine.InputError, match="from 1 to 99"):
        options["--beds"].check(Ward(100))


def test_flags_of_each_shape_reach_their_fields():
    study = typed(
        *("--no-penalty", "--folds", "3", "--min-npv", "0.9", "--ignore", "a", "--ignore", "b", "--after", "b", "a"),
        *("--derive", "rise", "b - a", "--direction", "a", "higher", "--practice-rule", "Rule-Out", "a < 1"),
        *("--practice-column", "today", "--practice-rule-in", "admit", "--missing-code", "a", "9"),
        *("--missing-code", "a", "99"),
    )
    assert (study.layer_options.penalty, study.folds, study.floors.min_npv) == (False, 3, 0.9)
    assert (study.ignore, study.rules.after, study.directions) == (("a", "b"), (("b", "a"),), {"a": "higher"})
    assert study.derived == (Derived("rise", "b - a"),)
    assert study.review.practice_form.rules == (PracticeRule("rule out", "a < 1"),)
    assert study.review.practice_column == PracticeColumn("today", ("admit",))
    assert [(choice.name, choice.missing_codes) for choice in study.reading.columns] == [("a", ("9", "99"))]
    assert typed() == Study()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--folds", "2.5"), "not a whole number"),
        (("--method", "magic"), "not one of: best, card"),
        (("--direction", "a", "higher", "--direction", "a", "lower"), "both “higher” and “lower”"),
    ],
)
def test_a_bad_value_is_refused_with_its_flag(words, message):
    with pytest.raises(engine.InputError, match=message) as refusal:
        typed(*words)
    assert refusal.value.flag == words[0]


def test_python_takes_every_option_by_its_flags_name():
    data = engine.read(EXAMPLES / "heart.csv")
    question = {"outcome": "diagnosis", "positive": "disease", "false_positive": 1000, "false_negative": 3000}
    more = {"prices": EXAMPLES / "heart.prices.csv", "only_if": "age >= 50", "missing_code": [("ca", "3")]}
    project = engine.analyse(data, folds=0, method="threshold", **question, **more)
    assert engine.results(project)["patients"] == (data.table.column("age").values >= 50).sum()
    assert project.study.prices and project.table.column("ca").range == (0, 2)
    with pytest.raises(engine.InputError, match="no option “fold”"):
        engine.analyse(data, fold=0)


def test_the_manuals_tables_are_current():
    script = runpy.run_path(str(Path(__file__).parents[3] / "packaging" / "flag_tables.py"))
    page = script["PAGE"].read_text(encoding="utf-8")
    assert script["with_tables"](page) == page, "Run python packaging/flag_tables.py"
