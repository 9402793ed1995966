"""The four choices that steer the reading of a file."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QSpinBox, QWidget

from app.panels.common.layout import Hint, column, panel, row
from app.panels.inputs.entries import Combo, Entry
from app.state.document import Setting
from engine.model.table import ReadOptions
from engine.reading.table import ENCODINGS

FLAGS = {"--sheet": "sheet", "--header-row": "header_row", "--encoding": "encoding", "--decimal-mark": "decimal_mark"}
MARKS = (("Point: 1.5", "."), ("Comma: 1,5", ","))


class ReadingBar(Entry):
    """Edits a setting that holds ReadOptions."""

    def __init__(self, setting: Setting) -> None:
        super().__init__()
        self._setting = setting
        self._sheets: Sequence[str] = ()
        self._used: ReadOptions | None = None
        self.sheet, self.encoding, self.decimal_mark = Combo(), Combo(), Combo()
        self.header_row = QSpinBox(maximum=9999)
        self.header_row.setKeyboardTracking(False)
        self.header_row.setToolTip("The row that holds the names of the columns.")
        self._parts: dict[str, QWidget] = {}
        layout = row(spacing=10)
        for name in FLAGS.values():
            field, label = getattr(self, name), name.replace("_", " ").capitalize()
            field.setAccessibleName(label)
            self._parts[name] = part = panel(column(Hint(label, wrap=False), field, spacing=2))
            part.setMaximumWidth(220)
            layout.addWidget(part, 100)
            if isinstance(field, Combo):
                field.activated.connect(partial(self._choose, name))
        layout.addStretch(1)
        self.setLayout(layout)
        self.header_row.valueChanged.connect(self._choose_row)
        setting.setParent(self)
        setting.changed.connect(self.revert)

    def describe(self, sheets: Sequence[str], used: ReadOptions | None) -> None:
        """`used` holds what the reader worked out, if it got that far."""
        self._sheets, self._used = sheets, used
        self.revert()

    def ask_for(self, flag: str) -> None:
        if flag in FLAGS:
            getattr(self, FLAGS[flag]).setFocus()

    def confirm(self) -> None:
        self.header_row.interpretText()

    def revert(self) -> None:
        asked, used = self._setting.value, self._used or ReadOptions()

        def automatic(name: str) -> str:
            found = getattr(used, name) if getattr(asked, name) is None else None
            return f"Automatic: {found}" if found else "Automatic"

        sheets = self._sheets or ([asked.sheet] if asked.sheet else [])
        self.sheet.offer([(automatic("sheet"), None), *((name, name) for name in sheets)], asked.sheet)
        self.encoding.offer([(automatic("encoding"), None), *((name, name) for name in ENCODINGS)], asked.encoding)
        self.decimal_mark.offer([("Automatic", None), *MARKS], asked.decimal_mark)
        self.header_row.blockSignals(True)
        self.header_row.setSpecialValueText(automatic("header_row"))
        self.header_row.setValue(asked.header_row or 0)
        self.header_row.blockSignals(False)
        self._parts["sheet"].setHidden(not sheets)
        self._parts["encoding"].setHidden(bool(sheets))

    def _choose(self, name: str, _: int) -> None:
        options = replace(self._setting.value, **{name: getattr(self, name).value})
        if options.sheet != self._setting.value.sheet:
            options = replace(options, header_row=None)  # it was a row of the other sheet
        self._setting.set(options)

    def _choose_row(self, number: int) -> None:
        self._setting.set(replace(self._setting.value, header_row=number or None))
