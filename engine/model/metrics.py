"""How a protocol did on a set of patients."""

from dataclasses import dataclass, field

import numpy as np

from engine.model.arrays import Floats, Ints
from engine.model.costs import REFER, TWO_SIDES, Differential, Verdict
from engine.model.tariff import Round


def outcome_scales(totals: Floats | Ints, prevalence: float | None) -> Floats:
    """By diagnosis, what one patient counts for, so that these totals have this prevalence of all but the first."""
    sides = np.array([totals[0], totals[1:].sum()])
    if prevalence is None or not sides.all():
        return np.ones(len(totals))
    return np.repeat(np.array([1 - prevalence, prevalence]) * sides.sum() / sides, [1, len(totals) - 1])


@dataclass(frozen=True, eq=False)
class Paths:
    """Where each patient ended, and what it took."""

    verdict: Ints = field(repr=False)  # positions among the differential's
    path: Ints = field(repr=False)  # positions in the fields below, which describe each distinct path
    orders: tuple[tuple[str, ...], ...] = field(repr=False)  # the tests obtained
    prices: Floats = field(repr=False)
    before: Ints = field(repr=False)  # the path one layer shorter; an empty path is its own
    if_stopped: Ints = field(repr=False)  # the verdict if the protocol were stopped before the path's last layer
    rounds: tuple[tuple[Round, ...], ...] = field(repr=False, default=())  # `orders`, grouped as they were ordered
    waits: Floats | None = field(repr=False, default=None)  # minutes; None where no test takes time
    waiting_cost: float = 0.0  # of an hour
    known: tuple[str, ...] = ()  # of the tests in `orders`, those that were on file, and so were not ordered
    differential: Differential = TWO_SIDES

    @property
    def paid(self) -> Floats:
        return self.prices[self.path]

    @property
    def minutes(self) -> Floats:
        """Each patient's time to a decision."""
        return np.zeros(len(self.path)) if self.waits is None else self.waits[self.path]

    @property
    def waiting(self) -> Floats:
        """What each patient's wait cost."""
        return self.minutes * self.waiting_cost / 60


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


NOTHING = Estimate(0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Allowance:
    """What a protocol's paths through its own patients do not show. Rates are those of `engine.validation.optimism`."""

    optimism: tuple[float, ...] = ()  # the folds' rates on held-out patients, less those on their own
    imputations: tuple[tuple[float, ...], ...] = ()  # deviations of the rates, whose squares add up to their variance
    is_repeated: bool = False  # whether the optimism is the mean of several deals into folds, and so is surer


NO_ALLOWANCE = Allowance()


@dataclass(frozen=True)
class Calibration:
    """Held-out patients whose endings had a like share of positives in training."""

    patients: int
    predicted: float
    observed: Estimate


@dataclass(frozen=True)
class EndingRisk:
    """The share of positives to expect among new patients who end with one verdict at one step of the printed protocol.

    The endings of a verdict add up to its row of the held-out `Metrics.counts`.
    """

    step: int  # -1 before the first step: by a red flag, or in a protocol without steps
    verdict: Verdict
    patients: int  # 0 where too few end so to show: they count with another ending of the verdict, and share its risk
    risk: Estimate  # of any illness, and so 1 where no diagnosis is normal
    shares: tuple[Estimate, ...] = ()  # of each diagnosis, with a cost matrix


@dataclass(frozen=True)
class Totals:
    """What is expected among some number of patients."""

    tests: float
    money: float
    missed: float
    false_alarms: float
    referrals: float
    referral_cost: float
    waiting: float  # its cost
    cost: float


@dataclass(frozen=True)
class Metrics:
    """Means per patient and shares. A share is None where nobody is in its denominator.

    Every share, and the harm, follows from `counts` and `prevalence`, so the figures of one Metrics always agree.
    With several diagnoses, `sensitivity` and the other shares of two sides set any illness against the normal
    diagnosis, and are None if there is none.
    """

    counts: tuple[tuple[int, ...], ...]  # by [verdict][diagnosis]
    tests: float
    cost: Estimate
    test_cost: Estimate
    harm: Estimate
    sensitivity: Estimate | None
    specificity: Estimate | None
    npv: Estimate | None
    ppv: Estimate | None
    referred: Estimate | None
    positives_ruled_in: Estimate | None
    negatives_ruled_out: Estimate | None
    minutes: Estimate = NOTHING  # to a decision
    minutes_90: float = 0.0  # the 90th centile
    waiting: Estimate = NOTHING  # its cost: `cost` is `test_cost`, `waiting` and `harm` together
    referral_cost: Estimate | None = None  # the part of `harm` that referrals make; None in a file of format 1
    effective: tuple[float, ...] | None = None  # by diagnosis, how many independent patients it rests on
    prevalence: float | None = None  # at which the figures hold, if not that of `counts`
    differential: Differential = TWO_SIDES
    sensitivities: tuple[Estimate | None, ...] = ()  # with a cost matrix, the share of each diagnosis left open

    def __post_init__(self) -> None:
        verdicts, diagnoses = self.differential.opens.shape
        # Only a damaged file gives such.
        if [*map(len, self.counts)] != [diagnoses] * verdicts or min(map(min, self.counts)) < 0:
            raise ValueError("Its “counts” must hold a number of patients for each verdict and diagnosis")
        if len(self.sensitivities) not in (0, diagnoses) or len(self.cases) != diagnoses:
            raise ValueError("Its “sensitivities” and “effective” must hold a figure for each diagnosis")

    @property
    def patients(self) -> int:
        return sum(map(sum, self.counts))

    @property
    def totals(self) -> tuple[int, ...]:
        """The patients by diagnosis."""
        return tuple(map(sum, zip(*self.counts, strict=True)))

    @property
    def positives(self) -> int:
        """The patients with any illness."""
        return sum(self.totals[self.differential.has_normal :])

    @property
    def illness_sensitivities(self) -> dict[int, Estimate | None]:
        """By the position of each illness, the share of its patients whose verdict leaves it open."""
        return {
            at: self.sensitivities[at] if self.sensitivities else self.sensitivity for at in self.differential.illnesses
        }

    @property
    def missed_by_diagnosis(self) -> tuple[int, ...]:
        """The patients whose verdict excludes the illness that they have; 0 for the normal diagnosis."""
        return tuple((self.differential.misses * self.counts).sum(axis=0).tolist())

    @property
    def missed(self) -> int:
        return sum(self.missed_by_diagnosis)

    @property
    def false_alarms(self) -> int:
        return int((self.differential.false_alarms * self.counts).sum())

    @property
    def cases(self) -> tuple[float, ...]:
        """By diagnosis, the independent patients: fewer than are counted, with repeated rows or weights."""
        return self.effective or self.totals

    @property
    def shares(self) -> Floats:
        """The share of all patients by [verdict, diagnosis], at the prevalence at which the figures hold."""
        counts = np.array(self.counts)
        return counts * outcome_scales(counts.sum(axis=0), self.prevalence) / self.patients

    def among(self, patients: float) -> Totals:
        counts = self.shares * patients
        costs = (cost.value * patients for cost in (self.referral_cost or NOTHING, self.waiting, self.cost))
        errors = (float(counts[at].sum()) for at in (self.differential.misses, self.differential.false_alarms, REFER))
        return Totals(self.tests * patients, self.test_cost.value * patients, *errors, *costs)


@dataclass(frozen=True)
class Difference:
    """One way of deciding less another, per patient, on the same patients."""

    cost: Estimate
    test_cost: Estimate
    harm: Estimate
    tests: Estimate
    missed: Estimate
    false_alarms: Estimate
    minutes: Estimate = NOTHING
    waiting: Estimate = NOTHING
    referred: Estimate | None = None  # None in a file of format 1, as are the two parts of `harm`
    referral_cost: Estimate | None = None
    mistakes: Estimate | None = None
