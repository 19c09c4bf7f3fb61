"""What each Python operator builds."""

from typing import Any

from nnalg.algebra.construction import Cpy
from nnalg.algebra.families.repetition import repeated
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.layers.written_arrays import read_array
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import (
    Compose,
    Joined,
    Scale,
    Stack,
    Sum,
    require_equal_dimensions,
    with_omitted_pair_filled,
)
from nnalg.algebra.parameters import read_count, without_domain
from nnalg.scalars import exact
from nnalg.scalars.numbers import Scalar, exact_number
from nnalg.support.errors import NnalgError, brief

_NODES: dict[str, type[Joined]] = {node.sign: node for node in (Compose, Stack, Sum)}


def join(sign: str, left: Any, right: Any) -> Network:
    """`left sign right`. A left operand made by the same operator is extended."""
    _require_networks(sign, left, right)
    left, right = with_omitted_pair_filled((left, right))
    return _NODES[sign].assemble(True, (left, right))


def fan_out(left: Any, right: Any) -> Network:
    _require_networks("&", left, right)
    require_equal_dimensions((left, right), "input", "joined by &")
    return (left | right) @ Cpy(2, without_domain(left.input_dim))


def multiply(net: Network, factor: Scalar) -> Network:
    if isinstance(factor, Network):
        raise NnalgError(
            "Two networks cannot be multiplied, because a product is only approximate. "
            "Write Prd(q, eps) @ (a & b), or a @ b to compose them."
        )
    return Scale(factor, net)


def divide(net: Network, divisor: Scalar) -> Network:
    number = exact_number(divisor, "The divisor of a network")
    if number.is_zero:
        raise NnalgError(f"A network cannot be divided by {divisor}.")
    return Scale(1 / number, net)


def shift(net: Network, constant: Any, sign: int = 1) -> Network:
    """`net + constant`, for one number or one for each output."""
    offsets = read_array(constant, "What is added to a network")
    if offsets.ndim == 0 and not offsets.any():
        return net.with_certificate(None)  # The built-in sum starts from 0.
    if offsets.ndim == 0 and not isinstance(net.output_dim, int):
        each = shift(Leaf([Affine.identity(1)]), constant, sign).parts[0]
        return Compose(repeated(Stack, each, None, 1, net.output_dim), net)
    size = _known_outputs(net, "Adding a number")
    if offsets.shape not in ((), (size,), (size, 1)):
        raise NnalgError(
            f"Dimensions {size} and {offsets.size} do not match: {net.outline()} has {size} "
            f"outputs. Add one number, or one for each output, not {brief(constant)}."
        )
    values = offsets.reshape(-1).tolist()
    bias = [sign * (v if offsets.dtype == object else exact.from_float(v)) for v in values]
    return Compose(Leaf([Affine.identity(size, bias=bias * (size // len(bias)))]), net)


def select(net: Network, index: Any) -> Network:
    size = _known_outputs(net, "Choosing an output")
    position = read_count(index, "The index of an output", -size)
    if not isinstance(position, int) or position >= size:
        raise NnalgError(f"{net.outline()} has outputs 0 to {size - 1}, not {brief(index)}.")
    return Compose(
        Leaf([Affine.from_rows([{position % size: exact.ONE}], [exact.ZERO], size)]), net
    )


def _known_outputs(net: Network, purpose: str) -> int:
    if not isinstance(net.output_dim, int):
        net.require_numbers(purpose)
    return int(net.output_dim)


def _require_networks(sign: str, *operands: Any) -> None:
    for operand in operands:
        if isinstance(operand, type) and issubclass(operand, Network):
            raise NnalgError(f"{operand.__name__} needs brackets: write {operand.__name__}(...).")
        if not isinstance(operand, Network):
            raise NnalgError(
                f"Both sides of {sign} must be networks, but one is {brief(operand)}. "
                "For a matrix or a constant, write Aff(W, b); to evaluate, write net(x)."
            )
