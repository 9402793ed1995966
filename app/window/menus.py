"""The menu bar: every command, its shortcut, and when it can be used."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QAction, QActionGroup, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QMenu, QWidget

from app.panels.common.labels import caption
from app.state.examples import EXAMPLES
from app.window.look import APPEARANCES
from app.window.welcome import EXPORT_TITLE

if TYPE_CHECKING:
    from app.window.main import MainWindow

Condition = Callable[[], object]


class Menus(QObject):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._window, self._document = window, window.document
        self.actions: dict[str, QAction] = {}  # by their first caption, without & and …
        self._conditions: list[tuple[QAction, Condition]] = []
        bar = window.menuBar()
        self._file(bar.addMenu("&File"))
        self._edit(bar.addMenu("&Edit"))
        self._view(bar.addMenu("&View"))
        self._analysis(bar.addMenu("&Analysis"))
        self._export(bar.addMenu("E&xport"))
        self._help(bar.addMenu("&Help"))
        self._document.changed.connect(self._follow)
        self._document.worker.changed.connect(self._follow)
        if isinstance(application := QApplication.instance(), QApplication):
            application.focusChanged.connect(self._watch)
        self._follow()

    def _watch(self, _: QWidget | None, focused: QWidget | None) -> None:
        if focused and focused.window() is self._window:
            focused.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """On Linux a text box would take Ctrl+E for itself, to go to the end of its line."""
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            return QKeySequence(event.keyCombination()) in self.actions["Committee pack"].shortcuts()
        return False

    def _add(
        self, menu: QMenu, text: str, command: Callable[[], object], *keys: str, when: Condition | None = None
    ) -> QAction:
        action = menu.addAction(text)
        action.setShortcuts([QKeySequence(key) for key in keys])
        action.triggered.connect(lambda: command())
        self.actions[text.replace("&", "").rstrip("…")] = action
        if when:
            self._conditions.append((action, when))
        return action

    def _file(self, menu: QMenu) -> None:
        file_actions, document = self._window.file_actions, self._document
        self._add(menu, "&Open…", file_actions.choose, "Ctrl+O")
        self._add(menu, "Com&bine exports…", self._window.combining.choose)
        self.recent = menu.addMenu("Open &recent")
        self.recent.aboutToShow.connect(self._list_recent)
        examples = menu.addMenu("Open an &example")
        for example in EXAMPLES:
            self._add(examples, example.title, partial(file_actions.open_example, example))
        self._add(examples, EXPORT_TITLE, self._window.combining.open_example)
        menu.addSeparator()
        self._add(menu, "Replace &data…", file_actions.replace_data, when=lambda: document.source)
        self._add(menu, "Import &prices…", lambda: self._window.workspace.import_prices(), when=self._has_table)
        menu.addSeparator()
        self._add(menu, "&Save project", file_actions.save, "Ctrl+S", when=self._has_table)
        self._add(menu, "Save project &as…", file_actions.save_as, "Ctrl+Shift+S", when=self._has_table)
        menu.addSeparator()
        self._add(menu, "&Close", file_actions.close, "Ctrl+W", when=lambda: document.source)
        self._add(menu, "&Quit", self._window.close, "Ctrl+Q").setMenuRole(QAction.MenuRole.QuitRole)

    def _edit(self, menu: QMenu) -> None:
        document = self._document
        self._add(menu, "&Undo", self._window.undo, "Ctrl+Z", when=lambda: document.source)
        self._add(menu, "&Redo", self._window.redo, "Ctrl+Y", "Ctrl+Shift+Z", when=lambda: document.history.redo_label)

    def _view(self, menu: QMenu) -> None:
        document = self._document
        pages: dict[str, Condition] = {
            "Data": lambda: document.source,
            "Prices": self._has_table,
            "Options": self._has_table,
            "Results": lambda: document.analysis,
        }
        for number, (page, when) in enumerate(pages.items(), 1):
            self._add(menu, f"&{page}", partial(self._turn_to, page), f"Ctrl+{number}", when=when)
        for text, step, keys in (
            ("&Next tab", 1, ("Ctrl+PgDown", "Ctrl+Tab")),
            ("Pre&vious tab", -1, ("Ctrl+PgUp", "Ctrl+Shift+Tab")),
        ):
            self._add(menu, text, partial(self._turn_tab, step), *keys, when=self._has_table)
        menu.addSeparator()
        group, appearances = QActionGroup(self), menu.addMenu("&Appearance")
        for name, text in APPEARANCES.items():
            action = group.addAction(self._add(appearances, text, partial(self._window.set_appearance, name)))
            action.setCheckable(True)
            action.setChecked(name == self._window.home.appearance)

    def _analysis(self, menu: QMenu) -> None:
        document = self._document
        self._add(menu, "&Run", document.run_wanted.emit, "Ctrl+R", "F5", when=self._has_table)
        self._add(menu, "&Cancel", document.worker.cancel, "Esc", when=lambda: document.worker.awaited)
        menu.addSeparator()
        self._add(menu, "&New patients…", self._window.new_patients, "Ctrl+N")

    def _export(self, menu: QMenu) -> None:
        exports = self._window.exports

        def when() -> object:
            return self._document.analysis

        self._add(menu, "Committee &pack…", exports.pack, "Ctrl+E", when=when)
        menu.addSeparator()
        self._add(menu, "&Report as PDF…", exports.report, "Ctrl+P", when=when)
        self._add(menu, "&Bedside card…", exports.card, when=when)
        self._add(menu, "Protocol &file…", exports.protocol, when=when)
        self._add(menu, "&CSV files…", exports.tables, when=when)

    def _help(self, menu: QMenu) -> None:
        self._add(menu, "&Manual", self._window.show_manual, "F1")
        self._add(menu, "&About Triwise", self._window.show_about).setMenuRole(QAction.MenuRole.AboutRole)

    def _has_table(self) -> bool:
        return self._document.table is not None

    def _turn_to(self, page: str) -> None:
        self._window.workspace.turn_to(page)

    def _turn_tab(self, step: int) -> None:
        self._window.workspace.turn_tab(step)

    def _list_recent(self) -> None:
        self.recent.clear()
        paths = self._window.home.recent
        for path in paths:
            self.recent.addAction(
                caption(f"{path.name}  –  {path.parent}"), partial(self._window.file_actions.open, path)
            )
        self.recent.addSeparator()
        self.recent.addAction("Clear the list", self._window.clear_recent).setEnabled(bool(paths))

    def _follow(self) -> None:
        for action, condition in self._conditions:
            action.setEnabled(bool(condition()))
        history = self._document.history
        self.actions["Undo"].setText(f"&Undo {caption(history.undo_label)}".strip())
        self.actions["Redo"].setText(f"&Redo {caption(history.redo_label)}".strip())
