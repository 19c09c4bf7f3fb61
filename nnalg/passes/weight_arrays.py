"""`net.lower()`: the layers as NumPy, SciPy or sympy matrices."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import sympy as sp

from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.network import Network
from nnalg.passes.lowering.layers import affine_layers
from nnalg.passes.values.complex.forward import require_rounding_safe
from nnalg.scalars import exact
from nnalg.support import limits
from nnalg.support.errors import LimitError


def lower(net: Network, sparse: bool, as_sympy: bool) -> tuple[tuple[Any, Any], ...]:
    if as_sympy:
        return tuple(_sympy_layer(layer, sparse) for layer in affine_layers(net))
    net.require_numbers("Lowering to floats")
    dtype = np.dtype(complex if net.is_complex else float)
    if not sparse and net.params * dtype.itemsize > limits.DENSE_BYTES:
        raise LimitError(
            f"The {net.params:,} dense parameters of {net.outline()} would take "
            f"{net.params * dtype.itemsize // 2**30:,} GiB, and the limit is "
            f"{limits.DENSE_BYTES // 2**30} GiB. Use .lower(sparse=True)."
        )
    layers: Iterable[Affine] = affine_layers(net, rounded=True)
    if any(kind.is_complex for kind in net.kinds):
        require_rounding_safe(net, layers := list(layers))
    return tuple(
        (
            (layer.sparse() if sparse else layer.dense()).astype(dtype, copy=False),
            layer.bias.astype(dtype),
        )
        for layer in layers
    )


def _sympy_layer(layer: Affine, sparse: bool) -> tuple[sp.MatrixBase, sp.MatrixBase]:
    entries = {
        (row, column): exact.to_sympy(weight)
        for row, weights in enumerate(layer.exact_rows)
        for column, weight in weights
    }
    matrix = sp.SparseMatrix(layer.rows, layer.columns, entries)
    bias = sp.Matrix([exact.to_sympy(value) for value in layer.exact_bias])
    return matrix if sparse else sp.Matrix(matrix), bias
