"""The claim that two networks compute the same function.

It holds if their weights and activations are equal. Otherwise it becomes one equation for each
output, on inputs that occur nowhere else in the claim, and the provers decide those.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import sympy as sp
from sympy.logic.boolalg import Boolean

from nnalg.algebra.application import Application, Held, held_with_symbols
from nnalg.algebra.network import Network, require_network
from nnalg.algebra.parameters import OMITTED, bare
from nnalg.passes.lowering.layers import affine_layers
from nnalg.scalars.ranges import Range
from nnalg.scalars.unevaluated import AndThen, OrElse, node, subterms, symbols_in
from nnalg.support import limits
from nnalg.support.errors import NnalgError, Undecided

#: A `ReadClaim` or a `Statement`.
Whole = TypeVar("Whole", bound=Any)

_MOST_NEURONS_TO_COMPARE = 20_000


class Equivalent(Boolean):
    def __new__(cls, first: Held, second: Held, *symbols: Any) -> Any:
        first_symbols, second_symbols = symbols or (None, None)
        first, first_symbols = held_with_symbols(first, first_symbols)
        second, second_symbols = held_with_symbols(second, second_symbols)
        return super().__new__(cls, first, second, first_symbols, second_symbols)

    @property
    def first(self) -> Network:
        net: Network = self.args[0].net
        return net

    @property
    def second(self) -> Network:
        net: Network = self.args[1].net
        return net

    @property
    def has_known_dimensions(self) -> bool:
        nets = (self.first, self.second)
        return all(isinstance(net.input_dim + net.output_dim, int) for net in nets)

    def has_equal_weights(self) -> bool:
        first, second = self.first, self.second
        if self.free_symbols:
            return False
        if first == second:
            return True
        if first.neurons > _MOST_NEURONS_TO_COMPARE or first.neurons != second.neurons:
            return False
        if first.layers != second.layers or first.activations != second.activations:
            return False
        return all(a == b for a, b in zip(affine_layers(first), affine_layers(second), strict=True))

    def on(self, inputs: Sequence[sp.Expr]) -> Boolean:
        """The claim as equations between the outputs at these inputs."""
        if (count := self.first.input_dim) != len(inputs):
            raise NnalgError(
                f"Dimensions {count} and {len(inputs)} do not match: the networks take {count} "
                "inputs. Give a range for each input, in order, or none."
            )
        values, sides = node(sp.Tuple, *inputs), list(zip(self.args, self.args[2:], strict=False))
        equations = [
            node(sp.Eq, *(node(Application, net, index, values, own) for net, own in sides))
            for index in range(self.first.output_dim)
        ]
        return node(sp.And, *equations) if equations[1:] else equations[0]

    def everywhere(self, taken: set[str]) -> list[Range]:
        """A new, unbounded variable for each input, with a name that is not `taken`."""
        count, nets = self.first.input_dim, (self.first, self.second)
        limits.require(count, limits.COMPARED_INPUTS, "inputs to compare")
        is_real = not any(net.is_complex for net in nets) or any(
            not kind.is_complex for net in nets for kind in net.kinds
        )
        letter, end = ("x", sp.oo) if is_real else ("z", sp.oo + sp.I * sp.oo)
        names = [letter] if count == 1 else [f"{letter}{index}" for index in range(count)]
        while not taken.isdisjoint(names):
            names = [f"input {name}" for name in names]
        return [(sp.Symbol(name, real=is_real or None), -end, end) for name in names]

    def __bool__(self) -> bool:
        raise NnalgError("equivalent(a, b) is a claim, not a verdict. Pass it to prove.")

    def _sympystr(self, printer: Any) -> str:
        return f"equivalent({self.first.outline(80)}, {self.second.outline(80)})"


def equivalent(first: Network, second: Network) -> Boolean:
    """The claim, for `prove`, that two networks agree on all inputs, or on the ranges given."""
    for net in (first, second):
        require_network(net, "equivalent")
    for side in ("input", "output"):
        one, other = (getattr(net, f"{side}_dim") for net in (first, second))
        if bare(one - other) != 0:
            raise NnalgError(
                f"Dimensions {one} and {other} do not match: {first.outline()} and "
                f"{second.outline()} have different numbers of {side}s, so they cannot be compared."
            )
    return Equivalent(Held(first), Held(second))


def input_symbols(claim: Boolean, ranges: Sequence[Range]) -> list[sp.Symbol]:
    """Which of the ranges that the user wrote are those of the inputs of `equivalent`."""
    if not _has_equivalence(claim):
        return []
    names = {symbol.name for symbol in symbols_in(claim) | OMITTED}
    for symbol, low, high in reversed(ranges):
        if symbol.name in names or symbol.is_integer:
            names |= {other.name for other in symbols_in(symbol, low, high)}
    return [symbol for symbol, _, _ in ranges if symbol.name not in names]


def spelled_out(whole: Whole, inputs: Sequence[sp.Expr] = ()) -> Whole:
    """A claim with each equivalence as equations: on these inputs, or else on new ones."""
    ranges = dict.fromkeys(whole.ranges)
    taken = {symbol.name for symbol, _, _ in whole.ranges}

    def spelled(part: Boolean) -> Boolean:
        if isinstance(part, sp.And | AndThen):
            return node(part.func, *map(spelled, part.args))
        # The inputs are in no other part, so "for all inputs" can move out of one alternative.
        is_choice = isinstance(part, sp.ITE) and not _has_equivalence(part.args[0])
        alternatives = part.args if isinstance(part, sp.Or | OrElse) else ()
        if is_choice or sum(map(_has_equivalence, alternatives)) == 1:
            return node(part.func, *map(spelled, part.args))
        if not isinstance(part, Equivalent):
            if _has_equivalence(part):
                raise Undecided("an equivalence cannot be denied, and two cannot be alternatives")
            return part
        if inputs or not part.has_known_dimensions:
            return part.on(inputs) if inputs else part
        added = part.everywhere(taken)
        ranges.update(dict.fromkeys(added))
        return part.on([symbol for symbol, _, _ in added])

    if _has_equivalence(*whole.given):
        raise Undecided("an equivalence cannot be a condition")
    if not _has_equivalence(whole.claim):
        return whole
    return replace(whole, claim=spelled(whole.claim), ranges=tuple(ranges))


def _has_equivalence(*claims: Boolean) -> bool:
    return any(isinstance(part, Equivalent) for part in subterms(*claims))
