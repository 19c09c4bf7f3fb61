"""Rules of sympy that give wrong values, made safe when nnalg is imported.

sympy applies them while a user's formula is being built, so no later step could undo them. Each
correction only keeps what the rule would have lost: it adds no conclusion of its own.
"""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

import sympy as sp
from sympy.core.sympify import converter

from nnalg.scalars.unevaluated import LARGEST_TREE, subterms, tree_size


def _stop_rewriting(function: Any, where: Callable[..., bool]) -> None:
    """Leave a call of the function as it is, if `where(*arguments)`."""
    rewrite = function.eval
    function.eval = classmethod(lambda _, *parts: None if where(*parts) else rewrite(*parts))


def _stop_concluding(kind: Any, fact: str, answer: bool, where: Callable[[Any], Any]) -> None:
    """Leave the fact open if sympy would give this answer, and `where(formula)`."""
    ask = kind._prop_handler[fact]

    def careful(formula: sp.Expr) -> Any:
        found = ask(formula)
        return None if found is answer and where(formula) else found

    kind._prop_handler[fact] = careful


def _has_symbols(*arguments: sp.Expr) -> bool:
    return not all(argument.is_number for argument in arguments)


def _is_mostly_repeats(formula: sp.Expr) -> bool:
    size = tree_size(formula)
    return size > LARGEST_TREE and not formula.is_Matrix and size > 10 * len([*subterms(formula)])


def _has_even_factor(product: sp.Mul) -> bool:
    return any(f.p % 2 == 0 if f.is_Rational else f.is_even for f in product.args)


# Each comment says what sympy would do.

# Rewrite Mod(2*Mod(n, 3), 5) as Mod(2*Mod(n, 3)**2, 5).
_stop_rewriting(sp.Mod, lambda dividend, _: dividend.has(sp.Mod))
# Take a minus sign out of acot(-x) and besselj(1, -x), which fails at 0.
_stop_rewriting(sp.acot, _has_symbols)
_stop_rewriting(sp.besselj, _has_symbols)
# Take n to be odd in sinc(pi*n/2).
_stop_rewriting(sp.sinc, _has_symbols)
# Write atan2 of two constants as a complex logarithm, if it cannot tell their signs.
_stop_rewriting(sp.atan2, lambda *both: any(c.is_number and c.is_positive is None for c in both))
# Take minutes over Abs of a long rollout, in which it walks each shared part at every use.
_stop_rewriting(sp.Abs, _is_mostly_repeats)
# Take x to be no integer in binomial(-3, x).
_stop_rewriting(sp.binomial, lambda n, k: n.is_negative and k.is_integer is None)
# Hold that even/odd is never whole, and hence that Max(2*m, 2*n)/3 is never 0.
_stop_concluding(sp.Mul, "integer", False, _has_even_factor)
# Hold that (-1)**(n/2) is imaginary for every integer n.
_stop_concluding(sp.Pow, "imaginary", True, lambda power: power.exp.is_integer is None)
# Hold that atan(n) is irrational for every integer n, and hence never 0.
for _inverse in (sp.asin, sp.acos, sp.atan):
    _stop_concluding(_inverse, "rational", False, _has_symbols)
# Round a Decimal to 53 bits.
converter[Decimal] = lambda number: sp.Float(str(number))
