"""From patients' paths to figures with intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from engine.model.arrays import Flags, Floats, Ints
from engine.model.costs import REFER, RULE_OUT, VerdictCosts
from engine.model.metrics import NO_ALLOWANCE, Allowance, Difference, Estimate, Metrics, Paths, outcome_scales
from engine.scoring.pricing import select
from engine.validation.figures import Figures
from engine.validation.intervals import alike, reweighted_share, tidy
from engine.validation.tally import MINUTES, MONEY, TESTS, VERDICT_PARTS, Tally, ending_codes, parts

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
        return np.bincount(self.diagnosis, self.weight, len(self.costs.differential.diagnoses)).astype(float)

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
        tally = Tally.of(paths, self.diagnosis, self.weight)
        count = tally.count * self.scales[tally.diagnosis]
        return float(np.quantile(tally.paths.minutes, 0.9, method="inverted_cdf", weights=count))

    @cached_property
    def _persons(self) -> Ints | None:
        return None if self.person is None else alike(self.person)[0]

    def _figures(self, sides: Sequence[Paths], allowances: Sequence[Allowance]) -> Figures:
        """Patients take few distinct paths, so each kind of patient is worked out once."""
        weighted, differential = self.weight is not None, self.costs.differential
        codes = (len(differential.diagnoses) * ending_codes(paths) + self.diagnosis for paths in sides)
        kind, example = alike(*codes, *([] if self.weight is None else [self.weight]))
        outcomes = (self.diagnosis[example] == np.arange(len(differential.diagnoses))[:, None]).astype(float)
        outcomes *= 1 if self.weight is None else self.weight[example]
        rows = np.array([outcomes[:, None] * parts(select(paths, example)) for paths in sides])
        verdicts = [paths.verdict[example] for paths in sides]
        may_err = bool((verdicts[0] != verdicts[-1]).any() if len(sides) > 1 else np.ptp(verdicts[0]))
        if self._persons is None:
            return Figures.of(rows, np.bincount(kind).astype(float), allowances, may_err, weighted, differential)
        sums = np.array(
            [np.bincount(self._persons, part[kind]) for part in rows.reshape(-1, len(example))], dtype=float
        )
        return Figures.of(
            sums.reshape(*rows.shape[:-1], -1), np.ones(sums.shape[1]), allowances, may_err, weighted, differential
        )
