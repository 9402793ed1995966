"""The line of news at the foot of the window."""

from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QStatusBar

from app.panels.common.layout import button

MESSAGE_TIME = 15_000  # milliseconds


class StatusBar(QStatusBar):
    def __init__(self) -> None:
        super().__init__(sizeGripEnabled=False)
        self._path = Path()
        self.open = button("Open", self._open)
        self.open.setFixedHeight(self.fontMetrics().height() + 2)  # so that the window above does not move
        self.addPermanentWidget(self.open)
        self.open.hide()
        self.messageChanged.connect(self.open.hide)

    def say(self, message: str) -> None:
        self.showMessage(message, MESSAGE_TIME)

    def offer(self, message: str, path: Path) -> None:
        """News of an export stays until there is other news, with a button that opens what was written."""
        self.showMessage(message)
        self._path = path
        self.open.setText("Open the folder" if path.is_dir() else "Open the file")
        self.open.show()

    def _open(self) -> None:
        if not QDesktopServices.openUrl(QUrl.fromLocalFile(self._path)):
            self.say(f"No program on this computer opens {self._path}")
