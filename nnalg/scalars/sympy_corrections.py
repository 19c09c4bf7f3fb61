"""Three rules of sympy that give wrong values, made safe when nnalg is imported.

sympy applies them while a user's formula is being built, so no later step could undo them. Each
correction only keeps what the rule would have lost: it adds no conclusion of its own.
"""

from decimal import Decimal
from typing import Any

import sympy as sp
from sympy.core.sympify import converter

_product_is_integer = sp.Mul._eval_is_integer
_remainder = sp.Mod.eval


def _is_integer(product: sp.Mul) -> Any:
    """sympy holds that even/odd is never whole, and hence that Max(2*m, 2*n)/3 is never 0."""
    answer = _product_is_integer(product)
    tops = (factor.numerator if factor.is_Rational else factor for factor in product.args)
    return None if answer is False and any(sp.S(top).is_even for top in tops) else answer


def _plain_remainder(kind: type, dividend: sp.Expr, divisor: sp.Expr) -> Any:
    """sympy rewrites Mod(2*Mod(n, 3), 5) as Mod(2*Mod(n, 3)**2, 5)."""
    return None if dividend.has(sp.Mod) else _remainder(dividend, divisor)


sp.Mul._prop_handler["integer"] = _is_integer
sp.Mod.eval = classmethod(_plain_remainder)
converter[Decimal] = lambda number: sp.Float(str(number))  # sympy would round it to 53 bits.
