"""A generated case as a .nnx program, or as the arguments of `prove`."""

import operator
from decimal import Decimal
from fractions import Fraction

import numpy as np
import sympy as sp

import nnalg
from tests.verify.claims.generated.plain import RELATIONS

_INFIX = {kind: kind for kind in [*RELATIONS, *"+-*/^%", "//", "and", "or"]}
_INFIX |= {"plus": "+", "pair": "-", "after": "@", "times": "*"}
_HEADS = {"abs": sp.Abs, "ceil": sp.ceiling, "conj": sp.conjugate, "max": sp.Max, "min": sp.Min}
_HEADS |= {"+": sp.Add, "*": sp.Mul, "^": sp.Pow, "%": sp.Mod}
_HEADS |= {"and": sp.And, "or": sp.Or, "not": sp.Not}
_ON_NETWORKS = {"plus": operator.add, "pair": operator.sub, "after": operator.matmul}
_ON_NETWORKS |= {"times": operator.mul, "apply": lambda net, x: net(x)}


def _decimal(value):
    """The same number in a few decimal digits, or None."""
    return Decimal(value.numerator) / value.denominator if 10**6 % value.denominator == 0 else None


class Text:
    def __init__(self, case, chance):
        self.case, self.chance = case, chance

    def program(self):
        case, lines = self.case, []
        if "u" in case.bindings:
            for name in (name for name in case.ranges if name not in ("q", "eps")):
                facts = ["", ", real=True", *[", integer=True"] * (name in "kn")]
                lines.append(f'{name} = Symbol("{name}"{self.chance.choice(facts)})')
        lines += [f"{name} = {self.of(value)}" for name, value in case.bindings.items()]
        for name, own in case.definitions.items():
            for parameters, body in self.chance.sample(own, len(own)):
                lines.append(f"def {name}({', '.join(map(str, parameters))}) = {self.of(body)}")
        ranges = ", ".join(f"{name} in {self.range(*own)}" for name, own in case.ranges.items())
        given = "".join(f" given {self.of(condition)}" for condition in case.given)
        return "\n".join([*lines, f"check {self.of(case.claim)} for {ranges}{given}"])

    def range(self, brackets, *ends):
        texts = [self.of(end) if end else "oo" if side else "-oo" for side, end in enumerate(ends)]
        return "..".join(texts) if brackets == ".." else ", ".join(texts).join(brackets)

    def of(self, tree):
        match tree:
            case ("number", value):
                spellings = [f"({value})" if value < 0 or value.denominator > 1 else str(value)]
                if value > 0 and (decimal := _decimal(value)):
                    spellings += [f"{decimal:f}", f"{decimal:e}"]
                return self.chance.choice(spellings[:1] + spellings)
            case ("complex", real, imaginary):
                return f"({real} + ({imaginary})*I)"
            case ("name", name) | ("pi" as name,):
                return name
            case ("Act" | "Nrm" as name,):
                return f"{name}(1)"
            case ("Sqr", *pair):
                written = zip(("q", "eps"), pair, strict=True)
                return f"Sqr({', '.join(f'{key}={self.of(v)}' for key, v in written if v)})"
            case ("call", name, *arguments):
                return self.of((name, *arguments))
        kind, *parts = tree[0], *map(self.of, tree[1:])
        forms = {
            "if": ["({1} if {0} else {2})"] * 3 + ["Piecewise(({1}, {0}), ({2}, True))"],
            "%": ["({0} % {1})", "Mod({0}, {1})"],
            "first": ["[{0}, {1}][0]", "Id(2)({0}, {1})[0]"],
            "all": ["all({0}, {1})"],
            "any": ["any([{0}, {1}])", "any(c for c in [{0}, {1}])"],
            "Phi": ["Phi({0})"] * 5 + ['Phi(Symbol("j")).subs(j={0})'],
            "not": ["(not {0})"],
            "sum": ["sum({1} for i in 1..{0})"],
            "apply": ["{0}({1})"],
            "depth": ["{0}.depth"],
            "params": ["{0}.params"],
        }
        if kind in forms:
            return self.chance.choice(forms[kind]).format(*parts)
        if kind in _INFIX:
            return f"({parts[0]} {_INFIX[kind]} {parts[1]})"
        return f"{kind}({', '.join(parts)})"


class Python:
    """Where sympy may simplify, it gets no floats: it would round while it computes with them."""

    def __init__(self, case, chance):
        self.case, self.chance = case, chance
        self.evaluate = False
        self.symbols = {"q": nnalg.q, "eps": nnalg.eps, "i": sp.Symbol("i", integer=True)}
        for name, (brackets, low, *_) in case.ranges.items():
            facts = [{}] if case.is_complex else [{}, {"real": True}]
            if brackets[0] in "[." and low[0] == "number" and low[1] >= 0:
                facts.append({"positive" if low[1] else "nonnegative": True})
            whole = {"integer": True} if name in "kn" else {}
            self.symbols.setdefault(name, sp.Symbol(name, **chance.choice(facts), **whole))

    def arguments(self):
        """The claim, ranges and conditions. None if sympy decides the claim, or refuses it."""
        ranges, given = [], []
        for name, (brackets, *ends) in self.case.ranges.items():
            symbol = self.symbols[name]
            if brackets == "{}":
                members = [self.of(end, floats=False) for end in ends]
                given.append(sp.Contains(symbol, sp.FiniteSet(*members), evaluate=False))
                continue
            low, high = (end and self.of(end, floats=brackets != "..") for end in ends)
            ranges.append((symbol, -sp.oo if low is None else low, sp.oo if high is None else high))
            for bracket, end, relation in zip(brackets, (low, high), (sp.Gt, sp.Lt), strict=True):
                if bracket in "()" and end is not None:
                    given.append(relation(symbol, end, evaluate=False))
        given += map(self.of, self.case.given)
        self.evaluate = self.case.is_simplified
        try:
            claim = self.of(self.case.claim, floats=not self.evaluate)
        except (TypeError, ValueError, ZeroDivisionError):
            if not self.evaluate:
                raise
            return None
        return None if claim in (sp.true, sp.false) else (claim, ranges, given)

    def number(self, value):
        spellings = [value, sp.Rational(value)]
        if _decimal(value) is not None:
            spellings += [float(value), np.float64(value), sp.Float(str(_decimal(value)), 30)]
        if Fraction(float(np.float32(value))) == value:
            spellings += [np.float32(value)] * 2
        return self.chance.choice(spellings)

    def of(self, tree, floats=True):
        """Counts and weights get no floats, because sympy computes with those before nnalg."""
        match tree:
            case ("number", value):
                return self.number(value) if floats else sp.Rational(value)
            case ("complex", real, imaginary):
                return sp.Rational(real) + sp.I * sp.Rational(imaginary)
            case ("pi",):
                return sp.pi
            case ("name", name):
                return self.symbols[name]
            case ("Act" | "Nrm" as name,):
                return getattr(nnalg, name)(1)
            case ("Phi" | "Tun" as name, count):
                return getattr(nnalg, name)(self.of(count, False).doit())
            case ("Sqr" | "Aff" as name, *parts):
                return getattr(nnalg, name)(*(part and self.of(part, False) for part in parts))
            case ("depth" | "params" as size, net):
                return getattr(self.of(net), size)
            case ("sum", last, term):
                return sp.Sum(self.of(term, floats), (self.symbols["i"], 1, self.of(last, False)))
        kind, *parts = tree[0], *(self.of(part, floats and tree[0] != "times") for part in tree[1:])
        if kind in _ON_NETWORKS:
            return _ON_NETWORKS[kind](*parts)
        parts = list(map(sp.sympify, parts))
        return self.operation(kind, *parts)

    def operation(self, kind, *parts):
        if kind in RELATIONS:
            return sp.Rel(*parts, kind, evaluate=self.evaluate)
        if kind == "if":
            return sp.Piecewise((parts[1], parts[0]), (parts[2], True), evaluate=self.evaluate)
        if kind == "-":
            return self.operation("+", parts[0], self.operation("*", -1, parts[1]))
        if kind == "/":
            return self.operation("*", parts[0], self.operation("^", parts[1], -1))
        if kind == "//":
            return self.operation("floor", self.operation("/", *parts))
        return (_HEADS.get(kind) or getattr(sp, kind))(*parts, evaluate=self.evaluate)
