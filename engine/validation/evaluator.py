"""From patients' paths to figures with 95% intervals. Every held-out figure is made here."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from engine.model.arrays import Flags, Floats, Ints
from engine.model.costs import REFER, RULE_OUT, Differential, VerdictCosts
from engine.model.metrics import NO_ALLOWANCE, Allowance, Difference, Estimate, Metrics, Paths, outcome_scales
from engine.scoring.pricing import select
from engine.validation.optimism import (
    MINUTES,
    MONEY,
    TESTS,
    VERDICT_PARTS,
    Tally,
    ending_codes,
    expected_counts,
    outcome_totals,
    parts,
)

# 95% intervals: exact ones for shares, and ones that follow the skew for means.

TAIL = 0.025
Z = 1.959963984540054


def tidy(value: float) -> float:
    """The value without its last digits, which hang on the order of a sum."""
    return float(f"{value:.12g}") + 0.0


def share(count: float, of: float) -> Estimate | None:
    """A share with its Clopper–Pearson interval; None if there is nobody to take it of."""
    return share_among(count / of, of) if of else None


def share_among(value: float, patients: float) -> Estimate:
    """A share with its exact interval among so many patients.

    The number of patients may be an effective one, as in Korn and Graubard (1998).
    """
    from scipy.special import betaincinv

    value = tidy(min(max(value, 0), 1))
    count = value * patients
    low = betaincinv(count, patients - count + 1, TAIL) if value > 0 else 0.0
    high = betaincinv(count + 1, patients - count, 1 - TAIL) if value < 1 else 1.0
    return Estimate(value, tidy(low), tidy(high))


def widened_share(value: float, patients: float, variance: float) -> Estimate:
    """A share with its interval, as if from so many fewer patients that this further variance is taken in."""
    unsure = min(math.sqrt(variance), 0.5)  # a share that near 0 or 1 might as well be this far from it
    spread = max(share_spread(value, patients), unsure * (1 - unsure))
    return share_among(value, 1 / (1 / patients + variance / spread))


def reweighted_share(found: Estimate, ratio: float) -> Estimate:
    """The share with its interval, if each patient in it counted for `ratio` of the others."""
    return (
        Estimate(*(tidy(ratio * part / (ratio * part + 1 - part)) for part in astuple(found))) if ratio != 1 else found
    )


def share_spread(value: float, patients: float) -> float:
    """One patient's variance, kept from zero by Jeffreys' half a patient on each side."""
    smoothed = (value * patients + 0.5) / (patients + 1)
    return smoothed * (1 - smoothed)


def mean(value: float, variance: float, step: float, least: float = -math.inf) -> Estimate:
    """A mean with its 95% interval, which reaches no lower than `least`.

    A few dear mistakes make a mean's variance grow with it, so the interval leans as a Poisson count's does.

    The lean is the Cornish–Fisher term of a studentised mean (Hall 1992). `step` is the third moment over the second:
    for a count, what one more event adds.
    """
    lean = (2 * Z**2 + 1) / 6 * step
    reach = math.sqrt(Z**2 * variance + lean**2)
    return Estimate(tidy(value), tidy(max(value + lean - reach, least)), tidy(value + lean + reach))


def alike(*columns: Floats | Ints | Flags) -> tuple[Ints, Ints]:
    """Each row's kind, equal where all columns are, and one row of each kind."""
    kind = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        codes, distinct = pd.factorize(column, sort=True)
        kind = pd.factorize(kind * len(distinct) + codes, sort=True)[0] if kind.any() else codes
    example = np.empty(kind.max(initial=-1) + 1, dtype=np.int64)
    example[kind] = np.arange(len(kind))
    return kind, example


# Any mean or share of the patients' sums, with an interval that counts patients and allows for learning.

UNSEEN_ERRORS = 0.5  # for each verdict, as in Jeffreys' prior: to have seen none is not to know that there are none
DOUBT = 0.75  # the standard error of the optimism, as a multiple of itself; see benchmarks.coverage
DOUBT_IF_REPEATED = 0.45


@dataclass(frozen=True, eq=False)
class Figures:
    """A figure is a ratio of two weighted sums. Its weights go by [protocol, diagnosis, part]."""

    patients: Floats  # by [protocol, diagnosis, part, kind of patient]
    times: Floats  # how many there are of each kind
    expected: Floats  # the sums, with the errors that new patients would bring
    doubt: Floats  # the standard error of the optimism in those
    imputations: Floats  # by [imputation, ...], how far each would move the sums
    unseen_errors: float
    weighted: bool
    differential: Differential
    scale: Floats | None = None  # by [diagnosis, 1]: what a stated prevalence makes a patient count for

    @classmethod
    def of(
        cls,
        patients: Floats,
        times: Floats,
        allowances: Sequence[Allowance],
        unseen_errors: bool,
        weighted: bool,
        differential: Differential,
    ) -> Self:
        sums = (patients * times).sum(axis=-1)
        expected, optimism = sums.copy(), np.zeros_like(sums)
        imputations = np.zeros((max(len(allowance.imputations) for allowance in allowances), *sums.shape))
        for side, allowance in enumerate(allowances):
            if allowance.optimism and np.count_nonzero(sums[side, :, VERDICT_PARTS].sum(axis=0)) > 1:
                optimism[side] = np.reshape(allowance.optimism, sums.shape[1:])
                at = np.s_[side, :, VERDICT_PARTS]
                expected[at] = expected_counts(sums[at], optimism[at], differential)
                optimism[side] *= DOUBT_IF_REPEATED if allowance.is_repeated else DOUBT
            if allowance.imputations:
                imputations[:, side] = np.reshape(allowance.imputations, (-1, *sums.shape[1:]))
        totals = outcome_totals(sums)
        errors = UNSEEN_ERRORS * unseen_errors
        return cls(patients, times, expected, optimism * totals, imputations * totals, errors, weighted, differential)

    def at(self, prevalence: float) -> Self:
        """The same patients, reweighted to this share of positives, which is then not left to chance."""
        scale = outcome_scales(outcome_totals(self.expected[0]).ravel(), prevalence)[:, None]
        return replace(
            self,
            patients=self.patients * scale[..., None],
            expected=self.expected * scale,
            doubt=self.doubt * scale,
            imputations=self.imputations * scale,
            scale=scale,
        )

    @cached_property
    def everyone(self) -> Floats:
        weights = np.zeros_like(self.expected)
        weights[0, :, VERDICT_PARTS] = 1
        return weights

    def effective(self, among: Floats) -> float:
        """Kish's number of equal, independent patients who would say as much as these."""
        sizes = np.einsum("sop,sopk->k", among, self.patients)
        return float((sizes * self.times).sum() ** 2 / max((sizes**2 * self.times).sum(), 1e-300))

    def mean(self, weights: Floats) -> Estimate:
        total = (self.everyone * self.expected).sum()
        value = (weights * self.expected).sum() / total
        second, third = self._moments(weights, self.everyone)
        variance, step = (second + self._allowed(weights)) / total**2, third / max(second, 1e-300) / total
        return mean(float(value), float(variance), float(step), 0 if weights.min() >= 0 else -np.inf)

    def share(self, weights: Floats, among: Floats) -> Estimate | None:
        if not (total := (among * self.expected).sum()):
            return None
        value, patients = (weights * self.expected).sum() / total, max(self.effective(among), 1)
        moved = weights - value * among
        if self.weighted:  # the errors may fall on those who stand for many
            variance = self._moments(moved, among)[0] / total**2
            patients = min(patients, share_spread(value, patients) / max(variance, 1e-300))
        return widened_share(float(value), patients, self._allowed(moved) / total**2)

    def _allowed(self, weights: Floats) -> float:
        """The variance of a sum that comes from learning and from imputing."""
        between = (weights * self.imputations).sum(axis=(1, 2, 3))
        return float((weights * self.doubt).sum() ** 2 + (between**2).sum())

    def _moments(self, weights: Floats, among: Floats) -> tuple[float, float]:
        """The second and third of a sum, from patient to patient."""
        residuals = np.zeros(len(self.times))
        for outcomes in (slice(None),) if self.scale is None else (slice(1), slice(1, None)):
            sums, sizes = (
                np.einsum("sop,sopk->k", w[:, outcomes], self.patients[:, outcomes]) for w in (weights, among)
            )
            residuals += sums - sizes * (sums * self.times).sum() / max((sizes * self.times).sum(), 1e-300)
        squares, count = residuals**2 * self.times, self.times.sum()
        second, third = squares.sum() * count / max(count - 1, 1), (squares * residuals).sum()
        for cell, errors, size in self._further_errors:
            second += errors * (weights[cell] * size) ** 2
            third += errors * (weights[cell] * size) ** 3
        return float(second), float(third)

    @cached_property
    def _further_errors(self) -> list[tuple[tuple[int, int, int], float, float]]:
        """Those that these patients do not show: their place, their number, and how many rows each stands for."""
        further, errors = [], ~self.differential.opens
        scale = np.ones((errors.shape[1], 1)) if self.scale is None else self.scale
        for verdict, outcome in np.argwhere(errors).tolist():
            unseen = self.unseen_errors / errors[verdict].sum()
            shown = (self.patients[:, outcome, verdict] * self.times).sum(axis=1)
            added = np.maximum(self.expected[:, outcome, verdict] - shown, 0)
            added -= added.min() if len(added) > 1 else 0  # two protocols are apt to fail on the same patients
            for side, sizes in enumerate((self.patients[:, :, verdict] / scale).sum(axis=1) * scale[outcome]):
                if total := (sizes * self.times).sum():
                    size = (sizes**2 * self.times).sum() / total
                    further.append(((side, outcome, verdict), added[side] / size + unseen, size))
        return further


# The evaluator.

WELL, ILL, ALL = 0, slice(1, None), slice(None)  # among the diagnoses, where the first is the normal one
BY_OUTCOME = ("sensitivity", "specificity", "positives_ruled_in", "negatives_ruled_out")


def _certain(share: Estimate | None) -> Estimate | None:
    return share and replace(share, low=share.value, high=share.value)


@dataclass(frozen=True, eq=False)
class Evaluator:
    """The true outcomes and the costs by which paths are judged."""

    diagnosis: Ints | Flags
    costs: VerdictCosts
    person: Ints | None = None
    weight: Floats | None = None  # whole numbers
    prevalence: float | None = None  # at which the figures are to hold, if not that of these patients
    times: Floats | None = None  # how many patients are just like each row, once it is condensed

    def condensed(self, paths: Paths) -> tuple[Self, Paths]:
        """With one patient of each kind, which gives the same figures sooner for these paths and any cut short."""
        if self.person is not None:
            return self, paths
        kind, example = self._kinds([paths])
        weight = None if self.weight is None else self.weight[example]
        times = np.bincount(kind, self.times).astype(float)
        return replace(self, diagnosis=self.diagnosis[example], weight=weight, times=times), select(paths, example)

    def among(self, patients: Ints | Flags) -> Self:
        """For some of the patients. Each counts for as much as before, so a subgroup has a prevalence of its own."""
        person = None if self.person is None else self.person[patients]
        weight = None if self.weight is None else self.weight[patients]
        some = replace(self, diagnosis=self.diagnosis[patients], person=person, weight=weight, prevalence=None)
        if self.prevalence and (totals := some._totals * self.scales)[WELL] and totals[ILL].any():
            return replace(some, prevalence=tidy(totals[ILL].sum() / totals.sum()))
        return some

    @cached_property
    def _totals(self) -> Floats:
        return np.bincount(self.diagnosis, self._counts, len(self.costs.differential.diagnoses)).astype(float)

    @property
    def _counts(self) -> Floats | None:
        """For how many patients each row stands in all."""
        return self.weight if self.times is None else self.times * (1 if self.weight is None else self.weight)

    @cached_property
    def scales(self) -> Floats:
        """By diagnosis, what one patient counts for at the stated prevalence."""
        return outcome_scales(self._totals, self.prevalence)

    @property
    def scale_of_illness(self) -> float:
        """For how many healthy patients an ill one counts."""
        return float(self.scales[ILL][0] / self.scales[WELL])

    def _of(self, diagnosis: int | slice, part: int | slice) -> Floats:
        """The weights that pick some sums."""
        verdicts, diagnoses = self.costs.differential.opens.shape
        weights = np.zeros((1, diagnoses, verdicts - MONEY))
        weights[0, diagnosis, part] = 1
        return weights

    def _by_cell(self, cells: Floats | Flags) -> Floats:
        """The weights that give each count of patients its entry in a table by [verdict, diagnosis]."""
        weights = self._of(ALL, VERDICT_PARTS)
        weights[0, :, VERDICT_PARTS] = cells.T
        return weights

    def metrics(self, paths: Paths, allowance: Allowance = NO_ALLOWANCE) -> Metrics:
        """The figures of these paths, at the stated prevalence if there is one. The counts stay as observed."""
        figures = self._figures([paths], [allowance])
        observed = self._metrics(figures, paths)
        if self.prevalence is None:
            return observed
        same = ("counts", "effective", "sensitivities", *BY_OUTCOME)
        ratio = self.scale_of_illness
        return replace(
            self._metrics(figures.at(self.prevalence), paths),
            prevalence=self.prevalence,
            npv=observed.npv and reweighted_share(observed.npv, 1 / ratio),
            ppv=observed.ppv and reweighted_share(observed.ppv, ratio),
            **{name: getattr(observed, name) for name in same},
        )

    def difference(
        self, paths: Paths, other: Paths, allowances: Sequence[Allowance] = (NO_ALLOWANCE, NO_ALLOWANCE)
    ) -> Difference:
        """The figures of `paths` less those of `other`, paired patient by patient."""
        figures = self._figures([paths, other], allowances)
        figures = figures.at(self.prevalence) if self.prevalence else figures
        weights = self._weights(paths)
        weights |= {
            "mistakes": weights["harm"] - weights["referral_cost"],
            "tests": self._of(ALL, TESTS),
            "missed": self._by_cell(self.costs.differential.misses),
            "false_alarms": self._by_cell(self.costs.differential.false_alarms),
            "referred": self._of(ALL, REFER),
        }
        return Difference(**{name: figures.mean(np.concatenate([part, -part])) for name, part in weights.items()})

    def _weights(self, paths: Paths) -> dict[str, Floats]:
        harm = self._by_cell(self.costs.matrix)
        money, waiting = self._of(ALL, MONEY), self._of(ALL, MINUTES) * paths.waiting_cost / 60
        return {
            "cost": money + waiting + harm,
            "test_cost": money,
            "harm": harm,
            "minutes": self._of(ALL, MINUTES),
            "waiting": waiting,
            "referral_cost": harm * self._of(ALL, REFER),
        }

    def _metrics(self, figures: Figures, paths: Paths) -> Metrics:
        differential = self.costs.differential
        each = [self._of(diagnosis, VERDICT_PARTS) for diagnosis in range(len(differential.diagnoses))]
        left_open = self._by_cell(differential.opens)
        sums, means = figures.expected[0], {name: figures.mean(part) for name, part in self._weights(paths).items()}
        least = tidy(means["test_cost"].low + means["waiting"].low + means["harm"].low)
        means["cost"] = replace(means["cost"], low=max(means["cost"].low, least))
        metrics = Metrics(
            counts=tuple(tuple(map(round, row)) for row in sums[:, VERDICT_PARTS].T),
            effective=tuple(tidy(figures.effective(patients)) for patients in each),
            tests=tidy(sums[:, TESTS].sum() / sums[:, VERDICT_PARTS].sum()),
            referred=figures.share(self._of(ALL, REFER), self._of(ALL, VERDICT_PARTS)),
            minutes_90=self._ninetieth_centile(paths),
            prevalence=None,
            differential=differential,
            sensitivities=tuple(figures.share(left_open * of, of) for of in each if not differential.is_two_sided),
            **self._against_normal(figures),
            **means,
        )
        if any(paths.orders) or np.ptp(paths.verdict):
            return metrics
        # One verdict for all, untested: these shares follow from that alone, whoever the patients are.
        fixed: dict[str, Any] = {name: _certain(getattr(metrics, name)) for name in (*BY_OUTCOME, "referred")}
        return replace(metrics, sensitivities=tuple(map(_certain, metrics.sensitivities)), **fixed)

    def _against_normal(self, figures: Figures) -> dict[str, Any]:
        """The shares of two sides. A verdict rules in if it excludes the normal diagnosis."""
        if not (differential := self.costs.differential).has_normal:
            return dict.fromkeys((*BY_OUTCOME, "npv", "ppv"))
        well, ill, ruled_out = self._of(WELL, VERDICT_PARTS), self._of(ILL, VERDICT_PARTS), self._of(ALL, RULE_OUT)
        ruled_in = self._by_cell(~differential.opens[:, [WELL]])
        return {
            "sensitivity": figures.share(ill * (1 - ruled_out), ill),
            "specificity": figures.share(well * (1 - ruled_in), well),
            "npv": figures.share(well * ruled_out, ruled_out),
            "ppv": figures.share(ill * ruled_in, ruled_in),
            "positives_ruled_in": figures.share(ill * ruled_in, ill),
            "negatives_ruled_out": figures.share(well * ruled_out, well),
        }

    def _ninetieth_centile(self, paths: Paths) -> float:
        if paths.waits is None:
            return 0.0
        tally = Tally.of(paths, self.diagnosis, self._counts)
        count = tally.count * self.scales[tally.diagnosis]
        return float(np.quantile(tally.paths.minutes, 0.9, method="inverted_cdf", weights=count))

    @cached_property
    def _persons(self) -> Ints | None:
        return None if self.person is None else alike(self.person)[0]

    def _kinds(self, sides: Sequence[Paths]) -> tuple[Ints, Ints]:
        codes = (len(self.costs.differential.diagnoses) * ending_codes(paths) + self.diagnosis for paths in sides)
        return alike(*codes, *([] if self.weight is None else [self.weight]))

    def _figures(self, sides: Sequence[Paths], allowances: Sequence[Allowance]) -> Figures:
        """Patients take few distinct paths, so each kind of patient is worked out once."""
        weighted, differential = self.weight is not None, self.costs.differential
        kind, example = self._kinds(sides)
        outcomes = (self.diagnosis[example] == np.arange(len(differential.diagnoses))[:, None]).astype(float)
        outcomes *= 1 if self.weight is None else self.weight[example]
        rows = np.array([outcomes[:, None] * parts(select(paths, example)) for paths in sides])
        verdicts = [paths.verdict[example] for paths in sides]
        may_err = bool((verdicts[0] != verdicts[-1]).any() if len(sides) > 1 else np.ptp(verdicts[0]))
        if self._persons is None:
            times = np.bincount(kind, self.times).astype(float)
            return Figures.of(rows, times, allowances, may_err, weighted, differential)
        sums = np.array(
            [np.bincount(self._persons, part[kind]) for part in rows.reshape(-1, len(example))], dtype=float
        )
        return Figures.of(
            sums.reshape(*rows.shape[:-1], -1), np.ones(sums.shape[1]), allowances, may_err, weighted, differential
        )
