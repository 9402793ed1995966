"""The costs of several diagnoses: two figures for each among the steps, and the whole matrix on a page of its own."""

import textwrap
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QFont
from PySide6.QtWidgets import QApplication, QCheckBox, QGridLayout, QWidget

from app.forms import fields as typed
from app.forms.rows import is_amount, matrix_rows, read_matrix_rows
from app.panels.common import prompts
from app.panels.common.layout import Hint, PlainLabel, button, caption, column, led_row, panel, row, tooltip
from app.panels.common.tables import LEFT, RIGHT, Index, clipboard_rows
from app.panels.inputs.entries import Fields, Switch, TextEntry
from app.panels.inputs.table_entry import TableEntry
from app.state import diagnoses
from app.state.diagnoses import FALSE_ALARM, MISS, illnesses_of, matrix_of, with_matrix
from app.state.document import Document, Setting
from engine.cohort.prices import read_cost_matrix
from engine.model.costs import CostMatrix
from engine.model.messages import InputError
from engine.model.table import Source
from engine.reading.notes import counted
from engine.reading.source import load_source

FIGURES = {  # the heading, the name for Undo, and the explanation
    MISS: ("Missed case", "cost of missing {}", "The harm of excluding {} in a patient who has it."),
    FALSE_ALARM: ("False alarm", "cost of a false alarm of {}", "The harm of naming {} in a patient who lacks it."),
}
REFER = "A patient whom the tests leave in doubt may be passed on. It is proposed at a quarter of each mistake."
RULE = "Naming one diagnosis for another costs the false alarm of the one plus the miss of the other."
ADVICE = (
    f"{RULE} A cell in bold no longer follows those figures; empty it to have it follow again. "
    "To remove a verdict, select its row and press Delete."
)
FEW = 6  # diagnoses, whose columns have room beside the steps
MOST_UNWRAPPED = 4  # diagnoses, whose headings have room on one line
COLUMN_WIDTH, VERDICT_WIDTH, TICK_WIDTH = 94, 160, 130


def _referral_switch(document: Document) -> Switch:
    switch = Switch(Setting(document, "referral", diagnoses.refers, diagnoses.with_referral), "Allow referral")
    switch.setToolTip(tooltip(REFER))
    return switch


class DiagnosisCosts(QWidget):
    """A miss and a false alarm for each illness."""

    matrix_wanted = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        headings = [heading for heading, _, _ in FIGURES.values()]
        self.figures = Fields(document, illnesses_of, self._entries, headings)
        self.note = Hint()
        self.referral, self.matrix = _referral_switch(document), button("&Whole matrix…", self.matrix_wanted.emit)
        self.setLayout(column(self.figures, self.note, led_row(self.referral, self.matrix), spacing=6))
        document.inputs_changed.connect(self._follow)
        self._follow()

    def _entries(self, name: str) -> list[TextEntry]:
        entries = []
        for figure, (_, label, explanation) in FIGURES.items():
            get = partial(diagnoses.figure_of, name=name, figure=figure)
            put = partial(diagnoses.with_figure, name=name, figure=figure)
            entry = TextEntry(
                Setting(self._document, label.format(name), get, put), typed.number(optional=True), width=0
            )
            entry.line.setAlignment(RIGHT)
            entry.setToolTip(tooltip(explanation.format(name)))
            entries.append(entry)
        return entries

    def objection(self) -> str:
        """Why a run cannot start, with the focus on what is to be mended; empty if it can."""
        matrix = matrix_of(self._document.study)
        if not (faults := matrix.faults()):
            return ""
        blank = [entry for entries in self.figures.entries.values() for entry in entries if not entry.line.text()]
        if blank and (matrix.normal or not diagnoses.set_by_hand(matrix)):
            blank[0].reveal()
            return f"Type the {blank[0].line.accessibleName()} in step 2."
        self.matrix_wanted.emit()
        return next(iter(faults.values()))

    def _follow(self) -> None:
        matrix = matrix_of(self._document.study)
        by_hand = len(diagnoses.set_by_hand(matrix))
        self.note.setText(f"The matrix has {counted(by_hand, 'cell')} set by hand." if by_hand else RULE)
        for entries in self.figures.entries.values():
            for entry in entries:
                entry.line.setPlaceholderText("" if by_hand and not matrix.normal else "needed")


class MatrixGrid(TableEntry):
    """A row for each verdict and a column for each diagnosis."""

    def __init__(self, document: Document) -> None:
        self._document, self._pasting = document, False
        super().__init__(
            Setting(document, "cost matrix", matrix_of, with_matrix),
            ("Verdict",),
            matrix_rows,
            lambda rows: read_matrix_rows(rows, matrix_of(document.study), follow=not self._pasting),
        )
        self.view.setEditTriggers(self.view.editTriggers() & ~self.view.EditTrigger.SelectedClicked)
        self.view.horizontalHeader().setMinimumSectionSize(COLUMN_WIDTH)

    def revert(self) -> None:
        names, header = matrix_of(self._document.study).diagnoses, self.view.horizontalHeader()
        many = len(names) > MOST_UNWRAPPED
        self.set_headers(("Verdict", *(map(self._heading, names) if many else names)), range(1, len(names) + 1))
        for position, name in enumerate(names, 1):
            self.model.horizontalHeaderItem(position).setToolTip(tooltip(f"The patient truly has: {name}"))
        header.setSectionResizeMode(0, header.ResizeMode.Interactive)
        header.resizeSection(0, VERDICT_WIDTH if many else 2 * VERDICT_WIDTH)
        header.setTextElideMode(Qt.TextElideMode.ElideNone if many else Qt.TextElideMode.ElideRight)
        super().revert()

    def _heading(self, name: str) -> str:
        """In lines that fit a narrow column."""
        lines = textwrap.wrap(name, 12, break_long_words=False, max_lines=3, placeholder="…")
        return "\n".join(
            self.fontMetrics().elidedText(line, Qt.TextElideMode.ElideRight, COLUMN_WIDTH - 14) for line in lines
        )

    def recheck(self) -> None:
        """Also show the cells that have followed, unless the grid holds text that the study does not."""
        matrix = matrix_of(self._document.study)
        if len(matrix.diagnoses) + 1 != self.model.columnCount():
            return  # `revert` is about to be told of the other diagnoses
        by_hand, bold = diagnoses.set_by_hand(matrix), QFont()
        bold.setBold(True)
        positions = [position for position, cells in enumerate(self.rows) if any(cells)]
        self._busy = True
        for position, cells in zip(() if self._edited else positions, matrix_rows(matrix), strict=False):
            self.model.item(position, 0).setToolTip(tooltip(cells[0]))
            for place, name in enumerate(matrix.diagnoses, 1):
                self.model.item(position, place).setText(cells[place])
                self.model.item(position, place).setFont(bold if (cells[0], name) in by_hand else QFont())
        self._busy = False
        super().recheck()

    def rows_to_fill(self, index: Index) -> set[int]:
        return set()

    def paste(self) -> None:
        """A matrix with its headings takes the place of this one. Bare numbers go in at the current cell."""
        pasted = [cells for cells in clipboard_rows() if any(cells)]
        if len(pasted) > 1 and len(pasted[0]) > 2 and not is_amount(pasted[0][0]) and self._has_headings(pasted):
            try:
                self.take(
                    read_cost_matrix(Source("The pasted text", QApplication.clipboard().text().encode("utf-8-sig")))
                )
            except InputError as error:
                self.message.say(str(error))
        else:
            self._pasting = True
            super().paste()
            self._pasting = False

    @staticmethod
    def _has_headings(pasted: list[list[str]]) -> bool:
        """Diagnoses may be called by numbers, so the first row heads the others if it names what they begin with."""
        return not all(map(is_amount, pasted[0][1:])) or set(pasted[0][1:]) <= {cells[0] for cells in pasted[1:]}

    def take(self, matrix: CostMatrix) -> None:
        self._document.set_study(diagnoses.with_imported(self._document.asked, matrix), "cost matrix")
        self.revert()


class MatrixPage(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.grid, self.referral = MatrixGrid(document), _referral_switch(document)
        self.ticks: dict[str, QCheckBox] = {}
        self._tick_grid = QGridLayout()
        self.add = button("&Add the verdict", self._add_group)
        self.choose, self.paste = button("&Import…", self._choose_file), button("Paste", self.grid.paste)
        words = column(
            PlainLabel("Cost matrix", bold=True, scale=1.25),
            Hint("What each verdict (a row) costs for a patient who truly has each diagnosis (a column)."),
            spacing=2,
        )
        group = row(PlainLabel("One of these:", wrap=False), panel(self._tick_grid), self.add, None)
        self._tick_grid.setContentsMargins(0, 0, 0, 0)
        heading = led_row(words, self.referral, self.choose, self.paste)
        page = column(heading, self.grid, group, Hint(ADVICE), margin=16)
        page.setStretchFactor(self.grid, 1)
        self.setLayout(page)
        self.setFocusProxy(self.grid)
        document.inputs_changed.connect(self._follow)
        self._follow()

    @property
    def is_wide(self) -> bool:
        """Whether its columns need the room of the steps."""
        return len(matrix_of(self._document.study).diagnoses) > FEW

    def _follow(self) -> None:
        names = matrix_of(self._document.study).diagnoses
        self.setEnabled(bool(names))
        if names == tuple(self.ticks):
            return
        for old in self.ticks.values():
            old.hide()
            old.deleteLater()
        elide = self.fontMetrics().elidedText
        self.ticks = {name: QCheckBox(caption(elide(name, Qt.TextElideMode.ElideRight, TICK_WIDTH))) for name in names}
        before: QWidget = self.grid.view
        for place, (name, tick) in enumerate(self.ticks.items()):
            tick.setToolTip(tooltip(name))
            self._tick_grid.addWidget(tick, *divmod(place, FEW if len(names) > FEW else 4), LEFT)
            self.setTabOrder(before, tick)
            before = tick

    def _add_group(self) -> None:
        try:
            names = [name for name, tick in self.ticks.items() if tick.isChecked()]
            self._document.set_study(diagnoses.with_group(self._document.asked, names), "the new verdict")
        except InputError as error:
            self.grid.message.say(str(error))
            return
        self.grid.view.scrollToBottom()
        for tick in self.ticks.values():
            tick.setChecked(False)

    def _choose_file(self) -> None:
        if path := prompts.file_to_open(self, "Import a cost matrix"):
            self._document.submit(
                "cost matrix",
                f"Reading {path.name}",
                lambda _: read_cost_matrix(load_source(path)),
                partial(self._take_file, path),
                lambda refusal: self.grid.message.say(str(refusal)),
            )

    def _take_file(self, path: Path, matrix: CostMatrix) -> None:
        self._document.input_paths.add(path)
        self.grid.take(matrix)
