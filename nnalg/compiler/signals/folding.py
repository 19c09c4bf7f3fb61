"""Squares by repeated folding, products from squares, and norms by folding an angle.

On [0, W], w (w - W) is its own interpolant on r equal cells plus the same parabola, r times
narrower, of the zigzag that folds all cells onto the first. One layer's r neurons give both the
interpolant and the zigzag, and the next layer does the same with the narrower parabola.
"""

import math
from functools import lru_cache
from typing import NamedTuple

from flint import fmpq

from nnalg.compiler.goal import WIDEST_BANK, Goal
from nnalg.compiler.signals.scheduling import carrying_knot
from nnalg.compiler.signals.wiring import ReluNode, Signal
from nnalg.scalars import exact

# The folds reach this fraction of the range beyond each end of a computed value.
_MARGIN = 2.0**-10
_SHORT_BITS = 12
# A proof takes fewer turns for a coincidence.
_FEWEST_TURNS = 2


class Approximant(NamedTuple):
    signal: Signal
    #: The largest error that the construction itself adds.
    error: float
    #: About how many neurons it would save if it could err e times as much.
    marginal_cost: float


def square(value: Signal, tol: float, goal: Goal, carried: float = 1) -> Approximant:
    """value^2 to within tol. `carried` other neurons are paid for in each layer that this takes."""
    margin = _MARGIN * value.width if value.terms else 0.0
    grid = 2.0 ** (math.frexp(value.width)[1] - _SHORT_BITS)
    start = math.floor((value.low - margin) / grid) * grid
    span = value.high + margin - start
    cells = math.ceil(span / math.sqrt(8 * tol) * (1 + 2.0 ** (2 - _SHORT_BITS)))
    radices = choose_radices(cells, goal, carried)
    cells = math.prod(radices)
    finest = exact.from_float(short_above(span / cells))

    low, width = exact.from_float(start), finest * cells
    constant = -low * (low + width) - finest**2 / 8
    terms: list[tuple[Signal | ReluNode, fmpq]] = []
    slope, level = width + 2 * low, value
    for number, radix in enumerate(radices, start=1):
        step = width / radix
        knots = [ReluNode(level, low + step * i) for i in range(1, radix)]
        terms += [(knot, 2 * step) for knot in knots]
        slope += step - width
        constant -= (step - width) * low
        if number == len(radices):
            terms.append((level, slope))
            break
        carrier = ReluNode(level, carrying_knot(float(low), float(low + width)))
        terms.append((carrier, slope))
        constant += slope * carrier.knot
        folds = [(knot, 2 * (-1) ** i) for i, knot in enumerate(knots, start=1)]
        level = Signal([(carrier, 1), *folds], carrier.knot - low, (0, float(step)))
        low, width, slope = exact.ZERO, step, exact.ZERO

    error = float(finest) ** 2 / 8
    least = 0.0 if value.low < 0 < value.high else min(value.low**2, value.high**2)
    bounds = least - error, max(value.low**2, value.high**2) + error
    marginal_cost = cells / 2 if goal.minimize == "depth" else 1.5 + carried / 3
    return Approximant(Signal(terms, constant, bounds), error, marginal_cost)


def product(first: Signal, second: Signal, tol: float, goal: Goal) -> Approximant:
    """a b = ((a + k b)^2 - (a - k b)^2) / 4k, where k gives both parts the same width."""
    if first.width * second.width / 4 <= tol:
        a, b = ((factor.low + factor.high) / 2 for factor in (first, second))
        tangent = Signal([(first, b), (second, a)], -a * b)
        return Approximant(tangent, first.width * second.width / 4, 0)
    # Off the round number, a + k b is unlikely to be another stage's argument too.
    ratio = short_above(1.003 * first.width / second.width)
    plus, minus = (
        square(Signal([(first, 1), (second, sign * ratio)]), 2 * ratio * tol, goal, carried=0.5)
        for sign in (1, -1)
    )
    weight = 1 / (4 * exact.from_float(ratio))
    error = (plus.error + minus.error) / (4 * ratio)
    corners = [a * b for a in (first.low, first.high) for b in (second.low, second.high)]
    terms = [(plus.signal, weight), (minus.signal, -weight)]
    signal = Signal(terms, bounds=(min(corners) - error, max(corners) + error))
    return Approximant(signal, error, plus.marginal_cost + minus.marginal_cost)


def norm(first: Signal, second: Signal, tol: float) -> Approximant:
    """sqrt(a^2 + b^2), for a, b >= 0. It needs no square, whose root would magnify rounding.

    Each layer turns the pair by half of the angle that it may still have, and reflects it in the
    first axis. The first coordinate is then nearly its length.
    """
    longest = math.hypot(first.high, second.high)
    along, across = (Signal([(second, 1), (first, sign)]) for sign in (1, -1))
    leg: Signal | ReluNode = along
    gain, slope, turns = math.sqrt(2), 1.0, 0
    while (error := longest * math.tan(math.atan(slope) / 2) ** 2) > tol or turns < _FEWEST_TURNS:
        turn = short_above(math.tan(math.atan(slope) / 2))
        sides = [ReluNode(across, 0, faces_left) for faces_left in (False, True)]
        gain, turns = gain * math.hypot(1, turn), turns + 1
        slope = max(turn, (slope - turn) / (1 + slope * turn))
        top = gain * longest
        along = Signal([(leg, 1), *((side, turn) for side in sides)], bounds=(0, top))
        reflected = [(leg, -turn), *((side, 1.0) for side in sides)]
        across, leg = Signal(reflected, bounds=(-slope * top, slope * top)), ReluNode(along, 0)
    weight = 2 / (gain * (1 + 1 / math.hypot(1, slope)))
    return Approximant(Signal([(leg, weight)], bounds=(0, longest + error)), error, 2.2)


def short_above(value: float) -> float:
    """The next number with a short mantissa, whose multiples are still exact floats."""
    mantissa, exponent = math.frexp(value)
    return math.ldexp(math.ceil(mantissa * 2**_SHORT_BITS), exponent - _SHORT_BITS)


@lru_cache(maxsize=4096)
def choose_radices(cells: int, goal: Goal, carried: float) -> tuple[int, ...]:
    """The cheapest radices whose product is at least `cells`. They differ by at most one."""
    options = []
    for levels in range(1, cells.bit_length() + 1):
        radices = [max(1, int(cells ** (1 / levels)))] * levels
        for index in reversed(range(levels)):
            radices[index] += math.prod(radices) < cells
        if radices[-1] > WIDEST_BANK or (levels > 1 and radices[0] == 1):
            continue
        widths = [radix + carried for radix in radices]
        cost = {
            "neurons": sum(widths),
            "params": sum(width * (width + 1) for width in widths),
            "depth": levels,
        }[goal.minimize]
        options.append((cost, -math.prod(radices), tuple(radices)))
    return min(options)[2]
