"""Make every picture in docs/images, by working the real window as docs/walk-through.md describes.

    python packaging/screenshots.py DATA_FOLDER

The folder holds thyroid.csv and thyroid.prices.csv. This needs the project's test extra, and Poppler's pdftoppm for the
page of the report. It needs no display, and leaves the user's settings alone.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))  # the scripted user is the tests' own, and they are not installed

from PySide6.QtGui import QFont, QImage  # noqa: E402
from PySide6.QtTest import QTest  # noqa: E402
from PySide6.QtWidgets import QApplication  # noqa: E402

from app.panels.common import prompts  # noqa: E402
from app.panels.inputs.options.practice import Practice  # noqa: E402
from app.state.home import Home  # noqa: E402
from app.window import look  # noqa: E402
from app.window.main import MainWindow  # noqa: E402
from tests.app.user import Prompts, User  # noqa: E402

IMAGES = ROOT / "docs" / "images"
SIZE = (1280, 780)
TODAY = (  # test, rule out if, rule in if
    ("TT4", "", ""),
    ("TSH", "<= 0.006", ""),
    ("TT4", "> 0.15", "< 0.06"),
    ("on_thyroxine", "> 0", ""),
    ("thyroid_surgery", "> 0", ""),
)
NOTE = "Thyroid data of the Garvan Institute (UCI), with rescaled values. The costs of mistakes are illustrations."


def save_small(image: QImage, name: str) -> None:
    """In its 256 commonest colours, which takes a third of the space."""
    image = image.convertToFormat(QImage.Format.Format_RGB32)
    colours = [colour for colour, _ in Counter(image.constBits().cast("I")).most_common(256)]
    if not image.convertToFormat(QImage.Format.Format_Indexed8, colours).save(str(IMAGES / f"{name}.png"), quality=0):
        sys.exit(f"Could not write {name}.png")


def shoot(user: User, name: str) -> None:
    user.window.status_bar.clearMessage()  # it may name a folder
    if focused := QApplication.focusWidget():
        focused.clearFocus()
    QTest.qWait(300)
    save_small(user.window.grab().toImage(), name)


def heart(user: User) -> None:
    user.click(user.window.welcome.examples[1])
    user.run()
    shoot(user, "window")
    user.command("Close", "Don't save")


def thyroid_inputs(user: User, data: Path) -> None:
    user.command("Open", data / "thyroid.csv")
    user.command("Import prices", data / "thyroid.prices.csv")
    user.type_costs(false_negative="2000", false_positive="200")
    user.command("Data")
    user.space.data.columns.select("TT4")
    shoot(user, "data")
    user.options("Report")
    for field, text in (("Title", "Thyroid reflex testing"), ("Currency", "C$"), ("Note on the data", NOTE)):
        user.type(field, text)
    user.options("Current practice")
    practice = user.window.findChild(Practice)
    user.pick(practice.way, "As steps")
    for position, step in enumerate(TODAY):
        user.type_row(practice.grid, position, *step)
    user.pick("Otherwise", "Rule in")
    user.type("Patients a year", "20000")
    practice.grid.view.scrollToTop()
    practice.grid.view.clearSelection()
    shoot(user, "practice")


def thyroid_results(user: User) -> None:
    user.run()
    for tab in ("answer", "safety"):
        user.space.results.show_tab(tab)
        shoot(user, tab)
    user.command("Committee pack", user.folder)
    page = ["pdftoppm", "-png", "-singlefile", "-r", "90", user.folder / "report.pdf", user.folder / "page"]
    subprocess.run(page, check=True)
    save_small(QImage(user.folder / "page.png"), "report")


def main() -> None:
    parser = argparse.ArgumentParser(description="Make every picture in docs/images.")
    parser.add_argument("data", type=Path, help="the folder with thyroid.csv and thyroid.prices.csv")
    data = parser.parse_args().data
    if not (data / "thyroid.csv").is_file() or not shutil.which("pdftoppm"):
        parser.error(f"this needs {data / 'thyroid.csv'}, and pdftoppm on the path")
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
            heart(user)
            thyroid_inputs(user, data)
            thyroid_results(user)
        finally:
            window.document.worker.stop()
            window.recovery.close()
    if user.crashes:
        raise user.crashes[0]


if __name__ == "__main__":
    main()
