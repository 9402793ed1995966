"""The main window: a welcome page while it is empty, and then the workspace."""

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QTimer, QUrl
from PySide6.QtGui import QCloseEvent, QDesktopServices, QDragEnterEvent, QDropEvent, QGuiApplication
from PySide6.QtWidgets import QDialog, QMainWindow, QStackedWidget, QStatusBar

from app.panels.common import prompts
from app.panels.common.layout import button, size_to_screen
from app.state import tasks
from app.state.document import Document
from app.state.home import Home
from app.state.recovery import Recovery
from app.window import look
from app.window.combine_actions import CombineActions
from app.window.exports import Exports
from app.window.file_actions import FileActions
from app.window.help import CrashDialog
from app.window.menus import Menus
from app.window.welcome import Welcome

# The line of news at the foot of the window.

MESSAGE_TIME = 15_000  # milliseconds


class StatusBar(QStatusBar):
    def __init__(self) -> None:
        super().__init__(sizeGripEnabled=False)
        self._path = Path()
        self.open = button("Open", self._open)
        self.open.setFixedHeight(self.fontMetrics().height() + 2)  # so that the window above does not move
        self.addPermanentWidget(self.open)
        self.open.hide()
        self.messageChanged.connect(self.open.hide)

    def say(self, message: str) -> None:
        self.showMessage(message, MESSAGE_TIME)

    def offer(self, message: str, path: Path) -> None:
        """News of an export stays until there is other news, with a button that opens what was written."""
        self.showMessage(message)
        self._path = path
        self.open.setText("Open the folder" if path.is_dir() else "Open the file")
        self.open.show()

    def _open(self) -> None:
        if not QDesktopServices.openUrl(QUrl.fromLocalFile(self._path)):
            self.say(f"No program on this computer opens {self._path}")


if TYPE_CHECKING:
    from app.window.workspace import Workspace

FIRST_SIZE = (1440, 860)


class MainWindow(QMainWindow):
    def __init__(self, home: Home) -> None:
        super().__init__()
        self.home = home
        self.document = Document(self)
        self.recovery = Recovery(self.document, home.recovery)
        self.crash_dialog = CrashDialog(self, home, self.recovery)
        self.file_actions = FileActions(self, self.document, home, self.recovery)
        self.combining = CombineActions(self, self.document, self.file_actions)
        self.exports = Exports(self, self.document)
        self.welcome = Welcome(self.document.worker)
        self._workspace: Workspace | None = None
        self._closing = False
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        self.setCentralWidget(self._pages)
        self.menus = Menus(self, self.document, home, self.file_actions, self.combining, self.exports)
        self.setAcceptDrops(True)
        self.status_bar = StatusBar()
        self.setStatusBar(self.status_bar)
        self._connect()
        self._list_recent()
        self._follow()
        geometry = home.settings.value("geometry")
        if not (isinstance(geometry, QByteArray) and self.restoreGeometry(geometry)):
            size_to_screen(self, *FIRST_SIZE)

    def _connect(self) -> None:
        self.document.changed.connect(self._follow)
        self.document.refused.connect(self._tell)
        self.document.worker.crashed.connect(self.crash_dialog.report)
        self.document.worker.changed.connect(self._close_if_idle)
        self.welcome.open_wanted.connect(self.file_actions.choose)
        self.welcome.project_wanted.connect(self.file_actions.choose_project)
        self.welcome.protocol_wanted.connect(self.menus.actions["new_patients"].trigger)
        self.welcome.example_wanted.connect(self.file_actions.open_example)
        self.welcome.export_example_wanted.connect(self.combining.open_example)
        self.welcome.path_wanted.connect(self.file_actions.open)
        self.file_actions.recent_changed.connect(self._list_recent)
        self.file_actions.protocol_opened.connect(self._open_protocol)
        self.menus.tab_wanted.connect(self._turn_to)
        self.menus.turn_wanted.connect(self._turn_page)
        self.menus.prices_wanted.connect(self._import_prices)
        self.menus.said.connect(self.status_bar.say)
        self.file_actions.said.connect(self.status_bar.say)
        self.recovery.failed.connect(self.status_bar.say)
        self.exports.said.connect(self.status_bar.offer)
        self.document.opened.connect(self.status_bar.clearMessage)  # news of another study would mislead
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._follow_system)

    @property
    def workspace(self) -> "Workspace":
        """Built when first needed, because it loads the reader and its libraries."""
        if self._workspace is None:
            from app.window.workspace import Workspace

            self._workspace = Workspace(self.document, self.exports.pack)
            self._workspace.steps.open_wanted.connect(self.file_actions.choose)
            self._workspace.steps.run_started.connect(self.recovery.keep)  # nothing can be copied during the run
            self._workspace.tabs.currentChanged.connect(self._follow)
            self._pages.addWidget(self._workspace)
        return self._workspace

    def begin(self, path: Path | None) -> None:
        """What happens once the window is on the screen."""
        self.document.submit("warm up", "", tasks.warm_up, lambda _: self.workspace)
        if not self.file_actions.offer_recovery() and path:
            self.file_actions.open(path)

    def _follow(self) -> None:
        in_use = self._workspace is not None and self._workspace.page == "in_use"  # that needs no study
        page = self.workspace if self.document.source or in_use else self.welcome
        if page is not self._pages.currentWidget():
            self._pages.setCurrentWidget(page)
            page.setFocus()
        name = self.file_actions.name.replace("[*]", "[*][*]")
        self.setWindowTitle(f"{name}[*] – Triwise" if name else "Triwise[*]")
        self.setWindowModified(self.document.dirty)

    def _list_recent(self) -> None:
        self.welcome.list_recent(self.home.recent)

    def _tell(self, reason: str) -> None:
        prompts.tell(self, "That did not work", reason)

    def _turn_to(self, tab: str) -> None:
        self.workspace.turn_to(tab)

    def _turn_page(self, step: int) -> None:
        self.workspace.turn_tab(step)

    def _import_prices(self) -> None:
        self.workspace.import_prices()

    def _open_protocol(self, path: Path) -> None:
        self.workspace.open_protocol(path)

    def _follow_system(self) -> None:
        look.set_appearance(self.home.appearance)

    # Events

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if prompts.dropped_file(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if path := prompts.dropped_file(event.mimeData()):
            event.acceptProposedAction()
            QTimer.singleShot(
                0, self, lambda: self.file_actions.open(path)
            )  # a question now would freeze the drag's source

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._closing:
            self.file_actions.leave(self._wind_down)
        if self._closing and self.document.worker.idle:
            self.home.settings.setValue("geometry", self.saveGeometry())
            self.home.settings.sync()
            self.recovery.close()
            for dialog in self.findChildren(QDialog):
                dialog.close()
            event.accept()
        else:
            event.ignore()

    def _wind_down(self) -> None:
        self._closing = True
        self.recovery.pause()
        self._pages.setEnabled(False)
        self.menuBar().setEnabled(False)
        self.status_bar.say("Closing…")
        self._close_if_idle()

    def _close_if_idle(self) -> None:
        if self._closing:
            self.document.worker.cancel_all()
            if self.document.worker.idle:
                QTimer.singleShot(0, self, self.close)
