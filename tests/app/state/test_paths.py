import pytest

from app.state.paths import extended

DEEP = "\\".join(["Clinical audit"] * 20)


@pytest.mark.parametrize(
    ("typed", "opened"),
    [
        ("heart.csv", "heart.csv"),
        (r"C:\Audit\heart.csv", r"C:\Audit\heart.csv"),
        (rf"C:\{DEEP}\old\..\2026/heart.csv", rf"\\?\C:\{DEEP}\2026\heart.csv"),
        (rf"\\ward\share\{DEEP}", rf"\\?\UNC\ward\share\{DEEP}"),
        (rf"\\?\C:\{DEEP}", rf"\\?\C:\{DEEP}"),
    ],
    ids=["relative", "short", "long", "network", "extended"],
)
def test_only_a_long_path_is_extended(typed, opened, monkeypatch):
    monkeypatch.chdir("/")
    assert extended(typed) == opened
