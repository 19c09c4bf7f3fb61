"""`net(x)` and `net.exact(x)`: reading the inputs, and choosing the arithmetic."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from nnalg.algebra.application import apply_to_symbols
from nnalg.algebra.layers.activations import read_activation
from nnalg.algebra.layers.written_arrays import read_array
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.passes.lowering.layers import affine_layers
from nnalg.passes.values.complex.forward import require_rounding_safe, tolerance_left
from nnalg.passes.values.float_program import FloatProgram, FloatStep, layer_step
from nnalg.passes.values.precise import ExactMachine, PreciseValues
from nnalg.scalars import exact
from nnalg.scalars.numbers import is_scalar
from nnalg.support.errors import NnalgError, brief

# Rounding past this, relative to max(1, |value|), sends points to exact or ball arithmetic.
_REAL_NOISE, _COMPLEX_NOISE = 1e-10, 1e-13
#: No tolerance makes a complex value more accurate than this, relative to its size.
LAST_DIGITS = 2.0**-50
_LAYER_FLOATS = 2**20


def call(net: Network, inputs: Sequence[Any], activation: Any) -> Any:
    flat = inputs[0] if len(inputs) == 1 and isinstance(inputs[0], list | tuple) else inputs
    if any(isinstance(entry, sp.Expr) and entry.free_symbols for entry in flat):
        if activation is not None:
            raise NnalgError("Another activation works on numbers only, not on sympy symbols.")
        return apply_to_symbols(net, flat)
    # Rounding a sympy number's value would silently change the claim that it goes into.
    is_exact = any(isinstance(entry, sp.Expr) and not entry.has(sp.Float) for entry in inputs)
    if is_exact and activation is None and all(map(is_scalar, inputs)):
        return apply_to_symbols(net, inputs)
    net.require_numbers("Evaluation", " In a claim, apply it to a sympy number such as S(0).")
    if (
        activation is not None
        and not callable(activation)
        and read_activation(activation).is_complex
    ):
        # Complex weights may cancel beyond floats, so they get the same care as in net(z).
        return call(Leaf(affine_layers(net), activation), inputs, None)
    columns, shape = _columns(net, [_floats(entry) for entry in inputs])
    has_complex_input = any(np.iscomplexobj(column) for column in columns)
    if activation is None:
        _refuse_complex_input(net, has_complex_input)
        program: FloatProgram = net._float_program
        step, at_once = _guarded(net, program), program.points_at_once
        is_complex = net.is_complex or has_complex_input
    else:
        step, at_once, is_complex = _instantiated(net, activation, has_complex_input)
    outputs = np.empty((int(np.prod(shape)), net.output_dim), complex if is_complex else float)
    with np.errstate(all="ignore"):
        for start in range(0, len(outputs), at_once):
            points = _points(columns, shape, start, min(start + at_once, len(outputs)))
            values = step(points.astype(complex if has_complex_input else float, copy=False))
            if np.iscomplexobj(values) and not np.iscomplexobj(outputs):
                outputs = outputs.astype(complex)  # A user's callable may turn out complex.
            outputs[start : start + at_once] = values.T
    return outputs.reshape(shape if net.output_dim == 1 else (*shape, net.output_dim))[()]


def call_exactly(net: Network, inputs: Sequence[Any]) -> Any:
    net.require_numbers("Evaluation")
    columns, shape = _columns(net, [read_array(entry, "An input") for entry in inputs])
    count = int(np.prod(shape))
    outputs = np.empty((count, net.output_dim), object)
    for index in range(count):
        entries = [
            entry for column in columns for entry in _points([column], shape, index, index + 1).flat
        ]
        point = [exact.from_float(v.item()) if isinstance(v, np.number) else v for v in entries]
        if any(exact.to_sympy(v).free_symbols for v in point if isinstance(v, exact.Combination)):
            raise NnalgError("net.exact takes numbers. For a formula in symbols, use to_sympy.")
        _refuse_complex_input(net, any(map(exact.is_complex, point)))
        outputs[index] = [exact.to_sympy(value) for value in ExactMachine().run(net, point)]
    if shape == ():
        return outputs[0, 0] if net.output_dim == 1 else tuple(outputs[0])
    return outputs.reshape(shape if net.output_dim == 1 else (*shape, net.output_dim))


def _floats(entry: Any) -> np.ndarray:
    try:
        array = np.asarray(entry)
        if array.dtype == object:
            array = np.asarray(array + 0, dtype=complex)  # Adding refuses None and text.
        elif array.dtype.kind not in "iufc":
            raise TypeError
    except (TypeError, ValueError, OverflowError):
        advice = " To compose networks, write a @ b." if isinstance(entry, Network) else ""
        raise NnalgError(
            f"An input must be a number or a regular array of numbers, not {brief(entry)}.{advice}"
        ) from None
    return array.real if np.iscomplexobj(array) and not array.imag.any() else array


def _columns(net: Network, arrays: list[np.ndarray]) -> tuple[list[np.ndarray], tuple[int, ...]]:
    """Views of the inputs, each of shape (*batch, some inputs), and the batch's shape."""
    if len(arrays) == net.input_dim:
        try:
            columns = [array[..., None] for array in np.broadcast_arrays(*arrays)]
        except ValueError:
            shapes = " and ".join(str(array.shape) for array in arrays)
            raise NnalgError(f"Inputs of shapes {shapes} do not broadcast together.") from None
        return columns, columns[0].shape[:-1]
    given = len(arrays) if len(arrays) != 1 or arrays[0].ndim == 0 else arrays[0].shape[-1]
    if given != net.input_dim:
        raise NnalgError(
            f"Dimensions {net.input_dim} and {given} do not match: {net.outline()} takes "
            f"{net.input_dim} inputs. Pass that many arguments, or one array with that last axis."
        )
    return arrays, arrays[0].shape[:-1]


def _points(columns: list[np.ndarray], shape: tuple[int, ...], start: int, stop: int) -> np.ndarray:
    """Some of the points, one in each column. The whole batch is never copied."""
    blocks = [
        column.reshape(-1, column.shape[-1])[start:stop].T
        if column.flags.c_contiguous or len(shape) <= 1
        else column[np.unravel_index(np.arange(start, stop), shape)].T
        for column in columns
    ]
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def _refuse_complex_input(net: Network, has_complex_input: bool) -> None:
    if has_complex_input and not all(kind.is_complex for kind in net.kinds):
        raise NnalgError(f"{net.outline()} has a real activation, so its inputs must be real.")


def _guarded(net: Network, program: FloatProgram) -> FloatStep:
    """The float program, with a slower and sure arithmetic wherever rounding spoils it.

    Rounding is estimated by running again with perturbed weights, and only if some weight is large.
    """
    precise = cache(lambda: PreciseValues(net))

    def step(points: np.ndarray) -> np.ndarray:
        values = program(points)
        if not program.may_cancel and np.isfinite(values).all():
            return values
        sound = np.isfinite(values).all(axis=0)
        if program.may_cancel:
            noise = np.abs(program(points, perturbed=True) - values)[:, sound]
            if not (noise <= _allowed_noise(net, values[:, sound])).all():
                sound[:] = False
        values = values.astype(complex if net.is_complex else values.dtype)
        for index in np.flatnonzero(~sound & np.isfinite(points).all(axis=0)):
            values[:, index] = precise()(list(map(exact.from_float, points[:, index].tolist())))
        return values

    return step


def _allowed_noise(net: Network, values: np.ndarray) -> Any:
    """A certified network keeps its rounding within the room that its certificate leaves."""
    usual = (_COMPLEX_NOISE if net.is_complex else _REAL_NOISE) * np.maximum(1, np.abs(values))
    room = tolerance_left(net)
    if room is None:
        return usual
    floor = LAST_DIGITS * np.abs(values) if net.is_complex else 0
    return np.minimum(usual, np.maximum(room, floor))


def _instantiated(
    net: Network, activation: Any, has_complex_input: bool
) -> tuple[FloatStep, int, bool]:
    """A forward pass over the lowered layers with another activation."""
    is_complex = net.is_complex or has_complex_input
    function: Callable[[np.ndarray], Any] = activation
    if not callable(activation):
        kind = read_activation(activation)
        if is_complex:
            raise NnalgError(f"Complex values would enter {kind}, which is real.")
        function = kind.floats
    rounded = list(affine_layers(net, rounded=True))
    if any(kind.is_complex for kind in net.kinds):
        require_rounding_safe(net, rounded)
    layers = list(map(layer_step, rounded))

    def step(values: np.ndarray) -> np.ndarray:
        for layer in layers[:-1]:
            before = layer(values)
            try:
                values = np.asarray(function(before)).reshape(before.shape)
            except (TypeError, ValueError) as error:
                raise NnalgError(
                    f"The activation must map a NumPy array to one of the same shape ({error}). "
                    "For a function of one number, try numpy.vectorize."
                ) from error
        return layers[-1](values)

    return step, max(1, _LAYER_FLOATS // max(net.layers)), is_complex
