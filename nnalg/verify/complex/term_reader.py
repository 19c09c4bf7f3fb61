"""Turning sympy expressions, claims and the weights of networks into terms."""

import cmath
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache, reduce
from itertools import takewhile
from typing import Any

import sympy as sp
from flint import fmpq
from sympy.logic.boolalg import BooleanFunction

from nnalg.algebra.application import Application
from nnalg.algebra.flow import Machine, Values
from nnalg.algebra.layers.activations import Activation, Cardioid, Gained, ModReLU
from nnalg.algebra.layers.affine import Affine
from nnalg.scalars import exact
from nnalg.scalars.balls import ball, no_enclosure
from nnalg.scalars.complex.gaussian import parts_of, rational_parts
from nnalg.scalars.exact import ONE, ZERO, Exact
from nnalg.scalars.functions.function_table import FUNCTIONS
from nnalg.scalars.functions.unary import EXP, LOG, unary
from nnalg.support.clock import Clock
from nnalg.support.errors import Undecided, brief
from nnalg.verify.complex.patches.patch_models import PatchModels
from nnalg.verify.complex.terms.term_graph import Term, weighted_sum

_U = sp.Dummy("u")
_PARTS = {sp.re: "re", sp.im: "im", sp.conjugate: "conj"}
_SPELLED_OUT: dict[type, Callable[..., sp.Expr]] = {
    sp.arg: lambda u: sp.im(sp.log(u), evaluate=False),
    sp.Heaviside: lambda u, tie: sp.Piecewise((0, u < 0), (1, u > 0), (tie, True)),
}
# The tunnels feed one neuron u, and another one of these multiples of u.
_MULTIPLES: dict[type, tuple[fmpq, ...]] = {Cardioid: (-ONE,), ModReLU: (-ONE, fmpq(2), fmpq(1, 2))}
# A neuron is compared with this many others whose inputs seem to be multiples of its own.
_COMPARED = 16


class TermReader(Machine):
    """Builds terms over the symbols. It reads weights only, and applies exact identities.

    Without `models`, it uses none of those that depend on the ranges.
    """

    def __init__(
        self, symbols: Sequence[sp.Symbol], clock: Clock, models: PatchModels | None = None
    ) -> None:
        self._clock, self._models = clock, models
        self._alike: dict[Hashable, list[Term]] = defaultdict(list)
        self._terms: dict[Hashable, Term] = {}
        self._order: dict[Term, int] = {}
        self._biases: set[complex] = set()
        self._outputs = cache(self.run)
        self.inputs = [self.term("input", (), index) for index in range(len(symbols))]
        self._read: dict[Any, Term] = dict(zip(symbols, self.inputs, strict=True))

    def term(self, kind: str, args: Sequence[Term], data: Any = None) -> Term:
        return self._shared(Term(kind, args, data))

    def _shared(self, term: Term) -> Term:
        term = self._terms.setdefault(_key(term), term)
        self._order.setdefault(term, len(self._order))
        return term

    def combined(self, pairs: Iterable[tuple[Exact, Term]], constant: Exact = ZERO) -> Term:
        """The constant plus the sum of weight * term."""
        total: dict[Term, Exact] = {}
        for weight, term in pairs:
            if term.kind != "sum":
                total[term] = total[term] + weight if term in total else weight
                continue
            offset, parts = term.spread()
            constant += offset * weight
            for part, own in parts.items():
                own = own if weight == ONE else own * weight
                total[part] = total[part] + own if part in total else own
        kept = {
            part: total[part] for part in sorted(total, key=self._order.__getitem__) if total[part]
        }
        if not constant and list(kept.values()) == [ONE]:
            return next(iter(kept))
        return self._shared(weighted_sum(constant, kept))

    def difference(self, first: Term, second: Term) -> Term:
        return self.combined([(ONE, first), (-ONE, second)])

    # Networks

    def affine(self, layer: Affine, values: Values) -> Sequence[Term]:
        outputs = []
        for row, bias in zip(layer.exact_rows, layer.exact_bias, strict=True):
            self._clock.check("reading the weights")
            outputs.append(self.combined(((w, values[column]) for column, w in row), bias))
        return outputs

    def activate(self, activation: Activation, values: Values) -> Sequence[Term]:
        if not isinstance(activation, Gained):
            return [self._neuron(activation, value) for value in values]
        # All or none: neurons that cancel each other must stay together, to be summed in balls.
        lines = list(takewhile(bool, (self._on_the_real_axis(activation, v) for v in values)))
        if len(lines) == len(values):
            return list(filter(None, lines))
        return [self._by_identity(activation, v) or self._neuron(activation, v) for v in values]

    def _neuron(self, activation: Activation, value: Term) -> Term:
        self._clock.check()
        neuron = self.term("neuron", [value], activation)
        neuron.body = cache(lambda: self._body(activation, value))
        self._biases.add(exact.to_float(value.spread()[0]))
        if (shape := _shape(value)) is not None and value not in self._alike[shape][:_COMPARED]:
            self._alike[shape].append(value)
        return neuron

    def _body(self, activation: Activation, value: Term) -> Term | None:
        try:
            return self._translated(_formula(activation), {_U: value})
        except Undecided:
            return None

    def _by_identity(self, activation: Activation, value: Term) -> Term | None:
        for scale in self._scales(activation, value):
            u = self.combined([(_inverse(scale), value)])
            known = self._terms.get(_key(Term("neuron", [u], activation)))
            if known is not None and (found := self._rescaled(known, scale, value)):
                return found
        return None

    def _on_the_real_axis(self, activation: Activation, value: Term) -> Term | None:
        """There the cardioid is ReLU, and modReLU has three linear pieces."""
        if self._models is None or (span := self._models.real_span(value)) is None:
            return None
        low, high = span
        end = activation.threshold if isinstance(activation, ModReLU) else ZERO
        start = -end
        if low >= end:
            return self.combined([(ONE, value)], -end)
        if isinstance(activation, ModReLU) and high <= start:
            return self.combined([(ONE, value)], -start)
        is_idle = high <= end and (activation == "cardioid" or low >= start)
        return self.combined([]) if is_idle else None

    def _scales(self, activation: Activation, value: Term) -> Iterator[Exact]:
        """Guesses at an s for which value / s already feeds a neuron."""
        for scale in _MULTIPLES[type(activation)]:
            if exact.to_float(value.spread()[0] / scale) in self._biases:
                yield scale
        for other in self._alike.get(_shape(value), [])[:_COMPARED]:
            own, theirs = (next(iter(term.spread()[1].values())) for term in (value, other))
            if other is not value and rational_parts(theirs) and rational_parts(own):
                yield own * _inverse(theirs)

    def _rescaled(self, known: Term, scale: Exact, value: Term) -> Term | None:
        """f(value) in terms of a known neuron f(u), where value = s u.

        For the cardioid f(s u) = s f(u) if s > 0, and f(-u) = f(u) - u. For modReLU
        f(s u) = s f(u) if |s| = 1, and f(s u) = f(u) + (s - 1) u if s > 0 and |u|, |s u| >= -b.
        """
        (u,), (x, y) = known.args, parts_of(scale)
        if known.data == "cardioid":
            pairs = [(x, known)] if x > 0 else [(-x, known), (x, u)]
            return None if y else self.combined(pairs)
        if x * x + y * y == 1:
            return self.combined([(scale, known)])
        if y or x < 0 or self._models is None:
            return None
        is_active = self._models.stays_outside_disc(u if x > 1 else value, known.data.threshold)
        return self.combined([(ONE, known), (x - 1, u)]) if is_active else None

    # Expressions and claims

    def read(self, expression: sp.Basic) -> Term:
        return self._translated(expression, self._read)

    def _translated(self, expression: sp.Basic, known: dict[Any, Term]) -> Term:
        if expression not in known:
            known[expression] = self._translate(expression, lambda e: self._translated(e, known))
        return known[expression]

    def _translate(self, part: sp.Basic, read: Callable[[sp.Basic], Term]) -> Term:
        if isinstance(part, Application):
            return self._outputs(part.net, tuple(map(read, part.inputs)))[part.index]
        if not isinstance(part, sp.Expr):
            return self._condition(part, read)
        if part.is_number:
            ball(part)  # Refuses a number that cannot be enclosed.
            return self.combined([], exact.from_sympy(part))
        if isinstance(part, sp.Piecewise):
            rest = self.term("undefined", ())
            for value, case in reversed(part.args):
                rest = self.term("choice", [read(case), read(value), rest])
            return rest
        if part.func in _SPELLED_OUT:
            spelled = _SPELLED_OUT[part.func](_U, *part.args[1:])
            return self._translated(spelled, {_U: read(part.args[0])})
        if part.is_Pow:
            return self._power(part, read)
        if not (part.is_Add or part.is_Mul or isinstance(part, sp.Function | sp.Max | sp.Min)):
            raise Undecided(f"There is no rigorous way here to compute {brief(part)}.")
        args = [read(argument) for argument in part.args]
        if part.is_Add:
            return self.combined((ONE, arg) for arg in args)
        if part.is_Mul:
            return self._product(args)
        if part.func in _PARTS:
            if args[0].kind == "input" and part.func != sp.conjugate:
                return self.term("axis", (), 2 * args[0].data + (part.func == sp.im))
            return self.term(_PARTS[part.func], args)
        if isinstance(part, sp.Abs):
            return args[0] if args[0] is self.combined([]) else self.term("abs", args, ONE)
        if isinstance(part, sp.sign):
            direction = self._product([args[0], self.term("abs", args, -ONE)])
            return self.term("sign", [args[0], direction])
        if isinstance(part, sp.atan2):
            point = self.combined([(exact.gaussian(ZERO, ONE), args[0]), (ONE, args[1])])
            return self.term("im", [self.term("function", [point], LOG)])
        if isinstance(part, sp.Max | sp.Min):
            sign = ONE if isinstance(part, sp.Max) else -ONE
            signed = [self.combined([(sign, arg)]) for arg in args]
            return self.combined([(sign, reduce(lambda *pair: self.term("max", pair), signed))])
        if part.func not in FUNCTIONS:
            raise no_enclosure(part)
        return self.term("function", args[-1:], unary(part.func, *part.args[:-1]))

    def _product(self, factors: Sequence[Term]) -> Term:
        weight, varying = ONE, []
        for factor in factors:
            if factor.is_constant:
                weight *= factor.data[0]
            else:
                varying.append(factor)
        for factor in list(varying):
            if factor.kind == "conj" and {factor, *factor.args} <= set(varying):
                # A size is known to be real.
                varying.remove(factor)
                varying[varying.index(factor.args[0])] = self.term("abs", factor.args, fmpq(2))
        product = varying[0] if len(varying) == 1 else self.term("product", varying)
        return self.combined([(weight, product)]) if varying else self.combined([], weight)

    def _power(self, part: sp.Pow, read: Callable[[sp.Basic], Term]) -> Term:
        base, exponent = read(part.base), read(part.exp)
        if not exponent.is_constant or exact.is_complex(exponent.data[0]):
            logarithm = self.term("function", [base], LOG)
            return self.term("function", [self._product([exponent, logarithm])], EXP)
        if not exponent.data[0]:
            return self.combined([], ONE)
        if base.kind == "abs":
            return self.term("abs", base.args, base.data * exponent.data[0])
        return self.term("power", [base], exponent.data[0])

    def _condition(self, claim: sp.Basic, read: Callable[[sp.Basic], Term]) -> Term:
        def denied(condition: Term) -> Term:
            return self.term("not", [condition])

        if claim in (sp.true, sp.false):
            return self.term("all", ()) if claim else denied(self.term("all", ()))
        if claim.is_Relational:
            gap = self.difference(read(claim.lhs), read(claim.rhs))
            if claim.rel_op in ("==", "!="):
                equal = self.term("zero", [gap])
                return equal if claim.rel_op == "==" else denied(equal)
            signed = gap if ">" in claim.rel_op else self.combined([(-ONE, gap)])
            return self.term("positive", [signed], "=" not in claim.rel_op)
        if isinstance(claim, sp.Not):
            return denied(read(claim.args[0]))
        if isinstance(claim, sp.And):
            return self.term("all", [read(part) for part in claim.args])
        if isinstance(claim, sp.Or):
            return denied(self.term("all", [denied(read(part)) for part in claim.args]))
        if isinstance(claim, BooleanFunction):
            return read(claim.to_nnf(simplify=False))
        raise Undecided(f"{brief(claim)} is not built from equations and inequalities")


def _inverse(number: Exact) -> Exact:
    x, y = parts_of(number)
    return exact.gaussian(x, -y) / (x * x + y * y)


def _shape(value: Term) -> Hashable | None:
    """What the multiples of a term have in common, in rounded floats."""
    constant, weights = value.spread()
    numbers = [complex(exact.to_float(number)) for number in (*weights.values(), constant)]
    if not weights or not numbers[0] or not all(map(cmath.isfinite, numbers)):
        return None
    ratios = (number / numbers[0] for number in numbers)
    return *weights, *((round(ratio.real, 9), round(ratio.imag, 9)) for ratio in ratios)


def _key(term: Term) -> Hashable:
    return term.kind, term.args, term.data


@cache
def _formula(activation: Activation) -> sp.Expr:
    return activation.formula(_U)
