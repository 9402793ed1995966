from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QWidget

from app.cli.console import tell_questions
from app.panels.common.questions import QuestionSheet
from engine.model.costs import Costs
from engine.model.messages import Answer, InputError, Question


def about(name):
    answers = (Answer("Leave it out", "--ignore", (name,)), Answer("Keep it", "--confirm", (name,)))
    return Question("leak", f"“{name}” gives the outcome away.", answers, name, heading="Which came afterwards?")


MEANINGS = tuple(Answer(word, f"--{word}", ("x",)) for word in ("in", "out", "refer"))
QUESTIONS = (
    about("drug"),
    Question("share", "How common is it?", (Answer("As here", "--same"), Answer("This share", "--share", typed="X"))),
    about("length of stay"),
    Question("meaning", "“x”", MEANINGS, examples=("<b>x",), heading="What do these mean?"),
)


def test_the_command_line_lists_kindred_questions_as_one_with_every_flag(capsys):
    tell_questions(QUESTIONS)
    said = capsys.readouterr().err
    assert said.count("Which came afterwards?") == 1 and "3 questions are open" in said
    assert "--ignore drug  (suggested: Leave it out)" in said and '--confirm "length of stay"' in said
    assert "--share X" in said and "“<b>x”" in said


def test_the_sheet_gives_the_chosen_answers_and_stays_open_while_one_is_refused(qtbot):
    parent, given = QWidget(), []
    qtbot.addWidget(parent)

    def settle(answers):
        given.append([(answer.flag, *answer.values) for answer in answers])
        if len(given) == 1:
            raise InputError("Not so.")

    sheet = QuestionSheet(parent, QUESTIONS, settle, "Run")
    sheet.open()
    sheet.go_on.click()
    assert given[0] == [("--ignore", "drug"), ("--ignore", "length of stay"), ("--same",), ("--in", "x")]
    assert sheet.isVisible() and sheet.message.text() == "Not so."
    sheet.findChildren(QCheckBox)[1].click()
    sheet.findChild(QComboBox).setCurrentIndex(2)
    qtbot.keyClicks(sheet.findChild(QLineEdit), "0.1")
    sheet.go_on.click()
    assert given[1] == [("--ignore", "drug"), ("--confirm", "length of stay"), ("--share", "0.1"), ("--refer", "x")]
    assert not sheet.isVisible()


def test_a_run_stops_at_the_sheet_and_goes_on_with_its_answers(user):
    rows = (f"{9 if n == 0 else 70 + n * 7 % 20 + 14 * (n % 2)},{n % 2},{'yes' if n % 2 else 'no'}" for n in range(60))
    user.open_text("\n".join(["pulse,drug,outcome", *rows]))
    user.document.edit("a quick run", costs=Costs(1, 3), folds=0, method="card")
    user.click(user.steps.run)
    user.wait_until(lambda: user.window.findChild(QuestionSheet))
    assert user.document.analysis is None
    user.click(user.window.findChild(QuestionSheet).go_on)
    assert user.study.ignore == ("drug",) and user.study.reading.columns[0].missing_codes == ("9",)
    assert user.document.fresh and user.document.analysis.cohort.columns["pulse"].missing == 1
