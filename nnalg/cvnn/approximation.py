"""`approximate` with a complex activation: complex128 weights if they do, and else long ones."""

from collections.abc import Sequence
from math import inf, prod
from typing import Any

from flint import arb

from nnalg.algebra.layers.activations import Activation
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.cvnn.activation.user_activations import read_admissible
from nnalg.cvnn.constructions.fitting import fitted
from nnalg.cvnn.constructions.order import (
    OrderFamily,
    by_neurons,
    by_tolerance,
    is_within,
    out_of_reach,
)
from nnalg.cvnn.constructions.polynomials import (
    Polynomials,
    axis_degrees,
    by_total_degree,
    highest_degrees,
)
from nnalg.cvnn.constructions.specification import Specification, deadline
from nnalg.cvnn.constructions.stencil import differenced, mass_of, stencil_for
from nnalg.cvnn.constructions.stencil_size import ADVICE, neuron_count
from nnalg.passes.values.complex.forward import survives_rounding
from nnalg.passes.values.evaluation import LAST_DIGITS
from nnalg.support import limits
from nnalg.support.clock import OutOfTime
from nnalg.support.errors import NnalgError, brief

# The sizes that a fit tries, for one variable and for several. More neurons gain nothing.
_FITS = (
    (2, 4, 6, 9, 13, 18, 24, 30, 38, 46, 56, 68, 82, 100, 120, 145, 180, 230, 300, 400),
    (8, 16, 32, 64, 120, 220, 400, 700, 1100, 1600),
)
# A fit's sampled error must leave room for what certifying adds, and for its own rounding.
_FIT_MARGIN = 1.15
# The last size gains at most this factor on one that is a quarter as large.
_LATE_GAIN = 1e5


def approximate_complex(
    expr: Any,
    ranges: Sequence[Any],
    *,
    activation: Any,
    tol: Any = None,
    neurons: Any = None,
    timeout: float = 60,
) -> Network:
    """One complex hidden layer for the target, with its certificate."""
    with deadline(timeout) as clock:
        kind, spec = read_admissible(activation), Specification(expr, ranges, tol, neurons, clock)
        spec.require_one_goal("approximate")
        if spec.neurons is None:
            return _within_tolerance(spec, kind)
        if spec.neurons > limits.FITTED_NEURONS:
            return by_neurons(spec, _stencils(spec, kind))
        if (fit := fitted(spec, kind, spec.neurons)) is None:
            raise NnalgError(
                f"A fit to {brief(spec.target)} leaves the range of complex128. "
                "Scale the target or its ranges."
            )
        return spec.certified(fit[0])


def _within_tolerance(spec: Specification, activation: Activation) -> Network:
    # net(z) rounds its value to complex128, so the certificate must leave room for that.
    rounding = spec.size * LAST_DIGITS
    if not 2 * rounding <= spec.goal:
        reason = "net(z) gives complex128 values (for exact ones, see cvnn.analytic)"
        raise out_of_reach(spec, reason, 2 * rounding)
    spec.goal = (spec.goal - rounding).lower()
    net, reached = _smallest_fit(spec, activation)
    return net or by_tolerance(spec, _stencils(spec, activation), reached)


def _smallest_fit(spec: Specification, activation: Activation) -> tuple[Network | None, float]:
    """A fit that is within the tolerance even in a plain forward pass, and the least error seen."""
    clock, least = spec.clock.share(0.6), inf
    sizes = _FITS[spec.inputs > 1]
    for neurons in sizes:
        try:
            fit = fitted(spec, activation, neurons) if not clock.is_over else None
        except OutOfTime:
            break
        if fit is None:
            break
        if fit[1] * _FIT_MARGIN <= spec.goal:
            net = spec.certified(fit[0], share=0.5)
            if is_within(spec, net, spec.goal) and survives_rounding(net):
                return net, least
        else:
            least = min(least, fit[1])
        if 4 * neurons >= sizes[-1] and spec.inputs > 1 and fit[1] > spec.goal * _LATE_GAIN:
            break
    return None, least


def _stencils(spec: Specification, activation: Activation) -> OrderFamily:
    """Theorem 3.1 for the Chebyshev series up to a total degree, without its idle neurons."""
    error = spec.size * LAST_DIGITS / 64 if spec.tol is None else spec.goal / 64

    axes = axis_degrees(spec)
    caps = [x + y for x, y in zip(axes[::2], axes[1::2], strict=True)]

    def degrees(total: int) -> list[int]:
        # One variable always grows, so that a number of neurons picks a finite degree.
        return [int(total if cap == max(caps) else min(total, cap)) for cap in caps]

    def require_room(total: int) -> None:
        limits.require(prod(spec.counts(total + 3)), limits.GRID_POINTS, "samples", ADVICE)
        stencil_for(spec, activation, degrees(total), spec.size * arb(3) ** total, error)

    def network(total: int, outputs: Polynomials) -> Leaf:
        used = highest_degrees(outputs)
        stencil = stencil_for(spec, activation, used, mass_of(spec, outputs, used), error)
        return differenced(spec, activation, outputs, stencil, keep_idle=False)

    return OrderFamily(
        "approximate",
        lambda total: neuron_count(degrees(total)),
        require_room,
        lambda total: by_total_degree(spec, total),
        network,
    )
