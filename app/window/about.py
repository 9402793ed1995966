"""The version and the credits."""

from PySide6.QtWidgets import QDialog, QDialogButtonBox, QLabel, QWidget

from app.panels.common.labels import Hint, PlainLabel
from app.panels.common.layout import column, row, size_to_screen
from app.state.examples import EXAMPLES_FOLDER
from app.window import look
from app.window.manual import Pages
from engine.model.version import VERSION

CREDITS = """
# Method

The layer method follows Zhang Qinghua, Pang Guohong, Li Xintai and Zhang Xueqiu, *Journal of Electronics &
Information Technology* 43(10), 2021, doi 10.11999/JEIT200821.

# Software and fonts

Triwise is under the MIT licence. It is built on Qt and PySide6 (LGPL 3), NumPy, SciPy, pandas, scikit-learn,
pyqtgraph, python-calamine, pyreadstat, xlrd, chardetng and msgspec. Its fonts are Inter (SIL Open Font
License 1.1) and WenQuanYi Micro Hei (Apache License 2.0).
"""


class About(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("About Triwise")
        size_to_screen(self, 620, 560)
        logo = QLabel(pixmap=look.icon().pixmap(56, 56))
        name = column(
            PlainLabel(f"Triwise {VERSION}", bold=True, scale=1.5),
            Hint("It analyses past patients. A protocol needs local validation before any clinical use."),
            spacing=2,
        )
        self.credits = Pages()
        text = f"\n{(EXAMPLES_FOLDER / 'CREDITS.md').read_text(encoding='utf-8')}{CREDITS}"
        self.credits.setMarkdown(text.replace("\n# ", "\n### "))
        self.credits.typeset()
        close = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        close.rejected.connect(self.reject)
        heading = row(logo, name, spacing=14)
        heading.setStretch(1, 1)
        self.setLayout(column(heading, self.credits, close, margin=16, spacing=12))
