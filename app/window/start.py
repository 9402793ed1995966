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
from engine.files.atomic import ENDING_SIGNALS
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
    _end_cleanly_on_signals(window)
    window.show()
    QTimer.singleShot(0, partial(window.begin, path))
    status = application.exec()
    window.document.worker.stop()
    return status


def _end_cleanly_on_signals(window: MainWindow) -> None:
    """A file that is being written is finished or removed first. Unsaved work is offered at the next start."""
    received: list[int] = []

    def end() -> None:
        if received:
            timer.stop()
            window.document.worker.stop()
            signal.signal(received[0], signal.SIG_DFL)
            signal.raise_signal(received[0])

    for number in (signal.SIGINT, *ENDING_SIGNALS):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: received.append(number))
    timer = QTimer(window)  # Python hears a signal only while its own code runs
    timer.timeout.connect(end)
    timer.start(250)
