"""Simulated cohorts whose true risks are known.

A `World` fixes the tests, their prices and how they bear on the outcome; any number of patients can be drawn from it.
"""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from engine.model.arrays import Floats
from engine.model.cohort import Cohort
from engine.model.costs import Costs
from engine.model.table import Column
from engine.model.tariff import Price, Tariff

# A false alarm and a missed case, as multiples of the price of all tests together.
SCENARIOS = {"low": (1, 3), "mid": (4, 8), "high": (10, 50)}

# Log odds from the standardised results by [test, patient] and a random weight for each test, of about 1.
Law = Callable[[Floats, Floats], Floats]
KINDS: dict[str, Law] = {
    "few strong": lambda z, w: (2.2 * w * 0.6 ** np.arange(len(w))) @ z,
    "many weak": lambda z, w: 2.2 * w @ z / np.sqrt(len(w)),
    "both ends": lambda z, w: 2.5 * np.abs(z[0]) + 1.5 * np.maximum(z[2], 0) + w[1] * z[1] + 0.7 * w[3:6] @ z[3:6],
    "interacting": lambda z, w: 2.5 * np.where(z[1] > 0, z[0], z[2]) + z[3] * z[4] + 0.7 * w[5] * z[5],
    "sharp": lambda z, w: 6.0 * ((z[0] > 0.3) & (z[2] < 0.6)) + 3.0 * (z[4] > 1.2) + 0.5 * w[1] * z[1],
    "noise": lambda z, w: np.zeros(z.shape[1]),
}
LEVELS = ("a", "b", "c", "d")


def scenario_costs(cohort: Cohort, scenario: str) -> Costs:
    everything = cohort.tariff.total(cohort.columns)
    return Costs(*(multiple * everything for multiple in SCENARIOS[scenario]))


def nobody_cost(cohort: Cohort, costs: Costs) -> float:
    """The cost per patient of the cheapest single verdict for all."""
    prevalence = cohort.positives / len(cohort)
    return float(np.nanmin(costs.matrix @ [1 - prevalence, prevalence]))


@dataclass(frozen=True)
class World:
    """At least six correlated tests: skewed and plain numbers, yes-or-no signs and categories, some in price groups."""

    kind: str = "few strong"
    tests: int = 30
    prevalence: float = 0.3
    missing: float = 0.0  # the share of results that are blank, at random
    seed: int = 0

    def cohort(self, patients: int, seed: int = 0) -> Cohort:
        return self.draw(patients, seed)[0]

    def draw(self, patients: int, seed: int = 0) -> tuple[Cohort, Floats]:
        """A cohort, and each patient's true risk given all results."""
        rng = np.random.default_rng([self.seed, seed, 1])
        reference = self._log_odds(self._results(20_000, np.random.default_rng([self.seed, 2])))
        intercept = brentq(lambda shift: expit(reference + shift).mean() - self.prevalence, -50, 50)
        results = self._results(patients, rng)
        risk = expit(self._log_odds(results) + intercept)
        order = np.random.default_rng([self.seed, 3]).permutation(self.tests)
        tests = tuple(_column(int(test), results[test], rng.random(patients) < self.missing) for test in order)
        return Cohort(tests, rng.random(patients) < risk, np.arange(patients) + 2, self._tariff()), risk

    def _results(self, patients: int, rng: np.random.Generator) -> Floats:
        clinic_rng = np.random.default_rng([self.seed, 4])
        factors = rng.standard_normal((3, patients))
        results = np.empty((self.tests, patients))
        for test in range(self.tests):
            loading = clinic_rng.uniform(0.2, 0.85)
            z = loading * factors[clinic_rng.integers(3)] + np.sqrt(1 - loading**2) * rng.standard_normal(patients)
            if test % 4 == 1:
                z = np.where(z > clinic_rng.uniform(-0.3, 0.9), 1.0, -1.0)
            results[test] = np.digitize(z, [-0.7, 0, 0.7]) - 1.5 if test % 8 == 3 else z.round(2)
        return results

    def _log_odds(self, results: Floats) -> Floats:
        clinic_rng = np.random.default_rng([self.seed, 5])
        return KINDS[self.kind](
            results, clinic_rng.choice([-1, 1, 1], self.tests) * clinic_rng.uniform(0.6, 1.4, self.tests)
        )

    def _tariff(self) -> Tariff:
        clinic_rng = np.random.default_rng([self.seed, 6])
        prices = []
        for test in range(self.tests):
            if group := str(clinic_rng.choice(["", "", "", "", "blood", "scan"])):
                prices.append(Price(f"test_{test}", *((12.0, group, 4.0) if group == "blood" else (60.0, group, 2.0))))
            else:
                prices.append(Price(f"test_{test}", float(clinic_rng.choice([1, 1, 2, 5, 10, 20, 50]))))
        return Tariff(tuple(prices))


def _column(test: int, z: Floats, blank: Floats) -> Column:
    name, z = f"test_{test}", np.where(blank, np.nan, z)
    if test % 4 == 1:
        return Column(name=name, kind="category", levels=("no", "yes"), values=(z + 1) / 2)
    if test % 8 == 3:
        return Column(name=name, kind="category", levels=LEVELS, values=(z + 1.5) * 3 % 4)
    if test % 4 == 0:
        return Column(name=name, decimals=2, values=(10 * np.exp(0.7 * z)).round(2))
    return Column(name=name, decimals=1, values=(100 + 10 * z).round(1))


def write(cohort: Cohort, table: Path, prices: Path) -> None:
    """Save a cohort as a CSV file whose `outcome` is "yes" or "no", and its price list as another."""
    frame = pd.DataFrame(
        {
            test.name: pd.Categorical.from_codes(np.nan_to_num(test.values, nan=-1).astype(int), test.levels)
            if test.levels
            else test.values
            for test in cohort.tests
        }
    )
    frame.assign(outcome=np.where(cohort.positive, "yes", "no")).to_csv(table, index=False)
    with prices.open("w", newline="", encoding="utf-8") as file:
        rows = [(price.test, price.price, price.group, price.price_in_group) for price in cohort.tariff.prices]
        csv.writer(file).writerows([("test", "price", "group", "price_in_group"), *rows])
