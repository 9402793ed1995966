"""Running a command, and turning its end into an exit code."""

import sys
from io import TextIOWrapper

from app.cli.arguments import build_parser
from engine.model.messages import InputError


def run_command(words: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # an old Windows console has no “≥”
    flags = build_parser().parse_args(words)
    from app.cli import commands
    from app.cli.console import silence

    try:
        {"inspect": commands.inspect, "analyse": commands.analyse, "apply": commands.apply}[flags.command](flags)
        sys.stdout.flush()
    except InputError as error:
        print(f"triwise: {error}{f' ({error.flag} sets this.)' if error.flag else ''}", file=sys.stderr)
        return 2
    except MemoryError:
        print(
            "triwise: There is not enough memory. Close other programs, or use fewer rows or columns.", file=sys.stderr
        )
        return 1
    except BrokenPipeError:  # every file is written before anything is printed
        silence(sys.stdout)
    except KeyboardInterrupt:
        return 130
    return 0
