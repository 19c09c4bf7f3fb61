"""Deciding a condition with z3, in exact real arithmetic.

Neurons and products are given exactly. For Phi and for smooth functions z3 gets only facts that
they satisfy, so `unsat` proves the claim, while a model is only a candidate. A candidate that
fails adds facts about its neighbourhood.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import sympy as sp
import z3
from flint import arb, ctx, fmpq

from nnalg.scalars import exact
from nnalg.scalars.balls import rational_end
from nnalg.scalars.exact import Exact
from nnalg.scalars.functions import Function
from nnalg.support.clock import Clock
from nnalg.verify.real.circuits.conditions import Condition, Sign, forms_in
from nnalg.verify.real.circuits.forms import (
    Atom,
    Chord,
    Form,
    Input,
    Product,
    Relu,
    Smooth,
    atoms_under,
)
from nnalg.verify.search.boxes import middle, rational_bounds

Ends = Sequence[tuple[Exact | None, Exact | None]]
_HIGHEST_ROOT = 12


class Solver:
    def __init__(self, inputs: Sequence[Input], ends: Ends, condition: Condition, clock: Clock):
        self._context, self._clock = z3.Context(), clock
        self._inputs = inputs
        self._facts: list[Any] = []
        self._values: dict[Any, Any] = {}
        self._atoms = atoms_under([*forms_in(condition), *(atom.form for atom in inputs)])
        for atom in self._atoms:
            clock.check()
            self._values[atom] = value = z3.Real(f"a{len(self._values)}", self._context)
            if atom.arguments:
                self._facts += self._about(atom, value, *map(self._form, atom.arguments))
        chords = sorted((a for a in self._atoms if isinstance(a, Chord)), key=lambda a: a.levels)
        coarser: dict[tuple[Form, ...], Chord] = {}
        for chord in chords:  # Finer chords of a parabola lie below coarser ones.
            if (above := coarser.get(chord.arguments)) is not None:
                self._facts.append(self._values[chord] <= self._values[above])
            coarser[chord.arguments] = chord
        for atom, (low, high) in zip(inputs, ends, strict=True):
            self._facts += [] if low is None else [self._values[atom] >= self._number(low)]
            self._facts += [] if high is None else [self._values[atom] <= self._number(high)]
        self._facts.append(z3.Not(self._condition(condition)))
        self._model: Any = None
        self._stalls = 0

    @property
    def relaxed_atoms(self) -> list[Atom]:
        return [atom for atom in self._atoms if isinstance(atom, Chord | Smooth)]

    def look(self, seconds: float, beyond: int = 0) -> bool | None:
        """Whether the facts allow a violation, with some input at least `beyond` in size.

        None means that z3 gave up.
        """
        # z3's two procedures for products each stall on problems that the other finds easy.
        make = z3.SimpleSolver if self._stalls % 2 else z3.Solver
        solver = make(ctx=self._context)
        solver.set(timeout=max(1, int(1000 * min(seconds, self._clock.remaining, 1e6))))
        solver.add(*self._facts)
        if beyond:
            solver.add(z3.Or([z3.Abs(self._values[atom]) >= beyond for atom in self._inputs]))
        answer = solver.check()
        if answer == z3.unknown:
            if "interrupt" in solver.reason_unknown():
                raise KeyboardInterrupt
            self._stalls += 1
            return None
        self._model = solver.model() if answer == z3.sat else None
        return self._model is not None

    def candidates(self) -> Iterator[tuple[Exact, ...]]:
        """The latest violation, and the same with its irrational numbers made exact."""
        values = [self._model.eval(self._values[a], model_completion=True) for a in self._inputs]
        yield tuple(map(_rational, values))
        if any(z3.is_algebraic_value(value) for value in values):
            yield tuple(map(_algebraic, values))

    def learn(self) -> None:
        """Add facts that hold around the latest violation."""
        for atom in self.relaxed_atoms:
            argument, value = self._form(atom.arguments[0]), self._values[atom]
            at = _rational(self._model.eval(argument, model_completion=True))
            if isinstance(atom, Smooth):
                self._facts += self._near(atom.function, argument, value, at)
            elif isinstance(atom, Chord) and 0 < at < 1:
                step = exact.ONE / 2**atom.levels
                left, right = (self._number(((at / step).floor() + k) * step) for k in (0, 1))
                chord = (left + right) * argument - left * right
                inside = z3.And(left <= argument, argument <= right)
                self._facts.append(z3.Implies(inside, value == chord))

    def _about(self, atom: Atom, value: Any, u: Any, other: Any = None) -> list[Any]:
        if isinstance(atom, Relu):
            u = u - self._number(atom.knot)
            return [value >= 0, value >= u, z3.Or(value <= 0, value <= u)]
        if isinstance(atom, Product):
            return [value == u * other]
        if isinstance(atom, Chord):
            gap = self._number(exact.ONE / 4 ** (atom.levels + 1))
            lowest = u * self._number(exact.ONE / 2**atom.levels)
            inside = z3.And(u * u <= value, value <= u * u + gap, lowest <= value, value <= u)
            return [z3.If(u <= 0, value == 0, z3.If(u >= 1, value == u, inside))]
        if isinstance(atom, Smooth):
            return _smooth_facts(atom.function, u, value)
        return [value == u]

    def _near(self, function: Function, u: Any, value: Any, at: fmpq) -> list[Any]:
        reach = (abs(at) + 1) / 2 ** (3 + len(self._facts) // 16)
        at = middle(at - reach, at + reach)
        with ctx.workprec(64):
            series = function.series(arb(at), 2)
            around = function.series(arb(at - reach).union(arb(at + reach)), 3)
            if series is None or around is None or not abs(series[0]) < 1e100:
                return []
            (low, high), slope = self._ends(series[0]), rational_end(series[1].mid())
            blur = self._ends(abs(series[1] - slope) * reach)[1]
            least, most = self._ends(around[2])
        offset = u - self._number(at)
        line = self._number(slope) * offset
        inside = z3.And(
            value >= low + line - blur + least * offset * offset,
            value <= high + line + blur + most * offset * offset,
        )
        facts = [z3.Implies(z3.Abs(offset) <= self._number(reach), inside)]
        if function.direction:
            rising = function.direction * offset
            in_domain = _in_domain(function, u)
            facts.append(z3.Implies(z3.And(rising >= 0, in_domain), value >= low))
            facts.append(z3.Implies(z3.And(rising <= 0, in_domain), value <= high))
        return facts

    def _ends(self, enclosure: arb) -> tuple[Any, Any]:
        low, high = (self._number(rational_end(e)) for e in (enclosure.lower(), enclosure.upper()))
        return low, high

    def _condition(self, condition: Condition) -> Any:
        if isinstance(condition, Sign):
            value = self._form(condition.form)
            return value > 0 if condition.strict else value >= 0
        parts = [self._condition(part) for part in condition.parts]
        return (z3.And if condition.every else z3.Or)(*parts, self._context)

    def _form(self, form: Form) -> Any:
        if form not in self._values:
            terms = [self._number(w) * self._values[atom] for atom, w in form.terms.items()]
            self._values[form] = z3.Sum([self._number(form.constant), *terms])
        return self._values[form]

    def _number(self, number: Exact) -> Any:
        """A rational, or a sum in which each irrational term is an unknown with tight bounds."""
        if not isinstance(number, exact.Combination):
            return z3.RealVal(str(number), self._context)
        return z3.Sum([self._number(w) * self._term(term) for term, w in number.terms.items()])

    def _term(self, term: sp.Expr) -> Any:
        if term == 1:
            return self._number(exact.ONE)
        if term not in self._values:
            self._values[term] = value = z3.Real(f"c{len(self._values)}", self._context)
            low, high = map(self._number, rational_bounds(exact.from_sympy(term), bits=100))
            self._facts += [low <= value, value <= high]
            if term.is_Pow and term.exp == sp.S.Half and term.base.is_Integer:
                self._facts.append(value * value == int(term.base))
        return self._values[term]


def _in_domain(function: Function, u: Any) -> Any:
    """Facts are stated only strictly inside the domain, where they cannot contradict each other."""
    start, end = function.domain
    ends = [*([] if start is None else [u > start]), *([] if end is None else [u < end])]
    return z3.And(*ends, u.ctx)


def _smooth_facts(function: Function, u: Any, y: Any) -> list[Any]:
    """Bounds that hold everywhere. Most are Taylor polynomials, so they are sharp at one point."""

    def odd(*between: Any) -> Any:
        least, most = between
        return z3.If(u >= 0, z3.And(least <= y, y <= most), z3.And(most <= y, y <= least))

    square = u * u
    match function.name:
        case "exp":
            quadratic = 1 + u + square / 2
            cubic = quadratic + square * u / 6
            return [
                y > 0,
                y >= 1 + u,
                y >= cubic,
                z3.Implies(u <= 0, y <= quadratic),
                y * (1 - u) <= 1,
            ]
        case "log":
            return [z3.Implies(u > 0, z3.And(y <= u - 1, y * u >= u - 1))]
        case "sin":
            return [y * y <= 1, odd(u - square * u / 6, u)]
        case "cos":
            return [y * y <= 1, y >= 1 - square / 2, y <= 1 - square / 2 + square * square / 24]
        case "tan":
            cubic = u + square * u / 3
            return [z3.Implies(z3.Abs(u) * 100 <= 157, z3.If(u >= 0, y >= cubic, y <= cubic))]
        case "step":
            return [y == z3.If(u > 0, 1, 0)]
        case "tanh":
            return [y * y < 1, y * u >= 0, odd(u - square * u / 3, u)]
        case "atan":
            return [z3.Abs(y) * 10**7 < 15707964, y * u >= 0, odd(u - square * u / 3, u)]
        case "erf":
            return [y * y < 1, y * u >= 0]
        case "power" if (e := function.formula.exp).is_Rational and e.q <= _HIGHEST_ROOT:
            raised, rooted = z3.Product([y] * e.q), z3.Product([u] * abs(e.p))
            equation = raised == rooted if e > 0 else raised * rooted == 1
            defined = u != 0 if e.q == 1 else u >= 0 if e > 0 else u > 0
            return [
                z3.Implies(
                    defined, z3.And(equation, z3.BoolVal(True, u.ctx) if e.q == 1 else y >= 0)
                )
            ]
    return []


def _rational(value: Any) -> fmpq:
    value = value.approx(40) if z3.is_algebraic_value(value) else value
    return fmpq(value.as_string())


def _algebraic(value: Any) -> Exact:
    """The root of a quadratic as a surd; anything else as a nearby rational."""
    nearest = _rational(value)
    if not z3.is_algebraic_value(value) or len(value.poly()) != 3:
        return nearest
    c, b, a = (exact.to_sympy(_rational(coefficient)) for coefficient in value.poly())
    roots = (exact.from_sympy((-b + s * sp.sqrt(b * b - 4 * a * c)) / (2 * a)) for s in (1, -1))
    return min(roots, key=lambda root: abs(root - nearest))
