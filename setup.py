"""The one build step that pyproject.toml cannot state: a wheel carries docs/ as resources/manual."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithManual(build_py):
    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            manual = Path(self.build_lib, "resources", "manual")
            shutil.rmtree(manual, ignore_errors=True)  # build/ outlives a page that has been removed
            shutil.copytree("docs", manual)


setup(cmdclass={"build_py": BuildWithManual})
