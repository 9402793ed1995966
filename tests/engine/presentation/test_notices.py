import re
from pathlib import Path

import engine
from engine.model.messages import Notice
from engine.presentation.notices import WORDING, message, summary

MADE = re.compile(r'(?:Notice\(|rows_notice\(|notes\.add\(|\.note\(notes, )\s*"(\w+)"')


def test_every_code_that_is_made_has_its_words():
    sources = (path.read_text(encoding="utf-8") for path in Path(engine.__file__).parent.rglob("*.py"))
    made = {code for text in sources for code in MADE.findall(text)}
    assert len(made) > 30 and not made - set(WORDING)


def test_only_the_message_quotes_cells():
    notice = Notice("stray_text", "warning", {"kind": "number"}, "{crp}", 1, (7,), ("Mr Ash",), "other.csv")
    assert summary(notice) == "other.csv: “{crp}”: 1 cell with text in place of a number, read as missing."
    assert message(notice) == f"{summary(notice)} Row 7: “Mr Ash”."
