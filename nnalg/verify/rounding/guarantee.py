"""Certificates for rounded weights, and for a program that computes with them.

Statement: at every input in the ranges that is a number of the type, the program's outputs are
within `upper + rounding` of the target. It is the triangle inequality on three proved bounds:

    |network - target|                   by `certify`
    |rounded weights - network|          in exact arithmetic; with the first, this gives `upper`
    |program - rounded weights|          `rounding`

For `rtol` and `side`, the last two are also bounded as a share of the allowed error at each point,
and the network is proved to leave that share free at both ends of its band.

`certify` is not run on the rounded weights themselves, because it recognises squares and products
by exact proportions between weights, which rounding breaks.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from nnalg.algebra.certificates.certificate import Certificate, issued
from nnalg.algebra.certificates.tolerance import Tolerance
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.passes.lowering.layers import affine_layers
from nnalg.scalars import exact
from nnalg.scalars.complex.gaussian import parts_of
from nnalg.scalars.ranges import Range, is_rectangle
from nnalg.support.clock import Clock
from nnalg.verify.certifying import Accuracy, allowed_range, certify_accuracy
from nnalg.verify.rounding.allowed_errors import AllowedErrors
from nnalg.verify.rounding.groups import Intervals
from nnalg.verify.rounding.propagation import AllowedOn, ErrorPropagation
from nnalg.verify.rounding.row_errors import arithmetic_errors, weight_errors
from nnalg.verify.search.boxes import float_above, float_below

#: A bound on rounding is not tightened once it is below this share of the tolerance.
NEGLIGIBLE = 1e-3
# The same for a share at each point, which takes more work.
_SMALL_SHARE = 0.02
# A complex error is at most sqrt(2) times the larger of its parts.
_MODULUS = 1.4143


class RoundingBound(NamedTuple):
    #: How far the rounded weights are from the network, in exact arithmetic.
    weights: float
    #: How far a program that computes in the type is from the rounded weights.
    arithmetic: float

    @property
    def total(self) -> float:
        return _sum_above(*self)


def exact_layers(net: Network) -> list[Affine]:
    return list(net.maps if type(net) is Leaf else affine_layers(net))


def bound_rounding(
    net: Network,
    layers: Sequence[Affine],
    ranges: Sequence[Range],
    dtype: np.dtype | None,
    goal: float,
    clock: Clock,
    allowed_on: AllowedOn | None = None,
) -> RoundingBound:
    """For float layers of a piecewise-linear network. With no `dtype`, no program is covered."""
    if not all(np.isfinite(array).all() for layer in layers for array in layer.floats):
        return RoundingBound(math.inf, math.inf)
    own, factor = exact_layers(net), 1.0
    ends = [tuple(map(exact.from_sympy, given[1:])) for given in ranges]
    if net.is_complex or any(map(is_rectangle, ranges)):
        # Only the last layer can be complex, and only an affine network takes complex inputs.
        own, layers = ([*maps[:-1], _on_parts(maps[-1], len(maps) == 1)] for maps in (own, layers))
        if len(layers) == 1:
            ends = [side for pair in ends for side in zip(*map(parts_of, pair), strict=True)]
        factor = _MODULUS
    box = Intervals(
        np.array([[float_below(low)] for low, _ in ends]),
        np.array([[float_above(high)] for _, high in ends]),
    )
    propagation, weights, arithmetic = ErrorPropagation(layers, net.activations), 0.0, 0.0
    bound = partial(propagation.bound, clock=clock, allowed_on=allowed_on)
    if dtype is not None:
        leaks = [*propagation.leaks, 0.0]
        errors = [arithmetic_errors(m, dtype, leak) for m, leak in zip(layers, leaks, strict=True)]
        arithmetic = bound(errors, box, 0.8 * goal / factor)
    if own != list(layers):
        errors = list(map(weight_errors, layers, own))
        weights = bound(errors, box, max(0.2 * goal / factor, arithmetic / 20))
    return RoundingBound(factor * weights, factor * arithmetic)


def rounding_share(
    net: Network, layers: Sequence[Affine], accuracy: Accuracy, dtype: np.dtype | None, clock: Clock
) -> float:
    """At no point is rounding more than this share of the allowed error, which must have a size."""
    return _with_share(net, layers, accuracy, dtype, clock)[1]


def _with_share(
    net: Network, layers: Sequence[Affine], accuracy: Accuracy, dtype: np.dtype | None, clock: Clock
) -> tuple[RoundingBound, float]:
    _, ranges, tolerance = accuracy
    spans = [allowed_range(formula, ranges, tolerance, clock) for formula in accuracy.formulas]
    least, most = float_below(min(s[0] for s in spans)), float_above(max(s[1] for s in spans))
    rounding = bound_rounding(net, layers, ranges, dtype, NEGLIGIBLE * most, clock)
    if not rounding.total:
        return rounding, 0.0
    share = math.nextafter(rounding.total / least, math.inf) if least else math.inf
    if share > NEGLIGIBLE and least < most:
        allowed_on = AllowedErrors(accuracy, clock)
        pointwise = bound_rounding(net, layers, ranges, dtype, _SMALL_SHARE, clock, allowed_on)
        share = min(share, pointwise.total)
    return rounding, share


def certify_rounded(
    net: Network,
    layers: Sequence[Affine],
    accuracy: Accuracy,
    dtype: np.dtype | None,
    clock: Clock,
    known: Certificate | None = None,
) -> Certificate:
    """The certificate of `Leaf(layers)`, which are the network's weights as floats.

    Its `keeps_tolerance` says whether the proof succeeded. `known` is one for `net` to start from.
    """
    target, ranges, tolerance = accuracy
    tol = tolerance.tol

    def certified(limit: Any) -> Certificate:
        return certify_accuracy(net, Accuracy(target, ranges, Tolerance(limit)), clock)

    if tolerance.is_pointwise:
        rounding, share = _with_share(net, layers, accuracy, dtype, clock)
        found = certify_accuracy(net, accuracy, clock, share)
        tol = found.tol
    elif tol is None:
        found = known or certified(None)
        rounding = bound_rounding(net, layers, ranges, dtype, NEGLIGIBLE * found.upper, clock)
    else:
        limit = float_below(exact.from_sympy(tol))
        rounding = bound_rounding(net, layers, ranges, dtype, NEGLIGIBLE * limit, clock)
        room = -_sum_above(-limit, rounding.total)
        found = known or certified(sp.Rational(room) if room > 0 else tol)
        # Certifying stops as soon as it is below a tolerance, so more work may make room.
        if known and known.lower < room < known.upper:
            found = min(known, certified(sp.Rational(room)), key=lambda option: option.upper)
        if room < found.upper < limit and rounding.total <= NEGLIGIBLE * limit:
            rounding = bound_rounding(net, layers, ranges, dtype, limit - found.upper, clock)
    is_changed = rounding.weights > 0
    result = replace(
        found,
        lower=max(0.0, -_sum_above(-found.lower, rounding.weights)),
        upper=_sum_above(found.upper, rounding.weights),
        tol=tol,
        dtype=None if dtype is None else dtype.name,
        rounding=None if dtype is None else rounding.arithmetic,
    )
    if not is_changed:
        return issued(result, net)
    return issued(result, Leaf(layers, net.activations), issued(replace(found, tol=tol), net))


def _sum_above(first: float, second: float) -> float:
    total = first + second
    return math.nextafter(total, math.inf) if first and second else total


def _on_parts(layer: Affine, takes_parts: bool) -> Affine:
    """The real layer that gives each output's real and imaginary part."""
    rows = []
    for row in layer.exact_rows:
        real, imaginary = {}, {}
        for column, weight in row:
            place = 2 * column if takes_parts else column
            real[place], imaginary[place] = parts_of(weight)
            if takes_parts:
                real[place + 1], imaginary[place + 1] = -imaginary[place], real[place]
        rows += [real, imaginary]
    bias = [part for value in layer.exact_bias for part in parts_of(value)]
    return Affine.from_rows(rows, bias, layer.columns * (2 if takes_parts else 1))
