import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from app.panels.common import prompts
from app.panels.inputs import steps
from app.state.home import Home
from app.window.main import MainWindow
from tests.app.user import Prompts, User


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """No test may touch the real user's settings."""
    monkeypatch.setenv("TRIWISE_HOME", str(tmp_path / "home"))


@pytest.fixture
def start_window(qtbot, monkeypatch, tmp_path):
    """Opens windows that share one home folder, each with a user in front of it."""
    script, users = Prompts(), []
    monkeypatch.setattr(steps, "QUICK_SECONDS", 0)  # or what happens would depend on the speed of the machine
    monkeypatch.setattr(prompts, "ask", script.ask)
    for name in ("file_to_open", "file_to_save", "folder_to_fill"):
        monkeypatch.setattr(prompts, name, script.choose)

    def start():
        window = MainWindow(Home.of_user())
        window.resize(1366, 700)
        window.show()
        users.append(User(window, script, tmp_path))
        return users[-1]

    yield start
    for user in users:
        user.window.document.worker.stop()
        user.window.hide()
        user.window.deleteLater()
    # At once: a window that lingered would start a recovery copy, and then be deleted with its thread at work.
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    assert not [crash for user in users for crash in user.crashes]
    assert not script.answers, "a question that the test expected was never asked"


@pytest.fixture
def user(start_window):
    return start_window()


@pytest.fixture
def heart(user):
    """The heart example, set to a quick run."""
    user.click(user.window.welcome.examples[1])
    user.document.edit("a quick run", folds=0, method="card")
    user.wait()
    return user
