"""The optimiser beside the exact optimum, on problems small enough to solve by dynamic programming.

Run: python -m benchmarks.optimum [--problems 20]

Each problem has six tests of two or three results, group prices and referral. Protocols are learned from 5,000
patients and priced exactly, on the true distribution.
"""

import argparse
from dataclasses import dataclass
from functools import cache
from itertools import combinations, product

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

from engine.learners.optimiser.fit import optimise
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Floats, Ints
from engine.model.cohort import Cohort
from engine.model.costs import Costs
from engine.model.messages import no_progress
from engine.model.protocol import Protocol
from engine.model.study import Study
from engine.model.table import Column
from engine.model.tariff import Price, Tariff
from engine.scoring.pricing import follow

NAMES = tuple("ABCDEF")
LEVELS = ("low", "middle", "high")
PATIENTS = 5000
MOST_LEAVES = SETTINGS.most_leaves

Known = tuple[tuple[int, ...], ...]  # for each test, the results that are still possible


@dataclass(frozen=True, eq=False)
class Problem:
    chance: Floats  # by [result of A, …, result of F, is positive]
    tariff: Tariff
    costs: Costs

    def cohort(self, cells: Ints) -> Cohort:
        """One patient for each of these positions in the flattened chances."""
        *results, positive = np.unravel_index(cells, self.chance.shape)
        tests = tuple(
            Column(name=name, kind="category", levels=LEVELS[:size], values=values.astype(float))
            for name, size, values in zip(NAMES, self.chance.shape, results, strict=False)
        )
        return Cohort(tests, positive == 1, np.arange(len(cells)) + 2, self.tariff)

    def patients(self, count: int, seed: int) -> Cohort:
        return self.cohort(np.random.default_rng(seed).choice(self.chance.size, count, p=self.chance.ravel()))

    def cost(self, protocol: Protocol) -> float:
        everyone = self.cohort(np.arange(self.chance.size))
        paths = follow(protocol, everyone)
        return float(self.chance.ravel() @ (paths.paid + self.costs.matrix[paths.verdict, everyone.positive * 1]))

    def optimum(self) -> tuple[float, float]:
        """The least cost of a tree within the limit on leaves, and that of any protocol. Tests may be read again."""
        sizes = self.chance.shape[:-1]
        spare = np.add.outer(np.arange(MOST_LEAVES), np.arange(MOST_LEAVES)) + 1
        pairs = np.argsort(spare.ravel(), kind="stable")[: (spare < MOST_LEAVES).sum()]
        firsts = np.searchsorted(spare.ravel()[pairs], np.arange(1, MOST_LEAVES))

        @cache
        def solve(known: Known) -> tuple[Floats, float]:
            """The least cost with at most 1, 2, … leaves, and with any number."""
            shares = self.chance[np.ix_(*known)].reshape(-1, 2).sum(axis=0)
            # A result has been narrowed only if its test was paid for. Group prices here do not depend on the order.
            paid = [name for name, size, left in zip(NAMES, sizes, known, strict=True) if len(left) < size]
            free = float(np.nanmin(self.costs.matrix @ shares)) + shares.sum() * self.tariff.total(paid)
            limited = np.full(MOST_LEAVES, free)
            for test, left in enumerate(known):
                for part in list(combinations(left, 1))[: {1: 0, 2: 1, 3: 3}[len(left)]]:
                    rest = tuple(result for result in left if result not in part)
                    first, second = (solve((*known[:test], side, *known[test + 1 :])) for side in (part, rest))
                    both = np.minimum.reduceat(np.add.outer(first[0], second[0]).ravel()[pairs], firsts)
                    limited[1:], free = np.minimum(limited[1:], both), min(free, first[1] + second[1])
            return limited, free

        limited, free = solve(tuple(tuple(range(size)) for size in sizes))
        return float(limited[-1]), free


def problem(seed: int) -> Problem:
    """Results share a hidden cause. In every other problem, pairs of tests interact too."""
    rng = np.random.default_rng(seed)
    sizes = rng.permutation([2, 2, 3, 3, 3, rng.choice([2, 3])])
    results = np.array(list(product(*map(range, sizes)))).T
    frequency = sum(
        np.prod([rng.dirichlet(np.full(size, 3.0))[row] for size, row in zip(sizes, results, strict=True)], axis=0)
        for _ in range(2)
    )
    log_odds = sum(rng.normal(0, 1.3, size)[row] for size, row in zip(sizes, results, strict=True))
    for a, b in rng.permutation(6).reshape(3, 2)[: 2 * (seed % 2)]:
        log_odds += rng.normal(0, 1.3, (3, 3))[results[a], results[b]]
    risk = expit(log_odds - np.average(log_odds, weights=frequency) - rng.uniform(0, 2))
    chance = np.stack([1 - risk, risk], axis=1) * (frequency / frequency.sum())[:, None]
    fees, draw = rng.choice([1.0, 2.0, 5.0, 10.0], 6).tolist(), float(rng.choice([5, 15]))
    prices = [Price(name, price + draw, "blood", price) for name, price in zip(NAMES[:3], fees, strict=False)]
    prices += [Price(name, price) for name, price in zip(NAMES[3:], fees[3:], strict=True)]
    false_alarm = float(rng.choice([150, 400]))
    missed = false_alarm * float(rng.choice([2, 4]))
    costs = Costs(false_alarm, missed, missed / 4, false_alarm / 4)
    return Problem(chance.reshape(*sizes, 2), Tariff(tuple(prices)), costs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--problems", type=int, default=20)
    excess = []
    for seed in range(parser.parse_args().problems):
        case = problem(seed)
        best = optimise(case.patients(PATIENTS, seed), Study(costs=case.costs), no_progress)["best"]
        excess.append([case.cost(best) / optimum - 1 for optimum in case.optimum()])
        print(f"{seed:2} {best.method:12}{excess[-1][0]:+.2%} over {MOST_LEAVES} leaves, {excess[-1][1]:+.2%} over any")
    for name, column in zip(("16 leaves (target 3%)", "any protocol"), np.transpose(excess), strict=True):
        print(f"Over the best of {name}: mean {column.mean():+.2%}, worst {column.max():+.2%}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
