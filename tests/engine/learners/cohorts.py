"""Small cohorts made by hand, and shorthands for fitting them."""

import numpy as np

from engine.learners.fit import learn
from engine.model.cohort import Cohort
from engine.model.costs import Costs
from engine.model.messages import no_progress
from engine.model.study import Study
from engine.model.table import Column
from engine.model.tariff import Tariff
from engine.scoring.pricing import follow, mean_cost

COSTS = Costs(false_positive=100, false_negative=300)


def number(name, values, decimals=1, **more):
    return Column(name=name, values=np.round(np.asarray(values, dtype=float), decimals), decimals=decimals, **more)


def category(name, values, levels, ordered=False):
    return Column(name=name, kind="category", levels=tuple(levels), ordered=ordered, values=np.asarray(values, float))


def cohort_of(positive, *tests, prices=(), **more):
    return Cohort(tests, np.asarray(positive), np.arange(len(positive)), Tariff(tuple(prices), **more))


def fitted(cohort, costs=COSTS, methods=("card", "tree", "best"), **choices):
    protocols = learn(cohort, Study(costs=costs, **choices), methods, no_progress).protocols
    for protocol in protocols.values():
        protocol.check()
    return protocols


def cost(protocol, cohort, costs=COSTS):
    return mean_cost(follow(protocol, cohort), cohort.positive, costs)
