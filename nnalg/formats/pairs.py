"""Complex layers as real ones, on values laid out as re, im, re, im, ..."""

from collections.abc import Sequence

import numpy as np

from nnalg.algebra.layers.activations import LayerActivation, is_complex_layer
from nnalg.algebra.layers.affine import Affine
from nnalg.support.errors import NnalgError


def real_values(activations: Sequence[LayerActivation]) -> int:
    """How many layers take real values: a real activation admits no others, before or in it."""
    last = max(
        (i for i, kind in enumerate(activations) if not is_complex_layer(kind)), default=None
    )
    return 0 if last is None else last + 2


def paired_widths(widths: Sequence[int], activations: Sequence[LayerActivation]) -> list[int]:
    real = real_values(activations)
    return [width if index < real else 2 * width for index, width in enumerate(widths)]


def to_pairs(layers: Sequence[Affine], activations: Sequence[LayerActivation]) -> list[Affine]:
    real = real_values(activations)
    return [
        layer if index + 1 < real else _paired(layer, takes_pairs=index >= real)
        for index, layer in enumerate(layers)
    ]


def from_pairs(
    layers: Sequence[Affine], activations: Sequence[LayerActivation]
) -> list[Affine] | None:
    """The complex layers, or None if these real ones are not complex-linear."""
    real = real_values(activations)
    found = []
    for index, layer in enumerate(layers):
        takes_pairs = index >= real
        if index + 1 < real:
            found.append(layer)
            continue
        if layer.rows % 2 or (takes_pairs and layer.columns % 2) or not layer.in_floats:
            return None
        matrix = layer.sparse()[:, ::2] if takes_pairs else layer.sparse()
        bias = layer.bias[::2] + 1j * layer.bias[1::2]
        found.append(Affine.from_arrays(matrix[::2] + 1j * matrix[1::2], bias))
        if _paired(found[-1], takes_pairs) != layer:
            return None
    return found


def not_complex_linear() -> NnalgError:
    return NnalgError(
        "it has a complex activation, but its layers do not act on real and imaginary pairs as "
        "complex matrices do. Save the network again."
    )


def _paired(layer: Affine, takes_pairs: bool) -> Affine:
    from scipy.sparse import kron

    matrix, columns = layer.sparse(), 2 if takes_pairs else 1
    one, i = np.eye(2)[:, :columns], np.array([[0.0, -1.0], [1.0, 0.0]])[:, :columns]
    blocks = kron(matrix.real, one, "csr") + kron(matrix.imag, i, "csr")
    return Affine.from_arrays(blocks, layer.bias.astype(complex).view(float))
