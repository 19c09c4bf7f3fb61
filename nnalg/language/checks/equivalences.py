"""Which variables of a check are the inputs in `a == b`, and which are parameters."""

from collections.abc import Sequence

import sympy as sp
from sympy.logic.boolalg import Boolean

from nnalg.scalars.ranges import Range, is_rectangle
from nnalg.verify.claims.equivalence import Equivalent, input_symbols


def with_inputs_named(
    claim: Boolean, ranges: Sequence[Range], inputs: Sequence[sp.Expr]
) -> tuple[Boolean, list[Range], list[Boolean]]:
    """The claim, its ranges and further conditions, so that `prove` takes the same inputs.

    A parameter can drop out of both networks, as k does from a zeroth power of Phi(k). Its range
    then becomes a condition, which narrows no input.
    """
    parts, assumed = sp.And.make_args(claim), input_symbols(claim, ranges)
    if inputs and list(inputs) != assumed:
        equations = (part.on(inputs) if isinstance(part, Equivalent) else part for part in parts)
        return sp.And(*equations) if claim.has(Equivalent) else claim, list(ranges), []
    strays = [given for given in ranges if given[0] in assumed and not inputs]
    intervals = (given for given in strays if not is_rectangle(given))
    conditions = [bound for s, low, high in intervals for bound in (low <= s, s <= high)]
    return claim, [given for given in ranges if given not in strays], conditions
