"""The conditions under which a network, or a size of one, exists."""

import sympy as sp

from nnalg.algebra.application import Held
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import always_evaluated, size_functions_in, written_out
from nnalg.scalars.unevaluated import subterms


def existence_conditions(subject: Network | sp.Basic | int) -> tuple[sp.Basic, ...]:
    """What the constructions in a network or formula ask of its symbols, such as n >= 1 or q > 2.

    A branch of a `Piecewise` and the term of a sum are left out, as they may never be evaluated.
    """
    if isinstance(subject, Network):
        functions = subject.size_functions
    else:
        formula = sp.S(subject)
        parts = subterms(formula, below=always_evaluated)
        networks = (part.net for part in parts if isinstance(part, Held))
        functions = size_functions_in(formula).union(*(net.size_functions for net in networks))
    conditions = {written_out(c) for function in functions for c in function.domain()}
    return tuple(sp.ordered(conditions - {sp.true}))
