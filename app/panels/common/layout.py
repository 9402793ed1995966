"""Short ways to put widgets together."""

from collections.abc import Callable
from itertools import pairwise
from typing import TypeVar

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import (
    QBoxLayout,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

Part = QWidget | QLayout | int | None  # a number is a gap, and None takes up the spare room
Box = TypeVar("Box", bound=QBoxLayout)


def row(*parts: Part, spacing: int = 8, margin: int = 0) -> QHBoxLayout:
    return _fill(QHBoxLayout(), parts, spacing, margin)


def led_row(first: QWidget | QLayout, *parts: Part, spacing: int = 8) -> QHBoxLayout:
    """A row whose first part takes the spare room."""
    layout = row(first, *parts, spacing=spacing)
    layout.setStretch(0, 1)
    return layout


def column(*parts: Part, spacing: int = 8, margin: int = 0) -> QVBoxLayout:
    return _fill(QVBoxLayout(), parts, spacing, margin)


def _fill(box: Box, parts: tuple[Part, ...], spacing: int, margin: int) -> Box:
    box.setSpacing(spacing)
    box.setContentsMargins(margin, margin, margin, margin)
    for part in parts:
        if part is None:
            box.addStretch(1)
        elif isinstance(part, int):
            box.addSpacing(part)
        elif isinstance(part, QLayout):
            box.addLayout(part)
        else:
            box.addWidget(part)
    return box


def form(*rows: tuple[str, QWidget]) -> QFormLayout:
    """Labelled fields. The label is also the name that a screen reader gives the field."""
    layout = QFormLayout(horizontalSpacing=12, verticalSpacing=8)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setLabelAlignment(Qt.AlignmentFlag.AlignLeft)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for label, field in rows:
        name = QLabel(label)
        name.setBuddy(field)
        name.setFixedHeight(name.fontMetrics().height() + 8)  # level with the first line of a taller field
        layout.addRow(name, field)
        field.setAccessibleName(label.replace("&", ""))
    return layout


def panel(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def scrolling(widget: QWidget | None = None) -> QScrollArea:
    """Up and down only."""
    area = QScrollArea(widgetResizable=True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    if widget:
        area.setWidget(widget)
    return area


def tab_into(before: QWidget, late: QWidget) -> None:
    """Make Tab lead from `before` through the fields of a widget that was added late, and so would come last of all."""
    stops, widget = [before], late.nextInFocusChain()
    while widget and widget is not late:
        if late.isAncestorOf(widget) and widget.focusPolicy() & Qt.FocusPolicy.TabFocus and not widget.focusProxy():
            stops.append(widget)
        widget = widget.nextInFocusChain()
    for first, second in pairwise(stops):
        QWidget.setTabOrder(first, second)


def size_to_screen(window: QWidget, width: int, height: int) -> None:
    """This size, or as much of it as the screen has beside the window's frame."""
    window.resize(QSize(width, height).boundedTo(window.screen().availableSize() - QSize(8, 36)))


def hairline() -> QFrame:
    line = QFrame()
    line.setFixedHeight(1)
    line.setProperty("hairline", True)
    return line


def button(text: str, pressed: Callable[[], object], primary: bool = False) -> QPushButton:
    widget = QPushButton(text, autoDefault=False)
    widget.setProperty("primary", primary)
    widget.clicked.connect(lambda: pressed())
    return widget
