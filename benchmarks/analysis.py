"""Time and memory of the whole default analysis, how soon it shows a first result, and how soon it can be cancelled.

Run: python -m benchmarks.analysis [heart] [100000x30] [1000000x30] [2000x500] [examples]
"""

import argparse
import multiprocessing
import resource
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from resources import FOLDER


def measure(table_file: Path, price_file: Path, outcome: str, positive: str) -> str:
    """In a process of its own, so that imports are timed and the peak memory is this run's."""
    start = time.perf_counter()
    from engine.analysis.run import analyse
    from engine.cohort.prices import read_prices
    from engine.model.costs import Costs
    from engine.model.study import Study
    from engine.model.tariff import Tariff
    from engine.reading.source import load_source
    from engine.reading.table import read_table

    last_call: dict[int, tuple[float, str]] = {}
    silences: list[tuple[float, str]] = []
    previews: list[float] = []

    def progress(stage: str, _: float) -> None:
        """A cancel waits for each working thread's next call. The main thread's waiting for the others is no work."""
        now, thread = time.perf_counter(), threading.get_ident()
        if thread != threading.main_thread().ident:
            last_call[threading.main_thread().ident or 0] = (now, stage)
        since, during = last_call.get(thread, (now, stage))
        silences.append((now - since, during))
        last_call[thread] = (now, stage)

    prices = read_prices(load_source(price_file))
    everything = Tariff(prices).total(price.test for price in prices)
    costs = Costs(*(multiple * everything for multiple in (4, 8, 2, 1)))
    study = Study(outcome=outcome, positive=(positive,), costs=costs, prices=prices)
    analysis = analyse(
        read_table(load_source(table_file)), study, progress, lambda _: previews.append(time.perf_counter())
    )
    seconds, gigabytes = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    slowest = "; ".join(f"{wait:.2f} s in “{stage}”" for wait, stage in sorted(silences, reverse=True)[:3])
    return (
        f"{seconds:.1f} s, {gigabytes:.2f} GB, first result after {previews[0] - start:.1f} s, "
        f"{len(analysis.protocol.tests)} tests chosen\n  longest waits for a cancel: {slowest}"
    )


def time_example(name: str) -> float:
    """The processor time of an example's whole analysis, as the window sets it up, in a process of its own."""
    from app.state.examples import EXAMPLES
    from engine.analysis.run import analyse
    from engine.model.messages import no_progress

    inputs = next(example for example in EXAMPLES if example.name == name).read(no_progress)
    start = time.process_time()
    analyse(inputs.table, inputs.study, no_progress)
    return time.process_time() - start


def simulate(case: str, table_file: Path, price_file: Path) -> None:
    from benchmarks.cohorts import World, write

    patients, tests = map(int, case.split("x"))
    write(World(tests=tests, missing=0.02).cohort(patients), table_file, price_file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["heart", "100000x30", "1000000x30", "2000x500", "examples"])
    fresh = multiprocessing.get_context("spawn")
    for case in parser.parse_args().cases:
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as pool:
            if case == "examples":
                two, several = pool.map(time_example, ("chest-pain", "breathless"))
                print(
                    f"chest pain {two:.1f} s, breathless {several:.1f} s: {several / two:.1f} times, with a target of 3"
                )
                continue
            if case == "heart":
                files, outcome = (
                    (FOLDER / "examples/heart.csv", FOLDER / "examples/heart.prices.csv"),
                    ("diagnosis", "disease"),
                )
            else:
                files, outcome = (Path(folder, "table.csv"), Path(folder, "prices.csv")), ("outcome", "yes")
                pool.submit(simulate, case, *files).result()
            print(f"{case}: {pool.submit(measure, *files, *outcome).result()}", flush=True)


if __name__ == "__main__":
    main()
