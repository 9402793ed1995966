"""Any mean or share of the patients' sums, with an interval that counts patients and allows for learning."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from engine.model.arrays import Floats
from engine.model.costs import Differential
from engine.model.metrics import Allowance, Estimate, outcome_scales
from engine.validation.intervals import mean, share_spread, widened_share
from engine.validation.optimism import expected_counts
from engine.validation.tally import VERDICT_PARTS, outcome_totals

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
