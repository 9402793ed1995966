"""The user's own folder: preferences, recent files, unsaved work and the error log."""

import os
from pathlib import Path
from typing import Self

from PySide6.QtCore import QSettings, QStandardPaths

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
