"""Time from starting the program until its window is on the screen. On Linux it needs X11 and xdotool.

xvfb-run -a -s "-screen 0 1366x768x24 -noreset" python benchmarks/startup.py dist/triwise/triwise
.ci/windows python benchmarks/startup.py dist/triwise/triwise.exe
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "packaging"))

from desktop import PLATFORM, is_on_screen

TARGET = 2.0  # seconds, for the median warm start
PATIENCE = 60.0


def seconds_to_window(program: Path, home: str) -> float:
    environment = os.environ | {"TRIWISE_HOME": home, "QT_QPA_PLATFORM": PLATFORM}
    start = time.perf_counter()
    process = subprocess.Popen([program], env=environment)
    try:
        while process.poll() is None and time.perf_counter() - start < PATIENCE:
            if is_on_screen(process, "Triwise"):
                return time.perf_counter() - start
            time.sleep(0.02)
        sys.exit(f"{program} showed no window.")
    finally:
        process.kill()
        process.wait()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", type=Path)
    parser.add_argument("--starts", type=int, default=7, help="how many warm starts to time")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        first, *warm = (seconds_to_window(flags.program.absolute(), home) for _ in range(1 + max(flags.starts, 1)))
    median = statistics.median(warm)
    print(f"First start {first:.2f} s. Warm starts: median {median:.2f} s, from {min(warm):.2f} to {max(warm):.2f}.")
    print(f"The target of {TARGET:g} s is {'met' if median <= TARGET else 'missed'}.")
    return int(median > TARGET)


if __name__ == "__main__":
    sys.exit(main())
