"""Which variables of a check are the inputs in `a == b`, and which are parameters."""

from collections.abc import Sequence

import sympy as sp
from sympy.logic.boolalg import Boolean

from nnalg.core.errors import NnalgError
from nnalg.core.ranges import Range
from nnalg.language.values import require_list_length
from nnalg.verify.equivalence import Equivalent


def with_inputs_named(
    claim: Boolean, ranges: Sequence[Range], inputs: Sequence[sp.Expr]
) -> tuple[Boolean, list[Range]]:
    """The claim, with `a == b` as equations wherever `prove` would take other ranges as inputs.

    A parameter can drop out of both networks, as eps does from a zeroth power. Its range must not
    then narrow their inputs.
    """
    parts, ranged = sp.And.make_args(claim), [symbol for symbol, _, _ in ranges]
    equivalences = [part for part in parts if isinstance(part, Equivalent)]
    is_clear = not inputs if claim.free_symbols else list(inputs) == ranged
    if is_clear or not equivalences:
        return claim, list(ranges)
    counts = [part.first.input_dim for part in equivalences]
    for count in counts:
        require_list_length(count if isinstance(count, int) else 0)
        if inputs and count != len(inputs):
            raise NnalgError(
                f"Dimensions {count} and {len(inputs)} do not match: the networks take {count} "
                "inputs. Give a range for each input, in order, or none."
            )
    added = [] if inputs else [sp.Symbol(f"input {i}", real=True) for i in range(max(counts))]
    equations = {
        part: part.on([*inputs, *added][:count])
        for part, count in zip(equivalences, counts, strict=True)
    }
    everywhere = [(symbol, -sp.oo, sp.oo) for symbol in added]
    return sp.And(*(equations.get(part, part) for part in parts)), [*ranges, *everywhere]
