import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from app.drawing.theme import screen_theme
from engine.model.costs import Costs
from engine.model.tariff import Price, Tariff


def test_the_bar_follows_each_key(heart):
    costs = heart.steps.costs
    heart.type_costs(false_positive="5", defer_positive="1", defer_negative="2")
    heart.type(costs.cells["false_negative"], "4", enter=False)
    assert [zone[:3] for zone in costs.bar.zones] == [("rule out", 0, 0.4), ("refer", 0.4, 0.75), ("rule in", 0.75, 1)]
    image, theme = costs.bar.grab().toImage(), screen_theme()
    middle = costs.bar.fontMetrics().height() + 14
    for risk, verdict in ((0.38, "rule out"), (0.42, "refer"), (0.73, "refer"), (0.77, "rule in")):
        assert image.pixelColor(round(risk * image.width()), middle) == theme.colour(verdict)


def test_a_proposal_follows_its_mistake_until_it_is_typed_over(heart):
    costs = heart.steps.costs
    heart.type_costs(defer_negative="30", false_negative="8000", false_positive="400")
    assert heart.study.costs == Costs(400, 8000, 2000, 30)
    assert costs.cells["defer_positive"].placeholderText() == "2000"
    assert ["proposed" in costs.captions[name].text() for name in ("defer_positive", "defer_negative")] == [True, False]
    heart.click(costs.referrals)
    assert heart.study.costs == Costs(400, 8000)


@pytest.mark.parametrize(
    ("text", "reason"), [("-5", "must cost more"), ("lots", "not a number"), ("", "Type the cost")]
)
def test_a_bad_cost_is_marked_in_its_cell_kept_and_not_run(heart, text, reason):
    cells = heart.steps.costs.cells
    heart.type_costs(false_negative=text)
    heart.click(heart.steps.run)
    assert [name for name, cell in cells.items() if cell.property("faulty")] == ["false_negative"]
    assert reason in cells["false_negative"].toolTip() and reason in heart.steps.costs.message.text()
    assert cells["false_negative"].text() == text and heart.document.analysis is None


def test_undo_and_redo_walk_through_every_kind_of_input(heart):
    seen = [heart.document.inputs]
    for change in (
        lambda: heart.type_costs(false_negative="7000"),
        lambda: heart.tick(heart.steps.positive, "healthy"),
        lambda: heart.pick(heart.space.data.reading.encoding, "Windows-1252"),
        lambda: heart.pick(heart.space.data.columns.detail.role, "Not a test"),
        lambda: (heart.command("Prices"), heart.type_cell(heart.grid("prices"), 0, 1, "12")),
        lambda: (heart.options("Method"), heart.type("Seed", "7")),
    ):
        change()
        assert heart.document.inputs not in seen
        seen.append(heart.document.inputs)
    for inputs in reversed(seen[:-1]):
        heart.command("Undo")
        assert heart.document.inputs is inputs
    assert (heart.steps.costs.cells["false_negative"].text(), heart.field("Seed").line.text()) == ("2000", "0")
    assert heart.space.data.reading.encoding.value is None and heart.space.prices.grid.rows[1][:2] == ["sex", "1"]
    for inputs in seen[1:]:
        heart.command("Redo")
        assert heart.document.inputs is inputs
    assert heart.steps.costs.cells["false_negative"].text() == "7000"


def test_the_undo_key_reaches_the_study_from_a_confirmed_field(heart, qtbot):
    with qtbot.waitActive(heart.window):
        heart.window.activateWindow()
    heart.type_costs(false_negative="7000")
    QTest.keyClick(heart.steps.costs.cells["false_negative"], Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert heart.study.costs.false_negative == 2000


def test_undo_first_takes_back_what_never_reached_the_study(heart):
    heart.type_costs(false_positive="900", false_negative="lots")
    heart.command("Undo")
    assert heart.steps.costs.cells["false_negative"].text() == "2000" and heart.study.costs.false_positive == 900


@pytest.fixture
def prices(heart):
    heart.command("Prices")
    return heart.space.prices


@pytest.mark.parametrize(("text", "reason"), [("-3", "negative"), ("cheap", "not a number")])
def test_a_bad_price_is_marked_kept_and_not_run(heart, prices, text, reason):
    heart.type_cell(prices.grid, 4, 1, text, enter=False)
    heart.click(heart.steps.run)
    assert reason in prices.grid.model.item(4, 1).toolTip() and reason in heart.steps.message.text()
    assert prices.grid.rows[4][:2] == ["chol", text] and heart.document.analysis is None


def test_a_price_that_is_still_being_typed_counts(heart, prices):
    heart.type_cell(prices.grid, 4, 1, "9.5", enter=False)
    heart.command("Run")
    assert Price("chol", 9.5, "blood", 5.17) in heart.document.analysis.cohort.tariff.prices


@pytest.mark.parametrize(
    "text",
    ["THAL\t$80\tscan\t2\r\nage\t0,5\r\n", "group\tprice\ttest\tprice_in_group\nscan\t80\tthal\t2\n\t0.5\tage\t"],
)
def test_pasted_rows_go_to_their_tests(heart, prices, text):
    heart.click(prices.clear)
    QApplication.clipboard().setText(text)
    prices.grid.paste()
    assert heart.study.prices == (Price("age", 0.5), Price("thal", 80, "scan", 2))


def test_a_pasted_column_fills_down_from_the_current_cell(heart, prices):
    QApplication.clipboard().setText("11\n12\n")
    prices.grid.view.setCurrentIndex(prices.grid.model.index(1, 1))
    prices.grid.paste()
    assert [price.price for price in heart.study.prices[:4]] == [1, 11, 12, 1]


def test_a_typed_price_fills_the_selected_cells_in_one_step(heart, prices):
    view, before = prices.grid.view, heart.study.prices
    view.setCurrentIndex(prices.grid.model.index(1, 1))
    for _ in range(2):
        QTest.keyClick(view, Qt.Key.Key_Down, Qt.KeyboardModifier.ShiftModifier)
    QTest.keyClick(view, Qt.Key.Key_7)
    QTest.keyClick(view.indexWidget(view.currentIndex()), Qt.Key.Key_Return)
    heart.wait()
    assert [price.price for price in heart.study.prices[:5]] == [1, 7, 7, 7, 7.27]
    heart.command("Undo")
    assert heart.study.prices == before


def test_an_imported_list_owns_up_to_what_it_skipped(user):
    rows = "".join(f"{number * 7 % 30},{'陽性' if number % 2 else '陰性'}\n" for number in range(40))
    user.open_text(f"血糖,診斷結果\n{rows}", encoding="big5")
    user.pick(user.space.data.reading.encoding, "Big5")
    (user.folder / "prices.csv").write_text("Fees of 2024\n\ntest,price\n血糖,5\n", encoding="utf-8")
    user.command("Import prices", user.folder / "prices.csv")
    assert user.study.prices == (Price("血糖", 5),)
    assert user.space.prices.notices.text().startswith("prices.csv: ")


def test_nothing_is_free_by_accident(heart, prices):
    heart.click(prices.clear)
    heart.type_cell(prices.grid, 2, 1, "4")
    heart.click(heart.steps.run)
    assert heart.document.analysis is None and "12 tests" in prices.lacking.text()
    heart.click(prices.leave_out)
    assert [test.name for test in heart.run().cohort.tests] == ["cp"]
    heart.command("Undo")
    heart.command("Prices")
    heart.click(prices.free)
    assert sorted(price.price for price in heart.study.prices) == [0] * 12 + [4]


def test_a_panel_s_price_is_typed_once_and_changed_once(heart, prices):
    grid = prices.grid
    heart.click(prices.clear)
    grid.view.setCurrentIndex(grid.model.index(3, 1))
    for _ in range(2):
        QTest.keyClick(grid.view, Qt.Key.Key_Down, Qt.KeyboardModifier.ShiftModifier)
    heart.type(prices.panel_name, "Bloods", enter=False)
    heart.type(prices.panel_price, "12")
    tests = [row[0] for row in grid.rows[3:6]]
    assert Tariff(heart.study.prices).total(tests) == Tariff(heart.study.prices).total(tests[2:]) == 12
    heart.type_cell(grid, 4, 1, "15")
    assert heart.study.prices == tuple(Price(test, 15, "Bloods", 0) for test in tests)
