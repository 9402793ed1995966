"""The standalone program: `pyinstaller packaging/triwise.spec`. docs/building.md describes it."""

import gc
import runpy
import shutil
import sys
from pathlib import Path

from PyInstaller.building.api import COLLECT, EXE, PYZ
from PyInstaller.building.build_main import Analysis
from PyInstaller.building.datastruct import Tree
from PyInstaller.building.osx import BUNDLE
from PyInstaller.config import CONF
from PyInstaller.utils.hooks import collect_submodules

HERE, WORK = Path(CONF["specpath"]), Path(CONF["workpath"])
ROOT = HERE.parent
sys.path.insert(0, str(HERE))

import branding  # noqa: E402
import contents  # noqa: E402
import licences  # noqa: E402

WINDOWS, MACOS = sys.platform == "win32", sys.platform == "darwin"
VERSION = runpy.run_path(str(ROOT / "engine" / "model" / "version.py"))["VERSION"]
ICON = ROOT / "resources" / "icons" / "triwise.svg"
NEEDED = contents.dependencies(ROOT / "pyproject.toml")
UNUSED = [
    *("PySide6.QtNetwork", "PySide6.QtTest", "PySide6.QtUiTools", "pyqtgraph.examples", "pyqtgraph.opengl"),
    *("tkinter", "curses", "sqlite3", "pydoc_data", "scipy.datasets", "scipy.io", "sklearn.datasets"),
    "readline",  # which is also under the GPL
]

# The analysis keeps millions of objects, and pefile has the collector walk them all for every DLL that it closes.
gc.disable()
gc.collect = lambda generation=2: 0

analysis = Analysis(
    [str(ROOT / "app" / "__main__.py")],
    pathex=[str(ROOT)],
    # What compiled modules import cannot be seen from outside.
    hiddenimports=[*collect_submodules("pyreadstat"), *collect_submodules("msgspec")],
    hookspath=[str(HERE / "hooks")],
    runtime_hooks=[str(HERE / "hooks" / "no_console.py")] if WINDOWS else [],
    excludes=[*UNUSED, *contents.bystanders(NEEDED)],
)
modules = PYZ(analysis.pure)
licences.gather(WORK / "licences", ROOT, NEEDED, [Path(source) for _, source, _ in analysis.binaries])

files = [
    *(entry for entry in analysis.binaries + analysis.datas if contents.is_wanted(entry)),
    *Tree(str(ROOT / "resources"), "resources", excludes=["__pycache__", "*.py"]),
    *Tree(str(ROOT / "docs"), str(Path("resources", "manual"))),
    *(Tree(str(WORK / "licences"), "licences") if MACOS else ()),
]


def executable(name, console):
    icon = branding.draw_icon(ICON, WORK / "triwise.ico") if WINDOWS else None
    version = branding.windows_version(VERSION, name) if WINDOWS else None
    return EXE(modules, analysis.scripts, exclude_binaries=True, name=name, console=console, icon=icon, version=version)


executables = [executable("triwise", console=not (WINDOWS or MACOS))]
if WINDOWS:
    executables.append(executable("triwise-cli", console=True))
program = COLLECT(*executables, files, name="triwise")
folder = Path(program.name)

if MACOS:
    BUNDLE(
        program,
        name="Triwise.app",
        icon=branding.draw_icon(ICON, WORK / "triwise.icns"),
        bundle_identifier="org.triwise.Triwise",
        version=VERSION,
        info_plist={"CFBundleVersion": VERSION, "NSHumanReadableCopyright": "The Triwise authors, MIT licence"},
    )
else:
    shutil.copytree(WORK / "licences", folder / "licences")
if not (WINDOWS or MACOS):
    contents.strip_debugging(folder)
    for file in (ICON, *(HERE / "linux").iterdir()):
        shutil.copy(file, folder)
