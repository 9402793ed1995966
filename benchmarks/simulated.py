"""Simulated clinics with one dear, good test, and the truth about a protocol that was learned in one of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from benchmarks import clinics
from engine.analysis.fitting import evaluator_of, fit_sample, validate
from engine.analysis.imputation import estimates, redrawn
from engine.analysis.results import Scorer
from engine.analysis.sampling import sample_of
from engine.analysis.verification import weighted
from engine.cohort.build import build_cohort
from engine.model.analysis import Result
from engine.model.cohort import Cohort
from engine.model.costs import Costs
from engine.model.messages import no_progress
from engine.model.metrics import Metrics
from engine.model.protocol import Protocol
from engine.model.study import Study
from engine.model.table import Source
from engine.model.tariff import Price
from engine.reading.table import read_table
from engine.scoring.pricing import follow

FRESH_PATIENTS, FRESH_SEED = 60_000, 10**6


@dataclass(frozen=True, eq=False)
class Clinic:
    draw: Callable[[int, int], pd.DataFrame]  # takes the number of patients and a seed; `diagnosis` is yes or no
    prices: dict[str, float]
    costs: Costs
    dear: tuple[str, ...]
    worrying: tuple[str, ...]  # the numbers that raise a clinician's concern

    def study(self, folds: int = 5) -> Study:
        prices = tuple(Price(*entry) for entry in self.prices.items())
        return Study(outcome="diagnosis", positive=("yes",), costs=self.costs, prices=prices, folds=folds)

    def concern(self, patients: pd.DataFrame, random: np.random.Generator) -> np.ndarray:
        """From 0 to 1. It follows the cheap results, and an impression of the disease that nobody recorded."""
        signs = (patients[name].rank(pct=True) for name in self.worrying)
        impression = 0.25 * (patients.diagnosis == "yes") + random.normal(0, 0.3, len(patients))
        return (sum(signs) + impression).rank(pct=True).to_numpy()

    def seldom_ordered(self, patients: pd.DataFrame, share: float, by_concern: bool, seed: int) -> pd.DataFrame:
        """Each dear test is blank in this share of the patients."""
        random, blanked = np.random.default_rng([seed, 1]), patients.copy()
        for test in self.dear:
            urge = self.concern(patients, random) if by_concern else random.random(len(patients))
            blanked[test] = patients[test].where(urge > share)
        return blanked

    def seldom_verified(self, patients: pd.DataFrame, seed: int) -> pd.DataFrame:
        """The chance of a firm diagnosis rises smoothly with the recorded results, from 15% to 95%."""
        random = np.random.default_rng([seed, 2])
        signs = patients[[*self.worrying, *self.dear]].select_dtypes("number").rank(pct=True).mean(axis=1)
        chance = 0.15 + 0.8 / (1 + np.exp(-12 * (signs.rank(pct=True) - 0.7)))
        return patients.assign(diagnosis=patients.diagnosis.where(random.random(len(patients)) < chance))


def _table(sick: np.ndarray, **tests: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(tests).assign(diagnosis=np.where(sick, "yes", "no"))


def skewed(patients: int, seed: int) -> pd.DataFrame:
    """A peptide with a long tail, a floor at its detection limit, and a wider spread in the sick. It rises with age."""
    random = np.random.default_rng(seed)
    sick, normal = random.random(patients) < 0.25, lambda: random.normal(size=patients)
    age = 62 + 5 * sick + 12 * normal()
    peptide = np.exp(4 + 0.025 * (age - 62) + 2.6 * sick + (0.7 + 0.4 * sick) * normal())
    return _table(
        sick,
        age=age.round(),
        breathing=(18 + 3 * sick + 4 * normal()).round(),
        swelling=np.where(random.random(patients) < 0.2 + 0.3 * sick, "yes", "no"),
        peptide=np.maximum(peptide, 25).round(),
        sodium=(139 + 3 * normal()).round(),
    )


def graded(patients: int, seed: int) -> pd.DataFrame:
    """Imaging in five grades, and a pattern whose values have no order."""
    random = np.random.default_rng(seed)
    sick, normal = random.random(patients) < 0.3, lambda: random.normal(size=patients)
    size = 0.8 * sick + normal()
    look = np.digitize(1.1 * sick + normal(), (-0.3, 0.7, 1.5))
    return _table(
        sick,
        size=np.exp(2.5 + 0.4 * size).round(),
        antigen=np.exp(1.5 + 0.6 * (0.7 * sick + 0.4 * size + normal())).round(1),
        pattern=np.array(["smooth", "lobed", "cystic", "spiked"])[look],
        grade=1 + np.digitize(2.4 * sick + 0.3 * size + normal(), (-0.3, 0.8, 1.7, 2.7)),
    )


def correlated(patients: int, seed: int) -> pd.DataFrame:
    """Two dear tests that say much the same, and a cheap one that shares their noise."""
    random = np.random.default_rng(seed)
    sick, normal = random.random(patients) < 0.15, lambda: random.normal(size=patients)
    shared = normal()
    return _table(
        sick,
        pulse=(80 + 9 * sick + 12 * normal()).round(),
        cells=(8 + 2 * (1.1 * sick + 0.5 * shared + 0.85 * normal())).round(1),
        assay=np.exp(2.6 * sick + 0.8 * shared + 0.6 * normal()).round(2),
        panel=(40 + 10 * (2.2 * sick + 0.8 * shared + 0.6 * normal())).round(),
    )


CLINICS = {
    "routine": Clinic(
        clinics.routine,
        {"age": 1, "symptoms": 1, "ecg": 15, "marker": 20, "scan": 80, "noise": 5},
        Costs(1000, 4000),
        ("scan",),
        ("symptoms",),
    ),
    "skewed": Clinic(
        skewed,
        {"age": 0, "breathing": 1, "swelling": 1, "peptide": 40, "sodium": 3},
        Costs(600, 2000, 500, 200),
        ("peptide",),
        ("breathing", "age"),
    ),
    "graded": Clinic(
        graded, {"size": 2, "antigen": 10, "pattern": 15, "grade": 60}, Costs(800, 2500), ("grade",), ("antigen",)
    ),
    "correlated": Clinic(
        correlated,
        {"pulse": 0, "cells": 6, "assay": 45, "panel": 30},
        Costs(700, 5000, 1200, 250),
        ("assay", "panel"),
        ("pulse", "cells"),
    ),
}


def cohort_of(patients: pd.DataFrame, study: Study) -> Cohort:
    return build_cohort(read_table(Source("simulated.csv", patients.to_csv(index=False).encode())), study)


def learned(patients: pd.DataFrame, study: Study, names: tuple[str, ...] = ("best",)) -> tuple[Scorer, list[Result]]:
    """What `analyse` gives for these methods, without the time that the others take."""
    cohort = weighted(cohort_of(patients, study), study.seed, no_progress)
    sample = sample_of(cohort, study.seed, no_progress)
    protocols, folds = (
        fit_sample(sample, study, names, no_progress).protocols,
        validate(cohort, study, names, no_progress),
    )
    others = redrawn(cohort, study.seed, no_progress) if study.folds else ()
    scorer = Scorer(cohort.with_results(estimates(sample.copies[0])), study, others)
    return scorer, [
        scorer.validated(scorer.result(name, protocols[name], staged=False), folds.get(name)) for name in names
    ]


@cache
def _fresh(clinic: Clinic, patients: int) -> Cohort:
    return replace(cohort_of(clinic.draw(patients, FRESH_SEED), clinic.study()), notices=())


def truth(clinic: Clinic, result: Result, patients: int = FRESH_PATIENTS) -> Metrics:
    """The printed protocol on fresh patients, who have every test that it orders."""
    assert isinstance(result.protocol, Protocol)
    fresh = _fresh(clinic, patients)
    return evaluator_of(fresh, clinic.study()).metrics(follow(result.protocol, fresh))
