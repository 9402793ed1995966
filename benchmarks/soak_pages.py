"""The soak's actions on whole pages: versions, the editor, the menu, the Layers picture and the steps of combining."""

from random import Random

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QComboBox, QLineEdit, QTableView, QWidget

from app.panels.results.pane import ResultsPane
from app.state.document import Document

TEXTS = ("1", "-2", "5; 12", "40", "", "abc", "Version 1", "<b>&")
KEYS = (Qt.Key.Key_Left, Qt.Key.Key_Right, Qt.Key.Key_Up, Qt.Key.Key_Down)


def work_page(pane: ResultsPane, random: Random) -> None:
    use_controls(pane.show_tab(random.choice(("versions", "versions", "edit", "edit", "alternatives"))), random)


def use_controls(page: QWidget, random: Random) -> None:
    for _ in range(3):
        kinds = (QAbstractButton, QComboBox, QLineEdit, QTableView)
        found = [
            widget for kind in kinds for widget in page.findChildren(kind) if widget.isVisible() and widget.isEnabled()
        ]
        if found:
            _use(random.choice(found), random)


def _use(widget: QWidget, random: Random) -> None:
    if isinstance(widget, QLineEdit):
        widget.selectAll()
        QTest.keyClicks(widget, random.choice(TEXTS))
        QTest.keyClick(widget, Qt.Key.Key_Return)
    elif isinstance(widget, QComboBox) and widget.count():
        widget.setCurrentIndex(position := random.randrange(widget.count()))
        widget.activated.emit(position)
    elif isinstance(widget, QTableView) and widget.model().rowCount():
        widget.selectRow(random.randrange(widget.model().rowCount()))
    elif isinstance(widget, QAbstractButton) and not widget.inherits("QToolButton"):  # its menu would wait for a choice
        widget.click()


def work_layers(pane: ResultsPane, random: Random) -> None:
    page = pane.show_tab("layers")
    _use(random.choice((page.in_use, page.method)), random)
    picture = page.picture
    place = QPoint(random.randrange(max(picture.width(), 1)), random.randrange(max(picture.height(), 1)))
    QTest.mouseMove(picture.viewport(), place)
    QTest.mouseClick(picture.viewport(), Qt.MouseButton.LeftButton, pos=place)
    QTest.keyClick(picture, random.choice(KEYS))
    _use(random.choice((page.groups.deeper, page.groups.patients, page.controls.use, page.controls.back)), random)


def version_faults(document: Document) -> list[str]:
    analysis = document.analysis
    if not (analysis and document.fresh):
        return []
    version, faults = analysis.shown_version, []
    if version and version.protocol.identifier != analysis.protocol.identifier:
        faults.append("A version is shown with other rules than its own.")
    if analysis.protocol.method == "edited" and analysis.basis == "held out":
        faults.append("An edited protocol claims held-out figures.")
    return faults
