"""The sheet on which all open questions are answered at once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QButtonGroup, QCheckBox, QComboBox, QDialog, QLineEdit, QRadioButton, QWidget

from app.panels.common.layout import (
    Hint,
    Message,
    PlainLabel,
    button,
    caption,
    column,
    hairline,
    led_row,
    panel,
    row,
    scrolling,
    size_to_screen,
)
from engine.model.messages import Answer, InputError, Question, group_questions

WIDTH, MOST_HEIGHT = 680, 640


class QuestionList(QWidget):
    """Questions with their examples, each set to its suggested answer. Kindred ones are one list to tick."""

    changed = Signal()

    def __init__(self, questions: Sequence[Question]) -> None:
        super().__init__()
        self._readers: list[Callable[[], Answer]] = []
        self._layout = column(spacing=6)
        for position, group in enumerate(group_questions(questions)):
            if position:
                self._layout.addLayout(column(8, hairline(), 8, spacing=0))
            self._layout.addWidget(PlainLabel(group[0].heading or group[0].text, bold=True))
            if not group[0].heading:
                self._add_choices(group[0])
            elif all(len(question.answers) == 2 for question in group):
                self._add_ticks(group)
            else:
                self._add_menus(group)
        self._layout.addStretch(1)
        self.setLayout(self._layout)

    def answers(self) -> tuple[Answer, ...]:
        """The chosen answer to each question. What was typed for one is its last value."""
        return tuple(read() for read in self._readers)

    def _add_choices(self, question: Question) -> None:
        if question.examples:
            self._layout.addWidget(Hint(_examples(question)))
        choices, fields = QButtonGroup(self), {}
        for position, answer in enumerate(question.answers):
            choice = QRadioButton(caption(answer.label))
            choice.setChecked(not position)
            choices.addButton(choice, position)
            if answer.typed:
                fields[position] = field = QLineEdit()
                field.setAccessibleName(answer.label)
                field.setMaximumWidth(140)
                field.textEdited.connect(partial(_tick, choice))
                field.textEdited.connect(self.changed)
            self._layout.addLayout(row(choice, *([fields[position]] if answer.typed else []), None))
        choices.idClicked.connect(self.changed)

        def read() -> Answer:
            answer, field = question.answers[choices.checkedId()], fields.get(choices.checkedId())
            return answer if field is None else replace(answer, values=(*answer.values, field.text().strip()))

        self._readers.append(read)

    def _add_ticks(self, group: Sequence[Question]) -> None:
        ticked, unticked = group[0].answers
        self._layout.addWidget(Hint(f"Ticked: {ticked.label}. Not ticked: {unticked.label}."))
        for question in group:
            tick, text = QCheckBox(), _entry(question)
            tick.setAccessibleName(question.text)
            tick.setChecked(True)
            tick.toggled.connect(self.changed)
            line = row(tick, text, spacing=4)
            line.setStretch(1, 1)
            line.setAlignment(tick, Qt.AlignmentFlag.AlignTop)
            self._layout.addLayout(line)
            self._readers.append(partial(_ticked_answer, question, tick))

    def _add_menus(self, group: Sequence[Question]) -> None:
        for question in group:
            menu = QComboBox()
            menu.setAccessibleName(question.text)
            menu.addItems([answer.label for answer in question.answers])
            menu.currentIndexChanged.connect(self.changed)
            self._layout.addLayout(led_row(_entry(question), menu))
            self._readers.append(partial(_listed_answer, question, menu))


class QuestionSheet(QDialog):
    """`settle` takes the answers. If it refuses one with an InputError, the sheet says why and stays open."""

    def __init__(
        self, parent: QWidget, questions: Sequence[Question], settle: Callable[[tuple[Answer, ...]], object], go_on: str
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Questions about the data")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._settle = settle
        self.questions, self.message = QuestionList(questions), Message()
        self.go_on = button(go_on, self._finish, primary=True)
        self.go_on.setDefault(True)
        page = panel(column(self.questions, margin=16))
        note = Hint("The suggested answers are chosen. Yours are kept with the study.")
        foot = column(self.message, led_row(note, button("Cancel", self.reject), self.go_on), margin=12)
        self.setLayout(column(scrolling(page), hairline(), foot, spacing=0))
        size_to_screen(self, WIDTH, min(page.heightForWidth(WIDTH) + foot.sizeHint().height() + 16, MOST_HEIGHT))

    def _finish(self) -> None:
        try:
            self._settle(self.questions.answers())
        except InputError as refusal:
            self.message.say(str(refusal))
        else:
            self.accept()


def _examples(question: Question) -> str:
    return f"For example: {', '.join(f'“{example}”' for example in question.examples)}." if question.examples else ""


def _entry(question: Question) -> PlainLabel:
    return PlainLabel(f"{question.text} {_examples(question)}".strip())


def _tick(choice: QRadioButton, _typed: str) -> None:
    choice.setChecked(True)


def _ticked_answer(question: Question, tick: QCheckBox) -> Answer:
    return question.answers[0 if tick.isChecked() else 1]


def _listed_answer(question: Question, menu: QComboBox) -> Answer:
    return question.answers[menu.currentIndex()]
