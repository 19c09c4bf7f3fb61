"""Seeded claims, and the points at which to judge them.

Most are bounds near the largest value at those points, or identities that a careless simplification
would accept. So one misread point is enough to change the verdict.
"""

import random
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from tests.verify.claims.generated.plain import (
    OUTSIDE,
    RELATIONS,
    Case,
    Evaluation,
    TooClose,
    floor,
    inexact,
    mp,
    outcomes,
)

ALMOST_ONE = 1 - Fraction(1, 2**23)  # It is a float32.
CONSTANTS = [*map(Fraction, (0, 1, 1, 2, 2, 3, -1, -2, "1/2", "-1/2", "1/4", "1/10", "1/3", "5/2"))]
SAMPLES = [*map(Fraction, (0, 1, -1, 2, -2, 3, 4, 5, -3, 7, 12))]
SAMPLES += map(Fraction, ("1/2", "-1/2", "1/4", "3/4", "1/3", "1/10", "3/10", "3/2"))
#: Values for a q or eps that has no range.
ACCURACIES = {"q": [Fraction(3), Fraction(5, 2)], "eps": [Fraction(1, 2), Fraction(1, 20)]}
TOTAL = ["abs", "abs", "abs", "exp", "sin", "cos", "tanh", "atan", "sign", "floor", "ceil", "frac"]
TOTAL += ["sinc", "cosh", "erf", "acot", "asinh", "Heaviside"]
PARTIAL = ["sqrt", "sqrt", "sqrt", "log", "log", "log", "asin", "acos", "atanh", "tan", "gamma"]
PARTIAL += ["sec", "cot", "coth", "acosh", "loggamma", "factorial", "arg"]
MOST_POINTS = 40


def number(value):
    return ("number", Fraction(value))


def name(text):
    return ("name", text)


ZERO, ONE, TWO = map(number, range(3))
#: A formula in a and b, and what it is easily taken for.
TEMPTATIONS = [
    lambda a, b: (("/", a, a), ONE),
    lambda a, b: (("/", ("*", a, b), a), b),
    lambda a, b: (("-", ("+", b, a), a), b),
    lambda a, b: (("*", ZERO, a), ZERO),
    lambda a, b: (("^", a, ZERO), ONE),
    lambda a, b: (("^", ZERO, a), ZERO),
    lambda a, b: (("^", ("sqrt", a), TWO), a),
    lambda a, b: (("sqrt", ("^", a, TWO)), a),
    lambda a, b: (("sqrt", ("^", a, TWO)), ("abs", a)),
    lambda a, b: (("^", ("^", a, number("1/3")), number(3)), a),
    lambda a, b: (("^", ("^", a, number(-1)), number(-1)), a),
    lambda a, b: (("exp", ("log", a)), a),
    lambda a, b: (("log", ("exp", a)), a),
    lambda a, b: (("log", ("^", a, TWO)), ("*", TWO, ("log", ("abs", a)))),
    lambda a, b: (("sin", ("asin", a)), a),
    lambda a, b: (("asin", ("sin", a)), a),
    lambda a, b: (("^", ("sign", a), TWO), ONE),
    lambda a, b: (("ceil", a), ("+", ("floor", a), ONE)),
    lambda a, b: (("+", ("floor", a), ("frac", a)), a),
    lambda a, b: (
        ("%", ("*", TWO, ("%", a, number(3))), number(5)),
        ("%", ("*", TWO, a), number(3)),
    ),
    lambda a, b: (("+", ("max", a, b), ("min", a, b)), ("+", a, b)),
    lambda a, b: (("apply", ("Act",), a), a),
    lambda a, b: (("apply", ("Nrm",), a), ("abs", a)),
    lambda a, b: (("if", (">", a, ZERO), ("/", a, a), ONE), ONE),
    lambda a, b: (("if", ("!=", a, ZERO), ("/", a, a), ZERO), ONE),
]
COMPLEX_TEMPTATIONS = [
    lambda a, b: (("/", a, a), ONE),
    lambda a, b: (("conj", a), a),
    lambda a, b: (("*", a, ("conj", a)), ("^", ("abs", a), TWO)),
    lambda a, b: (("^", a, TWO), ("^", ("abs", a), TWO)),
    lambda a, b: (("+", a, ("conj", a)), ("*", TWO, ("re", a))),
    lambda a, b: (("re", ("*", a, b)), ("*", ("re", a), ("re", b))),
    lambda a, b: (("im", ("exp", a)), ZERO),
]


def drawn(seed):
    """A case and its points."""
    drawer = Drawer(seed)
    return drawer.case, drawer.points


class Drawer:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.case = Case(is_python=self.odds(0.4), is_complex=self.odds(0.04))
        self.case.is_simplified = self.case.is_python and self.odds(0.4)
        self.has_accuracy = not self.case.is_complex and self.odds(0.1)
        self.draw_ranges()
        self.variables = list(self.case.ranges)
        self.whole = [v for v in self.variables if v in "kn"]
        self.points = self.draw_points()
        #: The variables at which a sum may end.
        self.counters = []
        if not (self.case.is_python or self.case.is_complex):
            self.draw_program()
        spans = [(v, own[1][1]) for v, own in self.case.ranges.items() if own[0] == ".."]
        self.counters = [name(variable) for variable, least in spans if least >= 0]
        if not self.case.is_complex and self.odds(0.2):
            self.case.given.append(self.condition(0))
        self.case.claim = self.claim()
        if not self.case.is_complex and self.odds(0.2):
            other = self.claim() if self.odds(0.4) else self.condition(0)
            sides = self.chance.sample([self.case.claim, other], 2)
            self.case.claim = (self.connective(), *sides)

    def odds(self, probability):
        return self.chance.random() < probability

    def pick(self, *options):
        return self.chance.choice(options)

    def constant(self):
        if self.odds(0.06):
            return self.pick(("pi",), ("sqrt", TWO), number(ALMOST_ONE))
        return number(self.pick(*CONSTANTS))

    # The domain

    def draw_ranges(self):
        ranges = self.case.ranges
        if self.case.is_complex:
            low = [Fraction(self.pick(-1, 0, 1), 2) for _ in range(2)]
            ranges["z"] = ("[]", ("complex", *low), ("complex", low[0] + 1, low[1] + 2))
            return
        for variable in self.pick("x", "x", "x", "x", "k", "k", "kx", "kx", "ax", "xy", "kn", "a"):
            ranges[variable] = self.range_of(variable)
        if self.has_accuracy and self.odds(0.6):
            ends = number("1/10"), number("1/2")
            ranges["eps"] = (self.pick("{}", "{}", "{}", "[]"), *ends)
        if self.has_accuracy and self.odds(0.25):
            ranges["q"] = ("{}", number(3), number(self.pick("5/2", 2, 4)))

    def range_of(self, variable):
        earlier = [name(other) for other in self.case.ranges]
        if variable == "a" or (variable == "k" and self.odds(0.3)):
            members = [number(n) for n in range(-1, 4)]
            members = members if variable == "k" else [self.constant() for _ in range(3)]
            return ("{}", *self.chance.sample(members, self.pick(2, 3)))
        if variable in "kn":
            low = self.pick(-2, -1, 0, 0, 0, 1, 1, 2)
            high = None if self.odds(0.12) else number(low + self.pick(0, 1, 2, 3, 4))
            return ("..", number(low), earlier[0] if earlier and self.odds(0.4) else high)
        low = Fraction(self.pick(-2, -1, -1, 0, 0, 0, 0, "1/10", "1/2", 1))
        ends = [number(low), number(low + Fraction(self.pick("1/2", 1, 1, 1, 2, 2, 3)))]
        if self.odds(0.25):
            side = self.pick(0, 1)
            ends[side] = self.pick(None, ("pi",) if side else number(-3), ends[1 - side], *earlier)
        is_open = [end is None or self.odds(0.15) for end in ends]
        return ("[("[is_open[0]] + "])"[is_open[1]], *ends)

    def draw_points(self):
        """Ends of ranges come first, so that corners are among the points."""
        points = [{}]
        for variable, (brackets, *ends) in self.case.ranges.items():
            extended = []
            for point in points:
                values = [Evaluation(self.case, point).value(end) for end in ends if end]
                if self.case.is_complex:
                    steps = [mp.mpc(a, b) / 2 for a in range(3) for b in range(5)]
                    values = [values[0] + step for step in steps]
                elif brackets != "{}":
                    values += [*SAMPLES, Fraction(self.chance.randint(-200, 300), 97)]
                for rank, value in enumerate(dict.fromkeys(values)):
                    with suppress(TooClose):
                        if Evaluation(self.case, point | {variable: value}).is_member(variable):
                            extended.append((rank, point | {variable: value}))
            points = [point for _, point in sorted(extended, key=lambda pair: pair[0])]
            points = points[:MOST_POINTS]
        for symbol, values in ACCURACIES.items() if self.has_accuracy else ():
            points = [{symbol: self.pick(*values)} | point for point in points]
        return points

    # Bindings and definitions

    def draw_program(self):
        case = self.case
        if self.odds(0.25):  # A binding is evaluated before the check gives q and eps a meaning.
            outer = self.has_accuracy, self.variables
            self.has_accuracy, self.variables = False, [v for v in outer[1] if v not in ACCURACIES]
            case.bindings["u"] = self.formula(self.pick(1, 2))
            case.bindings["net"] = ("after", self.simple_network(), self.network())
            self.has_accuracy, self.variables = outer
        if self.has_accuracy and self.odds(0.3):
            symbol = self.pick("q", "eps")
            if symbol not in case.ranges:
                case.bindings[symbol] = number({"q": 3, "eps": "1/4"}[symbol])
        if self.odds(0.3):
            outer = self.variables, self.whole
            self.variables, self.whole = ["t"], []
            first = self.formula(1)
            self.variables, self.whole = ["t", "t", "m"], ["m"]
            body = self.formula(2)
            lines = self.pick(
                [(("m", "t"), body)],
                [((0, "t"), first), (("m", "t"), body)],
                [(("m", 0), self.constant()), (("m", "t"), body)],
                [(("m", "t"), ("if", (">", name("m"), ZERO), body, first))],
                [(("m", "t"), ("if", (">", name("m"), ZERO), self.recursion(first), name("t")))],
            )
            case.definitions["f"] = lines
            self.variables, self.whole = outer

    def recursion(self, step):
        return ("+", step, ("call", "f", ("-", name("m"), ONE), name("t")))

    # Formulas

    def count(self):
        if not self.whole or self.odds(0.15):
            return number(self.pick(1, 2, 3))
        variable = name(self.pick(*self.whole))
        return self.pick(variable, variable, ("+", variable, ONE), ("-", variable, ONE))

    def formula(self, depth):
        """It always holds a variable, so it can be undefined only inside the check."""
        if self.case.is_complex:
            return self.complex_formula(depth)
        uses = ["binding"] * ("u" in self.case.bindings) + ["call"] * bool(self.case.definitions)
        if depth == 0:
            return name("u" if "binding" in uses and self.odds(0.4) else self.pick(*self.variables))
        kinds = "arithmetic arithmetic arithmetic power total partial if if apply apply size sum"
        kind = self.pick(
            *kinds.split(), *uses * 4, *["apply", "apply", "size"] * 3 * self.has_accuracy
        )
        inner = self.formula(self.chance.randrange(depth))
        other = self.constant() if self.odds(0.5) else self.formula(self.chance.randrange(depth))
        if kind == "arithmetic":
            rare = self.pick("//", "atan2", *["first"] * (not self.case.is_python))
            operation = self.pick("+", "-", "-", "*", "*", "/", "/", "%", "max", "min", rare)
            if other == ZERO or (operation != "%" and self.odds(0.5)):
                inner, other = other, inner
            return (operation, inner, other)
        if kind == "power":
            exponent = number(self.pick(2, 2, 3, -1, -2, "1/2", "3/2", "-1/2"))
            if self.odds(0.25):
                return ("^", self.pick(other, TWO, number(-1)), self.formula(0))
            return ("^", inner, exponent)
        if kind in ("total", "partial"):
            return (self.pick(*(TOTAL if kind == "total" else PARTIAL)), inner)
        if kind == "if":
            return ("if", self.condition(depth - 1), *self.chance.sample([inner, other], 2))
        if kind == "apply":
            return ("apply", self.network(), inner)
        if kind == "size":
            return ("+", (self.pick("depth", "params"), self.network()), inner)
        if kind == "sum":
            return self.sum_of(inner)
        return ("call", "f", self.count(), inner) if kind == "call" else name("u")

    def sum_of(self, inner):
        term = (self.pick("*", "+", "/"), name("i"), self.pick(inner, ("-", inner, name("i"))))
        return ("sum", self.pick(TWO, number(3), *self.counters * 2), term)

    def complex_formula(self, depth):
        if depth == 0:
            return name("z")
        inner = self.complex_formula(depth - 1)
        if self.odds(0.4):
            return (self.pick("conj", "re", "im", "abs", "exp"), inner)
        shift = ("complex", Fraction(self.pick(0, 1, -2), 2), Fraction(self.pick(1, -1), 2))
        return (self.pick("+", "-", "*", "/"), self.pick(shift, name("z"), ONE), inner)

    def network(self):
        if self.has_accuracy:
            written = [
                (number(3), number(3), name("q")),
                (number("1/2"), number("1/5"), name("eps")),
            ]
            pair = [self.pick(*options) for options in written]
            first = ("Sqr", *(self.pick(None, self.pick(*options)) for options in written))
            scaled = ("times", name("eps"), ("Act",))
            second = ("Sqr", *pair)
            return self.pick(first, first, ("pair", first, second), ("plus", second, scaled))
        first, second = self.simple_network(), self.simple_network()
        first = name("net") if "net" in self.case.bindings and self.odds(0.6) else first
        factor = self.pick(self.constant(), self.weight())
        joined = ("plus", first, second), ("after", first, second), ("times", factor, first)
        return first if self.odds(0.6) else self.pick(*joined)

    def simple_network(self):
        counted = (self.pick("Phi", "Phi", "Tun"), self.count())
        affine = ("Aff", self.pick(self.constant(), self.weight()), self.constant())
        return self.pick(counted, counted, counted, ("Act",), ("Nrm",), affine)

    def weight(self):
        variable = name(self.pick(*self.variables))
        if self.case.is_python:  # There Aff(1/x, 0).depth is the plain number 1.
            return variable
        return self.pick(variable, variable, ("/", ONE, variable), ("/", variable, variable))

    # Conditions

    def connective(self):
        return self.pick("and", "or", "and", "or", *["all", "any"] * (not self.case.is_python))

    def condition(self, depth):
        if depth and self.odds(0.3):
            both = self.condition(depth - 1), self.condition(depth - 1)
            return (self.connective(), *both) if self.odds(0.7) else ("not", both[0])
        side = name(self.pick(*self.variables))
        if self.odds(0.25):
            side = self.pick(("/", ONE, side), ("sqrt", side), ("abs", side), ("%", side, TWO))
        return (self.pick(*RELATIONS, ">", ">"), side, self.pick(ZERO, ZERO, ONE, self.constant()))

    def claim(self):
        if self.odds(0.25):
            tempting = self.pick(*(COMPLEX_TEMPTATIONS if self.case.is_complex else TEMPTATIONS))
            sides = tempting(self.formula(self.pick(0, 1, 1)), self.formula(0))
            return (self.pick("==", "==", "==", *["<=", ">="] * (not self.case.is_complex)), *sides)
        formula = self.formula(self.pick(1, 1, 2, 2, 3))
        if self.case.is_complex:
            formula = (self.pick("abs", "re", "im"), formula)
        direction = self.pick(1, -1)
        values = sorted((direction * value for value in self.values(formula)), key=inexact)
        values = values or [Fraction(0)]
        bound = values[-1] if self.odds(0.8) else self.pick(*values)
        if not isinstance(bound, Fraction) or bound.denominator > 10**7:
            bound = floor(Fraction(float(bound)) * 64) / 64 + Fraction(self.pick(0, 1), 64)
        bound += Fraction(self.pick(0, 0, 0, "1/8", "1/2", 1, 1, "-1/1000", ALMOST_ONE - 1))
        relation = self.pick("<=", "<=", "<") if direction > 0 else self.pick(">=", ">=", ">")
        return (relation, formula, number(direction * bound))

    def values(self, formula):
        domain = replace(self.case, claim=("==", ZERO, ZERO))
        for point in self.points:
            with suppress(TooClose):
                value = Evaluation(self.case, point).value(formula)
                if value is not None and OUTSIDE not in outcomes(domain, point):
                    yield value
