"""Questions and messages in a box, and the choice of a file. Tests answer them by patching this module."""

from pathlib import Path

from PySide6.QtCore import QDir, QMimeData, Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from app.state.paths import reachable

SPREADSHEETS = "Spreadsheets (*.csv *.tsv *.txt *.gz *.xlsx *.xlsm *.xls *.ods *.sav *.dta);;All files (*)"

_folder = [QDir.homePath()]  # where the last file was chosen


def ask(parent: QWidget, title: str, text: str, *answers: str) -> str:
    """The answer that was chosen. The first is the default; the last is also that of Escape."""
    box = QMessageBox(parent)
    box.setWindowTitle(title)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    box.setIcon(QMessageBox.Icon.Question if len(answers) > 1 else QMessageBox.Icon.Information)
    box.setText(text)
    buttons = [box.addButton(answer, QMessageBox.ButtonRole.ActionRole) for answer in answers]
    box.setDefaultButton(buttons[0])
    box.setEscapeButton(buttons[-1])
    box.exec()
    clicked = box.clickedButton()
    box.deleteLater()
    return next((answer for answer, button in zip(answers, buttons, strict=True) if button is clicked), answers[-1])


def tell(parent: QWidget, title: str, text: str) -> None:
    """Show a message, and wait for OK."""
    ask(parent, title, text, "OK")


def file_to_open(parent: QWidget, title: str, filters: str = SPREADSHEETS) -> Path | None:
    """Ask for a file to open; None if the user cancels."""
    return _chosen(QFileDialog.getOpenFileName(parent, title, _folder[0], filters)[0])


def folder_to_fill(parent: QWidget, title: str) -> Path | None:
    """Ask for a folder to write into; None if the user cancels."""
    name = QFileDialog.getExistingDirectory(parent, title, _folder[0])
    folder = _chosen(name)
    _folder[0] = name or _folder[0]
    return folder


def file_to_save(parent: QWidget, title: str, name: str, filters: str) -> Path | None:
    """Ask where to save a file; None if the user cancels.

    The suffix of the proposed name is added if the user types none. The dialog asks before replacing a file.
    """
    dialog = QFileDialog(parent, title, _folder[0], filters)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(Path(name).suffix.lstrip("."))
    dialog.selectFile(name)
    chosen = dialog.selectedFiles()[0] if dialog.exec() else ""
    dialog.deleteLater()
    return _chosen(chosen)


def dropped_file(data: QMimeData) -> Path | None:
    """The first local file among what was dropped, if any."""
    return next((reachable(Path(url.toLocalFile())) for url in data.urls() if url.isLocalFile()), None)


def _chosen(name: str) -> Path | None:
    if not name:
        return None
    _folder[0] = str(Path(name).parent)
    return reachable(Path(name))
