"""Fonts, icons and examples that ship with the program."""

from pathlib import Path

FOLDER = Path(__file__).parent
# A wheel and the standalone build carry the manual among the resources; a checkout has it in docs/.
MANUAL = FOLDER / "manual" if (FOLDER / "manual").is_dir() else FOLDER.parent / "docs"
