import pytest

from engine.model.messages import Notice
from engine.model.study import Study
from engine.presentation.notices.fixes import fixes, with_choice
from tests.engine.reading.samples import by_code, contents, read


@pytest.mark.parametrize(
    ("cells", "code", "fixed"),
    [
        ([5, 7, "ND"], "not_detected", [5, 7, 0]),
        ([5, 7, "lost"], "stray_text", [5, 7, None]),
        ([1, 2, "lost", "lost"], "numbers_as_labels", [1, 2, None, None]),
        (["Aa", "aa", "aa"], "merged_case", ["Aa", "aa", "aa"]),
        (["5 mg", "7 mg", "1 g"], "mixed_units", [5, 7, None]),
    ],
)
def test_a_fix_changes_the_cells_and_ends_its_notice(cells, code, fixed):
    rows = [["x", "y"], *([cell, 1] for cell in cells)]
    study = fixes(by_code(read(rows))[code])[0].apply(Study())
    table = read(rows, columns=study.reading.columns)
    assert contents(table)["x"] == fixed
    assert code not in by_code(table)


def test_a_leaking_column_can_be_ignored():
    fix, confirm = fixes(Notice("leak", "warning", column="drug"))
    assert confirm.apply(Study()).confirmed == ("drug",)
    assert fix.apply(fix.apply(Study())).ignore == ("drug",)


def test_choices_add_up_and_vanish_when_undone():
    study = with_choice(with_choice(Study(), "x", kind="text"), "x", keep_case=True)
    assert [(choice.kind, choice.keep_case) for choice in study.reading.columns] == [("text", True)]
    assert with_choice(study, "x", kind=None, keep_case=False) == Study()
