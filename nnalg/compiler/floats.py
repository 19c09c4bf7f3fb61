"""A network's rounding in floats. It guides the search, and proves nothing."""

import numpy as np

from nnalg.algebra.network import Network

_PROBING_NOISE = 2.0**-40
_ROUNDING = 2.0**-53


def rounding_noise(net: Network, points: np.ndarray) -> float:
    """About how far rounding moves a float64 pass over the layers, at points given as columns.

    Each sum is disturbed in proportion to the size of its terms, by far more than one rounding so
    that the effect can be measured, and the effect is then scaled back.
    """
    random = np.random.default_rng(0)
    plain = disturbed = points
    with np.errstate(all="ignore"):
        for number, (weights, bias) in enumerate(net.lower(sparse=True)):
            if number:
                plain, disturbed = np.maximum(plain, 0), np.maximum(disturbed, 0)
            size = abs(weights) @ np.abs(plain) + np.abs(bias)[:, None]
            plain = weights @ plain + bias[:, None]
            disturbed = weights @ disturbed + bias[:, None]
            disturbed += _PROBING_NOISE * size * random.uniform(-1, 1, size.shape)
        noise = np.abs(disturbed - plain).max() * _ROUNDING / _PROBING_NOISE
    return float(np.nan_to_num(noise, nan=np.inf))
