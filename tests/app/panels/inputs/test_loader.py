import openpyxl
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from app.panels.inputs.loader.page import ROWS


def cells(view, row):
    model = view.model()
    return [model.index(row, column).data() for column in range(model.columnCount())]


@pytest.fixture
def clinic(user):
    """40 rows: a code of 999 in row 7, and no outcome in the last two."""
    grades = ("low", "high", "middling", "hi")
    outcomes = ["no", "yes"] * 19 + ["", ""]
    rows = [
        f"P{n:03},{999 if n == 5 else 20 + n},{'' if n in (1, 3, 4) else grades[n % 4]},{outcomes[n]}"
        for n in range(40)
    ]
    user.open_text("\n".join(["patient_id,age,<b>grade</b>,outcome", *rows]))
    return user


def test_each_column_shows_its_role_kind_and_missing_count_by_outcome(clinic):
    columns = clinic.space.data.columns
    assert [cells(columns.view, row)[:4] for row in (2, 3)] == [
        ["<b>grade</b>", "Test", "category", "3"],
        ["outcome", "Outcome", "category", "2"],
    ]
    assert cells(columns.view, 0)[1] == "Patient id"
    columns.select("<b>grade</b>")
    assert columns.detail.missing.text() == "Missing for 2 of 19 positive and 1 of 19 negative patients."
    assert columns.detail.histogram.bars[-1] == ("missing", (2, 1, 0))
    assert [clinic.steps.positive.item(row).text() for row in (0, 1)] == ["no  (19)", "yes  (19)"]
    assert clinic.space.data.patients.flow.rows[:3] == [
        ("Rows in the file", "40"),
        ("No outcome", "−2"),
        ("Patients analysed", "38"),
    ]


def test_the_space_bar_turns_a_test_off_and_on(clinic):
    columns = clinic.space.data.columns
    columns.select("age")
    for tests in (("<b>grade</b>",), ("age", "<b>grade</b>")):
        QTest.keyClick(columns.view, Qt.Key.Key_Space)
        clinic.wait()
        assert clinic.document.inputs.tests == tests


def test_a_notice_shows_its_cells_and_its_cure_works(clinic):
    clinic.click(clinic.steps.notices)
    notices = clinic.space.data.notices
    severities = [group.severity for group in notices.groups]
    assert severities == sorted(severities, reverse=True)
    notices.list.setCurrentRow([group.code for group in notices.groups].index("sentinel"))
    clinic.wait()
    assert cells(notices.cells, 0)[:2] == ["P005", "999"]
    assert notices.cells.model().headerData(0, Qt.Orientation.Vertical) == "7"
    assert clinic.document.table.column("age").missing == 1
    clinic.click(notices.buttons[0])
    assert clinic.document.study.confirmed == ("age",)
    assert "sentinel" not in [notice.code for notice in notices.notices]


def test_categories_are_merged_and_ordered(clinic):
    clinic.space.data.columns.select("<b>grade</b>")
    levels = clinic.space.data.columns.detail.levels
    for item in levels.list.findItems("hi", Qt.MatchFlag.MatchStartsWith):
        item.setSelected(True)
    clinic.click(levels.merge)
    levels.list.setCurrentItem(levels.list.findItems("high", Qt.MatchFlag.MatchContains)[0])
    clinic.click(levels.down)
    clinic.click(levels.down)
    grade = clinic.document.table.column("<b>grade</b>")
    assert grade.ordered and [set(level.split(" / ")) for level in grade.levels] == [
        {"low"},
        {"middling"},
        {"hi", "high"},
    ]
    clinic.click(clinic.space.data.columns.detail.reset)
    assert len(clinic.document.table.column("<b>grade</b>").levels) == 4


def test_a_kind_is_changed(heart):
    heart.space.data.columns.select("ca")
    heart.pick(heart.space.data.columns.detail.kind, "Category")
    assert heart.document.table.column("ca").levels == ("0", "1", "2", "3")


def test_a_run_waits_for_the_codes_and_bands_that_are_still_being_typed(heart, qtbot):
    with qtbot.waitActive(heart.window):
        heart.window.activateWindow()
    columns = heart.space.data.columns
    columns.select("age")
    heart.type(columns.detail.cuts.line, "60; 45", enter=False)
    columns.select("ca")
    heart.type(columns.detail.codes.line, "3", enter=False)
    heart.steps.run.setFocus()  # as pressing the mouse button does, before the click is complete
    heart.click(heart.steps.run)
    assert heart.steps.run.hasFocus()
    assert heart.document.fresh and heart.study.cuts == {"age": (45, 60)}
    assert heart.document.analysis.cohort.columns["ca"].missing == 20


def test_the_loader_asks_which_sheet_and_the_preview_follows(user):
    book = openpyxl.Workbook()
    for sheet, name, rows in ((book.active, "2023", 20), (book.create_sheet(), "2024", 90)):
        sheet.title = name
        sheet.append([f"marker {name}", "outcome"])
        for number in range(rows):
            sheet.append([number % 13, number % 2])
    book.save(user.folder / "years.xlsx")
    user.command("Open", user.folder / "years.xlsx")
    page = user.space.data
    assert "several sheets" in page.message.text() and page.tabs.currentIndex() == ROWS
    assert cells(page.as_saved, 0) == ["marker 2023", "outcome"]
    user.pick(page.reading.sheet, "2024")
    assert user.document.inputs.tests == ("marker 2024",) and user.study.positive == ("1",)
    page.tabs.setCurrentIndex(ROWS)
    user.click(page.untouched)
    assert cells(page.as_saved, 0) == ["marker 2024", "outcome"] and page.message.isHidden()


def test_the_loader_asks_for_an_ambiguous_decimal_mark(user):
    user.open_text("dose\toutcome\n" + "".join(f"1,{234 + number}\t{number % 2}\n" for number in range(20)))
    page = user.space.data
    assert user.document.table is None and page.message.isVisible()
    user.pick(page.reading.decimal_mark, "Comma")
    page.tabs.setCurrentIndex(ROWS)
    assert cells(page.as_read, 0) == ["1.234", "0"]
    page.as_read.selectRow(1)
    page.as_read.copy()
    assert QApplication.clipboard().text() == "1.235\t1\n"


def test_the_header_row_and_the_encoding_are_overridden(user):
    rows = "".join(f"{number},{number % 2}\n" for number in range(20))
    user.open_text(f"a,b\nвозраст,исход\n{rows}", encoding="cp1251")
    reading = user.space.data.reading
    user.pick(reading.encoding, "Windows-1251")
    user.type(reading.header_row, "2")
    assert [column.name for column in user.document.table.columns] == ["возраст", "исход"]


def test_one_class_only_is_said_at_once(heart):
    heart.tick(heart.steps.positive, "healthy")
    assert "only one class" in heart.steps.data_message.text()
    heart.click(heart.steps.run)
    assert "only one class" in heart.steps.message.text() and heart.document.analysis is None


def test_likely_outcomes_are_offered_first_and_an_unlikely_one_is_explained(user):
    rows = "".join(f"{number},{number % 2},{number * 37 % 211 / 10},{number * 7 % 5}\n" for number in range(1, 151))
    user.open_text(f"patient id,pcos,amh,stage\n{rows}")
    assert [name for name, _ in user.steps.outcome.choices] == ["pcos", "amh", "stage", "patient id"]
    user.pick(user.steps.outcome, "amh")
    assert "over 100 values" in user.steps.data_message.text()


def test_the_keys_start_at_the_outcome_when_another_file_is_opened(heart):
    heart.options("Method")
    heart.command("Open", heart.copy_of("biopsy.csv"), "Don't save")
    assert heart.window.focusWidget() is heart.steps.outcome


def test_several_columns_are_changed_and_ticked_in_one_step(heart):
    columns, before = heart.space.data.columns, heart.study
    columns.view.selectAll()
    assert columns.several.isVisible() and not columns.detail.isVisible()
    heart.pick(columns.several.direction, "Lower")
    assert {"age", "chol", "thalach"} <= {name for name, way in heart.study.directions.items() if way == "lower"}
    assert "diagnosis" not in heart.study.directions and "thal" not in heart.study.directions
    heart.command("Undo")
    assert heart.study == before
    tick = columns.view.visualRect(columns.model.index(1, 0)).topLeft() + QPoint(12, 12)
    for tests in (0, 13):
        QTest.mouseClick(columns.view.viewport(), Qt.MouseButton.LeftButton, pos=tick)
        heart.wait()
        assert (len(heart.document.inputs.tests), heart.study.outcome) == (tests, "diagnosis")
