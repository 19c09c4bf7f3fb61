"""Variables that stand for the parts of a claim that are not polynomial, and facts about them.

Establishes: at each point of the domain, the true values of those parts satisfy every fact. Where a
function is undefined its variable is left free, so the facts never exclude a point of the domain.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

from flint import arb, fmpq

from nnalg.scalars.balls import rational_end
from nnalg.support import limits
from nnalg.support.clock import Clock
from nnalg.support.errors import Undecided
from nnalg.verify.claims.logic import FALSE, TRUE, Assertion
from nnalg.verify.parametric.relaxations.sign_conditions import (
    Assignment,
    Poly,
    Variable,
    every,
    is_integer,
    is_positive,
    some,
)
from nnalg.verify.parametric.relaxations.solver import solve

_QUICK_STEPS = 20_000
_COMPARED_CALLS = 32
_LATE_ROUNDS = 3


class Theory:
    def __init__(self, clock: Clock, opens_levels: bool) -> None:
        self.clock = clock
        #: Whether M is its formula in q and eps, or just some integer from 1 up.
        self.opens_levels = opens_levels
        #: The hypotheses, and what defines each variable.
        self.facts: list[Assertion] = []
        self.variables: list[Variable] = []
        #: Values at the low and at the high ends of the ranges, where bounds tend to be sharp.
        self.corners: tuple[dict[Variable, fmpq], ...] = ({}, {})
        #: The polynomials that a variable equals, or is bounded by, in one case or another.
        self.alternatives: dict[Variable, Sequence[Poly]] = {}
        #: The variables that only give a name to a polynomial.
        self.names: dict[Variable, Poly] = {}
        self.calls: dict[Hashable, dict[tuple[Poly, ...], Poly]] = defaultdict(dict)
        #: What the facts rest on, for the explanation.
        self.notes: dict[str, None] = {}
        #: Whether a floor holds a quotient of integer variables.
        self.divides_integers = False
        #: For each array, the hypotheses that hold with any entry in its place.
        self.on_entries: Mapping[Any, Sequence[Any]] = {}
        #: The heads of the problem's parts. Facts about other functions would be of no use.
        self.functions: set[type] = set()
        #: Facts that depend on which other calls there are. Each function looks at the calls when
        #: it is called, and makes new ones only as its result is read.
        self.late_facts: list[Callable[[], Iterable[Assertion]]] = []
        self._known: dict[Assertion, bool] = {}

    def new(self, integer: bool = False, nonnegative: bool = False, positive: bool = False) -> Poly:
        self.clock.check()
        if len(self.variables) >= limits.NONPOLYNOMIAL_PARTS:
            raise Undecided(
                f"The claim has more than {limits.NONPOLYNOMIAL_PARTS:,} parts that are not "
                "polynomial."
            )
        self.variables.append(
            Variable(len(self.variables), integer, nonnegative or positive, positive)
        )
        return Poly.of(self.variables[-1])

    def call(
        self,
        function: Hashable,
        arguments: Sequence[Poly],
        describe: Callable[[Poly], Iterable[Assertion]] = lambda value: (),
        **kind: bool,
    ) -> Poly:
        """The one variable for this call. The first time, `describe` gives the facts about it."""
        calls, key = self.calls[function], tuple(arguments)
        if key not in calls:
            calls[key] = self.new(**kind)
            self.assume(*describe(calls[key]))
        return calls[key]

    def assume(self, *facts: Assertion) -> None:
        self.facts += [fact for fact in facts if fact != TRUE]

    def add_late_facts(self) -> None:
        for _ in range(_LATE_ROUNDS):
            planned, self.late_facts = [plan() for plan in self.late_facts], []
            for facts in planned:
                self.assume(*facts)

    def note(self, sentence: str) -> None:
        self.notes[sentence] = None

    def knows(self, formula: Assertion) -> bool:
        """Whether a quick look shows that the formula follows from the facts so far."""
        if formula in (TRUE, FALSE):
            return formula == TRUE
        if formula not in self._known:
            answer = solve([*self.facts, ~formula], "products", self.clock, _QUICK_STEPS)
            self._known[formula] = answer.status == "unsat"
        return self._known[formula]

    def ask_again(self) -> None:
        """Let `knows` look again at what it could not show, as there are more facts now."""
        self._known = {formula: True for formula, is_known in self._known.items() if is_known}

    def place(self, value: Poly, at: Callable[[Assignment], fmpq | None]) -> None:
        """Record a variable's value at each corner where it is rational."""
        for corner in self.corners:
            if value.variable and (number := at(corner)) is not None:
                corner[value.variable] = number

    def named(self, poly: Poly, positive: bool) -> Poly:
        """One variable that equals `poly`, which the caller may know to be positive."""

        def describe(value: Poly) -> Iterable[Assertion]:
            self.place(value, poly.at)
            self.names[self.variables[-1]] = poly
            yield value.equals(poly)

        if poly.variable and (poly.is_positive or not positive):
            return poly
        return self.call(("name", positive), [poly], describe, positive=positive)

    def maximum(self, options: Sequence[Poly]) -> Poly:
        options = list(dict.fromkeys(options))
        for option in options:
            if all(_is_at_least(option, other) for other in options):
                return option

        def describe(value: Poly) -> Iterable[Assertion]:
            self.alternatives[self.variables[-1]] = options
            yield from (value >= option for option in options)
            yield some(value.equals(option) for option in options)

        return self.call(
            "max",
            sorted(options, key=lambda option: sorted(option.terms.items())),
            describe,
            integer=all(option.is_integer for option in options),
            nonnegative=any(option.is_nonnegative for option in options),
            positive=any(option.is_positive for option in options),
        )

    def absolute(self, poly: Poly) -> Poly:
        if poly.is_nonnegative or (-poly).is_nonnegative:
            return poly if poly.is_nonnegative else -poly
        unit = poly * (1 / poly.content)

        def describe(value: Poly) -> Iterable[Assertion]:
            if len(unit.terms) > 1:
                self.alternatives[self.variables[-1]] = [unit]
            yield from (value >= unit, value >= -unit, value.equals(unit) | value.equals(-unit))

        size = self.call("abs", [unit], describe, integer=unit.is_integer, nonnegative=True)
        return size * abs(poly.content)

    def choice(self, branches: Sequence[tuple[Assertion, Poly]]) -> Poly:
        """The value of the branch whose condition holds. The conditions exclude each other."""
        if len(branches) == 1:
            return branches[0][1]
        conditions, options = zip(*branches, strict=True)

        def describe(value: Poly) -> Iterable[Assertion]:
            self.alternatives[self.variables[-1]] = options
            yield from (condition >> value.equals(option) for condition, option in branches)

        self.note("Each Piecewise is split into its cases.")
        integer = all(option.is_integer for option in options)
        return self.call(("choice", conditions), options, describe, integer=integer)

    def floor(self, poly: Poly) -> Poly:
        whole = sum((term for term in poly.summands if term.is_integer), Poly.of(0))
        rest = poly - whole
        if rest.constant is not None:
            return whole + fmpq(rest.constant.floor())
        self.note("Each floor and ceiling is an integer less than 1 away from its argument.")

        def describe(value: Poly) -> Iterable[Assertion]:
            yield from (value <= rest, rest < value + 1)
            slack = (value + 1 - rest).without_denominators()
            if slack != value + 1 - rest and all(map(is_integer, slack.terms)):
                self.divides_integers = True
                yield slack > 0  # Between integers this is rounded to a whole step.

        return whole + self.call("floor", [rest], describe, integer=True)

    def reciprocal(self, poly: Poly) -> Poly:
        if len(poly.terms) == 1 and is_positive(*poly.terms):
            return poly**-1
        if poly.terms:
            unit = poly * (1 / poly.content)
            for sign in (1, -1):
                if self.knows(unit * sign > 0):
                    return (self.named(unit * sign, positive=True) * (sign * poly.content)) ** -1
        return self.call("1/", [poly], lambda value: [poly.equals(0) | (value * poly).equals(1)])

    def enclosed(self, value: Poly, enclosure: arb) -> list[Assertion]:
        low, high = bounds(enclosure)
        return [value >= low, value <= high]

    def equal_calls(self, function: Hashable) -> Iterable[Assertion]:
        """Equal arguments give equal values."""
        calls = list(self.calls[function].items())[:_COMPARED_CALLS]
        for (first, value), (second, other) in combinations(calls, 2):
            same = every(a.equals(b) for a, b in zip(first, second, strict=True))
            yield same >> value.equals(other)


def _is_at_least(first: Poly, second: Poly) -> bool:
    """By the signs of the terms alone. A product of positive integers is at least 1."""
    gap = first - second
    spare = sum((w for m, w in gap.terms.items() if is_integer(m) and is_positive(m)), fmpq(0))
    return (gap - gap.offset).is_nonnegative and spare >= 0


def bounds(enclosure: arb) -> tuple[fmpq, fmpq]:
    if not isinstance(enclosure, arb) or not abs(enclosure) < arb(2) ** 100_000:
        raise Undecided("A constant in the claim is not a real number of moderate size.")
    return rational_end(enclosure.lower()), rational_end(enclosure.upper())
