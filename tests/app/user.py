"""Someone who works the real widgets with keys and clicks. Only the modal boxes are answered by script."""

import shutil
import time

from pypdf import PdfReader
from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from app.panels.inputs.conditions import ConditionEditor
from app.panels.inputs.entries import CheckList, Choice, TextEntry
from app.panels.inputs.table_entry import TableEntry
from app.state.examples import EXAMPLES_FOLDER

LEFT = Qt.MouseButton.LeftButton


def pdf_text(path):
    return "\n".join(page.extract_text() for page in PdfReader(path).pages)


class Prompts:
    def __init__(self):
        self.answers, self.asked = [], []

    def ask(self, parent, title, text, *answers):
        self.asked.append(f"{title}\n{text}")
        answer = self.answers.pop(0) if len(answers) > 1 else answers[0]
        assert answer in answers
        return answer

    def choose(self, *_):
        return self.answers.pop(0)


class User:
    def __init__(self, window, prompts, folder):
        self.window, self.prompts, self.folder = window, prompts, folder
        self.document = window.document
        self.crashes = []
        self.document.worker.crashed.connect(self.crashes.append)

    @property
    def study(self):
        return self.document.study

    @property
    def space(self):
        return self.window.workspace

    @property
    def steps(self):
        return self.space.steps

    @property
    def told(self):
        return self.prompts.asked[-1]

    def wait(self):
        """Until the worker is at rest and the window has been laid out anew, which takes a round for each nesting."""
        for _ in range(4):
            QApplication.processEvents()
            self.wait_until(lambda: self.document.worker.idle)

    def wait_until(self, condition):
        deadline = time.monotonic() + 600
        while not condition():
            assert time.monotonic() < deadline, "the window never got there"
            loop = QEventLoop()  # QTest.qWait would hold Python's lock, and starve the worker
            QTimer.singleShot(5, loop.quit)
            loop.exec()

    def command(self, name, *answers, wait=True):
        """A menu item, with the answers to the questions that it raises."""
        self.prompts.answers += answers
        actions = self.window.menus.actions
        read = {action.text().replace("&", "").rstrip("…"): action for action in actions.values()}
        action = read.get(name) or actions[name.lower()]  # the words of Undo and Redo change
        assert action.isEnabled()
        action.trigger()
        if wait:
            self.wait()

    def copy_of(self, example_file):
        return self.folder / shutil.copy(EXAMPLES_FOLDER / example_file, self.folder)

    def open_text(self, text, name="patients.csv", encoding="utf-8"):
        (self.folder / name).write_text(text, encoding=encoding)
        self.command("Open", self.folder / name)

    def click(self, button, *answers, wait=True):
        self.prompts.answers += answers
        assert button.isVisible() and button.isEnabled()
        QTest.mouseClick(button, LEFT)
        if wait:
            self.wait()

    def run(self):
        self.click(self.steps.run)
        assert self.document.fresh, self.steps.message.text()
        return self.document.analysis

    def options(self, section):
        self.command("Options")
        names = self.space.options.names
        self._click_item(names, names.findItems(section, Qt.MatchFlag.MatchStartsWith)[0])

    def _named(self, kind, name, name_of=lambda widget: widget.accessibleName()):
        (found,) = (each for each in self.window.findChildren(kind) if name_of(each) == name and each.isVisible())
        return found

    def field(self, name):
        return self._named(TextEntry, name, lambda entry: entry.accessibleName() or entry.line.accessibleName())

    def grid(self, name):
        return self._named(TableEntry, name, lambda grid: grid.view.accessibleName())

    def editor(self, name):
        return self._named(ConditionEditor, name)

    def add_row(self, name):
        editor = self.editor(name)
        self.click(editor.add)
        return editor.rows[-1]

    def type(self, line, text, enter=True):
        line = self.field(line).line if isinstance(line, str) else line
        line.setFocus()
        line.selectAll()
        QTest.keyClick(line, Qt.Key.Key_Backspace)
        QTest.keyClicks(line, text)
        if enter:
            QTest.keyClick(line, Qt.Key.Key_Return)
            self.wait()

    def type_costs(self, **texts):
        for name, text in texts.items():
            self.type(self.steps.costs.cells[name], text)

    def type_cell(self, grid, row, column, text, enter=True):
        index = grid.model.index(row, column)
        grid.view.setFocus()
        grid.view.setCurrentIndex(index)
        QTest.keyClick(grid.view, Qt.Key.Key_F2)
        editor = grid.view.indexWidget(index)
        QTest.keyClicks(editor, text)
        if enter:
            QTest.keyClick(editor, Qt.Key.Key_Return)
            self.wait()

    def type_row(self, grid, row, *texts):
        for column, text in enumerate(texts):
            if text:
                self.type_cell(grid, row, column, text)

    def pick(self, combo, label):
        combo = self._named(Choice, combo) if isinstance(combo, str) else combo
        position = max(combo.findText(label), combo.findText(label, Qt.MatchFlag.MatchStartsWith))
        assert position >= 0 and combo.isVisible()
        combo.showPopup()
        combo.view().setCurrentIndex(combo.model().index(position, 0))
        QTest.keyClick(combo.view(), Qt.Key.Key_Return)
        self.wait()

    def tick(self, ticks, label):
        ticks = self._named(CheckList, ticks) if isinstance(ticks, str) else ticks
        self._click_item(ticks, ticks.findItems(label, Qt.MatchFlag.MatchStartsWith)[0])

    def _click_item(self, view, item):
        view.scrollToItem(item)
        QTest.mouseClick(view.viewport(), LEFT, pos=view.visualItemRect(item).center())
        self.wait()
