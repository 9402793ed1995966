"""From the text of a formula or a condition to its tree. Nothing in it is ever executed."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from engine.model.messages import InputError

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
    """From left to right."""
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
        return Text(token["curly"] if token["text"] is None else token["text"].replace('""', '"'))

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
