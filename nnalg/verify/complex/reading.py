"""Turning sympy expressions, claims and the weights of networks into terms."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache, reduce
from typing import Any

import sympy as sp
from flint import arb, fmpq
from sympy.logic.boolalg import BooleanFunction

from nnalg.core import exact
from nnalg.core.activations import Activation
from nnalg.core.affine import Affine
from nnalg.core.application import Application
from nnalg.core.balls import ball
from nnalg.core.clock import Clock
from nnalg.core.errors import Undecided, brief
from nnalg.core.exact import ONE, ZERO, Exact
from nnalg.core.flow import Machine, Values
from nnalg.verify.complex.terms import Term, weighted_sum

_U = sp.Dummy("u")
_PARTS = {sp.re: "re", sp.im: "im", sp.conjugate: "conj"}
_SPELLED_OUT: dict[type, Callable[..., sp.Expr]] = {
    sp.sign: lambda u: sp.Piecewise((0, sp.Eq(u, 0)), (u / sp.Abs(u), True)),
    sp.arg: lambda u: sp.im(sp.log(u), evaluate=False),
    sp.Heaviside: lambda u, tie: sp.Piecewise((0, u < 0), (1, u > 0), (tie, True)),
    sp.sec: lambda u: 1 / sp.cos(u),
    sp.csc: lambda u: 1 / sp.sin(u),
}
# The tunnels feed one neuron u, and another one of these multiples of u.
_MULTIPLES = {"cardioid": (-ONE,), "modrelu": (-ONE, fmpq(2), fmpq(1, 2))}


class Reader(Machine):
    """Builds terms over the symbols. It reads weights only, and applies the tunnel identities.

    `at_least_one(term)` says whether |term| >= 1 is proved for all inputs that matter.
    """

    def __init__(
        self,
        symbols: Sequence[sp.Symbol],
        clock: Clock,
        at_least_one: Callable[[Term], bool] = lambda term: False,
    ) -> None:
        self._clock, self._at_least_one = clock, at_least_one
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
        return [self._by_identity(activation, v) or self._neuron(activation, v) for v in values]

    def _neuron(self, activation: Activation, value: Term) -> Term:
        self._clock.check()
        neuron = self.term("neuron", [value], activation)
        neuron.body = cache(lambda: self._body(activation, value))
        self._biases.add(exact.to_float(value.spread()[0]))
        return neuron

    def _body(self, activation: Activation, value: Term) -> Term | None:
        try:
            return self._translated(_formula(activation), {_U: value})
        except Undecided:
            return None

    def _by_identity(self, activation: Activation, value: Term) -> Term | None:
        """f(value) in terms of a known neuron f(u), where value = scale * u.

        For the cardioid f(-u) = f(u) - u. For modReLU f(-u) = -f(u), and for s > 0 also
        f(s u) = f(u) + (s - 1) u, wherever |u| and |s u| are at least 1.
        """
        for scale in _MULTIPLES.get(activation.source().strip('"'), ()):
            if exact.to_float(value.spread()[0] / scale) not in self._biases:
                continue
            u = self.combined([(1 / scale, value)])
            known = self._terms.get(_key(Term("neuron", [u], activation)))
            if known is not None and activation == "cardioid":
                return self.difference(known, u)
            if known is not None and scale < 0:
                return self.combined([(scale, known)])
            if known is not None and self._at_least_one(u if scale > 1 else value):
                return self.combined([(ONE, known), (scale - 1, u)])
        return None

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
        if isinstance(part, sp.Max | sp.Min):
            sign = ONE if isinstance(part, sp.Max) else -ONE
            signed = [self.combined([(sign, arg)]) for arg in args]
            return self.combined([(sign, reduce(lambda *pair: self.term("max", pair), signed))])
        if len(args) != 1:
            raise Undecided(f"There is no rigorous way here to compute {brief(part)}.")
        ball(part, dict.fromkeys(part.args, arb(0.5)))  # Refuses a function without enclosures.
        return self.term("function", args, part.func)

    def _product(self, factors: Sequence[Term]) -> Term:
        weight, varying = ONE, []
        for factor in factors:
            if factor.is_constant:
                weight *= factor.data[0]
            else:
                varying.append(factor)
        for factor in list(varying):
            if factor.kind == "conj" and factor.args[0] in varying:  # A size is known to be real.
                varying.remove(factor)
                varying[varying.index(factor.args[0])] = self.term("abs", factor.args, fmpq(2))
        product = varying[0] if len(varying) == 1 else self.term("product", varying)
        return self.combined([(weight, product)]) if varying else self.combined([], weight)

    def _power(self, part: sp.Pow, read: Callable[[sp.Basic], Term]) -> Term:
        base, exponent = read(part.base), read(part.exp)
        if not exponent.is_constant or exact.is_complex(exponent.data[0]):
            logarithm = self.term("function", [base], sp.log)
            return self.term("function", [self._product([exponent, logarithm])], sp.exp)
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


def _key(term: Term) -> Hashable:
    return term.kind, term.args, term.data


@cache
def _formula(activation: Activation) -> sp.Expr:
    return activation.formula(_U)
