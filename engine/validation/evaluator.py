"""From patients' paths to figures with intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from engine.model.arrays import Flags, Floats, Ints
from engine.model.costs import REFER, RULE_IN, RULE_OUT, Costs
from engine.model.metrics import NO_ALLOWANCE, Allowance, Difference, Metrics, Paths, outcome_scales
from engine.scoring.pricing import select
from engine.validation.figures import Figures
from engine.validation.intervals import alike, reweighted_share, tidy
from engine.validation.tally import MINUTES, MONEY, SHAPE, TESTS, VERDICT_PARTS, Tally, ending_codes, parts

NEGATIVE, POSITIVE, BOTH = 0, 1, slice(2)
BY_OUTCOME = ("sensitivity", "specificity", "positives_ruled_in", "negatives_ruled_out")


def _of(outcome: int | slice, part: int | slice) -> Floats:
    """The weights that pick one sum."""
    weights = np.zeros((1, *SHAPE))
    weights[0, outcome, part] = 1
    return weights


@dataclass(frozen=True, eq=False)
class Evaluator:
    """The true outcomes and the costs by which paths are judged."""

    positive: Flags
    costs: Costs
    person: Ints | None = None
    weight: Floats | None = None  # whole numbers
    prevalence: float | None = None  # at which the figures are to hold, if not that of these patients

    def among(self, patients: Ints | Flags) -> Self:
        """For some of the patients. Each counts for as much as before, so a subgroup has a prevalence of its own."""
        person = None if self.person is None else self.person[patients]
        weight = None if self.weight is None else self.weight[patients]
        positive, prevalence = self.positive[patients], None
        if self.prevalence and (totals := np.bincount(positive, weight, 2) * self.scales).all():
            prevalence = tidy(totals[POSITIVE] / totals.sum())
        return replace(self, positive=positive, person=person, weight=weight, prevalence=prevalence)

    @cached_property
    def scales(self) -> Floats:
        """What one negative and one positive patient count for, at the stated prevalence."""
        return outcome_scales(np.bincount(self.positive, self.weight, 2), self.prevalence)

    def metrics(self, paths: Paths, allowance: Allowance = NO_ALLOWANCE) -> Metrics:
        """The figures of these paths, at the stated prevalence if there is one. The counts stay as observed."""
        figures = self._figures([paths], [allowance])
        observed = self._metrics(figures, paths)
        if self.prevalence is None:
            return observed
        same = ("counts", "effective", *BY_OUTCOME)
        ratio = self.scales[POSITIVE] / self.scales[NEGATIVE]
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
            "tests": _of(BOTH, TESTS),
            "missed": _of(POSITIVE, RULE_OUT),
            "false_alarms": _of(NEGATIVE, RULE_IN),
            "referred": _of(BOTH, REFER),
        }
        return Difference(**{name: figures.mean(np.concatenate([part, -part])) for name, part in weights.items()})

    def _weights(self, paths: Paths) -> dict[str, Floats]:
        harm = np.zeros((1, *SHAPE))
        harm[0, :, VERDICT_PARTS] = self.costs.matrix.T
        money, waiting = _of(BOTH, MONEY), _of(BOTH, MINUTES) * paths.waiting_cost / 60
        return {
            "cost": money + waiting + harm,
            "test_cost": money,
            "harm": harm,
            "minutes": _of(BOTH, MINUTES),
            "waiting": waiting,
            "referral_cost": harm * _of(BOTH, REFER),
        }

    def _metrics(self, figures: Figures, paths: Paths) -> Metrics:
        negatives, positives = _of(NEGATIVE, VERDICT_PARTS), _of(POSITIVE, VERDICT_PARTS)
        sums, means = figures.expected[0], {name: figures.mean(part) for name, part in self._weights(paths).items()}
        least = tidy(means["test_cost"].low + means["waiting"].low + means["harm"].low)
        means["cost"] = replace(means["cost"], low=max(means["cost"].low, least))
        metrics = Metrics(
            counts=tuple((round(negative), round(positive)) for negative, positive in sums[:, VERDICT_PARTS].T),
            effective=(tidy(figures.effective(negatives)), tidy(figures.effective(positives))),
            tests=tidy(sums[:, TESTS].sum() / sums[:, VERDICT_PARTS].sum()),
            sensitivity=figures.share(positives - _of(POSITIVE, RULE_OUT), positives),
            specificity=figures.share(negatives - _of(NEGATIVE, RULE_IN), negatives),
            npv=figures.share(_of(NEGATIVE, RULE_OUT), _of(BOTH, RULE_OUT)),
            ppv=figures.share(_of(POSITIVE, RULE_IN), _of(BOTH, RULE_IN)),
            referred=figures.share(_of(BOTH, REFER), negatives + positives),
            positives_ruled_in=figures.share(_of(POSITIVE, RULE_IN), positives),
            negatives_ruled_out=figures.share(_of(NEGATIVE, RULE_OUT), negatives),
            minutes_90=self._ninetieth_centile(paths),
            prevalence=None,
            **means,
        )
        if any(paths.orders) or np.ptp(paths.verdict):
            return metrics
        # One verdict for all, untested: these shares follow from that alone, whoever the patients are.
        fixed = {name: found for name in (*BY_OUTCOME, "referred") if (found := getattr(metrics, name))}
        return replace(
            metrics, **{name: replace(found, low=found.value, high=found.value) for name, found in fixed.items()}
        )

    def _ninetieth_centile(self, paths: Paths) -> float:
        if paths.waits is None:
            return 0.0
        tally = Tally.of(paths, self.positive, self.weight)
        count = tally.count * self.scales[tally.positive.astype(np.intp)]
        return float(np.quantile(tally.paths.minutes, 0.9, method="inverted_cdf", weights=count))

    @cached_property
    def _persons(self) -> Ints | None:
        return None if self.person is None else alike(self.person)[0]

    def _figures(self, sides: Sequence[Paths], allowances: Sequence[Allowance]) -> Figures:
        """Patients take few distinct paths, so each kind of patient is worked out once."""
        weighted = self.weight is not None
        codes = (2 * ending_codes(paths) + self.positive for paths in sides)
        kind, example = alike(*codes, *([] if self.weight is None else [self.weight]))
        outcomes = np.array([~self.positive[example], self.positive[example]], dtype=float)
        outcomes *= 1 if self.weight is None else self.weight[example]
        rows = np.array([outcomes[:, None] * parts(select(paths, example)) for paths in sides])
        verdicts = [paths.verdict[example] for paths in sides]
        may_err = bool((verdicts[0] != verdicts[-1]).any() if len(sides) > 1 else np.ptp(verdicts[0]))
        if self._persons is None:
            return Figures.of(rows, np.bincount(kind).astype(float), allowances, may_err, weighted)
        sums = np.array(
            [np.bincount(self._persons, part[kind]) for part in rows.reshape(-1, len(example))], dtype=float
        )
        return Figures.of(sums.reshape(*rows.shape[:-1], -1), np.ones(sums.shape[1]), allowances, may_err, weighted)
