"""The flags of `triwise combine`. Scripts rely on every name here, so none may change."""

from argparse import ArgumentParser
from pathlib import Path
from typing import get_args

from engine.model.recipe import Take


def add_combine_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the results").add_argument
    add("--id", metavar="COLUMN", help="what makes one row, and links the files; required")
    add("--test", metavar="COLUMN", help="the test's name or code; required")
    add("--value", metavar="COLUMN", help="required")
    add("--unit", metavar="COLUMN")
    add("--time", metavar="COLUMN")
    add("--take", action="append", choices=get_args(Take), help="among repeats, the first by default; may repeat")

    add = parser.add_argument_group("visits and time").add_argument
    add("--join", action="append", default=[], type=Path, metavar="FILE", help="has one row an id; may repeat")
    add("--start", metavar="COLUMN", help="only results from this moment")
    add("--within", type=float, metavar="HOURS", help="to so many hours later, both ends included")

    add = parser.add_argument_group("tests and units").add_argument
    add("--test-names", nargs=3, metavar=("FILE", "KEY", "LABEL"), help="a dictionary of test codes")
    add("--keep", action="append", metavar="TEST", help="only these tests; may repeat")
    add("--test-unit", action="append", nargs=2, metavar=("TEST", "UNIT"), help="leave out other units; may repeat")
    add("--factor", action="append", nargs=3, metavar=("TEST", "UNIT", "N"), help="convert this unit; may repeat")

    add = parser.add_argument_group("the outcome").add_argument
    add("--diagnoses", type=Path, metavar="FILE", help="has a row for each diagnosis")
    add("--code", metavar="COLUMN")
    add("--positive-code", action="append", metavar="PREFIX", help="may repeat")

    add = parser.add_argument_group("the recipe and the table").add_argument
    add("--recipe", type=Path, metavar="FILE", help="take every choice from this project or protocol")
    add("--out", type=Path, metavar="FILE", help="write the table as CSV; without it, only report")
