"""Documents that hold results, and the ways in which a user works the widgets."""

from dataclasses import replace
from functools import cache

from PySide6.QtCore import Qt

from app.state.history import Inputs
from engine.analysis.run import analyse
from engine.model.protocol import Bands, Step
from engine.model.study import Review
from engine.protocols.assembly import assemble
from tests.kit import RANDOM_PRICES, TEN, TEN_STUDY, random_patients, source_of, study_of, table_of, ten_cohort

LEVELS = Bands(groups=(("low",), ("high",)))
ONE_STEP = (Step("a", Bands((4,)), ("rule out", "rule in", "rule in")),)
TREE = (Step("a", Bands((4,)), ("rule out", 1, 1)), Step("b", LEVELS, ("rule out", "rule in", "refer")))
CARD = (
    Step("a", Bands((4,)), ("rule out", 1), points=(-2, 1, 0), totals=(-1,)),
    Step("b", LEVELS, ("rule out", "refer", "rule in"), points=(-1, 3, 0), totals=(1, 4)),
)


def ten(steps=None):
    """The inputs and analysis of ten patients, with these steps as the user's edit."""
    edited = steps and assemble("edited", steps, 0, ten_cohort())
    table, study = table_of(TEN), replace(TEN_STUDY, review=Review(edited=edited))
    return Inputs(source_of(TEN), table, study), analyse(table, study)


@cache
def simulated():
    frame = random_patients(1, 200).rename(columns={"marker": "<b>marker</b> & co"})
    prices = (replace(RANDOM_PRICES[0], test="<b>marker</b> & co"), *RANDOM_PRICES[1:])
    table, study = table_of(frame), study_of(prices=prices, folds=2, method="tree", past_blanks="unavailable")
    return Inputs(source_of(frame), table, study), analyse(table, study)


def settle(qtbot, document):
    qtbot.waitUntil(lambda: document.worker.idle, timeout=120_000)


def press(qtbot, button):
    assert button.isVisible() and button.isEnabled()
    qtbot.mouseClick(button, Qt.MouseButton.LeftButton)


def enter(qtbot, line, text):
    line.selectAll()
    qtbot.keyClick(line, Qt.Key.Key_Delete)
    qtbot.keyClicks(line, text)
    qtbot.keyClick(line, Qt.Key.Key_Return)


def choose(combo, label):
    place = combo.findText(label)
    assert place >= 0
    combo.setCurrentIndex(place)
    combo.activated.emit(place)


def cells(table):
    model = table.model()
    return [
        [model.index(row, column).data() for column in range(model.columnCount())] for row in range(model.rowCount())
    ]


def recommended(pane):
    """The Layers tab, as it opens."""
    return pane.show_tab("layers")


def layer_method(pane):
    """The Layers tab, switched to the layer method."""
    page = pane.show_tab("layers")
    page.method.click()
    return page
