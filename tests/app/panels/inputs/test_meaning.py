"""What is said beside each test on the Data page, and in the price list."""

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from engine.model.study import Label
from engine.model.tariff import Price

TABLE = "e,E,diagnosis\n" + "".join(
    f"{row % 3},{row if row % 4 else ''},{'disease' if row % 2 else 'healthy'}\n" for row in range(40)
)


def test_the_ward_s_words_need_no_new_run(heart):
    methods = [result.training for result in heart.run().methods]
    heart.command("Data")
    columns = heart.space.data.columns
    meaning = columns.detail.meaning
    columns.select("ca")
    for entry, text in ((meaning.label, "Vessels"), (meaning.unit, "of 3"), (meaning.names, "4 = all")):
        heart.type(entry.line, text)
    assert "no value “4”" in meaning.names.message.text()
    heart.type(meaning.names.line, "0 = none; 3=all")
    heart.type(meaning.code.line, "CA1", enter=False)
    columns.select("age")
    heart.options("Report")
    heart.type("action for rule out", "discharge")
    assert heart.study.review.labels["ca"] == Label("Vessels", "of 3", (("0", "none"), ("3", "all")), "CA1")
    analysis = heart.document.analysis
    assert heart.document.fresh and analysis.cohort.columns["ca"].title == "Vessels"
    assert analysis.study.review.actions == {"rule out": "discharge"}
    assert [result.training for result in analysis.methods] == methods


def test_direction_and_blanks_are_asked_where_they_arise_and_lapse_with_their_column(user):
    user.open_text(TABLE)
    columns, before = user.space.data.columns, user.study
    meaning = columns.detail.meaning
    columns.select("e")
    assert not meaning.blank.isVisible()
    user.pick(meaning.direction, "Lower")
    columns.select("E")
    user.pick(meaning.direction, "Both ends")
    user.pick(meaning.blank, "Could not be had")
    assert (user.study.directions, user.study.blanks_by_test) == ({"e": "lower", "E": "either"}, {"E": "unavailable"})
    user.click(meaning.for_all)
    assert (user.study.past_blanks, user.study.blanks_by_test) == ("unavailable", {})
    (user.folder / "new.csv").write_text(TABLE.replace("e,E", "x,y"))
    user.command("Replace data", user.folder / "new.csv")
    assert user.study.directions == {}
    for _ in range(5):
        user.command("Undo")
    assert user.study == before and meaning.direction.value is None


def test_prices_keep_their_minutes_and_tell_e_from_capital_e(user):
    user.open_text(TABLE)
    user.command("Prices")
    prices = user.space.prices
    user.type_row(prices.grid, 0, "", "5", "", "", "2 h")
    assert "number of minutes" in prices.grid.message.text()
    user.type_cell(prices.grid, 0, 4, "45 min")
    assert "“E”" in prices.lacking.text()
    for text in ("minutes\ttest\tprice\n90\tE\t7\n", "test\tprice\nE\t8\n"):
        QApplication.clipboard().setText(text)
        prices.grid.paste()
    user.type(prices.waiting.line, "30")
    assert user.study.prices == (Price("e", 5, minutes=45), Price("E", 8, minutes=90))
    assert user.study.waiting_cost == 30


def test_the_export_key_works_inside_a_text_box(heart, qtbot):
    heart.run()
    with qtbot.waitActive(heart.window):
        heart.window.activateWindow()
    cell = heart.steps.costs.cells["false_negative"]
    cell.setFocus()
    heart.prompts.answers.append(None)
    with qtbot.waitSignal(heart.window.menus.actions["pack"].triggered, timeout=0) as pressed:
        QTest.keyClick(cell, Qt.Key.Key_E, Qt.KeyboardModifier.ControlModifier)
        assert pressed.signal_triggered
