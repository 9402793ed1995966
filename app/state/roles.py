"""The part that each column plays in a study, and changes to its categories."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeVar

from engine.cohort import roles
from engine.model.study import Study
from engine.model.table import Column, Table, matching
from engine.presentation.notices.fixes import choice_of, with_choice, with_ignored

Value = TypeVar("Value")
Role = Literal["Test", "Not a test", "Context", "Outcome", "Patient id", "Date", "Today's decision"]
CHOOSABLE: tuple[Role, ...] = ("Test", "Not a test", "Context", "Outcome", "Patient id")


def roles_of(table: Table, study: Study) -> dict[str, Role]:
    found: dict[str, Role] = dict.fromkeys((column.name for column in table.columns), "Not a test")
    found.update(dict.fromkeys((column.name for column in roles.test_columns(table, study)), "Test"))
    ids, practice = roles.patient_id_column(table, study), study.review.practice_column
    special: tuple[tuple[Role, str], ...] = (
        ("Patient id", ids.name if ids else ""),
        *(("Context", name) for name in study.context),
        ("Date", study.date_column or ""),
        ("Today's decision", practice.column if practice else ""),
        ("Outcome", study.outcome),
    )
    return found | {column: role for role, name in special for column in roles.found(table, [name])}


def with_outcome(table: Table, study: Study, name: str) -> Study:
    positive = roles.propose_positive(table.column(name)) if name else ()
    return replace(study, outcome=name, positive=positive, ignore=_without(table, study.ignore, name))


def with_role(table: Table, study: Study, name: str, role: Role) -> Study:
    old = roles_of(table, study)[name]
    if role == old:
        return study
    study = replace(study, ignore=_without(table, study.ignore, name), include=_without(table, study.include, name))
    match old:
        case "Context":
            study = replace(study, context=_without(table, study.context, name))
        case "Outcome":
            study = replace(study, outcome="", positive=())
        case "Patient id":
            study = replace(study, patient_id="")
        case "Date":
            study = replace(study, date_column="")
        case "Today's decision":
            study = replace(study, review=replace(study.review, practice_column=None))
    match role:
        case "Context":
            return replace(study, context=(*study.context, name))
        case "Outcome":
            return with_outcome(table, study, name)
        case "Patient id":
            return replace(study, patient_id=name)
        case "Test":
            return with_tests(table, study, [name], are_tests=True)
    return with_ignored(study, name)


def with_tests(table: Table, study: Study, names: Sequence[str], are_tests: bool) -> Study:
    """The study with these columns as tests, or not. Those with another role, such as the outcome, keep it."""
    before = roles_of(table, study)
    changing = dict.fromkeys(name for name in names if before[name] == ("Not a test" if are_tests else "Test"))

    def others(listed: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in listed if changing.keys().isdisjoint(roles.found(table, [name])))

    study = replace(study, ignore=others(study.ignore), include=others(study.include))
    if not are_tests:
        return replace(study, ignore=(*study.ignore, *changing))
    after = roles_of(table, study)
    return replace(study, include=(*study.include, *(name for name in changing if after[name] != "Test")))


def _without(table: Table, names: tuple[str, ...], name: str) -> tuple[str, ...]:
    return tuple(other for other in names if name not in roles.found(table, [other]))


def without_absent_columns(table: Table, study: Study) -> Study:
    """Forget the roles of columns that another sheet or file lacks; no page could show them to be put right."""
    names = [*(column.name for column in table.columns), *(derived.name for derived in study.derived)]

    def present(by_name: dict[str, Value]) -> dict[str, Value]:
        return {column: value for name, value in by_name.items() if (column := matching(name, names))}

    absent_id = study.patient_id and not table.find(study.patient_id)
    # Labels harm nothing, so they wait for their columns to come back.
    labels = {matching(name, names) or name: label for name, label in study.review.labels.items()}
    return replace(
        study,
        ignore=tuple(name for name in study.ignore if matching(name, names)),
        include=tuple(filter(table.find, study.include)),
        confirmed=tuple(filter(table.find, study.confirmed)),
        context=tuple(filter(table.find, study.context)),
        cuts=present(study.cuts),
        directions=present(study.directions),
        blanks_by_test=present(study.blanks_by_test),
        patient_id=None if absent_id else study.patient_id,
        review=replace(study.review, labels=labels),
    )


def levels_in_order(study: Study, column: Column) -> list[str]:
    """As last asked for, which may be ahead of the table."""
    order = choice_of(study, column.name).order
    return list(order if set(order) == set(column.levels) else column.levels)


def with_level_moved(study: Study, column: Column, level: str, step: int) -> Study:
    order = levels_in_order(study, column)
    place = order.index(level)
    order.insert(max(place + step, 0), order.pop(place))
    return with_choice(study, column.name, order=tuple(order))


def with_levels_merged(study: Study, column: Column, levels: Sequence[str]) -> Study:
    choice, merged = choice_of(study, column.name), " / ".join(levels)
    earlier = {old: merged if new in levels else new for old, new in choice.replacements}
    stated = levels_in_order(study, column) if column.ordered else ()
    order = dict.fromkeys(merged if level in levels else level for level in stated)
    changes = earlier | dict.fromkeys(levels, merged)
    return with_choice(study, column.name, replacements=tuple(changes.items()), order=tuple(order))
