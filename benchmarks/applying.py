"""Applying and auditing a protocol on a million patients, beside the time to read their file.

Run: python -m benchmarks.applying [PATIENTS]
"""

import sys
import tempfile
import time
from pathlib import Path

from app.report.pack import write_audit
from benchmarks.audits import learned
from benchmarks.clinics import chest_pain
from engine.cohort.new_patients import read_new_patients
from engine.files.tables import write_decisions
from engine.reading.source import load_source
from engine.reading.table import read_table
from engine.use.applying import apply_protocol
from engine.use.audit import audit


def main(count: int) -> None:
    shared, times = learned("chest pain", 1000, seed=0), []

    def lap() -> None:
        times.append((time.perf_counter(), time.process_time()))

    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "new.csv")
        chest_pain(count, 1).to_csv(table, index_label="patient_id")
        lap()
        read_table(load_source(table))
        lap()
        patients = read_new_patients(load_source(table), shared.protocol.measures)
        assert not patients.other_units()
        decisions = apply_protocol(shared.protocol, patients, risks=shared.endings)
        lap()
        audited = audit(shared, patients, decisions, "pending")
        lap()
        write_audit(audited, Path(folder), ())
        lap()
        write_decisions(Path(folder, "decisions.csv"), shared, patients.table, decisions)
        lap()
    reading = [end - start for start, end in zip(times[0], times[1], strict=True)]
    print(f"Reading {count:,} patients alone: {reading[0]:.1f} s, {reading[1]:.1f} s of CPU")
    stages = ("Reading and deciding", "and auditing", "and writing the audit", "and writing the decisions")
    for stage, (wall, cpu) in zip(stages, times[2:], strict=True):
        wall, cpu = wall - times[1][0], cpu - times[1][1]
        print(f"{stage}: {wall:.1f} s, {wall / reading[0]:.2f} times; CPU {cpu:.1f} s, {cpu / reading[1]:.2f} times")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
