"""The exact linear pieces of a network with one input."""

from collections.abc import Sequence

from nnalg.algebra.construction import Construction
from nnalg.algebra.flow import Machine, Values
from nnalg.algebra.layers.activations import Activation
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.network import Network
from nnalg.scalars.exact import ONE, ZERO, Exact, sign
from nnalg.scalars.hinges import Hinges, require_few_pieces
from nnalg.support import limits
from nnalg.support.clock import Clock
from nnalg.support.errors import NnalgError


class HingeMachine(Machine):
    """Sweeps the breakpoints through a network, for x between `low` and `high`."""

    def __init__(self, low: Exact | None, high: Exact | None, most: int, clock: Clock) -> None:
        self.low, self.high, self.most, self.clock = low, high, most, clock

    def affine(self, layer: Affine, values: Values) -> Sequence[Hinges]:
        return [
            self.checked(Hinges.combined(((w, values[column]) for column, w in row), bias))
            for row, bias in zip(layer.exact_rows, layer.exact_bias, strict=True)
        ]

    def activate(self, activation: Activation, values: Values) -> Sequence[Hinges]:
        leak: Exact = activation.leak
        function = Hinges(leak, ZERO, [(ZERO, ONE - leak)])
        return [self.through(function, value) for value in values]

    def through(self, function: Hinges, value: Hinges) -> Hinges:
        return self.checked(function.after(value, self.low, self.high, self.most))

    def shortcut(self, node: Network, values: Values) -> list[Hinges] | None:
        if not isinstance(node, Construction) or node.input_dim != 1:
            return None
        function = node.hinges_between(*self.extremes(values[0]), self.most)
        return None if function is None else [self.through(function, values[0])]

    def extremes(self, value: Hinges) -> tuple[Exact, Exact]:
        """The least and greatest value, with one past every shortcut's knots for infinity."""
        ends = [*value.knots[:1], *value.knots[-1:], self.low or ZERO, self.high or ZERO]
        low = min(ends) if self.low is None else self.low
        reached = [*value.extremes(low, max(ends) if self.high is None else self.high)]
        for end, slope in ((self.low, -value.lines[0][0]), (self.high, value.lines[-1][0])):
            if end is None and (direction := sign(slope)):
                reached.append(ONE * direction * 2**4096)
        return min(reached), max(reached)

    def checked(self, value: Hinges) -> Hinges:
        self.clock.spend(3e-5, f"{len(value.bends) + 1:,} pieces")
        require_few_pieces(len(value.bends) + 1, self.most)
        return value


def network_hinges(net: Network, low: Exact | None, high: Exact | None) -> Values:
    """The function of each output of a network with one input."""
    net.require_numbers("A list of pieces")
    if net.input_dim != 1:
        raise NnalgError(
            f"Pieces need a network with 1 input, but {net.outline()} has {net.input_dim}. "
            "Restrict it to a line, as in net @ Aff([[1], [0]], [0, 2])."
        )
    if not is_piecewise_linear(net):
        raise NnalgError(f"{net.outline()} is not a real ReLU network, so it has no linear pieces.")
    with Clock(task="Sweeping breakpoints") as clock:
        return HingeMachine(low, high, limits.PIECES, clock).run(net, [Hinges(ONE, ZERO)])


def has_only_rectifiers(net: Network) -> bool:
    """Its weights may still be complex, where no activation follows them."""
    return all(kind.leak is not None for kind in net.kinds)


def is_piecewise_linear(net: Network) -> bool:
    return has_only_rectifiers(net) and not net.is_complex
