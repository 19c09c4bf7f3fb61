"""Sentences with formulas in them, which read as plain text and as LaTeX."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import sympy as sp

from nnalg.algebra.network import Network
from nnalg.passes.text.latex import formula_latex, network_latex, text_latex
from nnalg.scalars.unevaluated import formula_text

_LONGEST_FORMULA = 400
_SLOT = re.compile(r"\{\}")


class Step(str):
    """A sentence that keeps its words apart from its formulas and networks."""

    pieces: tuple[str | sp.Basic | Network, ...]

    def __new__(cls, *pieces: Any) -> "Step":
        flat = tuple(inner for piece in pieces for inner in _pieces(piece))
        sentence = super().__new__(cls, "".join(map(_text, flat)))
        sentence.pieces = flat
        return sentence

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.pieces


def step(template: str, *values: Any) -> Step:
    """The template with a value for each `{}`: a formula, a network, a number or more words."""
    first, *others = _SLOT.split(template)
    return Step(first, *(piece for pair in zip(values, others, strict=True) for piece in pair))


def listing(values: Iterable[Any], separator: str = ", ") -> Step:
    return Step(*[piece for value in values for piece in (separator, value)][1:])


def rendered(sentence: str, words: Callable[[str], str], formula: Callable[[str], str]) -> str:
    """The sentence with `words` applied to its plain text, and `formula` to each one's LaTeX."""
    return "".join(
        words(piece) if isinstance(piece, str) else formula(_latex(piece))
        for piece in _pieces(sentence)
    )


def sentence_latex(sentence: str) -> str:
    """For a paragraph of a document."""
    return rendered(sentence, text_latex, "${}$".format)


def _pieces(value: Any) -> Iterator[str | sp.Basic | Network]:
    if isinstance(value, Step):
        yield from value.pieces
    elif isinstance(value, sp.Basic | Network):
        yield value
    elif text := str(value):
        yield text


def _text(piece: str | sp.Basic | Network) -> str:
    if isinstance(piece, Network):
        return piece.outline(_LONGEST_FORMULA // 4)
    return piece if isinstance(piece, str) else formula_text(piece, _LONGEST_FORMULA)


def _latex(piece: sp.Basic | Network) -> str:
    return network_latex(piece) if isinstance(piece, Network) else formula_latex(piece)
