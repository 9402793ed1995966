"""Finding the characters of a report that no font on this computer can draw."""

import unicodedata
from collections.abc import Iterator
from dataclasses import fields, is_dataclass

from PySide6.QtGui import QTextLayout

from app.drawing.theme import font
from engine.presentation.blocks import Report

UNSEEN = {"Cc", "Cf", "Zl", "Zp"}  # Unicode's categories of controls, joiners and line breaks, which need no glyph


def undrawable(report: Report) -> str:
    """Each once, in the order of Unicode. There must be an application already."""
    characters = sorted({character for text in _texts(report) for character in text})
    return "".join(each for each in characters if unicodedata.category(each) not in UNSEEN and not _has_glyph(each))


def _texts(part: object) -> Iterator[str]:
    if isinstance(part, str):
        yield part
    elif isinstance(part, tuple):
        for each in part:
            yield from _texts(each)
    elif is_dataclass(part):
        yield from _texts(tuple(getattr(part, field.name) for field in fields(part)))


def _has_glyph(character: str) -> bool:
    """A layout falls back on the system's fonts just as the page does. Glyph 0 is the empty box of every font."""
    layout = QTextLayout(character, font(12))
    layout.beginLayout()
    layout.createLine()
    layout.endLayout()
    return not any(0 in run.glyphIndexes() for run in layout.glyphRuns())
