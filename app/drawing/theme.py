"""Colours, shapes and fonts, for a light screen, a dark one and paper."""

from dataclasses import dataclass
from functools import cache

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QGuiApplication, QPalette

from engine.presentation.blocks import ILLNESS_TONES, Tone
from resources import FOLDER

FAMILIES = ("Inter", "WenQuanYi Micro Hei")  # the second has Chinese, Japanese and Korean

# Of each illness: its sign, its marker, and its colours on white and on black. Each colour was picked to lie far from
# those before it, for normal sight and for the three kinds of colour blindness. Greens, which say “safe”, come last.
_ILLNESSES = (
    ("▲", "t1", "#c2410c", "#f0793f"),
    ("●", "o", "#751dcd", "#9e55e7"),
    ("■", "s", "#c07cb5", "#f2e3ef"),
    ("★", "star", "#4c2b24", "#9e5a4c"),
    ("❖", "d", "#242b4c", "#5a68af"),
    ("◀", "t3", "#83613f", "#c09e7c"),
    ("△", "t1", "#862613", "#cd3b1d"),
    ("○", "o", "#ca49ca", "#edc0ed"),
    ("☆", "star", "#833f4a", "#c07c87"),
    ("◁", "t3", "#2c2c96", "#8181da"),
    ("▶", "t2", "#83833f", "#b3b361"),
    ("▷", "t2", "#4c9e75", "#98cdb2"),
)
_SIGNS, _MARKERS, _DARKER, _LIGHTER = (
    dict(zip(ILLNESS_TONES, part, strict=True)) for part in zip(*_ILLNESSES, strict=True)
)

# Colour never stands alone: each tone has a marker in plots (by pyqtgraph's name) and a line style, and each verdict's
# has a sign in text.
SIGNS: dict[Tone, str] = {"rule out": "▼", "refer": "◆", **_SIGNS, "group": "◇"}
MARKERS: dict[Tone, str] = {
    "rule out": "t",
    "refer": "d",
    **_MARKERS,
    "group": "d",
    "next": "s",
    "main": "o",
    "second": "s",
    "third": "d",
    "muted": "o",
}
DASHES: dict[Tone, Qt.PenStyle] = {
    "rule out": Qt.PenStyle.DashLine,
    "refer": Qt.PenStyle.DotLine,
    **dict.fromkeys(ILLNESS_TONES, Qt.PenStyle.SolidLine),
    "group": Qt.PenStyle.DashDotDotLine,
    "next": Qt.PenStyle.DashDotLine,
    "main": Qt.PenStyle.SolidLine,
    "second": Qt.PenStyle.DashLine,
    "third": Qt.PenStyle.DashDotLine,
    "muted": Qt.PenStyle.DotLine,
}


@dataclass(frozen=True, eq=False)
class Theme:
    ground: QColor
    ink: QColor
    faint: QColor  # secondary text
    rule: QColor  # hairlines
    tones: dict[Tone, str]

    def colour(self, tone: Tone) -> QColor:
        return QColor(self.tones[tone])

    def tint(self, tone: Tone, strength: float = 0.12) -> QColor:
        """The tone thinned with the ground, as a background for text."""
        pairs = zip(self.colour(tone).getRgb()[:3], self.ground.getRgb()[:3], strict=True)  # type: ignore[index]
        return QColor(*(round(strength * channel + (1 - strength) * ground) for channel, ground in pairs))


# Rule out, refer and rule in take the blue, yellow and vermilion of Okabe and Ito's colour-blind-safe palette.
_ON_WHITE: dict[Tone, str] = {
    "rule out": "#0072b2",
    "refer": "#d9a400",
    **_DARKER,
    "group": "#566273",
    "next": "#566273",
    "main": "#1f3a68",
    "second": "#009e73",
    "third": "#b8588f",
    "muted": "#838c99",
}
_ON_BLACK: dict[Tone, str] = {
    "rule out": "#56b4e9",
    "refer": "#f0dc5a",
    **_LIGHTER,
    "group": "#a3aebd",
    "next": "#a3aebd",
    "main": "#b4ccff",
    "second": "#2fc49a",
    "third": "#e08cbc",
    "muted": "#8a93a0",
}
LIGHT = Theme(QColor("#ffffff"), QColor("#1b2230"), QColor("#586272"), QColor("#dce0e6"), _ON_WHITE)
DARK = Theme(QColor("#1e2126"), QColor("#e9ecf1"), QColor("#a9b1bd"), QColor("#3b414b"), _ON_BLACK)
PAPER = Theme(QColor("#ffffff"), QColor("#11161f"), QColor("#49525f"), QColor("#cdd2d9"), _ON_WHITE)


def screen_theme(palette: QPalette | None = None) -> Theme:
    """The theme that suits a widget's palette, or else the application's."""
    window = (palette or QGuiApplication.palette()).color(QPalette.ColorRole.Window)
    return DARK if window.lightness() < 128 else LIGHT


@cache
def load_fonts() -> None:
    """Make the bundled fonts available. There must be an application already."""
    for path in sorted((FOLDER / "fonts").glob("*.[ot]t[fc]")):
        QFontDatabase.addApplicationFont(str(path))


def font(pixels: int, bold: bool = False) -> QFont:
    """The bundled font, set to measure alike on any device."""
    load_fonts()
    face = QFont(list(FAMILIES))
    face.setPixelSize(pixels)
    if bold:
        face.setStyleName("Bold")  # by weight, Qt would fake a bold fallback by printing each letter twice
    face.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    # Ligatures and alternate glyphs cannot be searched for or copied out of a PDF.
    for feature in ("liga", "clig", "calt"):
        face.setFeature(QFont.Tag(feature), 0)
    return face
