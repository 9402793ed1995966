"""Tables and studies that many tests share."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from engine.analysis.run import analyse
from engine.cohort.build import build_cohort
from engine.cohort.prices import read_prices
from engine.model.costs import Costs
from engine.model.study import Study
from engine.model.table import Source
from engine.model.tariff import Price
from engine.reading.source import load_source
from engine.reading.table import read_table
from resources import FOLDER

EXAMPLES = FOLDER / "examples"


def source_of(content, name="table.csv"):
    text = content if isinstance(content, str) else pd.DataFrame(content).to_csv(index=False)
    return Source(name, text.encode())


def table_of(content):
    return read_table(source_of(content))


def study_of(costs=None, **choices):
    """For a table whose column `sick` is yes or no."""
    return Study(outcome="sick", positive=("yes",), costs=costs or Costs(40, 100, 25, 10), **choices)


def reviewed(study, **choices):
    return replace(study.review, **choices)


def random_patients(seed, count=150):
    """Numbers, categories and blanks, each telling something about the outcome."""
    random = np.random.default_rng(seed)
    sick = random.random(count) < 0.4
    frame = pd.DataFrame(
        {
            "marker": np.round(random.normal(10 + 4 * sick, 2.5), 1),
            "grade": random.binomial(4, 0.3 + 0.3 * sick),
            "scan": np.where(random.random(count) < 0.2 + 0.5 * sick, "dark", random.choice(["clear", "faint"], count)),
            "noise": np.round(random.normal(50, 10, count)),
        }
    )
    return frame.mask(random.random(frame.shape) < 0.05).assign(sick=np.where(sick, "yes", "no"))


RANDOM_PRICES = (Price("marker", 3, "blood", 1), Price("grade", 2, "blood", 0.5), Price("scan", 5), Price("noise", 1))

# Ten patients, few enough to score by hand. Rows are numbered from 2.
TEN = """patient_id,a,b,ward,year,today,sick
p1,1,low,east,2020,home,no
p2,2,low,east,2020,home,no
p3,3,high,west,2021,home,yes
p4,5,low,west,2021,treat,no
p5,6,high,east,2022,treat,yes
p6,7,,west,2022,ask,yes
p7,9,low,east,2023,treat,no
p8,10,high,west,2023,treat,yes
p9,12,high,east,2024,treat,yes
p10,,low,west,2024,home,no
"""
TEN_STUDY = study_of(
    prices=(Price("a", 2), Price("b", 7)),
    ignore=("ward", "year", "today"),
    method="layers",
    folds=0,
    past_blanks="unavailable",
)


def ten_cohort(**choices):
    return build_cohort(table_of(TEN), replace(TEN_STUDY, **choices))


@cache
def heart():
    """The table, and its analysis in three folds."""
    table = read_table(load_source(EXAMPLES / "heart.csv"))
    prices = read_prices(load_source(EXAMPLES / "heart.prices.csv"))
    costs = Costs(1000, 3000, 600, 250)
    return table, analyse(table, Study(outcome="diagnosis", positive=("disease",), costs=costs, prices=prices, folds=3))
