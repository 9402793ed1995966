"""Combine the MIMIC-IV demo in the window, and compare every cell with a pivot that uses only pandas.

python -m benchmarks.mimic_pivot FOLDER      (with labevents, admissions and diagnoses_icd, as .csv.gz)
"""

import io
import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from PySide6.QtWidgets import QApplication

from app.panels.common import prompts
from app.state.home import Home
from app.window.main import MainWindow
from tests.app.user import Prompts, User

SHARE, HOURS, CODES = 0.2, 24, ("N17", "584")


def in_the_window(folder: Path, home: Path) -> pd.DataFrame:
    """With the proposed window and tests, the numbers alone, and ties in the file's order."""
    script, window = Prompts(), MainWindow(Home(home))
    window.show()
    user = User(window, script, home)
    with patch.multiple(prompts, ask=script.ask, file_to_open=script.choose):
        user.command("Open", folder / "labevents.csv.gz", "Combine…")
        dialog = window.combining.dialog
        user.pick(dialog.results.roles["worded"], "None")
        user.click(dialog.next)
        user.pick(dialog.visits.ties, "The file's order")
        user.click(dialog.visits.add, folder / "admissions.csv.gz")
        for box in dialog.visits.takes.values():
            if not box.isChecked():
                box.click()
        user.click(dialog.next)
        user.click(dialog.next)
        user.click(dialog.outcome.add, folder / "diagnoses_icd.csv.gz")
        user.type(dialog.outcome.prefixes, " ".join(CODES))
    window.document.worker.stop()
    return pd.read_csv(io.BytesIO(window.document.source.data), index_col="hadm_id")


def by_pandas(folder: Path) -> pd.DataFrame:
    labs = pd.read_csv(folder / "labevents.csv.gz", parse_dates=["charttime"])
    visits = pd.read_csv(folder / "admissions.csv.gz", parse_dates=["admittime", "dischtime"])
    diagnoses = pd.read_csv(folder / "diagnoses_icd.csv.gz", dtype={"icd_code": str})
    loose = labs[labs.hadm_id.isna()].drop(columns="hadm_id").reset_index().merge(visits, on="subject_id")
    loose = loose[loose.charttime.between(loose.admittime, loose.dischtime)]
    labs["hadm_id"] = labs.hadm_id.fillna(loose.sort_values("admittime").groupby("index").hadm_id.last())
    labs = labs.merge(visits[["hadm_id", "admittime"]]).astype({"hadm_id": int})
    patients = labs.groupby("hadm_id").subject_id.first()
    labs = labs[labs.charttime.between(labs.admittime, labs.admittime + pd.Timedelta(hours=HOURS))]
    labs = labs.dropna(subset="valuenum").sort_values("charttime", kind="stable")
    labs = labs[labs.groupby("itemid").hadm_id.transform("nunique") >= SHARE * len(patients)]
    values = labs.groupby(["hadm_id", "itemid"]).valuenum
    takes = {"first": values.first(), "last": values.last(), "lowest": values.min(), "highest": values.max()}
    takes["second"] = values.agg(lambda repeats: repeats.iloc[1] if len(repeats) > 1 else np.nan)
    takes["change"] = takes["second"] - takes["first"]
    table = pd.concat([taken.unstack().add_suffix(f" ({take})") for take, taken in takes.items()], axis=1)
    table = table.reindex(patients.index).copy()
    positive = table.index.isin(diagnoses.hadm_id[diagnoses.icd_code.str.startswith(CODES)])
    return table.assign(subject_id=patients, outcome=np.where(positive, "positive", "negative"))


def main() -> None:
    folder = Path(sys.argv[1])
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    application = QApplication([])
    with tempfile.TemporaryDirectory() as home:
        found, expected = in_the_window(folder, Path(home)), by_pandas(folder)
    joined = pd.read_csv(folder / "admissions.csv.gz", index_col="hadm_id").drop(columns="subject_id")
    expected = expected.join(joined)
    pd.testing.assert_frame_equal(found, expected, check_like=True, check_names=False, check_dtype=False, rtol=1e-12)
    print(f"Equal in all {len(found)} rows and {found.shape[1]} columns; {found.count().sum():,} cells hold a value.")
    application.quit()


if __name__ == "__main__":
    main()
