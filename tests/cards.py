"""Random points cards, and a patient for every combination of their bands."""

from itertools import product

import numpy as np

from engine.model.protocol import Bands, Condition, Protocol, Safeguards, Step
from engine.model.table import Column, Measure


def random_card(seed, no_result):
    """Up to four tests in random rounds, at times with exits within a round, or with red flags on a fifth test."""
    random = np.random.default_rng(seed)
    names = list("abcd"[: random.integers(1, 5)])
    round_of = np.cumsum(random.random(len(names)) < 0.45)
    steps = []
    for position, name in enumerate(names):
        cuts = (2, 5)[: random.integers(1, 3)]
        fellows = tuple(
            other for other, its_round in zip(names, round_of, strict=True) if its_round == round_of[position]
        )
        routes = ["rule out", "refer" if name == names[-1] else position + 1, "rule in"]
        may_stop = name == fellows[-1] or random.random() < 0.15
        kept = [may_stop and random.random() < 0.8 for _ in routes]
        kept[1] |= name != names[-1] or not any(kept)
        routes = tuple(route for route, keep in zip(routes, kept, strict=True) if keep)
        totals = tuple(sorted(random.choice(np.arange(-9, 10), len(routes) - 1, replace=False).tolist()))
        points = tuple(random.integers(-9, 10, len(cuts) + 2).tolist())
        steps.append(Step(name, Bands(cuts), routes, points, totals, (fellows,)))
    guards, opening = Safeguards(no_result=no_result), ()
    if random.random() < 0.4:
        ruling = str(random.choice(["flag", "a"]))
        flags = (Condition(f"{ruling} >= 5", (ruling,)),), (Condition("flag >= 2", ("flag",)),)
        guards = Safeguards(*flags, instead=str(random.choice(["refer", "rule in"])), no_result=no_result)
        opening = (("flag", "a")[: 2 if ruling == "a" else random.integers(1, 3)],)
    measures = tuple(Measure(name=name) for name in dict.fromkeys((*names, *guards.tests)))
    return Protocol("card", measures, tuple(steps), 0, opening, guards)


def every_patient(card):
    results = np.array(list(product((1.0, 2.0, 5.0, np.nan), repeat=len(card.measures))))
    columns = {
        measure.name: Column(name=measure.name, values=values)
        for measure, values in zip(card.measures, results.T, strict=True)
    }
    return columns, len(results)
