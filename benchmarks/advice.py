"""How often the advice is to adopt, in simulated clinics where that would be wrong and in some where it is right.

Run: python -m benchmarks.advice --runs 20 [CLINIC...]
"""

import argparse
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from engine.analysis.fitting import evaluator_of
from engine.analysis.run import analyse
from engine.cohort.build import build_cohort
from engine.learners.registry import COMPARISONS
from engine.model.analysis import Analysis
from engine.model.costs import Costs
from engine.model.study import Floors, PracticeForm, PracticeStep, Review, Study
from engine.model.table import Source, Table
from engine.model.tariff import Price
from engine.presentation.answer.advice import LEVELS, advise
from engine.reading.table import read_table
from engine.scoring.pricing import follow
from engine.validation.floors import keeps_floors

FRESH_PATIENTS, FRESH_SEED = 30_000, 10**6
PRICES = (Price("sign", 1), Price("marker", 10), Price("scan", 80))
Random = np.random.Generator


def draw(random: Random, sick: np.ndarray, shifts: tuple[float, float, float] = (0.8, 2.0, 3.0)) -> pd.DataFrame:
    """Three normal tests, in which cases lie so many standard deviations higher."""
    tests = {price.test: random.normal(shift * sick).round(2) for price, shift in zip(PRICES, shifts, strict=True)}
    return pd.DataFrame(tests).assign(sick=np.where(sick, "yes", "no"))


def patients(prevalence: float = 0.25, shifts: tuple[float, float, float] = (0.8, 2.0, 3.0)):
    return lambda random, count: draw(random, random.random(count) < prevalence, shifts)


def study(test: str = "sign", cut: float = 0.0, **options) -> Study:
    """Today's practice rules in from one cut-off."""
    practice = PracticeForm((PracticeStep(test, "", f">= {cut}"),))
    review = Review(practice_form=practice, prevalence=options.pop("prevalence", None))
    return Study(outcome="sick", positive=("yes",), costs=Costs(500, 3000), prices=PRICES, review=review, **options)


def dated(frame: pd.DataFrame) -> pd.DataFrame:
    days = pd.to_timedelta(np.arange(len(frame)) * 700 // len(frame), "D")
    return frame.assign(visit_date=pd.Timestamp("2022-01-01") + days)


def blanked(share_of_cases: float, share_of_others: float):
    def past(random: Random, count: int) -> pd.DataFrame:
        frame = ONE_GOOD_TEST(random, count)
        blank = random.random(count) < np.where(frame.sick == "yes", share_of_cases, share_of_others)
        return frame.assign(marker=frame.marker.mask(blank))

    return past


def then(first, last, share: float):
    """Patients in the order of their dates, of whom the last share are drawn otherwise."""

    def past(random: Random, count: int) -> pd.DataFrame:
        late = int(share * count)
        return dated(pd.concat([first(random, count - late), last(random, late)], ignore_index=True))

    return past


def reading_low(random: Random, count: int) -> pd.DataFrame:
    frame = ONE_GOOD_TEST(random, count)
    return frame.assign(marker=(frame.marker - 1.3).round(2))


def by_severity(random: Random, count: int, scanned: float = 1.0) -> pd.DataFrame:
    """The scan shows severe cases best, and goes to those who look worst. Nobody records how they look."""
    frame, severity = patients(shifts=(0.8, 0.8, 0))(random, count), random.normal(size=count)
    sick = frame.sick == "yes"
    scan = (frame.scan + sick * (2.4 + 1.4 * severity)).round(2)
    return frame.assign(scan=scan.where(severity >= np.quantile(severity, 1 - scanned)))


def second_file(frame: pd.DataFrame, base: Study) -> Study:
    source = Source("second.csv", frame.to_csv(index=False).encode())
    return replace(base, review=replace(base.review, external=source))


ONE_GOOD_TEST = patients(shifts=(0.8, 3.6, 0.8))


@dataclass(frozen=True)
class Clinic:
    should_adopt: bool
    study: Study
    past: Callable[[Random, int], pd.DataFrame]
    future: Callable[[Random, int], pd.DataFrame] | None = None  # if they are not like the past patients
    size: int = 1500
    has_second_file: bool = False  # of 500 future patients
    is_one_table: bool = False  # the runs then differ only in the study's seed


CLINICS = {
    "rule is best, 2% blank": Clinic(False, study("marker", 1.6), blanked(0.05, 0.009), ONE_GOOD_TEST),
    "rule is best, 10% unavailable": Clinic(
        False, study("marker", 1.6, past_blanks="unavailable"), blanked(0.1, 0.1), ONE_GOOD_TEST
    ),
    "cases and controls": Clinic(
        False,
        study("sign", 2.9, prevalence=0.02),
        lambda random, count: draw(random, np.arange(count) % 2 == 0, (0.8, 0.8, 2.0)),
        patients(0.02, (0.8, 0.8, 2.0)),
        size=800,
    ),
    "prevalence falls": Clinic(
        False,
        study("sign", 1.8, date_column="visit_date"),
        then(patients(0.35, (0.8, 0.8, 2.5)), patients(0.05, (0.8, 0.8, 2.5)), 0.3),
        patients(0.05, (0.8, 0.8, 2.5)),
    ),
    "assay reads low": Clinic(False, study(floors=Floors(0.9)), then(ONE_GOOD_TEST, reading_low, 0.25), reading_low),
    "scan by severity": Clinic(
        False, study(floors=Floors(0.9)), lambda random, count: by_severity(random, count, 0.4), by_severity
    ),
    "16 cases": Clinic(
        False,
        study("marker", 1.0),
        lambda random, count: draw(random, np.arange(count) < 16),
        patients(0.08),
        200,
        is_one_table=True,
    ),
    "rule is best": Clinic(False, study("marker", 1.6), ONE_GOOD_TEST, size=800),
    "second file differs": Clinic(
        False, study("sign", -4), ONE_GOOD_TEST, patients(shifts=(0.8, 1.6, 0.8)), 800, has_second_file=True
    ),
    "sound, with dates and a floor": Clinic(True, study(floors=Floors(0.85)), then(patients(), patients(), 0.3)),
    "sound, with a second file": Clinic(True, study(), patients(), size=800, has_second_file=True),
    "sound, cases and controls": Clinic(
        True, study(prevalence=0.1), lambda random, count: draw(random, np.arange(count) % 2 == 0), patients(0.1), 800
    ),
}


def table_of(frame: pd.DataFrame) -> Table:
    return read_table(Source("simulated.csv", frame.to_csv(index=False).encode()))


def run(clinic: Clinic, seed: int) -> Analysis:
    random, asked = np.random.default_rng(0 if clinic.is_one_table else seed), replace(clinic.study, seed=seed)
    past = clinic.past(random, clinic.size)
    if clinic.has_second_file:
        asked = second_file((clinic.future or clinic.past)(random, 500), asked)
    return analyse(table_of(past), replace(asked, confirmed=("marker", "scan")), methods=("best", *COMPARISONS))


def report(name: str, runs: int) -> str:
    """The runs at each level, and what the printed protocols truly do for future patients."""
    clinic, levels, costs, savings, broken = CLINICS[name], Counter[str](), [], [], 0
    future = (clinic.future or clinic.past)(np.random.default_rng(FRESH_SEED), FRESH_PATIENTS)
    fresh = build_cohort(table_of(future), replace(clinic.study, date_column="", patient_id=""))
    for seed in range(runs):
        analysis, evaluator = run(clinic, seed), evaluator_of(fresh, clinic.study)
        ours, theirs = (
            evaluator.metrics(follow(side.protocol, fresh)) for side in (analysis.recommended, analysis.comparator)
        )
        levels[advise(analysis).level] += 1
        costs.append(analysis.recommended.metrics.cost.value)
        savings.append(theirs.cost.value - ours.cost.value)
        broken += not keeps_floors(clinic.study.floors, ours)
    is_met = levels["adopt"] >= 0.8 * runs if clinic.should_adopt else levels["adopt"] <= 0.05 * runs
    counts = ", ".join(f"{level} {levels[level]}" for level in reversed(LEVELS))
    truth = f"true saving {np.median(savings):.0f}, floor broken in {broken}"
    return f"{name}: {counts}; cost {min(costs):.0f} to {max(costs):.0f}; {truth}; {'met' if is_met else 'MISSED'}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clinics", nargs="*", default=list(CLINICS))
    parser.add_argument("--runs", type=int, default=20)
    options = parser.parse_args()
    for clinic_name in options.clinics:
        print(report(clinic_name, options.runs), flush=True)
