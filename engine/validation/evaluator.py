"""From patients' paths to figures with intervals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from engine.model.arrays import Flags, Floats, Ints
from engine.model.costs import REFER, RULE_IN, RULE_OUT, VERDICTS, Costs
from engine.model.metrics import Difference, Estimate, Metrics, Paths
from engine.scoring.pricing import harms, select, tests_had, verdict_counts
from engine.validation.intervals import alike, estimate, resampled_sums, share

Columns = Sequence[Floats | Flags]


@dataclass(frozen=True, eq=False)
class Evaluator:
    """The true outcomes and the costs by which paths are judged."""

    positive: Flags
    costs: Costs
    person: Ints | None = None
    seed: int = 0

    def among(self, patients: Ints | Flags) -> Self:
        person = None if self.person is None else self.person[patients]
        return replace(self, positive=self.positive[patients], person=person)

    def metrics(self, paths: Paths) -> Metrics:
        counts = verdict_counts(paths.verdict, self.positive)
        (true_out, missed), referred, (false_alarms, true_in) = counts.tolist()
        negatives, positives = counts.sum(axis=0).tolist()
        money, harm, tests, minutes = self._means(lambda evaluator, own: evaluator._parts(own)[:4], paths)
        waiting = minutes * paths.waiting_cost / 60
        return Metrics(
            counts=tuple((negative, positive) for negative, positive in counts.tolist()),
            tests=float(tests[0]),
            cost=estimate(money + waiting + harm),
            test_cost=estimate(money),
            harm=estimate(harm),
            sensitivity=share(positives - missed, positives),
            specificity=share(negatives - false_alarms, negatives),
            npv=share(true_out, true_out + missed),
            ppv=share(true_in, true_in + false_alarms),
            referred=share(sum(referred), negatives + positives),
            positives_ruled_in=share(true_in, positives),
            negatives_ruled_out=share(true_out, negatives),
            minutes=estimate(minutes),
            minutes_90=float(np.quantile(paths.minutes, 0.9, method="inverted_cdf")) if minutes[0] else 0.0,
            waiting=estimate(waiting),
        )

    def difference(self, paths: Paths, other: Paths) -> Difference:
        def less(evaluator: Evaluator, ours: Paths, theirs: Paths) -> Columns:
            return [one - two for one, two in zip(evaluator._parts(ours), evaluator._parts(theirs), strict=True)]

        money, harm, tests, minutes, missed, false_alarms = self._means(less, paths, other)
        cost = money + minutes * paths.waiting_cost / 60 + harm
        return Difference(*map(estimate, (cost, money, harm, tests, missed, false_alarms, minutes)))

    def reweighted(self, paths: Paths, prevalence: float) -> Metrics:
        """The figures if positives made up this share of the patients. The counts stay as observed."""

        def by_outcome(evaluator: Evaluator, own: Paths) -> Columns:
            parts = [*evaluator._parts(own)[:4], *(own.verdict == verdict for verdict in (RULE_OUT, REFER, RULE_IN))]
            return [side * part for side in (~evaluator.positive, evaluator.positive) for part in (*parts, True)]

        means = self._means(by_outcome, paths)
        sums = means.reshape(2, -1, means.shape[1])
        with np.errstate(invalid="ignore"):
            negative, positive = sums[:, :-1] / sums[:, -1:] * np.array([1 - prevalence, prevalence])[:, None, None]
            money, harm, tests, minutes, ruled_out, referred, ruled_in = negative + positive
            npv, ppv = negative[4] / ruled_out, positive[6] / ruled_in
        return replace(
            self.metrics(paths),
            tests=float(tests[0]),
            cost=estimate(money + minutes * paths.waiting_cost / 60 + harm),
            minutes=estimate(minutes),
            waiting=estimate(minutes * paths.waiting_cost / 60),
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
            paths.minutes,
            ((paths.verdict == RULE_OUT) & self.positive).astype(float),
            ((paths.verdict == RULE_IN) & ~self.positive).astype(float),
        )

    def _means(self, columns_of: Callable[..., Columns], *paths: Paths) -> Floats:
        """Means by [column, resample] of what `columns_of(judge, *paths)` gives. A patient's rows stay together."""
        if self.person is None:
            ends = ((own.path * len(VERDICTS) + own.verdict) * 2 + self.positive for own in paths)
            kind, example = alike(*ends)
            columns = columns_of(self.among(example), *(select(own, example) for own in paths))
            sums = resampled_sums([*columns, np.ones(len(example))], self.seed, np.bincount(kind))
        else:
            person = alike(self.person)[0]
            rows = [*columns_of(self, *paths), np.ones(len(person))]
            sums = resampled_sums([np.bincount(person, column).astype(float) for column in rows], self.seed)
        return sums[:-1] / sums[-1]


def _if_defined(resampled: Floats) -> Estimate | None:
    return None if np.isnan(resampled[0]) else estimate(resampled)
