"""Held-out cost of the optimiser on public tables, as a ratio to the best peer of each table and scenario.

Run: python -m benchmarks.held_out DATA_FOLDER [--seeds 0 1 2]

The folder holds each table with its price list, index.json with their outcomes, and peers.csv with the peers' costs
as shares of the cost of testing nobody. The peers were scored on the folds of seed 0.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

from benchmarks.cohorts import SCENARIOS, nobody_cost, scenario_costs
from engine.cohort.build import build_cohort
from engine.cohort.prices import read_prices
from engine.learners.optimiser.fit import optimise
from engine.model.cohort import Cohort
from engine.model.messages import no_progress
from engine.model.study import Study
from engine.reading.source import load_source
from engine.reading.table import read_table
from engine.scoring.pricing import follow, mean_cost

METHODS = ("card", "tree", "best")


def public_cohorts(folder: Path) -> Iterator[tuple[str, Cohort]]:
    for name, about in json.loads((folder / "index.json").read_text(encoding="utf-8")).items():
        prices = read_prices(load_source(folder / about["prices"]))
        study = Study(outcome=about["outcome"], positive=(about["positive"],), prices=prices)
        yield name, build_cohort(read_table(load_source(folder / f"{name}.csv")), study)


def held_out_costs(cohort: Cohort, scenario: str, seed: int) -> dict[str, float]:
    """Each method's cost per patient over five folds, as a share of the cost of testing nobody."""
    costs = scenario_costs(cohort, scenario)
    totals = dict.fromkeys(METHODS, 0.0)
    for learn, evaluator in StratifiedKFold(5, shuffle=True, random_state=seed).split(cohort.positive, cohort.positive):
        unseen = cohort.take(evaluator)
        for method, protocol in optimise(cohort.take(learn), Study(costs=costs), no_progress).items():
            totals[method] += len(unseen) * mean_cost(follow(protocol, unseen), unseen.positive, costs)
    return {method: total / len(cohort) / nobody_cost(cohort, costs) for method, total in totals.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="of the folds")
    options = parser.parse_args()
    best_peer = pd.read_csv(options.data / "peers.csv", index_col=["table", "scenario"]).min(axis=1)
    rows = {
        (name, seed, scenario): pd.Series(held_out_costs(cohort, scenario, seed)) / best_peer[name, scenario]
        for name, cohort in public_cohorts(options.data)
        for seed in options.seeds
        for scenario in SCENARIOS
    }
    logs = np.log(pd.DataFrame(rows).T.rename_axis(["table", "seed", "scenario"]))
    for level in ("table", "seed"):
        print(np.exp(logs.groupby(level).mean()).round(3), end="\n\n")
    print("All:", np.exp(logs.mean()).round(3).to_dict())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
