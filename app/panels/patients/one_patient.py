"""One patient's results, typed as they arrive."""

from PySide6.QtWidgets import QCheckBox, QGridLayout, QWidget

from app.drawing.theme import SIGNS, screen_theme
from app.panels.common.layout import Hint, Message, PlainLabel, button, column, panel, row, scrolling, tooltip
from app.panels.inputs.entries import Combo, Line
from app.panels.results.block_views import SectionView
from engine.model.messages import InputError
from engine.model.table import YES_NO, Measure
from engine.model.versions import SharedProtocol
from engine.presentation.blocks import tone_of
from engine.presentation.protocol.conditions import is_yes_no
from engine.presentation.use.patients import decision_text, fields_by_round, typed_answer
from engine.use.applying import Decision


class OnePatient(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._shared: SharedProtocol | None = None
        self.fields: dict[str, Line | Combo] = {}
        self.unavailable: dict[str, QCheckBox] = {}
        self._names: dict[str, PlainLabel] = {}
        self._form = scrolling(QWidget())
        self._form.viewport().setAutoFillBackground(False)
        self.clear = button("Next patient", self._start_again)
        self.answer, self.refusal, self.path = PlainLabel(bold=True, scale=1.6), Message(), SectionView()
        self.answer.setAccessibleName("Answer")
        self.answer.setContentsMargins(14, 14, 14, 14)
        left = column(Hint("Leave a result empty until it is in."), self._form, row(self.clear, None))
        layout = row(left, column(self.answer, self.refusal, self.path, spacing=0), spacing=16, margin=12)
        layout.setStretch(0, 2)
        layout.setStretch(1, 3)
        self.setLayout(layout)

    def use(self, shared: SharedProtocol) -> None:
        self._shared = shared
        self.fields, self.unavailable, self._names = {}, {}, {}
        grid = QGridLayout()
        grid.setSpacing(9)
        for title, measures in fields_by_round(shared.protocol):
            grid.addWidget(Hint(title), grid.rowCount(), 0, 1, 3)
            for measure in measures:
                place = grid.rowCount()
                for across, widget in enumerate(self._make_row(measure)):
                    grid.addWidget(widget, place, across)
        grid.setColumnStretch(0, 1)
        grid.setColumnStretch(1, 1)
        self._form.setWidget(page := panel(column(row(grid, 6), None)))
        page.setAutoFillBackground(False)
        self._decide()

    def _make_row(self, measure: Measure) -> tuple[QWidget, ...]:
        name, title = measure.name, measure.title
        field: Line | Combo
        names = dict(measure.value_names)
        if measure.kind == "number" and not is_yes_no(measure):
            field = Line(
                placeholderText=", ".join(f"{value}: {value_name}" for value, value_name in names.items())
                or measure.unit
            )
            # Not at each key: on the way to 120, a result of 1 would flash a verdict that is not the patient's.
            field.textEdited.connect(self._wait)
            field.editingFinished.connect(self._decide)
        else:
            field = Combo()
            field.offer([("", ""), *((names.get(level, level), level) for level in measure.levels or dict(YES_NO))], "")
            field.activated.connect(self._decide)
        field.setAccessibleName(title)
        box = QCheckBox("No result")
        box.setAccessibleName(f"No result for {title}")
        box.setToolTip(tooltip("The test cannot be done, or failed. The protocol's rule for a missing result applies."))
        box.toggled.connect(field.setDisabled)
        box.toggled.connect(self._decide)
        self._names[name] = PlainLabel(title if measure.unit in title else f"{title} ({measure.unit})")
        self.fields[name], self.unavailable[name] = field, box
        return self._names[name], field, box

    def _start_again(self) -> None:
        if self._shared:
            self.use(self._shared)
            next(iter(self.fields.values()), self.clear).setFocus()

    def _wait(self) -> None:
        self._announce(None, "Press Enter")

    def _decide(self) -> None:
        if self._shared is None:
            return
        results = {
            name: entry.text() if isinstance(entry, Line) else entry.value for name, entry in self.fields.items()
        }
        unavailable = [name for name, box in self.unavailable.items() if box.isChecked()]
        try:
            answer = typed_answer(self._shared.protocol, results, unavailable, self._shared.endings)
        except InputError as refusal:
            self._announce(None, "No answer")
            self.refusal.say(str(refusal))
        else:
            self._announce(answer.decision, decision_text(answer.decision, self._shared))
            self.path.show_blocks(answer.blocks)

    def _announce(self, decision: Decision | None, text: str) -> None:
        tone = "muted" if decision is None else "next"
        if self._shared and decision and decision.decision != "order":
            tone = tone_of(self._shared.protocol.differential, decision.decision)
        theme = screen_theme()
        self.answer.setText(f"{SIGNS[tone]} {text}" if tone in SIGNS else text)
        self.answer.setStyleSheet(
            f"background: {theme.tint(tone, 0.18).name()}; border-left: 4px solid {theme.colour(tone).name()};"
        )
        self.refusal.say("")
        if decision is None:
            self.path.show_blocks(())
        for name, label in self._names.items():
            font = label.font()
            font.setBold(decision is not None and name in decision.next_tests)
            label.setFont(font)
