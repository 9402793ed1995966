import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


def test_everything_declared_has_a_pin_that_suits_it():
    lines = (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    pins = {canonicalize_name(pin.name): pin for pin in (Requirement(line) for line in lines if line[:1] not in "#")}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert not any(pin.url for pin in pins.values())
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for need in map(Requirement, group):
            assert canonicalize_name(need.name) in pins, f"Add {need.name} to constraints.txt"
            (pin,) = pins[canonicalize_name(need.name)].specifier
            assert pin.operator == "==" and pin.version in need.specifier
