"""How an option of a study is declared, once, on the field that holds it.

The stored schema, the command line, the Python keywords, the window's plain forms and the manual's tables all read the
declaration. The field gives the option its stored key, its type and its default. One that lies within `Study.review`
needs no new run, unless it says so.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import MISSING, dataclass, field, fields, is_dataclass, replace
from functools import cache, cached_property
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from engine.model.messages import InputError

Whole = TypeVar("Whole")

TOPICS = {
    "reading": "Reading the table",
    "question": "The outcome and the patients",
    "costs": "Costs",
    "floors": "Safety floors",
    "safety": "Clinical knowledge",
    "tests": "Tests",
    "practice": "Today's practice",
    "checks": "Further checks",
    "method": "Method",
    "layers": "The layer method",
    "report": "The report",
}


@dataclass(frozen=True)
class Declaration:
    usage: str  # the flag and what follows it, as in "--after TEST EARLIER"; "X" marks a share and "FILE" a path
    topic: str  # a key of TOPICS
    help: str
    since: int  # the format in which its key was first stored
    key: str = ""  # under which it is stored, if that is not the field's name
    label: str = ""  # puts it in the plain form of its topic; an option with an editor of its own has none
    unit: str = ""  # shown after the form's field, in place of the help
    choices: Mapping[Any, str] = field(default_factory=dict)  # each value in the form's words
    span: tuple[float, float] | None = None  # the least and the greatest number allowed
    mostly_high: bool = False  # a share for which a typed 0.95% is surely a slip for 95%
    kinds: tuple[str, ...] = ()  # of the columns that the form offers; all if it is empty
    refits: bool = False  # it needs a new run, though it lies within the review
    add: Callable[..., Any] | None = None  # takes the entries and the flag's values, where appending would not do


def option(default: Any, usage: str, topic: str, help: str, **details: Any) -> Any:
    """A dataclass field that is an option. `default` is a value, a factory or MISSING; `Declaration` has the rest."""
    start: dict[str, Any] = {"default_factory" if callable(default) else "default": default}
    return field(**start, metadata={"option": Declaration(usage, topic, help, **details)})


def declarations(kind: type) -> dict[str, Declaration]:
    """The options of a dataclass, by the name of their field."""
    return {part.name: part.metadata["option"] for part in fields(kind) if "option" in part.metadata}


@dataclass(frozen=True, kw_only=True)
class Option(Declaration):
    """A declaration, with its field's place in the whole, its type and its default."""

    path: str  # dotted, such as "review.style.title"
    hint: Any
    default: Any

    @property
    def flag(self) -> str:
        return self.usage.split()[0]

    @property
    def keyword(self) -> str:
        """Its name in Python."""
        return self.flag.removeprefix("--").replace("-", "_")

    @property
    def places(self) -> tuple[str, ...]:
        """What follows the flag; nothing for a switch."""
        return tuple(self.usage.split()[1:])

    @property
    def is_file(self) -> bool:
        return self.places == ("FILE",)

    @property
    def is_share(self) -> bool:
        return self.places == ("X",)

    @property
    def repeats(self) -> bool:
        return get_origin(self.hint) in (tuple, dict) and not self.is_file

    @property
    def needs_run(self) -> bool:
        return self.refits or not self.path.startswith("review.")

    @cached_property
    def types(self) -> tuple[Any, ...]:
        """The type of each value that follows the flag."""
        if self.add or self.is_file:
            return (str,) * len(self.places)
        if get_origin(self.hint) is not tuple:
            return get_args(self.hint) if self.repeats else (self.hint,)
        entry = get_args(self.hint)[0]
        if is_dataclass(entry):
            return tuple(get_type_hints(entry).values())
        return get_args(entry) if get_origin(entry) is tuple else (entry,)

    @property
    def description(self) -> str:
        """The help, then the values that may be typed and the default, each of them in backticks."""
        sentences = [self.help, *["From 0 to 1."] * self.is_share]
        for place, hint in zip(self.places, self.types, strict=False):
            if allowed := self.allowed(hint):
                sentences.append(f"{place} is one of {' '.join(f'`{value}`' for value in allowed)}.")
        if self.places and self.default not in (None, "", (), {}):
            sentences.append(f"The default is `{self.default}`.")
        return " ".join(sentences)

    def allowed(self, hint: Any) -> list[str]:
        """The words that may be typed for a value of this type; none if it is free."""
        literals = get_args(hint) if get_origin(hint) is Literal else ()
        return [choice for choice in self.choices or literals if choice is not None]

    def value_in(self, whole: Any) -> Any:
        return value_at(whole, self.path)

    def given(self, whole: Whole, *values: Any) -> Whole:
        """The study after this flag, with these values as text or in their own types. A repeat adds one entry."""
        if not self.places:  # a switch turns its default round
            return with_value(whole, self.path, self.default != (values[0] if values else True))
        if len(values) != len(self.places):
            raise InputError(f"Give {' and '.join(self.places)} for {self.keyword}.", self.flag)
        typed = [self._typed(value, hint) for value, hint in zip(values, self.types, strict=True)]
        return with_value(whole, self.path, self._added(self.value_in(whole), typed) if self.repeats else typed[0])

    def check(self, whole: Any) -> None:
        """Refuse a number outside the declared span."""
        value = self.value_in(whole)
        if self.span and value is not None and not self.span[0] <= value <= self.span[1]:
            low, high = self.span
            raise InputError(f"“{self.label or self.keyword}” must be from {low:,} to {high:,}.", self.flag)

    def _typed(self, value: Any, hint: Any) -> Any:
        if allowed := self.allowed(hint):
            spelt = {_plain(choice): choice for choice in allowed}
            if _plain(value) not in spelt:
                raise InputError(f"“{value}” is not one of: {', '.join(allowed)}.", self.flag)
            return spelt[_plain(value)]
        try:
            return hint(str(value))
        except ValueError:
            raise InputError(f"“{value}” is not a {'whole ' * (hint is int)}number.", self.flag) from None

    def _added(self, entries: Any, typed: list[Any]) -> Any:
        if self.add:
            return self.add(entries, *typed)
        if get_origin(self.hint) is dict:
            name, value = typed
            if entries.get(name, value) != value:
                raise InputError(f"“{name}” is given both “{entries[name]}” and “{value}”. Give one.", self.flag)
            return entries | {name: value}
        entry = get_args(self.hint)[0]
        if isinstance(entry, type) and is_dataclass(entry):
            return (*(entries or ()), entry(*typed))
        return (*(entries or ()), tuple(typed) if len(typed) > 1 else typed[0])


def with_options(whole: Whole, options: Mapping[str, Option], given: Mapping[str, Any]) -> Whole:
    """The whole with options set by keyword. One that repeats takes a list, and one with several values a tuple."""
    by_keyword = {option.keyword: option for option in options.values()}
    for keyword, value in given.items():
        if (option := by_keyword.get(keyword)) is None:
            raise InputError(f"There is no option “{keyword}”. Choose from: {', '.join(by_keyword)}.")
        for entry in value if option.repeats and isinstance(value, list | tuple) else [value]:
            whole = option.given(whole, *(entry if isinstance(entry, list | tuple) else [entry]))
    return whole


def options_of(kind: type, *parts: str) -> dict[str, Option]:
    """The options of a dataclass and of the parts at these dotted paths, by flag, in the order of TOPICS."""
    found = [each for part in ("", *parts) for each in _options_at(kind, part)]
    return {each.flag: each for each in sorted(found, key=lambda each: list(TOPICS).index(each.topic))}


def value_at(whole: Any, path: str) -> Any:
    """The field at a dotted path; None under a part that is None."""
    for name in path.split("."):
        whole = None if whole is None else getattr(whole, name)
    return whole


def with_value(whole: Any, path: str, value: Any) -> Any:
    """A copy with another value at a dotted path. A part on the way that is None is begun empty."""
    name, _, rest = path.partition(".")
    if rest:
        part = getattr(whole, name)
        value = with_value(_empty(_hint(type(whole), name)) if part is None else part, rest, value)
    return replace(whole, **{name: value})


def _options_at(kind: Any, part: str) -> Iterator[Option]:
    for name in filter(None, part.split(".")):
        kind = _hint(kind, name)
    defaults = {each.name: None if each.default is MISSING else each.default for each in fields(kind)}
    for name, declared in declarations(kind).items():
        path = f"{part}.{name}".lstrip(".")
        yield Option(**vars(declared), path=path, hint=_hint(kind, name), default=defaults[name])


@cache
def _hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)


def _hint(kind: type, name: str) -> Any:
    """A field's type, without its None."""
    hint = _hints(kind)[name]
    is_union = get_origin(hint) in (Union, UnionType)
    return next(part for part in get_args(hint) if part is not NoneType) if is_union else hint


def _empty(kind: Any) -> Any:
    required = (part.name for part in fields(kind) if part.default is MISSING and part.default_factory is MISSING)
    return kind(**{name: _hint(kind, name)() for name in required})


def _plain(word: Any) -> str:
    return str(word).lower().replace("-", " ")
