"""How a hospital's exports are combined into one row for each patient. It names columns and tests, never a patient."""

from dataclasses import dataclass, field
from typing import Literal

from engine.model.table import ReadOptions

Take = Literal["first", "last", "lowest", "highest", "second", "change"]


@dataclass(frozen=True)
class KeptTest:
    code: str  # as the results have it
    name: str = ""  # of its column; if empty, the dictionary's name or else the code


@dataclass(frozen=True)
class UnitChoice:
    """A result in another unit is multiplied by that unit's factor. Without one it is left out, or stops the work."""

    code: str
    unit: str = ""  # if empty, the commonest that has no factor
    factors: tuple[tuple[str, float], ...] = ()
    drop_others: bool = False


@dataclass(frozen=True)
class Link:
    """Another file's column `key` holds the values of the table's column `to`."""

    key: str
    to: str
    columns: tuple[str, ...] = ()  # all of that file's, by which its successor is known


@dataclass(frozen=True)
class CodeNames:
    """The columns of a dictionary of test codes."""

    key: str
    label: str


@dataclass(frozen=True)
class Diagnoses:
    link: Link
    code: str
    positive: tuple[str, ...] = ()  # prefixes
    absent: Literal["negative", "unknown"] = "negative"  # an id that the file lacks


@dataclass(frozen=True)
class Recipe:
    """The texts name columns of the results, or are empty. `start` and `patient` may be those of a joined file."""

    id: str
    test: str
    value: str
    unit: str = ""
    time: str = ""
    ordered: str = ""  # when the test was ordered, if that is not `time`
    reported: str = ""  # when its result came
    patient: str = ""  # where the id is that of a visit
    carried: tuple[str, ...] = ()  # columns that hold one value for each id
    take: tuple[Take, ...] = ("first",)
    start: str = ""  # if empty, a window starts at the id's first result
    within: float | None = None  # hours
    tests: tuple[KeptTest, ...] | None = None  # None keeps those that reach `min_share`
    min_share: float = 0.0  # of the rows, with a result
    units: tuple[UnitChoice, ...] = ()
    joins: tuple[Link, ...] = ()
    names: CodeNames | None = None
    diagnoses: Diagnoses | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
