"""What each verdict costs for each kind of patient."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QGridLayout, QSizePolicy

from app.forms.costs import MISTAKES, REFERRALS, TypedCosts, cost_texts, read_costs, stated_costs, with_costs
from app.forms.fields import amount_text
from app.panels.common.labels import Hint, Message, PlainLabel, ShortLabel, tooltip
from app.panels.common.layout import column
from app.panels.inputs.entries import Entry, Line
from app.panels.inputs.zone_bar import ZoneBar
from app.state.document import Document, Setting
from engine.model.costs import COST_NAMES

# By field, in the order of the Tab key: (row, column, caption, explanation)
CELLS = {
    "false_negative": (1, 1, "Missed case", "The harm of sending home a patient who has the condition."),
    "false_positive": (3, 2, "False alarm", "The harm of treating a patient who does not have the condition."),
    "defer_positive": (2, 1, "Referral", "The cost of ending undecided on a patient who has the condition."),
    "defer_negative": (2, 2, "Referral", "The cost of ending undecided on a patient who does not have it."),
    "true_positive": (3, 1, "Correct", "The cost of a correct rule-in. Usually 0."),
    "true_negative": (1, 2, "Correct", "The cost of a correct rule-out. Usually 0."),
}
REFER = (
    "A patient whom the tests leave in doubt may be passed on, to a specialist or a definitive test. "
    "Untick this if every patient must be ruled in or out."
)
THRESHOLDS = "The cheapest verdict changes at the risks β and α. If nobody could be referred, it would change at p*."
NEVER_PAYS = "At these costs a referral never pays, so every patient is decided and the layer method is left out."


class CostMatrix(Entry):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._setting = Setting(document, "costs", stated_costs, with_costs)
        self._setting.setParent(self)
        self._typed = TypedCosts()
        self._changed = False  # by the user, since the study last agreed with the fields
        self.cells = {name: Line(alignment=Qt.AlignmentFlag.AlignRight) for name in CELLS}
        self.captions = {name: Hint(caption, wrap=False) for name, (_, _, caption, _) in CELLS.items()}
        self.headings = (ShortLabel(bold=True), ShortLabel(bold=True))
        self.referrals = QCheckBox("Refer")
        self.referrals.setToolTip(tooltip(REFER))
        self.referrals.setAccessibleName("Undecided patients may be referred")
        self.message, self.bar = Message(), ZoneBar()
        self.setLayout(column(self._grid(), self.message, self.bar, Hint(THRESHOLDS), spacing=8))
        for name, cell in self.cells.items():
            cell.setAccessibleName(f"Cost of {COST_NAMES[name]}")
            cell.textEdited.connect(self._preview)
            cell.editingFinished.connect(self.confirm)
        self.referrals.clicked.connect(self._switch)
        self._setting.changed.connect(self.revert)
        self.revert()

    def _grid(self) -> QGridLayout:
        grid = QGridLayout()
        grid.setHorizontalSpacing(8)
        grid.setVerticalSpacing(4)
        grid.addWidget(Hint("Truth:", wrap=False), 0, 0)
        for position, heading in enumerate(self.headings, 1):
            grid.addWidget(heading, 0, position)
            grid.setColumnStretch(position, 1)
        for name, (row, side, _, _) in CELLS.items():
            self.captions[name].setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            grid.addLayout(column(self.captions[name], self.cells[name], spacing=1), row, side)
        verdicts = (PlainLabel("Rule out", wrap=False), self.referrals, PlainLabel("Rule in", wrap=False))
        for row, verdict in enumerate(verdicts, 1):
            verdict.setMinimumHeight(self.cells["false_negative"].sizeHint().height())
            grid.addWidget(verdict, row, 0, Qt.AlignmentFlag.AlignBottom)
        return grid

    def name_outcomes(self, positive: str, negative: str) -> None:
        self.headings[0].say(positive)
        self.headings[1].say(negative)

    def confirm(self) -> None:
        typed = self._read()
        for cell in self.cells.values():
            cell.setModified(False)
        blank = not any(cell.text().strip() for cell in self.cells.values())
        self.fault = "" if blank else typed.why_not
        if self._changed and not self.fault:
            self._changed = False
            self._setting.set(typed.costs)
        self._mark(typed.faults)

    def insist(self) -> str:
        """Mark what keeps these costs from being used, empty mistakes included, and say what that is."""
        typed = self._read()
        faults = dict.fromkeys(typed.lacking, typed.why_not) | typed.faults
        self._mark(faults)
        if faults:
            self.reveal()
        return next(iter(faults.values()), "")

    def reveal(self) -> None:
        super().reveal()
        self.cells[next(iter([*self._typed.faults, *self._typed.lacking, MISTAKES[0]]))].setFocus()

    def revert(self) -> None:
        costs = self._setting.value
        for name, text in cost_texts(costs).items():
            self.cells[name].setText(text)
        self.referrals.setChecked(costs is None or costs.losses is not None)
        self._changed = False
        self.confirm()

    def _switch(self) -> None:
        self._changed = True
        self.confirm()

    def _preview(self) -> None:
        """The bar and the proposals follow each key, but a half-typed number is not yet a fault."""
        self._changed = True
        if not self._read().faults:
            self._mark({})

    def _read(self) -> TypedCosts:
        refers = self.referrals.isChecked()
        self._typed = typed = read_costs({name: cell.text().strip() for name, cell in self.cells.items()}, refers)
        for name, cell in self.cells.items():
            if name in REFERRALS:
                cell.setEnabled(refers)
                cell.setPlaceholderText(amount_text(typed.proposed.get(name)))
                self.captions[name].setText("Referral (proposed)" if refers and not cell.text() else "Referral")
            else:
                cell.setPlaceholderText("needed" if name in MISTAKES else "0")
        self.bar.show_costs(typed.costs)
        return typed

    def _mark(self, faults: dict[str, str]) -> None:
        for name, cell in self.cells.items():
            proposal = " Left empty, it is a quarter of the mistake." if name in REFERRALS else ""
            cell.mark(faults.get(name, ""), CELLS[name][3] + proposal)
        costs = self._typed.costs
        if faults:
            self.message.say(" ".join(dict.fromkeys(faults.values())), "error")
        else:
            sound = costs and not costs.faults()
            self.message.say(NEVER_PAYS if costs and sound and costs.losses and not costs.may_refer else "", "warning")
