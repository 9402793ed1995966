"""Work the window at random: it must not crash, pass a stale result off as fresh, or keep growing.

python -m benchmarks.soak [--actions 1000] [--seed 0]      (Linux, for the memory figure)
"""

import argparse
import gc
import os
import random
import sys
import tempfile
import time
import traceback
from pathlib import Path
from unittest.mock import patch

from PySide6.QtCore import QEvent, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QTabBar

from app.panels.common import prompts
from app.panels.inputs.conditions import ConditionEditor, FormulaRow
from app.panels.inputs.entries import CheckList, Choice, TextEntry
from app.panels.inputs.table_entry import TableEntry
from app.state.examples import EXAMPLES, EXAMPLES_FOLDER
from app.state.home import Home
from app.window import look
from app.window.main import MainWindow
from app.window.workspace import KEYS
from benchmarks.soak_pages import use_controls, version_faults, work_layers, work_page
from engine.expressions.syntax import name_text

TEXTS = ("2", "3", "0.5", "40", "95", "1500", "2500", "6000", "", "-1", "abc", "< 5", "age", "age * 2", "<b>&")
MOST_GROWTH = 0.1  # of the memory in use half-way through


class Soak:
    def __init__(self, window: MainWindow, folder: Path, seed: int, quick: float = 0.9) -> None:
        """`quick` is the share of runs that are cut down to a card with few folds."""
        self.quick = quick
        self.window, self.document, self.folder = window, window.document, folder
        self.random = random.Random(seed)
        self.faults: list[str] = []
        self.exports, self.saw_fresh = 0, False
        self._path: Path | None = None
        self.document.worker.crashed.connect(self.note)
        window.exports.said.connect(self._count_export)

    def note(self, error: BaseException) -> None:
        self.faults.append("".join(traceback.format_exception(error)))

    def work(self, actions: int) -> None:
        weights = {
            self._open: 2,
            self._type_cost: 3,
            self._edit_option: 5,
            self._edit_condition: 3,
            self._do_without_costs: 1,
            self._run: 5,
            self._cancel: 1,
            self._undo_or_redo: 4,
            self._export: 3,
            self._save: 1,
            self._look_around: 3,
            self._pick_layer: 1,
            self._work_results: 6,
            self._combine: 1,
        }
        choosers = dict.fromkeys(("file_to_open", "file_to_save", "folder_to_fill"), lambda *_: self._path)
        with patch.multiple(prompts, ask=self._answer, **choosers):
            for action in self.random.choices(list(weights), list(weights.values()), k=actions):
                if self.document.table is None:
                    self._open()
                    self.rest()
                else:
                    action()
                self._check()
                if self.random.random() < 0.7:
                    self.rest()
                else:
                    self._pause(self.random.random() / 10)  # the next action meets work in progress
            self.rest()

    def rest(self) -> None:
        self._pause(0)
        while not self.document.worker.idle:
            self._pause(0.01)

    def _pause(self, seconds: float) -> None:
        time.sleep(seconds)
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        self._check()

    def _check(self) -> None:
        document, analysis = self.document, self.document.analysis
        if analysis and document.fresh:
            self.saw_fresh = True
            if not (
                analysis.finished
                and not analysis.study.needs_refit(document.study)
                and (analysis.study.review, analysis.sha256) == (document.study.review, document.source.sha256)
            ):
                self.faults.append("A stale result counts as fresh.")
        self.faults += version_faults(document)
        if analysis and not analysis.finished and not document.running:
            self.faults.append("A preview was left standing.")
        if analysis and analysis.study.needs_refit(document.study):
            tabs = self.window.workspace.tabs
            if "out of date" not in tabs.tabText(KEYS.index("answer")):
                self.faults.append("A stale result is not marked.")

    def _count_export(self) -> None:
        self.exports += 1

    def _answer(self, parent: object, title: str, text: str, *answers: str) -> str:
        return self.random.choice([answer for answer in answers if answer != "Save"])

    def _command(self, name: str, path: Path | None = None) -> None:
        self._path = path
        self.window.menus.actions[name].trigger()

    def _open(self) -> None:
        example, project = self.random.choice(EXAMPLES), self.folder / "soak.triwise"
        ways = [(example.name,)] * 4 + [("open", project)] * 2 + [("close",)]
        ways += [(name, EXAMPLES_FOLDER / f"{example.name}.csv") for name in ("open", "replace_data")]
        self._command(*self.random.choice(ways))

    def _type(self, line, text: str) -> None:
        line.selectAll()
        QTest.keyClick(line, Qt.Key.Key_Backspace)
        QTest.keyClicks(line, text)
        if self.random.random() < 0.8:
            QTest.keyClick(line, Qt.Key.Key_Return)

    def _type_cost(self) -> None:
        cells = self.window.workspace.steps.costs.cells
        if self.random.random() < 0.8:
            self._type(cells[self.random.choice(("false_negative", "false_positive"))], self.random.choice(TEXTS[5:8]))
        else:
            self._type(self.random.choice(list(cells.values())), self.random.choice(TEXTS))

    def _edit_option(self) -> None:
        space, text = self.window.workspace, self.random.choice(TEXTS)
        kind = self.random.choice((TextEntry, TextEntry, Choice, CheckList, TableEntry))
        widget = self.random.choice(self.random.choice((space, space.options)).findChildren(kind))
        if isinstance(widget, TextEntry):
            folds = widget.accessibleName() == "Folds"
            self._type(widget.line, text[:1] if folds else text)
        elif isinstance(widget, TableEntry):
            place = (self.random.randrange(widget.model.rowCount()), self.random.randrange(widget.model.columnCount()))
            widget.model.setData(widget.model.index(*place), text)
        elif isinstance(widget, Choice):
            widget.setCurrentIndex(position := self.random.randrange(widget.count()))
            widget.activated.emit(position)
        elif widget.count():
            widget.setCurrentRow(self.random.randrange(widget.count()))
            QTest.keyClick(widget, Qt.Key.Key_Space)

    def _edit_condition(self) -> None:
        editor = self.random.choice(self.window.findChildren(ConditionEditor))
        editor.reveal()
        if not editor.rows or (not editor.add.isHidden() and self.random.random() < 0.3):
            editor.add.click()
        row = self.random.choice(editor.rows)
        if isinstance(row, FormulaRow):
            self._type(row.name, self.random.choice(("ratio", "change", "age", "")))
        if self.random.random() < 0.5:
            name = name_text(self.random.choice(self.document.table.columns).name)
            self._type(row.line, self.random.choice((f"{name} > 1", f"{name} < 60", f"{name} = ", "[", "")))
        else:
            row.build.setChecked(True)
            row.builder.number.setText(self.random.choice(TEXTS))
            self.random.choice([stop for stop in row.findChildren(QAbstractButton) if not stop.isHidden()]).click()

    def _do_without_costs(self) -> None:
        mistakes = self.window.workspace.steps.mistakes
        choices = (mistakes.by_sums, mistakes.by_limit, mistakes.adopt)
        self.random.choice([choice for choice in choices if not choice.isHidden()]).click()
        if mistakes.by_limit.isChecked():
            self._type(mistakes.limit.line, self.random.choice(("10", "20", "100", "abc")))

    def _run(self) -> None:
        if self.document.study.folds == 5 and self.random.random() < self.quick:
            self.document.edit("a quicker run", folds=self.random.choice((0, 0, 2)), method="card")
        self._command("run")
        if not self.document.running:
            self._command("undo")  # or else bad entries would pile up until nothing ever ran

    def _cancel(self) -> None:
        self._run()
        self._pause(self.random.random() / 5)
        self._command("cancel")

    def _undo_or_redo(self) -> None:
        self._command(self.random.choice(("undo", "undo", "undo", "redo")))

    def _export(self) -> None:
        ways = (
            ("pack", "pack"),
            ("tables", "tables"),
            ("protocol", "p.json"),
            ("card", "c.pdf"),
        )
        name, target = self.random.choice(ways)
        if not self.document.fresh and self.random.random() < 0.7:
            self._run()
            self.rest()
        self._command(name, self.folder / target)

    def _save(self) -> None:
        self._command("save_as", self.folder / "soak.triwise")

    def _look_around(self) -> None:
        for bar in self.window.findChildren(QTabBar):
            if bar.count() and bar.isTabEnabled(position := self.random.randrange(bar.count())):
                bar.setCurrentIndex(position)
        self.window.workspace.data.columns.select(self.random.choice(self.document.table.columns).name)

    def _work_results(self) -> None:
        space, self._path = self.window.workspace, self.folder
        if not self.document.fresh:
            self._run()
            self.rest()
        if space.results and self.document.analysis:
            self.random.choice((work_page, work_page, work_page, work_layers))(space.results, self.random)

    def _combine(self) -> None:
        combining = self.window.combining
        self._command("raw_export")
        self.rest()
        if dialog := combining.dialog:
            for step in range(dialog.tabs.count()):
                self._path = self.random.choice(sorted((EXAMPLES_FOLDER / "export").iterdir()))
                dialog.tabs.setCurrentIndex(step)
                if combining.dialog and self.random.random() < 0.6:
                    use_controls(dialog.tabs.widget(step), self.random)
            self.rest()
        if combining.dialog:
            combining.dialog.next.click()
            self.rest()
        if combining.dialog:
            combining.dialog.done(0)

    def _pick_layer(self) -> None:
        if self.document.analysis:
            self.document.edit_review("layer", layer=self.random.choice((None, 1, 2, 3)))


def megabytes_in_use() -> float:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--actions", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    look.dress(QApplication([]), "light")
    with tempfile.TemporaryDirectory() as folder:
        window = MainWindow(Home(Path(folder)))
        window.resize(1366, 700)
        window.show()
        soak = Soak(window, Path(folder), arguments.seed)
        sys.excepthook = lambda kind, error, trace: soak.note(error)
        memory = []
        for tenth in range(1, 11):
            soak.work(arguments.actions // 10)
            memory.append(megabytes_in_use())
            print(
                f"{arguments.actions // 10 * tenth:5} actions  {memory[-1]:4.0f} MB  {len(soak.faults)} faults",
                flush=True,
            )
        window.document.worker.stop()
    growth = memory[-1] / memory[4] - 1
    print(*dict.fromkeys(soak.faults), f"{soak.exports} exports; memory {growth:+.1%} in the second half", sep="\n")
    return int(bool(soak.faults) or growth > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
