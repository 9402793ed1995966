"""Time and memory of the whole default analysis, how soon it shows a first result, and how soon it can be cancelled.

Run: python -m benchmarks.analysis [CASE ...] [--table FILE PRICES OUTCOME POSITIVE]

A case is `heart`, the example `chest-pain` or `breathless`, or a simulated table such as 2000x500. `--table` adds one
that the project does not hold, such as the thyroid table.
"""

from __future__ import annotations

import argparse
import multiprocessing
import resource
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from heapq import nlargest
from pathlib import Path
from typing import TYPE_CHECKING

from resources import FOLDER

if TYPE_CHECKING:
    from engine.model.study import Study
    from engine.model.table import Table

STUDIES = ("chest-pain", "breathless")  # examples that run with their own rules and costs
CASES = ("heart", *STUDIES, "1000000x30", "2000x500", "200x1990")
HEART = (FOLDER / "examples/heart.csv", FOLDER / "examples/heart.prices.csv", "diagnosis", "disease")


def read_example(name: str) -> tuple[Table, Study]:
    from app.state.examples import EXAMPLES
    from engine.model.messages import no_progress

    inputs = next(example for example in EXAMPLES if example.name == name).read(no_progress)
    return inputs.table, inputs.study


def read_files(table_file: Path, price_file: Path, outcome: str, positive: str) -> tuple[Table, Study]:
    from engine.cohort.prices import read_prices
    from engine.model.costs import Costs
    from engine.model.study import Study
    from engine.model.tariff import Tariff
    from engine.reading.source import load_source
    from engine.reading.table import read_table

    prices = read_prices(load_source(Path(price_file)))
    everything = Tariff(prices).total(price.test for price in prices)
    costs = Costs(*(multiple * everything for multiple in (4, 8, 2, 1)))
    study = Study(outcome=outcome, positive=(positive,), costs=costs, prices=prices)
    return read_table(load_source(Path(table_file))), study


def measure(*case: str | Path) -> str:
    """In a process of its own, so that imports are timed and the peak memory is this run's."""
    start = time.perf_counter()
    from engine.analysis.run import analyse

    last_call: dict[int, tuple[float, str]] = {}
    silences: dict[str, float] = {}
    previews: list[float] = []

    def progress(stage: str, _: float) -> None:
        """A cancel waits for each thread's next call. Only the thread's work counts, and no other load."""
        now, thread = time.thread_time(), threading.get_ident()
        since, during = last_call.get(thread, (now, stage))
        silences[during] = max(silences.get(during, 0), now - since)
        last_call[thread] = (now, stage)

    table, study = read_example(*case) if len(case) == 1 else read_files(*case)
    progress("Starting", 0)
    analysis = analyse(table, study, progress, lambda _: previews.append(time.process_time()))
    progress("Done", 1)
    seconds, gigabytes = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    slowest = "; ".join(
        f"{silences[stage]:.2f} s in “{stage}”" for stage in nlargest(3, silences, silences.__getitem__)
    )
    processor, main = time.process_time(), time.thread_time()
    return (
        f"{processor:.1f} s of processor time ({main:.1f} s in the main thread), {seconds:.1f} s by the clock, "
        f"{gigabytes:.2f} GB\n  first result after {previews[0]:.1f} s of processor time, "
        f"{len(analysis.protocol.tests)} tests chosen\n  longest waits for a cancel: {slowest}"
    )


def simulate(case: str, table_file: Path, price_file: Path) -> None:
    from benchmarks.cohorts import World, write

    patients, tests = map(int, case.split("x"))
    write(World(tests=tests, missing=0.02).cohort(patients), table_file, price_file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--table", nargs=4, action="append", default=[])
    arguments, fresh = parser.parse_args(), multiprocessing.get_context("spawn")
    tables = {Path(table[0]).stem: table for table in arguments.table}
    known = {"heart": HEART, **{name: (name,) for name in STUDIES}, **tables}
    for case in [*arguments.cases, *tables] or CASES:
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as pool:
            simulated = Path(folder, "table.csv"), Path(folder, "prices.csv"), "outcome", "yes"
            if case not in known:
                pool.submit(simulate, case, *simulated[:2]).result()
            print(f"{case}: {pool.submit(measure, *known.get(case, simulated)).result()}", flush=True)


if __name__ == "__main__":
    main()
