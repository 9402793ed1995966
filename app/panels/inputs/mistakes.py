"""What mistakes cost: the sums themselves, or a limit on misses from which the run works them out."""

from PySide6.QtWidgets import QRadioButton, QWidget

from app.forms import fields as typed
from app.forms.costs import (
    implied_text,
    lone_alarm_cost,
    lone_referral_cost,
    stated_costs,
    with_costs,
    with_lone_alarm_cost,
    with_lone_referral_cost,
)
from app.panels.common.labels import Hint, Message
from app.panels.common.layout import button, column, form, panel, row
from app.panels.inputs.cost_matrix import CostMatrix
from app.panels.inputs.entries import TextEntry
from app.state.document import Document, Setting, setting_at
from engine.model.costs import Costs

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
