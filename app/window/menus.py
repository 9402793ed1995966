"""The menu bar: every command, its shortcut, and when it can be used."""

from collections.abc import Callable
from functools import partial
from itertools import count

from PySide6.QtCore import QEvent, QObject, Signal
from PySide6.QtGui import QAction, QActionGroup, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QMainWindow, QMenu, QWidget

import resources
from app.panels.common.layout import caption
from app.panels.inputs import entries
from app.state.document import Document
from app.state.examples import EXAMPLES
from app.state.home import Home
from app.window import look
from app.window.combine_actions import CombineActions
from app.window.exports import Exports
from app.window.file_actions import FileActions
from app.window.help import About, Manual
from app.window.welcome import EXPORT_TITLE

Condition = Callable[[], object]

TABS = {  # the window's, by key: the title, and the question that it answers
    "data": ("Data", "What is in the file, and how was it read?"),
    "matrix": ("Matrix", "What does each verdict cost for each diagnosis?"),
    "prices": ("Prices", "What does each test cost, and how long does it take?"),
    "options": ("Options", "What else should the protocol obey, or be compared with?"),
    "answer": ("Answer", "What should we do, and what would it change?"),
    "layers": ("Layers", "The tree of the multi-granularity space, and the cost at each layer"),
    "evidence": ("Evidence", "Whom would it miss, what else could we do, and how was this worked out?"),
    "versions": ("Versions", "Can we change it, keep it and approve it?"),
    "in_use": ("In use", "What does it say about new patients, and does it still hold?"),
}
RESULT_TABS = ("answer", "layers", "evidence", "versions")


def can_open(document: Document, tab: str) -> bool:
    """Whether the tab with this key has anything to show."""
    if tab in RESULT_TABS:
        return document.analysis is not None
    if tab == "matrix":
        return document.study.cost_matrix is not None
    return tab in ("data", "in_use") or document.table is not None


class Menus(QObject):
    said = Signal(str)  # news for the status bar
    tab_wanted = Signal(str)  # a key of TABS
    turn_wanted = Signal(int)  # to the next page, or with -1 to the one before
    prices_wanted = Signal()

    def __init__(
        self,
        window: QMainWindow,
        document: Document,
        home: Home,
        files: FileActions,
        combining: CombineActions,
        exports: Exports,
    ) -> None:
        super().__init__(window)
        self._window, self._document, self._home, self._files = window, document, home, files
        self.actions: dict[str, QAction] = {}  # by name
        self._conditions: list[tuple[QAction, Condition]] = []
        self._manual: Manual | None = None
        bar = window.menuBar()
        self._file(bar.addMenu("&File"), combining)
        self._edit(bar.addMenu("&Edit"))
        self._view(bar.addMenu("&View"))
        self._analysis(bar.addMenu("&Analysis"))
        self._export(bar.addMenu("E&xport"), exports)
        self._help(bar.addMenu("&Help"))
        document.changed.connect(self._follow)
        document.worker.changed.connect(self._follow)
        if isinstance(application := QApplication.instance(), QApplication):
            application.focusChanged.connect(self._watch)
        self._follow()

    def _watch(self, _: QWidget | None, focused: QWidget | None) -> None:
        if focused and focused.window() is self._window:
            focused.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """On Linux a text box would take Ctrl+E for itself, to go to the end of its line."""
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            return QKeySequence(event.keyCombination()) in self.actions["pack"].shortcuts()
        return False

    def _add(
        self, menu: QMenu, name: str, text: str, run: Callable[[], object], *keys: str, when: Condition | None = None
    ) -> QAction:
        action = self.actions[name] = menu.addAction(text)
        action.setShortcuts([QKeySequence(key) for key in keys])
        action.triggered.connect(lambda: run())
        if when:
            self._conditions.append((action, when))
        return action

    def _file(self, menu: QMenu, combining: CombineActions) -> None:
        files, add = self._files, partial(self._add, menu)
        add("open", "&Open…", files.choose, "Ctrl+O")
        add("combine", "Com&bine exports…", combining.choose)
        self.recent = menu.addMenu("Open &recent")
        self.recent.aboutToShow.connect(self._list_recent)
        examples = menu.addMenu("Open an &example")
        for example in EXAMPLES:
            self._add(examples, example.name, example.title, partial(files.open_example, example))
        self._add(examples, "raw_export", EXPORT_TITLE, combining.open_example)
        menu.addSeparator()
        add("replace_data", "Replace &data…", files.replace_data, when=self._has_file)
        add("import_prices", "Import &prices…", self.prices_wanted.emit, when=self._has_table)
        menu.addSeparator()
        add("save", "&Save project", files.save, "Ctrl+S", when=self._has_table)
        add("save_as", "Save project &as…", files.save_as, "Ctrl+Shift+S", when=self._has_table)
        menu.addSeparator()
        add("close", "&Close", files.close, "Ctrl+W")
        add("quit", "&Quit", self._window.close, "Ctrl+Q").setMenuRole(QAction.MenuRole.QuitRole)

    def _edit(self, menu: QMenu) -> None:
        document = self._document
        self._add(menu, "undo", "&Undo", self._undo, "Ctrl+Z", when=self._has_file)
        self._add(menu, "redo", "&Redo", self._redo, "Ctrl+Y", "Ctrl+Shift+Z", when=lambda: document.history.redo_label)

    def _view(self, menu: QMenu) -> None:
        add = partial(self._add, menu)
        numbers = count(1)
        for key, (title, _) in TABS.items():
            shortcut = "Ctrl+Shift+M" if key == "matrix" else f"Ctrl+{next(numbers)}"  # its tab comes and goes
            when = partial(can_open, self._document, key)
            add(key, f"&{title}", partial(self.tab_wanted.emit, key), shortcut, when=when)
        menu.addSeparator()
        forward, back = partial(self.turn_wanted.emit, 1), partial(self.turn_wanted.emit, -1)
        add("next_page", "&Next page", forward, "Ctrl+PgDown", "Ctrl+Tab")
        add("previous_page", "P&revious page", back, "Ctrl+PgUp", "Ctrl+Shift+Tab")
        menu.addSeparator()
        group, appearances = QActionGroup(self), menu.addMenu("Appearan&ce")
        for name, text in look.APPEARANCES.items():
            action = group.addAction(self._add(appearances, name, text, partial(self._set_appearance, name)))
            action.setCheckable(True)
            action.setChecked(name == self._home.appearance)

    def _analysis(self, menu: QMenu) -> None:
        document, add = self._document, partial(self._add, menu)
        add("run", "&Run", document.run_wanted.emit, "Ctrl+R", "F5", when=self._has_table)
        add("cancel", "&Cancel", document.worker.cancel, "Esc", when=lambda: document.worker.awaited)
        menu.addSeparator()
        add("new_patients", "&New patients and the audit", partial(self.tab_wanted.emit, "in_use"), "Ctrl+N")

    def _export(self, menu: QMenu, exports: Exports) -> None:
        add = partial(self._add, menu, when=lambda: self._document.analysis)
        add("pack", "Committee &pack…", exports.pack, "Ctrl+E")
        menu.addSeparator()
        add("report", "&Report as PDF…", exports.report, "Ctrl+P")
        add("card", "&Bedside card…", exports.card)
        add("protocol", "Protocol &file…", exports.protocol)
        add("tables", "Patient &lists…", exports.tables)

    def _help(self, menu: QMenu) -> None:
        self._add(menu, "manual", "&Manual", self._show_manual, "F1")
        self._add(menu, "about", "&About Triwise", self._show_about).setMenuRole(QAction.MenuRole.AboutRole)

    def _has_file(self) -> bool:
        return self._document.source is not None

    def _has_table(self) -> bool:
        return self._document.table is not None

    def _undo(self) -> None:
        """An entry that never reached the study is the last thing that was done, so it goes first."""
        unconfirmed = entries.confirm_all(self._window)
        for entry in unconfirmed:
            entry.revert()
        if not unconfirmed:
            label = self._document.history.undo_label
            self._document.undo()
            self.said.emit(label and f"Undone: {label}")

    def _redo(self) -> None:
        label = self._document.history.redo_label
        self._document.redo()
        self.said.emit(label and f"Redone: {label}")

    def _set_appearance(self, appearance: str) -> None:
        self._home.settings.setValue("appearance", appearance)
        look.set_appearance(appearance)

    def _show_manual(self) -> None:
        self._manual = self._manual or Manual(resources.MANUAL, self._window)
        self._manual.show()
        self._manual.raise_()

    def _show_about(self) -> None:
        dialog = About(self._window)
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _clear_recent(self) -> None:
        self._home.set_recent([])
        self._files.recent_changed.emit()

    def _list_recent(self) -> None:
        self.recent.clear()
        paths = self._home.recent
        for path in paths:
            self.recent.addAction(caption(f"{path.name}  –  {path.parent}"), partial(self._files.open, path))
        self.recent.addSeparator()
        self.recent.addAction("Clear the list", self._clear_recent).setEnabled(bool(paths))

    def _follow(self) -> None:
        for action, condition in self._conditions:
            action.setEnabled(bool(condition()))
        history = self._document.history
        self.actions["undo"].setText(f"&Undo {caption(history.undo_label)}".strip())
        self.actions["redo"].setText(f"&Redo {caption(history.redo_label)}".strip())
