"""The page of an empty window."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QLabel, QPushButton, QSizePolicy, QWidget

from app.panels.common.activity import Activity
from app.panels.common.layout import Hint, PlainLabel, button, column, panel, row, scrolling, tooltip
from app.state.examples import EXAMPLES
from app.state.worker import Worker
from app.window import look

RECENT_SHOWN = 4
WIDTH = 780
EXPORT_TITLE = "A laboratory's raw export"
EXPORT_SUMMARY = "400 simulated visits in three files, to be combined"


class Tile(QPushButton):
    """A button with a title and a line under it."""

    def __init__(self, pressed: Callable[[], object], title: str = "", note: str = "") -> None:
        super().__init__()
        self.setProperty("tile", True)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAutoDefault(True)  # so that Enter presses it
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._title, self._note = PlainLabel(bold=True, wrap=False), Hint(wrap=False)
        for label in (self._title, self._note):
            label.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
            label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setLayout(row(4, column(self._title, self._note, spacing=2), margin=8))
        self.clicked.connect(lambda: pressed())
        self.describe(title, note)

    def describe(self, title: str, note: str) -> None:
        for label, text in ((self._title, title), (self._note, note)):
            label.setText(label.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, WIDTH // 2 - 40))
        self.setAccessibleName(f"{title}. {note}")

    def sizeHint(self) -> QSize:
        return QSize(200, 2 * self.fontMetrics().height() + 24)

    minimumSizeHint = sizeHint


class Welcome(QWidget):
    open_wanted = Signal()
    project_wanted = Signal()
    protocol_wanted = Signal()
    example_wanted = Signal(object)
    export_example_wanted = Signal()
    path_wanted = Signal(object)

    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self._paths: list[Path] = []
        self.open = button("&Open a spreadsheet…", self.open_wanted.emit, primary=True)
        self.open.setAutoDefault(True)
        project = button("Open a &project…", self.project_wanted.emit)
        self.protocol = button("Use a protocol on &new patients", self.protocol_wanted.emit)
        for each in (self.open, project, self.protocol):
            each.setMinimumHeight(36)
            each.setMinimumWidth(each.sizeHint().width() + 20)
        self.setFocusProxy(self.open)
        self.examples = [Tile(partial(self.example_wanted.emit, each), each.title, each.summary) for each in EXAMPLES]
        self.examples.append(Tile(self.export_example_wanted.emit, EXPORT_TITLE, EXPORT_SUMMARY))
        self.recent = [Tile(partial(self._open_recent, position)) for position in range(RECENT_SHOWN)]
        self._none_yet = Hint("The files that you open will be listed here.")
        lists = row(
            column(PlainLabel("Try an example", bold=True), *self.examples, None),
            column(PlainLabel("Recent files", bold=True), self._none_yet, *self.recent, None),
            spacing=24,
        )
        lists.setStretch(0, 1)
        lists.setStretch(1, 1)
        start = column(
            row(self.open, project, self.protocol, None),
            Hint(
                "Past patients' test results and final diagnoses: a row for each patient, or the laboratory's own "
                "export with a row for each result. CSV, Excel, ODS, SPSS and Stata files are read, and can be "
                "dropped on this window. Nothing leaves this computer."
            ),
            Activity(worker),
            spacing=10,
        )
        content = panel(column(_masthead(), start, lists, spacing=28))
        content.setMaximumWidth(WIDTH)
        centred = row(None, content, None, margin=20)
        centred.setStretch(1, 100)
        self.setLayout(column(scrolling(panel(column(None, centred, None)))))

    def list_recent(self, paths: list[Path]) -> None:
        self._paths = paths
        self._none_yet.setVisible(not paths)
        for position, tile in enumerate(self.recent):
            tile.setVisible(position < len(paths))
        for tile, path in zip(self.recent, paths, strict=False):
            tile.describe(path.name, str(path.parent))
            tile.setToolTip(tooltip(str(path)))

    def _open_recent(self, position: int) -> None:
        self.path_wanted.emit(self._paths[position])


def _masthead() -> QWidget:
    words = column(
        PlainLabel("Triwise", bold=True, scale=2.3),
        PlainLabel("Which tests to order, in what order, and when to stop.", scale=1.2),
        spacing=0,
    )
    layout = row(QLabel(pixmap=look.icon().pixmap(72, 72)), words, spacing=16)
    layout.setStretch(1, 1)
    return panel(layout)
