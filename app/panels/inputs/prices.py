"""The price of each test: typed, pasted or imported."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QLayout, QWidget

from app.forms import fields as typed
from app.forms import rows as price_form
from app.panels.common import prompts
from app.panels.common.layout import Hint, Message, PlainLabel, button, column, form, led_row, panel, row
from app.panels.common.tables import Index, clipboard_rows
from app.panels.inputs.entries import Line, TextEntry
from app.panels.inputs.table_entry import TableEntry
from app.state.document import Document, Setting, setting_at
from engine.cohort.prices import read_price_list, read_prices
from engine.combining.output import with_turnaround
from engine.model.messages import InputError, Notice, Progress
from engine.model.table import Source
from engine.model.tariff import Price
from engine.presentation.notices import message
from engine.presentation.notices.fixes import with_ignored
from engine.reading.notes import counted, quoted
from engine.reading.source import load_source

WIDTH = 860
ADVICE = (
    "Select several cells and type once to fill them all. In a group, such as one blood draw, a patient's first test "
    "costs its price, and each later one its price in the group. A panel is a group whose later tests are free."
)


class PriceGrid(TableEntry):
    def __init__(self, document: Document) -> None:
        # The tests are part of the value, so that the rows follow when a column becomes a test or ceases to be one.
        setting = Setting(
            document,
            "prices",
            lambda study: (study.prices, document.inputs.test_columns),
            lambda study, prices: replace(study, prices=prices),
        )
        super().__init__(
            setting,
            ("Test", "Price", "Group", "Price in the group", "Minutes"),
            lambda value: price_form.price_rows(value[0], value[1], document.table),
            lambda rows: price_form.read_price_rows(rows, document.table),
            {0: lambda: document.inputs.test_columns},
            numeric=(1, 3, 4),
        )
        header = self.view.horizontalHeader()
        for position, width in ((1, 72), (2, 100), (3, 122), (4, 70)):
            header.setSectionResizeMode(position, header.ResizeMode.Interactive)
            header.resizeSection(position, width)
        self.view.setEditTriggers(self.view.editTriggers() & ~self.view.EditTrigger.SelectedClicked)

    def paste(self) -> None:
        """Rows that begin with a test's name go to that test. With headers, they are read as a price list is."""
        pasted = [cells for cells in clipboard_rows() if any(cells)]
        if not pasted or min(map(len, pasted)) < 2 or (price_form.is_amount(pasted[0][0]) and self._in_amounts()):
            super().paste()
        elif any(map(price_form.is_amount, pasted[0][1:])) or not pasted[0][1]:
            self.set_rows(price_form.merged_by_name(self.rows, pasted))
        else:
            try:
                prices = read_prices(Source("The pasted text", QApplication.clipboard().text().encode("utf-8-sig")))
            except InputError as error:
                self.message.say(str(error))
            else:
                width = None if any(price.minutes for price in prices) else -1  # a list without minutes leaves them be
                rows = [price_form.price_cells(price)[:width] for price in prices]
                self.set_rows(price_form.merged_by_name(self.rows, rows))

    def rows_to_fill(self, index: Index) -> set[int]:
        """A panel has one price, whichever of its tests it is typed beside."""
        members = price_form.panel_of(self.rows, index.row()) if index.column() == 1 else []
        return super().rows_to_fill(index) | set(members)

    def selected_tests(self) -> list[int]:
        """The positions of the rows that have a test's name and a selected cell."""
        return sorted({index.row() for index in self.view.selectedIndexes() if index.siblingAtColumn(0).data()})

    def _in_amounts(self) -> bool:
        return self.view.currentIndex().column() > 0


class PricesPage(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.grid = PriceGrid(document)
        self.note, self.notices, self.lacking = Hint(), Message("warning"), Message("warning")
        self.free = button("They are free", self._make_free)
        self.leave_out = button("Leave them out", self._leave_out)
        self._fixes = panel(led_row(self.lacking, self.free, self.leave_out))
        self.clear = button("Clear all", lambda: self._set(()))
        words = column(
            PlainLabel("Prices of the tests", bold=True, scale=1.25),
            Hint("Type, paste or import each test's price, and its minutes to a result."),
            spacing=2,
        )
        heading = led_row(words, button("&Import…", self.choose_file), button("Paste", self.grid.paste), self.clear)
        self.waiting = TextEntry(
            setting_at(document, "waiting_cost", "cost of waiting"),
            typed.AMOUNT_OR_NOTHING,
            unit="per patient. A round waits the minutes of its slowest test.",
            empty="0",
        )
        waiting = form(("An hour's &wait costs", self.waiting))
        page = column(
            heading,
            self.note,
            self.notices,
            self.grid,
            self._fixes,
            self._panel_row(),
            Hint(ADVICE),
            4,
            waiting,
            margin=16,
        )
        page.setStretchFactor(self.grid, 1)
        self.setLayout(page)
        self.setMaximumWidth(WIDTH)
        self.setAcceptDrops(True)
        self.setFocusProxy(self.grid)
        document.inputs_changed.connect(self._follow)
        document.opened.connect(self._start)
        self._follow()
        self._start()

    def _panel_row(self) -> QLayout:
        self.panel_name, self.panel_price = Line(placeholderText="its name"), Line(placeholderText="its price")
        self.panel_name.setAccessibleName("Name of the panel")
        self.panel_price.setAccessibleName("Price of the panel")
        self.panel_price.setFixedWidth(80)
        self.panel_price.returnPressed.connect(self._make_panel)
        self.make_panel = button("Apply to the selected tests", self._make_panel)
        return row(PlainLabel("A panel", wrap=False), self.panel_name, self.panel_price, self.make_panel)

    def _make_panel(self) -> None:
        grid, name, price = self.grid, self.panel_name.text().strip(), self.panel_price.text().strip()
        if len(members := grid.selected_tests()) < 2:
            grid.message.say("Select the panel's tests in the table first, with Shift or Ctrl.")
        elif not (name and price):
            grid.message.say("Type the panel's name and its price.")
            (self.panel_price if name else self.panel_name).setFocus()
        else:
            grid.set_rows(price_form.as_panel(grid.rows, members, name, price))
            self.panel_name.clear()
            self.panel_price.clear()

    def choose_file(self) -> None:
        if path := prompts.file_to_open(self, "Import a price list"):
            self._import(path)

    def _import(self, path: Path) -> None:
        def work(_: Progress) -> tuple[tuple[Price, ...], tuple[Notice, ...]]:
            return read_price_list(load_source(path))

        def done(found: tuple[tuple[Price, ...], tuple[Notice, ...]]) -> None:
            self._document.input_paths.add(path)
            study = self._document.study
            self._set(with_turnaround(found[0], study.prices) if study.recipe else found[0])
            self.notices.say("\n".join(f"{path.name}: {message(notice)}" for notice in found[1]))

        def refused(refusal: InputError) -> None:
            self.grid.message.say(str(refusal))

        self._document.submit("prices", f"Reading {path.name}", work, done, refused)

    def _set(self, prices: tuple[Price, ...]) -> None:
        self._document.edit("prices", prices=prices)
        self.grid.revert()
        self.notices.say("")

    def _make_free(self) -> None:
        inputs = self._document.inputs
        self._set((*inputs.study.prices, *(Price(test, 0) for test in price_form.unpriced(inputs))))

    def _leave_out(self) -> None:
        inputs = self._document.inputs
        study = with_ignored(inputs.study, *price_form.unpriced(inputs))
        self._document.edit("leaving out tests", ignore=study.ignore, directions=study.directions)

    def _start(self) -> None:
        self.notices.say("")
        self.grid.view.setCurrentIndex(self.grid.model.index(0, 1))

    def _follow(self) -> None:
        study = self._document.study
        lacking = price_form.unpriced(self._document.inputs) if study.prices else []
        self.lacking.say(f"No price yet for {counted(len(lacking), 'test')}: {quoted(lacking, most=4)}")
        self._fixes.setHidden(not lacking or bool(self.grid.fault))
        self.clear.setEnabled(bool(study.prices))
        self.note.setText(study.review.style.data_note)
        self.note.setHidden(not study.review.style.data_note)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        """A spreadsheet that is dropped here is a price list. Other files are the window's to open."""
        path = prompts.dropped_file(event.mimeData())
        event.setAccepted(path is not None and path.suffix.lower() not in (".json", ".triwise"))

    def dropEvent(self, event: QDropEvent) -> None:
        if path := prompts.dropped_file(event.mimeData()):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()
            self._import(path)
