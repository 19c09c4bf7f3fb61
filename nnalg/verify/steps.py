"""Sentences with formulas in them, which read as plain text and as LaTeX."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import sympy as sp
from sympy.printing.precedence import PRECEDENCE

from nnalg.algebra.network import Network
from nnalg.passes.text.latex import _Printer, escaped, network_latex
from nnalg.scalars.unevaluated import LARGEST_TREE, formula_text, tree_size

_LONGEST_FORMULA, _MOST_JOINED = 400, 8
_LARGEST_NUMBER = 10**100
_SIGNS = re.compile(r"[#$%&_{}\\^~<>|]+")


class AsWritten(NamedTuple):
    """A formula whose text keeps sympy's `Eq(a, b)` and `&`, as the user typed them."""

    formula: sp.Basic


class Step(str):
    """A sentence that keeps its words apart from its formulas and networks."""

    pieces: tuple[Any, ...]

    def __new__(cls, *pieces: Any) -> "Step":
        flat = tuple(inner for piece in pieces for inner in _pieces(piece))
        sentence = super().__new__(cls, "".join(map(_text, flat)))
        sentence.pieces = flat
        return sentence

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the text, since sympy would simplify the formulas as it rebuilds them."""
        return str, (str(self),)


def step(template: str, *values: Any) -> Step:
    """The template with a value for each `{}`: a formula, a network, a number or more words."""
    first, *others = template.split("{}")
    return Step(first, *(piece for pair in zip(values, others, strict=True) for piece in pair))


def listing(values: Iterable[Any], separator: str = ", ") -> Step:
    return Step(*[piece for value in values for piece in (separator, value)][1:])


def rendered(sentence: str, words: Callable[[str], str], formula: Callable[[str], str]) -> str:
    """The sentence with `words` applied to its plain text, and `formula` to each one's LaTeX."""
    return "".join(
        words(piece) if isinstance(piece, str) else formula(_latex(piece))
        for piece in _pieces(sentence)
    )


def paragraph_latex(sentence: str) -> str:
    """For the text of a document."""
    return rendered(sentence, _with_signs_escaped, "${}$".format)


def line_latex(sentence: str) -> str:
    """For a line of a displayed formula."""
    return rendered(sentence, lambda words: rf"\text{{{_with_signs_escaped(words)}}}", str)


def _with_signs_escaped(words: str) -> str:
    """As formulas, since MathJax knows no escapes for text."""
    return _SIGNS.sub(lambda signs: f"${escaped(signs[0])}$", " ".join(words.splitlines()))


def _pieces(value: Any) -> Iterator[Any]:
    if isinstance(value, Step):
        yield from value.pieces
    elif isinstance(value, sp.Basic | Network | AsWritten):
        yield value
    elif text := str(value):
        yield text


def _text(piece: Any) -> str:
    if isinstance(piece, AsWritten):
        return formula_text(piece.formula, _LONGEST_FORMULA)
    if isinstance(piece, sp.Eq):
        return " = ".join(map(_text, piece.args))
    if isinstance(piece, sp.And | sp.Or) and len(piece.args) <= _MOST_JOINED:
        parts = (_text(p) if p.is_Relational else f"({_text(p)})" for p in piece.args)
        return (" and " if isinstance(piece, sp.And) else " or ").join(parts)
    if isinstance(piece, Network):
        return piece.outline(_LONGEST_FORMULA // 4)
    return piece if isinstance(piece, str) else formula_text(piece, _LONGEST_FORMULA)


def _latex(piece: Any) -> str:
    piece = piece.formula if isinstance(piece, AsWritten) else piece
    if isinstance(piece, Network):
        return network_latex(piece)
    if tree_size(piece) > LARGEST_TREE or any(
        max(abs(number.p), number.q) > _LARGEST_NUMBER for number in piece.atoms(sp.Rational)
    ):
        return escaped(_text(piece))
    return str(_ClaimPrinter().doprint(piece))


class _ClaimPrinter(_Printer):
    def _print_AndThen(self, conditions: sp.Basic) -> str:
        return str(self._print_LogOp(conditions.args, r"\wedge"))

    def _print_OrElse(self, conditions: sp.Basic) -> str:
        return str(self._print_LogOp(conditions.args, r"\vee"))

    def _print_After(self, value: sp.Basic) -> str:
        return str(self.parenthesize(value.args[0], PRECEDENCE["Pow"]))

    def _print_NoValue(self, value: sp.Basic) -> str:
        return r"\text{undefined}"

    def _print_Equivalent(self, claim: sp.Basic) -> str:
        if isinstance(claim, sp.Equivalent):
            return str(super()._print_Equivalent(claim))
        return r" \equiv ".join(network_latex(held.net) for held in claim.args[:2])
