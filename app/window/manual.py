"""The manual, read offline."""

from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QImage, QKeySequence, QResizeEvent, QShortcut, QTextCursor, QTextDocument, QTextTable
from PySide6.QtWidgets import QDialog, QLineEdit, QTextBrowser, QWidget

from app.panels.common.layout import button, column, row, size_to_screen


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
