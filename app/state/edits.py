"""What the user says of the columns, as the forms hold it and as the study does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

from app.state.diagnoses import as_several, as_two_sides, illnesses_of, may_be_several, refers
from app.state.history import Inputs
from engine.cohort import roles
from engine.cohort.outcome import known_outcomes
from engine.model.costs import Verdict
from engine.model.study import Derived, Label, PastBlank, PracticeForm, PracticeRule, Study
from engine.model.table import Column, Direction, Measure, Table, matching
from engine.presentation.notices.fixes import choice_of, with_choice, with_ignored

# The part that each column plays in a study, and changes to its categories.

Value = TypeVar("Value")
Role = Literal["Test", "Not a test", "Context", "Outcome", "Patient id", "Date", "Today's decision"]
CHOOSABLE: tuple[Role, ...] = ("Test", "Not a test", "Context", "Outcome", "Patient id")


def roles_of(table: Table, study: Study) -> dict[str, Role]:
    """The role of each of the table's columns in the study."""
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
    """The study with this column as its outcome, or with "" none. It keeps to several diagnoses if it can."""
    study, column = (
        replace(study, outcome=name, ignore=_without(table, study.ignore, name)),
        table.find(name) if name else None,
    )
    if study.cost_matrix and column is not None and may_be_several(known_outcomes(column)):
        return as_several(study, column)
    return as_two_sides(study, column)


def with_role(table: Table, study: Study, name: str, role: Role) -> Study:
    """The study with this column in this role, and out of its old one."""
    old = roles_of(table, study)[name]
    if role == old:
        return study
    study = replace(study, ignore=_without(table, study.ignore, name), include=_without(table, study.include, name))
    match old:
        case "Context":
            study = replace(study, context=_without(table, study.context, name))
        case "Outcome":
            study = with_outcome(table, study, "")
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
    """A column's categories in the order last asked for, which may be ahead of the table."""
    order = choice_of(study, column.name).order
    return list(order if set(order) == set(column.levels) else column.levels)


def with_level_moved(study: Study, column: Column, level: str, step: int) -> Study:
    """The study with one of a column's categories moved by `step` places in their order."""
    order = levels_in_order(study, column)
    place = order.index(level)
    order.insert(max(place + step, 0), order.pop(place))
    return with_choice(study, column.name, order=tuple(order))


def with_levels_merged(study: Study, column: Column, levels: Sequence[str]) -> Study:
    """The study with these categories of a column read as one."""
    choice, merged = choice_of(study, column.name), " / ".join(levels)
    earlier = {old: merged if new in levels else new for old, new in choice.replacements}
    stated = levels_in_order(study, column) if column.ordered else ()
    order = dict.fromkeys(merged if level in levels else level for level in stated)
    changes = earlier | dict.fromkeys(levels, merged)
    return with_choice(study, column.name, replacements=tuple(changes.items()), order=tuple(order))


# Labels, directions, red flags, floors, derived tests and today's practice.


DIRECTIONS: tuple[tuple[str, Direction | None], ...] = (
    ("Not known", None),
    ("Higher", "higher"),
    ("Lower", "lower"),
    ("Both ends", "either"),
    ("Any range", "any"),
)
RED_FLAGS = {"never_rule_out_if": "Never rule out if", "rule_in_if": "Rule in if"}
FlagKind = str | tuple[str]  # a key of RED_FLAGS, or the one diagnosis that must not be excluded


@dataclass(frozen=True)
class DerivedTest:
    name: str
    formula: str
    private: bool = False  # kept from the learners
    direction: Direction | None = None
    label: Label = field(default_factory=Label)


def with_entry(entries: Mapping[Any, Value], key: str, value: Value | None) -> dict[Any, Value]:
    """A copy of the entries with this one set.

    None takes the entry away, so that a choice that is taken back leaves the study as it was.
    """
    kept = {other: old for other, old in entries.items() if other != key}
    return kept if value is None else {**entries, key: value}


def label_of(study: Study, test: str) -> Label:
    return study.review.labels.get(test, Label())


def with_label(study: Study, test: str, **changes: Any) -> Study:
    label = replace(label_of(study, test), **changes)
    labels = with_entry(study.review.labels, test, None if label == Label() else label)
    return replace(study, review=replace(study.review, labels=labels))


def with_action(study: Study, action: str, verdict: Verdict) -> Study:
    actions = with_entry(study.review.actions, verdict, action or None)
    return replace(study, review=replace(study.review, actions=actions))


def with_blank(study: Study, test: str, meaning: PastBlank) -> Study:
    """The study with this meaning for one test's past blanks."""
    exception = None if meaning == study.past_blanks else meaning
    return replace(study, blanks_by_test=with_entry(study.blanks_by_test, test, exception))


def red_flags(study: Study) -> tuple[tuple[FlagKind, str], ...]:
    """All the study's red flags, each as its kind and its condition."""
    of_diagnoses = (((name,), text) for name, text in study.never_exclude_if)
    return (*of_diagnoses, *((kind, text) for kind in RED_FLAGS for text in getattr(study, kind)))


def red_flag_kinds(study: Study) -> list[tuple[str, FlagKind]]:
    """What a red flag may do, each in words. What one of the study's own does is always among them."""
    kinds: list[FlagKind] = [*RED_FLAGS]
    if study.cost_matrix:
        kinds = [*((name,) for name in illnesses_of(study)), *kinds[: bool(study.normal)]]
    kinds = list(dict.fromkeys((*kinds, *(kind for kind, _ in red_flags(study)))))
    names = RED_FLAGS | ({"never_rule_out_if": f"Never “{study.normal}” if"} if study.normal else {})
    return [(names[kind] if isinstance(kind, str) else f"Never exclude {kind[0]} if", kind) for kind in kinds]


def with_red_flags(study: Study, flags: Sequence[tuple[FlagKind, str]]) -> Study:
    by_kind: dict[str, Any] = {kind: tuple(text for other, text in flags if other == kind) for kind in RED_FLAGS}
    of_diagnoses = tuple((kind[0], text) for kind, text in flags if isinstance(kind, tuple))
    return replace(study, never_exclude_if=of_diagnoses, **by_kind)


def floor_of(study: Study, diagnosis: str) -> float | None:
    """The least sensitivity that the study asks for this diagnosis, if any."""
    return next((floor for name, floor in study.floors.min_sensitivity_of if matching(name, [diagnosis])), None)


def with_floor_of(study: Study, floor: float | None, diagnosis: str) -> Study:
    floors = dict(study.floors.min_sensitivity_of)
    floors = with_entry(floors, matching(diagnosis, floors) or diagnosis, floor)
    return replace(study, floors=replace(study.floors, min_sensitivity_of=tuple(floors.items())))


def derived_tests(study: Study) -> tuple[DerivedTest, ...]:
    return tuple(
        DerivedTest(
            derived.name,
            derived.formula,
            derived.name in study.ignore,
            study.directions.get(derived.name),
            label_of(study, derived.name),
        )
        for derived in study.derived
    )


def with_derived_tests(study: Study, tests: Sequence[DerivedTest], columns: Sequence[str]) -> Study:
    """The study with these as its derived tests.

    A name that clashes with one of the table's `columns` must not change that column's role or direction.
    """
    old = {derived.name for derived in study.derived if not matching(derived.name, columns)}
    new_tests = [test for test in tests if not matching(test.name, columns)]
    private = [test.name for test in new_tests if test.private]
    ignore = [name for name in study.ignore if name not in old or name in private]
    directions = {name: way for name, way in study.directions.items() if name not in old}
    labels = {name: label for name, label in study.review.labels.items() if name not in old}
    labels |= {test.name: test.label for test in new_tests if test.label != Label()}
    return replace(
        study,
        review=replace(study.review, labels=labels),
        derived=tuple(Derived(test.name, test.formula) for test in tests),
        ignore=tuple(dict.fromkeys((*ignore, *private))),
        directions=directions | {test.name: test.direction for test in new_tests if test.direction},
    )


def practice_of(study: Study) -> PracticeForm:
    """Today's practice as typed, or else an empty form.

    Until the user says otherwise, a patient whom no rule decides is referred, if the costs allow it.
    """
    may_refer = study.costs.losses is not None if study.costs else study.floors.min_sensitivity is None
    if study.cost_matrix:
        may_refer = refers(study) or not study.normal
    return study.review.practice_form or PracticeForm(otherwise="refer" if may_refer else study.normal or "rule out")


def with_practice(study: Study, **changes: Any) -> Study:
    """The study with these fields of today's typed practice changed. One without steps or rules is dropped."""
    form = replace(practice_of(study), **changes)
    review = replace(study.review, practice_form=form if form.steps or form.rules else None)
    return replace(study, review=review)


def practice_rules(study: Study) -> tuple[tuple[Verdict, str], ...]:
    return tuple((rule.verdict, rule.condition) for rule in practice_of(study).rules)


def with_practice_rules(study: Study, rules: Sequence[tuple[Verdict, str]]) -> Study:
    return with_practice(study, rules=tuple(PracticeRule(*rule) for rule in rules))


def readable(inputs: Inputs, *, tests_only: bool) -> list[Measure]:
    """What a condition may name. Who is eligible or verified may also rest on columns that are no tests."""
    columns = inputs.table.columns if inputs.table else ()
    usable = (each for each in columns if each.kind in ("number", "category") and each.name != inputs.study.outcome)
    offered = [each for each in usable if not tests_only or each.name in inputs.test_columns]
    return [*offered, *(Measure(name=derived.name) for derived in inputs.study.derived)]
