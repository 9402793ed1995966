"""The program's icon and version, in the forms that Windows and macOS ask for."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import QSize
from PySide6.QtGui import QImageReader

SIDES = {".ico": 256, ".icns": 1024}  # the largest that each format holds


def draw_icon(svg: Path, target: Path) -> str:
    reader = QImageReader(str(svg))
    reader.setScaledSize(QSize(SIDES[target.suffix], SIDES[target.suffix]))
    target.parent.mkdir(parents=True, exist_ok=True)
    if not reader.read().save(str(target)):
        raise SystemExit(f"Qt could not turn {svg} into {target.name}.")
    return str(target)


def windows_version(version: str, name: str) -> Any:
    """What Explorer shows under Properties."""
    from PyInstaller.utils.win32 import versioninfo as info

    numbers = (*(int(part) for part in version.split(".") if part.isdigit()), 0, 0, 0)[:4]
    facts = {
        "ProductName": "Triwise",
        "FileDescription": "Triwise",
        "ProductVersion": version,
        "FileVersion": version,
        "OriginalFilename": f"{name}.exe",
        "LegalCopyright": "The Triwise authors, MIT licence",
    }
    table = info.StringTable("040904B0", [info.StringStruct(*fact) for fact in facts.items()])  # US English, Unicode
    language = info.VarFileInfo([info.VarStruct("Translation", [0x0409, 0x04B0])])
    return info.VSVersionInfo(info.FixedFileInfo(numbers, numbers), [info.StringFileInfo([table]), language])
