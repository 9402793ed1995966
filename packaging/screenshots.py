"""Make every picture in docs/images, by working the real window as docs/walk-through.md describes.

    python packaging/screenshots.py

This needs the project's test extra, and Poppler's pdftoppm for the printed pages. It needs no display, and leaves the
user's settings alone.
"""

import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))  # the scripted user is the tests' own, and they are not installed

from PySide6.QtGui import QFont, QImage  # noqa: E402
from PySide6.QtTest import QTest  # noqa: E402
from PySide6.QtWidgets import QApplication  # noqa: E402

from app.panels.common import prompts  # noqa: E402
from app.panels.patients.page import TABLE  # noqa: E402
from app.report.pack import CARD, REPORT  # noqa: E402
from app.state.examples import EXAMPLES_FOLDER  # noqa: E402
from app.state.home import Home  # noqa: E402
from app.window import look  # noqa: E402
from app.window.main import MainWindow  # noqa: E402
from app.window.welcome import EXPORT_TITLE  # noqa: E402
from tests.app.user import Prompts, User  # noqa: E402

IMAGES = ROOT / "docs" / "images"
SIZE = (1366, 820)


def save_small(image: QImage, name: str) -> None:
    """In 256 colours, which takes a third of the space. Flat ones come first, so that a small key keeps its own."""
    image = image.convertToFormat(QImage.Format.Format_RGB32)
    pixels = image.constBits().cast("I")
    flat = Counter(left for left, right in pairwise(pixels) if left == right).most_common(96)
    colours = list(dict.fromkeys(colour for colour, _ in (*flat, *Counter(pixels).most_common(256))))[:256]
    if not image.convertToFormat(QImage.Format.Format_Indexed8, colours).save(str(IMAGES / f"{name}.png"), quality=0):
        sys.exit(f"Could not write {name}.png")


def shoot(user: User, name: str) -> None:
    user.window.status_bar.clearMessage()  # it may name a folder
    if focused := QApplication.focusWidget():
        focused.clearFocus()
    QTest.qWait(300)
    save_small(user.window.grab().toImage(), name)


def shoot_page(pdf: Path, name: str) -> None:
    subprocess.run(["pdftoppm", "-png", "-singlefile", "-r", "90", pdf, pdf.with_suffix("")], check=True)
    save_small(QImage(pdf.with_suffix(".png")), name)


def inputs(user: User) -> None:
    user.click(user.window.welcome.examples[0])
    user.space.data.columns.select("troponin_1h")
    shoot(user, "data")
    user.options("Current practice")
    user.type("Patients a year", "6000")
    shoot(user, "practice")


def results(user: User) -> None:
    user.run()
    shoot(user, "window")
    layers = user.space.results.show_tab("layers")
    user.space.results.selections.select(layers.key, 3)
    shoot(user, "layers")
    user.click(layers.method)
    shoot(user, "layer-method")
    user.command("In use")
    user.space.in_use.tabs.setCurrentIndex(TABLE)
    user.click(user.space.in_use.many.open_table, EXAMPLES_FOLDER / "chest-pain.csv")
    shoot(user, "in-use")
    user.command("Committee pack", user.folder)
    (pack,) = user.folder.glob("pack-*")
    shoot_page(pack / REPORT, "report")
    shoot_page(pack / CARD, "card")
    user.command("Close", "Don't save")


def raw_export(user: User) -> None:
    user.command(EXPORT_TITLE)
    dialog = user.window.combining.dialog
    assert dialog is not None
    dialog.resize(*SIZE)
    dialog.tabs.setCurrentIndex(1)
    user.wait()
    save_small(dialog.grab().toImage(), "combine")
    dialog.done(0)


def main() -> None:
    if not shutil.which("pdftoppm"):
        sys.exit("This needs Poppler's pdftoppm on the path.")
    IMAGES.mkdir(exist_ok=True)
    application = QApplication(["triwise", "-platform", "offscreen"])
    look.dress(application, "light")
    font = application.font()
    font.setStyleStrategy(QFont.StyleStrategy.NoSubpixelAntialias)  # coloured fringes suit one screen only
    application.setFont(font)
    script = Prompts()
    prompts.ask = script.ask
    prompts.file_to_open = prompts.folder_to_fill = script.choose
    with tempfile.TemporaryDirectory() as scratch:
        window = MainWindow(Home(Path(scratch) / "home"))
        window.resize(*SIZE)
        window.show()
        user = User(window, script, Path(scratch))
        try:
            inputs(user)
            results(user)
            raw_export(user)
        finally:
            window.document.worker.stop()
            window.recovery.close()
    if user.crashes:
        raise user.crashes[0]


if __name__ == "__main__":
    main()
