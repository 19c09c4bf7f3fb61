"""Taylor models: a polynomial on a box, plus shared unknowns, plus a bound on the rest.

The box is scaled to [-1, 1] in each variable, and each unknown also lies in [-1, 1]. Coefficients
are balls, so rounding is always outward. Sharing the unknowns is what lets errors cancel as they
do in the network.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate

from flint import arb, arb_mat, fmpq, fmpq_mat

from nnalg.scalars.bernstein import bernstein_coefficients
from nnalg.support.clock import spend
from nnalg.support.errors import Undecided
from nnalg.support.threads import cached_property, working_precision

#: A monomial is one integer: its degree, above a few bits for each exponent. Adding multiplies.
Polynomial = dict[int, arb]

_BITS = 7
_BERNSTEIN_DEGREE, _BERNSTEIN_PARTS = 8, 6
_MOST_PRODUCTS = 3_000_000
NOTHING = arb(0)


class Space:
    """How many variables there are, and up to which degree terms are kept."""

    def __init__(self, variables: int, degree: int, noise_degree: int) -> None:
        self.degree = degree
        self._unit = 1 << (_BITS * variables)
        self.linear = [self._unit | 1 << (_BITS * axis) for axis in range(variables)]
        self._odd = sum(1 << (_BITS * axis) for axis in range(variables))
        self.cutoff, self.noise_cutoff = ((d + 1) * self._unit for d in (degree, noise_degree))

    def exponents(self, monomial: int) -> tuple[int, ...]:
        return tuple((monomial >> _BITS * axis) % 2**_BITS for axis in range(len(self.linear)))

    def highest(self, polynomial: Polynomial) -> arb:
        """A ball whose upper end bounds the polynomial on the box."""
        rest = dict(polynomial)
        parabola = rest.pop(0, NOTHING)
        for monomial in self.linear:
            slope, bend = abs(rest.pop(monomial, NOTHING)), rest.pop(2 * monomial, NOTHING)
            parabola += (
                slope * slope / (-4 * bend) if slope < -2 * bend else _at_an_end(slope, bend)
            )
        terms = (abs(w) if monomial & self._odd else w.max(NOTHING) for monomial, w in rest.items())
        tail = sum(terms, NOTHING)
        if len(self.linear) > 1 or not 100 * tail > abs(polynomial.get(self.linear[0], NOTHING)):
            return parabola + tail
        return (parabola + tail).min(self._highest_by_bernstein(polynomial))

    def _highest_by_bernstein(self, polynomial: Polynomial) -> arb:
        """In one variable, the error on a cell is a wave whose terms cancel."""
        rest = dict(polynomial)
        powers = [[rest.pop(n * self.linear[0], NOTHING)] for n in range(_BERNSTEIN_DEGREE + 1)]
        values = (_to_bernstein() * arb_mat(powers)).entries()
        if not all(value.is_finite() for value in values):
            return arb("inf")
        return sum(map(abs, rest.values()), max(value.upper() for value in values))


@cache
def _to_bernstein() -> arb_mat:
    """From powers of t to the Bernstein coefficients on equal parts of [-1, 1]."""
    degree, width = _BERNSTEIN_DEGREE, fmpq(2, _BERNSTEIN_PARTS)
    powers = [[fmpq(int(i == n)) for i in range(degree + 1)] for n in range(degree + 1)]
    rows: list[Sequence[fmpq]] = []
    for left in (part * width - 1 for part in range(_BERNSTEIN_PARTS)):
        columns = [bernstein_coefficients(power, left, left + width) for power in powers]
        rows += map(list, zip(*columns, strict=True))
    with working_precision(256):
        return arb_mat(fmpq_mat(rows))


def _at_an_end(slope: arb, bend: arb) -> arb:
    """The maximum of slope * t + bend * t^2 on [0, 1], when it is not surely inside."""
    return slope + bend if slope >= -2 * bend else slope + bend.max(-slope / 2)


class Model:
    def __init__(
        self,
        space: Space,
        polynomial: Polynomial,
        noise: dict[object, Polynomial] | None = None,
        slack: arb = NOTHING,
    ) -> None:
        self.space, self.polynomial, self.noise, self.slack = space, polynomial, noise or {}, slack

    @classmethod
    def combined(cls, space: Space, parts: Iterable[tuple[arb, Model]], constant: arb) -> Model:
        polynomial, slack = {0: constant}, NOTHING
        noise: dict[object, Polynomial] = {}
        for weight, part in parts:
            _add(polynomial, weight, part.polynomial)
            for unknown, factor in part.noise.items():
                _add(noise.setdefault(unknown, {}), weight, factor)
            slack += abs(weight) * part.slack
        return cls(space, polynomial, noise, slack)

    def plus(self, low: arb, high: arb) -> Model:
        """The model plus any value between two ends."""
        shifted = self.polynomial | {0: self.polynomial.get(0, NOTHING) + (low + high) / 2}
        return Model(self.space, shifted, self.noise, self.slack + (high - low) / 2)

    def named(self, unknown: object, negligible: float) -> Model:
        """The model with its slack as a new unknown, and with negligible terms folded into it."""
        # Large constants may cancel later. In one variable it is cheap to keep what is left then.
        level = abs(self.polynomial.get(0, NOTHING)) if len(self.space.linear) == 1 else NOTHING
        tiny = ((self.size - level) * negligible).upper()
        slack = self.slack

        def swept(polynomial: Polynomial) -> Polynomial:
            nonlocal slack
            kept = {}
            for monomial, weight in polynomial.items():
                if (size := abs(weight)) < tiny or weight.contains(0):
                    slack += size
                else:
                    kept[monomial] = weight
            return kept

        polynomial = swept(self.polynomial)
        noise = {name: kept for name, part in self.noise.items() if (kept := swept(part))}
        if not slack > tiny:
            return Model(self.space, polynomial, noise, slack.upper())
        return Model(self.space, polynomial, noise | {unknown: {0: slack.upper()}})

    @cached_property
    def _graded(self) -> tuple[list[int], list[tuple[int, arb]], list[arb]]:
        """The monomials in order, the terms, and the size of the terms from each one on."""
        terms = sorted(self.polynomial.items())
        tails = list(accumulate((abs(weight) for _, weight in reversed(terms)), initial=NOTHING))
        return [monomial for monomial, _ in terms], terms, tails[::-1]

    @cached_property
    def noise_size(self) -> arb:
        return sum((abs(w) for part in self.noise.values() for w in part.values()), NOTHING)

    @cached_property
    def size(self) -> arb:
        return self._graded[2][0] + self.noise_size + self.slack

    def _multiply_into(self, total: Polynomial, other: Polynomial, cutoff: int) -> arb:
        """Add the low terms of a product to `total`, and return a bound on the others."""
        monomials, terms, tails = self._graded
        dropped, products = NOTHING, 0
        for left, weight in other.items():
            kept = bisect_left(monomials, cutoff - left)
            products += kept
            for right, own in terms[:kept]:
                key = left + right
                total[key] = total[key] + weight * own if key in total else weight * own
            if kept < len(terms):
                dropped += abs(weight) * tails[kept]
        spend(2e-5 + 7e-7 * products)
        return dropped

    def __mul__(self, other: Model) -> Model:
        space = self.space
        if len(self.polynomial) * len(other.polynomial) > _MOST_PRODUCTS:
            raise Undecided("the polynomials in the enclosure grew too large")
        polynomial: Polynomial = {}
        noise: dict[object, Polynomial] = {}
        slack = self._multiply_into(polynomial, other.polynomial, space.cutoff)
        pairs = [(self, other), (other, self)]
        if other is self:
            pairs = [(Model(space, {m: 2 * w for m, w in self.polynomial.items()}), self)]
        for smooth, noisy in pairs:
            for unknown, factor in noisy.noise.items():
                total = noise.setdefault(unknown, {})
                slack += smooth._multiply_into(total, factor, space.noise_cutoff)
        slack += self.noise_size * other.noise_size
        slack += self.slack * other.size + other.slack * self.size
        return Model(space, polynomial, noise, slack)

    def through(self, coefficients: Sequence[arb], centre: arb) -> Model:
        """The polynomial with these coefficients, at self - centre."""
        shifted = self.plus(-centre, -centre)
        if len(coefficients) == 1:
            return Model(self.space, {0: coefficients[0]})
        result = Model.combined(self.space, [(coefficients[-1], shifted)], coefficients[-2])
        for coefficient in reversed(coefficients[:-2]):
            result = (result * shifted).plus(coefficient, coefficient)
        return result

    def bounds(self) -> tuple[arb, arb]:
        """Exact ends between which the value lies."""
        # An unknown whose factor keeps its sign is worst at one end, and then joins the polynomial.
        spread: Polynomial = {}
        loose = self.slack
        for factor in self.noise.values():
            size, lead = sum(map(abs, factor.values()), NOTHING), factor.get(0, NOTHING)
            if 2 * abs(lead) > size:
                _add(spread, arb(1 if lead > 0 else -1), factor)
            else:
                loose += size
        ends = []
        for direction in (arb(-1), arb(1)):
            worst = dict(spread)
            _add(worst, direction, self.polynomial)
            end = self.space.highest(worst) + loose
            ends.append(direction * (end.upper() if end.is_finite() else arb("inf")))
        return ends[0], ends[1]


def _add(total: Polynomial, weight: arb, polynomial: Polynomial) -> None:
    for monomial, own in polynomial.items():
        total[monomial] = total[monomial] + weight * own if monomial in total else weight * own
