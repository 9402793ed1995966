import subprocess
import sys

import pytest
from PySide6.QtCore import QMimeData, QPointF, QSize, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QFont, QImage, QScreen
from PySide6.QtWidgets import QAbstractItemView, QApplication, QDialog, QFileDialog, QScrollArea

import resources
from app.drawing import theme
from app.panels.common import prompts
from app.window import look
from app.window.help import About, Manual
from benchmarks.soak import Soak


def test_the_welcome_page_loads_no_heavy_library():
    program = """
import sys
from PySide6.QtWidgets import QApplication
from app.window.start import Home, MainWindow
application = QApplication([])
MainWindow(Home.of_user()).show()
print(sorted({"pandas", "pyqtgraph", "scipy", "sklearn"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.strip() == "[]"


def test_an_unexpected_error_keeps_the_work_and_logs_no_value(heart):
    def fault(progress):
        value = "Jane " + "Doe"
        try:
            {}[value]
        except KeyError as error:
            raise ValueError(value) from error

    study = heart.study
    heart.document.submit("fault", "Failing", fault, print)
    heart.wait_until(lambda: bool(heart.prompts.asked))
    log = heart.window.home.log.read_text()
    assert "ValueError" in log and "KeyError" in log and "in fault" in log
    assert "Jane" not in log + heart.told
    assert "Your work is still here" in heart.told and heart.study is study
    heart.crashes.clear()


def drop(user, widget, path):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(path)])
    how = (QPointF(50, 50), Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
    QApplication.sendEvent(widget, QDragEnterEvent(*how))
    QApplication.sendEvent(widget, QDropEvent(*how))
    user.wait()


def test_a_dropped_file_is_opened_or_on_the_prices_imported(user):
    drop(user, user.window, user.copy_of("biopsy.csv"))
    user.command("Prices")
    drop(user, user.space.prices, user.copy_of("biopsy.prices.csv"))
    assert (user.document.source.name, len(user.study.prices)) == ("biopsy.csv", 9)


def test_the_manual_follows_its_links_and_fits_its_pictures(user, monkeypatch):
    (user.folder / "README.md").write_text("# Contents\n\n[Method](method.md#costs)")
    (user.folder / "method.md").write_text("# Method\n\n![A wide picture](wide.png)\n\n## Costs\n\nα and β", "utf-8")
    QImage(3000, 200, QImage.Format.Format_RGB32).save(str(user.folder / "wide.png"))
    monkeypatch.setattr(resources, "MANUAL", user.folder)
    user.command("Manual")
    pages = user.window.findChild(Manual).pages
    pages.anchorClicked.emit(QUrl("https://example.invalid/method.md"))
    assert "Contents" in pages.toPlainText()
    pages.anchorClicked.emit(QUrl("method.md#costs"))
    user.wait()
    assert "α and β" in pages.toPlainText()
    assert pages.horizontalScrollBar().maximum() == 0


def test_about_credits_the_data_and_the_fonts(user):
    user.command("About Triwise")
    text = user.window.findChild(About).credits.toPlainText()
    assert all(name in text for name in ("Wolberg", "Detrano", "Turney", "Inter", "LGPL"))


@pytest.fixture
def dressed(qapp):
    font, palette = qapp.font(), qapp.palette()
    look.dress(qapp, "light")
    yield
    qapp.setStyleSheet("")
    qapp.setFont(font)
    qapp.setPalette(palette)


def test_our_font_outranks_the_one_that_windows_gives_to_menus(dressed, qapp):
    qapp.setFont(QFont("Tahoma"), "QMenu")
    look.set_appearance("dark")
    assert qapp.font("QMenu").families() == list(theme.FAMILIES)


def test_the_appearance_changes_and_is_remembered(dressed, user, start_window):
    user.command("Dark")
    assert theme.screen_theme(user.window.palette()) is theme.DARK
    assert user.window.grab().toImage().pixelColor(5, 300).lightness() < 64
    assert start_window().window.menus.actions["dark"].isChecked()


@pytest.mark.parametrize("size", [(1366, 700), (960, 500)], ids=["laptop", "full HD at 200%"])
def test_long_names_never_need_sideways_scrolling(dressed, user, size):
    name, word = "<b>" + "W" * 150, "M" * 120
    rows = "".join(f"{number},{word}{number % 3},{word}{number % 2}\n" for number in range(40))
    user.open_text(f"{name}1,{name}2,{name}3\n{rows}", name="N" * 120 + ".csv")
    user.window.resize(*size)
    user.space.data.columns.select(name + "2")
    user.wait()
    assert user.space.data.columns.view.columnWidth(0) > 100
    visits = [lambda: user.command("Data"), lambda: user.command("Prices")]
    visits += [lambda section=section: user.options(section) for section in ("Safety", "Tests", "Further", "Report")]
    for visit in visits:
        visit()
        assert user.window.size().toTuple() == size
        for area in user.window.findChildren(QScrollArea):
            assert not area.isVisible() or area.widget().width() <= area.viewport().width()


def test_in_a_narrow_window_the_results_get_the_room_until_the_steps_object(dressed, heart):
    heart.window.resize(960, 500)
    heart.run()
    results = heart.space.results
    assert not heart.steps.isVisible() and heart.space.tabs.sizeHint().width() <= heart.space.tabs.width()
    for key in results.keys:
        page = results.show_tab(key)
        heart.wait()
        for view in page.findChildren(QAbstractItemView):
            if view.accessibleName() != "Patients of the selected group":  # it has a column for each test
                assert not view.isVisible() or view.horizontalScrollBar().maximum() == 0, key
    heart.document.edit("outcome", positive=())
    heart.command("Run")
    assert heart.steps.message.isVisible()


def test_several_diagnoses_fit_a_narrow_window_and_can_be_run_from_the_options(dressed, user):
    user.window.resize(960, 500)
    user.click(user.window.welcome.examples[3])
    assert user.steps.isVisible() and user.space.tabs.sizeHint().width() <= user.space.tabs.width()
    user.options("Current practice")
    (area,) = (area for area in user.space.options.findChildren(QScrollArea) if area.isVisible())
    assert area.widget().width() <= area.viewport().width()
    user.document.edit("outcome", outcome="")
    user.wait()
    user.click(user.space.run)
    assert user.steps.message.isVisible()


@pytest.mark.parametrize("command", ["Manual", "About Triwise"])
def test_dialogs_fit_a_small_screen(user, monkeypatch, command):
    monkeypatch.setattr(QScreen, "availableSize", lambda _: QSize(960, 540))
    user.command(command)
    dialog = user.window.findChild(QDialog)
    assert dialog.width() <= 960 and dialog.height() <= 540


def test_a_short_soak(user):
    soak = Soak(user.window, user.folder, seed=1, quick=1)
    soak.work(40)
    for _ in range(20):  # which actions meet a finished run depends on the machine's speed
        soak.work(0 if soak.exports else 10)
    assert not soak.faults
    assert soak.exports > 0 and soak.saw_fresh


def test_the_first_step_opens_another_file(user):
    user.open_text("marker,sick\n1,no\n9,yes\n")
    (user.folder / "other.csv").write_text("scan,sick\n1,no\n9,yes\n")
    user.click(user.steps.open, user.folder / "other.csv")
    assert user.document.source.name == "other.csv"


def test_the_next_dialog_starts_in_the_folder_that_was_last_filled(monkeypatch, tmp_path):
    starts = []
    monkeypatch.setattr(prompts, "_folder", [""])
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *given: starts.append(given[2]) or str(tmp_path))
    assert prompts.folder_to_fill(None, "Export") == prompts.folder_to_fill(None, "Export") == tmp_path
    assert starts == ["", str(tmp_path)]
