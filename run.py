#!/usr/bin/env python3
"""Set Triwise up in .venv, with nothing but Python, and run it.

python run.py              open the window
python run.py WORDS...     the same as `triwise WORDS...`
python run.py test [...]   run the tests, in parallel and in random order; further words go to pytest
python run.py build        build the standalone program and its archive, in dist/
python run.py setup        install all that the above and the linters need, and stop
"""

import sys

if sys.version_info < (3, 11):  # noqa: UP036 (this file is the first thing that an old Python meets)
    sys.exit(f"Triwise needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")

import ctypes
import hashlib
import importlib.util
import os
import platform
import random
import runpy
import shlex
import shutil
import subprocess
import sysconfig
import tarfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
PYTHON_NAME = f"python{sys.version_info.major}.{sys.version_info.minor}"

# What `readelf -d` lists for Qt's libraries, with Debian's package for each: first for drawing without a screen...
DRAWING_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libX11.so.6": "libx11-6",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libfreetype.so.6": "libfreetype6",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libgthread-2.0.so.0": "libglib2.0-0",
    "libxkbcommon.so.0": "libxkbcommon0",
    "libzstd.so.1": "libzstd1",
}
# ...and then for the xcb plugin, which makes a real window.
WINDOW_LIBRARIES = DRAWING_LIBRARIES | {
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-render.so.0": "libxcb-render0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-shm.so.0": "libxcb-shm0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-util.so.1": "libxcb-util1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libxcb.so.1": "libxcb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}


class SetupError(Exception):
    """What stopped the set-up, and what the user can do about it."""


def say(news: str) -> None:
    print(news, file=sys.stderr, flush=True)


def step(*command: str | Path) -> bool:
    """Set-up prints to standard error, which keeps standard output clean for `--json`."""
    return subprocess.call(command, stdin=subprocess.DEVNULL, stdout=sys.stderr) == 0


def works(*command: str | Path) -> bool:
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0
    except OSError:
        return False


# The system's packages


def loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def install_commands(missing: dict[str, str]) -> list[list[str]]:
    """`missing` gives Debian's package for each file. RPM systems find a library's package by themselves."""
    if shutil.which("apt-get"):
        packages = sorted(set(missing.values()))
        return [["apt-get", "update"], ["apt-get", "install", "-y", "--no-install-recommends", *packages]]
    provided = [f"{name}()(64bit)" if ".so." in name else package for name, package in missing.items()]
    return [[manager, "install", "-y", *provided] for manager in ("dnf", "zypper") if shutil.which(manager)][:1]


def install_system_packages(missing: dict[str, str]) -> None:
    if not missing:
        return
    lack = f"This computer lacks {', '.join(missing)}."
    commands = install_commands(missing)
    if not commands:
        raise SetupError(f"{lack} Install them with your package manager, then try again.")
    root = os.geteuid() == 0
    if root or works("sudo", "-n", "true"):
        say(f"{lack} Installing them.")
        prefix = [*([] if root else ["sudo", "-n"]), "env", "DEBIAN_FRONTEND=noninteractive"]
        # One dead source fails `apt-get update` without harming the install, so only the last command counts.
        done = [step(*prefix, *command) for command in commands]
        if done[-1]:
            return
    line = " && ".join(shlex.join(command if root else ["sudo", *command]) for command in commands)
    raise SetupError(f"{lack} Run this line, then try again:\n\n    {line}\n")


def missing_libraries(libraries: dict[str, str]) -> dict[str, str]:
    return {name: package for name, package in libraries.items() if sys.platform == "linux" and not loads(name)}


def missing_for_build() -> dict[str, str]:
    """PyInstaller copies Qt's system libraries into the program, and Python as a shared library."""
    missing = missing_libraries(WINDOW_LIBRARIES)
    if sys.platform == "linux":
        if not shutil.which("objdump"):
            missing["objdump"] = "binutils"
        library = Path(sysconfig.get_config_var("LIBDIR"), f"lib{PYTHON_NAME}.so.1.0")
        if sys.base_prefix == "/usr" and not library.exists() and not loads(library.name):
            missing[library.name] = f"lib{PYTHON_NAME}"
    return missing


# The environment


def make_environment() -> None:
    if sys.platform == "linux" and not importlib.util.find_spec("ensurepip"):
        install_system_packages({"Python's venv": f"{PYTHON_NAME}-venv"})
    say(f"Making {ENVIRONMENT}")
    # The Python that runs this may be the one inside the environment that is about to be cleared.
    if not step(getattr(sys, "_base_executable", sys.executable), "-m", "venv", "--clear", ENVIRONMENT):
        raise SetupError(f"{ENVIRONMENT} could not be made. Check that you may write to {ROOT}.")


def fingerprint() -> str:
    """Changes whenever an installed environment may have stopped being right."""
    files = (ROOT / "pyproject.toml", ROOT / "constraints.txt", ENVIRONMENT / "pyvenv.cfg")
    return hashlib.sha256(os.fsencode(ROOT) + b"".join(file.read_bytes() for file in files)).hexdigest()


def is_installed(part: str) -> bool:
    try:
        return (ENVIRONMENT / f"installed-{part}").read_text() == fingerprint()
    except OSError:
        return False


def install(*extras: str) -> None:
    """Bring .venv up to date with the program and these extras of pyproject.toml."""
    parts = ("program", *extras)
    if all(map(is_installed, parts)) and works(PYTHON, "-I", "-c", ""):
        return
    usable = "import sys, pip._internal.cli.main; assert sys.prefix != sys.base_prefix and sys.version_info >= (3, 11)"
    if not works(PYTHON, "-I", "-c", usable):
        make_environment()
    say("Installing Triwise's libraries. The first time takes a few minutes.")
    pip = [str(PYTHON), "-I", "-m", "pip", "install", "--disable-pip-version-check", "--prefer-binary"]
    unfinished = ENVIRONMENT / "unfinished"
    if unfinished.exists():  # pip takes a package that it was stopped in the middle of for a whole one
        pip.append("--ignore-installed")
    unfinished.touch()
    project = f".[{','.join(extras)}]" if extras else "."
    if subprocess.call([*pip, "-c", "constraints.txt", "-e", project], cwd=ROOT, stdout=sys.stderr):
        raise SetupError("The libraries could not be installed; pip's reason is above. The next try carries on.")
    unfinished.unlink()
    for part in parts:
        (ENVIRONMENT / f"installed-{part}").write_text(fingerprint())


# The commands


def triwise(words: list[str]) -> int:
    install()
    if len(words) > 1 or (words and words[0].startswith("-")):
        try:
            install_system_packages(missing_libraries(DRAWING_LIBRARIES))
        except SetupError as error:
            say(f"Commands will work, but cannot write a PDF. {error}")
    else:
        install_system_packages(missing_libraries(WINDOW_LIBRARIES))
    # -P, because the user's folder may hold an `app` or an `engine` of its own.
    command = [str(PYTHON), "-P", "-m", "app", *words]
    if sys.platform != "win32":
        os.execv(PYTHON, command)  # so that signals reach the program itself
    return subprocess.call(command)


def test(words: list[str]) -> int:
    install("test")
    install_system_packages(missing_libraries(DRAWING_LIBRARIES))
    # pytest prints the seed of the order only when it is not quiet, so it is chosen here.
    seed = f"--randomly-seed={random.randrange(2**32)}"
    if not any(word.startswith(("--randomly-seed", "no:randomly")) for word in words):
        say(f"To repeat this order of tests, add {seed}")
        words = [seed, *words]
    # A file's tests stay in one process, where they share its cached analyses.
    parallel = ["--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile"]
    return subprocess.call([PYTHON, "-m", "pytest", *parallel, *words], cwd=ROOT)


def build(words: list[str]) -> int:
    install("build")
    install_system_packages(missing_for_build())
    spec = ROOT / "packaging" / "triwise.spec"
    if status := subprocess.call([PYTHON, "-m", "PyInstaller", "--noconfirm", "--clean", *words, spec], cwd=ROOT):
        return status
    program = ROOT / "dist" / ("Triwise.app" if sys.platform == "darwin" else "triwise")
    print(f"The program is in {program}\nIts archive is {archive(program)}")
    return 0


def archive(program: Path) -> str:
    version = runpy.run_path(str(ROOT / "engine" / "model" / "version.py"))["VERSION"]
    system = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)
    name = str(program.with_name(f"triwise-{version}-{system}-{platform.machine().lower()}"))
    if system == "windows":  # Python's zip files lose links, which only Windows is sure to do without
        return shutil.make_archive(name, "zip", program.parent, program.name)
    with tarfile.open(f"{name}.tar.gz", "w:gz", compresslevel=6) as packed:
        packed.add(program, program.name)
    return f"{name}.tar.gz"


def setup(words: list[str]) -> int:
    install("test", "lint", "build")
    install_system_packages(missing_for_build())
    return 0


def main(words: list[str]) -> int:
    if words in (["-h"], ["--help"]):
        print(__doc__)
        return 0
    command = {"test": test, "build": build, "setup": setup}.get(words[0]) if words else None
    try:
        return command(words[1:]) if command else triwise(words)
    except (SetupError, OSError) as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
