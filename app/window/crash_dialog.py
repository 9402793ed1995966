"""What the user sees of an error that we did not foresee."""

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QWidget

from app.panels.common import prompts
from app.state import home as error_log
from app.state.home import Home
from app.state.recovery import Recovery


class CrashDialog(QObject):
    _happened = Signal(bool)

    def __init__(self, window: QWidget, home: Home, recovery: Recovery) -> None:
        super().__init__(window)
        self._window, self._home, self._recovery = window, home, recovery
        self._telling = False
        self._last = ""
        # Queued, because the error may come from another thread, or from the middle of painting.
        self._happened.connect(self._tell, Qt.ConnectionType.QueuedConnection)

    def report(self, error: BaseException) -> None:
        """An error that repeats while the dialog is up is neither shown nor logged again."""
        place = error_log.describe(error)
        logged = (self._telling and place == self._last) or error_log.record(error, self._home.log)
        self._last = place
        if not self._telling:
            self._telling = True
            self._happened.emit(logged)

    def _tell(self, logged: bool) -> None:
        text = (
            "Triwise ran into a fault of its own and could not finish that step.\n\n"
            "Your work is still here. You can carry on, but it is wise to save it now."
        )
        if logged:
            text += f"\n\nTo report the fault, send this file. It holds no patient data:\n{self._home.log}"
        try:
            self._recovery.keep()
            prompts.tell(self._window, "Something went wrong", text)
        finally:
            self._telling = False
