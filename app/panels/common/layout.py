"""Short ways to put widgets together, and labels that show users' text as it was typed."""

import html
from collections.abc import Callable
from itertools import pairwise
from typing import Literal, TypeVar

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPaintEvent, QPalette, QResizeEvent
from PySide6.QtWidgets import (
    QApplication,
    QBoxLayout,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from app.drawing.picture import isolate_names

# Labels, tooltips and captions that show users' text as it was typed.

Tone = Literal["info", "warning", "error"]

_TONES = {"info": "#2b7bba", "warning": "#d99100", "error": "#d1382c"}


def tooltip(text: str) -> str:
    """The text as markup that prints it as it is, and wraps. Qt would otherwise guess whether a tooltip is markup."""
    return f"<p>{html.escape(isolate_names(text)).replace(chr(10), '<br>')}</p>" if text else ""


def caption(text: str) -> str:
    """The text for a button, tab or menu item, where a lone & would mark a shortcut."""
    return text.replace("&", "&&")


def tone_colour(tone: Tone, opacity: float = 1.0) -> QColor:
    colour = QColor(_TONES[tone])
    colour.setAlphaF(opacity)
    return colour


def muted_colour() -> QColor:
    """The colour of secondary text, in light and dark alike."""
    colour = QApplication.palette().color(QPalette.ColorRole.WindowText)
    colour.setAlphaF(0.68)
    return colour


class PlainLabel(QLabel):
    """Wrapping text that is never read as markup, and never widens its panel."""

    def __init__(self, text: str = "", *, bold: bool = False, scale: float = 1.0, wrap: bool = True) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setWordWrap(wrap)
        if wrap:
            self.setMinimumWidth(40)
        font = QFont()
        if bold:
            font.setBold(True)
        if scale != 1:
            font.setPointSizeF(font.pointSizeF() * scale)
        self.setFont(font)
        self.setText(text)

    def setText(self, text: str) -> None:
        super().setText(isolate_names(text))


class Hint(PlainLabel):
    """Secondary text."""

    def __init__(self, text: str = "", *, wrap: bool = True) -> None:
        super().__init__(text, scale=0.94, wrap=wrap)
        self._tint()

    def _tint(self) -> None:
        palette = QPalette()
        palette.setColor(QPalette.ColorRole.WindowText, muted_colour())
        self.setPalette(palette)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.palette().color(QPalette.ColorRole.WindowText) != muted_colour():
            self._tint()  # the theme has changed
        super().paintEvent(event)


class Message(PlainLabel):
    """A tinted box with a sentence in it. It is hidden while there is nothing to say."""

    def __init__(self, tone: Tone = "error", parent: QWidget | None = None) -> None:
        super().__init__()
        self.setParent(parent)
        self.tone: Tone = tone
        self.setContentsMargins(12, 7, 8, 7)
        self.hide()

    def say(self, text: str, tone: Tone | None = None) -> None:
        self.tone = tone or self.tone
        self.setText(text)
        self.setVisible(bool(text))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), tone_colour(self.tone, 0.14))
            painter.fillRect(0, 0, 3, self.height(), tone_colour(self.tone))
        super().paintEvent(event)


class ShortLabel(PlainLabel):
    """One line, shortened in the middle to fit, with the whole text as its tooltip."""

    def __init__(self, *, bold: bool = False) -> None:
        super().__init__(bold=bold, wrap=False)
        self.whole = ""
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def say(self, text: str) -> None:
        self.whole = text
        self.setText(self.fontMetrics().elidedText(" ".join(text.split()), Qt.TextElideMode.ElideMiddle, self.width()))
        self.setToolTip(tooltip(text) if self.text() != text else "")

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.say(self.whole)


# Short ways to put widgets together.

Part = QWidget | QLayout | int | None  # a number is a gap, and None takes up the spare room
Box = TypeVar("Box", bound=QBoxLayout)


def row(*parts: Part, spacing: int = 8, margin: int = 0) -> QHBoxLayout:
    """A layout of these parts side by side."""
    return _fill(QHBoxLayout(), parts, spacing, margin)


def led_row(first: QWidget | QLayout, *parts: Part, spacing: int = 8) -> QHBoxLayout:
    """A row whose first part takes the spare room."""
    layout = row(first, *parts, spacing=spacing)
    layout.setStretch(0, 1)
    return layout


def column(*parts: Part, spacing: int = 8, margin: int = 0) -> QVBoxLayout:
    """A layout of these parts one below the other."""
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
    """A plain widget that holds this layout."""
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def scrolling(widget: QWidget | None = None) -> QScrollArea:
    """The widget in an area that scrolls up and down only."""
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
    """A button that calls `pressed` with no arguments, and that Return does not press by default."""
    widget = QPushButton(text, autoDefault=False)
    widget.setProperty("primary", primary)
    widget.clicked.connect(lambda: pressed())
    return widget
