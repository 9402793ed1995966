"""Put an installed or standalone Triwise through its work, in an empty folder and with no Python on the path.

This script needs the `test` extra, and on Linux a display and xdotool.
"""

import argparse
import csv
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import desktop
import pypdf
from samples import in_every_format

import engine
from app.state.paths import reachable
from engine.model.version import VERSION

ROOT = Path(__file__).resolve().parent.parent
HEART, PRICES = (ROOT / "resources" / "examples" / name for name in ("heart.csv", "heart.prices.csv"))
BREATHLESS = HEART.with_name("breathless.csv")
PATIENTS, POSITIVES = 303, 139
QUESTION = ("--outcome", "diagnosis", "--positive", "disease", "--false-positive", "1000", "--false-negative", "2000")
MOST_BYTES = 350_000_000
PATIENCE = 240  # seconds; it catches a hang, and says nothing about speed
NEVER_SHIPPED = ("opengl32sw.dll", "icuuc*.dll", "mscms.dll")  # one is not needed, and the others are Windows' own
HEBREW, ARABIC, NO_LETTER = "גיל", "الكوليسترول", "\u0379"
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
            encoding="utf-8",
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
    needed += ("examples/breathless.costs.csv", "Python-*/LICENSE*", "python*calamine-*/rust/CRATES.txt")
    lost = [name for name in needed if not any(unpacked.rglob(name))]
    check(not lost, f"it carries the manual, fonts, examples and licences{f', but for {lost}' if lost else ''}")
    stray = [name for name in NEVER_SHIPPED if any(unpacked.rglob(name))]
    check(not stray, f"it carries none of {', '.join(stray or NEVER_SHIPPED)}")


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
    decided = decisions.count("rule in") + decisions.count("rule out")  # a safeguard refers a few
    check(len(decisions) == PATIENTS and decided > 0.95 * PATIENTS, f"apply decides {decided} of {PATIENTS} patients")
    for table in in_every_format(HEART, program.folder):
        result = program.answer("analyse", table, *QUESTION, "--method", "threshold", "--folds", "0")
        check((result["patients"], result["positives"]) == (PATIENTS, POSITIVES), f"it reads {table.name}")
    refusal = program.run("inspect", "absent.csv")
    check(refusal.returncode == 2 and "absent.csv" in refusal.stderr, "it refuses a file that is not there")


def check_diagnoses(program: Program) -> None:
    """From four diagnoses and their cost matrix to a pack, whose SQL must decide every patient as `apply` does."""
    question = ("--outcome", "diagnosis", "--normal", "none", "--folds", "2", "--out", "several")
    costs = ("--cost-matrix", BREATHLESS.with_suffix(".costs.csv"), "--prices", BREATHLESS.with_suffix(".prices.csv"))
    diagnoses = program.answer("analyse", BREATHLESS, *question, *costs)["diagnoses"]
    pack = program.folder / "several"
    report = "".join(page.extract_text() for page in pypdf.PdfReader(pack / "report.pdf").pages).lower()
    check(len(diagnoses) == 4 and all(name in report for name in diagnoses), "the report names four diagnoses")
    applied = [
        patient["decision"] for patient in program.answer("apply", pack / "protocol.json", BREATHLESS)["patients"]
    ]
    check(set(applied) >= set(diagnoses), "apply names each of them")
    names, *rows = csv.reader(BREATHLESS.read_text(encoding="utf-8").splitlines())
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE patients ({', '.join(names)})")
        database.executemany(f"INSERT INTO patients VALUES ({', '.join('?' * len(names))})", rows)
        decided = [row[0] for row in database.execute((pack / "protocol.sql").read_text(encoding="utf-8"))]
    check(decided == applied, f"the pack's SQL agrees with apply on all {len(rows):,} patients")
    shutil.copy(pack / "bedside-card.pdf", program.folder / "several-card.pdf")


def check_names(program: Program) -> None:
    """Names in scripts that only the system's fonts have, in a folder deeper than Windows' usual limit."""
    deep = Path(*["Études cliniques du service de cardiologie"] * 7)
    folder = reachable(program.folder / deep)
    folder.mkdir(parents=True)
    heading, rows = HEART.read_text(encoding="utf-8").split("\n", 1)
    heading = heading.replace("age", HEBREW).replace("chol", ARABIC)
    (folder / "names.csv").write_text(f"{heading}\n{rows}", encoding="utf-8")
    quick = ("--method", "threshold", "--folds", "0", "--title", f"{HEBREW} {ARABIC} {NO_LETTER}")
    done = program.run("analyse", deep / "names.csv", *QUESTION, *quick, "--out", deep / "pack")
    check(not done.returncode, f"it works under a long path{f', but: {done.stderr}' if done.returncode else ''}")
    check(ARABIC in program.run("inspect", deep / "names.csv").stdout, "it writes UTF-8 to a pipe")
    lost = re.findall(r"U\+([0-9A-F]+)", done.stderr)
    check(set(lost) == {f"{ord(NO_LETTER):04X}"}, f"it draws Hebrew and Arabic, and warns of what it cannot: {lost}")
    shutil.copy(folder / "pack" / "report.pdf", program.folder / "names.pdf")


def check_window(program: Program, keep: Path | None) -> None:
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
        if desktop.CAN_SEE:
            wait_for(lambda: desktop.is_on_screen(window, f"{project.name} – Triwise"), "its window is on the screen")
        time.sleep(3)  # for a fault in drawing the results to show itself
        check(well(), "the window stays up, and logs no error")
        if keep:
            check(desktop.photograph(keep / "window.png"), "the screen is photographed")
    finally:
        window.kill()
        window.wait()
        if log.exists():
            print(log.read_text(encoding="utf-8"), file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", nargs="?", type=Path, help="such as a wheel's `triwise`; by default, that in dist/")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave a screenshot and the PDFs here, to look at")
    flags = parser.parse_args()
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") and shutil.which("xdotool")):
        sys.exit("This needs xdotool and a display. Install xdotool and xvfb, and run it under `xvfb-run -a`.")
    built = Path(BUILT.get(sys.platform, "triwise/triwise"))
    path = flags.program.absolute() if flags.program else ROOT / "dist" / built
    check(path.is_file(), f"{path} exists")
    if not flags.program:
        check_contents(ROOT / "dist" / built.parts[0])
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        program = Program(path, Path(folder))
        check_commands(program)
        check_diagnoses(program)
        check_names(program)
        if flags.keep:
            flags.keep.mkdir(parents=True, exist_ok=True)
            for pdf in (*program.folder.glob("*.pdf"), *program.folder.glob("pack/*.pdf")):
                shutil.copy(pdf, flags.keep)
        check_window(program, flags.keep)


if __name__ == "__main__":
    main()
