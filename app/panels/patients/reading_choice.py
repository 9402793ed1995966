"""The one question that a file of new patients may raise about how to read it."""

from dataclasses import replace

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from app.panels.common.labels import PlainLabel
from app.panels.common.layout import row
from app.panels.inputs.entries import Choices, Combo
from app.panels.inputs.loader.reading_bar import MARKS
from engine.model.table import ReadOptions
from engine.reading.table import ENCODINGS

# By the flag that a refusal names. The sheets are the file's own.
QUESTIONS: dict[str, tuple[str, Choices]] = {
    "--sheet": ("Sheet", ()),
    "--encoding": ("Encoding", [(name, name) for name in ENCODINGS]),
    "--header-row": ("Row of column names", [(str(number), number) for number in range(1, 101)]),
    "--decimal-mark": ("Decimal mark", MARKS),
}


class ReadingChoice(QWidget):
    chosen = Signal(object)  # ReadOptions

    def __init__(self) -> None:
        super().__init__()
        self._label, self.combo = PlainLabel(wrap=False), Combo()
        self._options, self._field = ReadOptions(), ""
        self.combo.setMinimumWidth(200)
        self.setLayout(row(self._label, self.combo, None))
        self.combo.activated.connect(self._choose)
        self.hide()

    def ask(self, flag: str, options: ReadOptions, sheets: tuple[str, ...]) -> None:
        """Hides itself unless the flag is one that it can settle."""
        self.setVisible(flag in QUESTIONS)
        if flag in QUESTIONS:
            label, choices = QUESTIONS[flag]
            self._options, self._field = options, flag.removeprefix("--").replace("-", "_")
            self._label.setText(label)
            self.combo.setAccessibleName(label)
            self.combo.offer(choices or [(sheet, sheet) for sheet in sheets], getattr(options, self._field))

    def _choose(self) -> None:
        base = ReadOptions() if self._field == "sheet" else self._options
        self.chosen.emit(replace(base, **{self._field: self.combo.value}))
