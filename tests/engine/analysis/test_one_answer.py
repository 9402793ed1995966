"""The same patients, choices and seed give the same answer, however the file is ordered and whatever runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

from engine.analysis.run import analyse
from engine.files.records import analysis_record
from tests.kit import RANDOM_PRICES, random_patients, study_of, table_of

PROGRAM = "import json, tests.engine.analysis.test_one_answer as test; print(json.dumps(test.answer(test.{}())))"


def visits():
    """With blanks, patients who come twice, and low markers that were seldom followed up."""
    frame, random = random_patients(3, 240).drop(columns="noise"), np.random.default_rng(0)
    frame["sick"] = frame.sick.where((frame.marker > 11) | (random.random(len(frame)) < 0.35))
    return frame.assign(patient_id=[f"p{row * 2 // 3}" for row in range(len(frame))])


def rearranged():
    frame = visits().sample(frac=1, random_state=1).iloc[:, ::-1]
    return frame.assign(patient_id="x" + frame.patient_id.str[::-1])


def answer(frame):
    threads = []

    def watch(stage, _):
        if stage.endswith("2 of 2") and not threads:
            threads.append([pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"])

    analysis = analyse(table_of(frame), study_of(prices=RANDOM_PRICES[:3], folds=2), watch)
    assert set(threads[0]) <= {1}
    assert analysis.cohort.estimated and analysis.cohort.weight is not None and analysis.protocol.steps
    order = np.argsort(frame.index[analysis.cohort.rows - 2])
    verdicts = {
        name: [
            result.protocol.identifier,
            *(paths.verdict[order].tolist() for paths in (result.paths, result.held_out_paths)),
        ]
        for name, result in analysis.results.items()
    }
    return [verdicts, analysis_record(analysis)["methods"]]


def test_no_order_of_rows_or_columns_no_kernel_and_no_number_of_threads_changes_the_answer():
    """A subprocess's analysis is its first. OpenBLAS passes over a kernel that the processor lacks."""
    expected = answer(visits())
    for patients, kernel in (("visits", "Prescott"), ("rearranged", "Nehalem")):
        settings = os.environ | {"OPENBLAS_CORETYPE": kernel, "OPENBLAS_NUM_THREADS": "4"}
        command = [sys.executable, "-c", PROGRAM.format(patients)]
        run = subprocess.run(command, cwd=Path(__file__).parents[3], env=settings, stdout=subprocess.PIPE, check=True)
        assert json.loads(run.stdout) == expected, kernel
