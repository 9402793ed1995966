import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from pypdf import PdfReader

from app.drawing.theme import PAPER
from app.report.pdf import MARGIN, lay_out, write_pdf
from engine.model.messages import InputError
from engine.presentation.blocks import Box, Bullets, Chart, Flowchart, Grid, Heading, Report, Section, Series, Text
from engine.presentation.notices import message

pytestmark = pytest.mark.usefixtures("qapp")

NAMES = "office <b>x</b> & fifty Ωμέγα Глюкоза 血糖値 혈당 ≥ ≤ − →"
HEADINGS = (Heading("Method", numeric=False), Heading("Cost", "Money per patient."))


def report(*sections, paper="A4"):
    parts = tuple(Section(f"Section {number}", tuple(blocks)) for number, blocks in enumerate(sections))
    return Report("Title", "Byline", "Footer", paper, parts, "Dr Author")


@pytest.fixture
def printed(tmp_path):
    def pages(report):
        write_pdf(report, tmp_path / "report.pdf")
        return [page.extract_text() for page in PdfReader(tmp_path / "report.pdf").pages]

    return pages


def test_text_can_be_searched_for_as_it_was_typed(printed):
    (page,) = printed(report([Text(NAMES), Bullets(NAMES, ("item",))]))
    assert page.count(NAMES) == 2


def test_only_characters_that_no_font_has_are_warned_of(tmp_path):
    path = tmp_path / "report.pdf"
    assert write_pdf(report([Text(f"{NAMES}\n\t\u00a0\u200d\ufe0f e\u0301")]), path) == ()
    # Unicode has assigned no letter to these numbers, so they are in no font on any computer.
    tree = Flowchart("", Box("Step", "", "next", branches=(Box("\u0379", "", "rule in", "\U00050000"),)))
    (notice,) = write_pdf(report([Grid("", HEADINGS, (("a\u0379", "1"),)), tree]), path)
    assert notice.values["characters"] == "\u0379\U00050000"
    assert message(notice).startswith("report.pdf: No font") and "U+0379" in message(notice)


@pytest.mark.parametrize(("paper", "size"), [("A4", (595, 842)), ("Letter", (612, 792))])
def test_paper_and_author_are_the_users(tmp_path, paper, size):
    write_pdf(report([Text("x")], paper=paper), tmp_path / "report.pdf")
    pdf = PdfReader(tmp_path / "report.pdf")
    assert tuple(map(round, pdf.pages[0].mediabox.upper_right)) == size
    assert (pdf.metadata.title, pdf.metadata.author) == ("Title", "Dr Author")


def test_a_long_table_repeats_its_heading_and_splits_no_row(printed):
    rows = tuple((f"start{row} {'word ' * 60}end{row}", "1") for row in range(60))
    pages = printed(report([], [Grid("Table", HEADINGS, rows)]))
    parts = [page for page in pages if "start" in page]
    assert len(parts) > 2 and all("Method Cost" in page for page in parts)
    assert all(re.findall(r"start(\d+)", page) == re.findall(r"end(\d+)", page) for page in parts)
    assert sum(page.count("start") for page in parts) == 60
    assert all(f"Page {number} of {len(pages)}" in page for number, page in enumerate(pages, 1))


@pytest.mark.parametrize("lines", range(48, 57))
def test_a_title_stays_with_what_it_heads(printed, lines):
    pages = printed(report([], [Text("line\n" * lines)], [Grid("Caption", HEADINGS, (("first row", "1"),))]))
    (page,) = (page for page in pages if "Section 2" in page)
    assert "Caption" in page and "first row" in page


def test_a_long_first_section_runs_on_and_loses_nothing(printed):
    assert "".join(printed(report([Text("word\n" * 300)]))).count("word") == 300


def test_only_a_report_of_several_sections_has_a_glossary(printed):
    grid = Grid("Table", HEADINGS, (("a", "1"),))
    assert "".join(printed(report([grid], [grid]))).count("Money per patient.") == 1
    assert "Glossary" not in "".join(printed(report([grid])))


def test_nothing_strays_into_the_margins(printed):
    name = "W" * 300
    wide = Grid(name, tuple(Heading(f"Column{i}") for i in range(25)), ((name, *["1,234,567.89"] * 24),) * 3, name)
    bars = Chart(name, name, "", (Series(name, (1,), (0,), "span", low=(0,), high=(2,)),) * 2, y_names=(name,))
    crowded = report([Text(name, "warning")], [wide, bars, Bullets(name, (name,)), Text(name * 30)])
    for page in lay_out(crowded, 794, 1123):
        image = page.image(PAPER.ground, 1, 0)
        for strip in ((0, 0, MARGIN - 2, 1123), (796 - MARGIN, 0, MARGIN - 2, 1123), (0, 1099, 794, 24)):
            assert set(bytes(image.copy(*strip).constBits())) == {255}
    assert "".join(printed(crowded)).count("1,234,567.89") == 72


def test_charts_are_vectors(tmp_path):
    write_pdf(report([Chart("Costs", "Layer", "Money", (Series("a", (1, 2), (3, 4)),))]), tmp_path / "report.pdf")
    (page,) = PdfReader(tmp_path / "report.pdf").pages
    assert not page.images and "Money" in page.extract_text()


def test_another_thread_may_write_it(tmp_path):
    with ThreadPoolExecutor() as pool:
        pool.submit(write_pdf, report([Text("threaded")]), tmp_path / "report.pdf").result()
    assert "threaded" in PdfReader(tmp_path / "report.pdf").pages[0].extract_text()


def test_a_place_that_cannot_be_written_is_refused_plainly(tmp_path):
    with pytest.raises(InputError, match="Could not write"):
        write_pdf(report([]), tmp_path)


def test_it_needs_neither_a_display_nor_the_systems_fonts(tmp_path):
    (tmp_path / "fonts.conf").write_text("<fontconfig/>")
    bare = {name: value for name, value in os.environ.items() if name not in ("DISPLAY", "QT_QPA_PLATFORM")}
    script = (
        "import pathlib, sys; from app.report.pdf import write_pdf; from engine.presentation.blocks import *\n"
        f"write_pdf({report([Text(NAMES)])!a}, pathlib.Path(sys.argv[1]))"
    )
    command = [sys.executable, "-c", script, tmp_path / "report.pdf"]
    subprocess.run(command, env={**bare, "FONTCONFIG_FILE": str(tmp_path / "fonts.conf")}, check=True)
    assert NAMES in PdfReader(tmp_path / "report.pdf").pages[0].extract_text()


@pytest.mark.parametrize(("lines", "steps"), [(1, 2), (1, 40), (240, 2)])
def test_a_paper_is_signed_by_its_second_page_and_loses_nothing(printed, lines, steps):
    box = Box("Refer", "", "refer", "high")
    for _ in range(steps):
        box = Box("TSH", "", "next", "high", (Box("Rule out", "", "rule out", "low"), box))
    whole = report([Text("word\n" * lines), Flowchart("The protocol", box)], [Text("More")])
    pages = printed(replace(whole, sign_off=(("Signature", ""), ("Name", "Dr Chair"))))
    front, before = "".join(pages[:2]), "".join(pages).partition("Section 1")[0]
    assert "Dr Chair" in front and front.count("word") == lines and before.count("TSH") == steps
    assert ("follows the sign-off" in front) == (lines * steps > 2)
