"""The user's own folder: preferences, recent files, the error log and unsaved work."""

import os
import platform
import traceback
from datetime import datetime
from pathlib import Path
from typing import Self

from PySide6.QtCore import QSettings, QStandardPaths

from engine.model.version import VERSION

# Preferences and recent files.

MOST_RECENT = 8


class Home:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.settings = QSettings(str(folder / "settings.ini"), QSettings.Format.IniFormat)
        self.recovery = folder / "recovery"
        self.log = folder / "errors.log"

    @classmethod
    def of_user(cls) -> Self:
        """TRIWISE_HOME moves it, for a site whose rules say where patient data may be kept."""
        usual = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.AppLocalDataLocation)
        return cls(Path(os.environ.get("TRIWISE_HOME") or usual))

    @property
    def appearance(self) -> str:
        return str(self.settings.value("appearance", "system"))

    @property
    def recent(self) -> list[Path]:
        names = self.settings.value("recent") or []
        return [Path(name) for name in (names if isinstance(names, list) else [str(names)])]

    def remember(self, path: Path) -> None:
        self.set_recent([path.absolute(), *self.recent])

    def forget(self, path: Path) -> None:
        self.set_recent([other for other in self.recent if other != path.absolute()])

    def set_recent(self, paths: list[Path]) -> None:
        self.settings.setValue("recent", [str(path) for path in dict.fromkeys(paths)][:MOST_RECENT])
        self.settings.sync()


# The record of unexpected errors. An error's message may quote a patient's value, so only its place is kept.


def describe(error: BaseException) -> str:
    """The kind of each error in the chain, and the lines of code that led to it."""
    lines: list[str] = []
    seen: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in seen:
        seen.append(cause)
        lines.append(f"{'Caused by ' if lines else ''}{type(cause).__module__}.{type(cause).__qualname__}")
        for frame, number in traceback.walk_tb(cause.__traceback__):
            lines.append(f"  {frame.f_globals.get('__name__', '?')}, line {number}, in {frame.f_code.co_name}")
        cause = cause.__cause__ or cause.__context__
    return "\n".join(lines)


def record(error: BaseException, log: Path) -> bool:
    """Add the error to the log, and say whether that was possible."""
    heading = f"{datetime.now():%Y-%m-%d %H:%M:%S}  Triwise {VERSION}, {platform.platform()}"
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("a", encoding="utf-8") as file:
            file.write(f"{heading}\n{describe(error)}\n\n")
    except OSError:
        return False
    return True
