"""The claim as read, evaluated literally at one point.

It simplifies nothing, takes only the branches that apply, and runs the networks themselves.
Rational values stay exact. Other values are balls, or exact terms where balls leave a tie.
It uses no code of the provers, only the number types and the table of functions.
"""

import math
import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, TypeVar

import sympy as sp
from flint import acb, arb, fmpq
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.logic.boolalg import Boolean

from nnalg.algebra.application import Application, Held
from nnalg.algebra.existence import existence_conditions
from nnalg.algebra.families.open_network import nodes_in
from nnalg.algebra.families.repetition import Repetition
from nnalg.algebra.families.sizes_of import SizeOf
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import SizeFunction
from nnalg.passes.values.piecewise import is_piecewise_linear
from nnalg.passes.values.precise import BallMachine, ExactMachine
from nnalg.scalars import exact
from nnalg.scalars.arrays import Entry, entry_symbol
from nnalg.scalars.balls import ball, no_enclosure, rational_end
from nnalg.scalars.functions.function_table import FUNCTIONS
from nnalg.scalars.sequences import SequenceTerm, earlier, parameter
from nnalg.scalars.unevaluated import (
    LARGEST_TREE,
    After,
    AndThen,
    NoValue,
    OrElse,
    formula_text,
    node,
    tree_size,
)
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import Undecided
from nnalg.support.threads import working_precision
from nnalg.verify.claims.equivalence import Equivalent
from nnalg.verify.claims.example_networks import network_at, size_at
from nnalg.verify.claims.obligations import failure_text, written_expressions

T = TypeVar("T")
#: An `Exact` number, or a ball.
Value = Any

#: The bits of a ball, and whether to use exact terms.
_ATTEMPTS = ((128, False), (1024, False), (128, True))
_LAST_BITS = 8192
_LONGEST_RATIONAL_BITS = 2**22
_LONGEST_ROOT_BITS = 900  # sympy factors a number before it takes a root.
_MOST_EXACT_SMOOTH_NEURONS = 12
_MOST_EXACT_STEPS, _LONGEST_EXACT_CHAIN = 60, 300
_MOST_TERMS = 10**6
_COMPARISONS = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt,
    "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip


class Undefined(Undecided):
    """`part` has no value at the point."""

    def __init__(self, part: sp.Basic) -> None:
        self.part = part

    def __str__(self) -> str:
        return failure_text(self.part)


class Literal:
    """Raises `Undefined` where a part has no value, and `Undecided` where it cannot tell."""

    def __init__(
        self, point: Mapping[sp.Symbol, Any], is_complex: bool, clock: Clock, exactly: bool = False
    ) -> None:
        self._point, self._is_complex, self._clock = point, is_complex, clock
        self._exactly = exactly
        self._known: dict[Any, Any] = {}
        #: Whether the answer stands although some part that was written has no value.
        self.passed_over_a_part = False

    def holds(self, claim: Boolean) -> bool:
        return bool(self._once(claim, self._truth))

    def value(self, formula: sp.Expr) -> Value:
        return self._once(formula, self._compute)

    def ball(self, formula: sp.Expr) -> Any:
        return _as_ball(self.value(formula))

    def sign(self, value: Value) -> int:
        if isinstance(value, fmpq) or self._exactly:
            return exact.sign(value)
        if isinstance(value, arb) and (value > 0 or value < 0 or value.is_zero()):
            return int(value > 0) - int(value < 0)
        raise Undecided("two values are too close to be told apart")

    def _once(self, part: Any, compute: Callable[[Any], T]) -> T:
        if part not in self._known:
            self._clock.check()
            self._known[part] = compute(part)
        result: T = self._known[part]
        return result

    # Conditions

    def _truth(self, claim: Boolean) -> bool:
        if claim is sp.true or claim is sp.false:
            return bool(claim)
        if isinstance(claim, AndThen | OrElse):
            return (all if isinstance(claim, AndThen) else any)(map(self.holds, claim.args))
        if isinstance(claim, sp.And | sp.Or):
            return self._in_any_order(claim.args, isinstance(claim, sp.Or))
        if isinstance(claim, sp.ITE):
            return self.holds(claim.args[1 if self.holds(claim.args[0]) else 2])
        if isinstance(claim, sp.Not):
            return not self.holds(claim.args[0])
        if isinstance(claim, sp.Contains):
            value = self.value(claim.args[0])
            return self._is_zero(value - self._floor(value))
        if isinstance(claim, Equivalent):
            return self._agree(claim)
        left, right = map(self.value, claim.args)
        if claim.rel_op in ("==", "!="):
            return (left is right or self._is_zero(left - right)) == (claim.rel_op == "==")
        left, right = (self._real(value, claim) for value in (left, right))
        return bool(_COMPARISONS[claim.rel_op](self.sign(left - right), 0))

    def _in_any_order(self, parts: tuple[Boolean, ...], decisive: bool) -> bool:
        """One decisive part settles the whole, even if another has no value."""
        truths, failures = set(), []
        for part in parts:
            try:
                truths.add(self.holds(part))
            except OutOfTime:
                raise
            except Undecided as failure:
                failures.append(failure)
        self.passed_over_a_part |= bool(failures)
        if failures and decisive not in truths:
            raise max(failures, key=lambda failure: not isinstance(failure, Undefined))
        return decisive if decisive in truths else not decisive

    def _agree(self, claim: Equivalent) -> bool:
        """The number of inputs depends on the point, which then names them too."""
        nets = [self._once(held, self._network) for held in claim.args[:2]]
        by_name = {s.name.split()[-1]: s for s in sorted(self._point, key=lambda s: len(s.name))}
        names = [s.name for s, _, _ in Equivalent(*map(Held, nets)).everywhere(set())]
        if not by_name.keys() >= set(names):
            raise Undecided("the networks can be compared only at given inputs")
        outputs = (self._outputs((held, tuple(map(by_name.get, names)))) for held in claim.args[:2])
        return all(self._is_zero(a - b) for a, b in zip(*outputs, strict=True))

    # Formulas

    def _compute(self, part: Any) -> Value:
        if part.is_Symbol:
            given = self._point[part]
            return self._number(given) if isinstance(given, sp.Expr) else self._kept(given)
        if part.is_Atom:
            return self._number(part)
        if isinstance(part, NoValue):
            raise Undefined(part)
        if isinstance(part, After):
            self.evaluate(*part.args[1:])
            return self.value(part.args[0])
        if isinstance(part, sp.Piecewise):
            for value, test in part.args:
                if self.holds(test):
                    return self.value(value)
            raise Undefined(part)
        if isinstance(part, Application):
            outputs = self._once((part.args[0], part.args[2]), self._outputs)
            if not 0 <= (index := self._whole(part.args[1], part)) < len(outputs):
                raise Undefined(part)
            return outputs[index]
        if isinstance(part, Entry):
            listed = entry_symbol(part.array, [self._whole(i, part) for i in part.indices])
            return self.value(listed if listed in self._point else part.array)
        if isinstance(part, SizeFunction):
            return self._size(part)
        if isinstance(part, SequenceTerm):
            return self._sequence_term(part)
        if isinstance(part, ExprWithLimits):
            return self._over_range(part)
        values = [self.value(argument) for argument in part.args]
        if part.is_Add or part.is_Mul:
            return self._kept(sum(values, exact.ZERO) if part.is_Add else math.prod(values))
        return self._power(part, *values) if part.is_Pow else self._function(part, values)

    def evaluate(self, *parts: sp.Basic) -> None:
        """Only to see that each formula, condition or held network has a value."""
        for part in parts:
            if isinstance(part, sp.Tuple):
                self.evaluate(*part.args)
            elif isinstance(part, Held):
                self._require_network(part)
            else:
                (self.value if isinstance(part, sp.Expr) else self.holds)(part)

    def _power(self, part: sp.Pow, base: Value, exponent: Value) -> Value:
        is_whole = isinstance(exponent, fmpq) and exponent.q == 1
        if not (is_whole and exponent >= 0) and self._is_zero(base):
            if self._is_zero(exponent):
                return exact.ONE
            if self.sign(self._parts(exponent)[0]) <= 0:
                raise Undefined(part)
            return exact.ZERO
        if not (is_whole or self._is_complex) and self.sign(base) < 0:
            if not self._is_zero(exponent - (count := self._floor(exponent))):
                raise Undefined(part)
            return self._power(part, base, count)
        if is_whole and isinstance(base, fmpq):
            if abs(base) in (0, 1) and exponent:
                return base ** (2 + int(exponent) % 2)
            if abs(exponent) * base.height_bits() < _LONGEST_RATIONAL_BITS:
                return base ** int(exponent)
        if is_whole and not self._exactly:
            return self._applied(lambda b: node(sp.Pow, b, int(exponent)), [base])
        degree = exponent.q if isinstance(exponent, fmpq) else 1
        if self._exactly and isinstance(base, fmpq):
            self._require_small(part, (degree - 1) * base.height_bits(), _LONGEST_ROOT_BITS)
        if self._exactly:
            self._require_small(part, abs(exact.to_float(exponent)), 2**12)
        return self._applied(sp.Pow, [base, exponent])

    def _function(self, part: sp.Expr, values: list[Value]) -> Value:
        if (row := FUNCTIONS.get(kind := part.func)) is None:
            raise no_enclosure(part)
        if row.real_only:
            values = [self._real(value, part) for value in values]
        if not self.holds(
            (row.complex_domain if self._is_complex else row.real_domain)(*part.args)
        ):
            raise Undefined(part)
        first = values[0]
        if kind is sp.Mod:
            return first - values[1] * self._floor(first / values[1])
        if kind in (sp.re, sp.im):
            return self._parts(first)[kind is sp.im]
        if all(self._is_exactly_real(value) for value in values):
            if kind in (sp.Max, sp.Min):
                return (max if kind is sp.Max else min)(values)
            if kind in (sp.Abs, sp.sign):
                return self.sign(first) * (first if kind is sp.Abs else exact.ONE)
            if kind in (sp.floor, sp.ceiling):
                return self._floor(first) if kind is sp.floor else -self._floor(-first)
            if kind is sp.Heaviside:
                return (exact.ZERO, values[1], exact.ONE)[self.sign(first) + 1]
        if self._exactly:
            size = max(abs(exact.to_float(value)) for value in values)
            self._require_small(part, max(size, row.value_bits(size)), _LONGEST_RATIONAL_BITS)
        return self._applied(kind, values)

    def _applied(self, function: Callable[..., sp.Expr], values: list[Value]) -> Value:
        if self._exactly:
            result = function(*map(exact.to_sympy, values))
            if result.has(sp.nan, sp.zoo, sp.oo, -sp.oo) or tree_size(result) > LARGEST_TREE:
                raise Undecided(f"{formula_text(result)} cannot be computed exactly")
            return exact.from_sympy(result)
        names = sp.symbols(f"v:{len(values)}")
        balls = dict(zip(names, map(_as_ball, values), strict=True))
        call = node(function, *names) if isinstance(function, type) else function(*names)
        return self._kept(ball(call, balls))

    def _over_range(self, part: ExprWithLimits) -> Value:
        """As in sympy, a sum that runs backwards subtracts the terms strictly between its ends."""
        index, *ends = part.limits[0]
        low, high = (self._whole(end, part) for end in ends)
        if part.func is not sp.Sum and high < low - (part.func is sp.Product):
            raise Undefined(part)
        self.passed_over_a_part |= high == low - 1
        places = range(low, high + 1) if high >= low else range(high + 1, low)
        terms = self._terms(part.function, index, places)
        if part.func is sp.Product:
            return reduce(lambda a, b: self._kept(a * b), terms, exact.ONE)
        if part.func is sp.Sum:
            total = reduce(lambda a, b: self._kept(a + b), terms, exact.ZERO)
            return total if high >= low else -total
        terms = [self._real(term, part) for term in terms]
        is_exact = all(map(self._is_exactly_real, terms))
        return max(terms) if is_exact else self._applied(sp.Max, terms)

    def _terms(self, term: sp.Expr, index: sp.Symbol, places: range) -> list[Value]:
        self._require_small(term, places.stop - places.start, _MOST_TERMS)
        values = []
        for place in places:
            point = {**self._point, index: sp.Integer(place)}
            inner = Literal(point, self._is_complex, self._clock, self._exactly)
            values.append(inner.value(term))
            self.passed_over_a_part |= inner.passed_over_a_part
        return values

    def _sequence_term(self, part: SequenceTerm) -> Value:
        rule, last = part.rule, self._whole(part.index, part)
        if last < rule.least:
            raise Undefined(part)
        self._require_small(part, last - rule.least, _MOST_TERMS)
        point = {parameter(i): self.value(argument) for i, argument in enumerate(part.args)}
        terms: list[Value] = []
        for index in range(rule.least, last + 1):
            point[parameter(rule.position)] = fmpq(index)
            point |= {earlier(back): term for back, term in enumerate(reversed(terms), start=1)}
            inner = Literal(point, self._is_complex, self._clock, self._exactly)
            formula = rule.bases[len(terms)] if index < rule.start else rule.step
            terms = [*terms, inner.value(formula)][-len(rule.bases) :]
        return terms[-1]

    def _whole(self, formula: sp.Expr, user: sp.Basic) -> int:
        if not self.holds(node(sp.Contains, formula, sp.Integers)):
            raise Undefined(user)
        return int(self._floor(self.value(formula)))

    # Networks and their sizes

    def _size(self, part: SizeFunction) -> Value:
        if not self._exactly:
            precise = Literal(self._point, self._is_complex, self._clock, exactly=True)
            return self._once(Literal, lambda _: precise).value(part)
        if any(isinstance(argument, sp.Lambda) for argument in part.args):
            return self.value(part.meaning())
        is_open = isinstance(part, SizeOf)
        arguments = [exact.to_sympy(self.value(argument)) for argument in part.args[is_open:]]
        if not all(map(self.holds, part.domain())):
            raise Undefined(part)
        return exact.from_sympy(size_at(part, arguments) if is_open else part.func(*arguments))

    def _require_network(self, held: Held) -> None:
        self.evaluate(*written_expressions(held.net))
        if not all(map(self.holds, existence_conditions(held.net))):
            raise Undefined(held)

    def _network(self, held: Held) -> Network:
        self._require_network(held)
        values = {symbol: self._point[symbol] for symbol in held.net.free_symbols}
        if not all(isinstance(value, sp.Expr) for value in values.values()):
            raise Undecided("the weights of a network need exact values")
        return network_at(held.net, {**self._point, **values})

    def _outputs(self, call: tuple[Held, Any]) -> list[Value]:
        held, inputs = call
        net = self._once(held, self._network)
        if isinstance(inputs, sp.Lambda):
            values = self._terms(inputs.expr, inputs.variables[0], range(net.input_dim))
        else:
            values = list(map(self.value, inputs))
        if not all(kind.is_complex for kind in net.kinds):
            values = [self._real(value, held) for value in values]
        is_linear = is_piecewise_linear(net)
        if self._exactly and not is_linear:
            self._require_small(held, net.neurons, _MOST_EXACT_SMOOTH_NEURONS)
        is_rational = is_linear and all(isinstance(value, fmpq) for value in values)
        if self._exactly or (is_rational and not _is_long_loop(net)):
            return [self._kept(value) for value in ExactMachine().run(net, values)]
        return [self._kept(value) for value in BallMachine().run(net, list(map(_as_ball, values)))]

    # Numbers

    def _number(self, constant: sp.Expr) -> Value:
        return self._kept(exact.from_sympy(constant))

    def _kept(self, value: Value) -> Value:
        """The value in the form that this evaluation works with."""
        if isinstance(value, fmpq) and value.height_bits() <= _LONGEST_RATIONAL_BITS:
            return value
        if self._exactly:
            if isinstance(value, fmpq) or len(value.terms) > LARGEST_TREE:
                raise Undecided("a value is too long to be computed exactly")
            return value
        value = _as_ball(value)
        if not value.is_finite():
            raise Undecided("a value could not be enclosed")
        if isinstance(value, acb) and not value.imag.is_zero():
            return value
        real = value.real
        return rational_end(real) if real.is_exact() and abs(real.man_exp()[1]) < 2**12 else real

    def _parts(self, value: Value) -> tuple[Value, Value]:
        if isinstance(value, acb):
            return self._kept(value.real), self._kept(value.imag)
        if isinstance(value, arb) or self._is_exactly_real(value):
            return value, exact.ZERO
        real, imaginary = map(exact.from_sympy, exact.to_sympy(value).as_real_imag())
        return real, imaginary

    def _is_exactly_real(self, value: Value) -> bool:
        if isinstance(value, exact.Combination):
            return not self._is_complex or isinstance(exact.to_ball(value), arb)
        return isinstance(value, fmpq)

    def _real(self, value: Value, user: sp.Basic) -> Value:
        """An imaginary part that balls cannot tell from 0 is left to the claim's obligations."""
        real, imaginary = self._parts(value)
        if not (imaginary.contains(0) if isinstance(imaginary, arb) else self._is_zero(imaginary)):
            raise Undefined(user)
        return real

    def _is_zero(self, value: Value) -> bool:
        if isinstance(value, acb) and not value.contains(0):
            return False
        return not any(map(self.sign, self._parts(value)))

    def _floor(self, value: Value) -> fmpq:
        real = self._parts(value)[0]
        whole = real.floor().unique_fmpz() if isinstance(real, arb) else exact.floor(real)
        if whole is None:
            raise Undecided("a value is too close to a whole number")
        return fmpq(whole)

    def _require_small(self, part: sp.Basic, size: float, most: float) -> None:
        if not size <= most:
            raise Undecided(f"{formula_text(part)} is too large to be computed exactly")


def _as_ball(value: Value) -> Any:
    return value if isinstance(value, arb | acb) else exact.to_ball(value)


def _is_long_loop(net: Network) -> bool:
    """Each step adds digits to an exact value, so balls go first."""
    counts = (part.count for part in nodes_in(net) if isinstance(part, Repetition))
    return net.chain_length > _LONGEST_EXACT_CHAIN or max(counts, default=0) > _MOST_EXACT_STEPS


def settled(
    question: Callable[[Literal], T], point: Mapping[sp.Symbol, Any], is_complex: bool, clock: Clock
) -> T:
    """The answer at the point: from balls of rising precision, and at a tie from exact terms."""
    for bits, exactly in _ATTEMPTS:
        try:
            with working_precision(bits):
                return question(Literal(point, is_complex, clock, exactly))
        except (OutOfTime, Undefined):
            raise
        except Undecided:
            continue
    with working_precision(_LAST_BITS):
        return question(Literal(point, is_complex, clock))
