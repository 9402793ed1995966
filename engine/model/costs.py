"""The diagnoses of a study, its verdicts, what each verdict costs for each diagnosis, and which is the cheapest."""

import math
from abc import ABC, abstractmethod
from dataclasses import MISSING, asdict, dataclass
from functools import cached_property

import numpy as np

from engine.model.arrays import Flags, Floats, Ints
from engine.model.messages import InputError
from engine.model.options import option
from engine.model.table import matching, suggest

Verdict = str  # one of a differential's `verdicts`
VERDICTS: tuple[Verdict, ...] = ("rule out", "refer", "rule in")  # those of TWO_SIDES
# Positions among the verdicts, as arrays hold them. REFER holds for any differential, and so does RULE_OUT for its
# normal verdict, if it has one.
RULE_OUT, REFER, RULE_IN = range(3)

OR = " | "  # between the diagnoses in the name of a verdict that leaves several open
# What stands beside the verdicts in the decisions, the audit and the rules, and so can be no diagnosis's name.
RESERVED = ("refer", "order", "not eligible", "go on", "add points")
MOST_DIAGNOSES = 12
MOST_GROUPS = 50
TIE = 1e-12  # costs that differ by less than this share are equal
LARGEST_AMOUNT = 1e15  # sums over millions of patients stay far from overflow

COST_NAMES = {
    "false_positive": "a false alarm",
    "false_negative": "a missed case",
    "defer_positive": "referring a positive patient",
    "defer_negative": "referring a negative patient",
    "true_positive": "a correct rule-in",
    "true_negative": "a correct rule-out",
}
MATRIX_CELLS = (  # by verdict, each for a negative patient and then a positive one
    *("true_negative", "false_negative"),
    *("defer_negative", "defer_positive"),
    *("false_positive", "true_positive"),
)


@dataclass(frozen=True)
class Differential:
    """The diagnoses that a study tells apart, and its verdicts. A verdict is the set of diagnoses still open.

    The normal diagnosis, if there is one, is the first. The verdicts are the first diagnosis, a referral, each other
    diagnosis, and then the groups.
    """

    diagnoses: tuple[str, ...]
    verdicts: tuple[Verdict, ...]
    has_normal: bool
    groups: tuple[tuple[int, ...], ...] = ()  # the diagnoses that each of the last verdicts leaves open

    def __post_init__(self) -> None:
        count = len(self.diagnoses)
        in_order = count >= 2 and self.verdicts[REFER : REFER + 1] == ("refer",)
        known = all(1 < len(set(group)) < count and set(group) <= set(range(count)) for group in self.groups)
        distinct = len(set(self.verdicts)) == len(self.verdicts) == count + 1 + len(self.groups)
        if not (in_order and known and distinct and count <= MOST_DIAGNOSES and len(self.groups) <= MOST_GROUPS):
            raise ValueError("Its verdicts do not fit its diagnoses")  # only a damaged file gives such

    @property
    def is_two_sided(self) -> bool:
        """Whether this is the rule-out and rule-in of a study without a cost matrix."""
        return self == TWO_SIDES

    @property
    def guarded(self) -> Verdict | None:
        """The normal verdict, which must be earned."""
        return self.verdicts[RULE_OUT] if self.has_normal else None

    @property
    def illnesses(self) -> range:
        """The positions of all diagnoses but the normal one."""
        return range(self.has_normal, len(self.diagnoses))

    @cached_property
    def naming(self) -> Ints:
        """By diagnosis, the position of the verdict that names it alone."""
        return np.array([RULE_OUT, *range(RULE_IN, len(self.diagnoses) + 1)])

    @cached_property
    def opens(self) -> Flags:
        """By [verdict, diagnosis], whether the verdict leaves it open. A patient is missed where it does not."""
        opens = np.zeros((len(self.verdicts), len(self.diagnoses)), dtype=bool)
        opens[self.naming, range(len(self.diagnoses))] = opens[REFER] = True
        for position, group in enumerate(self.groups, len(self.diagnoses) + 1):
            opens[position, list(group)] = True
        return opens

    @cached_property
    def misses(self) -> Flags:
        """By [verdict, diagnosis], whether the verdict excludes an illness that the patient has."""
        return ~self.opens & (np.arange(len(self.diagnoses)) >= self.has_normal)

    @cached_property
    def false_alarms(self) -> Flags:
        """By [verdict, diagnosis], whether the verdict holds a healthy patient to be ill."""
        return ~self.opens & ~self.misses

    def left_open(self, verdict: Verdict) -> tuple[int, ...]:
        """The positions of the diagnoses that a verdict leaves open."""
        return tuple(np.flatnonzero(self.opens[self.verdicts.index(verdict)]).tolist())

    def excluded(self, verdict: Verdict) -> tuple[str, ...]:
        """The names of the diagnoses that a verdict excludes."""
        left = self.left_open(verdict)
        return tuple(name for position, name in enumerate(self.diagnoses) if position not in left)

    def diagnosis_named(self, typed: str, flag: str = "") -> int:
        """The position of a diagnosis, whatever its case or spacing. An unknown one is refused."""
        if (name := matching(typed, self.diagnoses)) is None:
            raise InputError(f"There is no diagnosis “{typed}”. {suggest(typed, list(self.diagnoses))}", flag)
        return self.diagnoses.index(name)

    def verdict_named(self, typed: str, flag: str = "") -> Verdict:
        """A verdict as it is spelt here, whatever the order of its diagnoses. "rule out" is the normal one."""
        if name := matching(typed, self.verdicts):
            return name
        if self.has_normal and (meant := spelt_verdict(typed)) in VERDICTS[: RULE_IN + (len(self.diagnoses) == 2)]:
            return self.verdicts[VERDICTS.index(meant)]
        named = {matching(part, self.diagnoses) for part in typed.split(OR.strip())}
        for verdict in self.verdicts:
            if named == {self.diagnoses[position] for position in self.left_open(verdict)}:
                return verdict
        raise InputError(f"“{typed}” is not a verdict. Choose from: {', '.join(self.verdicts)}.", flag)


def spelt_verdict(typed: str) -> Verdict:
    """ "Rule-out" and its like in their usual spelling, and any other verdict as it was typed."""
    return matching(typed.replace("-", " "), VERDICTS) or typed


TWO_SIDES = Differential(("negative", "positive"), VERDICTS, has_normal=True)


class VerdictCosts(ABC):
    """What each verdict costs for each diagnosis, whether that was given as six figures or as a matrix."""

    @property
    @abstractmethod
    def differential(self) -> Differential: ...

    @property
    @abstractmethod
    def matrix(self) -> Floats:
        """Costs by [verdict, diagnosis], in the order of the differential. A referral always has some."""

    @property
    @abstractmethod
    def prices_referral(self) -> bool:
        """Whether a referral's costs were given. If not, only a safeguard refers."""

    @property
    @abstractmethod
    def may_refer(self) -> bool:
        """Whether there is any mix of diagnoses for which referring is the cheapest verdict."""

    @property
    @abstractmethod
    def two_sided(self) -> "Costs | None":
        """The same costs as six figures, with the second diagnosis as positive. None with more than two."""

    @abstractmethod
    def check(self) -> None:
        """Refuse costs that are impossible."""

    @property
    def regrets(self) -> Floats:
        """The matrix, each cost less that of the right verdict for the same patient."""
        matrix, naming = self.matrix, self.differential.naming
        return matrix - matrix[naming, range(len(naming))]

    def cheapest_verdicts(self, counts: Floats | Ints) -> Ints:
        """The position of the verdict of least expected cost, for counts or shares by [..., diagnosis]."""
        return least_costly(self.regrets, counts, self.may_refer)

    def cheapest_for(self, counts: Floats | Ints) -> Verdict:
        """The cheapest verdict for one group of patients, given their counts or shares by diagnosis."""
        return self.differential.verdicts[int(self.cheapest_verdicts(counts))]


def least_costly(regrets: Floats, counts: Floats | Ints, may_refer: bool) -> Ints:
    """As `VerdictCosts.cheapest_verdicts`, for any regrets by [verdict, diagnosis].

    A tie goes to a single illness, then to a group, then to the first diagnosis, and last to a referral.
    """
    preferred = np.array([*range(RULE_IN, len(regrets)), RULE_OUT, *[REFER] * may_refer])
    expected = np.asarray(counts) @ regrets[preferred].T
    least = expected.min(axis=-1, keepdims=True)
    return preferred[np.argmax(expected <= least + TIE * np.abs(least), axis=-1)]


@dataclass(frozen=True)
class Losses:
    """The four costs, each less that of the right verdict for the same patient."""

    false_positive: float
    false_negative: float
    defer_positive: float
    defer_negative: float

    @property
    def deferring_pays(self) -> bool:
        return self.defer_positive / self.false_negative + self.defer_negative / self.false_positive < 1 - 1e-12

    @property
    def alpha(self) -> float:
        """The risk from which ruling in beats deferring."""
        spared = self.false_positive - self.defer_negative
        return spared / (spared + self.defer_positive)

    @property
    def beta(self) -> float:
        """The risk up to which ruling out beats deferring."""
        return self.defer_negative / (self.defer_negative + self.false_negative - self.defer_positive)


@dataclass(frozen=True)
class Costs(VerdictCosts):
    """The costs of two sides, as typed. They may be impossible, so that a form can hold them; see `faults`."""

    false_positive: float = option(MISSING, "--false-positive N", "costs", "The cost of a false alarm.", since=1)
    false_negative: float = option(
        MISSING,
        "--false-negative N",
        "costs",
        "The cost of a missed case. A floor on sensitivity can stand in for both.",
        since=1,
    )
    defer_positive: float | None = option(
        None, "--defer-positive N", "costs", "The cost of referring a positive patient.", since=1
    )
    defer_negative: float | None = option(
        None, "--defer-negative N", "costs", "The cost of referring a negative patient. Give both or neither.", since=1
    )
    true_positive: float = option(0.0, "--true-positive N", "costs", "The cost of a correct rule-in.", since=1)
    true_negative: float = option(0.0, "--true-negative N", "costs", "The cost of a correct rule-out.", since=1)

    def faults(self) -> dict[str, str]:
        """Why the matrix is impossible, by field. Empty if it is sound."""
        typed = {name: cost for name, cost in asdict(self).items() if cost is not None}
        faults = {
            name: f"The cost of {COST_NAMES[name]} must be a number of at most 15 digits."
            for name, cost in typed.items()
            if not math.isfinite(cost) or abs(cost) >= LARGEST_AMOUNT
        }
        if faults:
            return faults
        for wrong, right in (("false_negative", "true_positive"), ("false_positive", "true_negative")):
            if typed[wrong] <= typed[right]:
                faults[wrong] = f"{COST_NAMES[wrong].capitalize()} must cost more than {self._quoted(right)}."
        for defer, right in (("defer_positive", "true_positive"), ("defer_negative", "true_negative")):
            if defer in typed and typed[defer] < typed[right]:
                faults[defer] = f"{COST_NAMES[defer].capitalize()} cannot cost less than {self._quoted(right)}."
            elif defer not in typed and typed.keys() & {"defer_positive", "defer_negative"}:
                faults[defer] = f"Give the cost of {COST_NAMES[defer]} too, or neither referral cost."
        return faults

    def _quoted(self, name: str) -> str:
        return f"{COST_NAMES[name]} ({getattr(self, name):g})"

    def check(self) -> None:
        if faults := self.faults():
            raise InputError(" ".join(faults.values()))

    @property
    def threshold(self) -> float:
        """p*: the risk from which ruling in beats ruling out."""
        false_alarm = self.false_positive - self.true_negative
        return false_alarm / (false_alarm + self.false_negative - self.true_positive)

    @property
    def losses(self) -> Losses | None:
        """None without the costs of a referral."""
        if self.defer_positive is None or self.defer_negative is None:
            return None
        return Losses(
            self.false_positive - self.true_negative,
            self.false_negative - self.true_positive,
            self.defer_positive - self.true_positive,
            self.defer_negative - self.true_negative,
        )

    @property
    def differential(self) -> Differential:
        return TWO_SIDES

    @property
    def two_sided(self) -> "Costs":
        return self

    @property
    def prices_referral(self) -> bool:
        return self.losses is not None

    @property
    def may_refer(self) -> bool:
        return self.losses is not None and self.losses.deferring_pays

    @property
    def matrix(self) -> Floats:
        """Costs by [verdict, is positive]. A referral without a cost is priced as a rule-in."""
        matrix = np.array([getattr(self, name) for name in MATRIX_CELLS], dtype=float).reshape(len(VERDICTS), 2)
        return np.where(np.isnan(matrix), matrix[RULE_IN], matrix)

    def cheapest(self, risk: float) -> Verdict:
        """The cheapest verdict for a patient at this risk."""
        if (losses := self.losses) and losses.deferring_pays and losses.beta < risk < losses.alpha:
            return "refer"
        return "rule in" if risk >= self.threshold else "rule out"


@dataclass(frozen=True)
class CostMatrix(VerdictCosts):
    """The costs of a study with named diagnoses, as typed. They may be impossible; see `faults`."""

    diagnoses: tuple[str, ...]
    verdicts: tuple[str, ...]  # each a diagnosis, several joined by OR, or "refer"
    cells: tuple[tuple[float, ...], ...]  # by [verdict][diagnosis]; NaN where blank
    normal: str = ""  # the diagnosis that means "none of these"; `Study.verdict_costs` fills it in
    # Without a normal diagnosis: by diagnosis, the miss and the false alarm from which a form proposes the cells.
    figures: tuple[tuple[float, float], ...] = ()

    def faults(self) -> dict[tuple[int, int], str]:
        """Why the matrix is impossible, by (row, column), with -1 for a heading or the whole. Empty if it is sound."""
        return self._diagnosis_faults() or self._verdict_faults() or self._cell_faults()

    def check(self) -> None:
        for fault in self.faults().values():
            raise InputError(fault, "--cost-matrix")
        if self.normal and not matching(self.normal, self.diagnoses):
            nearest = suggest(self.normal, list(self.diagnoses))
            raise InputError(f"The normal diagnosis “{self.normal}” is not in the cost matrix. {nearest}", "--normal")

    def _diagnosis_faults(self) -> dict[tuple[int, int], str]:
        count, faults = len(self.diagnoses), {}
        if not 2 <= count <= MOST_DIAGNOSES:
            cure = "Give each diagnosis a column." if count < 2 else "Merge the rare ones."
            return {(-1, -1): f"A cost matrix needs 2 to {MOST_DIAGNOSES} diagnoses, and this has {count}. {cure}"}
        for column, name in enumerate(self.diagnoses):
            if not name.strip() or OR.strip() in name or matching(name, RESERVED):
                faults[-1, column] = f"A diagnosis cannot be called “{name}”. Rename it, here and in the table."
            elif matching(name, self.diagnoses[:column]):
                faults[-1, column] = f"The diagnosis “{name}” has two columns. Keep one."
        return faults

    def _verdict_faults(self) -> dict[tuple[int, int], str]:
        faults, rows = {}, self._left_open
        for row, (verdict, left) in enumerate(zip(self.verdicts, rows, strict=True)):
            if None in left:
                unknown = next(part.strip() for part in verdict.split(OR.strip()) if not matching(part, self.diagnoses))
                faults[row, -1] = (
                    f"The verdict “{verdict}” names “{unknown}”, which has no column. "
                    f"{suggest(unknown, [*self.diagnoses, 'refer'])}"
                )
            elif left in rows[:row]:
                faults[row, -1] = f"“{verdict}” is the same verdict as “{self.verdicts[rows.index(left)]}”. Keep one."
        lacking = [name for name in self.diagnoses if {name} not in rows]
        if lacking and not faults:
            faults[-1, -1] = f"The diagnosis “{lacking[0]}” has no row. Add the costs of giving that verdict."
        if sum(1 < len(left) < len(self.diagnoses) for left in rows) > MOST_GROUPS:
            faults[-1, -1] = f"At most {MOST_GROUPS} verdicts may name several diagnoses. Delete the others."
        return faults

    def _cell_faults(self) -> dict[tuple[int, int], str]:
        if [len(row) for row in self.cells] != [len(self.diagnoses)] * len(self.verdicts):
            return {(-1, -1): "The cost matrix is incomplete. Give each verdict a cost for each diagnosis."}
        faults, cells = {}, np.array(self.cells, dtype=float)
        right = [self._left_open.index({name}) for name in self.diagnoses]
        for (row, column), cost in np.ndenumerate(cells):
            name, least = self.diagnoses[column], cells[right[column], column]
            what = f"The cost of the verdict “{self.verdicts[row]}” for a patient with “{name}”"
            if math.isnan(cost):
                faults[row, column] = f"{what} is missing. Give a number."
            elif cost < 0:
                faults[row, column] = f"{what} is negative. Give 0 or more."
            elif cost >= LARGEST_AMOUNT:
                faults[row, column] = f"{what} must be a number of at most 15 digits."
            elif cost < least:
                faults[row, column] = f"{what} is less than that of the right verdict ({least:g}). Raise it."
        for column, name in enumerate(self.diagnoses if not faults else ()):
            misses = [cells[row, column] for row, left in enumerate(self._left_open) if name not in left]
            if max(misses) <= cells[right[column], column]:
                faults[-1, column] = f"Missing “{name}” costs no more than finding it. Raise the costs in its column."
        return faults

    @cached_property
    def _left_open(self) -> list[set[str | None]]:
        """By typed row, the diagnoses that it names; None for a name that has no column."""
        return [
            {*self.diagnoses}
            if matching(verdict, ("refer",))
            else {matching(part, self.diagnoses) for part in verdict.split(OR.strip())}
            for verdict in self.verdicts
        ]

    @cached_property
    def differential(self) -> Differential:
        normal = matching(self.normal, self.diagnoses)
        names = tuple(sorted(self.diagnoses, key=lambda name: name != normal))
        several = [row for row, left in enumerate(self._left_open) if 1 < len(left) < len(names)]
        parts = [[matching(part, names) or "" for part in self.verdicts[row].split(OR.strip())] for row in several]
        verdicts = (names[0], "refer", *names[1:], *map(OR.join, parts))
        groups = tuple(tuple(sorted(set(map(names.index, group)))) for group in parts)
        return Differential(names, verdicts, normal is not None, groups)

    @property
    def prices_referral(self) -> bool:
        return {*self.diagnoses} in self._left_open

    @cached_property
    def matrix(self) -> Floats:
        """A referral without a row is priced as the dearest false alarm or, with two diagnoses, as a rule-in."""
        differential, names = self.differential, self.differential.diagnoses
        matrix = np.zeros(differential.opens.shape)
        for position, opens in enumerate(differential.opens):
            if (left := {names[at] for at in np.flatnonzero(opens)}) in self._left_open:
                typed = self.cells[self._left_open.index(set(left))]
                matrix[position] = [typed[self.diagnoses.index(name)] for name in names]
        if not self.prices_referral:
            single = matrix[differential.naming]
            # Where nobody is healthy, a verdict's false alarm is the cheapest way of being wrong with it.
            wrong = np.where(np.eye(len(names), dtype=bool), np.inf, single)
            alarm = (single[:, 0] if differential.has_normal else wrong.min(axis=1)).max()
            as_rule_in = len(names) == 2 and differential.has_normal
            matrix[REFER] = matrix[RULE_IN] if as_rule_in else np.maximum(alarm, single.diagonal())
        matrix.flags.writeable = False
        return matrix

    @cached_property
    def two_sided(self) -> Costs | None:
        if len(self.diagnoses) > 2:
            return None
        cells = dict(zip(MATRIX_CELLS, self.matrix.ravel().tolist(), strict=True))
        return Costs(**{name: cost for name, cost in cells.items() if self.prices_referral or "defer" not in name})

    @cached_property
    def may_refer(self) -> bool:
        if self.two_sided or not self.prices_referral:
            return bool(self.two_sided and self.two_sided.may_refer)
        from scipy.optimize import linprog

        # The shares of diagnoses at which the cheapest other verdict costs most beyond a referral.
        beyond = np.delete(self.matrix - self.matrix[REFER], REFER, axis=0) / self.matrix.max()
        count = len(self.diagnoses)
        best = linprog(
            [0] * count + [-1],
            np.c_[-beyond, np.ones(len(beyond))],
            np.zeros(len(beyond)),
            [[1] * count + [0]],
            [1],
            [(0, 1)] * count + [(None, None)],
        )
        return bool(-best.fun > 1e-9)
