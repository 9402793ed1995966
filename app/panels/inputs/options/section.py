"""What the pages of options have in common."""

from PySide6.QtWidgets import QWidget

from app.panels.common.labels import Hint, PlainLabel
from app.panels.common.layout import Part, column, panel
from app.panels.inputs.entries import Choices
from app.panels.inputs.table_entry import TableEntry
from app.state.document import Document

WIDTH = 760


def section(title: str, purpose: str, *parts: Part) -> QWidget:
    widget = panel(
        column(PlainLabel(title, bold=True, scale=1.25), PlainLabel(purpose), 2, *parts, margin=16, spacing=10)
    )
    widget.setMaximumWidth(WIDTH)
    return widget


def topic(title: str, note: str, *parts: Part) -> QWidget:
    """A titled part of a section."""
    heading = column(PlainLabel(title, bold=True), Hint(note), spacing=2)
    return panel(column(4, heading, *parts, spacing=6))


def short(grid: TableEntry, height: int = 220) -> TableEntry:
    """A grid that seldom has more than a few rows should not push its notes out of sight."""
    grid.view.setFixedHeight(height)
    return grid


def narrow(widget: QWidget, width: int = 300) -> QWidget:
    widget.setMaximumWidth(width)
    return widget


def noted(field: QWidget, note: str) -> QWidget:
    widget = panel(column(narrow(field), Hint(note), spacing=3))
    widget.setFocusProxy(field)
    return widget


def column_choices(document: Document, none: str, *kinds: str) -> Choices:
    """The table's columns, or those of some kinds, after the choice of none."""
    columns = document.table.columns if document.table else ()
    fitting = [each for each in columns if each.name != document.study.outcome and (not kinds or each.kind in kinds)]
    return [(none, ""), *((each.name, each.name) for each in fitting)]
