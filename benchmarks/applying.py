"""Applying a protocol to a million patients, beside the time to read their file.

Run: python -m benchmarks.applying
"""

import tempfile
import time
from pathlib import Path

from benchmarks.cohorts import World, scenario_costs, write
from engine.analysis.applying import apply_protocol
from engine.analysis.fitting import fit
from engine.cohort.new_patients import read_new_patients
from engine.files.tables import write_decisions
from engine.model.messages import no_progress
from engine.model.study import Study
from engine.reading.source import load_source
from engine.reading.table import read_table

PATIENTS = 1_000_000


def main() -> None:
    world = World(missing=0.02)
    past = world.cohort(2000, seed=1)
    protocol = fit(past, Study(costs=scenario_costs(past, "mid")), ["card"], no_progress).protocols["card"]
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "new.csv")
        write(world.cohort(PATIENTS), table, Path(folder, "prices.csv"))
        times = [time.perf_counter()]
        read_table(load_source(table))
        times.append(time.perf_counter())
        patients = read_new_patients(load_source(table), protocol.measures)
        decisions = apply_protocol(protocol, patients)
        times.append(time.perf_counter())
        write_decisions(Path(folder, "decisions.csv"), patients.table, decisions)
        times.append(time.perf_counter())
    reading, deciding, in_all = times[1] - times[0], times[2] - times[1], times[3] - times[1]
    print(f"Reading alone: {reading:.1f} s")
    print(f"Reading and deciding, by {len(protocol.steps)} steps: {deciding:.1f} s, {deciding / reading:.2f} times")
    print(f"Reading, deciding and writing the CSV: {in_all:.1f} s, {in_all / reading:.2f} times")


if __name__ == "__main__":
    main()
