"""The ward's names for a test's values, typed on one line."""

from collections.abc import Callable, Sequence

from app.forms.fields import FieldFormat
from engine.cohort.tallies import Profile
from engine.model.messages import InputError
from engine.model.table import Column, matching, suggest

Names = tuple[tuple[str, str], ...]


def values_of(column: Column, profile: Profile) -> tuple[str, ...]:
    """Its categories, or its numbers if those are few and whole, and so may be codes."""
    if column.levels:
        return column.levels
    return profile.labels if all(label.removeprefix("-").isdigit() for label in profile.labels) else ()


def value_names(values: Callable[[], Sequence[str]]) -> FieldFormat:
    def pair(item: str) -> tuple[str, str]:
        # A value may itself hold an equals sign, as ">=65" does.
        splits = [(item[:at].strip(), item[at + 1 :].strip()) for at, sign in enumerate(item) if sign == "="]
        for value, name in splits:
            if name and (own := matching(value, values())):
                return own, name
        if not splits or not all(splits[-1]):
            raise InputError("Type them like 0 = female; 1 = male.")
        raise InputError(f"There is no value “{splits[-1][0]}”. {suggest(splits[-1][0], list(values()))}")

    def parse(text: str) -> Names:
        return tuple(dict(pair(item) for item in text.split(";") if item.strip()).items())

    return FieldFormat(parse, lambda names: "; ".join(f"{value} = {name}" for value, name in names))
