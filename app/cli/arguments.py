"""The commands and their flags. Scripts rely on every name here, so none may change."""

from argparse import ArgumentParser
from pathlib import Path
from typing import NoReturn

from app.cli.combine_flags import add_combine_flags
from engine.learners.registry import CHOICES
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
        own = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.", allow_abbrev=False)
        if name == "apply":
            own.add_argument("protocol", type=Path, help="a protocol file")
        own.add_argument("table", type=Path, help="a CSV, Excel, OpenDocument, SPSS or Stata file")
        own.add_argument("--json", action="store_true", help="print one JSON object and nothing else")
        _reading(own, has_codes=name in ("inspect", "analyse"))
        return own

    command("inspect", "show how a table is read")
    analyse = command("analyse", "build and validate protocols")
    for add_flags in (_question, _method, _clinical, _practice, _other_patients, _output):
        add_flags(analyse)
    add = command("apply", "run a saved protocol on other patients").add_argument
    add(
        "--blank",
        choices=("pending", "unavailable"),
        default="pending",
        help="a blank is a test not done yet (the default), or one that gave no result",
    )
    add("--out", type=Path, metavar="FILE", help="write the decisions as CSV")
    add("--audit", type=Path, metavar="DIR", help="write audit.pdf and audit.csv; it needs no outcomes")
    add("--accept-units", action="store_true", help="go on, though a whole column looks as if in another unit")
    add("--patient-id", metavar="COLUMN", help="the id to copy into the CSV, if not the one that is found")
    add("--join", action="append", default=[], type=Path, metavar="FILE", help="for the protocol's recipe; may repeat")
    add_combine_flags(command("combine", "make a table of patients from an export with a row for each result"))
    return parser


def _reading(parser: ArgumentParser, has_codes: bool) -> None:
    add = parser.add_argument_group("reading the table").add_argument
    add("--sheet", metavar="NAME")
    add("--header-row", type=int, metavar="N", help="as the spreadsheet numbers it")
    add("--encoding", metavar="NAME")
    add("--decimal-mark", choices=(".", ","), metavar="MARK", help='"." or ",", where 1,234 could be either')
    if has_codes:
        pair = ("COLUMN", "VALUE")
        add("--missing-code", action="append", nargs=2, metavar=pair, help="a value that means missing; may repeat")


def _question(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("outcome, costs and tests").add_argument
    add("--outcome", required=True, metavar="COLUMN", help="the true diagnosis")
    add("--positive", required=True, action="append", metavar="VALUE", help="may repeat")
    add("--false-positive", type=float, metavar="N", help="the cost of a false alarm")
    add(
        "--false-negative",
        type=float,
        metavar="N",
        help="the cost of a missed case; with --min-sensitivity both may be left out",
    )
    add("--defer-positive", type=float, metavar="N", help="the cost of referring a positive patient")
    add("--defer-negative", type=float, metavar="N", help="the cost of referring a negative patient")
    add("--true-positive", type=float, default=0.0, metavar="N")
    add("--true-negative", type=float, default=0.0, metavar="N")
    add(
        "--prices",
        type=Path,
        metavar="FILE",
        help="columns test, price and, optionally, group, price_in_group and minutes",
    )
    add("--waiting-cost", type=float, default=0.0, metavar="N", help="the cost of an hour's wait")
    add("--ignore", action="append", default=[], metavar="COLUMN", help="may repeat")
    add("--patient-id", metavar="COLUMN", help="keeps a patient's rows in one fold; found by its name if not given")
    add(
        "--past-blanks",
        choices=("not-ordered", "unavailable"),
        default="not-ordered",
        help="a blank is a test that was not ordered (the default), or a result that could not be had",
    )
    add("--verified-if", default="", metavar="CONDITION", help="only these patients' outcomes are trusted")
    add("--only-if", default="", metavar="CONDITION", help="who the protocol is for")


def _method(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("method").add_argument
    add("--method", choices=CHOICES, default="best")
    add("--no-penalty", action="store_true", help="the layer method without its penalty")
    add("--layer", type=int, metavar="N", help="recommend this layer of the layer method")
    add("--edited", type=Path, metavar="FILE", help="score and print this protocol file, which is not held out")
    add("--folds", type=int, default=5, metavar="N", help="5 by default; 0 fits the named method without validation")
    add("--seed", type=int, default=0, metavar="N")


def _clinical(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("safety floors and clinical rules").add_argument
    for flag in ("--min-sensitivity", "--min-specificity", "--min-npv", "--max-referred"):
        add(flag, type=float, metavar="X", help="from 0 to 1")
    add("--max-test-cost", type=float, metavar="N", help="mean money per patient")
    add("--known", action="append", default=[], metavar="TEST", help="on file already, so free; may repeat")
    add("--first", action="append", default=[], metavar="TEST", help="required before any other; may repeat")
    add("--after", action="append", default=[], nargs=2, metavar=("TEST", "EARLIER"), help="allowed only after another")
    add(
        "--direction",
        action="append",
        default=[],
        nargs=2,
        metavar=("TEST", "WAY"),
        help="higher or lower is worse; either for both ends; may repeat",
    )
    for flag in ("--rule-in-if", "--never-rule-out-if"):
        add(flag, action="append", default=[], metavar="CONDITION", help="a red flag; may repeat")
    add("--no-result", choices=("refer", "neutral"), help="where a result cannot be had; refer if referral has costs")
    add("--max-tests", type=int, metavar="N", help="the most tests that the learned part may read")
    add(
        "--derive",
        action="append",
        default=[],
        nargs=2,
        metavar=("NAME", "FORMULA"),
        help="a test worked out from others",
    )


def _practice(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("current practice, as steps, rules or a column of decisions").add_argument
    step = ("TEST", "OUT_IF", "IN_IF")
    add("--practice-step", action="append", nargs=3, metavar=step, help='as in: TSH "< 4" ">= 10"; either may be ""')
    add(
        "--practice-rule",
        action="append",
        default=[],
        nargs=2,
        metavar=("VERDICT", "CONDITION"),
        help='as in: "rule out" "troponin < 5"; may repeat',
    )
    add(
        "--practice-otherwise", choices=("rule out", "refer", "rule in"), default="rule out", help="after the last step"
    )
    add("--practice-column", metavar="COLUMN")
    add("--practice-rule-in", action="append", default=[], metavar="VALUE", help="of that column; may repeat")
    add("--practice-refer", action="append", default=[], metavar="VALUE", help="of that column; may repeat")
    add(
        "--practice-test",
        action="append",
        default=[],
        metavar="TEST",
        help="paid for where it has a result; may repeat",
    )
    add("--patients-per-year", type=int, metavar="N")


def _other_patients(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("other costs and other patients").add_argument
    add("--what-if", action="store_true", help="refit at other costs and on resamples; about ten times as slow")
    add("--prevalence", type=float, metavar="X", help="reweight to this share of positives")
    add("--subgroup", default="", metavar="COLUMN")
    add("--date-column", default="", metavar="COLUMN", help="also learn on the earlier patients and score the later")
    add("--second", type=Path, metavar="FILE", help="also score the protocol on these patients")


def _output(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--protocol", type=Path, metavar="FILE", help="write the recommended protocol")
    add("--out", type=Path, metavar="DIR", help="write the report, the bedside card and the CSV files")
    for flag in ("--title", "--author", "--currency", "--setting", "--reference-standard"):
        add(flag, default="", metavar="TEXT")
    add("--paper", choices=("A4", "Letter"), default="A4")
    add("--full-appendix", action="store_true", help="also report the detail of the methods that were not chosen")
