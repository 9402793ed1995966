"""How often the audit cries wolf on unchanged patients, and how often it catches a change, in simulated clinics.

Run: python -m benchmarks.audits [CLINIC]
"""

import sys
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks import clinics
from engine.analysis.run import analyse
from engine.analysis.sharing import shared_protocol
from engine.cohort.new_patients import read_new_patients
from engine.cohort.prices import read_prices
from engine.model.costs import Costs
from engine.model.study import Study
from engine.model.table import Source
from engine.model.versions import SharedProtocol
from engine.reading.table import read_table
from engine.use.applying import apply_protocol
from engine.use.audit import Audit, audit

CLINICS = {
    "chest pain": (clinics.chest_pain, clinics.CHEST_PAIN_PRICES, "infarction", "troponin"),
    "routine": (clinics.routine, clinics.ROUTINE_PRICES, "diagnosis", "marker"),
}
PAST, PROTOCOLS, QUARTERS, SIZES = 2000, 3, 15, (300, 1000)


def _source(table: pd.DataFrame) -> Source:
    return Source("patients.csv", table.to_csv(index_label="patient_id").encode())


def learned(clinic: str, patients: int, seed: int) -> SharedProtocol:
    draw, price_list, outcome, _ = CLINICS[clinic]
    prices = read_prices(Source("prices.csv", price_list.encode()))
    costs = Costs(800, 8000, 600, 300)
    study = Study(outcome=outcome, positive=("yes",), costs=costs, prices=prices, method="card", folds=3)
    return shared_protocol(analyse(read_table(_source(draw(patients, seed))), study))


def quarters(clinic: str, patients: int, seed: int) -> Iterator[tuple[str, pd.DataFrame]]:
    draw, _, outcome, assay = CLINICS[clinic]
    table, random = draw(patients, seed), np.random.default_rng(seed + 1)
    sick, assays = table[outcome] == "yes", [name for name in table if name.startswith(assay)]
    yield "unchanged", table
    yield "unchanged, no outcomes yet", table.drop(columns=outcome)
    followed = random.random(patients) < np.where(table[assays[0]] > table[assays[0]].quantile(0.8), 0.9, 0.3)
    yield "unchanged, uneven follow-up", table.assign(**{outcome: table[outcome].where(followed)})
    for factor in (0.7, 1.5):
        shifted = table.assign(**{name: (table[name] * factor).round(1) for name in assays})
        yield f"assay x {factor}, no outcomes yet", shifted.drop(columns=outcome)
    for share in (0.1, 0.2):
        hidden = table.copy()
        who = table.index[sick & (random.random(patients) < share)]
        hidden.loc[who] = table[~sick].sample(len(who), random_state=seed).assign(**{outcome: "yes"}).set_index(who)
        yield f"{share:.0%} of cases look healthy", hidden


def audited(shared: SharedProtocol, table: pd.DataFrame) -> Audit:
    patients = read_new_patients(_source(table), shared.protocol.measures)
    assert not patients.other_units()
    return audit(shared, patients, apply_protocol(shared.protocol, patients), "pending")


def main() -> None:
    for clinic in sys.argv[1:] or CLINICS:
        found: dict[tuple[int, str], Counter[str]] = {}
        for seed in range(PROTOCOLS):
            shared = learned(clinic, PAST, seed)
            for size in SIZES:
                for quarter in range(QUARTERS):
                    for change, table in quarters(clinic, size, 1000 * (seed + 1) + 2 * quarter):
                        found.setdefault((size, change), Counter())[audited(shared, table).conclusion] += 1
        for (size, change), counts in found.items():
            shares = (
                f"{conclusion} {counts[conclusion] / counts.total():.0%}"
                for conclusion in ("continue", "watch", "relearn")
            )
            print(f"{clinic}, {size:,} patients, {change}: {', '.join(shares)}", flush=True)


if __name__ == "__main__":
    main()
