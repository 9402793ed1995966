import os
import subprocess
import sys
from pathlib import Path

import pytest

from app.cli import console

SPEAK = """
from app.cli.console import *
prepare_streams()
tell("≥ 5")
print_blocks([Text("Add −9")])
print_json({})
"""


def speak(**streams):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run([sys.executable, "-c", SPEAK], cwd=Path(__file__).parents[3], env=environment, **pipes)


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


def test_results_are_utf_8_and_whole_though_nobody_reads_the_notices(closed_pipe):
    done = speak(stderr=closed_pipe)
    assert (done.returncode, done.stdout.decode().splitlines()) == (0, ["Add −9", "", "{}"])


def test_notices_are_utf_8_and_hold_no_traceback_though_nobody_reads_the_results(closed_pipe):
    done = speak(stdout=closed_pipe)
    assert (done.returncode, done.stderr.decode().splitlines()) == (0, ["≥ 5"])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a device that is always full")
def test_results_that_do_not_fit_on_the_disk_are_not_lost_in_silence(monkeypatch):
    with open("/dev/full", "w") as full:
        monkeypatch.setattr(sys, "stdout", full)
        with pytest.raises(console.InputError, match="could not be written"):
            console.print_json({})


def test_progress_is_told_only_once_a_run_has_grown_long(monkeypatch, capsys):
    progress = console.ProgressLines()
    for pause, done in ((float("inf"), 0.25), (0, 0.5)):
        monkeypatch.setattr(console, "SECONDS_BETWEEN_REPORTS", pause)
        progress("Learning", done)
    assert capsys.readouterr() == ("", " 50% Learning\n")
