"""CPU seconds of one card fit beside FFTrees and STreeD, on the public tables.

Run: python -m benchmarks.peers DATA_FOLDER [--rscript PATH] [--streed-python PATH]

The peers live in environments of their own: r-fftrees from conda-forge, pystreed from PyPI. They get numbers only:
categories are ranked by risk and blanks take the median. Start-up and that preparation are not timed.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.cohorts import scenario_costs
from benchmarks.held_out import public_cohorts
from engine.learners.optimiser.fit import optimise
from engine.model.cohort import Cohort
from engine.model.messages import no_progress
from engine.model.study import Study

# Five cuts a test, and a depth of 1 to 3 chosen by five-fold validation.
STREED = """
import sys, time
import numpy as np, pandas as pd
from pystreed import CostSpecifier, FeatureCostSpecifier, STreeDCostSensitiveClassifier
from sklearn.model_selection import StratifiedKFold

patients, prices = pd.read_csv(sys.argv[1]), pd.read_csv(sys.argv[2])
outcome = patients.pop("outcome").to_numpy()
splits, features = [], []
for name, values in patients.items():
    cuts = np.unique(np.quantile(values, np.arange(1, 6) / 6, method="lower"))
    price = float(prices[name].iloc[0])
    features.append(FeatureCostSpecifier(price, price, name, len(splits), len(splits) + len(cuts) - 1))
    splits += [values > cut for cut in cuts]
table = np.array(splits, dtype=np.intc).T
costs = CostSpecifier([[0, float(sys.argv[3])], [float(sys.argv[4]), 0]], features)


def fit(depth, rows):
    model = STreeDCostSensitiveClassifier(max_depth=depth)
    model.fit(table[rows], outcome[rows], costs)
    return model


start = time.process_time()
folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(table, outcome))
validated = {d: sum(fit(d, learn).score(table[judge], outcome[judge]) for learn, judge in folds) for d in (1, 2, 3)}
fit(min(validated, key=validated.get), slice(None))
print(time.process_time() - start)
"""


def write_for_peers(cohort: Cohort, table: Path, prices: Path) -> None:
    numbers = {}
    for position, test in enumerate(cohort.tests):
        values = pd.Series(test.values)
        if test.kind == "category":
            values = values.map(pd.Series(cohort.positive).groupby(values).mean().rank())
        numbers[f"t{position}"] = values.fillna(values.median())
    pd.DataFrame(numbers).assign(outcome=cohort.positive.astype(int)).to_csv(table, index=False)
    pd.DataFrame([[cohort.tariff.total([name]) for name in cohort.columns]], columns=[*numbers]).to_csv(
        prices, index=False
    )


def seconds(cohort: Cohort, peers: dict[str, list[str]]) -> dict[str, float]:
    costs = scenario_costs(cohort, "mid")
    start = time.process_time()
    optimise(cohort, Study(costs=costs), no_progress, ["card"])
    spent = {"card": time.process_time() - start}
    with tempfile.TemporaryDirectory() as folder:
        table, prices = Path(folder, "table.csv"), Path(folder, "prices.csv")
        write_for_peers(cohort, table, prices)
        given = [str(word) for word in (table, prices, costs.false_positive, costs.false_negative)]
        for peer, command in peers.items():
            printed = subprocess.run([*command, *given], stdout=subprocess.PIPE, text=True, check=True).stdout
            spent[peer] = float(printed.split()[-1])
    return spent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rscript", help="an Rscript that has FFTrees")
    parser.add_argument("--streed-python", help="a Python that has pystreed")
    options = parser.parse_args()
    peers = {
        "FFTrees": [options.rscript, str(Path(__file__).with_name("fftrees.R"))],
        "STreeD": [options.streed_python, "-c", STREED],
    }
    peers = {peer: command for peer, command in peers.items() if command[0]}
    table = pd.DataFrame({name: seconds(cohort, peers) for name, cohort, _ in public_cohorts(options.data)})
    print(table.assign(all=table.sum(axis=1)).T.round(2))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
