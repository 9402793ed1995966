"""The commands and their flags. Scripts rely on every name here, so none may change."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn, get_args

from engine.model.options import TOPICS, Option, with_options
from engine.model.recipe import Absent, Take, Ties, TimeFormat
from engine.model.study import OPTIONS, Study
from engine.model.table import ReadOptions
from engine.model.version import VERSION

# The flags of `triwise combine`.


def add_combine_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the results").add_argument
    add("--id", metavar="COLUMN", help="what makes one row, and links the files; required")
    add("--test", metavar="COLUMN", help="the test's name or code; required")
    add("--value", action="append", metavar="COLUMN", help="required; a second holds the results that the first lacks")
    add("--unit", metavar="COLUMN", help="recognised if not named, as are a status, a specimen and a comparator")
    add("--results-if", action="append", metavar="CONDITION", help="only these rows count")
    add("--split-by", action="append", metavar="COLUMN", help="each of its values is a test of its own; may repeat")
    add("--ignore", action="append", metavar="COLUMN", help="it changes no result's or code's meaning; may repeat")
    add("--take", action="append", choices=get_args(Take), help="among repeats, the first by default; may repeat")
    add("--ties", choices=get_args(Ties), help="among differing results at one time")

    add = parser.add_argument_group("visits and time").add_argument
    add("--time", action="append", metavar="COLUMN", help="recognised if not named; twice for a date and a time of day")
    add("--time-format", choices=get_args(TimeFormat), help="the order of a date, or what plain numbers count")
    add("--time-zone", metavar="ZONE", help="of the times that have none, where others do")
    add("--join", action="append", default=[], type=Path, metavar="FILE", help="has one row an id; may repeat")
    add("--start", metavar="COLUMN", help="the moment from which the window counts")
    add("--from", dest="opens", type=float, metavar="HOURS", help="where it opens: 0 by default, negative for before")
    add("--within", metavar="HOURS", help="where it closes, both ends included; or all, for every result")

    add = parser.add_argument_group("tests and units").add_argument
    add("--test-names", nargs=3, metavar=("FILE", "KEY", "LABEL"), help="a dictionary of test codes")
    add("--keep", action="append", metavar="TEST", help="only these tests; may repeat")
    add("--test-unit", action="append", nargs=2, metavar=("TEST", "UNIT"), help="leave out other units; may repeat")
    add("--factor", action="append", nargs=3, metavar=("TEST", "UNIT", "N"), help="convert this unit; may repeat")

    add = parser.add_argument_group("the outcome").add_argument
    add("--diagnoses", type=Path, metavar="FILE", help="has a row for each diagnosis, or for each id")
    add("--code", action="append", metavar="COLUMN", help="may repeat")
    add("--positive-code", action="append", metavar="CODE", help="its start, or a range such as I20-I25; may repeat")
    add(
        "--diagnosis",
        action="append",
        nargs=2,
        metavar=("NAME", "CODE"),
        help="a code of one of several diagnoses; may repeat",
    )
    add("--diagnoses-if", action="append", metavar="CONDITION", help="only these rows count")
    add("--no-diagnosis", choices=get_args(Absent), help="the outcome of an id that is not coded, or only suspected")

    add = parser.add_argument_group("the recipe and the table").add_argument
    add("--recipe", type=Path, metavar="FILE", help="take every choice from this project or protocol")
    add("--out", type=Path, metavar="FILE", help="write the table as CSV; without it, only report")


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
    """The flags' choices of how to read a table."""
    return with_options(Study(), OPTIONS, given_options(flags, "reading")).reading


def _offers(command: str, option: Option) -> bool:
    if option.flag == "--missing-code":  # new patients are read by the protocol's own codes
        return command in ("inspect", "analyse")
    return command == "analyse" or option.topic == "reading"
