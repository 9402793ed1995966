"""The bootstrap script's decisions, with every command that it would start replaced by a record of it."""

import importlib.util
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parents[2]
MISSING = {"libEGL.so.1": "libegl1", "libxcb-cursor.so.0": "libxcb-cursor0"}
APT_INSTALL = "apt-get install -y --no-install-recommends libegl1 libxcb-cursor0"


@pytest.fixture
def machine():
    return SimpleNamespace(commands=[], failing=(), tools={"apt-get"}, user=0, python_works=True)


@pytest.fixture
def run(machine, tmp_path, monkeypatch):
    for name in ("run.py", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    spec = importlib.util.spec_from_file_location("run", tmp_path / "run.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)

    def call(command, **_):
        line = " ".join(map(str, command))
        machine.commands.append(line)
        if " -m venv " in line:
            shutil.rmtree(module.ENVIRONMENT, ignore_errors=True)
            module.ENVIRONMENT.mkdir()
            (module.ENVIRONMENT / "pyvenv.cfg").touch()
            machine.python_works = True
        return int(any(word in line for word in machine.failing))

    def works(program, *_):
        return "sudo" in machine.tools if program == "sudo" else machine.python_works and module.ENVIRONMENT.is_dir()

    monkeypatch.setattr(module, "works", works)
    monkeypatch.setattr(module, "subprocess", SimpleNamespace(call=call, DEVNULL=None))
    monkeypatch.setattr(module, "shutil", SimpleNamespace(which=lambda tool: tool in machine.tools))
    monkeypatch.setattr(module.os, "geteuid", lambda: machine.user, raising=False)
    return module


def commands_of(machine, action, *arguments):
    machine.commands.clear()
    action(*arguments)
    return machine.commands


def test_a_ready_environment_is_left_alone(run, machine):
    assert commands_of(machine, run.install, "test")[-1].endswith("-c constraints.txt -e .[test]")
    assert commands_of(machine, run.install, "test") == []
    assert commands_of(machine, run.install) == []


def test_a_new_extra_or_a_changed_pin_installs_into_the_same_environment(run, machine):
    run.install()
    (extra,) = commands_of(machine, run.install, "build")
    (run.ROOT / "constraints.txt").write_text("numpy==2.0.0")
    (pins,) = commands_of(machine, run.install)
    assert extra.endswith(".[build]") and "pip install" in pins


def test_an_environment_whose_python_is_gone_is_made_again(run, machine):
    run.install()
    machine.python_works = False
    made, installed = commands_of(machine, run.install)
    assert "venv --clear" in made and "pip install" in installed


def test_after_a_failed_install_no_package_is_trusted(run, machine):
    machine.failing = ("pip install",)
    with pytest.raises(run.SetupError):
        run.install()
    machine.failing = ()
    assert "--ignore-installed" in commands_of(machine, run.install)[0]
    assert "--ignore-installed" not in commands_of(machine, run.install, "test")[0]


@pytest.mark.parametrize(("user", "start"), [(0, "env "), (1000, "sudo -n env ")])
def test_system_libraries_are_installed_even_if_one_source_is_dead(run, machine, user, start):
    machine.user, machine.tools, machine.failing = user, {"apt-get", "sudo"}, ("apt-get update",)
    line = commands_of(machine, run.install_system_packages, MISSING)[-1]
    assert line.startswith(start) and line.endswith(APT_INSTALL)


@pytest.mark.parametrize(
    ("tools", "advice"),
    [
        ({"apt-get"}, f"sudo apt-get update && sudo {APT_INSTALL}"),
        ({"dnf"}, "sudo dnf install -y 'libEGL.so.1()(64bit)' 'libxcb-cursor.so.0()(64bit)'"),
        (set(), "lacks libEGL.so.1, libxcb-cursor.so.0"),
    ],
)
def test_a_user_without_the_right_is_given_the_line(run, machine, tools, advice):
    machine.user, machine.tools = 1000, tools
    with pytest.raises(run.SetupError) as refusal:
        run.install_system_packages(MISSING)
    assert advice in str(refusal.value) and machine.commands == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lacks Qt's libraries")
def test_only_libraries_that_do_not_load_are_missing(run):
    assert run.missing_libraries({"libm.so.6": "libc6", "libabsent.so.9": "absent"}) == {"libabsent.so.9": "absent"}


def test_failing_tests_fail_the_command(run, machine, monkeypatch):
    monkeypatch.setattr(run, "loads", lambda library: True)
    assert run.main(["test", "-q"]) == 0
    machine.failing = ("-m pytest",)
    assert run.main(["test", "-q"]) == 1


def test_tests_run_in_parallel_and_in_an_order_that_can_be_repeated(run, machine, monkeypatch, capsys):
    monkeypatch.setattr(run, "loads", lambda library: True)
    line = commands_of(machine, run.test, ["-q"])[-1]
    seed = capsys.readouterr().err.split()[-1]
    assert seed.startswith("--randomly-seed=") and {seed, "--numprocesses=auto", "--dist=loadfile"} <= {*line.split()}
    assert commands_of(machine, run.test, [seed])[-1].count("--randomly-seed") == 1
