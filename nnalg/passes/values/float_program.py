"""An expression compiled to a flat list of NumPy steps, run on a bounded batch of points."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from nnalg.algebra.construction import Construction, Kernel
from nnalg.algebra.flow import Machine, Values
from nnalg.algebra.layers.activations import Activation
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.passes.values.complex.shallow import ShallowValues, cancels
from nnalg.passes.values.measured_rounding import perturbed_layer, perturbed_step

FloatStep = Callable[[np.ndarray], np.ndarray]
#: Rows of the results of earlier steps; step 0 is the input.
RowSpans = list[tuple[int, slice]]

_WORKING_FLOATS = 2**21
_MOST_POINTS = 8192
# Weights beyond this can cancel enough digits to make a float result wrong.
_LARGE_WEIGHT = 2.0**10


class _Instruction(NamedTuple):
    step: FloatStep
    #: The same step with its weights moved by a few roundings.
    perturbed: FloatStep
    source: RowSpans
    rows: int


class FloatProgram(Machine):
    """Values here are (step, row) pairs. Arrays have one row for each value, one column a point."""

    def __init__(self, net: Network) -> None:
        self._instructions: list[_Instruction] = []
        self._layer_steps = cache(self._compile_layer)
        self._kernel = cache(lambda node: node.kernel())
        self._shallow = cache(ShallowValues)
        self._scratch = 0
        self._latest_layer: Values = ()
        # A complex network may promise 1e-14, which ordinary weights can already spoil.
        self.may_cancel = net.is_complex
        self._result = _source(self.run(net, [(0, row) for row in range(net.input_dim)]))

        sources = [instruction.source for instruction in self._instructions] + [self._result]
        last_use = {step: reader for reader, source in enumerate(sources) for step, _ in source}
        self._finished: list[list[int]] = [[] for _ in sources]
        for step in range(1, len(sources)):
            self._finished[last_use.get(step, step - 1)].append(step)
        live = peak = net.input_dim + net.output_dim
        for instruction, finished in zip(self._instructions, self._finished, strict=False):
            live += instruction.rows
            peak = max(peak, live + sum(rows.stop - rows.start for _, rows in instruction.source))
            live -= sum(self._instructions[step - 1].rows for step in finished)
        self.points_at_once = int(
            np.clip(_WORKING_FLOATS // (peak + self._scratch), 1, _MOST_POINTS)
        )

    def __call__(self, points: np.ndarray, perturbed: bool = False) -> np.ndarray:
        results: list[Any] = [points]
        for instruction, finished in zip(self._instructions, self._finished, strict=False):
            step = instruction.perturbed if perturbed else instruction.step
            results.append(step(_gathered(results, instruction.source)))
            for earlier in finished:
                results[earlier] = None
        return _gathered(results, self._result)

    def affine(self, layer: Affine, values: Values) -> Sequence[Any]:
        self._latest_layer = self._emit(*self._layer_steps(layer), values, layer.rows)
        return self._latest_layer

    def activate(self, activation: Activation, values: Values) -> Sequence[Any]:
        # Activations work in place, so the values must be a result that nothing else reads.
        is_fresh = values is self._latest_layer
        step = activation.floats if is_fresh else lambda array: activation.floats(array.copy())
        return self._emit(step, step, values, len(values))

    def shortcut(self, node: Network, values: Values) -> Sequence[Any] | None:
        if isinstance(node, Leaf) and cancels(node):
            run = self._shallow(node)
            return self._emit(
                run, perturbed_step(run, len(self._instructions)), values, node.output_dim
            )
        kernel: Kernel | None = self._kernel(node) if isinstance(node, Construction) else None
        if kernel is None:
            return None
        self._scratch = max(self._scratch, kernel.scratch)
        return self._emit(kernel.run, kernel.run, values, node.output_dim)

    def _compile_layer(self, layer: Affine) -> tuple[FloatStep, FloatStep]:
        weights, bias = layer.floats
        self.may_cancel |= bool(np.abs(np.append(weights, bias)).max() > _LARGE_WEIGHT)
        perturbed = cache(lambda: layer_step(perturbed_layer(layer)))
        return layer_step(layer), lambda values: perturbed()(values)

    def _emit(self, step: FloatStep, perturbed: FloatStep, values: Values, rows: int) -> Values:
        self._instructions.append(_Instruction(step, perturbed, _source(values), rows))
        return tuple((len(self._instructions), row) for row in range(rows))


def layer_step(layer: Affine) -> FloatStep:
    """A layer as a function on (inputs, points) arrays. It returns a new array."""
    cells = layer.rows * layer.columns
    matrix = layer.dense() if cells <= 4096 + 16 * len(layer.weights) else layer.sparse()
    product = np.multiply if layer.columns == 1 and isinstance(matrix, np.ndarray) else None
    bias = layer.floats[1][:, None]
    if np.iscomplexobj(bias):
        matrix = matrix.astype(complex)
    has_bias = bias.any()

    def step(values: np.ndarray) -> np.ndarray:
        result: np.ndarray = product(matrix, values) if product else matrix @ values
        if has_bias:
            result += bias
        return result

    return step


def _source(values: Values) -> RowSpans:
    spans: list[list[int]] = []
    for step, row in values:
        if spans and spans[-1][0] == step and spans[-1][2] == row:
            spans[-1][2] += 1
        else:
            spans.append([step, row, row + 1])
    return [(step, slice(start, stop)) for step, start, stop in spans]


def _gathered(results: list[np.ndarray], source: RowSpans) -> np.ndarray:
    if len(source) == 1:
        return results[source[0][0]][source[0][1]]
    return np.concatenate([results[step][rows] for step, rows in source])
