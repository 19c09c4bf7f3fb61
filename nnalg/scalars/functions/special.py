"""Ball forms and Taylor series that flint lacks, or has only in a form too loose on wide balls."""

from math import comb, factorial
from typing import Any

from flint import acb, arb, arb_series

from nnalg.scalars.functions.cuts import Ball, on_both_sides


def log(value: Ball) -> Ball:
    return on_both_sides(value, lambda w: w.log(), lambda w, k: w + acb(0, k * arb.pi()))


def arg(value: Ball) -> arb:
    return arb("nan") if value.contains(0) else log(value).imag


def acot(value: Ball) -> Ball:
    """atan(1/z), and pi/2 at zero. On the real line it jumps there from -pi/2."""
    if value.is_zero():
        return arb.pi() / 2
    if value.imag.is_zero():
        x = value.real
        return arb.pi() / 2 * (1 if x >= 0 else -1 if x < 0 else arb(0, 1)) - x.atan()
    return (1 / value).atan()


def erfinv(value: arb) -> arb:
    return value.lower().erfinv().union(value.upper().erfinv())


def binomial(n: Ball, k: Ball) -> Ball:
    if k.imag.is_zero() and k.real.is_integer() and k.real < 0:
        return arb(0)
    n, k = _of_one_type(n, k)
    return (n - k + 1).rising(k) * (k + 1).rgamma()


def heaviside(value: arb, at_zero: arb) -> arb:
    if value.is_zero():
        return at_zero
    step = (value.sgn() + 1) / 2
    return step.union(at_zero) if value.contains(0) else step


def by_parts(method: Any, value: Ball) -> Ball:
    """A real function on the real part and on the imaginary part, as sympy takes floor."""
    x, y = method(value.real), method(value.imag)
    return x if y.is_zero() else acb(x, y)


def besselj(order: Ball, value: Ball) -> Ball:
    order, value = _of_one_type(order, value)
    if isinstance(value, acb):
        return value.bessel_j(order)
    if order.is_integer() or (order >= 1 and value > 0):
        # Here |J'| <= 1, as J' is half the difference of two functions of size at most 1.
        return value.mid().bessel_j(order) + arb(0, value.rad())
    if order > 0 and value >= 0 and value.contains(0):
        # |J(x)| <= (x/2)^order / order! for x >= 0.
        reach = (value.upper() / 2) ** order * (order + 1).rgamma()
        return arb(0) if value.is_zero() else arb(0, reach.upper())
    return value.bessel_j(order) if value > 0 else arb("nan")


def besselj_series(order: arb, series: arb_series) -> arb_series:
    """From 2 J'(n, x) = J(n - 1, x) - J(n + 1, x), applied k times."""
    centre, terms = series[0], series.prec
    if not (order.is_integer() or centre > 0):
        raise ValueError("not smooth at zero")
    values = {shift: besselj(order + shift, centre) for shift in range(1 - terms, terms)}
    derivatives = (
        sum((-1) ** j * comb(k, j) * values[2 * j - k] for j in range(k + 1)) / 2**k
        for k in range(terms)
    )
    return arb_series([d / factorial(k) for k, d in enumerate(derivatives)], prec=terms)


def tanh_series(series: arb_series) -> arb_series:
    """By tanh' = 1 - tanh^2, which stays tight on wide balls where exponentials would not."""
    terms = [series[0].tanh()]
    for order in range(1, series.prec):
        square = sum(a * b for a, b in zip(terms, reversed(terms), strict=True))
        terms.append(((order == 1) - square) / order)
    return arb_series(terms, prec=series.prec)


def erfinv_series(series: arb_series) -> arb_series:
    """By y' = exp(y^2) sqrt(pi)/2. Each round makes one more term right."""
    start = erfinv(series[0])
    found = arb_series([start], prec=1)
    for terms in range(2, series.prec + 1):
        slope = (found * found).exp() * (arb.const_sqrt_pi() / 2)
        found = arb_series([start, *(slope[k] / (k + 1) for k in range(terms - 1))], prec=terms)
    return found


def sinc_series(series: arb_series) -> arb_series:
    """sinc(x) is the mean of cos(xt) over t in [0, 1], so its k-th derivative is at most 1/(k+1).

    Far from zero the series is a quotient. Nearer, the k-th derivative at the midpoint is the real
    part of i^k 1F1(k+1; k+2; ix)/(k+1), and that bound covers the rest of the ball.
    """
    centre, terms = series[0], series.prec
    if abs(centre) > terms:
        return series.sin() / series
    turned, coefficients = acb(0, centre.mid()), []
    for k in range(terms):
        derivative = (acb(0, 1) ** k * turned.hypgeom_1f1(k + 1, k + 2)).real / (k + 1)
        coefficients.append((derivative + arb(0, centre.rad()) / (k + 2)) / factorial(k))
    return arb_series(coefficients, prec=terms)


def _of_one_type(first: Ball, second: Ball) -> tuple[Ball, Ball]:
    is_complex = isinstance(first, acb) or isinstance(second, acb)
    return (acb(first), acb(second)) if is_complex else (first, second)
