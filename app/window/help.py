"""The manual, the credits, and what the user sees of an error that we did not foresee."""

from pathlib import Path

from PySide6.QtCore import QObject, Qt, QUrl, Signal
from PySide6.QtGui import QImage, QKeySequence, QResizeEvent, QShortcut, QTextCursor, QTextDocument, QTextTable
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QLabel, QLineEdit, QTextBrowser, QWidget

from app.panels.common import prompts
from app.panels.common.layout import Hint, PlainLabel, button, column, row, size_to_screen
from app.state import home
from app.state.examples import EXAMPLES_FOLDER
from app.state.home import Home
from app.state.recovery import Recovery
from app.window import look
from engine.model.version import VERSION

# The manual, read offline.


class Pages(QTextBrowser):
    """Markdown with room between its paragraphs and with pictures that fit. It follows links to files only."""

    def __init__(self) -> None:
        super().__init__()
        self.setOpenLinks(False)
        self.document().setDocumentMargin(18)
        self.anchorClicked.connect(self._follow)
        self.sourceChanged.connect(self.typeset)

    def show_page(self, path: Path) -> None:
        self.setSource(QUrl.fromLocalFile(path), QTextDocument.ResourceType.MarkdownResource)

    def _follow(self, link: QUrl) -> None:
        target = self.source().resolved(link)
        path = Path(target.toLocalFile())
        if target.isLocalFile() and path.suffix == ".md" and path.is_file():
            self.show_page(path)
            self._go_to_heading(target.fragment())

    def _go_to_heading(self, anchor: str) -> None:
        block = self.document().begin()
        while anchor and block.isValid():
            if block.blockFormat().headingLevel() and _letters(block.text()) == _letters(anchor):
                top = self.document().documentLayout().blockBoundingRect(block).top()
                self.verticalScrollBar().setValue(int(top))
                return
            block = block.next()

    def typeset(self) -> None:
        block = self.document().begin()
        while block.isValid():
            cursor, shape = QTextCursor(block), block.blockFormat()
            if shape.headingLevel():
                shape.setTopMargin(18)
                shape.setBottomMargin(6)
            shape.setNonBreakableLines(False)
            cursor.setBlockFormat(shape)
            block = block.next()
        for table in self.document().rootFrame().childFrames():
            if isinstance(table, QTextTable):
                frame = table.format()
                frame.setCellPadding(4)
                frame.setBorderCollapse(True)
                table.setFormat(frame)
        self._fit_pictures()

    def _fit_pictures(self) -> None:
        page, room = self.document(), self.viewport().width() - 60
        cursor = page.find("\ufffc")
        while not cursor.isNull():
            picture = cursor.charFormat().toImageFormat()
            image = QImage(self.source().resolved(QUrl(picture.name())).toLocalFile())
            if not image.isNull():
                picture.setWidth(min(room, image.width()))
                pixels = min(image.width(), round(room * self.devicePixelRatioF()))
                smooth = image.scaledToWidth(pixels, Qt.TransformationMode.SmoothTransformation)
                page.addResource(QTextDocument.ResourceType.ImageResource, QUrl(picture.name()), smooth)
                cursor.setCharFormat(picture)
            cursor = page.find("\ufffc", cursor)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_pictures()


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text)).casefold()


class Manual(QDialog):
    def __init__(self, folder: Path, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Triwise manual")
        size_to_screen(self, 1000, 800)
        self.setMaximumWidth(1000)
        self._index = folder / "README.md"
        self.pages = Pages()
        back = button("&Back", self.pages.backward)
        back.setEnabled(False)
        self.pages.backwardAvailable.connect(back.setEnabled)
        self.search = QLineEdit(placeholderText="Find on this page")
        self.search.setMaximumWidth(240)
        self.search.returnPressed.connect(self._find)
        QShortcut(QKeySequence.StandardKey.Find, self).activated.connect(self.search.setFocus)
        bar = row(back, button("&Contents", self.show_contents), None, self.search)
        self.setLayout(column(bar, self.pages, margin=10))
        self.show_contents()
        self.pages.setFocus()

    def show_contents(self) -> None:
        if self._index.is_file():
            self.pages.show_page(self._index)
        else:
            self.pages.setPlainText(f"The manual is missing from {self._index.parent}. Install Triwise again.")

    def _find(self) -> None:
        if not self.pages.find(self.search.text()):
            self.pages.moveCursor(QTextCursor.MoveOperation.Start)
            self.pages.find(self.search.text())


# The version and the credits.

CREDITS = """
# Method

The layer method follows Zhang Qinghua, Pang Guohong, Li Xintai and Zhang Xueqiu, *Journal of Electronics &
Information Technology* 43(10), 2021, doi 10.11999/JEIT200821.

# Software and fonts

Triwise is under the MIT licence. It is built on Qt and PySide6 (LGPL 3), NumPy, SciPy, pandas, scikit-learn,
pyqtgraph, python-calamine, pyreadstat, xlrd, lxml, chardetng, Babel, Pint and msgspec. Its fonts are Inter (SIL Open
Font License 1.1) and WenQuanYi Micro Hei (Apache License 2.0).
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


# Unforeseen errors.


class CrashDialog(QObject):
    _happened = Signal(bool)

    def __init__(self, window: QWidget, home: Home, recovery: Recovery) -> None:
        super().__init__(window)
        self._window, self._home, self._recovery = window, home, recovery
        self._telling = False
        self._last = ""
        # Queued, because the error may come from another thread, or from the middle of painting.
        self._happened.connect(self._tell, Qt.ConnectionType.QueuedConnection)

    def report(self, error: BaseException) -> None:
        """An error that repeats while the dialog is up is neither shown nor logged again."""
        place = home.describe(error)
        logged = (self._telling and place == self._last) or home.record(error, self._home.log)
        self._last = place
        if not self._telling:
            self._telling = True
            self._happened.emit(logged)

    def _tell(self, logged: bool) -> None:
        text = (
            "Triwise ran into a fault of its own and could not finish that step.\n\n"
            "Your work is still here. You can carry on, but it is wise to save it now."
        )
        if logged:
            text += f"\n\nTo report the fault, send this file. It holds no patient data:\n{self._home.log}"
        try:
            self._recovery.keep()
            prompts.tell(self._window, "Something went wrong", text)
        finally:
            self._telling = False
