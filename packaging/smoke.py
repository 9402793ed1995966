"""Put an installed or standalone Triwise through its work, in an empty folder and with no Python on the path.

    python packaging/smoke.py            the standalone program in dist/
    python packaging/smoke.py PROGRAM    another, such as a wheel's `triwise`

This script needs the `test` extra, and on Linux a display and xdotool.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pypdf
from samples import in_every_format

import engine
from engine.model.version import VERSION

ROOT = Path(__file__).resolve().parent.parent
HEART, PRICES = (ROOT / "resources" / "examples" / name for name in ("heart.csv", "heart.prices.csv"))
PATIENTS, POSITIVES = 303, 139
QUESTION = ("--outcome", "diagnosis", "--positive", "disease", "--false-positive", "1000", "--false-negative", "2000")
MOST_BYTES = 330_000_000
PATIENCE = 240  # seconds; it catches a hang, and says nothing about speed
BUILT = {"darwin": "Triwise.app/Contents/MacOS/triwise", "win32": "triwise/triwise.exe"}


def check(holds: object, claim: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


class Program:
    def __init__(self, path: Path, folder: Path) -> None:
        self.path, self.folder = path, folder
        twin = path.with_name("triwise-cli.exe")
        self._console = twin if twin.exists() else path
        self.home = folder / "home"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "QT_", "LD_"))}
        self.environment = inherited | {"PATH": str(folder), "TRIWISE_HOME": str(self.home)}
        self.environment.pop("WAYLAND_DISPLAY", None)  # xdotool sees only X11

    def run(self, *words: str | Path) -> subprocess.CompletedProcess[str]:
        no_display = {name: value for name, value in self.environment.items() if name != "DISPLAY"}
        return subprocess.run(
            [self._console, *words],
            cwd=self.folder,
            env=no_display,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=PATIENCE,
        )

    def answer(self, *words: str | Path) -> Any:
        done = self.run(*words, "--json")
        if done.returncode:
            sys.exit(f"FAILED: {words} ended with {done.returncode}\n{done.stderr}")
        return json.loads(done.stdout)


def check_contents(unpacked: Path) -> None:
    size = sum(path.lstat().st_size for path in unpacked.rglob("*") if not path.is_dir())
    check(size < MOST_BYTES, f"it unpacks to {size / 1e6:.0f} MB, under {MOST_BYTES / 1e6:.0f}")
    pages = [f"manual/{page.relative_to(ROOT / 'docs').as_posix()}" for page in (ROOT / "docs").rglob("*.*")]
    needed = (*pages, "fonts/Inter-Regular.otf", "examples/heart.csv", "Qt/LGPL-3.0.txt", "numpy-*/LICENSE.txt")
    lost = [name for name in needed if not any(unpacked.rglob(name))]
    check(not lost, f"it carries the manual, fonts, examples and licences{f', but for {lost}' if lost else ''}")


def check_commands(program: Program) -> None:
    check(program.run("--version").stdout.strip() == f"Triwise {VERSION}", f"it is version {VERSION}")
    result = program.answer("analyse", HEART, *QUESTION, "--prices", PRICES, "--out", "pack", "--protocol", "p.json")
    nobody = next(method for method in result["methods"] if method["name"] == "test_nobody")
    check(result["recommended"]["held_out"]["cost"] < nobody["held_out"]["cost"], "its protocol beats testing nobody")
    pages = pypdf.PdfReader(program.folder / "pack" / "report.pdf").pages
    check("heart.csv" in "".join(page.extract_text() for page in pages), f"the report has text, on {len(pages)} pages")
    fonts = (font.get_object()["/BaseFont"] for font in pages[0]["/Resources"]["/Font"].values())
    check(any("Inter" in font for font in fonts), "the report is set in the bundled font")
    decisions = [patient["decision"] for patient in program.answer("apply", "p.json", HEART)["patients"]]
    check(len(decisions) == PATIENTS and set(decisions) == {"rule in", "rule out"}, "apply decides every patient")
    for table in in_every_format(HEART, program.folder):
        result = program.answer("analyse", table, *QUESTION, "--method", "threshold", "--folds", "0")
        check((result["patients"], result["positives"]) == (PATIENTS, POSITIVES), f"it reads {table.name}")
    refusal = program.run("inspect", "absent.csv")
    check(refusal.returncode == 2 and "absent.csv" in refusal.stderr, "it refuses a file that is not there")


def check_window(program: Program) -> None:
    """Open a finished project. The window lists it as recent only once it has taken the results."""
    project = program.folder / "smoke.triwise"
    costs = engine.Costs(false_positive=1000, false_negative=2000)
    study = engine.Study(outcome="diagnosis", positive=("disease",), costs=costs)
    engine.save_project(engine.analyse(engine.read(HEART), study), project)
    settings, log = program.home / "settings.ini", program.home / "errors.log"
    window = subprocess.Popen([program.path, project], cwd=program.folder, env=program.environment)

    def well() -> bool:
        return window.poll() is None and not log.exists()

    def wait_for(condition: Callable[[], object], claim: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while well() and not condition() and time.monotonic() < deadline:
            time.sleep(0.25)
        check(well() and condition(), claim)

    try:
        wait_for(lambda: settings.exists() and project.name.encode() in settings.read_bytes(), "it opens a project")
        if sys.platform == "linux":
            search = ["xdotool", "search", "--all", "--onlyvisible", "--pid", str(window.pid), "--name", project.stem]
            wait_for(lambda: subprocess.run(search, capture_output=True).stdout, "its window is on the screen")
        time.sleep(3)  # for a fault in drawing the results to show itself
        check(well(), "the window stays up, and logs no error")
    finally:
        window.kill()
        window.wait()
        if log.exists():
            print(log.read_text(encoding="utf-8"), file=sys.stderr)


def main(words: list[str]) -> None:
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") and shutil.which("xdotool")):
        sys.exit("This needs xdotool and a display. Install xdotool and xvfb, and run it under `xvfb-run -a`.")
    built = Path(BUILT.get(sys.platform, "triwise/triwise"))
    path = Path(words[0]).absolute() if words else ROOT / "dist" / built
    check(path.is_file(), f"{path} exists")
    if not words:
        check_contents(ROOT / "dist" / built.parts[0])
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        program = Program(path, Path(folder))
        check_commands(program)
        check_window(program)


if __name__ == "__main__":
    main(sys.argv[1:])
