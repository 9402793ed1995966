"""Start the window."""

import os
import signal
import sys
from functools import partial
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from app.state.home import Home
from app.window import look
from app.window.main import MainWindow
from engine.model.version import VERSION


def run_window(path: Path | None) -> int:
    """Show the window, with a table, project or protocol if one is named, until the user closes it."""
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        print("There is no display for the window. For the command line, see: triwise --help", file=sys.stderr)
        return 2
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl+C in the terminal is no fault to report
    application = QApplication(sys.argv[:1])
    application.setApplicationName("Triwise")
    application.setApplicationVersion(VERSION)
    application.setDesktopFileName("triwise")
    home = Home.of_user()
    look.dress(application, home.appearance)
    window = MainWindow(home)
    sys.excepthook = lambda kind, error, traceback: window.crash_dialog.report(error)
    window.show()
    QTimer.singleShot(0, partial(window.begin, path))
    status = application.exec()
    window.document.worker.stop()
    return status
