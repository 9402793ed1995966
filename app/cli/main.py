"""Running a command, and turning its end into an exit code."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from app.cli.arguments import build_parser
from app.cli.console import prepare_streams, tell, tell_questions
from app.state.paths import reachable
from engine.model.messages import InputError, OpenQuestions


def run_command(words: list[str]) -> int:
    """Run the command in these words, and give its exit code. Bad input becomes a message, never a traceback."""
    prepare_streams()
    flags = Namespace(**{name: _reachable(value) for name, value in vars(build_parser().parse_args(words)).items()})
    from app.cli.combine import run_combine
    from app.cli.commands import analyse, apply, inspect

    try:
        {"inspect": inspect, "analyse": analyse, "apply": apply, "combine": run_combine}[flags.command](flags)
    except OpenQuestions as error:
        tell_questions(error.questions)
        return 2
    except InputError as error:
        tell(f"triwise: {error}{f' ({error.flag} sets this.)' if error.flag else ''}")
        return 2
    except OSError as error:
        if error.filename is None:
            raise
        tell(f"triwise: {error.filename} cannot be reached: {error.strerror}. Check the name, or choose another place.")
        return 2
    except MemoryError:
        tell("triwise: There is not enough memory. Close other programs, or use fewer rows or columns.")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _reachable(value: Any) -> Any:
    if isinstance(value, list):
        return [_reachable(each) for each in value]
    return reachable(value) if isinstance(value, Path) else value
