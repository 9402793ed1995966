"""What the steps share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QStyleOptionViewItem, QTreeWidget, QWidget

from app.panels.combine.draft import Draft, Plan
from app.panels.common import prompts
from app.panels.common.tables import Index
from app.panels.inputs.entries import Combo, Line
from engine.combining.export import Export, Exports, beside
from engine.model.messages import Progress
from engine.model.recipe import Recipe
from engine.presentation.combining import column_text
from engine.reading.notes import quoted
from engine.reading.source import load_source
from engine.reading.table import sheet_names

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
    """One workbook may hold the results, the visits and the diagnoses."""
    sheets = sheet_names(load_source(path)) if path.suffix.lower() in WORKBOOKS and path.is_file() else ()
    if not 1 < len(sheets) <= MOST_SHEETS:
        return None
    return prompts.ask(parent, title, f"Which sheet of {path.name}?", *sheets)


def ask_for_joins(parent: QWidget, recipe: Recipe) -> list[Path]:
    titles = (f"Choose the new file with the columns {quoted(link.columns, 3)}" for link in recipe.joins)
    return [path for title in titles if (path := prompts.file_to_open(parent, title))]


def chooser(chosen: Callable[[Any], object]) -> Combo:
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
    """Each with its first values. `none` is the label of choosing no column."""
    return [*[(none, "")] * bool(none), *((column_text(column), column.name) for column in export.sample.columns)]


def listing(name: str, headers: tuple[str, ...], widest: int) -> QTreeWidget:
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
