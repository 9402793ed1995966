"""Gathering the licence of everything that the standalone program carries."""

import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

import crates

QT_TEXTS = Path(__file__).parent / "licence_texts" / "qt"  # Qt's wheels hold none
QT_PACKAGES = {"pyside6-essentials", "shiboken6"}
_LICENCE = re.compile(r"licen[sc]e|copying|notice|authors", re.IGNORECASE)


def gather(folder: Path, root: Path, packages: Iterable[str], libraries: Iterable[Path]) -> None:
    """Fill the folder with one folder for each component. `libraries` are the binary files that were collected."""
    shutil.rmtree(folder, ignore_errors=True)
    _copy(root / "LICENSE", folder / "Triwise" / "LICENSE.txt")
    _copy(root / "resources" / "examples" / "CREDITS.md", folder / "examples" / "CREDITS.md")
    for licence in (root / "resources" / "fonts").glob("*LICENSE*"):
        _copy(licence, folder / "fonts" / licence.name)
    _python(folder / f"Python-{platform.python_version()}")
    _qt(folder / "Qt")
    for name in {*packages, "pyinstaller"} - QT_PACKAGES:  # the executable itself is PyInstaller's
        _package(metadata.distribution(name), folder)
    _system(libraries, folder / "system")


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def _python(folder: Path) -> None:
    for place in (sysconfig.get_path("stdlib"), sys.base_prefix):
        for licence in Path(place).glob("LICENSE*.txt"):
            _copy(licence, folder / licence.name)
            return
    print("WARNING: this Python has no LICENSE.txt. Add it before you pass the program on.", file=sys.stderr)


def _qt(folder: Path) -> None:
    shutil.copytree(QT_TEXTS, folder)
    notice = folder / "NOTICE.txt"
    text = notice.read_text(encoding="utf-8").format(version=metadata.version("PySide6-Essentials"))
    notice.write_text(text, encoding="utf-8")


def _package(package: metadata.Distribution, folder: Path) -> None:
    terms = folder / f"{package.name}-{package.version}"
    for file in package.files or ():
        top, *inner = file.parts
        if top.endswith(".dist-info") and _LICENCE.search("/".join(inner)):
            _copy(Path(file.locate()), terms.joinpath(*(inner[1:] if inner[0] == "licenses" else inner)))
    if not terms.is_dir():  # its metadata at least names the licence and the authors
        terms.mkdir()
        (terms / "METADATA.txt").write_text(package.read_text("METADATA") or "", encoding="utf-8")
    if crates.is_rust(package):
        crates.write_notices(package, terms / "rust")


def _system(libraries: Iterable[Path], folder: Path) -> None:
    """Libraries copied from a Debian or Ubuntu system, whose packages each state their terms."""
    python_folders = (sysconfig.get_path("platlib"), sysconfig.get_path("stdlib"))
    names = {path.resolve().name for path in libraries if not any(map(path.is_relative_to, python_folders))}
    if not names or not shutil.which("dpkg-query"):
        return
    search = ["dpkg-query", "--search", *(f"*/{name}" for name in names)]
    owners = subprocess.run(search, capture_output=True, text=True).stdout  # it fails for a file of no package
    for package in {line.split(":")[0] for line in owners.splitlines()}:
        if (licence := Path("/usr/share/doc", package, "copyright")).is_file():
            _copy(licence, folder / f"{package}.txt")
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")  # which those files refer to
