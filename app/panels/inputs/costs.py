"""What mistakes cost: the cost matrix and the risks that it implies, or a limit on misses."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QFont, QPainter, QPainterPath, QPaintEvent
from PySide6.QtWidgets import QCheckBox, QGridLayout, QRadioButton, QSizePolicy, QWidget

from app.drawing.theme import SIGNS, Theme, screen_theme
from app.forms import fields as typed
from app.forms.costs import (
    MISTAKES,
    REFERRALS,
    TypedCosts,
    cost_texts,
    implied_text,
    lone_alarm_cost,
    lone_referral_cost,
    read_costs,
    stated_costs,
    with_costs,
    with_lone_alarm_cost,
    with_lone_referral_cost,
)
from app.forms.fields import amount_text
from app.panels.common.layout import Hint, Message, PlainLabel, ShortLabel, button, column, form, panel, row, tooltip
from app.panels.inputs.entries import Entry, Line, TextEntry
from app.state.document import Document, Setting, setting_at
from engine.model.costs import COST_NAMES, Costs, Verdict

# The risks from 0 to 100%, coloured by the verdict that is cheapest there.

BAR_HEIGHT = 20
CENTRE = Qt.AlignmentFlag.AlignCenter


def _percent(risk: float) -> str:
    """With the digits that it takes to tell a risk from 0 and from 100%."""
    gap = min(risk, 1 - risk)
    decimals = next((places for places in range(1, 6) if gap * 100 >= 10.0 ** (1 - places)), 6)
    return f"{risk * 100:.{decimals}f}".rstrip("0").rstrip(".") + "%"


class ZoneBar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.zones: list[tuple[Verdict, float, float, str]] = []  # (verdict, from, to, the same in words)
        self._threshold = 0.0
        font = QFont()
        font.setPointSizeF(font.pointSizeF() * 0.9)
        self.setFont(font)
        self.setFixedHeight(BAR_HEIGHT + 3 * self.fontMetrics().height() + 10)
        self.setAccessibleName("The cheapest verdict at each risk")

    def show_costs(self, costs: Costs | None) -> None:
        self.zones, explanation = [], ""
        if costs and not costs.faults():
            self._threshold = low = high = costs.threshold
            names = ("", "")
            if costs.losses and costs.may_refer:
                low, high, names = costs.losses.beta, costs.losses.alpha, (" (β)", " (α)")
                self.zones = [("refer", low, high, "in between")]
            self.zones.insert(0, ("rule out", 0, low, f"risk up to {_percent(low)}{names[0]}"))
            self.zones.append(("rule in", high, 1, f"from {_percent(high)}{names[1]}"))
            explanation = ". ".join(f"{verdict.capitalize()}: {words}" for verdict, _, _, words in self.zones)
            explanation += f".\nIf every patient must be decided, ruling in pays from {_percent(costs.threshold)} (p*)."
        self.setToolTip(tooltip(explanation))
        self.setAccessibleDescription(explanation)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, line = screen_theme(self.palette()), self.fontMetrics().height()
        bar = QRectF(0, line + 4, self.width(), BAR_HEIGHT)
        outline = QPainterPath()
        outline.addRoundedRect(bar, 4, 4)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillPath(outline, theme.rule)
            painter.setPen(theme.faint)
            if not self.zones:
                painter.drawText(bar, CENTRE, "The cheapest verdict at each risk will show here")
                return
            self._paint_scale(painter, theme, bar, line)
            self._paint_key(painter, theme, bar, line)
            painter.setClipPath(outline)
            for verdict, low, high, _ in self.zones:
                painter.fillRect(
                    QRectF(low * bar.width(), bar.top(), (high - low) * bar.width(), 99), theme.colour(verdict)
                )
            painter.setClipping(False)
            at = min(max(self._threshold * bar.width(), 1), bar.width() - 1)
            painter.fillRect(QRectF(at - 2, bar.top(), 4, bar.height()), theme.ground)
            painter.fillRect(QRectF(at - 1, bar.top() - 3, 2, bar.height() + 3), theme.ink)

    def _paint_scale(self, painter: QPainter, theme: Theme, bar: QRectF, line: int) -> None:
        text, advance = f"p* {_percent(self._threshold)}", self.fontMetrics().horizontalAdvance
        left = min(max(self._threshold * bar.width() - advance(text) / 2, 0), bar.width() - advance(text))
        mark = QRectF(left, 0, advance(text) + 1, line)
        for end, start in (("0%", 0), ("100% risk", bar.width() - advance("100% risk") - 1)):
            place = QRectF(start, 0, advance(end) + 1, line)
            if not place.intersects(mark.adjusted(-6, 0, 6, 0)):
                painter.drawText(place, CENTRE, end)
        painter.setPen(theme.ink)
        painter.drawText(mark, CENTRE, text)

    def _paint_key(self, painter: QPainter, theme: Theme, bar: QRectF, line: int) -> None:
        sides = {"rule out": Qt.AlignmentFlag.AlignLeft, "rule in": Qt.AlignmentFlag.AlignRight}
        place = QRectF(0, bar.bottom() + 4, bar.width(), line)
        for verdict, _, _, words in self.zones:
            side, title = sides.get(verdict, Qt.AlignmentFlag.AlignHCenter), f"{SIGNS[verdict]} {verdict.capitalize()}"
            painter.setPen(theme.ink)
            box = painter.boundingRect(place, side, title)
            painter.drawText(box, Qt.AlignmentFlag.AlignRight, verdict.capitalize())
            painter.setPen(theme.colour(verdict))
            painter.drawText(box, Qt.AlignmentFlag.AlignLeft, SIGNS[verdict])
            painter.setPen(theme.faint)
            painter.drawText(place.translated(0, line), side, words)


# What each verdict costs for each kind of patient.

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
        for name, (line, side, _, _) in CELLS.items():
            self.captions[name].setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            grid.addLayout(column(self.captions[name], self.cells[name], spacing=1), line, side)
        verdicts = (PlainLabel("Rule out", wrap=False), self.referrals, PlainLabel("Rule in", wrap=False))
        for line, verdict in enumerate(verdicts, 1):
            verdict.setMinimumHeight(self.cells["false_negative"].sizeHint().height())
            grid.addWidget(verdict, line, 0, Qt.AlignmentFlag.AlignBottom)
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


# What mistakes cost: the sums themselves, or a limit on misses from which the run works them out.

NO_SUMS = (
    "No sums are needed. The run finds the cheapest protocol that keeps this, and shows the costs that it implies."
)


class Mistakes(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._put_aside: Costs | None = None  # to come back if the user turns to the sums again
        self.by_sums, self.by_limit = QRadioButton("Costs of &mistakes"), QRadioButton("A &limit on misses")
        self.matrix = CostMatrix(document)
        setting = setting_at(document, "floors.min_sensitivity", "limit on misses")
        self.limit = TextEntry(setting, typed.ONE_IN, unit="true cases", empty="such as 100", width=96)
        setting = Setting(document, "cost of a referral", lone_referral_cost, with_lone_referral_cost)
        self.referral = TextEntry(
            setting, typed.number(optional=True), unit="if allowed", empty="no referral", width=96
        )
        setting = Setting(document, "cost of a false alarm", lone_alarm_cost, with_lone_alarm_cost)
        self.alarm = TextEntry(setting, typed.number(optional=True), unit="if known", empty="estimated", width=96)
        self.implied, self.adopt = Message("info"), button("Use these costs", self._adopt)
        self.adopt.setToolTip("Put them in the cost matrix, to adjust. The limit stays, as a floor under Safety.")
        self._note = Hint(NO_SUMS)
        limit = form(
            ("Miss at most 1 in", self.limit), ("A false alarm costs", self.alarm), ("A referral costs", self.referral)
        )
        self._without = panel(column(limit, self._note, self.implied, row(self.adopt, None)))
        self.setLayout(column(row(self.by_sums, self.by_limit, None, spacing=14), self.matrix, self._without))
        self.stops = (
            *(self.by_sums, self.by_limit, *self.matrix.cells.values(), self.matrix.referrals),
            *(self.limit.line, self.alarm.line, self.referral.line, self.adopt),
        )
        self._given = Setting(document, "costs", lambda s: (stated_costs(s), s.floors.min_sensitivity), lambda s, _: s)
        self._given.setParent(self)
        self._given.changed.connect(self._follow_study)
        self.by_sums.clicked.connect(self._choose_sums)
        self.by_limit.clicked.connect(self._choose_limit)
        document.opened.connect(self._start)
        document.changed.connect(self._show_implied)
        self._start()

    def objection(self) -> str:
        """Why a run cannot start, with the focus on the field to mend; empty if it can."""
        if self.by_sums.isChecked():
            return "Complete or correct the costs in step 2." if self.matrix.insist() else ""
        if self.limit.fault or self._document.study.floors.min_sensitivity is None:
            self.limit.setFocus()
            return self.limit.fault or "Say how many cases may be missed, such as 1 in 100."
        return ""

    def _start(self) -> None:
        self._put_aside = None
        self._show(by_limit=False)
        self._follow_study()

    def _follow_study(self) -> None:
        costs, floor = self._given.value
        if costs or floor is not None or self._document.study.implied:
            self._show(by_limit=costs is None)

    def _show(self, *, by_limit: bool) -> None:
        (self.by_limit if by_limit else self.by_sums).setChecked(True)
        # What is hidden is disabled too, so that text left in it holds up no run.
        for part, shown in ((self.matrix, not by_limit), (self._without, by_limit)):
            part.setEnabled(shown)
            part.setHidden(not shown)
        self._show_implied()

    def _choose_limit(self) -> None:
        if costs := stated_costs(self._document.study):
            self._put_aside = costs
            # Referral stays allowed, since today's practice or a kept version may refer.
            study = with_lone_referral_cost(self._document.asked, costs.defer_negative)
            self._document.set_study(study, "doing without costs")
        self.matrix.revert()
        self._show(by_limit=True)
        if self._document.study.floors.min_sensitivity is None:
            self.limit.setFocus()

    def _choose_sums(self) -> None:
        self.limit.revert()
        self.alarm.revert()
        self.referral.revert()
        if self._put_aside and stated_costs(self._document.study) is None:
            self._document.set_study(with_costs(self._document.asked, self._put_aside), "costs")
        self._show(by_limit=False)

    def _implied_costs(self) -> Costs | None:
        analysis = self._document.analysis
        return analysis.costs if analysis and analysis.study.implied and not self._document.stale else None

    def _show_implied(self) -> None:
        costs = self._implied_costs()
        self.implied.say(implied_text(costs, self._document.study.review.style.currency) if costs else "")
        self.adopt.setHidden(costs is None)
        self._note.setHidden(costs is not None)

    def _adopt(self) -> None:
        self._document.set_study(with_costs(self._document.asked, self._implied_costs()), "adopting the costs")
        self.matrix.reveal()
