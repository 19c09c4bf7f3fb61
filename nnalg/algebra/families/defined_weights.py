"""Weights that depend on a bound symbol must have a value wherever that symbol goes.

A claim's own check of definedness sees only free symbols. So 1/(n - 5) is refused here.
"""

from collections.abc import Iterator, Sequence

import sympy as sp

from nnalg.algebra.families.open_network import nodes_in, scalars_of
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import SizeFunction, omitted
from nnalg.scalars.unevaluated import subterms
from nnalg.support.errors import NnalgError

_TOTAL = (sp.Abs, sp.exp, sp.sin, sp.cos, sp.floor, sp.ceiling, sp.Piecewise, sp.binomial)


class UndefinedWeight(NnalgError):
    """A weight is not known to have a value for each value of a bound symbol."""


def require_defined(
    net: Network, symbol: sp.Symbol, covers: Sequence[sp.Expr], subject: str
) -> None:
    """Each of `covers` takes all the values of the symbol, by its sympy assumptions."""
    for part in _partial_terms(net, symbol):
        if not any(_has_value(part, symbol, cover) for cover in covers):
            shown = {s: sp.Symbol(s.name) for s in part.free_symbols}
            raise UndefinedWeight(
                f"{subject} holds {part.xreplace(shown)}, which is not known to be defined for "
                f"every {symbol.name}. Start past the values where it is not, or give its other "
                "symbols assumptions such as positive=True."
            )


def onward(start: sp.Expr, direction: int = 1) -> sp.Expr:
    """Any whole number of steps from `start`."""
    return start + direction * sp.Dummy(integer=True, nonnegative=True)


def _partial_terms(net: Network, symbol: sp.Symbol) -> Iterator[sp.Expr]:
    formulas = [formula for node in nodes_in(net) for formula in scalars_of(node)]
    for part in subterms(*formulas):
        is_total = isinstance(part, (SizeFunction, omitted, *_TOTAL))
        if isinstance(part, sp.Pow | sp.Function) and not is_total and symbol in part.free_symbols:
            yield part


def _has_value(part: sp.Expr, symbol: sp.Symbol, cover: sp.Expr) -> bool:
    arguments = [sp.expand(argument.xreplace({symbol: cover})) for argument in part.args]
    if isinstance(part, sp.Pow):
        base, exponent = arguments
        if exponent.is_integer:
            return bool(exponent.is_nonnegative or base.is_zero is False)
        return bool(base.is_positive or (base.is_nonnegative and exponent.is_positive))
    if isinstance(part, sp.Mod):
        return arguments[1].is_zero is False
    if isinstance(part, sp.factorial | sp.gamma | sp.log):
        return bool((arguments[0] + int(isinstance(part, sp.factorial))).is_positive)
    return bool(part.func(*arguments).is_real)
