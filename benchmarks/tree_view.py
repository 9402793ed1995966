"""How long the window is held up by each action, with over 100,000 nodes in the tree view and a million new patients.

Run: python benchmarks/tree_view.py
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from PySide6.QtWidgets import QAbstractItemView, QApplication, QWidget

from app.panels.patients.dialog import NewPatientsDialog
from app.panels.results.selection import Selections
from app.panels.results.tree_page import TreePage
from app.state.document import Document
from app.state.history import Inputs
from engine.analysis.run import analyse
from engine.model.analysis import Analysis
from engine.model.costs import Costs
from engine.model.study import Study
from engine.model.table import Source
from engine.reading.table import read_table
from engine.scoring.routing import branch_counts

LEAST_NODES = 100_000
MOST_SECONDS = {"show": 1.0, "click": 0.5, "scroll": 0.1}


def weak_tests(patients: int) -> bytes:
    """Tests that tell little, so that most patients are deferred from layer to layer and the groups multiply."""
    random = np.random.default_rng(0)
    results = {f"test{n}": random.choice(list("abcd"), patients) for n in range(10)}
    return pd.DataFrame({**results, "sick": random.choice(["yes", "no"], patients)}).to_csv(index=False).encode()


def timed(page: QWidget, name: str, kind: str, *actions: Callable[[], object]) -> bool:
    """The slowest of the actions, each with the painting that it causes."""
    slowest = 0.0
    for action in actions:
        start = time.perf_counter()
        action()
        QApplication.processEvents()
        page.repaint()
        slowest = max(slowest, time.perf_counter() - start)
    print(f"{name:<44}{slowest * 1000:6.0f} ms (at most {MOST_SECONDS[kind] * 1000:.0f})")
    return slowest <= MOST_SECONDS[kind]


def jumps(view: QAbstractItemView) -> list[Callable[[], object]]:
    bar = view.verticalScrollBar()
    return [lambda part=part: bar.setValue(bar.maximum() * part // 20) for part in range(21)]


def tree_view(analysis: Analysis) -> list[bool]:
    assert analysis.layering is not None
    protocol, selections = analysis.layering.protocol, Selections()
    nodes = int(branch_counts(protocol, analysis.cohort).any(axis=1).sum())
    print(f"{nodes:,} nodes, {len(analysis.cohort):,} patients")
    page = TreePage(selections)
    page.resize(980, 560)
    page.show()
    page.show_analysis(analysis)
    page.which.setCurrentIndex(1)
    kept = [
        nodes >= LEAST_NODES,
        timed(page, "Show the tree", "show", lambda: page.which.activated.emit(1)),
        timed(page, "Select the deepest layer", "show", lambda: selections.select("layer", protocol.depth - 1)),
        timed(page, "Open the next layer, slowest of 20 presses", "click", *[page.deeper.click] * 20),
    ]
    page.tree.expandAll()
    QApplication.processEvents()
    return [*kept, timed(page, "Scroll with every node open, slowest jump", "scroll", *jumps(page.tree))]


def new_patients(inputs: Inputs, analysis: Analysis) -> list[bool]:
    document = Document()
    document.open(inputs, analysis)
    dialog = NewPatientsDialog(document)
    dialog.tabs.setCurrentWidget(dialog.many)
    dialog.show()
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "new.csv").write_bytes(weak_tests(1_000_000))
        dialog.many.open(path)
        slowest, last = 0.0, time.perf_counter()
        while not document.worker.idle:
            time.sleep(0.005)
            QApplication.processEvents()
            slowest, last = max(slowest, time.perf_counter() - last), time.perf_counter()
    print(f"{dialog.many.rows.rowCount():,} new patients; longest pause while opening {slowest * 1000:.0f} ms")
    return [
        slowest <= MOST_SECONDS["show"],
        timed(dialog, "Scroll, slowest jump", "scroll", *jumps(dialog.many.table)),
        timed(dialog, "Select the last patient", "click", lambda: dialog.many.table.selectRow(999_999)),
    ]


def main() -> int:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    QApplication([])
    source = Source("weak.csv", weak_tests(150_000))
    study = Study(outcome="sick", positive=("yes",), costs=Costs(100, 100, 10, 10), method="threshold", folds=0)
    inputs = Inputs(source, read_table(source), study)
    assert inputs.table is not None
    analysis = analyse(inputs.table, study)
    return 0 if all([*tree_view(analysis), *new_patients(inputs, analysis)]) else 1


if __name__ == "__main__":
    sys.exit(main())
