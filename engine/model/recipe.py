"""How a hospital's exports are combined into one row for each patient. It names columns and tests, never a patient."""

from dataclasses import dataclass, field
from typing import Literal

from engine.model.table import ReadOptions

Take = Literal["first", "last", "lowest", "highest", "second", "change"]
Ties = Literal["first", "last", "lowest", "highest", "order"]  # the last lets the file's order stand for time
TimeFormat = Literal["dmy", "mdy", "ymd", "minutes", "hours", "days"]  # the last three count from the start
Absent = Literal["negative", "unknown"]


@dataclass(frozen=True)
class KeptTest:
    code: str  # as the results have it, with any specimen but blood after it in brackets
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
    positive: tuple[str, ...] = ()  # starts of codes, or ranges of them
    absent: Absent | None = None  # the outcome of an id that is not coded, or only suspected; None asks
    more_codes: tuple[str, ...] = ()  # further columns of codes
    system: str = ""  # the column that names each code's system
    certainty: str = ""
    only_if: str = ""  # a condition on the file's rows
    named: tuple[
        tuple[str, str], ...
    ] = ()  # in place of `positive`: (a diagnosis, one of its codes), the gravest first

    @property
    def codes(self) -> tuple[str, ...]:
        return self.code, *self.more_codes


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
    worded: str = ""  # holds the result where `value` does not
    comparator: str = ""
    status: str = ""
    sample: str = ""  # the sample's id, by which a correction finds the result that it replaces
    specimen: str = ""
    split_by: tuple[str, ...] = ()  # further columns whose values, like the specimen's, make tests of their own
    ignored: tuple[str, ...] = ()  # columns of any file that, the user says, change no meaning
    only_if: str = ""  # a condition on the rows of the results
    clocks: tuple[tuple[str, str], ...] = ()  # (a column of dates, the column with their times of day)
    time_format: TimeFormat | None = None  # None finds it out, or asks
    time_zone: str = ""  # of the times that state none, where others do
    end: str = ""  # of a visit, until which a result without a visit's id is placed in it
    opens: float | None = None  # hours after the start; None is 0, or no bound if `unlimited`
    unlimited: bool = False  # the user wants every result, however late
    ties: Ties | None = None  # None asks
    is_old: bool = False  # made before the whole row was read, so it may now give another table

    @property
    def is_settled(self) -> bool:
        """Whether it has made a table before, and so may name tests and values that a later export lacks."""
        return any(test.name for test in self.tests or ())
