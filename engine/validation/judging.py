"""From patients' paths to figures with intervals."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from engine.model.arrays import Flags, Floats, Ints
from engine.model.costs import REFER, RULE_IN, RULE_OUT, Costs
from engine.model.figures import Difference, Estimate, Figures, Paths
from engine.scoring.pricing import harms, tests_had, verdict_counts
from engine.validation.intervals import estimate, resampled_sums, share


@dataclass(frozen=True, eq=False)
class Judge:
    """The true outcomes and the costs by which paths are judged."""

    positive: Flags
    costs: Costs
    person: Ints | None = None
    seed: int = 0

    def among(self, patients: Ints | Flags) -> Self:
        person = None if self.person is None else self.person[patients]
        return replace(self, positive=self.positive[patients], person=person)

    def figures(self, paths: Paths) -> Figures:
        counts = verdict_counts(paths.verdict, self.positive)
        (true_out, missed), referred, (false_alarms, true_in) = counts.tolist()
        negatives, positives = counts.sum(axis=0).tolist()
        money, harm = self._means(paths.paid, harms(paths.verdict, self.positive, self.costs))
        return Figures(
            counts=tuple((negative, positive) for negative, positive in counts.tolist()),
            tests=float(tests_had(paths).mean()),
            cost=estimate(money + harm),
            test_cost=estimate(money),
            harm=estimate(harm),
            sensitivity=share(positives - missed, positives),
            specificity=share(negatives - false_alarms, negatives),
            npv=share(true_out, true_out + missed),
            ppv=share(true_in, true_in + false_alarms),
            referred=share(sum(referred), negatives + positives),
            positives_ruled_in=share(true_in, positives),
            negatives_ruled_out=share(true_out, negatives),
        )

    def difference(self, paths: Paths, other: Paths) -> Difference:
        money, harm, tests, missed, false_alarms = self._means(
            *(ours - theirs for ours, theirs in zip(self._parts(paths), self._parts(other), strict=True))
        )
        return Difference(*map(estimate, (money + harm, money, harm, tests, missed, false_alarms)))

    def reweighted(self, paths: Paths, prevalence: float) -> Figures:
        """The figures if positives made up this share of the patients. The counts stay as observed."""
        parts = [*self._parts(paths)[:3], *(paths.verdict == verdict for verdict in (RULE_OUT, REFER, RULE_IN))]
        columns = [side * part for side in (~self.positive, self.positive) for part in (*parts, True)]
        sums = resampled_sums(columns, self.person, self.seed).reshape(2, len(parts) + 1, -1)
        with np.errstate(invalid="ignore"):
            negative, positive = sums[:, :-1] / sums[:, -1:] * np.array([1 - prevalence, prevalence])[:, None, None]
            money, harm, tests, ruled_out, referred, ruled_in = negative + positive
            npv, ppv = negative[3] / ruled_out, positive[5] / ruled_in
        return replace(
            self.figures(paths),
            tests=float(tests[0]),
            cost=estimate(money + harm),
            test_cost=estimate(money),
            harm=estimate(harm),
            referred=estimate(referred),
            npv=_if_defined(npv),
            ppv=_if_defined(ppv),
        )

    def _parts(self, paths: Paths) -> tuple[Floats, ...]:
        return (
            paths.paid,
            harms(paths.verdict, self.positive, self.costs),
            tests_had(paths),
            ((paths.verdict == RULE_OUT) & self.positive).astype(float),
            ((paths.verdict == RULE_IN) & ~self.positive).astype(float),
        )

    def _means(self, *columns: Floats) -> Floats:
        sums = resampled_sums([*columns, np.ones(len(self.positive))], self.person, self.seed)
        return sums[:-1] / sums[-1]


def _if_defined(resampled: Floats) -> Estimate | None:
    return None if np.isnan(resampled[0]) else estimate(resampled)
