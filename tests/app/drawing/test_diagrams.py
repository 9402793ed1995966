"""Flowcharts and cards, read back from what they paint."""

from itertools import combinations

import pytest
from PySide6.QtCore import QRectF, QSize
from PySide6.QtGui import QImage, QPainter, QTextLayout

from app.drawing.figure import draw_body
from app.drawing.picture import Face, isolate_names
from app.drawing.theme import DARK, LIGHT, PAPER, font
from engine.presentation.blocks import Box, CardRound, CardRow, Exit, Flowchart, PointsCard

WIDTH = 680
LONG = "Serum thyroid-stimulating hormone, third generation 甲状腺刺激ホルモン"


def leaf(tone, condition):
    return Box(tone.capitalize(), "123 patients", tone, condition)


def bush(depth, name="TSH", condition="", number=1):
    ends = (leaf("rule out", "< 5"), leaf("rule in", "≥ 5"))
    branches = (
        ends
        if depth == 1
        else tuple(bush(depth - 1, name, side, 2 * number + i) for i, side in enumerate(("low", "high")))
    )
    return Box(f"Order {name}", "300 patients", "next", condition, branches, number)


def chain(steps, name="TSH", condition=""):
    onward = chain(steps - 1, name, "5 to 9") if steps > 1 else leaf("refer", "5 to 9")
    return Box(f"Order {name}", "", "next", condition, (leaf("rule out", "< 5"), onward, leaf("rule in", "> 9")))


def boxes(box):
    return [box, *(other for branch in box.branches for other in boxes(branch))]


@pytest.fixture
def lettered(qapp, monkeypatch):
    """Paints a diagram, and gives its size and each line of text with its place and its size in pixels."""

    def paint(diagram):
        found = []

        def record(face, layout, line, height, painter):
            text = layout.text()[line.textStart() :][: line.textLength()]
            area = painter.transform().mapRect(QRectF(0, 1, line.naturalTextWidth(), height - 2))
            found.append((text, area, face.pixels * painter.transform().m11()))

        monkeypatch.setattr(Face, "_paint", record)
        picture = draw_body(diagram, PAPER, WIDTH)
        image = QImage(QSize(1, 1), QImage.Format.Format_RGB32)
        with QPainter(image) as painter:
            picture.paint(painter)
        return QRectF(-0.5, -0.5, WIDTH + 1, picture.height + 1), found

    return paint


ROOTS = [bush(1), bush(2), bush(3), bush(4), bush(2, LONG), bush(4, LONG), chain(2), chain(20), chain(20, "x" * 150)]
ROW = CardRow(LONG, ((LONG, "+2"), ("no result", "−1")))
EXIT = Exit(("total ≥ 100",), "rule in", f"Rule in: {LONG}", "Risk 12.5% (10.0% to 15.0%)")
RULES = (Exit((LONG, LONG), "muted", "Never rule out", LONG, is_flag=True), Exit((LONG * 2,), "next", "Go on"))
ROUND = CardRound(f"Round 1: order {LONG} and {LONG}", "about 60 min · 12.50", RULES, (ROW,) * 3, "Total", (EXIT,) * 3)


@pytest.mark.parametrize("diagram", [*(Flowchart("", root) for root in ROOTS), PointsCard("", (ROUND,) * 2)])
def test_text_is_legible_inside_the_picture_and_never_overlaps(lettered, diagram):
    whole, lines = lettered(diagram)
    assert all(whole.contains(area) for _, area, _ in lines)
    assert min(size for _, _, size in lines) >= 11
    assert not [(a, b) for (a, one, _), (b, other, _) in combinations(lines, 2) if one.intersects(other)]


@pytest.mark.parametrize("root", ROOTS)
def test_every_verdict_is_drawn_with_its_sign_and_rule_out_is_left_of_rule_in(lettered, root):
    _, lines = lettered(Flowchart("", root))
    outs, ins = ([area.x() for text, area, _ in lines if text == word] for word in ("▼ Rule out", "▲ Rule in"))
    assert len(outs) == len(ins) == sum(box.tone == "rule out" for box in boxes(root))
    assert all(left < right for left, right in zip(outs, ins, strict=True))


def test_every_step_is_drawn_once_and_reached_by_an_arrow_or_by_its_number(lettered):
    texts = [text for text, _, _ in lettered(Flowchart("", bush(4)))[1]]
    assert sorted(int(text.split(".")[0]) for text in texts if text.endswith("Order TSH")) == list(range(1, 16))
    assert sorted(int(text.split()[-1]) for text in texts if text.startswith("Go to step")) == list(range(3, 16, 2))


def luminance(colour):
    linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in colour.getRgbF()[:3]]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("theme", [LIGHT, DARK, PAPER])
def test_text_has_the_contrast_that_wcag_asks_for_on_every_tint(theme):
    for tone in theme.tones:
        for ink in (theme.ink, theme.faint):
            dark, light = sorted((luminance(ink), luminance(theme.tint(tone))))
            assert (light + 0.05) / (dark + 0.05) >= 4.5


@pytest.mark.parametrize(("first", "second"), [("אבג", "דה וז"), ("ابت", "ثج")])
@pytest.mark.parametrize("form", ["{} − {} > 30", "If {}-{} ≥ 30", "{} ({} ÷ 30, ng/L)"])
def test_names_that_run_from_right_to_left_do_not_turn_a_formula_round(qapp, form, first, second):
    text = isolate_names(form.format(first, second))
    layout = QTextLayout(text, font(12))
    layout.beginLayout()
    line = layout.createLine()
    layout.endLayout()
    places = [line.cursorToX(text.index(part) + 1)[0] for part in (first, second, "30")]
    assert places == sorted(places)
