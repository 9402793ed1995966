"""Held-out cost of the optimiser on public tables, as a ratio to the best peer of each table and scenario.

Run: python -m benchmarks.held_out DATA_FOLDER [--seeds 0 1 2] [--methods best card tree]

The folder holds each table with its price list, index.json with their outcomes and perhaps their costs, and peers.csv
with the peers' costs as shares of the cost of testing nobody. The peers were scored on the folds of seed 0. A blank
stays blank and is taken as neutral, since the peers too had to decide. A patient whom a safeguard stops is priced as a
rule-in.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

from benchmarks.cohorts import SCENARIOS, nobody_cost, scenario_costs
from engine.analysis.fitting import fit
from engine.cohort.build import build_cohort
from engine.cohort.prices import read_prices
from engine.model.cohort import Cohort
from engine.model.costs import Costs
from engine.model.messages import no_progress
from engine.model.study import Study
from engine.reading.source import load_source
from engine.reading.table import read_table
from engine.scoring.pricing import follow, mean_cost


def public_cohorts(folder: Path) -> Iterator[tuple[str, Cohort, dict[str, Costs]]]:
    """Each with its costs by scenario."""
    for name, about in json.loads((folder / "index.json").read_text(encoding="utf-8")).items():
        prices = read_prices(load_source(folder / about["prices"]))
        study = Study(outcome=about["outcome"], positive=(about["positive"],), prices=prices)
        study = replace(study, past_blanks="unavailable", no_result="neutral", confirmed=tuple(p.test for p in prices))
        cohort = build_cohort(read_table(load_source(folder / f"{name}.csv")), study)
        given = about.get("costs")
        yield name, cohort, {s: Costs(*given[s]) if given else scenario_costs(cohort, s) for s in SCENARIOS}


def held_out(cohort: Cohort, costs: Costs, seed: int, methods: list[str]) -> Iterator[tuple[str, float, int]]:
    """By fold and method: its part of the cost, as a share of that of testing nobody, and how many tests it reads."""
    for learn, judge in StratifiedKFold(5, shuffle=True, random_state=seed).split(cohort.positive, cohort.positive):
        unseen = cohort.take(judge)
        learned = fit(cohort.take(learn), Study(costs=costs, no_result="neutral"), methods, no_progress)
        for method, protocol in learned.protocols.items():
            cost = mean_cost(follow(protocol, unseen), unseen.positive, costs) * len(unseen) / len(cohort)
            yield method, cost / nobody_cost(cohort, costs), len(protocol.tests)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="of the folds")
    parser.add_argument("--methods", nargs="+", default=["best", "card", "tree"])
    options = parser.parse_args()
    best_peer = pd.read_csv(options.data / "peers.csv", index_col=["table", "scenario"]).min(axis=1)
    folds = pd.DataFrame(
        [
            (name, seed, scenario, method, cost / best_peer[name, scenario], tests)
            for name, cohort, scenarios in public_cohorts(options.data)
            for seed in options.seeds
            for scenario, costs in scenarios.items()
            for method, cost, tests in held_out(cohort, costs, seed, options.methods)
        ],
        columns=["table", "seed", "scenario", "method", "ratio", "tests"],
    )
    logs = np.log(folds.pivot_table("ratio", ["table", "seed", "scenario"], "method", "sum"))
    for level in ("table", "seed"):
        print(np.exp(logs.groupby(level).mean()).round(3), end="\n\n")
    print("Tests on a protocol:", folds.groupby("method").tests.mean().round(1).to_dict())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
