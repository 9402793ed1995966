"""Paths that Windows can open however long they are."""

import ntpath
import sys
from pathlib import Path

# Windows stops at 260 characters unless an administrator has lifted the limit. This leaves room for a folder's files.
LONGEST_PLAIN = 180


def reachable(path: Path) -> Path:
    """The path in a form that the system can open, however long. Call it where a user's path enters the program."""
    return Path(extended(str(path))) if sys.platform == "win32" else path


def extended(name: str) -> str:
    """A long Windows path in the form that has no limit. Windows takes that as it stands, so it is normalised here."""
    whole = ntpath.abspath(name)
    if len(whole) <= LONGEST_PLAIN or whole.startswith(("\\\\?\\", "\\\\.\\")):
        return name
    return rf"\\?\UNC\{whole[2:]}" if whole.startswith("\\\\") else rf"\\?\{whole}"
