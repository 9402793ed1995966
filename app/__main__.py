"""Picks the window or a command. Neither is imported before it is needed."""

import sys
from pathlib import Path

from app.cli.arguments import COMMANDS
from app.state.paths import reachable


def main() -> int:
    """Run the command that the arguments name, or else open the window, and give the exit code."""
    words = sys.argv[1:]
    if len(words) > 1 or (words and (words[0] in COMMANDS or words[0].startswith("-"))):
        from app.cli.main import run_command

        return run_command(words)
    from app.window.start import run_window

    return run_window(reachable(Path(words[0])) if words else None)


if __name__ == "__main__":
    sys.exit(main())
