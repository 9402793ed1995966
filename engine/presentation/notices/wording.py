"""How a notice's sentences are written down and filled in."""

from collections.abc import Callable
from string import Formatter
from typing import Any

from engine.reading.notes import counted, quoted

Fields = dict[str, Any]  # a notice's values, with its column, count and cells
Sentence = str | Callable[[Fields], str]
Wording = dict[str, Sentence | tuple[Sentence, Sentence]]  # by code: the summary, or that and a detail for the screen


class _Template(Formatter):
    """Beyond `str.format`, `{count:row}` gives "3 rows", and a tuple gives its first texts in quotation marks."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, tuple):
            return quoted(value)
        return counted(value, format_spec) if format_spec[:2].isalpha() else format(value, format_spec)


def filled(sentence: Sentence, fields: Fields) -> str:
    """A notice's sentence, be it a template or a function, with these fields put in."""
    return _Template().vformat(sentence, (), fields) if isinstance(sentence, str) else sentence(fields)
