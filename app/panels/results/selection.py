"""What is selected, among the tables, plots and trees that show the same things."""

from PySide6.QtCore import QObject, Signal


class Selections(QObject):
    changed = Signal(str)  # the name that they share
    hovered = Signal(str, object)  # that name, and the row under the mouse or None

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._rows: dict[str, int | None] = {}

    def row(self, name: str) -> int | None:
        return self._rows.get(name)

    def select(self, name: str, row: int | None) -> None:
        if name and row != self.row(name):
            self._rows[name] = row
            self.changed.emit(name)

    def clear(self) -> None:
        for name in list(self._rows):
            self.select(name, None)
