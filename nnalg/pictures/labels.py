"""Names, numbers and sizes as short plain text. None of it is ever read as markup."""

import re
from typing import Any, NamedTuple

import sympy as sp
from sympy.printing.str import StrPrinter

from nnalg.algebra.families.members import Member
from nnalg.algebra.layers.activations import LayerActivation, kinds_in
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import in_plain_symbols
from nnalg.algebra.traversal import UnknownName
from nnalg.passes.text.latex import (
    Notation,
    abridged,
    shown_sizes,
)
from nnalg.pictures.scene import Text, text_width
from nnalg.scalars.formatting import is_long, label_decimal, rounded_text
from nnalg.support.errors import brief

MINUS = "\N{MINUS SIGN}"
LONGEST_NAME = 48
_LONGEST_SCALAR = 26
_SCRIPT = 0.72  # the size of a subscript, relative to its name
_FIRST_PRIVATE_CHARACTER = 0xE000
_SPELLINGS = {
    r"\*\*2\b": "²",
    r"\*\*3\b": "³",
    r"\*\*": "^",
    r"\*": "·",
    r"\bpi\b": "π",
    r"\bI\b": "i",
    "-": MINUS,
}


class Label(NamedTuple):
    """A name with a subscript and a superscript."""

    name: str
    below: str = ""
    above: str = ""

    @classmethod
    def of(cls, notation: Notation) -> "Label":
        return cls(notation.name, *(", ".join(map(scalar_text, s)) for s in notation[1:]))

    def width(self, size: float) -> float:
        scripts = [1 + text_width(text, _SCRIPT * size) for text in self[1:] if text]
        return text_width(self.name, size) + max(scripts, default=0)

    def texts(self, left: float, y: float, size: float, style: str = "ink") -> list[Text]:
        """The name is aligned where it must stay if LaTeX sets it in a narrower font."""
        width = text_width(self.name, size)
        x, align = (left, "left") if style == "title" else (left + width / 2, "center")
        if self.below or self.above:
            x, align = left + width, "right"
        after = left + width + 1
        scripts = [(self.below, y + 0.42 * size), (self.above, y - 0.42 * size)]
        return [
            Text(x, y, self.name, size, style, align),
            *(Text(after, at, text, _SCRIPT * size, style, "left") for text, at in scripts if text),
        ]


def printable(value: object, length: int) -> str:
    """One short line, without the control characters that an SVG file cannot hold."""
    text = value if isinstance(value, str) else brief(value, length)
    text = "".join(letter if letter.isprintable() else "?" for letter in text)
    return text if len(text) <= length else text[: length - 1] + "…"


def activation_text(layer: LayerActivation) -> str:
    """Such as "tanh", or "3 relu + 2 tanh" for a layer with several activations."""
    if not isinstance(layer, tuple):
        return printable(str(layer), 16)
    groups = [f"{layer.count(kind):,} {activation_text(kind)}" for kind in kinds_in(layer)]
    return " + ".join(groups if len(groups) <= 4 else [*groups[:3], "…"])


def member_text(node: Member) -> str:
    given = (a.outline(20, True) if isinstance(a, Network) else a for a in node.arguments)
    return printable(f"{node.name}({', '.join(map(scalar_text, given))})", LONGEST_NAME)


def scalar_text(value: Any, length: int = _LONGEST_SCALAR) -> str:
    if isinstance(value, str):
        return printable(value, length)
    if isinstance(value, tuple):
        return f"({', '.join(abridged(value, scalar_text, '…'))})"
    value = sp.Integer(value) if isinstance(value, int) else value
    if not isinstance(value, sp.Expr):
        return "·"
    text = label_decimal(value)
    if text is None and value.is_number and (is_long(value) or len(str(value)) > length):
        text = f"≈{rounded_text(value, 3)}"
    printer = _LabelPrinter()
    if text is None:
        text = "…" if is_long(value) else printer.doprint(in_plain_symbols(value))
    for spelling, sign in _SPELLINGS.items():
        text = re.sub(spelling, sign, text)
    return printable(text.translate(printer.names), length)


class _LabelPrinter(StrPrinter):
    """Writes a private character for each symbol, so that no name is respelt with the operators."""

    def __init__(self) -> None:
        super().__init__()
        self.names: dict[int, str] = {}

    def _print_Symbol(self, symbol: sp.Symbol) -> str:
        code = _FIRST_PRIVATE_CHARACTER + len(self.names)
        self.names[code] = "ε" if symbol.name == "eps" else symbol.name
        return chr(code)

    _print_Dummy = _print_Symbol

    def _print_factorial(self, call: sp.Expr) -> str:
        return ("{}!" if call.args[0].is_Atom else "({})!").format(self._print(call.args[0]))


def short_text(value: float | sp.Expr, digits: int = 3) -> str:
    """A real or complex number, rounded."""
    return rounded_text(value, digits).replace("-", MINUS)


def count_text(size: Any, length: int = _LONGEST_SCALAR) -> str:
    is_plain = isinstance(size, int | sp.Integer) and size < 10**15
    return f"{int(size):,}" if is_plain else scalar_text(size, length)


def sizes_text(net: Network) -> str:
    """Such as "depth 3 · 8 neurons · 33 parameters". A size with a long formula is left out."""
    forms = {"depth": "depth {}", "neurons": "{} neuron{}", "params": "{} parameter{}"}
    is_known = not any(isinstance(symbol, UnknownName) for symbol in net.free_symbols)
    texts = {name: count_text(size, 40) for name, size in shown_sizes(net, is_known).items()}
    shown = [
        forms[name].format(text, "" if text == "1" else "s")
        for name, text in texts.items()
        if not text.endswith("…")
    ]
    if net.kinds - {"relu"}:
        shown.append(", ".join(sorted(printable(kind, 24) for kind in net.kinds)))
    return "  ·  ".join(shown)
