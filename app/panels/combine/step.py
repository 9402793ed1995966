"""What the steps of combining share: the recipe being drafted, and the form of a step."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QSize, Signal
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QStyleOptionViewItem, QTreeWidget, QWidget

from app.panels.common import prompts
from app.panels.common.tables import Index
from app.panels.inputs.entries import Combo, Line
from app.state.document import Document
from engine.combining.combine import Combined, combine
from engine.combining.export import Export, Exports, beside
from engine.combining.proposals import Plan
from engine.model.messages import InputError, Progress
from engine.model.recipe import Recipe
from engine.presentation.combining import column_text
from engine.reading.notes import quoted
from engine.reading.source import load_source
from engine.reading.table import sheet_names

# The files and the recipe that are being worked on, and the preview that follows them.

Change = Callable[[Exports, Recipe, Progress], Plan]
JOBS = PREVIEW, CHANGE, FINISH = "combine: preview", "combine: change", "combine: finish"


class Draft(QObject):
    changed = Signal()  # the files, the recipe or the preview
    refused = Signal(str)  # a change could not be made

    def __init__(self, document: Document, plan: Plan, parent: QObject) -> None:
        super().__init__(parent)
        self._document = document
        self.exports, self.recipe = plan
        self.combined: Combined | None = None  # None if the recipe is refused
        self.refusal = ""  # why there is no preview, or why it will not do as the table
        self.is_edited = False
        self._preview()

    def edit(self, **changes: Any) -> None:
        self.take(self.exports, replace(self.recipe, **changes))

    def take(self, exports: Exports, recipe: Recipe) -> None:
        if (exports, recipe) != (self.exports, self.recipe):
            self.exports, self.recipe, self.is_edited = exports, recipe, True
            self._preview()
            self.changed.emit()

    def change(self, title: str, work: Change) -> None:
        """A change that must read a file first. What the user chooses in the meantime stays."""
        files, before = self.exports, self.recipe

        def done(plan: Plan) -> None:
            if self.exports != files:  # one was removed in the meantime
                self.change(title, work)
                return
            new = {part.name: getattr(plan[1], part.name) for part in fields(Recipe)}
            self.take(plan[0], replace(self.recipe, **{k: v for k, v in new.items() if v != getattr(before, k)}))

        def refused(refusal: InputError) -> None:
            self.refused.emit(str(refusal))

        self._document.submit(CHANGE, title, partial(work, files, before), done, refused, self.changed.emit)

    def stop(self) -> None:
        for key in JOBS:
            self._document.worker.cancel(key)

    def _preview(self) -> None:
        work = partial(combine, self.exports, self.recipe)
        self._document.submit(PREVIEW, "Updating the preview", work, self._show, self._refuse)

    def _show(self, combined: Combined) -> None:
        self.combined, self.refusal = combined, ""
        try:
            combined.check()
        except InputError as refusal:
            self.refusal = str(refusal)
        self.changed.emit()

    def _refuse(self, refusal: InputError) -> None:
        self.combined, self.refusal = None, str(refusal)
        self.changed.emit()


# What the steps share.

Adding = Callable[[Exports, Recipe, Export, Progress], Plan]
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
MOST_SHEETS = 8


class _Roomy(QStyledItemDelegate):
    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return super().sizeHint(option, index) + QSize(12, 6)


class Step(QWidget):
    first_field: QWidget  # no focus proxy, which would make Tab skip the fields above it

    def __init__(self, draft: Draft) -> None:
        super().__init__()
        self.draft = draft
        draft.changed.connect(self.follow)

    def follow(self) -> None:
        """Show the draft as it now is."""
        raise NotImplementedError

    def add_file(self, title: str, adding: Adding) -> None:
        if path := prompts.file_to_open(self, title):
            sheet = ask_for_sheet(self, path, title)

            def work(exports: Exports, recipe: Recipe, progress: Progress) -> Plan:
                return adding(exports, recipe, Export(path, beside(recipe.reading, sheet), progress), progress)

            self.draft.change(f"Reading {path.name}", work)


def ask_for_sheet(parent: QWidget, path: Path, title: str) -> str | None:
    """Ask which sheet of a workbook is meant; None if there is no choice to offer.

    One workbook may hold the results, the visits and the diagnoses.
    """
    sheets = sheet_names(load_source(path)) if path.suffix.lower() in WORKBOOKS and path.is_file() else ()
    if not 1 < len(sheets) <= MOST_SHEETS:
        return None
    return prompts.ask(parent, title, f"Which sheet of {path.name}?", *sheets)


def ask_for_joins(parent: QWidget, recipe: Recipe) -> list[Path]:
    """Ask for a file for each of the recipe's joins, and give those that were chosen."""
    titles = (f"Choose the new file with the columns {quoted(link.columns, 3)}" for link in recipe.joins)
    return [path for title in titles if (path := prompts.file_to_open(parent, title))]


def chooser(chosen: Callable[[Any], object]) -> Combo:
    """A drop-down list that calls `chosen` with the value which the user picks."""
    combo = Combo()
    combo.activated.connect(lambda: chosen(combo.value))
    return combo


def text_field(placeholder: str, entered: Callable[[str], object]) -> Line:
    """A line that hands its text over once it is complete, since half a condition is none."""
    line = Line(placeholderText=placeholder)
    line.editingFinished.connect(lambda: entered(line.text().strip()))
    return line


def show_text(line: Line, text: str) -> None:
    """Show the draft's text, unless the user is typing another."""
    if line.text().strip() != text and not (line.hasFocus() and line.isModified()):
        line.setText(text)


def column_choices(export: Export, none: str = "") -> list[tuple[str, str]]:
    """An export's columns as choices, each with its first values. `none` is the label of choosing no column."""
    return [*[(none, "")] * bool(none), *((column_text(column), column.name) for column in export.sample.columns)]


def listing(name: str, headers: tuple[str, ...], widest: int) -> QTreeWidget:
    """A flat list with these headers, whose column `widest` takes the spare room. `name` is for screen readers."""
    tree = QTreeWidget()
    tree.setRootIsDecorated(False)
    tree.setUniformRowHeights(True)
    tree.setAlternatingRowColors(True)
    tree.setItemDelegate(_Roomy(tree))
    tree.setAccessibleName(name)
    tree.setHeaderLabels(headers)
    tree.setAllColumnsShowFocus(True)
    tree.header().setStretchLastSection(False)
    tree.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    tree.header().setSectionResizeMode(widest, QHeaderView.ResizeMode.Stretch)
    return tree
