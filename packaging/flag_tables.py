"""Writes the manual's tables of options from their declarations: python packaging/flag_tables.py"""

import re
from pathlib import Path

from engine.model.options import TOPICS, Option
from engine.model.study import OPTIONS

PAGE = Path(__file__).parents[1] / "docs" / "command-line.md"
HEADING = "## Options of a study\n"
LEAD = "In the window, an option marked † takes effect without a new run.\n"


def row(option: Option) -> str:
    return f"| `{option.usage}`{'*' * option.repeats}{'' if option.needs_run else ' †'} | {option.description} |"


def with_tables(page: str) -> str:
    """The page with its section on options written anew."""
    lines = [HEADING, LEAD]
    for topic, title in TOPICS.items():
        rows = [row(option) for option in OPTIONS.values() if option.topic == topic]
        lines += [f"### {title}\n", "| Flag | Meaning |", "|---|---|", *rows, ""]
    return re.sub(rf"(?ms)^{HEADING}.*?(?=^## )", lambda _: "\n".join([*lines, ""]), page)


if __name__ == "__main__":
    PAGE.write_text(with_tables(PAGE.read_text(encoding="utf-8")), encoding="utf-8", newline="\n")
