import pytest

from engine.model.protocol import Bands
from engine.model.table import YES_NO, Measure
from engine.presentation.protocol.conditions import bands_text, by_name, condition_text

MEASURES = by_name(
    (
        Measure(name="t0", caption="T0", unit="ng/L"),
        Measure(name="t1", caption="T1", unit="ng/L", decimals=1),
        Measure(name="vomit", caption="Vomiting", value_names=YES_NO),
        Measure(name="sex", value_names=(*YES_NO, ("0", "female"), ("1", "male"))),
        Measure(name="grade", value_names=(("1", "mild"), ("2", "marked"))),
        Measure(name="ecg", caption="ECG", kind="category", levels=("n", "o", "i"), value_names=(("i", "ischaemic"),)),
    )
)


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ('ecg = "i" or 52 <= t0', "ECG is ischaemic or T0 ≥ 52 ng/L"),
        ("AND(t0<12, abs(t1-t0)<3)", "T0 < 12 ng/L and the change, up or down, from T0 to T1 < 3 ng/L"),
        ("not (vomit = 1 or t0 < 5 and sex > 0)", "Vomiting: no and (T0 ≥ 5 ng/L or sex: female)"),
        ('not ecg = "n" and grade <> 2', "ECG is not n and grade is not marked"),
        ("t1 / (t0 * 2) - (t0 - 1) > -0.5", "T1 ÷ (T0 × 2) − (T0 − 1) > −0.5"),
        ("t0 > if(sex = 1, 34, 16)", "T0 > (34 if sex: male, otherwise 16)"),
        ("(vomit = 1) + max(t0, t1)^2", "(1 if Vomiting: yes, otherwise 0) + (the highest of T0 and T1)^2"),
    ],
)
def test_a_condition_is_said_in_the_wards_words(typed, said):
    assert condition_text(typed, MEASURES) == said


@pytest.mark.parametrize(
    ("test", "bands", "said"),
    [
        ("t0", Bands((2, 3, 6)), ["< 2", "2", "3–5", "≥ 6"]),
        ("t0", Bands((-3, 0, 5), strict=(2,)), ["< −3", "−3 to −1", "0–5", "> 5"]),
        ("t0", Bands((2.5, 6)), ["< 2.5", "2.5 to < 6", "≥ 6"]),
        ("t1", Bands((2, 3)), ["< 2", "2 to < 3", "≥ 3"]),
        ("vomit", Bands((1,)), ["no", "yes"]),
        ("sex", Bands((0.5,)), ["female", "male"]),
        ("grade", Bands((1, 2)), ["< 1", "mild", "≥ 2 (marked)"]),
        ("ecg", Bands(groups=(("n", "o"), ("i",))), ["n or o", "ischaemic"]),
    ],
)
def test_bands_read_as_the_ward_would_write_them(test, bands, said):
    assert [bands_text(bands, (band,), MEASURES[test], with_unit=False) for band in range(bands.count)] == said
