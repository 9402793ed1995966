"""From the text of a formula or a condition to its tree, checked against the columns."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from engine.model.messages import InputError
from engine.model.table import Measure, matching, number_text, suggest

# Parsing. Nothing in the text is ever executed.

LONGEST = 2000
DEEPEST = 200  # operations within one another, which every reader of the tree follows by recursion
COMPARISONS = ("<", "<=", "=", "<>", ">=", ">")

_TOKEN = re.compile(
    r"\[(?P<quoted>(?:[^\[\]]|\[[^\[\]]*\])+)\]"
    r'|"(?P<text>(?:[^"]|"")*)"|[“„](?P<curly>[^“”]*)[”“]'
    r"|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
    r"|(?P<word>[^\W\d]\w*)"
    r"|(?P<sign><=|>=|<>|!=|==|\*\*|\S)"
)
_SPELLINGS = {"×": "*", "÷": "/", "−": "-", "**": "^", "≤": "<=", "≥": ">=", "≠": "<>", "!=": "<>", "==": "=", ";": ","}


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Text:
    value: str
    span: tuple[int, int] = field(default=(0, 0), compare=False)


@dataclass(frozen=True)
class Name:
    column: str
    span: tuple[int, int] = (0, 0)  # where it stands in the text


@dataclass(frozen=True)
class Call:
    """A function, or an operator: + - * / ^, a comparison, and, or, not. A minus with one argument negates."""

    function: str
    arguments: tuple["Node", ...]


@dataclass(frozen=True)
class OneOf:
    """A category compared with a value, once that is resolved into the levels for which it is true."""

    column: str
    levels: tuple[str, ...]


Node = Number | Text | Name | Call | OneOf


def parse(text: str) -> Node:
    """The tree of a typed formula or condition. A fault is an InputError, worded to follow the text's name."""
    if len(text) > LONGEST:
        raise InputError(f"it is longer than {LONGEST:,} characters.")
    try:
        node = _Parser(text).whole()
    except RecursionError:
        raise InputError("it has too many brackets within brackets.") from None
    level = [node]
    for _ in range(DEEPEST + 1):
        level = [argument for call in level if isinstance(call, Call) for argument in call.arguments]
    if level:
        raise InputError(f"it has more than {DEEPEST} operations in a row. Put its terms into a few brackets.")
    return node


def names_in(node: Node) -> Iterator[Name]:
    """Every name in a tree, from left to right."""
    if isinstance(node, Name):
        yield node
    elif isinstance(node, OneOf):
        yield Name(node.column)
    elif isinstance(node, Call):
        for argument in node.arguments:
            yield from names_in(argument)


def name_text(column: str) -> str:
    """A column as it is typed."""
    is_plain = re.fullmatch(r"[^\W\d]\w*", column) and column.lower() not in ("and", "or", "not")
    return column if is_plain else f"[{column}]"


def value_text(level: str) -> str:
    """A category's value as it is typed."""
    return '"{}"'.format(level.replace('"', '""'))


class _Parser:
    """By recursive descent, from the operator that binds least to the one that binds most."""

    def __init__(self, text: str) -> None:
        self._tokens = list(_TOKEN.finditer(text))
        self._at = 0

    def whole(self) -> Node:
        node = self._either()
        if self._at < len(self._tokens):
            raise self._unexpected()
        return node

    def _either(self) -> Node:
        return self._joined("or", lambda: self._joined("and", self._negation))

    def _joined(self, word: str, operand: Callable[[], Node]) -> Node:
        parts = [operand()]
        while self._take(word):
            parts.append(operand())
        return Call(word, tuple(parts)) if len(parts) > 1 else parts[0]

    def _negation(self) -> Node:
        return Call("not", (self._negation(),)) if self._take("not") else self._comparison()

    def _comparison(self) -> Node:
        """`3 <= x < 5` means what it does on paper."""
        left, links = self._sum(), []
        while sign := self._take(*COMPARISONS):
            right = self._sum()
            links.append(Call(sign, (left, right)))
            left = right
        return Call("and", tuple(links)) if len(links) > 1 else links[0] if links else left

    def _sum(self) -> Node:
        return self._chain(("+", "-"), lambda: self._chain(("*", "/"), self._signed))

    def _chain(self, signs: tuple[str, ...], operand: Callable[[], Node]) -> Node:
        node = operand()
        while sign := self._take(*signs):
            node = Call(sign, (node, operand()))
        return node

    def _signed(self) -> Node:
        if sign := self._take("+", "-"):
            return Call("-", (self._signed(),)) if sign == "-" else self._signed()
        base = self._operand()
        return Call("^", (base, self._signed())) if self._take("^") else base

    def _operand(self) -> Node:
        if self._take("("):
            return self._closed(self._either())
        if self._at == len(self._tokens) or self._tokens[self._at]["sign"]:
            raise self._unexpected()
        token = self._tokens[self._at]
        self._at += 1
        if token["number"]:
            return Number(float(token[0]))
        if token["word"] and self._take("("):
            arguments = [self._either()]
            while self._take(","):
                arguments.append(self._either())
            return self._closed(Call(token[0].lower(), tuple(arguments)))
        if name := token["word"] or token["quoted"]:
            return Name(name, token.span())
        return Text(token["curly"] if token["text"] is None else token["text"].replace('""', '"'), token.span())

    def _closed(self, node: Node) -> Node:
        if not self._take(")"):
            raise self._unexpected()
        return node

    def _take(self, *wanted: str) -> str:
        """The next sign or word, if it is one of these."""
        token = self._tokens[self._at][0].lower() if self._at < len(self._tokens) else ""
        if (token := _SPELLINGS.get(token, token)) not in wanted:
            return ""
        self._at += 1
        return token

    def _unexpected(self) -> InputError:
        if self._at == len(self._tokens):
            return InputError("it is not complete. Check its signs and brackets.")
        return InputError(
            f"“{self._tokens[self._at][0]}” cannot stand where it does. A name with spaces or symbols goes in "
            '[square brackets], a category\'s value in "double quotes", and decimals after a point.'
        )


# Checking a tree against the columns, and giving it their own names and levels.

COMPARE = dict(
    zip(COMPARISONS, (operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt), strict=True)
)
_MIRRORED = dict(zip(COMPARISONS, (">", ">=", "=", "<>", "<=", "<"), strict=True))
_MANY = LONGEST
_ARGUMENTS = {  # the fewest and the most
    **dict.fromkeys(("sqrt", "log", "exp", "abs", "not"), (1, 1)),
    **dict.fromkeys(("min", "max"), (2, _MANY)),
    **dict.fromkeys(("and", "or"), (1, _MANY)),
    **dict.fromkeys(("+", "*", "/", "^", *COMPARISONS), (2, 2)),
    "-": (1, 2),
    "if": (3, 3),
}


def written_out(text: str, measures: Mapping[str, Measure]) -> str:
    """With each derived test replaced by its formula, so that it reads real columns alone."""
    text = text.strip().removeprefix("=").strip()
    for name in sorted(set(names_in(parse(text))), key=lambda name: name.span, reverse=True):
        known = matching(name.column, measures)
        if known and (inner := measures[known].formula):
            text = f"{text[: name.span[0]]}({inner}){text[name.span[1] :]}"
    return text


def resolved(text: str, measures: Mapping[str, Measure]) -> Node:
    """The tree of a text that is written out. It holds no Text, and each Name in it is a column of numbers."""
    try:
        node = _resolved(parse(text), measures)
    except RecursionError:
        raise InputError("it has too many parts. Split it into derived tests.") from None
    if not inputs_of(node):
        raise InputError("it must read at least one column.")
    return node


def inputs_of(node: Node) -> tuple[str, ...]:
    """The columns that a tree reads, each once, from left to right."""
    return tuple(dict.fromkeys(name.column for name in names_in(node)))


def is_condition(node: Node) -> bool:
    """Whether it is true or false, and not a number."""
    if isinstance(node, Call) and node.function == "if":
        return all(map(is_condition, node.arguments[1:]))
    return isinstance(node, OneOf) or (isinstance(node, Call) and node.function in ("and", "or", "not", *COMPARISONS))


def require_condition(node: Node) -> None:
    """Refuse a tree that gives a number, and not true or false."""
    if not is_condition(node):
        what = inputs_of(node)[0] if inputs_of(node) else "a number"
        raise InputError(f"“{what}” on its own is neither true nor false. Compare it with something, as in “> 0”.")


def _resolved(node: Node, measures: Mapping[str, Measure]) -> Node:
    match node:
        case Text(value):
            raise InputError(f"“{value}” is a category's value, so it can only be compared with that category.")
        case Name(column):
            measure = _measure(column, measures)
            if measure.kind not in ("number", "empty"):
                example = f' Compare it with a value, as in = "{measure.levels[0]}".' if measure.levels else ""
                raise InputError(f"“{measure.name}” does not hold numbers.{example}")
            return Name(measure.name)
        case Call(sign, (left, right)) if sign in COMPARISONS and (found := _one_of(sign, left, right, measures)):
            return found
        case Call(function, arguments):
            _check_call(function, len(arguments))
            arguments = tuple(_resolved(argument, measures) for argument in arguments)
            for argument in arguments if function in ("and", "or", "not") else arguments[: function == "if"]:
                require_condition(argument)
            return Call(function, arguments)
    return node


def _check_call(function: str, given: int) -> None:
    if function not in _ARGUMENTS:
        raise InputError(f"there is no function “{function}”. Use {', '.join(filter(str.isalpha, _ARGUMENTS))}.")
    fewest, most = _ARGUMENTS[function]
    if not fewest <= given <= most:
        wanted = f"{fewest} or more values" if most > fewest else f"{fewest} values" if fewest > 1 else "one value"
        raise InputError(f"{function} takes {wanted}.")


def _measure(name: str, measures: Mapping[str, Measure]) -> Measure:
    if (known := matching(name, measures)) is None:
        hint = "A name with spaces or symbols goes in [square brackets]."
        raise InputError(f"there is no column “{name}”. {suggest(name, list(measures))} {hint}")
    return measures[known]


def _one_of(sign: str, left: Node, right: Node, measures: Mapping[str, Measure]) -> OneOf | None:
    """None unless a category is being compared."""
    if isinstance(left, Text | Number):
        sign, left, right = _MIRRORED[sign], right, left
    if not isinstance(left, Name):
        return None
    measure = _measure(left.column, measures)
    if measure.kind not in ("category", "text"):
        if isinstance(right, Text) and measure.kind == "number":
            raise InputError(f"“{measure.name}” holds numbers, so compare it with a number and not “{right.value}”.")
        return None
    if isinstance(right, Name):
        raise InputError(f'a value of “{measure.name}” goes in double quotes, as in "{right.column}".')
    if not isinstance(right, Text | Number):
        return None
    typed = right.value if isinstance(right, Text) else number_text(right.value)
    if (level := matching(typed, measure.levels)) is None:
        raise InputError(f"“{measure.name}” has no value “{typed}”. {suggest(typed, list(measure.levels))}")
    if sign not in ("=", "<>") and not measure.ordered:
        raise InputError(f"the values of “{measure.name}” have no order. Use = or <>, or put them in order first.")
    position = measure.levels.index(level)
    return OneOf(measure.name, tuple(each for at, each in enumerate(measure.levels) if COMPARE[sign](at, position)))
