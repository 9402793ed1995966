"""The application's colours, font and icon, in light and dark."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QIcon, QPalette
from PySide6.QtWidgets import QApplication

from app.drawing import theme
from resources import FOLDER

APPEARANCES = {"system": "Follow the &system", "light": "&Light", "dark": "&Dark"}
FONT_PIXELS = 13

# Only widgets that ask for it by a property are restyled; everything else is Fusion under the palette.
_SHEET = """
QPushButton[primary="true"] {{ background: {accent}; color: {on_accent}; font-weight: bold; border: 2px solid {accent};
    border-radius: 5px; padding: 5px 16px; }}
QPushButton[primary="true"]:hover {{ background: {hover}; border-color: {hover}; }}
QPushButton[primary="true"]:focus {{ border-color: {ink}; }}
QPushButton[primary="true"]:disabled {{ background: {rule}; border-color: {rule}; color: {faint}; }}
QPushButton[tile="true"] {{ background: {ground}; border: 1px solid {rule}; border-radius: 6px; }}
QPushButton[tile="true"]:hover, QPushButton[tile="true"]:focus {{ border-color: {accent}; background: {wash}; }}
QLineEdit[faulty="true"] {{ border: 2px solid #d1382c; border-radius: 3px; padding: 1px; background: {ground}; }}
QLabel[badge="true"] {{ background: {accent}; color: {on_accent}; border-radius: 10px; }}
QFrame[hairline="true"], QSplitter[hairline="true"]::handle {{ background: {rule}; border: none; }}
QTabBar[pages="true"]::tab {{ padding: 8px 16px 6px 16px; border: none; border-bottom: 3px solid transparent;
    color: {faint}; }}
QTabBar[pages="true"]::tab:hover {{ color: {ink}; }}
QTabBar[pages="true"]::tab:selected {{ color: {ink}; border-bottom-color: {accent}; }}
QTabBar[pages="true"]::tab:selected:focus {{ background: {wash}; }}
QTabBar[pages="true"]::tab:disabled {{ color: {disabled}; }}
QListWidget[sections="true"] {{ background: transparent; border: none; outline: none; }}
QListWidget[sections="true"]::item {{ padding: 7px 8px; border-radius: 5px; }}
QListWidget[sections="true"]::item:selected {{ background: {rule}; color: {ink}; }}
QListWidget[sections="true"]::item:selected:focus {{ background: {accent}; color: {on_accent}; }}
"""


def icon() -> QIcon:
    return QIcon(str(FOLDER / "icons" / "triwise.svg"))


def dress(application: QApplication, appearance: str) -> None:
    application.setStyle("Fusion")
    application.setWindowIcon(icon())
    theme.load_fonts()
    font = QFont(list(theme.FAMILIES))
    font.setPointSizeF(FONT_PIXELS * 72 / application.primaryScreen().logicalDotsPerInch())
    application.setFont(font)
    set_appearance(appearance)


def set_appearance(appearance: str) -> None:
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    system_is_dark = application.styleHints().colorScheme() == Qt.ColorScheme.Dark
    dark = appearance == "dark" or (appearance == "system" and system_is_dark)
    colours = _colours(dark)
    application.setPalette(_palette(colours))
    application.setStyleSheet(_SHEET.format(**colours))


def _colours(dark: bool) -> dict[str, str]:
    base = theme.DARK if dark else theme.LIGHT
    own = {
        "window": ("#f4f5f7", "#272b32"),
        "button": ("#fbfbfc", "#383d46"),
        "stripe": ("#f7f8fa", "#23272d"),
        "accent": ("#2456a6", "#8fb4f5"),
        "hover": ("#1c4586", "#abc7f8"),
        "on_accent": ("#ffffff", "#101a2b"),
        "wash": ("#eaf0fa", "#2b3547"),
        "disabled": ("#9aa1ac", "#6f7784"),
        "placeholder": ("#6f7886", "#939ba8"),
    }
    shared = {name: getattr(base, name).name() for name in ("ground", "ink", "faint", "rule")}
    return shared | {name: pair[dark] for name, pair in own.items()}


def _palette(colours: dict[str, str]) -> QPalette:
    role = QPalette.ColorRole
    texts = (role.WindowText, role.Text, role.ButtonText)
    uses = {
        "ground": (role.Base, role.ToolTipBase),
        "stripe": (role.AlternateBase,),
        "ink": (*texts, role.ToolTipText),
        "placeholder": (role.PlaceholderText,),
        "accent": (role.Highlight, role.Accent, role.Link, role.LinkVisited),
        "on_accent": (role.HighlightedText,),
    }
    palette = QPalette(QColor(colours["button"]), QColor(colours["window"]))
    for name, roles in uses.items():
        for each in roles:
            palette.setColor(each, QColor(colours[name]))
    for each in (*texts, role.PlaceholderText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(colours["disabled"]))
    palette.setColor(QPalette.ColorGroup.Disabled, role.Base, QColor(colours["window"]))
    return palette
