"""Four steps on the left, and on the right the table that they make."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QDialog, QListWidget, QListWidgetItem, QTabWidget, QWidget

from app.panels.combine.step import CHANGE, FINISH, Draft, Plan, ask_for_joins
from app.panels.combine.steps import OutcomeStep, ResultsStep, TestsStep, VisitsStep
from app.panels.common import prompts
from app.panels.common.activity import Activity
from app.panels.common.layout import (
    Message,
    PlainLabel,
    button,
    column,
    hairline,
    led_row,
    panel,
    row,
    scrolling,
    size_to_screen,
)
from app.panels.common.questions import QuestionSheet
from app.panels.common.tables import TableView, TextModel
from app.panels.inputs.loader.page import ICONS
from app.state import combining
from app.state.document import Document
from app.state.history import Inputs
from engine.combining.combine import Combined
from engine.combining.proposals import with_answer
from engine.model.messages import Answer, InputError, OpenQuestions, Question
from engine.model.recipe import Recipe
from engine.presentation.combining import preview_grid, questions_text, size_text
from engine.presentation.notices import merge_notices

SIZE = (1240, 680)
STEPS_WIDTH = 480
TITLES = ("&1  Results", "&2  Visits and time", "&3  Tests", "&4  Outcome")
RECIPES = "Projects and protocols (*.triwise *.json)"
WIDEST_COLUMN = 170


class Preview(QWidget):
    """The table as it would be, the questions that are open, and what became of everything else."""

    def __init__(self, draft: Draft, ask: Callable[[], object]) -> None:
        super().__init__()
        self.answer = button("Ans&wer…", lambda: ask())
        self.answer.hide()
        self._draft = draft
        self._shown: Combined | None = None
        self.title, self.refusal = PlainLabel("Reading the results…", bold=True, scale=1.15), Message("warning")
        self.model, self.view = TextModel(self), TableView()
        self.view.setProperty("roomy", True)
        self.view.setAccessibleName("The combined table")
        self.view.setModel(self.model)
        self.view.horizontalHeader().setMaximumSectionSize(WIDEST_COLUMN)
        self.view.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.notices = QListWidget()
        self.notices.setWordWrap(True)
        self.notices.setSpacing(2)
        self.notices.setAccessibleName("What became of the rest")
        self.notices.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        layout = column(led_row(self.title, self.answer), self.refusal, self.view, self.notices)
        layout.setStretchFactor(self.view, 5)
        layout.setStretchFactor(self.notices, 3)
        self.setLayout(layout)
        draft.changed.connect(self._follow)

    def _follow(self) -> None:
        combined = self._draft.combined
        questions = combined.questions if combined else ()
        self.refusal.say(questions_text(questions) if questions else self._draft.refusal)
        self.answer.setVisible(bool(questions))
        if combined is None and self._draft.refusal:
            self.title.setText("No table yet")
        if combined is self._shown:
            return
        self._shown = combined
        self.notices.clear()
        if combined is None:
            self.model.set_rows((), ())
            return
        self.title.setText(size_text(combined))
        grid = preview_grid(combined)
        numeric = [at for at, heading in enumerate(grid.headings) if heading.numeric]
        self.model.set_rows([heading.label for heading in grid.headings], grid.rows, numeric)
        self.view.resizeColumnsToContents()
        for group in merge_notices(combined.notices):
            QListWidgetItem(self.style().standardIcon(ICONS[group.severity]), group.message, self.notices)


class CombineDialog(QDialog):
    combined = Signal(object, object)  # the inputs, and the paths of the files that they came from

    def __init__(self, document: Document, plan: Plan, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Combine exports into one row for each patient")
        self._document = document
        self.draft = draft = Draft(document, plan, self)
        self.results, self.visits = ResultsStep(draft, self._use_recipe), VisitsStep(draft)
        self.tests, self.outcome = TestsStep(draft), OutcomeStep(draft)
        self._steps = (self.results, self.visits, self.tests, self.outcome)
        self.tabs = QTabWidget()
        for part in (self.tabs, self.tabs.tabBar()):
            part.setProperty("pages", True)
        for title, step in zip(TITLES, self._steps, strict=True):
            step.setContentsMargins(0, 12, 4, 0)
            self.tabs.addTab(scrolling(step), title)
            step.follow()
        self.tabs.setFixedWidth(min(STEPS_WIDTH, self.screen().availableSize().width() * 6 // 10))
        self.preview = Preview(draft, self._ask)
        self.sheet: QuestionSheet | None = None
        self.close_button = button("Close", self.reject)
        self.back = button("&Back", partial(self._turn, -1))
        self.next = button("", self._go_on, primary=True)
        self.next.setDefault(True)
        self.next.setMinimumWidth(140)
        activity = panel(row(Activity(document.worker)))
        activity.setFixedHeight(2 * self.fontMetrics().height() + 6)
        footer = led_row(activity, 24, self.close_button, self.back, self.next)
        body = row(self.tabs, self.preview, spacing=20)
        self.setLayout(column(body, hairline(), footer, margin=14))
        self.tabs.currentChanged.connect(self._follow_step)
        draft.refused.connect(self._tell)
        self.finished.connect(draft.stop)
        size_to_screen(self, *SIZE)
        self._follow_step()
        self.results.first_field.setFocus()

    def _is_last(self) -> bool:
        return self.tabs.currentIndex() == len(self._steps) - 1

    def _follow_step(self) -> None:
        self.back.setEnabled(self.tabs.currentIndex() > 0)
        self.next.setText("&Use this table" if self._is_last() else "&Next")

    def _turn(self, by: int) -> None:
        self.tabs.setCurrentIndex(self.tabs.currentIndex() + by)
        self._steps[self.tabs.currentIndex()].first_field.setFocus()

    def _go_on(self) -> None:
        if not self._is_last():
            self._turn(1)
        elif not self._document.worker.has(CHANGE):
            work = partial(combining.finish, self.draft.exports, self.draft.recipe)
            self._document.submit(FINISH, "Making the table", work, self._hand_over, self._point_out)

    def _hand_over(self, inputs: Inputs) -> None:
        self.accept()
        self.combined.emit(inputs, self.draft.exports.paths)

    def _point_out(self, refusal: InputError) -> None:
        if isinstance(refusal, OpenQuestions):
            self._ask(refusal.questions)
        else:
            self._tell(str(refusal))

    def _ask(self, questions: Sequence[Question] = ()) -> None:
        """The answers change the recipe, whose table is shown before it is used."""

        def settle(answers: tuple[Answer, ...]) -> None:
            self.draft.take(self.draft.exports, reduce(with_answer, answers, self.draft.recipe))

        if questions := questions or (self.draft.combined.questions if self.draft.combined else ()):
            self.sheet = QuestionSheet(self, questions, settle, "&Apply")
            self.sheet.open()

    def _tell(self, reason: str) -> None:
        prompts.tell(self, "That did not work", reason)

    def _use_recipe(self) -> None:
        if path := prompts.file_to_open(self, "Take the recipe from a project or a protocol", RECIPES):
            work = partial(combining.saved_recipe, path)
            self._document.submit(CHANGE, f"Opening {path.name}", work, self.follow_recipe, self._point_out)

    def follow_recipe(self, recipe: Recipe) -> None:
        """Ask for the other files that it was made from, and go to the last step."""
        paths = ask_for_joins(self, recipe)
        if recipe.diagnoses and (diagnoses := prompts.file_to_open(self, "Choose the new diagnoses")):
            paths.append(diagnoses)
        self.draft.change("Reading the files", partial(combining.by_recipe, recipe, paths))
        self._turn(len(self._steps) - 1 - self.tabs.currentIndex())

    def reject(self) -> None:
        question = "The choices that you made here will be lost."
        if not self.draft.is_edited or prompts.ask(self, "Stop combining?", question, "Stop", "Go on") == "Stop":
            super().reject()
