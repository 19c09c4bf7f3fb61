"""A family ends: for every whole n from its first step on, each call has a count in least..n - 1.

Only then do its base cases and its equation define one network for each n, and only then is
induction on n sound. A call under a repetition is bounded by its values at the ends of the range,
where it is monotone in the index.
"""

from collections.abc import Iterator

import sympy as sp

from nnalg.algebra.families.members import Member, Recurrence, RecursiveCall
from nnalg.algebra.families.open_network import directly_inside
from nnalg.algebra.families.repetition import Repetition
from nnalg.algebra.families.unrolling import does_not_end, lacks_base_case
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import in_plain_symbols
from nnalg.algebra.whole_numbers import is_always_whole, is_never_negative
from nnalg.support.errors import NnalgError

_SEARCHED_COUNTS = 300

#: The bound symbols around a call with their ends, outermost first.
_Binders = tuple[tuple[sp.Symbol, sp.Expr, sp.Expr], ...]


def require_well_founded(recurrence: Recurrence) -> None:
    n, name, least = recurrence.variable, recurrence.name, recurrence.least
    steps = {n: recurrence.start}
    for count, ranges in _calls(recurrence):
        lowest, highest = _extremes(count, ranges)
        is_whole = is_always_whole(count, steps | {index: None for index, _, _ in ranges})
        is_bounded = lowest is not None and is_never_negative(lowest - least, steps)
        if is_whole and is_bounded and is_never_negative(n - 1 - highest, steps):
            continue
        if lowest is not None and (lowest + highest).free_symbols <= {n}:
            for k in range(recurrence.start, recurrence.start + _SEARCHED_COUNTS):
                low, high = (end.xreplace({n: sp.Integer(k)}) for end in (lowest, highest))
                if high.is_Integer and high >= k:
                    raise does_not_end(name, k, high)
                if low.is_Integer and low < least:
                    raise lacks_base_case(name, k, low, least)
        shown = count.xreplace({s: sp.Symbol("i") for s, _, _ in ranges} | {n: sp.Symbol(n.name)})
        raise NnalgError(
            f"The family {name} may not end: {name}({n.name}) needs {name}({shown}), which is not "
            f"known to be a whole number from {least} to {n.name} - 1. Recur on a count such as "
            f"{n.name} - 1, {n.name} - 2 or ceiling({n.name}/2)."
        )


def _calls(recurrence: Recurrence) -> Iterator[tuple[sp.Expr, _Binders]]:
    pending: list[tuple[Network, _Binders]] = [(recurrence.equation, ())]
    seen = set(pending)
    while pending:
        node, ranges = pending.pop()
        if isinstance(node, RecursiveCall) and node.symbol == recurrence.itself:
            yield in_plain_symbols(sp.S(node.count)), ranges
        elif isinstance(node, Repetition) and node.index is not None:
            ranges += ((node.index, sp.S(node.first), sp.S(node.last)),)
        elif isinstance(node, Member):
            ranges += ((node.recurrence.variable, sp.S(node.recurrence.start), sp.S(node.count)),)
        for inner in directly_inside(node):
            if recurrence.itself in inner.free_symbols and (inner, ranges) not in seen:
                seen.add((inner, ranges))
                pending.append((inner, ranges))


def _extremes(count: sp.Expr, ranges: _Binders) -> tuple[sp.Expr, sp.Expr]:
    """A lower and an upper bound without the indices. Both are None unless it is monotone."""
    bounds = [count, count]
    for index, *ends in reversed(ranges):
        for side, bound in enumerate(bounds):
            rise = bound.xreplace({index: index + 1}) - bound
            if is_never_negative(rise, {index: None}):
                bounds[side] = bound.xreplace({index: in_plain_symbols(ends[side])})
            elif is_never_negative(-rise, {index: None}):
                bounds[side] = bound.xreplace({index: in_plain_symbols(ends[1 - side])})
            else:
                return None, None
    return bounds[0], bounds[1]
