"""All that a stored project and its protocol file must keep giving."""

import csv
import json
from pathlib import Path

import engine
from engine.files.tables import write_tables

FOLDER = Path(__file__).parent
NEW_PATIENTS = FOLDER / "new-patients.csv"


def answers(name, scratch):
    """`name` is a version, or a version and a case, as in `1-rules`."""
    project = engine.load_project(FOLDER / f"project-{name}.triwise")
    found = {"rows": len(project.table), "notices": [notice.code for notice in project.table.notices]}
    if project.analysis:
        shared = engine.load_protocol(FOLDER / f"protocol-{name}.json")
        found |= {
            "results": engine.results(project),
            "comparator": project.analysis.comparator.name,
            "tables": {path.name: _columns(path) for path in write_tables(project.analysis, scratch)},
            "apply": {blank: engine.apply(shared, NEW_PATIENTS, blank) for blank in ("pending", "unavailable")},
        }
    return json.loads(json.dumps(found))


def _columns(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    return {name: [_cell(row[position]) for row in rows] for position, name in enumerate(header)}


def _cell(text):
    try:
        return float(text)
    except ValueError:
        return text
