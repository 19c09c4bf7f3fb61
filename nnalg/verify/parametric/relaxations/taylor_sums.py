"""Taylor's theorem, for a sum that is a Taylor polynomial of exp, sin or cos about 0.

Establishes: the function differs from the sum by at most the Lagrange remainder. The next
derivative is at most 1 in size for sin and cos, and at most max(1, exp z) between 0 and z for exp.
"""

from collections.abc import Collection, Iterator

import sympy as sp
from sympy.logic.boolalg import Boolean

from nnalg.scalars.unevaluated import node, simplified, subterms, symbols_in

#: For each function, the degree of term i, and the ratio of the signs of neighbouring terms.
_SERIES = {
    sp.exp: (lambda i: i, 1),
    sp.cos: (lambda i: 2 * i, -1),
    sp.sin: (lambda i: 2 * i + 1, -1),
}


def remainder_bounds(
    term: sp.Expr, index: sp.Symbol, last: sp.Symbol, total: sp.Symbol, wanted: Collection[type]
) -> Iterator[Boolean]:
    """They hold if `total` is the sum of the term from 0 to a whole `last` >= 0."""
    term = simplified(term)
    powers = (part for part in subterms(term) if part.is_Pow and part.exp.has(index))
    for z in dict.fromkeys(power.base for power in powers if index not in symbols_in(power.base)):
        for function, (degree, sign) in _SERIES.items():
            if term != sp.S(sign) ** index * z ** degree(index) / sp.factorial(degree(index)):
                continue
            value = function(z)  # sympy may turn a cosine into a sine.
            if not any(part.func in wanted for part in subterms(value)):
                continue
            order = degree(last + 1)
            size = z if order.is_even else node(sp.Abs, z)
            remainder = node(sp.Pow, size, order) / sp.factorial(order)
            derivative = node(sp.Max, 1, value) if function is sp.exp else 1
            yield node(sp.Le, node(sp.Abs, value - total), derivative * remainder)
