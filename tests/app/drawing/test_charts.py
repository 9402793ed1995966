import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage

from app.drawing.chart import bar_colour, draw_chart, x_scale, y_scale
from app.drawing.plot import Plot
from app.drawing.theme import DARK, LIGHT
from engine.presentation.blocks import Chart, Series

X = (1.0, 2.0, 3.0)
LINE = Series("Cost", X, (9, 4, 6), tone="second", low=(8, 3, 5), high=(10, 5, 7), hints=("one", "two", "three"))
POINTS = Series("Protocols", X, (9, 4, 6), "points", "third", low=(8, 3, 5), high=(10, 5, 7))
STACKS = (Series("Out", X, (1, 2, 3), "stack", "rule out"), Series("In", X, (3, 2, 4), "stack", "rule in"))
SPAN = Series("Saving", (2, 2), (0, 1), "span", low=(-1, 1), high=(4, 3))


def chart(*series, **more):
    return Chart("Title", "Layer", "Cost", series, **more)


def pixels_of(image, colour):
    image = image.convertToFormat(QImage.Format.Format_RGBA8888)
    rgba = np.frombuffer(image.constBits(), np.uint8).reshape(-1, 4).astype(int)
    return int((abs(rgba[:, :3] - colour.getRgb()[:3]).max(axis=1) < 6).sum())


@pytest.fixture
def plot(qtbot):
    plot = Plot()
    qtbot.addWidget(plot)
    plot.resize(500, 300)
    with qtbot.waitExposed(plot):
        plot.show()
    return plot


@pytest.mark.parametrize("theme", [LIGHT, DARK])
@pytest.mark.parametrize("series", [LINE, POINTS, *STACKS, SPAN])
def test_each_form_paints_its_colour_on_screen_and_on_paper(plot, series, theme):
    shown = chart(series, y_names=("a", "b") if series is SPAN else ())
    colour = bar_colour(series, theme) if series.form in ("stack", "span") else theme.colour(series.tone)
    plot.draw(shown, theme)
    assert pixels_of(plot.grab().toImage(), colour) > 60
    assert pixels_of(draw_chart(shown, theme, 500, 200).image(theme.ground), colour) > 60
    plot.draw(chart(), theme)
    assert pixels_of(plot.grab().toImage(), colour) < 60


def test_hovering_tells_of_the_nearest_point(qtbot, plot):
    plot.draw(chart(LINE), LIGHT)
    plot.grab()
    with qtbot.waitSignal(plot.hinted) as hinted:
        qtbot.mouseMove(plot.viewport(), plot.place_of(2.05, 4.1))
    assert hinted.args[0] == "two"


@pytest.mark.parametrize("whole_x", [True, False])
def test_a_point_is_picked_by_mouse_and_by_keys(qtbot, plot, whole_x):
    plot.draw(chart(POINTS, selects="layer", whole_x=whole_x), LIGHT)
    unselected = plot.grab().toImage()
    with qtbot.waitSignal(plot.picked) as picked:
        qtbot.mouseClick(plot.viewport(), Qt.MouseButton.LeftButton, pos=plot.place_of(3, 6))
    assert picked.args == [2]
    plot.select(2)
    assert plot.grab().toImage() != unselected
    with qtbot.waitSignal(plot.picked) as picked:
        qtbot.keyClick(plot, Qt.Key.Key_Left)
    assert picked.args == [1]


def test_scales_hold_stacks_intervals_and_spans():
    stacked = y_scale(chart(*STACKS))
    assert stacked.low == 0 and stacked.high > 7
    assert y_scale(chart(LINE)).high > 10
    assert x_scale(chart(SPAN)).low < -1
    assert [text for _, text in x_scale(chart(LINE, whole_x=True)).ticks] == ["1", "2", "3"]


@pytest.mark.parametrize("values", [(0, 0, 0), (5, 5, 5), (1e-7, 2e-7, 3e-7), (1e14, 2e14, float("nan"))])
def test_odd_values_get_distinct_ticks(values):
    labels = [text for _, text in y_scale(chart(Series("", X, values))).ticks]
    assert 2 <= len(labels) == len(set(labels)) <= 8
