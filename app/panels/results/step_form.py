"""The fields of a protocol's steps and limits. Each change is offered as a function from a protocol to the next."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QGridLayout, QListWidget, QListWidgetItem, QWidget

from app.forms.fields import CUTS, number
from app.panels.common.layout import Hint, PlainLabel, ShortLabel, button, column, form, led_row, panel, row, tooltip
from app.panels.inputs.entries import Choices, Combo, Line
from engine.model.cohort import Cohort
from engine.model.costs import Differential, Verdict
from engine.model.protocol import Limit, Protocol, Route, Step
from engine.presentation.protocol.conditions import bands_text, level_text, verdict_title
from engine.protocols import editing
from engine.protocols.assembly import has_round_before, is_within_round

Change = Callable[[Protocol, int, Cohort], Protocol]  # takes the protocol, the step's position and the cohort
POINTS, TOTAL = (number(-999_999, 999_999, whole=True, optional=optional) for optional in (False, True))
LIMIT = number(-(10**12), 10**12, optional=True)
LIMIT_ENDS = {"high": "Not if ≥", "low": "Not if <", "whole_below": "Nor with decimals if <"}


def route_choices(step: Step, differential: Differential) -> Choices:
    """Where a branch of this step may lead: any verdict, or a step that follows it."""
    onward = [(f"Go to step {following + 1}", following) for following in step.next_steps]
    return [*((verdict_title(verdict), verdict) for verdict in differential.verdicts), *onward]


class Field(Line):
    """Tells of its text only once the user has changed it and finished."""

    typed = Signal()

    def __init__(self, name: str = "", empty: str = "") -> None:
        super().__init__(placeholderText=empty)
        self.setAccessibleName(name)
        self.editingFinished.connect(self._finish)

    def _finish(self) -> None:
        if self.isModified():
            self.setModified(False)
            self.typed.emit()

    def offer(self, text: str) -> None:
        if not self.isModified():
            self.setText(text)


class LeadsForm(QWidget):
    """For a line of a card with columns, the lead that each verdict needs."""

    changed = Signal(object)  # a Change

    def __init__(self) -> None:
        super().__init__()
        self.fields: dict[Verdict, Field] = {}
        self._rows = QWidget()
        self._layout = column(Hint("Stop with this verdict if it leads by at least:"), self._rows, spacing=4)
        self.setLayout(self._layout)

    def show_step(self, step: Step, differential: Differential) -> None:
        verdicts = [verdict for verdict in differential.verdicts if verdict != "refer"]
        if verdicts != list(self.fields):
            self.fields = {verdict: Field(f"Lead for {verdict}", "never") for verdict in verdicts}
            self._rows.hide()
            self._rows.deleteLater()
            self._rows = panel(column(*map(self._row, verdicts), spacing=4))
            self._layout.addWidget(self._rows)
        needed = editing.leads(step)
        for verdict, field in self.fields.items():
            field.offer(TOTAL.show(needed.get(verdict)))

    def _row(self, verdict: Verdict) -> QWidget:
        name, field = ShortLabel(), self.fields[verdict]
        name.say(verdict_title(verdict))
        field.setFixedWidth(124)
        field.typed.connect(partial(self._set_lead, verdict))
        return panel(led_row(name, field))

    def _set_lead(self, verdict: Verdict) -> None:
        text = self.fields[verdict].text().strip()
        self.changed.emit(
            lambda protocol, at, cohort: editing.with_lead(protocol, at, verdict, TOTAL.parse(text), cohort)
        )


class StepForm(QWidget):
    changed = Signal(object)  # a Change

    def __init__(self) -> None:
        super().__init__()
        self.new_round = QCheckBox("Starts a new round")
        self.new_round.setToolTip(tooltip("Untick to order it with the round before. A card then cannot stop between."))
        self.new_round.clicked.connect(self._set_round)
        self._later = Hint("The total is judged at the last step of this round.")
        self.cuts = Field("Cut-offs", "none")
        self.cuts.typed.connect(self._set_cuts)
        self._number = panel(column(form(("Cut-offs", self.cuts)), Hint("For several, type 5; 12"), spacing=3))
        self.level, self.band = Combo(), Combo()
        self.move_level = button("Move the result", self._move)
        moving = form(("Move", self.level), ("to", self.band))
        moving.addRow("", row(self.move_level, None))
        self.band.setAccessibleName("Band to move it to")
        self._category = panel(moving)
        self.bands: list[tuple[PlainLabel, Field, Combo]] = []
        self._grid, self._heading = QGridLayout(), Hint(wrap=False)
        self._grid.addWidget(Hint("Result"), 0, 0)
        self._grid.addWidget(self._heading, 0, 1)
        self._grid.setColumnStretch(0, 1)
        self.rule_out, self.rule_in, self.between = Field(empty="never"), Field(empty="never"), Combo()
        self._totals = panel(form(("Rule out if total ≤", self.rule_out), ("Rule in if total ≥", self.rule_in)))
        self.leads = LeadsForm()
        self.leads.changed.connect(self.changed)
        self._exits = panel(column(self._totals, self.leads, form(("Otherwise", self.between))))
        self.diagnosis = Combo()
        self._starts = Hint("These points include those with which everyone starts.")
        self._column = panel(column(form(("Column of", self.diagnosis)), self._starts, spacing=3))
        self._shown: tuple[Protocol, int] | None = None
        self.diagnosis.activated.connect(lambda: self._shown and self.show_step(*self._shown))
        self.rule_out.typed.connect(self._set_exits)
        self.rule_in.typed.connect(self._set_exits)
        self.between.activated.connect(self._set_between)
        parts = self.new_round, self._number, self._column, self._grid, self._category, self._exits, self._later
        self.setLayout(column(*parts, spacing=10))

    def show_step(self, protocol: Protocol, position: int) -> None:
        self._shown, step, differential = (protocol, position), protocol.steps[position], protocol.differential
        measure = protocol.measure(step.test)
        names = [bands_text(step.bands, (band,), measure) for band in range(step.bands.count + 1)]
        self._number.setVisible(measure.kind == "number")
        self.cuts.offer(CUTS.show(step.bands.cuts))
        self._category.setVisible(bool(step.bands.groups))
        if step.bands.groups:
            levels = [(level_text(level, measure), level) for level in measure.levels]
            self.level.offer(levels, measure.levels[0] if levels else None)
            self.band.offer([("a band of its own", None), *((name, i) for i, name in enumerate(names[:-1]))], None)
        self.new_round.setVisible(has_round_before(protocol, position))
        self.new_round.setChecked(bool(protocol.rounds_at(position)))
        self._offer_columns(step, differential)
        self._starts.setVisible(position == protocol.start)
        # Where a missing result refers, its points or route would change nothing.
        self._show_bands(step, differential, names[:-1] if protocol.safeguards.no_result == "refer" else names)
        judged_later = len(step.routes) == 1 and is_within_round(protocol, position)
        self._exits.setVisible(step.adds_points and not judged_later)
        self._totals.setVisible(bool(step.points))
        self.leads.setVisible(bool(step.columns))
        self._later.setVisible(judged_later)
        between: Route | None = step.routes[-1]
        if step.columns:
            self.leads.show_step(step, differential)
        elif step.points:
            rule_out, between, rule_in = editing.exits(step, differential.verdicts)
            self.rule_out.offer(TOTAL.show(rule_out))
            self.rule_in.offer(TOTAL.show(rule_in))
        self.between.offer(route_choices(step, differential), between)
        self.between.setEnabled(between is not None)
        self._order_tabs()

    def _offer_columns(self, step: Step, differential: Differential) -> None:
        """On a card with one total, that is the only column."""
        self._column.setVisible(bool(step.columns))
        titles = [
            verdict_title(name) if points else f"{verdict_title(name)} (no points)"
            for name, points in zip(differential.diagnoses, step.columns or (step.points,), strict=False)
        ]
        chosen = min(max(self.diagnosis.currentIndex(), 0), len(titles) - 1)
        self.diagnosis.offer([(title, position) for position, title in enumerate(titles)], chosen)

    def _show_bands(self, step: Step, differential: Differential, names: list[str]) -> None:
        self._heading.setText("Points" if step.adds_points else "Then")
        self._grid.setColumnMinimumWidth(1, 124 if step.adds_points or differential.is_two_sided else 190)
        while len(self.bands) < len(names):
            self._add_band(len(self.bands))
        for band, (name, points, route) in enumerate(self.bands):
            used = band < len(names)
            if used:
                name.setText(names[band])
                points.setAccessibleName(f"Points for {names[band]}")
                route.setAccessibleName(f"If {names[band]}")
                if step.adds_points:
                    points.offer(str(step.band_points[band][self.diagnosis.value]))
                else:
                    route.offer(route_choices(step, differential), step.routes[band])
            name.setVisible(used)
            points.setVisible(used and step.adds_points)
            route.setVisible(used and not step.adds_points)

    def _add_band(self, band: int) -> None:
        name, points, route = PlainLabel(), Field(), Combo()
        points.setMaximumWidth(124)
        for place, widget in ((0, name), (1, points), (1, route)):
            self._grid.addWidget(widget, band + 1, place)
        points.typed.connect(partial(self._set_points, band))
        route.activated.connect(partial(self._set_route, band))
        self.bands.append((name, points, route))

    def _order_tabs(self) -> None:
        stops: list[QWidget] = [self.cuts, self.diagnosis, *(field for _, *fields in self.bands for field in fields)]
        for before, after in pairwise(stops):
            self.setTabOrder(before, after)

    def _set_round(self, starts: bool) -> None:
        self.new_round.setChecked(not starts)  # until the change has been accepted
        self.changed.emit(lambda protocol, at, cohort: editing.with_round_joined(protocol, at, not starts, cohort))

    def _set_cuts(self) -> None:
        text = self.cuts.text()
        self.changed.emit(lambda protocol, at, cohort: editing.with_cuts(protocol, at, CUTS.parse(text), cohort))

    def _move(self) -> None:
        level, band = self.level.value, self.band.value
        self.changed.emit(lambda protocol, at, cohort: editing.with_level_in(protocol, at, level, band, cohort))

    def _set_points(self, band: int) -> None:
        text, diagnosis = self.bands[band][1].text().strip(), self.diagnosis.value
        self.changed.emit(
            lambda protocol, at, cohort: editing.with_points(protocol, at, band, POINTS.parse(text), cohort, diagnosis)
        )

    def _set_route(self, band: int, _choice: int) -> None:
        route: Route = self.bands[band][2].value
        self.changed.emit(lambda protocol, at, cohort: editing.with_route(protocol, at, band, route, cohort))

    def _set_exits(self) -> None:
        low, high = self.rule_out.text().strip(), self.rule_in.text().strip()
        self.changed.emit(
            lambda protocol, at, cohort: editing.with_exits(protocol, at, TOTAL.parse(low), TOTAL.parse(high), cohort)
        )

    def _set_between(self) -> None:
        route: Route = self.between.value

        def change(protocol: Protocol, at: int, cohort: Cohort) -> Protocol:
            step, verdicts = protocol.steps[at], protocol.differential.verdicts
            zone = len(step.leads) if step.columns else int(editing.exits(step, verdicts)[0] is not None)
            return editing.with_route(protocol, at, zone, route, cohort)

        self.changed.emit(change)


class LimitsForm(QWidget):
    """The rule-out limit of one test at a time."""

    changed = Signal(object)  # a Change

    def __init__(self) -> None:
        super().__init__()
        self._protocol: Protocol | None = None
        self.test, self.levels = Combo(), QListWidget()
        self.ends = {name: Field(empty="no limit") for name in LIMIT_ENDS}
        self._number = panel(form(*((LIMIT_ENDS[name], field) for name, field in self.ends.items())))
        self.levels.setAccessibleName("Results beyond the limit")
        self.levels.setMaximumHeight(96)
        self._title, self._purpose = PlainLabel(bold=True), Hint()
        self.setLayout(column(self._title, self._purpose, form(("Limit of", self.test)), self._number, self.levels))
        self.test.activated.connect(self._show_limit)
        self.levels.itemChanged.connect(self._set_levels)
        for name, field in self.ends.items():
            field.typed.connect(partial(self._set_end, name))

    def show_protocol(self, protocol: Protocol) -> None:
        self._protocol, tests = protocol, [limit.test for limit in protocol.safeguards.limits] or protocol.tests
        self.setVisible(bool(tests) and protocol.differential.has_normal)
        normal, is_two_sided = protocol.differential.guarded, protocol.differential.is_two_sided
        self._title.setText("Rule-out limits" if is_two_sided else f"Limits of the verdict “{normal}”")
        nobody = "Nobody is ruled out" if is_two_sided else "Nobody gets it"
        self._purpose.setText(f"{nobody} with such a result, whatever else.")
        if tests:
            chosen = self.test.value if self.test.choices and self.test.value in tests else tests[0]
            self.test.offer([(protocol.measure(test).title, test) for test in tests], chosen)
            self._show_limit()

    def _show_limit(self) -> None:
        assert self._protocol is not None
        measure = self._protocol.measure(self.test.value)
        limits = {limit.test: limit for limit in self._protocol.safeguards.limits}
        limit = limits.get(measure.name, Limit(measure.name))
        self._number.setVisible(measure.kind == "number")
        self.levels.setVisible(measure.kind != "number")
        for name, field in self.ends.items():
            field.offer(LIMIT.show(getattr(limit, name)))
        with QSignalBlocker(self.levels):
            if [level_text(level, measure) for level in measure.levels] != [item.text() for item in self._items()]:
                self.levels.clear()
                self.levels.addItems([level_text(level, measure) for level in measure.levels])
            for level, item in zip(measure.levels, self._items(), strict=True):
                item.setData(Qt.ItemDataRole.UserRole, level)
                item.setCheckState(Qt.CheckState.Checked if level in limit.levels else Qt.CheckState.Unchecked)

    def _items(self) -> list[QListWidgetItem]:
        return [self.levels.item(place) for place in range(self.levels.count())]

    def _set_end(self, name: str) -> None:
        test, text = self.test.value, self.ends[name].text().strip()
        self.changed.emit(
            lambda protocol, _, cohort: editing.with_limit(protocol, test, cohort, **{name: LIMIT.parse(text)})
        )

    def _set_levels(self) -> None:
        ticked = (item for item in self._items() if item.checkState() == Qt.CheckState.Checked)
        test, levels = self.test.value, tuple(item.data(Qt.ItemDataRole.UserRole) for item in ticked)
        self.changed.emit(lambda protocol, _, cohort: editing.with_limit(protocol, test, cohort, levels=levels))
