"""The equation that defines a recursive term: a call of a family, a size of one, or a sum.

Establishes: wherever the term has a value, that is the value of the right side.
"""

from collections.abc import Hashable
from typing import NamedTuple

import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits

from nnalg.algebra.application import Application
from nnalg.algebra.families.repetition import Repetition
from nnalg.algebra.families.sizes_of import SizeOf
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose
from nnalg.algebra.parameters import bare
from nnalg.scalars.arrays import OVER_RANGE
from nnalg.scalars.unevaluated import branch, node, simplified
from nnalg.verify.parametric.induction.opening import Opener
from nnalg.verify.parametric.relaxations.size_facts import unfolded_size
from nnalg.verify.parametric.substitution import sum_parts
from nnalg.verify.steps import step


class SequencePlace(NamedTuple):
    """Where a term stands in its sequence. From the count `start` on, earlier ones give it."""

    sequence: Hashable
    count: sp.Expr
    start: int


class Equation(NamedTuple):
    #: A `Piecewise` if there are base cases.
    value: sp.Expr
    reason: str


def place_of(term: sp.Basic) -> SequencePlace | None:
    """None unless it is a recursive term whose count is not a number."""
    place = None
    if isinstance(term, sp.Sum | sp.Product):
        summand, _, first, last = sum_parts(term)
        place = SequencePlace((term.func, summand, first), last - first + 1, 1)
    elif isinstance(term, Application | SizeOf) and (recursion := term.net.recursion()):
        place = SequencePlace(recursion.key, sp.S(bare(recursion.count)), recursion.start)
    return place if place and place.count.free_symbols else None


def equation_of(term: sp.Expr, opener: Opener, from_other_end: bool = False) -> Equation:
    """A composition over a range loses its usual end, or the other one."""
    place = place_of(term)
    assert place is not None
    if isinstance(term, ExprWithLimits):
        return _last_term(term, place, opener)
    recursion = term.net.recursion()
    if isinstance(term, SizeOf):
        reason = step("By definition, {} is {}.", term.net, recursion.step(place.count))
        return Equation(simplified(unfolded_size(term)), reason)
    inputs = opener.inputs(term)

    def value_of(net: Network) -> sp.Expr:
        return opener.outputs(net, inputs).at(term.index)

    defined = _other_end(term.net) if from_other_end else None
    defined = defined or recursion.step(place.count)
    *earlier, (_, value) = ((k, value_of(base)) for k, base in recursion.bases.items())
    for count, base in earlier:
        value = branch(node(sp.Eq, place.count, count), base, value)
    value = branch(node(sp.Ge, place.count, place.start), value_of(defined), value)
    return Equation(simplified(value), step("By definition, {} is {}.", term.net, defined))


def has_two_ends(term: sp.Basic) -> bool:
    net = term.net if isinstance(term, Application) else None
    return isinstance(net, Repetition) and net.kind is Compose


def _other_end(net: Network) -> Network | None:
    if not (isinstance(net, Repetition) and net.kind is Compose):
        return None
    rest = net.assemble((*net.label[:3], net.first + 1, net.last), ())
    parts = [rest, net.body] if net.is_iteration else [net.part(net.first), rest]
    return Compose.assemble(None, parts)


def _last_term(whole: ExprWithLimits, place: SequencePlace, opener: Opener) -> Equation:
    summand, index, first, last = sum_parts(whole)
    rest = node(whole.func, summand, sp.Tuple(index, first, last - 1))
    split = node(OVER_RANGE[whole.func], rest, opener.formula(summand, {index: last}))
    value = branch(node(sp.Ge, place.count, place.start), split, whole)
    return Equation(simplified(value), step("The last term is taken out of {}.", whole))
