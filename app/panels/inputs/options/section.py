"""What the pages of options have in common."""

from PySide6.QtWidgets import QFormLayout, QWidget

from app.forms.fields import option_format
from app.panels.common.labels import Hint, PlainLabel
from app.panels.common.layout import Part, column, form, panel
from app.panels.inputs.entries import Choice, Choices, Switch, TextEntry
from app.panels.inputs.table_entry import TableEntry
from app.state.document import Document, setting_at
from engine.model.options import Option
from engine.model.study import OPTIONS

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


def plain_form(document: Document, topic: str) -> QFormLayout:
    """A field for each option of a topic that is declared with a label."""
    options = [option for option in OPTIONS.values() if option.topic == topic and option.label]
    fields = {option.label: _field(document, option) for option in options}
    for label, field in fields.items():
        (field.focusProxy() or field).setAccessibleName(label)
    return form(*fields.items())


def _field(document: Document, option: Option) -> QWidget:
    setting = setting_at(document, option.path, option.label[0].lower() + option.label[1:])
    if option.hint is bool:
        return noted(Switch(setting, ""), option.help)
    if option.places == ("COLUMN",):
        found = [("Found by Triwise", None)] * (option.default is None)
        return noted(Choice(setting, lambda: [*found, *column_choices(document, "None", *option.kinds)]), option.help)
    if choices := option.choices or {value: value for value in option.allowed(option.hint)}:
        return noted(Choice(setting, [(label, value) for value, label in choices.items()]), option.help)
    note, width = "" if option.unit else option.help, 0 if option.hint is str else 110
    empty = "none" if option.default is None else ""
    return TextEntry(setting, option_format(option), note=note, unit=option.unit, empty=empty, width=width)
