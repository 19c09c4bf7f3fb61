"""The paper's four constructions. Each gives one hidden layer, with its certificate."""

from collections.abc import Callable
from math import prod
from typing import Any

from flint import arb

from nnalg.algebra.activations import Activation
from nnalg.algebra.network import Network
from nnalg.cvnn import directions, polynomials
from nnalg.cvnn.order import Family, by_neurons, by_tolerance, is_within, out_of_reach
from nnalg.cvnn.polynomials import Polynomials
from nnalg.cvnn.request import Request, deadline
from nnalg.cvnn.stencil import Stencil, differenced, mass_of, stencil_for
from nnalg.cvnn.stencil_size import neuron_count
from nnalg.cvnn.user_activations import read_admissible
from nnalg.support.errors import NnalgError

# What the differences may add to the polynomial's error, for a target of size 1.
_SMOOTH_SLACK, _ANALYTIC_SLACK = 1e-6, 1e-15
# Each degree multiplies the sizes of the terms of a bounded polynomial by at most this.
_GROWTH = 3.15


def polynomial(
    expr: Any, *ranges: Any, tol: Any = 1e-12, activation: Any = "modrelu", timeout: float = 60
) -> Network:
    """Theorem 3.1: a polynomial in the variables and their conjugates, to within `tol`.

    With degree d in each of n variables it has (2d^2 + 2d + 1)^n neurons, whatever `tol` is.
    """
    with deadline(timeout) as clock:
        kind, request = read_admissible(activation), Request(expr, ranges, tol, None, clock)
        if request.tol is None:
            raise NnalgError("cvnn.polynomial needs a tolerance, as in tol=1e-12.")
        outputs = polynomials.exactly(request)
        degrees = [max(polynomials.highest_degrees(outputs))] * request.inputs
        mass = mass_of(request, outputs, degrees)
        # The rule for the step is no proof, and a user's activation may need a finer one.
        for slack in (request.goal, request.goal / 2**32):
            stencil = stencil_for(request, kind, degrees, mass, slack)
            net = request.certified(differenced(request, kind, outputs, stencil))
            if is_within(request, net, request.goal):
                return net
            if clock.is_over:
                raise out_of_reach(request, "time ran out; raise timeout", arb("inf"))
        assert net.certificate is not None
        raise out_of_reach(request, "the certificate stays above it", arb(net.certificate.upper))


def smooth(
    expr: Any,
    *ranges: Any,
    tol: Any = None,
    neurons: Any = None,
    activation: Any = "modrelu",
    timeout: float = 60,
) -> Network:
    """Theorem 3.2: for a C^k target, the error falls like neurons^(-k / 2n).

    With `neurons`, the first layer does not depend on the target, and the output is linear in it.
    """
    with deadline(timeout) as clock:
        kind, request = read_admissible(activation), Request(expr, ranges, tol, neurons, clock)
        family = _fixed_layers(
            "cvnn.smooth",
            request,
            kind,
            polynomials.tapered,
            _tapered_degree,
            lambda _: _SMOOTH_SLACK,
        )
        return _chosen(request, family)


def analytic(
    expr: Any,
    *ranges: Any,
    tol: Any = None,
    neurons: Any = None,
    activation: Any = "modrelu",
    timeout: float = 60,
) -> Network:
    """Theorem D.5: for an analytic target, the error falls exponentially in neurons^(1 / 2n)."""
    with deadline(timeout) as clock:
        kind, request = read_admissible(activation), Request(expr, ranges, tol, neurons, clock)
        family = _fixed_layers(
            "cvnn.analytic",
            request,
            kind,
            polynomials.truncated,
            lambda order: 2 * order,
            lambda order: min(_ANALYTIC_SLACK, 4.0**-order),
        )
        return _chosen(request, family)


def special(
    expr: Any, *ranges: Any, tol: Any = None, neurons: Any = None, timeout: float = 60
) -> Network:
    """Theorem 4.2: the error falls like neurons^(-k / (2n - 1)), with the special activation.

    The information moves into the biases, whose length is `.bias_bits`. In one variable,
    `neurons=1` together with `tol` puts all of it into a single bias.
    """
    with deadline(timeout) as clock:
        request = Request(expr, ranges, tol, neurons, clock)
        inputs = request.inputs
        is_single = request.neurons == 1 and inputs == 1 and request.tol is not None
        build = directions.on_one_tile if is_single else directions.along_directions

        def degree(order: int) -> int:
            return inputs * _tapered_degree(order)

        family = Family(
            "cvnn.special",
            lambda order: 1 if is_single else directions.direction_count(inputs, degree(order)),
            lambda order: directions.require_directions(inputs, degree(order)),
            lambda order: polynomials.tapered(request, order),
            lambda order, outputs: build(request, outputs, degree(order)),
        )
        return by_tolerance(request, family) if is_single else _chosen(request, family)


def _tapered_degree(order: int) -> int:
    return 4 * order - 2


def _chosen(request: Request, family: Family) -> Network:
    request.require_one_goal(family.name)
    return by_neurons(request, family) if request.tol is None else by_tolerance(request, family)


def _fixed_layers(
    name: str,
    request: Request,
    activation: Activation,
    expand: Callable[[Request, int], Polynomials],
    degree: Callable[[int], int],
    slack: Callable[[int], float],
) -> Family:
    """Stencils whose step comes from a bound for all targets of size 1, and not from this one."""

    def stencil(order: int) -> Stencil:
        thinness = prod((arb(1 / half) for half in request.halves if half), start=arb(1))
        mass = (9 * arb(_GROWTH) ** degree(order)) ** request.inputs
        error = arb(slack(order))
        if request.tol is not None:
            error = error.min(request.goal / request.size / 64)
        mass *= thinness ** (degree(order) // 2)
        return stencil_for(request, activation, [degree(order)] * request.inputs, mass, error)

    return Family(
        name,
        lambda order: neuron_count([degree(order)] * request.inputs),
        stencil,
        lambda order: expand(request, order),
        lambda order, outputs: differenced(request, activation, outputs, stencil(order)),
    )
