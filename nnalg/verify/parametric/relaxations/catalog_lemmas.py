"""What is known of Tun, Phi, Sqr and Prd for all parameters.

Nothing here is assumed. Each lemma is proved from the construction's weights or definition when a
claim first needs it, and is remembered for as long as those stay the same.
"""

from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from typing import cast

import sympy as sp
from flint import fmpq

from nnalg.algebra.construction import Construction
from nnalg.algebra.leaf import Leaf
from nnalg.catalog.basic import Id, Tun
from nnalg.catalog.levels import M_sqr, shrink_factor
from nnalg.catalog.squares import Phi, Prd, Sqr
from nnalg.scalars.unevaluated import node
from nnalg.support.clock import Clock
from nnalg.support.threads import cached_property
from nnalg.verify.claims.logic import Assertion
from nnalg.verify.parametric.parametric_problem import ParametricProblem
from nnalg.verify.parametric.relaxations.attempts import Relaxation, settle
from nnalg.verify.parametric.relaxations.network_values import (
    EPS,
    Abstraction,
    Q,
    SymbolicMachine,
    X,
    Y,
    tent,
)
from nnalg.verify.parametric.relaxations.sign_conditions import Poly, every
from nnalg.verify.parametric.relaxations.solver import solve
from nnalg.verify.parametric.relaxations.theory import Theory
from nnalg.verify.steps import step

_WEIGHT = sp.Dummy("c", real=True)
_COMPARED_LEVELS = 4

_RESTS_ON: dict[type, list[type[Construction]]] = {Sqr: [Phi], Prd: [Phi, Sqr]}

_proved: dict[Hashable, Sequence[sp.Basic]] = {}


class CatalogLemmas:
    def __init__(self, clock: Clock) -> None:
        self._clock, self.work = clock, 0.0
        self._statements: dict[type, Sequence[sp.Basic] | None] = {}

    def about(self, kind: type[Construction], theory: Theory) -> Sequence[sp.Basic] | None:
        if kind not in self._statements:
            other_work = self._clock.work - self.work
            self._statements[kind] = self._established(kind)
            self.work = self._clock.work - other_work
        if self._statements[kind] is not None:
            for used in [*_RESTS_ON.get(kind, []), kind]:
                theory.note(_summary(used))
        return self._statements[kind]

    def _established(self, kind: type[Construction]) -> Sequence[sp.Basic] | None:
        key = tuple(self._source(part) for part in [*_RESTS_ON.get(kind, []), kind])
        if key not in _proved and self._prove(kind):
            _proved[key] = [*_statements(kind), *_corollaries(kind)]
        return _proved.get(key)

    def _source(self, kind: type[Construction]) -> Hashable:
        """Everything that a lemma's proof reads."""
        if kind is Tun:
            return Id().unfolded()
        if kind is Phi:
            return self._phi_layers, Phi(_COMPARED_LEVELS).unfolded()
        net = kind.assemble((Q, EPS), [])
        return net.unfolded(), net.hidden.meaning()

    @cached_property
    def _phi_layers(self) -> tuple[Leaf, ...]:
        return tuple(Leaf([layer]) for layer in Phi.layers_around(_WEIGHT))

    def _prove(self, kind: type[Construction]) -> bool:
        if kind is Phi:
            return self._phi_is_these_layers() and all(
                solve(query, "cells", self._clock).status == "unsat" for query in self._phi_steps()
            )
        if kind is Tun:
            return self._follow([sp.Eq(Id().unfolded()(X), X)], [], Abstraction.CLOSED)
        steps, statements = _auxiliary_lemmas(kind), _statements(kind)
        # This abstraction opens the construction, so its lemma plays no part in its own proof.
        opened = Abstraction.SQUARES if kind is Prd else Abstraction.LEVELS
        return (
            self._follow(steps, [], Abstraction.CLOSED)
            and self._follow(statements, steps, opened)
            and self._follow(_corollaries(kind), statements[-1:], Abstraction.CLOSED)
        )

    def _follow(
        self, claims: Sequence[sp.Basic], known: Sequence[sp.Basic], abstraction: Abstraction
    ) -> bool:
        problems = (ParametricProblem(c, (Q, EPS, X, Y), (Q > 2, EPS > 0, *known)) for c in claims)
        return all(settle(problem, [abstraction], self, self._clock) for problem in problems)

    def _phi_is_these_layers(self) -> bool:
        first, middle, last = self._phi_layers
        for k in range(1, _COMPARED_LEVELS + 1):
            levels = enumerate([*[middle] * (k - 1), last], start=1)
            layers = [first, *(net.subs(c=fmpq(2, 4**j)) for j, net in levels)]
            if Phi(k).unfolded() != Leaf([cast(Leaf, layer).maps[0] for layer in layers]):
                return False
        return not first.free_symbols

    def _phi_steps(self) -> Iterator[list[Assertion]]:
        """The ways in which the induction could fail. Level j has the weight c = 2 / 4^j."""
        relaxation = Relaxation(
            ParametricProblem(sp.true, (X, Y, _WEIGHT), (_WEIGHT > 0,)),
            Abstraction.CLOSED,
            self,
            self._clock,
        )
        theory, translator = relaxation.theory, relaxation.translator
        machine = SymbolicMachine(relaxation.networks, translator)
        x, g, c = (translator.term(symbol) for symbol in (X, Y, _WEIGHT))
        first, middle, last = self._phi_layers

        def relu(value: Poly) -> Poly:
            return theory.maximum([value, Poly.of(0)])

        def state(fold: Poly, rest: Poly) -> list[Poly]:
            return [fold, fold - fmpq(1, 2), fold - 1, rest]

        def same(values: Sequence[Poly], expected: Sequence[Poly]) -> Assertion:
            return every(a.equals(b) for a, b in zip(values, expected, strict=True))

        def layer(before: list[Poly]) -> tuple[Poly, ...]:
            active = [relu(value) for value in before]
            return machine.run(middle, active) + machine.run(last, active)

        base = same(machine.run(first, [x]), state(x, x))
        # With g = x and c = 1/2, the base is a state of the first form below.
        chord, folded = x * x + 2 * c * g * (1 - g), tent(theory, g)
        finer = x * x + c * fmpq(1, 2) * folded * (1 - folded)
        inside = ((g >= 0) & (g <= 1)) >> (
            same(layer(state(g, chord)), [*state(folded, finer), finer]) & (finer <= chord)
        )
        outside = ((g <= 0) | (g >= 1)) >> same(
            layer(state(g, x)), [*state(Poly.of(0), relu(x)), relu(x)]
        )
        # If 2^j x is u past an integer, then g is u or 1 - u, and the next level doubles u.
        next_part = theory.choice([(2 * x <= 1, 2 * x), (2 * x > 1, 2 * x - 1)])
        on_grid = (g.equals(x) | g.equals(1 - x)) & (x >= 0) & (x <= 1)
        periodic = on_grid >> (folded.equals(next_part) | folded.equals(1 - next_part))
        for goal in (base, inside, outside, periodic):
            yield [*theory.facts, ~goal]


@cache
def _summary(kind: type[Construction]) -> str:
    k, g, x, y, q, eps = sp.symbols("k g x y q eps", real=True)
    if kind is Tun:
        return "A tunnel is a chain of copies of Id, whose weights give relu(x) - relu(-x) = x."
    if kind is Phi:
        return step(
            "A lemma, by induction over the layers, with the step read from their matrix: on "
            "[0, 1], {}, which is at most {}. Here {} is the {}-fold tent map of {}, or equally "
            "the fractional part of {}. Elsewhere {} is the ReLU.",
            *(node(sp.Eq, Phi(k)(x), x**2 + g * (1 - g) / 4**k), x, g, k, x, 2**k * x, Phi(k)),
        )
    if kind is Sqr:
        value, zero = Sqr(q, eps)(x), "at 0"
        bounds = [node(sp.Ge, value, 0), node(sp.Le, value, x**2 + eps)]
        bounds.append(node(sp.Le, x**2 - value, eps * sp.Max(1, abs(x) ** q)))
    else:
        value, zero = Prd(q, eps)(x, y), "on the axes"
        bounds = [node(sp.Le, abs(value), eps + 2 * x**2 + 2 * y**2)]
        bounds.append(node(sp.Le, abs(value - x * y), eps * sp.Max(1, abs(x) ** q, abs(y) ** q)))
    sentence = "A lemma, from that and its definition: {} is 0 {}, and always {}."
    return step(sentence, value, zero, node(sp.And, *bounds))


def _auxiliary_lemmas(kind: type[Construction]) -> list[sp.Basic]:
    """Proved first and then used, because z3 is slow to find them for itself."""
    if kind is Prd:
        return [
            _growth(X + Y) <= 2**Q * _growth(X, Y),
            _growth(X) <= _growth(X, Y),
            _growth(Y) <= _growth(X, Y),
        ]
    alpha = shrink_factor(Q, EPS)
    return [
        4 ** (-M_sqr(Q, EPS) - 1) <= EPS * alpha**2,
        sp.Or(alpha * abs(X) < 1, EPS * abs(X) ** Q >= X**2),
    ]


def _corollaries(kind: type[Construction]) -> list[sp.Basic]:
    """Cases of the last statement that need no power of q."""
    if kind is Prd:
        return [sp.Or(abs(X) > 1, abs(Y) > 1, abs(Prd(Q, EPS)(X, Y) - X * Y) <= EPS)]
    return []


def _growth(*values: sp.Expr) -> sp.Expr:
    return sp.Max(1, *(abs(value) ** Q for value in values))


def _statements(kind: type[Construction]) -> list[sp.Basic]:
    if kind is Sqr:
        square = Sqr(Q, EPS)(X)
        return [
            sp.Or(sp.Ne(X, 0), sp.Eq(square, 0)),
            square >= 0,
            square <= X**2 + EPS,
            X**2 - square <= EPS * _growth(X),
        ]
    if kind is Prd:
        product = Prd(Q, EPS)(X, Y)
        return [
            sp.Or(sp.And(sp.Ne(X, 0), sp.Ne(Y, 0)), sp.Eq(product, 0)),
            abs(product) <= EPS + 2 * X**2 + 2 * Y**2,
            abs(product - X * Y) <= EPS * _growth(X, Y),
        ]
    return []
