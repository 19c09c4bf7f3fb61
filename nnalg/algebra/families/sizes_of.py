"""The sizes of a network that is not written out, as terms of a formula."""

from typing import Any

import sympy as sp

from nnalg.algebra.existence import existence_conditions
from nnalg.algebra.late_imports import late
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Sum
from nnalg.algebra.parameters import OMITTED, UnlistedSize, omitted, provided
from nnalg.algebra.traversal import Rewriting
from nnalg.scalars.numbers import Size
from nnalg.support.errors import LimitError

#: At a larger count, `subs` takes a closed form where there is one, and builds no network.
_LARGEST_BUILT = 1000


class Measured(sp.Atom):
    """A network and the name of one of its sizes. Unlike in `Held`, an omitted q stays omitted."""

    __slots__ = ("net", "what")
    net: Network
    what: str

    def __new__(cls, net: Network, what: str) -> "Measured":
        measured: Measured = super().__new__(cls)
        measured.net, measured.what = net, what
        return measured

    def __getnewargs__(self) -> tuple[Network, str]:
        return self.net, self.what

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.what, hash(self.net), _Unordered(self.net)

    def _sympystr(self, printer: Any) -> str:
        return f"{self.net.outline(80)}.{self.what}"


class _Unordered(tuple[Network]):
    """A network behind its hash, by which sympy sorts."""

    def __new__(cls, net: Network) -> "_Unordered":
        return super().__new__(cls, (net,))

    def __lt__(self, other: Any) -> bool:
        return False

    __gt__ = __lt__


class SizeOf(UnlistedSize):
    """A size of an open network. Its arguments are a `Measured`, a layer's index, and symbols.

    The network's symbols are listed so that sympy's `subs` can reach them.
    """

    is_nonnegative = True

    @classmethod
    def eval(cls, measured: Measured, index: sp.Expr, *values: sp.Expr) -> sp.Expr | None:
        if values == _symbols(measured.net):
            return None
        is_large = any(value.is_Integer and value > _LARGEST_BUILT for value in values)
        if is_large and (size := _by_formula(measured, index, values)) is not None:
            return size
        try:
            return sp.S(size_of(_with_values(measured.net, values), measured.what, index))
        except LimitError:
            if (size := _by_formula(measured, index, values)) is None:
                raise
            return size

    @property
    def symbols(self) -> tuple[sp.Expr, ...]:
        """What its last arguments are the values of."""
        return _symbols(self.args[0].net)

    def doit(self, **hints: Any) -> sp.Expr:
        """The closed form, proved by induction, or the size itself if none is found."""
        formula: sp.Expr = late().closed_forms.closed_form(self)
        return formula

    def near(self, x: sp.Symbol, place: sp.Expr) -> sp.Expr:
        return super().near(x, place) if (formula := self.doit()) == self else formula

    @property
    def net(self) -> Network:
        return _with_values(self.args[0].net, self.args[2:])

    @property
    def what(self) -> str:
        return str(self.args[0].what)

    @property
    def index(self) -> sp.Expr | None:
        return self.args[1] if self.what == "width" else None

    @property
    def is_number(self) -> bool:
        return False

    def domain(self) -> list[sp.Basic]:
        return list(existence_conditions(self.net))

    def rewritten(self, rewriting: Rewriting) -> sp.Expr:
        return sp.S(size_of(rewriting.network(self.net), self.what, rewriting(self.args[1])))

    def _eval_is_commutative(self) -> bool:
        return True

    def _eval_is_positive(self) -> bool | None:
        return None if self.what in ("neurons", "width") else True

    def _sympystr(self, printer: Any) -> str:
        layer = "" if self.index is None else f"({printer._print(self.index)})"
        text = self.net.outline(80)
        return f"{f'({text})' if self.net.parts else text}.{self.what}{layer}"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        layer = "" if self.index is None else f"_{{{printer._print(self.index)}}}"
        power = "" if exp is None else f"^{{{exp}}}"
        name = self.what.replace("_", r"\_")
        shown = late().latex.network_latex(self.net)
        return rf"\operatorname{{{name}}}{layer}\left({shown}\right){power}"


def opaque_size(net: Network, what: str, index: Size = None) -> sp.Expr:
    """The term that stands for a size, whatever the network."""
    return SizeOf(Measured(net, what), sp.S(0 if index is None else index), *_symbols(net))


def size_of(net: Network, what: str, index: Size = None) -> Size:
    """The size with this name, as far as it is known."""
    if what == "summands":
        return summands(net)
    return net.width(index) if what == "width" else getattr(net, what)


def summands(net: Network) -> Size:
    """How many terms `net + other` takes over. Each is padded on its own."""
    if isinstance(net, Sum):
        return len(net.parts) - 1 + (summands(net.parts[0]) if net.splices else 1)
    return getattr(net, "summands", 1)


def _symbols(net: Network) -> tuple[sp.Expr, ...]:
    left_out = [omitted(symbol) for symbol in OMITTED & net.free_symbols if net.has_omitted]
    return tuple(sp.ordered([*net.free_symbols, *left_out]))


def _with_values(net: Network, values: tuple[sp.Expr, ...]) -> Network:
    changes = {old: new for old, new in zip(_symbols(net), values, strict=True) if old != new}
    return Rewriting(changes).network(net) if changes else net


def _by_formula(measured: Measured, index: sp.Expr, values: tuple[sp.Expr, ...]) -> sp.Expr | None:
    general = opaque_size(measured.net, measured.what, index)
    if (formula := general.doit()) == general:
        return None
    pairs = zip(_symbols(measured.net), values, strict=True)
    filled = Rewriting({old: new for old, new in pairs if old != new})
    needs = (f for f in measured.net.size_functions if not isinstance(f, SizeOf))
    return provided(filled(formula), *map(filled, sp.ordered(needs)))
