"""Time and memory of `triwise combine` on a simulated export, and how soon one beyond the limit is refused.

python -m benchmarks.combining [--results 1000000 10000000]      (Linux, for the memory figure)
"""

import argparse
import json
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from engine.reading.chunks import MAX_CHUNKED_ROWS

TARGET_RESULTS, TARGET_SECONDS, TARGET_BYTES = 10_000_000, 60, 3e9
PANELS, PANEL_SIZE, ORDERS = 6, 10, 5  # a visit has five orders, each for one panel of ten tests
VARIANTS = 2_000  # sets of values for each panel
# The command, with a note of the longest time between two chances to cancel.
MEASURED = """
import json, resource, sys, time
started = time.monotonic()
from app.cli import console, main
calls = []
console.ProgressLines.__call__ = lambda *_: calls.append(time.monotonic())
code = main.run_command(sys.argv[1:])
print(json.dumps({
    "code": code, "seconds": time.monotonic() - started, "cpu": time.process_time(),
    "bytes": 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    "gap": max((b - a for a, b in zip(calls, calls[1:])), default=0),
}))
"""


def write_export(folder: Path, results: int) -> None:
    random = np.random.default_rng(0)
    tests = np.arange(PANELS * PANEL_SIZE).reshape(PANELS, PANEL_SIZE).tolist()
    endings = [
        [f"{50800 + test},{(1 + test) * random.lognormal():.2f},mg/dL,1.0,9.5,ROUTINE,\n" for test in panel]
        for panel in tests * VARIANTS
    ]
    files = [(folder / f"{name}.csv").open("w", encoding="utf-8") for name in ("results", "visits", "diagnoses")]
    with files[0] as labs, files[1] as visits, files[2] as diagnoses:
        labs.write("subject_id,hadm_id,specimen_id,charttime,storetime,itemid,value,unit,lower,upper,priority,note\n")
        visits.write("hadm_id,admittime,age\n")
        diagnoses.write("hadm_id,icd_code\n")
        for visit in range(results // (ORDERS * PANEL_SIZE)):
            key, start = 20_000_000 + visit, datetime(2015, 1, 1) + timedelta(seconds=997 * visit)
            visits.write(f"{key},{start},{20 + visit % 70}\n")
            diagnoses.write(f"{key},I10\n{key},{'N179' if visit % 7 == 0 else 'R074'}\n")
            for order, variant in enumerate(random.integers(len(endings), size=ORDERS).tolist()):
                taken = start + timedelta(seconds=order * 25_013)
                lead = f"{10_000_000 + visit // 2},{key},{visit * ORDERS + order},{taken},{taken + timedelta(hours=1)},"
                labs.write(lead + lead.join(endings[variant]))


def measure(folder: Path) -> dict[str, float]:
    words = """combine results.csv --id hadm_id --test itemid --value value --unit unit --time charttime --take highest
        --join visits.csv --start admittime --within 24 --diagnoses diagnoses.csv --code icd_code --positive-code N17
        --out table.csv""".split()  # noqa: SIM905
    words = [str(folder / word) if word.endswith(".csv") else word for word in words]
    ran = subprocess.run([sys.executable, "-c", MEASURED, *words], capture_output=True, text=True, check=True)
    return json.loads(ran.stdout.splitlines()[-1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, nargs="+", default=[TARGET_RESULTS // 10, TARGET_RESULTS])
    missed = False
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for results in parser.parse_args().results:
            write_export(folder, results)
            found, size = measure(folder), (folder / "results.csv").stat().st_size
            print(
                f"{results:,} results, {size / 1e6:,.0f} MB: {found['seconds']:.1f} s ({found['cpu']:.1f} s of CPU), "
                f"{found['bytes'] / 1e9:.2f} GB, at most {found['gap']:.1f} s until a cancel"
            )
            too_much = found["seconds"] > TARGET_SECONDS or found["bytes"] > TARGET_BYTES
            missed |= found["code"] != 0 or (results <= TARGET_RESULTS and too_much)
        with (folder / "results.csv").open("ab") as file:  # only its start is read, so the rest may be a hole
            file.truncate(int(size * 1.2 * MAX_CHUNKED_ROWS / results))
        found = measure(folder)
        print(f"Beyond the limit: exit code {found['code']} after {found['seconds']:.1f} s")
    return int(missed or found["code"] != 2)


if __name__ == "__main__":
    sys.exit(main())
