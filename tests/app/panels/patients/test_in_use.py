"""With the protocol: a < 4 rules out; else b rules out if low, rules in if high, and refers if missing."""

import csv

import pytest
from PySide6.QtCore import Qt

from app.panels.common import prompts
from app.panels.patients.page import AUDIT, TABLE, InUsePage
from app.panels.results.block_views import GridView
from engine.analysis.sharing import shared_protocol
from engine.files.protocol import protocol_bytes, save_protocol
from engine.model.costs import Costs
from tests.app.panels.results.desk import TREE, cells, choose, enter, press, settle, ten
from tests.engine.analysis.troponin import troponin_protocol
from tests.engine.use.test_alarms import failed
from tests.kit import TEN

NEW = "patient_id,a,b\n007,3.9,\n008,4,\n009,4,high\n010,,\n"


@pytest.fixture
def show(qtbot, document):
    def page_with(protocol_path=None):
        page = InUsePage(document)
        if protocol_path:
            page.open(protocol_path)
        qtbot.addWidget(page)
        page.show()
        return page

    return page_with


@pytest.fixture
def page(show, document):
    document.open(*ten(TREE))
    return show()


@pytest.fixture
def open_table(qtbot, page, document, tmp_path, monkeypatch):
    def opened(text):
        (tmp_path / "new.csv").write_text(text)
        monkeypatch.setattr(prompts, "file_to_open", lambda *_: tmp_path / "new.csv")
        page.tabs.setCurrentIndex(TABLE)
        press(qtbot, page.many.open_table)
        settle(qtbot, document)
        return page.many

    return opened


def grid_of(view):
    return cells(next(block for block in view.views if isinstance(block, GridView)).table)


def test_one_patient_is_followed_as_the_results_arrive(qtbot, page):
    one = page.one
    assert one.answer.text() == "Next test: a"
    enter(qtbot, one.fields["a"], "4")
    assert one.answer.text() == "Next test: b" and page.isVisible()
    choose(one.fields["b"], "high")
    assert one.answer.text() == "▲ Rule in"
    assert grid_of(one.path) == [["a", "4", "≥ 4", "go on"], ["b", "high", "high", "rule in"]]
    qtbot.keyClick(one.unavailable["b"], Qt.Key.Key_Space)
    assert one.answer.text() == "◆ Refer"
    press(qtbot, one.clear)
    assert one.answer.text() == "Next test: a" and one.fields["a"].text() == ""


def test_half_typed_and_unreadable_results_give_no_verdict(qtbot, page):
    one = page.one
    enter(qtbot, one.fields["a"], "1")
    assert one.answer.text() == "▼ Rule out"
    qtbot.keyClicks(one.fields["a"], "2")
    assert one.answer.text() == "Press Enter" and not one.path.views
    enter(qtbot, one.fields["a"], "twelve")
    assert one.answer.text() == "No answer" and "“twelve”" in one.refusal.text()


def test_a_table_gets_decisions_and_paths_under_either_meaning_of_a_blank(open_table):
    many = open_table(NEW)
    decisions = [["007", "▼ Rule out"], ["008", "→ Next test: b"], ["009", "▲ Rule in"], ["010", "→ Next test: a"]]
    assert [row[1:3] for row in cells(many.table)] == decisions
    assert "1 ruled out, 1 ruled in and 2 in need of another test" in many.tally.text()
    many.table.selectRow(1)
    assert grid_of(many.path)[-1][:2] == ["b", "not in yet"]
    choose(many.blank, "ordered, but no result")
    assert [row[2] for row in cells(many.table)] == ["▼ Rule out", "◆ Refer", "▲ Rule in", "◆ Refer"]
    assert many.path.isVisible()


def test_the_export_has_the_users_ids_and_spares_the_input(qtbot, open_table, document, tmp_path, monkeypatch):
    many = open_table(NEW)
    for name in ("out.csv", "new.csv"):
        monkeypatch.setattr(prompts, "file_to_save", lambda *_, name=name: tmp_path / name)
        with qtbot.waitSignal(document.refused if name == "new.csv" else document.worker.changed):
            press(qtbot, many.export)
        settle(qtbot, document)
    rows = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    expected = [("007", "rule out"), ("008", "order"), ("009", "rule in"), ("010", "order")]
    assert [(row["patient_id"], row["decision"]) for row in rows] == expected
    assert (tmp_path / "new.csv").read_text() == NEW


def test_the_audit_follows_the_list_and_is_saved(qtbot, page, open_table, document, tmp_path, monkeypatch):
    many = open_table(TEN)
    page.tabs.setCurrentIndex(AUDIT)
    assert many.audit.isVisible() and "2 in need of another test" in many.tally.text()
    choose(many.blank, "ordered, but no result")
    grids = [cells(view.table) for view in many.audit.views if isinstance(view, GridView)]
    figures = {row[0]: row[1].split()[0] for grid in grids for row in grid if row[1]}
    # Tests 10 × 2 + 7 × 7, one missed case at 100 and one positive referred at 25.
    assert (figures["Total cost, per patient"], figures["Sensitivity"]) == ("19.40", "80.0%")
    choose(many.audit_choices.ward, "today")
    for value, meaning in (("home", "ruled out"), ("treat", "ruled in")):
        choose(many.audit_choices.meanings[value], meaning)
    settle(qtbot, document)
    grids = {view.title.text(): cells(view.table) for view in many.audit.views if isinstance(view, GridView)}
    assert [row[1] for row in grids["Cases whom the protocol or the ward ruled out"]] == ["p3"]
    assert "Verdicts that were not followed" in grids
    monkeypatch.setattr(prompts, "folder_to_fill", lambda *_: tmp_path / "audit")
    press(qtbot, many.save_audit)
    settle(qtbot, document)
    assert sorted(path.name for path in (tmp_path / "audit").iterdir()) == ["audit.csv", "audit.pdf"]


def test_another_unit_stops_until_it_is_confirmed(qtbot, show, document, tmp_path):
    (tmp_path / "protocol.json").write_bytes(protocol_bytes(troponin_protocol()))
    (tmp_path / "new.csv").write_text("id,trop,late\n1,0.004,\n2,0.006,\n3,0.3,\n")
    page = show(tmp_path / "protocol.json")
    page.tabs.setCurrentIndex(TABLE)
    many = page.many
    many.open(tmp_path / "new.csv")
    settle(qtbot, document)
    assert many.batch is None and "“trop” (far too small)" in many.message.text()
    press(qtbot, many.accept_units)
    settle(qtbot, document)
    assert len(cells(many.table)) == 3 and not many.accept_units.isVisible()


def test_a_refused_table_takes_the_last_ones_decisions_away(open_table):
    open_table(NEW)
    many = open_table("patient_id,a\n1,2\n")
    assert "no column “b”" in many.message.text() and not many.export.isVisible() and cells(many.table) == []


def test_a_doubt_about_the_decimal_mark_can_be_settled(qtbot, open_table, document):
    many = open_table("a\tb\n1,500\thigh\n2,250\thigh\n")
    assert many.batch is None and many.reading.isVisible()
    choose(many.reading.combo, "Comma: 1,5")
    settle(qtbot, document)
    assert [row[1] for row in cells(many.table)] == ["▼ Rule out"] * 2


def test_a_protocol_file_needs_no_study(qtbot, show, tmp_path):
    save_protocol(ten(TREE)[1], tmp_path / "protocol.json")
    page = show(tmp_path / "protocol.json")
    enter(qtbot, page.one.fields["a"], "3")
    assert (page.name.text(), page.one.answer.text()) == ("protocol.json", "▼ Rule out")


def test_a_damaged_protocol_file_is_refused(show, tmp_path):
    (tmp_path / "protocol.json").write_text("{")
    page = show(tmp_path / "protocol.json")
    assert "protocol.json" in page.message.text() and not page.tabs.isEnabled()


def test_an_outdated_protocol_says_so(show, document):
    document.open(*ten(TREE))
    document.edit("costs", costs=Costs(50, 100, 25, 10))
    assert "inputs have changed" in show().message.text()


def test_a_protocol_with_an_alarm_decides_for_nobody_until_that_is_accepted(qtbot, show, tmp_path):
    (tmp_path / "p.json").write_bytes(protocol_bytes(shared_protocol(failed())))
    page = show(tmp_path / "p.json")
    assert "does not keep the required" in page.message.text() and not page.one.isVisible() and not page.one.fields
    press(qtbot, page.accept_alarms)
    assert page.one.isVisible() and page.one.isEnabled() and page.one.fields and not page.accept_alarms.isVisible()
