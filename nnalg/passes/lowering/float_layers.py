"""A network's layers with each entry rounded to a float type."""

import numpy as np

from nnalg.algebra.layers.affine import Affine
from nnalg.scalars.float_types import element_type


def rounded(layer: Affine, dtype: np.dtype) -> Affine:
    """The layer in this precision, without the entries that became zero."""
    with np.errstate(over="ignore"):
        weights, bias = (a.astype(element_type(dtype, np.iscomplexobj(a))) for a in layer.floats)
    kept = weights != 0
    starts = np.concatenate([[0], np.cumsum(kept)])[layer.starts]
    return Affine(layer.columns, starts, layer.indices[kept], weights[kept], bias)
