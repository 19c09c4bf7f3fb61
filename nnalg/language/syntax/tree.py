"""The syntax tree, and how the grammar's rules build it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from lark import Token, Tree

STATEMENTS = ("binding", "definition", "print", "check")

_SPELLINGS = {
    **{"•": "@", "⊕": "+", "⊟": "|", "▷": "*", "^": "**", "\N{MINUS SIGN}": "-"},
    **{"≤": "<=", "≥": ">=", "≠": "!=", "ε": "eps", "ϵ": "eps", "π": "pi"},
}


@dataclass(eq=False, repr=False, slots=True)
class Node:
    """One construct. `kind` is its rule in the grammar, and `parts` are the constructs in it."""

    kind: str
    #: The name, literal, operator or brackets; a tuple where there are several.
    word: Any
    parts: Sequence["Node"]
    start: int
    end: int
    #: Where an error's caret goes.
    at: int
    #: Whether evaluating it may call the def that it stands in.
    recurs: bool = False

    def walk(self) -> Iterator["Node"]:
        """This node and all below it, each before its parts."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(node.parts))


class Misplaced(Exception):
    """A construct that the grammar lets through, in a place where it means nothing."""


def spelled(word: str) -> str:
    """The plain spelling of a sign or name."""
    return _SPELLINGS.get(word) or str(word)


class TreeBuilder:
    """Lark calls one method for each rule while it parses, so deep trees need no recursion."""

    def __default__(self, rule: str, children: list[Any], meta: Any) -> Any:
        if rule.startswith("_"):  # Lark splices such a rule's children into its parent.
            return Tree(rule, children)
        return _node(str(rule), children)

    def start(self, children: list[Any]) -> list[Node]:
        return [child for child in children if isinstance(child, Node)]

    def name(self, children: list[Any]) -> Node:
        return _leaf("name", spelled(children[0]), children[0])

    def number(self, children: list[Any]) -> Node:
        return _leaf("number", children[0].value, children[0])

    def table(self, children: list[Any]) -> Node:
        return _leaf("table", children[0].value, children[0])

    def string(self, children: list[Any]) -> Node:
        return _leaf("string", children[0][1:-1], children[0])

    def binary(self, children: list[Any], kind: str = "binary") -> Node:
        left, sign, right = children
        return Node(kind, spelled(sign), (left, right), left.start, right.end, sign.start_pos)

    def connective(self, children: list[Any]) -> Node:
        return self.binary(children, "connective")

    def unary(self, children: list[Any]) -> Node:
        return _node("unary", children, spelled(children[0]))

    def comparison(self, children: list[Any]) -> Node:
        signs = children[1::2]
        return _node("comparison", children, tuple(map(spelled, signs)), signs[0].start_pos)

    def items(self, children: list[Any]) -> Node:
        """Its word says whether there is a comma, which tells (a,) from (a)."""
        return _node("items", children, len(children) > 1)

    def parentheses(self, children: list[Any]) -> Node:
        inside = children[1]
        if isinstance(inside, Node) and inside.kind == "generator":
            return inside
        node = self.list(children)
        if len(node.parts) != 1 or inside.word:
            return node
        node.parts[0].start, node.parts[0].end = node.start, node.end
        return node.parts[0]

    def interval(self, children: list[Any]) -> Node:
        return self.list(children)

    def choices(self, children: list[Any]) -> Node:
        return self.list(children)

    def call(self, children: list[Any]) -> Node:
        """A generator that is the only argument gets the function's name as its word."""
        node = _node("call", children, at=children[0].at, keywords=True)
        if [part.kind for part in node.parts] == ["name", "generator"]:
            node.parts[1].word = node.parts[0].word
        return node

    def attribute(self, children: list[Any]) -> Node:
        return _node("attribute", children, children[2].value, children[2].start_pos)

    def index(self, children: list[Any]) -> Node:
        return _node("index", children, at=children[1].start_pos)

    def slice(self, children: list[Any]) -> Node:
        """Its word says whether the first end is written."""
        return _node("slice", children, isinstance(children[2], Node), children[1].start_pos)

    def keyword(self, children: list[Any]) -> Node:
        return _node("keyword", children, spelled(children[0]))

    def loop(self, children: list[Any]) -> Node:
        return _node("loop", children, spelled(children[1]))

    def binding(self, children: list[Any]) -> Node:
        return _node("binding", children, spelled(children[0]))

    def definition(self, children: list[Any]) -> Node:
        return _node("definition", children, spelled(children[1]), children[1].start_pos)

    def check(self, children: list[Any]) -> Node:
        label = children[1][1:-1] if isinstance(children[1], Token) else None
        return _node("check", children, label)

    def variable(self, children: list[Any]) -> Node:
        names = [spelled(c) for c in children if isinstance(c, Token) and c.type == "NAME"]
        return _node("variable", children, tuple(names))

    def list(self, children: Sequence[Any]) -> Node:
        return _node("list", children, children[0] + children[-1])


def _leaf(kind: str, word: str, token: Any) -> Node:
    return Node(kind, word, (), token.start_pos, token.end_pos, token.start_pos)


def _node(
    kind: str,
    children: Sequence[Any],
    word: Any = None,
    at: int | None = None,
    keywords: bool = False,
) -> Node:
    parts: list[Node] = []
    for child in children:
        if isinstance(child, Node):
            parts.extend(child.parts if child.kind == "items" else [child])
    if kind != "items" and not keywords:
        for part in parts:
            if part.kind == "keyword":
                reason = f"{part.word} = ... belongs only in a call. To compare, write ==."
                raise Misplaced(reason, part.at)
    first, last = children[0], children[-1]
    start = first.start if isinstance(first, Node) else first.start_pos
    end = last.end if isinstance(last, Node) else last.end_pos
    return Node(kind, word, parts, start, end, start if at is None else at)
