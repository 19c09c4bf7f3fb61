"""Choosing the order of a construction, from a number of neurons or from a tolerance."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from math import ceil, inf

from flint import arb

from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.cvnn.constructions.polynomials import Polynomials, sampled_error
from nnalg.cvnn.constructions.specification import Specification
from nnalg.support import limits
from nnalg.support.clock import OutOfTime
from nnalg.support.errors import LimitError, NnalgError, brief

# A sampled error must leave this much of the tolerance for what certifying adds.
_MARGIN = 1.03


@dataclass(frozen=True)
class OrderFamily:
    """Networks of orders 1, 2, ..., each of which computes a polynomial."""

    name: str
    neurons: Callable[[int], int]
    #: Raises a `LimitError` for an order that is too large, without building anything.
    require_room: Callable[[int], object]
    polynomials: Callable[[int], Polynomials]
    network: Callable[[int, Polynomials], Leaf]


def by_neurons(spec: Specification, family: OrderFamily) -> Network:
    """The largest member with at most the neurons that were asked for."""
    assert spec.neurons is not None
    order = bisect_left(range(1, limits.COMPLEX_NEURONS), spec.neurons + 1, key=family.neurons)
    if order == 0:
        raise NnalgError(
            f"{family.name} needs at least {family.neurons(1):,} neurons in {spec.inputs} "
            f"variable(s), not {spec.neurons:,}."
        )
    family.require_room(order)
    return spec.certified(family.network(order, family.polynomials(order)))


def by_tolerance(spec: Specification, family: OrderFamily, reached: float = inf) -> Network:
    """A small member whose certificate is within the tolerance.

    `reached` is an error that another method has, for the message if there is no such member.
    """
    family.require_room(1)
    highest = bisect_left(
        range(1, limits.COMPLEX_DEGREE + 1), True, key=lambda k: not _fits(family, k)
    )
    seen = [arb(reached)] if reached < inf else []

    @cache
    def is_enough(order: int) -> bool:
        seen.append(sampled_error(spec, family.polynomials(order)))
        return bool(seen[-1] * _MARGIN <= spec.goal)

    reason = f"the largest network within the limits has {family.neurons(highest):,} neurons"
    try:
        low, order = 0, 1
        while order < highest and not is_enough(order):
            low, order = order, min(2 * order, highest)
        if not is_enough(order):
            raise out_of_reach(spec, reason, min(seen))
        order = bisect_left(range(order), True, low + 1, key=is_enough)
        while True:
            net = spec.certified(family.network(order, family.polynomials(order)))
            if is_within(spec, net, spec.goal):
                return net
            assert net.certificate is not None
            lower, upper = net.certificate.lower, net.certificate.upper
            # A higher order does not help where the bound is loose.
            if order == highest or (spec.terms and upper > 2 * lower and lower <= spec.goal):
                reason = f"the certificate of {net.neurons:,} neurons stays above it"
                reason += " in the time; raise timeout" if spec.clock.is_over else ""
                raise out_of_reach(spec, reason, arb(upper))
            order = min(ceil(order * 1.2), highest)
    except OutOfTime:
        best = min((error for error in seen if error > spec.goal), default=arb(inf))
        raise out_of_reach(spec, "time ran out; raise timeout", best) from None


def is_within(spec: Specification, net: Network, allowed: arb) -> bool:
    """By the certificate, or for a bare callable by its samples."""
    assert net.certificate is not None
    return bool((net.certificate.upper if spec.terms else net.certificate.lower) <= allowed)


def out_of_reach(spec: Specification, reason: str, best: arb) -> NnalgError:
    reachable = f" About {float(best) * 1.15:.2g} can be reached." if best < 1e300 else ""
    return NnalgError(
        f"tol={float(spec.goal):.3g} cannot be met for {brief(spec.target)}: {reason}.{reachable}"
    )


def _fits(family: OrderFamily, order: int) -> bool:
    try:
        family.require_room(order)
    except LimitError:
        return False
    return True
