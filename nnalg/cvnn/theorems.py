"""The paper's four constructions. Each gives one hidden layer, with its certificate."""

from collections.abc import Callable
from math import prod
from typing import Any

from flint import arb

from nnalg.algebra.layers.activations import Activation
from nnalg.algebra.network import Network
from nnalg.cvnn.activation.user_activations import read_admissible
from nnalg.cvnn.constructions import directions, polynomials
from nnalg.cvnn.constructions.order import (
    OrderFamily,
    by_neurons,
    by_tolerance,
    is_within,
    out_of_reach,
)
from nnalg.cvnn.constructions.polynomials import Polynomials
from nnalg.cvnn.constructions.specification import Specification, deadline
from nnalg.cvnn.constructions.stencil import Stencil, differenced, mass_of, stencil_for
from nnalg.cvnn.constructions.stencil_size import neuron_count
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
        kind, spec = read_admissible(activation), Specification(expr, ranges, tol, None, clock)
        if spec.tol is None:
            raise NnalgError("cvnn.polynomial needs a tolerance, as in tol=1e-12.")
        outputs = polynomials.exactly(spec)
        degrees = [max(polynomials.highest_degrees(outputs))] * spec.inputs
        mass = mass_of(spec, outputs, degrees)
        # The rule for the step is no proof, and a user's activation may need a finer one.
        for slack in (spec.goal, spec.goal / 2**32):
            stencil = stencil_for(spec, kind, degrees, mass, slack)
            net = spec.certified(differenced(spec, kind, outputs, stencil))
            if is_within(spec, net, spec.goal):
                return net
            if clock.is_over:
                raise out_of_reach(spec, "time ran out; raise timeout", arb("inf"))
        assert net.certificate is not None
        raise out_of_reach(spec, "the certificate stays above it", arb(net.certificate.upper))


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
        kind, spec = read_admissible(activation), Specification(expr, ranges, tol, neurons, clock)
        family = _fixed_layers(
            "cvnn.smooth",
            spec,
            kind,
            polynomials.tapered,
            _tapered_degree,
            lambda _: _SMOOTH_SLACK,
        )
        return _chosen(spec, family)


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
        kind, spec = read_admissible(activation), Specification(expr, ranges, tol, neurons, clock)
        family = _fixed_layers(
            "cvnn.analytic",
            spec,
            kind,
            polynomials.truncated,
            lambda order: 2 * order,
            lambda order: min(_ANALYTIC_SLACK, 4.0**-order),
        )
        return _chosen(spec, family)


def special(
    expr: Any, *ranges: Any, tol: Any = None, neurons: Any = None, timeout: float = 60
) -> Network:
    """Theorem 4.2: the error falls like neurons^(-k / (2n - 1)), with the special activation.

    The information moves into the biases, whose length is `.bias_bits`. In one variable,
    `neurons=1` together with `tol` puts all of it into a single bias.
    """
    with deadline(timeout) as clock:
        spec = Specification(expr, ranges, tol, neurons, clock)
        inputs = spec.inputs
        is_single = spec.neurons == 1 and inputs == 1 and spec.tol is not None
        build = directions.on_one_tile if is_single else directions.along_directions

        def degree(order: int) -> int:
            return inputs * _tapered_degree(order)

        family = OrderFamily(
            "cvnn.special",
            lambda order: 1 if is_single else directions.direction_count(inputs, degree(order)),
            lambda order: directions.require_directions(inputs, degree(order)),
            lambda order: polynomials.tapered(spec, order),
            lambda order, outputs: build(spec, outputs, degree(order)),
        )
        return by_tolerance(spec, family) if is_single else _chosen(spec, family)


def _tapered_degree(order: int) -> int:
    return 4 * order - 2


def _chosen(spec: Specification, family: OrderFamily) -> Network:
    spec.require_one_goal(family.name)
    return by_neurons(spec, family) if spec.tol is None else by_tolerance(spec, family)


def _fixed_layers(
    name: str,
    spec: Specification,
    activation: Activation,
    expand: Callable[[Specification, int], Polynomials],
    degree: Callable[[int], int],
    slack: Callable[[int], float],
) -> OrderFamily:
    """Stencils whose step comes from a bound for all targets of size 1, and not from this one."""

    def stencil(order: int) -> Stencil:
        inverse_area = prod((arb(1 / half) for half in spec.halves if half), start=arb(1))
        mass = (9 * arb(_GROWTH) ** degree(order)) ** spec.inputs
        error = arb(slack(order))
        if spec.tol is not None:
            error = error.min(spec.goal / spec.size / 64)
        mass *= inverse_area ** (degree(order) // 2)
        return stencil_for(spec, activation, [degree(order)] * spec.inputs, mass, error)

    return OrderFamily(
        name,
        lambda order: neuron_count([degree(order)] * spec.inputs),
        stencil,
        lambda order: expand(spec, order),
        lambda order, outputs: differenced(spec, activation, outputs, stencil(order)),
    )
