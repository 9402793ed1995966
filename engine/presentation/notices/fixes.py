"""What the user can do about a notice or a question, as changes to the study."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from engine.cohort.doubts import odd_code
from engine.model.messages import Answer, InputError, Notice
from engine.model.study import OPTIONS, Study
from engine.model.table import ColumnChoice, matching, name_key
from engine.reading.notes import quoted
from engine.reading.values.cells import parse_amount


@dataclass(frozen=True)
class Fix:
    label: str
    apply: Callable[[Study], Study]


def choice_of(study: Study, column_name: str) -> ColumnChoice:
    """The user's corrections to a column so far."""
    return next((choice for choice in study.reading.columns if choice.name == column_name), ColumnChoice(column_name))


def with_choice(study: Study, column_name: str, **changes: Any) -> Study:
    """The study with some fields of one column's choice changed."""
    changed = replace(choice_of(study, column_name), **changes)
    choices = {choice.name: choice for choice in study.reading.columns} | {column_name: changed}
    kept = tuple(choice for choice in choices.values() if choice != ColumnChoice(choice.name))
    return replace(study, reading=replace(study.reading, columns=kept))


def with_ignored(study: Study, *names: str) -> Study:
    """The study with these columns left out, and so without their directions."""
    directions = {test: way for test, way in study.directions.items() if not matching(test, names)}
    return replace(study, ignore=tuple(dict.fromkeys((*study.ignore, *names))), directions=directions)


def with_answers(study: Study, answers: Iterable[Answer]) -> Study:
    """The study with the option of each answer set."""
    for answer in dict.fromkeys(answers):
        values = (_share(answer.values[-1]),) if answer.typed == "PERCENT" else answer.values
        study = OPTIONS[answer.flag].given(study, *values)
    return study


def _share(percentage: str) -> float:
    if not 0 < (percent := parse_amount(percentage.removesuffix("%"))) < 100:
        raise InputError("Type a percentage between 0 and 100, such as 2 for 2%.")
    return percent / 100


def fixes(notice: Notice) -> tuple[Fix, ...]:
    """The cures on offer for a notice, each a label and a change of the study."""
    name, cells = notice.column, notice.cells
    ignore = Fix(f"Ignore “{name}”", lambda study: with_ignored(study, name))
    confirm = Fix(f"“{name}” is right as it stands", lambda study: replace(study, confirmed=(*study.confirmed, name)))
    match notice.code:
        case "leak" | "unread_results":
            return ignore, confirm
        case "odd_values":
            return _as_missing(name, (odd_code(notice),)), confirm
        case "sentinel" | "outcome_not_known":
            return (confirm,)
        case "answered" if notice.values["answer"] == "confirmed":
            return (Fix("Ask again", lambda study: replace(study, confirmed=_without(study.confirmed, name))),)
        case "identical_rows":
            return (Fix("Every row is another patient", lambda study: replace(study, patient_id="")),)
        case "suspect_code" | "suspect_zeros" | "labelled_missing":  # of formats 1 and 2
            return (_as_missing(name, cells),)
        case "not_detected":
            return _as_zero(name, cells), _as_missing(name, cells)
        case "stray_text":
            as_categories = Fix(
                "Read the column as categories", lambda study: with_choice(study, name, kind="category")
            )
            return _as_missing(name, cells), as_categories
        case "numbers_as_labels":
            return (Fix("Read the column as numbers", lambda study: with_choice(study, name, kind="number")),)
        case "merged_case":
            return (Fix("Keep upper and lower case apart", lambda study: with_choice(study, name, keep_case=True)),)
        case "several_negatives":
            return tuple(_as_missing(name, (cell,)) for cell in cells[:5])
        case "mixed_units":
            return replace(_as_missing(name, cells), label="Treat results in the other units as missing"), ignore
        case "hidden_column" | "serial_dates" | "turned_into_dates":
            return (ignore,)
        case "thousands" | "decimal_mark":
            return tuple(_with_mark(mark, word) for mark, word in ((".", "point"), (",", "comma")))
        case "not_a_test" if notice.values.get("reason") not in ("date", "empty", "mixed_units", "split"):
            return (Fix(f"Use “{name}” as a test", lambda study: replace(study, include=(*study.include, name))),)
    return ()


def _without(names: tuple[str, ...], name: str) -> tuple[str, ...]:
    return tuple(other for other in names if name_key(other) != name_key(name))


def _as_missing(name: str, cells: tuple[str, ...]) -> Fix:
    def apply(study: Study) -> Study:
        codes = dict.fromkeys((*choice_of(study, name).missing_codes, *cells))
        return with_choice(study, name, missing_codes=tuple(codes))

    return Fix(f"Treat {quoted(cells, most=3)} as missing", apply)


def _as_zero(name: str, cells: tuple[str, ...]) -> Fix:
    def apply(study: Study) -> Study:
        changes = dict(choice_of(study, name).replacements) | dict.fromkeys(cells, "0")
        return with_choice(study, name, replacements=tuple(changes.items()))

    return Fix(f"{quoted(cells, most=3)} means not detected: read it as 0", apply)


def _with_mark(mark: Any, word: str) -> Fix:
    return Fix(
        f"The decimal mark is a {word}", lambda study: replace(study, reading=replace(study.reading, decimal_mark=mark))
    )
