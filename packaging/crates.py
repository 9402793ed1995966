"""Notices for the Rust crates that are compiled into a package, whose wheel carries only its own licence."""

import json
import re
import shutil
from importlib import metadata
from pathlib import Path
from typing import Any

TEXTS = Path(__file__).parent / "licence_texts" / "rust"
HEADING = """\
{name} {version} is built from the Rust crates below and from Rust's standard library (MIT OR Apache-2.0,
by the Rust Project Developers). Each is copyright its authors. The licences' texts are beside this file.
"""
_EITHER = "MIT OR Apache-2.0"
# For wheels with no bill of materials: the crates that their library names, by the release that was looked into.
UNLISTED = {
    ("chardetng-py", "0.3.5"): (
        ("chardetng", "0.1.17", _EITHER),
        ("encoding_rs", "0.8.35", f"({_EITHER}) AND BSD-3-Clause"),
        ("once_cell", "1.21.3", _EITHER),
        ("pyo3", "0.25.0", _EITHER),
        ("pyo3-ffi", "0.25.0", _EITHER),
    ),
}


def is_rust(package: metadata.Distribution) -> bool:
    return "maturin" in (package.read_text("WHEEL") or "")


def write_notices(package: metadata.Distribution, folder: Path) -> None:
    crates = _crates(package)
    if not crates:
        raise SystemExit(f"{package.name} is built with Rust, but its wheel has no list of its crates.")
    shutil.copytree(TEXTS, folder)
    heading = HEADING.format(name=package.name, version=package.version)
    (folder / "CRATES.txt").write_text("\n".join([heading, *map(notice, crates)]), encoding="utf-8")


def _crates(package: metadata.Distribution) -> list[dict[str, Any]]:
    """From the wheel's bill of materials (PEP 770), less those that only served to build it."""
    bills = (file for file in package.files or () if file.match("sboms/*.cyclonedx.json"))
    parts = (part for bill in bills for part in json.loads(bill.read_text("utf-8"))["components"])
    unlisted = UNLISTED.get((package.name.replace("_", "-"), package.version), ())
    known = [
        {"name": name, "version": version, "licenses": [{"expression": terms}]} for name, version, terms in unlisted
    ]
    return [*known, *(part for part in parts if part.get("scope") != "excluded")]


def notice(crate: dict[str, Any]) -> str:
    name = crate["name"]
    terms = " AND ".join(" ".join(licence["expression"].split()) for licence in crate["licenses"])
    for choice in terms.split(" AND "):
        if not any((TEXTS / f"{licence}.txt").exists() for licence in re.findall(r"[\w.-]+", choice)):
            raise SystemExit(f"The crate {name} is under {terms}. Check those terms, and add their text to {TEXTS}.")
    sources = [link["url"] for link in crate.get("externalReferences", ()) if link["type"] == "vcs"]
    lines = [f"{name} {crate['version']}", terms, crate.get("author") or f"The authors of {name}", *sources]
    return "\n    ".join(lines) + "\n"
