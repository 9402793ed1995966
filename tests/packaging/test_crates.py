from importlib import metadata
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def crates(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "packaging")
    import crates

    return crates


def test_every_dependency_that_is_built_with_rust_has_notices_for_its_crates(crates, tmp_path):
    from contents import dependencies

    for name in dependencies(ROOT / "pyproject.toml"):
        if crates.is_rust(package := metadata.distribution(name)):
            crates.write_notices(package, tmp_path / name)
    listed = (tmp_path / "python-calamine" / "CRATES.txt").read_text(encoding="utf-8")
    assert "\nquick-xml " in listed and "Johann Tuffe" in listed and "\nautocfg " not in listed


def test_a_crate_under_terms_that_nobody_has_checked_stops_the_build(crates):
    with pytest.raises(SystemExit, match=r"MPL-2\.0"):
        crates.notice({"name": "a", "version": "1", "licenses": [{"expression": "(MIT OR ISC) AND MPL-2.0"}]})
