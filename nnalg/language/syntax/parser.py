"""Text into syntax trees, with a plain diagnosis of each syntax error."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken
from lark.lark import PostLex

from nnalg.language.source import Source, SourceError
from nnalg.language.syntax.tree import Misplaced, Node, TreeBuilder
from nnalg.support import limits
from nnalg.support.collector import collector_paused
from nnalg.support.errors import LimitError, brief, suggestion

_OPENING, _CLOSING = ("LPAR", "LSQB", "LBRACE"), ("RPAR", "RSQB", "RBRACE")
_CLOSER = {"(": ")", "[": "]", "{": "}"}
_VALUES = ("NAME", "NUMBER", "TABLE", "STRING")
_COMMENT_OR_TEXT_OR_BRACKET = re.compile(r"""#.*|"[^"\n]*"|'[^'\n]*'|[][(){}]""")
_ROUGH_TOKEN = re.compile(r"#.*|\[[-+*/^,.\deI\s[\]]*|[\w.]+|\S")


class _Brackets(PostLex):
    """Drops the line breaks inside brackets."""

    always_accept = ("END",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        depth = 0
        for token in stream:
            if token.type in _OPENING:
                depth += 1
                if depth > limits.NESTING:
                    reason = f"Too many open brackets: the limit is {limits.NESTING}."
                    raise Misplaced(LimitError(f"{reason} Name some parts."), token.start_pos)
            elif token.type in _CLOSING:
                depth -= 1
            elif depth and token == "\n":
                continue
            yield token


@cache
def _parser() -> Lark:
    return Lark(
        Path(__file__).with_name("nnx.lark").read_text(encoding="utf-8"),
        parser="lalr",
        postlex=_Brackets(),
        transformer=TreeBuilder(),
        keep_all_tokens=True,
        maybe_placeholders=False,
    )


def statements(source: Source) -> list[Node]:
    if len(source.text) > limits.TOKENS:
        _require_readable_size(source)
    try:
        with collector_paused():
            parsed: Any = _parser().parse(source.text)
    except Misplaced as error:
        raise source.error(*error.args) from None
    except UnexpectedCharacters as error:
        raise source.error(_unexpected_character(error.char), error.pos_in_stream or 0) from None
    except UnexpectedToken as error:
        raise _diagnosis(source, error) from None
    return list(parsed)


def _require_readable_size(source: Source) -> None:
    """Count roughly, which takes a small part of the time that parsing would."""
    with source.blaming(0):
        limits.require(
            source.text.count(","), limits.COMMAS, "commas", "Keep large weights in .npz."
        )
    for past in islice(_ROUGH_TOKEN.finditer(source.text), limits.TOKENS, None):
        reason = f"Too many names, numbers and signs: the limit is {limits.TOKENS:,}. Use a loop."
        raise source.error(LimitError(reason), past.start())


def _unexpected_character(character: str) -> str:
    if character in "\"'":
        return f"This text has no closing {character} on its line."
    if character in "“”„\u2018\u2019":
        return f'{character} is a typographic quote. Write a plain ".'
    if character == "\0":
        return "The text holds a NUL character, so it is not UTF-8. Save it as UTF-8."
    advice = {"!": " For n!, write factorial(n).", "·": " To multiply, write *."}
    advice["\N{MULTIPLICATION SIGN}"] = advice["·"]
    return f"The character {character!r} has no meaning here.{advice.get(character, '')}"


def _diagnosis(source: Source, error: UnexpectedToken) -> SourceError:
    token, text = error.token, source.text
    position = len(text.rstrip()) if token.type == "$END" else token.start_pos
    opened = _innermost_open_bracket(text, position)
    line_start = text.rfind("\n", 0, position) + 1
    before = text[line_start:position].strip()
    wants_value = "NUMBER" in error.expected
    found = "the end of the line" if token.type in ("END", "$END") else brief(token.value, 30)
    if opened is not None:
        bracket, closer = text[opened], _CLOSER[text[opened]]
        if token.type in _CLOSING and token != closer and not wants_value:
            return source.error(f"Expected {closer} to close {bracket}, not {token}.", position)
        begins_statement = not before or (token == "=" and before.isidentifier())
        if token.type == "$END" or (opened < line_start and begins_statement and not wants_value):
            reason = f"This {bracket} is never closed. Add the {closer}, or a missing comma."
            return source.error(reason, opened)
    elif token.type in _CLOSING:
        return source.error(f"This {token} closes nothing.", position)
    return source.error(_reason(token, found, before, set(error.expected)), position)


def _reason(token: Token, found: str, before: str, expected: set[str]) -> str:
    if before in ("import", "from"):
        return "A program has no imports: every name of the library is already there."
    if token == "=" and (update := re.search(r"(\w+)\s*([-+*/@|&])$", before)):
        return f"There is no {update[2]}=. Write {update[1]} = {update[1]} {update[2]} ..."
    if "NUMBER" in expected:
        breaks_line = not before or token.type in ("END", "$END")
        advice = " To go on in another line, put the expression in brackets." * breaks_line
        advice = " A comment starts with #." if not before and token in ("//", "%") else advice
        advice = " An absolute value is written abs(...)." if token == "|" else advice
        return f"Expected a value, not {found}.{advice}"
    if before.startswith("def ") and "=" not in before:
        return f"Did not expect {found}. A definition is written def name(n) = value."
    if "IN" in expected and "TIMES" not in expected:
        return f"Expected in, not {found}. A range is written for x in [0, 1] or for n in 1..5."
    if expected <= {"NAME", "END"}:
        return f"Expected a name, not {found}."
    if token == "=":
        return "Only a name can be given a value. Write == to compare, or def f(n) = ... to define."
    if token.type in _VALUES:
        if before.isidentifier() and (near := suggestion(before, ["check", "def", "print"])):
            return f"No statement starts with {before}.{near}"
        if token == "i" and before[-1:].isdigit():
            return "An imaginary number is written 2j or 2*I."
        return f"Expected an operator or a comma before {found}. A product needs its *."
    if token == "for":
        return "A for belongs in a check, in [...] or in a call such as sum(...)."
    if token == ",":
        return "Did not expect a comma. A list needs brackets, and a decimal needs a point."
    if "ELSE" in expected and token.type in ("END", "$END"):
        return "Expected else. A choice is written a if condition else b."
    return f"Did not expect {found} here."


def _innermost_open_bracket(text: str, end: int) -> int | None:
    opened: list[int] = []
    for match in _COMMENT_OR_TEXT_OR_BRACKET.finditer(text, 0, end):
        if match[0] in _CLOSER:
            opened.append(match.start())
        elif match[0] in _CLOSER.values() and opened:
            opened.pop()
    return opened[-1] if opened else None
