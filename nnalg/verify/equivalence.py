"""The claim that two networks compute the same function."""

from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from nnalg.core.application import Held, held_with_symbols
from nnalg.core.errors import NnalgError
from nnalg.core.network import Network
from nnalg.core.parameters import bare
from nnalg.verify.formulas import require_network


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

    def on(self, inputs: list[sp.Symbol]) -> Boolean:
        """The claim as equations between the outputs at these inputs."""
        outputs = [net(*inputs) for net in (self.first, self.second)]
        pairs = zip(*outputs, strict=True) if self.first.output_dim > 1 else [outputs]
        return sp.And(*(sp.Eq(left, right, evaluate=False) for left, right in pairs))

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
