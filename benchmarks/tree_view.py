"""How long the window is held up by each action, with over 100,000 nodes in the Layers tab and a million new patients.

Run: python benchmarks/tree_view.py
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractItemView, QApplication, QWidget

from app.panels.patients.page import TABLE, InUsePage
from app.panels.results.block_views import Selections
from app.panels.results.layers_page import LayersPage
from app.state.document import Document
from app.state.history import Inputs
from engine.analysis.run import analyse
from engine.model.analysis import Analysis
from engine.model.costs import Costs
from engine.model.study import Study
from engine.model.table import Source
from engine.reading.table import read_table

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


def layers_tab(inputs: Inputs, analysis: Analysis) -> list[bool]:
    document, selections = Document(), Selections()
    document.open(inputs, analysis)
    page = LayersPage(document, selections)
    page.resize(980, 560)
    page.show()
    page.show_analysis(analysis)
    kept = [timed(page, "Show the space and the tree", "show", page.method.click)]
    picture, tree, space = page.picture, page.groups, page.picture.space
    assert space is not None
    nodes = int((space.tree.groups.sizes > 0).sum())
    print(f"{nodes:,} nodes, {len(analysis.cohort):,} patients")
    middles = (picture.frame.area(layer, 0, space.patients).center() for layer in range(picture.rows))
    places = [middle.toPoint() + QPoint(aside, 0) for middle in middles for aside in (-150, 0, 150)]
    moves = [partial(QTest.mouseMove, picture.viewport(), place) for place in places]
    clicks = [partial(QTest.mouseClick, picture.viewport(), Qt.MouseButton.LeftButton, pos=place) for place in places]
    kept += [
        nodes >= LEAST_NODES,
        timed(page, "Select the deepest layer", "show", lambda: selections.select("layer", space.last_reached - 1)),
        timed(page, "Hover over the space, slowest move", "scroll", *moves),
        timed(page, "Select a group in it, slowest click", "click", *clicks),
        timed(page, "Resize it, slowest of 5", "click", *(partial(page.resize, 1000 + 40 * n, 560) for n in range(5))),
        timed(page, "Open the next layer, slowest of 20 presses", "click", *[tree.deeper.click] * 20),
    ]
    tree.tree.expandAll()
    QApplication.processEvents()
    kept.append(timed(page, "Scroll with every node open, slowest jump", "scroll", *jumps(tree.tree)))
    return [*kept, timed(page, "Hover with every node open, slowest move", "scroll", *moves)]


def new_patients(inputs: Inputs, analysis: Analysis) -> list[bool]:
    document = Document()
    document.open(inputs, analysis)
    page = InUsePage(document)
    page.tabs.setCurrentIndex(TABLE)
    page.show()
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "new.csv").write_bytes(weak_tests(1_000_000))
        page.many.open(path)
        slowest, last = 0.0, time.perf_counter()
        while not document.worker.idle:
            time.sleep(0.005)
            QApplication.processEvents()
            slowest, last = max(slowest, time.perf_counter() - last), time.perf_counter()
    print(f"{page.many.rows.rowCount():,} new patients; longest pause while opening {slowest * 1000:.0f} ms")
    return [
        slowest <= MOST_SECONDS["show"],
        timed(page, "Scroll, slowest jump", "scroll", *jumps(page.many.table)),
        timed(page, "Select the last patient", "click", lambda: page.many.table.selectRow(999_999)),
    ]


def main() -> int:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    QApplication([])
    source = Source("weak.csv", weak_tests(150_000))
    study = Study(outcome="sick", positive=("yes",), costs=Costs(100, 100, 10, 10), method="threshold", folds=0)
    inputs = Inputs(source, read_table(source), study)
    assert inputs.table is not None
    analysis = analyse(inputs.table, study)
    return 0 if all([*layers_tab(inputs, analysis), *new_patients(inputs, analysis)]) else 1


if __name__ == "__main__":
    sys.exit(main())
