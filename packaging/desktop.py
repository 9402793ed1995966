"""Seeing another program's window from outside."""

import ctypes
import subprocess
import sys
from pathlib import Path

CAN_SEE = sys.platform in ("linux", "win32")
PLATFORM = {"win32": "windows", "darwin": "cocoa"}.get(sys.platform, "xcb")  # Qt's name for the real screen


def is_on_screen(process: subprocess.Popen[bytes], title: str) -> bool:
    if sys.platform == "win32":
        user = ctypes.windll.user32
        return bool(user.IsWindowVisible(user.FindWindowW(None, title)))
    # Any character for the dash, which xdotool matches only in some locales.
    search = [
        "xdotool",
        "search",
        "--all",
        "--onlyvisible",
        "--pid",
        str(process.pid),
        "--name",
        title.replace("–", ".*"),
    ]
    return bool(subprocess.run(search, capture_output=True).stdout)


def photograph(path: Path) -> bool:
    """The whole screen."""
    from PySide6.QtGui import QGuiApplication

    application = QGuiApplication(["photograph", "-platform", PLATFORM])
    return application.primaryScreen().grabWindow(0).save(str(path))
