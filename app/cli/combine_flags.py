"""The flags of `triwise combine`. Scripts rely on every name here, so none may change."""

from argparse import ArgumentParser
from pathlib import Path
from typing import get_args

from engine.model.recipe import Absent, Take, Ties, TimeFormat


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
    add("--diagnoses-if", action="append", metavar="CONDITION", help="only these rows count")
    add("--no-diagnosis", choices=get_args(Absent), help="the outcome of an id that is not coded, or only suspected")

    add = parser.add_argument_group("the recipe and the table").add_argument
    add("--recipe", type=Path, metavar="FILE", help="take every choice from this project or protocol")
    add("--out", type=Path, metavar="FILE", help="write the table as CSV; without it, only report")
