"""`approximate` with a complex activation: complex128 weights if they do, and else long ones."""

from collections.abc import Sequence
from math import inf, prod
from typing import Any

from flint import arb

from nnalg.algebra.activations import Activation
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.cvnn.fitting import fitted
from nnalg.cvnn.order import Family, by_neurons, by_tolerance, is_within, out_of_reach
from nnalg.cvnn.polynomials import Polynomials, axis_degrees, by_total_degree, highest_degrees
from nnalg.cvnn.request import Request, deadline
from nnalg.cvnn.stencil import differenced, mass_of, stencil_for
from nnalg.cvnn.stencil_size import ADVICE, neuron_count
from nnalg.cvnn.user_activations import read_admissible
from nnalg.passes.values.complex.forward import is_faithful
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
        kind, request = read_admissible(activation), Request(expr, ranges, tol, neurons, clock)
        request.require_one_goal("approximate")
        if request.neurons is None:
            return _within_tolerance(request, kind)
        if request.neurons > limits.FITTED_NEURONS:
            return by_neurons(request, _stencils(request, kind))
        if (fit := fitted(request, kind, request.neurons)) is None:
            raise NnalgError(
                f"A fit to {brief(request.target)} leaves the range of complex128. "
                "Scale the target or its ranges."
            )
        return request.certified(fit[0])


def _within_tolerance(request: Request, activation: Activation) -> Network:
    # net(z) rounds its value to complex128, so the certificate must leave room for that.
    rounding = request.size * LAST_DIGITS
    if not 2 * rounding <= request.goal:
        reason = "net(z) gives complex128 values (for exact ones, see cvnn.analytic)"
        raise out_of_reach(request, reason, 2 * rounding)
    request.goal = (request.goal - rounding).lower()
    net, reached = _smallest_fit(request, activation)
    return net or by_tolerance(request, _stencils(request, activation), reached)


def _smallest_fit(request: Request, activation: Activation) -> tuple[Network | None, float]:
    """A fit that is within the tolerance even in a plain forward pass, and the least error seen."""
    clock, least = request.clock.share(0.6), inf
    sizes = _FITS[request.inputs > 1]
    for neurons in sizes:
        try:
            fit = fitted(request, activation, neurons) if not clock.is_over else None
        except OutOfTime:
            break
        if fit is None:
            break
        if fit[1] * _FIT_MARGIN <= request.goal:
            net = request.certified(fit[0], share=0.5)
            if is_within(request, net, request.goal) and is_faithful(net):
                return net, least
        else:
            least = min(least, fit[1])
        if 4 * neurons >= sizes[-1] and request.inputs > 1 and fit[1] > request.goal * _LATE_GAIN:
            break
    return None, least


def _stencils(request: Request, activation: Activation) -> Family:
    """Theorem 3.1 for the Chebyshev series up to a total degree, without its idle neurons."""
    error = request.size * LAST_DIGITS / 64 if request.tol is None else request.goal / 64

    axes = axis_degrees(request)
    caps = [x + y for x, y in zip(axes[::2], axes[1::2], strict=True)]

    def degrees(total: int) -> list[int]:
        # One variable always grows, so that a number of neurons picks a finite degree.
        return [int(total if cap == max(caps) else min(total, cap)) for cap in caps]

    def require_room(total: int) -> None:
        limits.require(prod(request.counts(total + 3)), limits.GRID_POINTS, "samples", ADVICE)
        stencil_for(request, activation, degrees(total), request.size * arb(3) ** total, error)

    def network(total: int, outputs: Polynomials) -> Leaf:
        used = highest_degrees(outputs)
        stencil = stencil_for(request, activation, used, mass_of(request, outputs, used), error)
        return differenced(request, activation, outputs, stencil, keep_idle=False)

    return Family(
        "approximate",
        lambda total: neuron_count(degrees(total)),
        require_room,
        lambda total: by_total_degree(request, total),
        network,
    )
