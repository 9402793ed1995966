import gc
import threading

import pytest
from PySide6.QtCore import QThread

from app.state.worker import Job, Worker
from engine.model.messages import InputError


@pytest.fixture
def worker(qapp):
    worker = Worker()
    yield worker
    worker.stop()


def submit(worker, log, key, work, title="Working"):
    worker.submit(
        Job(key, title, work, log.append, lambda refusal: log.append(str(refusal)), lambda: log.append("end"))
    )


def test_work_runs_off_the_window_s_thread_and_its_result_arrives_on_it(worker, qtbot):
    threads = []
    done = lambda thread: threads.extend((thread, threading.get_ident()))  # noqa: E731
    worker.submit(Job("a", "", lambda _: threading.get_ident(), done, print))
    qtbot.waitUntil(lambda: worker.idle)
    assert threads[0] != threads[1] == threading.get_ident()
    assert gc.isenabled()


def test_work_has_as_much_stack_as_a_main_thread(worker, qtbot):
    log = []
    submit(worker, log, "a", lambda _: QThread.currentThread().stackSize())
    qtbot.waitUntil(lambda: worker.idle)
    assert log[0] >= 8 * 2**20


def test_a_late_result_is_dropped(worker, qtbot):
    log, gate = [], threading.Event()
    submit(worker, log, "a", lambda _: gate.wait() and "late")
    submit(worker, log, "a", lambda _: "replaced while waiting")
    submit(worker, log, "a", lambda _: "last")
    gate.set()
    qtbot.waitUntil(lambda: worker.idle)
    assert log == ["end", "end", "last", "end"]


def test_cancel_stops_the_awaited_job_and_spares_the_next(worker, qtbot):
    def endless(progress):
        while True:
            progress("Counting", 0.25)

    log = []
    with qtbot.waitSignal(worker.progressed) as news:
        submit(worker, log, "run", endless)
        submit(worker, log, "save", lambda _: "saved")
    worker.cancel()
    qtbot.waitUntil(lambda: worker.idle)
    assert news.args == ["Counting", 0.25]
    assert log == ["end", "saved", "end"]


def test_a_refusal_and_a_fault_go_different_ways(worker, qtbot):
    def refuse(_):
        raise InputError("No such column.")

    log = []
    with qtbot.waitSignal(worker.crashed) as crash:
        submit(worker, log, "a", refuse)
        submit(worker, log, "b", lambda _: 1 / 0)
    assert log == ["No such column.", "end", "end"]
    assert isinstance(crash.args[0], ZeroDivisionError)
