"""The commands and their flags. Scripts rely on every name here, so none may change."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn

from app.cli.combine_flags import add_combine_flags
from engine.model.options import TOPICS, Option, with_options
from engine.model.study import OPTIONS, Study
from engine.model.table import ReadOptions
from engine.model.version import VERSION

COMMANDS = ("inspect", "analyse", "apply", "combine")


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See {self.prog} --help.\n")


def build_parser() -> ArgumentParser:
    parser = Parser(
        prog="triwise",
        description="Which tests to order, in what order, and when to stop. "
        "Without a command, or with just a table or a project, it opens the window.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"Triwise {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.", allow_abbrev=False)
        if name == "apply":
            sub.add_argument("protocol", type=Path, help="a protocol file")
        sub.add_argument("table", type=Path, help="a CSV, Excel, OpenDocument, SPSS or Stata file")
        sub.add_argument("--json", action="store_true", help="print one JSON object and nothing else")
        add_options(sub, (option for option in OPTIONS.values() if _offers(name, option)))
        return sub

    command("inspect", "show how a table is read")
    add = command("analyse", "build and validate protocols").add_argument
    add("--what-if", action="store_true", help="refit at other costs and on resamples; about ten times as slow")
    add("--protocol", type=Path, metavar="FILE", help="write the recommended protocol")
    add("--out", type=Path, metavar="DIR", help="write the report, the bedside card and the CSV files")
    add(
        "--patient-lists",
        type=Path,
        metavar="DIR",
        help="write patients.csv and missed_cases.csv, which hold patient data",
    )
    add("--accept-alarms", action="store_true", help="write the hand-over, though the protocol has an alarm")
    add = command("apply", "run a saved protocol on other patients").add_argument
    add(
        "--blank",
        choices=("pending", "unavailable"),
        default="pending",
        help="a blank is a test not done yet (the default), or one that gave no result",
    )
    add("--out", type=Path, metavar="FILE", help="write the decisions as CSV")
    add("--audit", type=Path, metavar="DIR", help="write audit.pdf and audit.csv; it needs no outcomes")
    add("--accept-alarms", action="store_true", help="run a protocol that has an alarm, though nobody has approved it")
    add("--accept-units", action="store_true", help="go on, though a whole column looks as if in another unit")
    add("--patient-id", metavar="COLUMN", help="the patients' id, if not the one that is found")
    add("--date-column", metavar="COLUMN", help='the date for the audit\'s months, if not the one found; "" for none')
    add("--practice-column", metavar="COLUMN", help="what the ward did, for the audit")
    for verdict, meaning in (("rule-in", "ruled in"), ("refer", "referred"), ("rule-out", "ruled out")):
        text = f"a value of that column that means {meaning}; may repeat"
        add(f"--practice-{verdict}", action="append", default=[], metavar="VALUE", help=text)
    add("--join", action="append", default=[], type=Path, metavar="FILE", help="for the protocol's recipe; may repeat")
    add_combine_flags(command("combine", "make a table of patients from an export with a row for each result"))
    return parser


def add_options(parser: ArgumentParser, options: Iterable[Option]) -> None:
    """Give the parser a flag for each declared option, grouped by topic. One that is not given leaves no trace."""
    groups = {topic: parser.add_argument_group(title) for topic, title in TOPICS.items()}
    for option in options:
        shape: dict[str, Any] = {"action": "store_true"}
        if option.places:
            shape = {"action": "append" if option.repeats else "store", "type": Path if option.is_file else str}
            several = {"nargs": len(option.places), "metavar": option.places}
            shape |= several if len(option.places) > 1 else {"metavar": option.places[0]}
        text = option.description.replace("`", "").replace("%", "%%") + " May repeat." * option.repeats
        groups[option.topic].add_argument(option.flag, default=SUPPRESS, help=text, **shape)


def given_options(flags: Namespace, *topics: str) -> dict[str, Any]:
    """The options on the command line, or those of some topics, under their Python keywords."""
    keywords = (option.keyword for option in OPTIONS.values() if option.topic in (topics or TOPICS))
    return {keyword: getattr(flags, keyword) for keyword in keywords if keyword in flags}


def read_options(flags: Namespace) -> ReadOptions:
    return with_options(Study(), OPTIONS, given_options(flags, "reading")).reading


def _offers(command: str, option: Option) -> bool:
    if option.flag == "--missing-code":  # new patients are read by the protocol's own codes
        return command in ("inspect", "analyse")
    return command == "analyse" or option.topic == "reading"
