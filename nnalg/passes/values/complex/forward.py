"""Whether a plain complex128 pass over a complex network's weights gives its values."""

from collections.abc import Sequence

import numpy as np

from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.traversal import nodes_of
from nnalg.passes.values.measured_rounding import measure_rounding, seeded_points
from nnalg.scalars.float_types import DOUBLE
from nnalg.scalars.ranges import Range
from nnalg.support.errors import NnalgError

_PROBES, _PROBED_NEURONS = 256, 2**16
# The rounding that may pass, relative to the values: in general, and in a least-squares fit.
_STRICT, _FITTED = 1e-10, 1e-3
_SMALL_STEP = 2.0**-8
_FEWEST_FITTED = 8


def tolerance_left(net: Network) -> float | None:
    """What the network's certificate leaves of its tolerance, if it has one and meets it."""
    certificate = net.certificate
    if certificate is None or certificate.tol is None:
        return None
    room = float(certificate.tol) - (
        certificate.lower if certificate.sampled else certificate.upper
    )
    return room if room >= 0 else None


def require_rounding_safe(net: Network, layers: Sequence[Affine]) -> None:
    """Refuse these rounded layers of the network if running them would give wrong values."""
    noise, allowed = _noise_and_room(net, layers)
    if not noise <= allowed:
        wrong = f"be off by {noise:.1g}, where {allowed:.1g} could pass"
        raise NnalgError(
            f"The weights of {net.outline()} need more bits than complex128 has: a forward pass "
            f"would {wrong if noise < np.inf else 'fail'}. Use .lower(exact=True), or evaluate the "
            "network itself with net(z)."
        )


def survives_rounding(leaf: Leaf) -> bool:
    noise, allowed = _noise_and_room(leaf, leaf.maps)
    return noise <= allowed


def _noise_and_room(net: Network, layers: Sequence[Affine]) -> tuple[float, float]:
    certificate = net.certificate
    noise, size = _rounding(net, layers, certificate.ranges if certificate else ())
    if (room := tolerance_left(net)) is not None:
        return noise, room
    shallow = [n for n in nodes_of(net) if isinstance(n, Leaf) and n.depth == 2 and n.is_complex]
    # A fit beside it, or a small factor, must not hide a part that needs more bits.
    for leaf in (leaf for leaf in shallow if leaf is not net and not _is_fit(leaf)):
        own, own_size = _rounding(leaf, leaf.maps, ())
        if not own <= _STRICT * own_size:
            return own, _STRICT * own_size
    if any(map(_is_fit, shallow)):
        return noise, max(_FITTED * size, certificate.lower if certificate else 0)
    return noise, _STRICT * size


def _rounding(
    net: Network, layers: Sequence[Affine], ranges: Sequence[Range]
) -> tuple[float, float]:
    """The largest error of a plain pass at some probes, and the size of the values, at least 1.

    The probes are in the ranges, or else in the unit square.
    """
    corners = [(complex(low), complex(high)) for _, low, high in ranges]
    if len(corners) != net.input_dim or not np.isfinite(corners).all():
        corner = 1 + 1j if all(kind.is_complex for kind in net.kinds) else 1 + 0j
        corners = [(-corner, corner)] * net.input_dim
    count = int(np.clip(_PROBED_NEURONS // net.neurons, 8, _PROBES))
    points = seeded_points(np.array(corners).T[:, :, None], count, DOUBLE)
    measured = measure_rounding(net, layers, points, DOUBLE)
    return float(measured.errors.max()), float(max(1, measured.values.max()))


def _is_fit(leaf: Leaf) -> bool:
    """A fit is made in complex128 and lives with its rounding; a difference quotient does not."""
    weights, bias = (np.abs(array).max(initial=0) for array in leaf.maps[0].floats)
    in_floats = all(layer.in_floats for layer in leaf.maps)
    return bool(in_floats and leaf.neurons >= _FEWEST_FITTED and weights > _SMALL_STEP * bias)
