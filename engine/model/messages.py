"""What the engine tells its caller: refusals, questions, notices and progress."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

Severity = Literal["info", "warning"]
Value = str | bool | int | float | tuple[str, ...]


class InputError(Exception):
    """Bad or ambiguous input. The message names the file, row or column, and the cure."""

    def __init__(self, message: str, flag: str = "") -> None:
        super().__init__(message)
        self.flag = flag  # the command-line flag that settles it, which the window has no use for


class Cancelled(Exception):
    """Raised by a progress callable to stop the work."""


@dataclass(frozen=True)
class Notice:
    """Something that was changed, set aside or deserves a second look. `presentation.notices` words it."""

    code: str
    severity: Severity
    values: dict[str, Value] = field(default_factory=dict, hash=False)  # for its wording; never a patient's cell
    column: str = ""
    count: int = 0
    rows: tuple[int, ...] = ()  # the first rows concerned, as the spreadsheet numbers them
    cells: tuple[str, ...] = ()  # the distinct cells concerned, for a fix to act on
    file: str = ""  # if it is about another file than the study's table


@dataclass(frozen=True)
class Answer:
    """One way to settle a question: the option that it sets, as it is typed on the command line."""

    label: str
    flag: str
    values: tuple[str, ...] = ()
    typed: str = ""  # the name of a last value that the user types, such as "SHARE"


@dataclass(frozen=True)
class Question:
    """A doubt about the input whose readings give different results."""

    code: str
    text: str
    answers: tuple[Answer, ...]  # the suggested one first
    column: str = ""
    examples: tuple[str, ...] = ()  # cells that show the doubt: for the screen, never for a log or a shared file
    heading: str = ""  # questions that share one are put as one, in which each `text` is an entry of a list


def group_questions(questions: Sequence[Question]) -> list[list[Question]]:
    """The questions as they are put: those that share a heading together, and each of the others alone."""
    groups: dict[str | int, list[Question]] = {}
    for position, question in enumerate(questions):
        groups.setdefault(question.heading or position, []).append(question)
    return list(groups.values())


class OpenQuestions(InputError):
    """The work cannot go on until all of these are answered."""

    def __init__(self, questions: Sequence[Question]) -> None:
        texts = (text for question in questions for text in (question.heading, question.text) if text)
        super().__init__(" ".join(dict.fromkeys(texts)))
        self.questions = tuple(questions)


# Takes the name of the stage and the share done, from 0 to 1. Long work calls it several times a second.
Progress = Callable[[str, float], None]
Item = TypeVar("Item")

PREPARING = "Preparing the patients"


def no_progress(stage: str, done: float) -> None:
    """The progress callable of a caller who does not watch."""


def part_of(progress: Progress, start: float, end: float, stage: str = "") -> Progress:
    """Map a task's own 0…1 onto its part of a larger one, under another name if one is given."""
    return lambda inner_stage, done: progress(stage or inner_stage, start + (end - start) * done)


def watched(items: Iterable[Item], progress: Progress, stage: str = PREPARING) -> Iterator[Item]:
    """The items, with a call of progress before each, so that a long loop over them can be cancelled."""
    for item in items:
        progress(stage, 0.0)
        yield item
