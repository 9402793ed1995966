"""The application's colours, font and icon, in light and dark."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QIcon, QPalette
from PySide6.QtWidgets import QApplication

from app.drawing import theme
from resources import FOLDER

APPEARANCES = {"system": "Follow the &system", "light": "&Light", "dark": "&Dark"}
FONT_PIXELS = 13

# A widget asks for a style by a property; the rest is Fusion under the palette, with lists that drop down and scroll.
_SHEET = """
QPushButton[primary="true"] {{ background: {accent}; color: {on_accent}; font-weight: bold; border: 2px solid {accent};
    border-radius: 5px; padding: 5px 16px; }}
QPushButton[primary="true"]:hover {{ background: {hover}; border-color: {hover}; }}
QPushButton[primary="true"]:focus {{ border-color: {ink}; }}
QPushButton[primary="true"]:disabled {{ background: {rule}; border-color: {rule}; color: {faint}; }}
QPushButton[tile="true"] {{ background: {ground}; border: 1px solid {rule}; border-radius: 6px; }}
QPushButton[tile="true"]:hover, QPushButton[tile="true"]:focus {{ border-color: {accent}; background: {wash}; }}
Line, CheckList {{ border: 1px solid {edge}; border-radius: 3px; }}
Line {{ padding: 2px 3px; }}
Line:disabled, CheckList:disabled {{ border-color: {rule}; }}
Line:focus, Line[faulty="true"] {{ border: 2px solid {accent}; padding: 1px 2px; }}
Line[faulty="true"] {{ border-color: #e04538; }}
CheckList:focus, QTableView[roomy="true"]:focus {{ border-color: {accent}; }}
QCheckBox::indicator, QAbstractItemView::indicator {{ width: 12px; height: 12px; background: {ground};
    border: 1px solid {edge}; border-radius: 3px; }}
QCheckBox::indicator:checked, QAbstractItemView::indicator:checked {{ background: {accent}; image: url("{tick}"); }}
QRadioButton::indicator {{ width: 12px; height: 12px; background: {ground}; border: 1px solid {edge};
    border-radius: 7px; }}
QRadioButton::indicator:checked {{ width: 6px; height: 6px; border: 4px solid {accent}; }}
QCheckBox::indicator:focus, QRadioButton::indicator:focus {{ border-color: {ink}; }}
QScrollBar {{ background: transparent; }}
QScrollBar:vertical {{ width: 13px; }}
QScrollBar:horizontal {{ height: 13px; }}
QScrollBar::handle {{ background: {edge}; border-radius: 4px; margin: 2px; min-width: 9px; min-height: 9px; }}
QScrollBar::handle:vertical {{ min-height: 28px; }}
QScrollBar::handle:horizontal {{ min-width: 28px; }}
QScrollBar::handle:hover {{ background: {faint}; }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
QComboBox {{ combobox-popup: 0; }}
QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
QProgressBar[slim="true"] {{ background: {rule}; border: none; border-radius: 4px; }}
QProgressBar[slim="true"]::chunk {{ background: {accent}; border-radius: 4px; }}
QLabel[badge="true"] {{ background: {accent}; color: {on_accent}; border-radius: 10px; }}
QFrame[hairline="true"], QSplitter[parted="true"]::handle {{ background: {rule}; border: none; }}
QTabBar[pages="true"]::tab {{ padding: 8px 12px 6px 12px; border: none; border-bottom: 3px solid transparent;
    color: {faint}; }}
QTabBar[pages="true"]::tab:hover {{ color: {ink}; }}
QTabBar[pages="true"]::tab:selected {{ color: {ink}; border-bottom-color: {accent}; }}
QTabBar[pages="true"]::tab:selected:focus {{ background: {wash}; }}
QTabBar[pages="true"]::tab:disabled {{ color: {disabled}; }}
QTabBar[switcher="true"]::tab {{ margin: 5px 0 5px 4px; padding: 4px 7px; border: 1px solid transparent;
    border-radius: 5px; color: {ink}; }}
QTabBar[switcher="true"]::tab:hover {{ background: {rule}; }}
QTabBar[switcher="true"]::tab:selected {{ background: {wash}; border-color: {accent}; color: {accent}; }}
QTabBar[switcher="true"]::tab:selected:focus {{ background: {accent}; color: {on_accent}; }}
QTabBar[switcher="true"]::tab:disabled {{ color: {disabled}; }}
QTabWidget[pages="true"]::pane {{ border: none; border-top: 1px solid {rule}; top: -1px; }}
QTableView[roomy="true"] {{ border: 1px solid {rule}; gridline-color: {rule};
    selection-background-color: {picked}; selection-color: {ink}; }}
QTableView[roomy="true"]::item {{ padding: 0 4px; }}
QTableView[roomy="true"] QHeaderView {{ background: {ground}; }}
QTableView[roomy="true"] QHeaderView::section, QTableView[roomy="true"] QTableCornerButton::section {{
    background: {stripe}; color: {faint}; padding: 3px 7px; border: none; border-bottom: 1px solid {rule}; }}
QListWidget[sections="true"] {{ background: transparent; border: none; outline: none; }}
QListWidget[sections="true"]::item {{ padding: 7px 8px; border-radius: 5px; }}
QListWidget[sections="true"]::item:selected {{ background: {rule}; color: {ink}; }}
QListWidget[sections="true"]::item:selected:focus {{ background: {accent}; color: {on_accent}; }}
"""


def icon() -> QIcon:
    return QIcon(str(FOLDER / "icons" / "triwise.svg"))


def dress(application: QApplication, appearance: str) -> None:
    """Give the application its style, its icon and this appearance."""
    application.setStyle("Fusion")
    application.setWindowIcon(icon())
    set_appearance(appearance)


def set_appearance(appearance: str) -> None:
    """Set the application's colours and font for "light", "dark" or "system"."""
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    system_is_dark = application.styleHints().colorScheme() == Qt.ColorScheme.Dark
    dark = appearance == "dark" or (appearance == "system" and system_is_dark)
    colours = _colours(dark)
    application.setPalette(_palette(colours))
    tick = FOLDER / "icons" / ("tick-dark.svg" if dark else "tick-light.svg")
    application.setStyleSheet(_SHEET.format(tick=tick.as_posix(), **colours))
    # Last, because on Windows a style sheet brings back the system's fonts for tables, lists and menus.
    theme.load_fonts()
    font = QFont(list(theme.FAMILIES))
    font.setPointSizeF(FONT_PIXELS * 72 / application.primaryScreen().logicalDotsPerInch())
    application.setFont(font)


def _colours(dark: bool) -> dict[str, str]:
    base = theme.DARK if dark else theme.LIGHT
    by_role = {
        "window": ("#f4f5f7", "#272b32"),
        "button": ("#fbfbfc", "#383d46"),
        "stripe": ("#f7f8fa", "#23272d"),
        "accent": ("#2456a6", "#8fb4f5"),
        "hover": ("#1c4586", "#abc7f8"),
        "on_accent": ("#ffffff", "#101a2b"),
        "wash": ("#eaf0fa", "#2b3547"),
        "picked": ("#d3e1f7", "#35496b"),
        "edge": ("#adb4bf", "#68717f"),
        "disabled": ("#9aa1ac", "#6f7784"),
        "placeholder": ("#6f7886", "#939ba8"),
    }
    shared = {name: getattr(base, name).name() for name in ("ground", "ink", "faint", "rule")}
    return shared | {name: pair[dark] for name, pair in by_role.items()}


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
