"""Between what is typed in a field and what the study holds."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from engine.cohort.tallies import Profile
from engine.model.costs import LARGEST_AMOUNT
from engine.model.messages import InputError
from engine.model.options import Option
from engine.model.table import Column, matching, number_text, suggest
from engine.reading.values.cells import parse_amount

MOST_CASES = 1_000_000


@dataclass(frozen=True)
class FieldFormat:
    parse: Callable[[str], Any]  # raises InputError
    show: Callable[[Any], str]


def amount_text(value: float | None) -> str:
    return "" if value is None else number_text(value)


def number(low: float = 0, high: float = LARGEST_AMOUNT, *, whole: bool = False, optional: bool = False) -> FieldFormat:
    """The format of a field for a number from `low` to `high`."""
    kind = "a whole number" if whole else "a number"
    span = f"of {low:,} or more" if high == LARGEST_AMOUNT else f"from {low:,} to {high:,}"

    def parse(text: str) -> float | None:
        if not text and optional:
            return None
        # A whole number has no decimals, so there is no doubt about what its commas mean.
        grouped = whole and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text)
        value = parse_amount(text.replace(",", "") if grouped else text) if text else None
        if value is None or not low <= value <= high or (whole and value != int(value)):
            raise InputError(f"Type {kind} {span}{', or leave it empty' if optional else ''}.")
        return int(value) if whole else value

    return FieldFormat(parse, amount_text)


def percentage(*, high_only: bool = False) -> FieldFormat:
    """A share, typed out of 100. With `high_only`, 0.95 is surely a slip for 95."""

    def parse(text: str) -> float | None:
        if not text:
            return None
        value = parse_amount(text.removesuffix("%").strip())
        if not 0 <= value <= 100:
            raise InputError("Type a percentage between 0 and 100, or leave it empty.")
        if high_only and 0 < value <= 1:
            raise InputError(f"Type it as a percentage: {number_text(value * 100)} rather than {number_text(value)}.")
        return float(number_text(value / 100))

    return FieldFormat(parse, lambda share: "" if share is None else amount_text(share * 100))


def option_format(option: Option) -> FieldFormat:
    """How the value of a declared option, a text or a number, is typed."""
    if option.hint is str:
        return TEXT
    if option.is_share:
        return percentage(high_only=option.mostly_high)
    return number(*option.span or (), whole=option.hint is int, optional=option.default is None)


def _items(text: str) -> tuple[str, ...]:
    """Semicolons part the items, and so does a comma before a space; a bare comma may be a decimal mark."""
    return tuple(dict.fromkeys(item.strip() for item in re.split(r";|,\s", text) if item.strip()))


def _parse_cuts(text: str) -> tuple[float, ...]:
    return tuple(sorted({parse_amount(item) for item in _items(text)}))


def _parse_one_in(text: str) -> float | None:
    if not text:
        return None
    cases = number(whole=True).parse(text) if re.fullmatch(r"[\d,]+", text) else parse_amount(text)
    if not 1 < cases <= MOST_CASES:
        raise InputError(f"Type a number above 1 and up to {MOST_CASES:,}, such as 100.")
    return float(number_text(1 - 1 / cases))


def _one_in_text(sensitivity: float | None) -> str:
    return "" if sensitivity is None or sensitivity >= 1 else amount_text(float(f"{1 / (1 - sensitivity):.6g}"))


ONE_IN = FieldFormat(_parse_one_in, _one_in_text)  # a least sensitivity, as the cases in which one may be missed
TEXT = FieldFormat(str, lambda text: text or "")
AMOUNT_OR_NOTHING = FieldFormat(lambda text: number().parse(text or "0"), lambda amount: amount_text(amount or None))
CODES = FieldFormat(_items, "; ".join)
CUTS = FieldFormat(_parse_cuts, lambda cuts: "; ".join(map(amount_text, cuts)))


def parse_codes(text: str) -> tuple[str, ...]:
    """Diagnosis codes and their ranges, as in "I21, I20 - I25"."""
    codes = re.split(r"[,;\s]+", re.sub(r"\s*[-–]\s*", "-", text))
    return tuple(dict.fromkeys(code for code in codes if any(map(str.isalnum, code))))


def _parse_named_codes(text: str) -> tuple[tuple[str, str], ...]:
    """Pairs of a name and a code, from "embolism = I26; pneumonia = J13, J18". Codes without a name are their own."""
    parts = (part.rpartition("=") for part in text.split(";"))
    return tuple((name.strip() or codes.strip(), code) for name, _, codes in parts for code in parse_codes(codes))


def _named_codes_text(named: Sequence[tuple[str, str]]) -> str:
    names = dict.fromkeys(name for name, _ in named)
    return "; ".join(f"{name} = {', '.join(code for other, code in named if other == name)}" for name in names)


NAMED_CODES = FieldFormat(_parse_named_codes, _named_codes_text)


# The ward's names for a test's values, typed on one line.

Names = tuple[tuple[str, str], ...]


def values_of(column: Column, profile: Profile) -> tuple[str, ...]:
    """A column's categories, or its numbers if those are few and whole, and so may be codes."""
    if column.levels:
        return column.levels
    return profile.labels if all(label.removeprefix("-").isdigit() for label in profile.labels) else ()


def value_names(values: Callable[[], Sequence[str]]) -> FieldFormat:
    """The format of a field such as "0 = no; 1 = yes", for a test whose `values` are these."""

    def pair(item: str) -> tuple[str, str]:
        # A value may itself hold an equals sign, as ">=65" does.
        splits = [(item[:at].strip(), item[at + 1 :].strip()) for at, sign in enumerate(item) if sign == "="]
        for value, name in splits:
            if name and (known := matching(value, values())):
                return known, name
        if not splits or not all(splits[-1]):
            raise InputError("Type them like 0 = female; 1 = male.")
        raise InputError(f"There is no value “{splits[-1][0]}”. {suggest(splits[-1][0], list(values()))}")

    def parse(text: str) -> Names:
        return tuple(dict(pair(item) for item in text.split(";") if item.strip()).items())

    return FieldFormat(parse, lambda names: "; ".join(f"{value} = {name}" for value, name in names))
