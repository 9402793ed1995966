"""Which packages and files belong in the standalone program."""

import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

C_SOURCES = {".c", ".cpp", ".h", ".pxd", ".pxi", ".pyx", ".tp"}
UNUSED_FILES = {"opengl32sw.dll"}  # OpenGL in software; nothing here draws with OpenGL
# No others: `strip` can ruin a library that was patched to go into a wheel, as NumPy's and SciPy's were.
STRIPPABLE = ("libpython3*.so*", "lib-dynload/*.so", "pyreadstat/*.so")


def dependencies(pyproject: Path) -> set[str]:
    """The distributions that Triwise needs on this system, directly or through another."""
    waiting = tomllib.loads(pyproject.read_text(encoding="utf-8"))["project"]["dependencies"]
    found: set[str] = set()
    while waiting:
        need = Requirement(waiting.pop())
        name = canonicalize_name(need.name)
        if name not in found and (need.marker is None or need.marker.evaluate({"extra": ""})):
            found.add(name)
            waiting += metadata.requires(name) or []
    return found


def bystanders(needed: set[str]) -> list[str]:
    """Every other installed package. pandas and SciPy would draw in whichever of them they could use."""
    return sorted(
        module
        for module, owners in metadata.packages_distributions().items()
        if module.isidentifier() and not {*needed, "triwise"} & set(map(canonicalize_name, owners))
    )


def is_wanted(entry: tuple[str, str, str]) -> bool:
    name, _, kind = entry
    # The libraries find one another without PyInstaller's links, each of which a memory stick turns into a copy.
    if kind == "SYMLINK" and sys.platform == "linux":
        return False
    path = Path(name)
    unused_folder = "translations" in path.parts or path.is_relative_to("sklearn/datasets")
    return not unused_folder and path.suffix not in C_SOURCES and path.name not in UNUSED_FILES


def strip_debugging(folder: Path) -> None:
    for pattern in STRIPPABLE:
        for library in folder.rglob(pattern):
            if b".debug_info" in library.read_bytes():
                subprocess.run(["strip", "--strip-debug", library], check=True)
