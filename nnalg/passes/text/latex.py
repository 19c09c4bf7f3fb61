"""The paper's notation for a network, and its LaTeX. It stays short however large the network is.

Only commands that both MathJax and KaTeX know are used.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from textwrap import shorten
from typing import Any, NamedTuple

import sympy as sp
from sympy.printing.latex import LatexPrinter, accepted_latex_functions, greek_letters_set

from nnalg.algebra.certificates.certificate import Certificate
from nnalg.algebra.construction import Construction
from nnalg.algebra.families.open_network import OpenNetwork
from nnalg.algebra.families.repetition import Repetition
from nnalg.algebra.families.sizes_of import SizeOf
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose, Joined, Scale, Stack, Sum
from nnalg.algebra.parameters import in_plain_symbols
from nnalg.scalars import exact
from nnalg.scalars.formatting import is_long, label_decimal
from nnalg.scalars.numbers import Size
from nnalg.scalars.ranges import Range, is_rectangle
from nnalg.support.errors import LimitError, brief

_MOST_NAMES = 9  # leaves and constructions in one formula
_DEEPEST_NESTING = 6
_LONGEST_LIST = 6
_STACK, _SUM, _SCALE, _COMPOSE, _ATOM = range(5)
_LETTER = re.compile(rf"([A-Za-z]|{'|'.join(greek_letters_set)})(_?[0-9]+|_[A-Za-z])?")
_ESCAPES = {c: "\\" + c for c in "#$%&_{} "} | {
    "\\": r"\backslash ",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    "<": r"{\lt}",
    ">": r"{\gt}",
    "-": r"\text{-}",
    "'": r"\text{'}",
}
_SIGNS: dict[type, tuple[str, int]] = {
    Compose: (r"\bullet", _COMPOSE),
    Stack: (r"\boxminus", _STACK),
    Sum: (r"\oplus", _SUM),
}


class Notation(NamedTuple):
    """A name with its subscripts and superscripts: numbers, tuples of them, or plain text."""

    name: str
    below: Sequence[Any] = ()
    above: Sequence[Any] = ()


def _series(name: str) -> Callable[..., Notation]:
    return lambda n, q, eps: Notation(name, [n], [q, eps])


# A construction that is not listed has all its arguments as subscripts.
_PAPER: dict[str, Callable[..., Notation]] = {
    "Act": lambda d: Notation("i", [d]),
    "Tun": lambda n, d: Notation("Tun", [n], [] if d == 1 else [d]),
    "Phi": lambda k, eps: Notation("Φ", [k]) if eps is None else Notation("Φ", [], [eps]),
    "Sqr": lambda q, eps: Notation("Sqr", [], [q, eps]),
    "Prd": lambda q, eps: Notation("Prd", [], [q, eps]),
    "Pnm": lambda c, q, eps, n: Notation("Pnm", [len(c) - 1 if n is None else n, c], [q, eps]),
    "Trp": lambda h: Notation("Trp", [], [h]),
    "Etr": lambda N, h: Notation("Etr", [], [N, h]),
    "E": lambda n, N, h, q, eps: Notation("E", [n], [N, h, q, eps]),
    "Nrm": lambda d: Notation("Nrm", [1], [d]),
    "Mxm": lambda d: Notation("Mxm", [], [d]),
    "MC": lambda samples, L: Notation("MC", sp.symbols("x y"), [samples.rows, samples.columns, L]),
    **{name: _series(name) for name in ("Pwr", "Xpn", "Csn", "Sne")},
}


def notation(node: Network) -> Notation:
    """How the paper names a construction or a leaf. A deep leaf shows its widths."""
    if isinstance(node, OpenNetwork):
        return Notation(
            node.name, [a.outline(20) if isinstance(a, Network) else a for a in node.arguments]
        )
    if isinstance(node, Construction):
        known = _PAPER.get(node.name) if node.has_closed_forms else None
        return known(*node.arguments) if known else Notation(node.name, node.arguments)
    assert isinstance(node, Leaf)
    if node.depth == 1:
        return affine_notation(node.maps[0])
    return Notation("Leaf", [(node.input_dim, *(layer.rows for layer in node.maps))])


def affine_notation(layer: Affine) -> Notation:
    """Aff with its weights and bias if it is one short row, and else with its shape."""
    if layer.rows > 1 or layer.columns > 3:
        return Notation("Aff", [f"{layer.rows}\N{MULTIPLICATION SIGN}{layer.columns}"])
    (row,) = layer.sympy_rows()
    return Notation("Aff", [tuple(row) if row[1:] else row[0], exact.to_sympy(layer.exact_bias[0])])


def abridged(entries: Sequence[Any], write: Callable[[Any], str], dots: str) -> list[str]:
    """A list's entries as text, with `dots` for the middle of a long one."""
    if len(entries) <= _LONGEST_LIST:
        return list(map(write, entries))
    return [*map(write, entries[:3]), dots, write(entries[-1])]


def shown_sizes(net: Network, closed: bool = False) -> dict[str, Size]:
    """The depth, neurons and parameters, as far as they are short enough to show.

    With `closed`, it looks for the closed forms of a family's sizes, which takes a moment.
    """
    sizes = {}
    for name in ("depth", "neurons", "params"):
        with suppress(LimitError):
            size = sp.S(getattr(net, name))
            size = in_plain_symbols(size.doit() if closed and size.has(SizeOf) else size)
            says_nothing = isinstance(size, SizeOf) and size.net == net
            if size.is_Integer or not (says_nothing or is_long(size)):
                sizes[name] = size
    return sizes


def escaped(text: str) -> str:
    """Text in upright letters, with nothing in it read as a command."""
    letters = (_ESCAPES.get(c, c) if c.isprintable() else "?" for c in text)
    return rf"\mathrm{{{''.join(letters)}}}"


class _Printer(LatexPrinter):
    """sympy's own printer copies names unchanged, and reads "local" as a calligraphic "lo"."""

    def _print_Symbol(self, symbol: sp.Symbol, style: str = "plain") -> str:
        if symbol.name in ("eps", "ε"):
            return r"\varepsilon"
        is_ordinary = _LETTER.fullmatch(symbol.name)
        return str(super()._print_Symbol(symbol)) if is_ordinary else escaped(symbol.name)

    _print_Dummy = _print_Symbol

    def _hprint_Function(self, name: str) -> str:
        is_ordinary = _LETTER.fullmatch(name) or name in accepted_latex_functions
        if name.startswith("M_") and name[2:].isalpha():
            return rf"M_{{{escaped(name[2:])}}}"
        if is_ordinary:
            return str(super()._hprint_Function(name))
        return escaped(name).replace("%", "%%")  # sympy uses it as a format string.


def scalar_latex(value: Any) -> str:
    if isinstance(value, str):
        shape = re.fullmatch("([0-9]+)\N{MULTIPLICATION SIGN}([0-9]+)", value)
        return r"\times ".join(shape.groups()) if shape else escaped(value)
    if isinstance(value, tuple):
        return "(" + ",".join(abridged(value, scalar_latex, r"\dots")) + ")"
    value = sp.Integer(value) if isinstance(value, int) else value
    if not isinstance(value, sp.Expr):
        return r"\cdot"
    if decimal := label_decimal(value):
        return _decimal_latex(decimal)
    if is_long(value) and value.is_number:
        return rf"{{\approx}}{_Printer().doprint(value.evalf(4))}"
    return r"\cdots" if is_long(value) else str(_Printer().doprint(in_plain_symbols(value)))


def _decimal_latex(text: str) -> str:
    text = re.sub(r"e\+?(-?)0*(\d+)", r"\\cdot 10^{\1\2}", text)
    return re.sub(r"(?<![\d.])1\\cdot ", "", text).replace("≈", r"{\approx}")


def _name_latex(node: Network) -> str:
    name, below, above = notation(node)
    text = {"Φ": r"\Phi", "i": r"\mathfrak{i}"}.get(name, rf"\mathsf{{{name}}}")
    text = escaped(name) if isinstance(node, OpenNetwork) else text  # The user chose that name.
    for mark, scripts in (("_", below), ("^", above)):
        if scripts:
            text += mark + "{" + r",\,".join(map(scalar_latex, scripts)) + "}"
    return text


def network_latex(net: Network, bracketed: bool = False, every_name: bool = False) -> str:
    """The expression, with dots for what does not fit. A lone name is never `bracketed`.

    With `every_name`, it shows the names of bindings and calls too, which may be ambiguous.
    """

    def write(node: Network, names: int, nesting: int, context: int) -> str:
        if node.title and (node.prints_title or every_name):
            return escaped(node.title)
        if isinstance(node, Repetition):
            return repeated(node, names, nesting, context)
        if not node.parts:
            return _name_latex(node)
        if nesting == _DEEPEST_NESTING or (names < 2 and isinstance(node, Joined)):
            return r"(\cdots)"
        if isinstance(node, Scale):
            factor, scaled = scalar_latex(node.factor), write(node.net, names, nesting + 1, _ATOM)
            if node.factor.is_Add or node.factor.could_extract_minus_sign():
                factor = rf"\left({factor}\right)"
            sides = [scaled, factor] if node.of_input else [factor, scaled]
            sign = r"\triangleleft" if node.of_input else r"\triangleright"
            text, binding = f" {sign} ".join(sides), _SCALE
        else:
            sign, binding = _SIGNS[type(node)]
            every = node.as_written(only_printed=not every_name)[1]
            fits = len(every) <= names
            parts = every if fits else (*every[: min(names - 1, 3)], every[-1])
            compound = sum(bool(part.parts) and not part.prints_title for part in parts)
            share = (names - len(parts) + compound) // max(compound, 1)
            # Two names for each part keep a sum of products from being nothing but dots.
            share = max(share, 2) if nesting == 0 and len(parts) <= 5 else share
            texts = [write(part, share, nesting + 1, max(binding, _SUM) + 1) for part in parts]
            text = f" {sign} ".join(texts if fits else [*texts[:-1], r"\cdots", texts[-1]])
        return text if binding >= context else rf"\left({text}\right)"

    def repeated(node: Repetition, names: int, nesting: int, context: int) -> str:
        taken = {symbol.name for symbol in node.free_symbols}
        index = sp.Symbol(next(c for c in [*"ijkl", f"i{nesting}"] if c not in taken), integer=True)
        body = write(node.part(index), names, nesting + 1, _ATOM)
        first, last = scalar_latex(node.first), scalar_latex(node.last)
        if node.is_iteration:
            return rf"{{{body}}}^{{\bullet {last if sp.S(node.last).is_Atom else f'({last})'}}}"
        text = rf"\mathop{{{_SIGNS[node.kind][0]}}}\limits_{{{index}={first}}}^{{{last}}} {body}"
        return text if context == _STACK else rf"\left({text}\right)"

    return write(net, _MOST_NAMES, 0, _ATOM if bracketed else _STACK)


def network_display(net: Network) -> str:
    """What a notebook shows: the expression, its dimensions and its sizes."""
    field = r"\mathbb{C}" if net.is_complex else r"\mathbb{R}"
    spaces = [
        field if size == 1 else f"{field}^{{{scalar_latex(size)}}}"
        for size in (net.input_dim, net.output_dim)
    ]
    sizes = [rf"\text{{{name}}}\ {_count_latex(size)}" for name, size in shown_sizes(net).items()]
    if net.kinds - {"relu"}:
        sizes.append(escaped(", ".join(sorted(brief(kind, 30) for kind in net.kinds))))
    named = [escaped(net.title)] if net.title else []
    formula = " = ".join([*named, network_latex(net.titled(None), every_name=True)])
    lines = [rf"{formula} \;:\; {spaces[0]} \to {spaces[1]}"]
    lines += sizes if sum(map(len, sizes)) > 160 else [r",\quad ".join(sizes)]
    if net.certificate is not None and not net.certificate.sampled:
        lines.append(_bound_latex(net.certificate))
    return _display(lines)


def certificate_display(certificate: Certificate) -> str:
    """What a notebook shows: the bounds, how they were found and where the error is large."""
    how = certificate.status + f" by {certificate.method}" * (certificate.status == "certified")
    lines = [_bound_latex(certificate), *_pointwise_latex(certificate), escaped(shorten(how, 100))]
    if certificate.witness and certificate.norm not in (1, 2):
        places = abridged(
            list(certificate.witness.items()),
            lambda place: " = ".join(map(scalar_latex, place)).replace(r"= {\approx}", r"\approx "),
            r"\dots",
        )
        lines[-1] += r";\ \text{the lower bound is met at}\ " + r",\ ".join(places)
    if certificate.reason:
        lines.append(escaped(f"not tight: {certificate.reason}"))
    return _display(lines)


def _bound_latex(certificate: Certificate) -> str:
    lower, upper = (
        r"\infty" if "inf" in bound.lower() else _decimal_latex(bound)
        for bound in certificate.rounded_bounds()
    )
    target = certificate.target
    inputs = ",".join(abridged([s for s, _, _ in certificate.ranges], scalar_latex, r"\dots"))
    goal = f"f({inputs})" if callable(target) and not hasattr(target, "args") else None
    if isinstance(target, sp.Expr) and (target.is_Add or target.could_extract_minus_sign()):
        goal = rf"\left({scalar_latex(target)}\right)"
    where = r",\ ".join(abridged(certificate.ranges, _range_latex, r"\dots"))
    gap = rf"\left|\nu({inputs}) - {goal or scalar_latex(target)}\right|"
    size = rf"\sup_{{{where}}} {gap}"
    if certificate.norm == 1:
        size = rf"\int_{{{where}}} {gap}"
    elif certificate.norm == 2:
        size = rf"\left(\int_{{{where}}} {gap}^2\right)^{{1/2}}"
    claim = rf"{lower} \;\le\; {size}"
    return claim if certificate.sampled else rf"{claim} \;\le\; {upper}"


def _pointwise_latex(certificate: Certificate) -> list[str]:
    claims = []
    if certificate.rtol is not None:
        tol, rtol = (text and _decimal_latex(text) for text in certificate.allowed_terms())
        claims.append(rf"|\nu - f| \le {tol + ' + ' if tol else ''}{rtol}\,|f|")
    if certificate.side is not None:
        claims.append(r"\nu \le f" if certificate.side == "below" else r"\nu \ge f")
    where = r"\ \text{at every point, where}\ f\ \text{is the target}"
    return [r"\ \text{and}\ ".join(claims) + where] if claims else []


def _range_latex(given: Range) -> str:
    def interval(low: sp.Expr, high: sp.Expr) -> str:
        left, right = "(" if low.is_infinite else "[", ")" if high.is_infinite else "]"
        return f"{left}{scalar_latex(low)},{scalar_latex(high)}{right}"

    symbol, low, high = given
    sides = zip(low.as_real_imag(), high.as_real_imag(), strict=True)
    intervals = [interval(*side) for side in (sides if is_rectangle(given) else [(low, high)])]
    return rf"{scalar_latex(symbol)} \in {' + i'.join(intervals)}"


def _count_latex(size: sp.Expr) -> str:
    if size.is_Integer and size < 10**18:
        return f"{int(size):,}".replace(",", "{,}")
    return scalar_latex(size)


def _display(lines: Sequence[str]) -> str:
    rows = r" \\[4pt] ".join(rf"\displaystyle {line}" for line in lines)
    return rf"$\begin{{array}}{{l}} {rows} \end{{array}}$"
