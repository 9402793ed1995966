"""What the user knows about the tests, as the forms hold it and as the study does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from app.state.history import Inputs
from engine.model.costs import Verdict
from engine.model.study import Derived, Label, PastBlank, PracticeForm, PracticeRule, Study
from engine.model.table import Direction, Measure, matching

Value = TypeVar("Value")

DIRECTIONS: tuple[tuple[str, Direction | None], ...] = (
    ("Not known", None),
    ("Higher", "higher"),
    ("Lower", "lower"),
    ("Both ends", "either"),
    ("Any range", "any"),
)
RED_FLAGS = (("Never rule out if", "never_rule_out_if"), ("Rule in if", "rule_in_if"))


@dataclass(frozen=True)
class DerivedTest:
    name: str
    formula: str
    private: bool = False  # kept from the learners
    direction: Direction | None = None
    label: Label = field(default_factory=Label)


def with_entry(entries: Mapping[Any, Value], key: str, value: Value | None) -> dict[Any, Value]:
    """None takes the entry away, so that a choice that is taken back leaves the study as it was."""
    kept = {own: old for own, old in entries.items() if own != key}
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
    exception = None if meaning == study.past_blanks else meaning
    return replace(study, blanks_by_test=with_entry(study.blanks_by_test, test, exception))


def red_flags(study: Study) -> tuple[tuple[str, str], ...]:
    return tuple((kind, text) for _, kind in RED_FLAGS for text in getattr(study, kind))


def with_red_flags(study: Study, flags: Sequence[tuple[str, str]]) -> Study:
    by_kind: dict[str, Any] = {kind: tuple(text for own, text in flags if own == kind) for _, kind in RED_FLAGS}
    return replace(study, **by_kind)


def derived_tests(study: Study) -> tuple[DerivedTest, ...]:
    return tuple(
        DerivedTest(
            own.name, own.formula, own.name in study.ignore, study.directions.get(own.name), label_of(study, own.name)
        )
        for own in study.derived
    )


def with_derived_tests(study: Study, tests: Sequence[DerivedTest], columns: Sequence[str]) -> Study:
    """A name that clashes with one of the table's `columns` must not change that column's role or direction."""
    old = {own.name for own in study.derived if not matching(own.name, columns)}
    own = [test for test in tests if not matching(test.name, columns)]
    private = [test.name for test in own if test.private]
    ignore = [name for name in study.ignore if name not in old or name in private]
    directions = {name: way for name, way in study.directions.items() if name not in old}
    labels = {name: label for name, label in study.review.labels.items() if name not in old}
    labels |= {test.name: test.label for test in own if test.label != Label()}
    return replace(
        study,
        review=replace(study.review, labels=labels),
        derived=tuple(Derived(test.name, test.formula) for test in tests),
        ignore=tuple(dict.fromkeys((*ignore, *private))),
        directions=directions | {test.name: test.direction for test in own if test.direction},
    )


def practice_of(study: Study) -> PracticeForm:
    """Until the user says otherwise, a patient whom no rule decides is referred, if the costs allow it."""
    refers = study.costs.losses is not None if study.costs else study.floors.min_sensitivity is None
    return study.review.practice_form or PracticeForm(otherwise="refer" if refers else "rule out")


def with_practice(study: Study, **changes: Any) -> Study:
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
    own = [each for each in usable if not tests_only or each.name in inputs.test_columns]
    return [*own, *(Measure(name=derived.name) for derived in inputs.study.derived)]
