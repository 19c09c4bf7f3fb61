"""A smooth target that no choice of output weights brings near a given first layer.

With more points than neurons, some combination of values at the points is zero for every network.
Bumps at those points, with the signs of that combination, make a target that it does not cancel.
"""

from dataclasses import dataclass
from itertools import count
from math import prod
from typing import Any

import numpy as np
import sympy as sp
from flint import acb, acb_mat, arb, fmpq, fmpz_poly

from nnalg.algebra.layers.activations import Activation
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import read_known_count
from nnalg.passes.lowering.layers import affine_layers
from nnalg.scalars import exact
from nnalg.scalars.balls import rational_end
from nnalg.scalars.exact import Exact
from nnalg.scalars.ranges import Range
from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief
from nnalg.support.threads import working_precision
from nnalg.verify.search.boxes import float_below

Neuron = tuple[tuple[tuple[int, Exact], ...], Exact]

_PRECISIONS = (512, 2048, 8192)
_PHASE_BITS = 40


@dataclass(frozen=True, repr=False)
class HardTarget:
    """`target` has C^k norm at most 1, and every output layer is off by `error` at some point."""

    target: sp.Expr
    ranges: tuple[Range, ...]
    k: int
    #: Proved, and rounded down.
    error: float
    points: tuple[tuple[sp.Expr, ...], ...]

    def __repr__(self) -> str:
        return (
            f"<{len(self.points)} bumps with C^{self.k} norm at most 1: "
            f"every output layer is off by about {self.error:.3g} or more>"
        )


def hard_target(net: Network, k: Any) -> HardTarget:
    """A C^k target on the unit square that defeats every output layer on this first layer."""
    k = read_known_count(k, "k", 0)
    limits.require(k, limits.WITNESS_SMOOTHNESS, "derivatives")
    neurons = _distinct_neurons(net)
    axes = 2 * net.input_dim
    # One more equation than neurons, for an output bias, and one more point than equations.
    side = next(side for side in count(1) if side**axes >= len(neurons) + 2)
    for seed, bits in enumerate(_PRECISIONS):
        cubes = np.random.default_rng(seed).choice(side**axes, len(neurons) + 2, replace=False)
        places = np.array(np.unravel_index(np.sort(cubes), (side,) * axes)).T.tolist()
        centers = [[fmpq(2 * index + 1, side) - 1 for index in place] for place in places]
        with working_precision(bits):
            if combination := _vanishing_combination(neurons, next(iter(net.kinds)), centers):
                return _bumps(centers, combination, side, k)
    raise NnalgError(
        f"The neurons of {net.outline()} are linearly dependent at the points that were tried, to "
        f"{bits} bits. Leave out the neurons that others already span."
    )


def _distinct_neurons(net: Network) -> list[Neuron]:
    """The neurons that are not constant, each once."""
    if not isinstance(net, Network) or net.depth != 2 or not any(k.is_complex for k in net.kinds):
        shown = net.outline() if isinstance(net, Network) else brief(net)
        raise NnalgError(f"hard_target takes a network with one complex hidden layer, not {shown}.")
    net.require_numbers("hard_target")
    limits.require(net.neurons, limits.WITNESS_NEURONS, "neurons for hard_target")
    limits.require(net.input_dim, limits.COMPLEX_INPUTS, "complex variables")
    first = next(affine_layers(net))
    pairs = zip(map(tuple, first.exact_rows), first.exact_bias, strict=True)
    return list(dict.fromkeys((row, bias) for row, bias in pairs if row))


def _vanishing_combination(
    neurons: list[Neuron], activation: Activation, centers: list[list[fmpq]]
) -> list[acb] | None:
    """Balls around weights, one a point, under which each neuron and each constant sums to zero."""
    points = [[acb(x, y) for x, y in zip(c[::2], c[1::2], strict=True)] for c in centers]
    rows = [[acb(1)] * len(points)]
    for weights, bias in neurons:
        offset, balls = exact.to_ball(bias), [(i, exact.to_ball(w)) for i, w in weights]
        row = [activation.ball(sum((w * z[i] for i, w in balls), offset)) for z in points]
        if not all(value.is_zero() for value in row):
            rows.append(row)
    square = acb_mat([row[: len(rows)] for row in rows])
    try:
        solution = square.solve(acb_mat([[-row[-1]] for row in rows]), algorithm="lu").entries()
    except ZeroDivisionError:
        return None
    found = [*solution, *[acb(0)] * (len(points) - len(rows) - 1), acb(1)]
    is_sharp = sum(value.rad() for value in found) * 2**_PHASE_BITS < sum(map(abs, found))
    return found if is_sharp else None


def _bumps(centers: list[list[fmpq]], combination: list[acb], side: int, k: int) -> HardTarget:
    inputs = len(centers[0]) // 2
    symbols = sp.symbols(f"z1:{inputs + 1}") if inputs > 1 else (sp.Symbol("z"),)
    axes = [part(z) for z in symbols for part in (sp.re, sp.im)]
    with working_precision(_PHASE_BITS):
        height = rational_end((1 / (_bump_norm(len(axes), k) * side**k)).lower())
    phases = list(map(_opposite_phase, combination))
    aligned = sum(v * exact.to_ball(phase) for v, phase in zip(combination, phases, strict=True))
    error = float_below(height * abs(aligned) / sum(map(abs, combination)))

    profiles = {
        (axis, x): sp.Max(0, 1 - (side * (part - exact.to_sympy(x))) ** 2, evaluate=False)
        ** (k + 1)
        for axis, part in enumerate(axes)
        for x in {center[axis] for center in centers}
    }
    bumps = (
        exact.to_sympy(phase * height) * prod(profiles[pair] for pair in enumerate(center))
        for phase, center in zip(phases, centers, strict=True)
    )
    points = tuple(
        tuple(exact.to_sympy(exact.gaussian(x, y)) for x, y in zip(c[::2], c[1::2], strict=True))
        for c in centers
    )
    ranges = tuple((z, -1 - sp.I, 1 + sp.I) for z in symbols)
    return HardTarget(sp.Add(*bumps), ranges, k, error, points)


def _opposite_phase(value: acb) -> Exact:
    """Nearly conj(value) / |value|, with each part rounded towards zero."""
    if 0 in value:
        return exact.ZERO
    phase = value.mid().conjugate() / abs(value.mid())
    scale = 2**_PHASE_BITS
    parts = (
        fmpq((rational_end(part.abs_lower()) * scale).floor(), scale) * (-1 if part < 0 else 1)
        for part in (phase.real, phase.imag)
    )
    return exact.gaussian(*parts)


def _bump_norm(axes: int, k: int) -> arb:
    """The C^k norm of the product over the axes of (1 - t^2)^(k + 1), on the unit cube."""
    profile, peaks = fmpz_poly([1, 0, -1]) ** (k + 1), []
    with working_precision(256 + 4 * k):
        for _ in range(k + 1):
            slope = profile.derivative()
            # All these roots are real and in [-1, 1], by Rolle's theorem; the ends give zero.
            peaks.append(max(abs(profile(root)).upper() for root, _ in slope.complex_roots()))
            profile = slope
        best = peaks
        for _ in range(axes - 1):
            best = [
                max((best[total - own] * peaks[own]).upper() for own in range(total + 1))
                for total in range(k + 1)
            ]
        return max(best)
