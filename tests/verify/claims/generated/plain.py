"""What a generated claim means at one point, by the manual. It uses neither nnalg nor sympy.

A claim is a tree of tuples, each with its kind first. Rational values are exact. Any other value
has 60 digits, and a question that those cannot settle raises `TooClose`.
"""

import math
import operator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise, zip_longest

from mpmath import MPContext

mp = MPContext()
mp.dps = 60

RELATIONS = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt,
    "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
TRUE, FALSE, UNDEFINED, OUTSIDE = "true", "false", "undefined", "outside"
ANY = frozenset({TRUE, FALSE, UNDEFINED, OUTSIDE})
MISSING_IN_BRANCH = "missing in a branch"


class TooClose(Exception):
    """Two values are too close, or one is too large, for 60 digits."""


@dataclass
class Case:
    is_python: bool
    #: For each variable: "{}" and members, ".." and whole ends, or brackets and two ends.
    ranges: dict = field(default_factory=dict)
    given: list = field(default_factory=list)
    claim: tuple = ()
    #: In .nnx: names of formulas, and for each def its lines as (parameters, body).
    bindings: dict = field(default_factory=dict)
    definitions: dict = field(default_factory=dict)
    is_complex: bool = False
    #: In Python: whether sympy may simplify the claim, as it does by default.
    is_simplified: bool = False


def inexact(x):
    return mp.mpf(x.numerator) / x.denominator if isinstance(x, Fraction) else x


def combined(operation, a, b):
    is_exact = isinstance(a, Fraction) and isinstance(b, Fraction)
    return operation(a, b) if is_exact else operation(inexact(a), inexact(b))


def sign(x):
    """Of a complex number, only whether it is zero."""
    if not isinstance(x, Fraction) and abs(x) < 1e-25:
        raise TooClose
    return 1 if x.real >= 0 and x != 0 else -(x != 0)


def order(a, b):
    return sign(combined(operator.sub, a, Fraction(b) if isinstance(b, int) else b))


def floor(x):
    if not isinstance(x, Fraction):
        sign(x - mp.nint(x))
        x = int(mp.floor(x))
    return Fraction(math.floor(x))


def is_whole(x):
    return order(x, floor(x)) == 0


def power(base, exponent):
    if abs(exponent) > 200:
        raise TooClose
    if isinstance(exponent, Fraction) and exponent.denominator == 1:
        return None if exponent < 0 and not sign(base) else base ** int(exponent)
    if not sign(base):
        return Fraction(0) if sign(exponent) > 0 else None
    if sign(base) < 0:
        return power(base, floor(exponent)) if is_whole(exponent) else None
    if exponent == Fraction(1, 2) and isinstance(base, Fraction):
        root = Fraction(*map(math.isqrt, base.as_integer_ratio()))
        if root**2 == base:
            return root
    return base if base == 1 else inexact(base) ** inexact(exponent)


def smooth(function, is_inside=lambda x: True, exact=()):
    def value(x):
        if not is_inside(x):
            return None
        if abs(x) > 10**4:
            raise TooClose
        known = dict(exact)
        return (
            Fraction(known[x]) if isinstance(x, Fraction) and x in known else function(inexact(x))
        )

    return value


def relu(x):
    return x if x > 0 else x * 0


def phi(k, x):
    """The chords of x^2 on the grid 2^-k in [0, 1], and relu elsewhere."""
    if not 0 < x < 1:
        return relu(x)
    left, step = Fraction(int(x * 2**k), 2**k), Fraction(1, 2**k)
    return combined(operator.sub, combined(operator.mul, 2 * left + step, x), left * (left + step))


def square_parts(q, eps):
    """The factor that shrinks the input of Sqr, and the levels of its Phi."""
    shrink = power(eps / 2, 1 / (q - 2))
    accuracy = combined(operator.mul, eps, shrink**2)
    for levels in range(1, 300):
        if order(Fraction(1, 4 ** (levels + 1)), accuracy) <= 0:
            return shrink, levels
    raise TooClose


def in_unit(x):
    return order(abs(x), 1) <= 0


FUNCTIONS = {
    "abs": abs,
    "sign": lambda x: Fraction(sign(x)),
    "floor": floor,
    "ceil": lambda x: -floor(-x),
    "frac": lambda x: combined(operator.sub, x, floor(x)),
    "max": lambda a, b: a if inexact(a) > inexact(b) else b,
    "min": lambda a, b: a if inexact(a) < inexact(b) else b,
    "re": lambda z: z.real,
    "im": lambda z: z.imag if isinstance(z, mp.mpc) else Fraction(0),
    "conj": lambda z: z.conjugate(),
    "sqrt": lambda x: power(x, Fraction(1, 2)),
    "exp": smooth(mp.exp, exact={0: 1}),
    "log": smooth(mp.log, lambda x: sign(x) > 0, {1: 0}),
    "sin": smooth(mp.sin, exact={0: 0}),
    "cos": smooth(mp.cos, exact={0: 1}),
    "tan": smooth(mp.tan, lambda x: sign(mp.cos(inexact(x))), {0: 0}),
    "tanh": smooth(mp.tanh, exact={0: 0}),
    "atan": smooth(mp.atan, exact={0: 0}),
    "asin": smooth(mp.asin, in_unit, {0: 0}),
    "acos": smooth(mp.acos, in_unit, {1: 0}),
    "sec": smooth(mp.sec, lambda x: sign(mp.cos(inexact(x))), {0: 1}),
    "cot": smooth(mp.cot, lambda x: sign(x) and sign(mp.sin(inexact(x)))),
    "sinc": smooth(mp.sinc, exact={0: 1}),
    "cosh": smooth(mp.cosh, exact={0: 1}),
    "coth": smooth(mp.coth, sign),
    "erf": smooth(mp.erf, exact={0: 0}),
    "acot": smooth(mp.acot, lambda x: sign(x) in (-1, 0, 1)),
    "asinh": smooth(mp.asinh, exact={0: 0}),
    "acosh": smooth(mp.acosh, lambda x: order(x, 1) >= 0, {1: 0}),
    "loggamma": smooth(mp.loggamma, lambda x: sign(x) > 0, {1: 0, 2: 0}),
    "factorial": lambda x: FUNCTIONS["gamma"](x + 1),
    "Heaviside": lambda x: Fraction(1 + sign(x), 2),
    "arg": lambda x: FUNCTIONS["atan2"](Fraction(0), x),
    "atan2": lambda y, x: mp.atan2(inexact(y), inexact(x)) if sign(y) or sign(x) else None,
    "first": lambda a, b: a,
    "all": operator.and_,
    "any": operator.or_,
    "atanh": smooth(mp.atanh, lambda x: order(abs(x), 1) < 0, {0: 0}),
    "gamma": smooth(mp.gamma, lambda x: sign(x) > 0 or not is_whole(x), {1: 1, 2: 1, 3: 2}),
}


def outcomes(case, point):
    """What the manual allows a point to count as. It is one thing, except at two rare borders."""
    inside = Evaluation(case, point)
    is_member = all(inside.is_member(name) for name in case.ranges)
    if not (is_member and all(inside.value(c) and not inside.failures for c in case.given)):
        return {OUTSIDE}
    claim = Evaluation(case, point)
    holds = claim.value(case.claim)
    if claim.failures and case.is_simplified:  # sympy may have dropped the part that fails.
        return ANY
    found = {UNDEFINED if failure == MISSING_IN_BRANCH else failure for failure in claim.failures}
    return (found or {TRUE if holds else FALSE}) | claim.also_allowed


class Evaluation:
    """A part with no value gives None and notes why, and the other parts are still evaluated."""

    def __init__(self, case, point):
        self.case, self.names = case, dict(point)
        self.failures, self.also_allowed = set(), set()

    def is_member(self, name):
        brackets, *ends = self.case.ranges[name]
        x, ends = self.names[name], [end and self.value(end) for end in ends]
        if brackets == "{}":
            return any(x == member or not order(x, member) for member in ends)
        parts = [FUNCTIONS["re"], FUNCTIONS["im"]][: 1 + self.case.is_complex]
        return (brackets != ".." or is_whole(x)) and all(
            end is None or (0 if part(x) == part(end) else order(part(x), part(end))) in allowed
            for part in parts
            for end, allowed in zip(ends, self._sides(brackets), strict=True)
        )

    def _sides(self, brackets):
        return (1,) if brackets[0] == "(" else (0, 1), (-1,) if brackets[1] == ")" else (0, -1)

    def value(self, tree):
        kind, *parts = tree
        if hasattr(self, f"_{kind}"):
            return getattr(self, f"_{kind}")(*parts)
        values = [self.value(part) for part in parts]
        if None in values:
            return None
        if (result := self._operation(kind, *values)) is None:
            self.failures.add(UNDEFINED)
        elif abs(result) > 10**20:
            raise TooClose
        return result

    def _operation(self, kind, a, *others):
        if kind in RELATIONS:
            return RELATIONS[kind](order(a, *others), 0)
        if kind == "not":
            return not a
        if kind in FUNCTIONS:
            return FUNCTIONS[kind](a, *others)
        (b,) = others
        if kind in ("/", "%", "//") and not sign(b):
            return None
        if kind == "//":
            return floor(combined(operator.truediv, a, b))
        if kind == "%":
            multiple = combined(operator.mul, b, floor(combined(operator.truediv, a, b)))
            return combined(operator.sub, a, multiple)
        return power(a, b) if kind == "^" else combined(ARITHMETIC[kind], a, b)

    def _number(self, value):
        return value

    def _complex(self, real, imaginary):
        return mp.mpc(inexact(real), inexact(imaginary))

    def _pi(self):
        return +mp.pi

    def _name(self, name):
        is_bound = name in self.case.bindings
        return self.value(self.case.bindings[name]) if is_bound else self.names[name]

    # Branches

    def _apart(self, tree):
        outer, self.failures = self.failures, set()
        value = self.value(tree)
        failures, self.failures = self.failures, outer
        return value, failures

    def _branch(self, tree, is_on_every_path=lambda: False):
        """A construction that does not exist narrows the domain only if every path needs it."""
        value, failures = self._apart(tree)
        if failures & {OUTSIDE, MISSING_IN_BRANCH} and is_on_every_path():
            self.also_allowed.add(OUTSIDE)
        self.failures |= {MISSING_IN_BRANCH if f == OUTSIDE else f for f in failures}
        return value

    def _lacks_construction(self, tree):
        return bool(self._apart(tree)[1] & {OUTSIDE, MISSING_IN_BRANCH})

    def _if(self, test, if_true, if_false):
        holds = self.value(test)
        taken, other = (if_true, if_false) if holds else (if_false, if_true)
        value = self._branch(taken, lambda: self._lacks_construction(other))
        return None if holds is None else value

    def _and(self, left, right, decisive=False):
        if not self.case.is_python:
            first = self.value(left)
            return first if first in (None, decisive) else self._branch(right)
        # sympy keeps no order, so either side may settle the whole.
        sides = [self._apart(left), self._apart(right)]
        failures = sides[0][1] | sides[1][1]
        if failures & {OUTSIDE, MISSING_IN_BRANCH}:
            self.also_allowed.add(OUTSIDE)
        if (decisive, set()) in sides:
            return decisive
        self.failures |= {MISSING_IN_BRANCH if f == OUTSIDE else f for f in failures}
        return None if failures else not decisive

    def _or(self, left, right):
        return self._and(left, right, decisive=True)

    @contextmanager
    def _with(self, names):
        outer, self.names = self.names, self.names | names
        yield
        self.names = outer

    def _sum(self, last, term):
        total = Fraction(0)
        for index in range(1, self._count(self.value(last)) + 1):
            with self._with({"i": Fraction(index)}):
                value = self._branch(term, lambda: True)
            total = None if None in (total, value) else combined(operator.add, total, value)
        return total

    def _count(self, value):
        if value > 200:
            raise TooClose
        return int(value)

    def _call(self, name, *arguments):
        values = [self.value(argument) for argument in arguments]
        if None in values:
            return None
        lines = self.case.definitions[name]
        for parameters, body in lines:
            pairs = list(zip(parameters, values, strict=True))
            if all(isinstance(p, str) or not order(value, p) for p, value in pairs):
                with self._with({p: value for p, value in pairs if isinstance(p, str)}):
                    if len(lines) == 1:
                        return self.value(body)
                    return self._branch(body, lambda: self._all_lack_one(lines))
        raise AssertionError(f"no line of {name} fits")

    def _all_lack_one(self, lines):
        return self._lacks_construction(lines[0][1])

    # Networks. Each has one input and one output, and is its function and hidden widths.

    def _apply(self, net, argument):
        net, x = self.value(net), self.value(argument)
        return None if None in (net, x) else net[0](x)

    def _depth(self, net):
        net = self.value(net)
        return net and Fraction(len(net[1]) + 1)

    def _params(self, net):
        net = self.value(net)
        return net and Fraction(sum((a + 1) * b for a, b in pairwise([1, *net[1], 1])))

    def _exists(self, condition):
        if not condition:
            self.failures.add(OUTSIDE)
        return condition or None

    def _Act(self):
        return relu, [1]

    def _Nrm(self):
        return abs, [2]

    def _Aff(self, weight, bias):
        w, b = self.value(weight), self.value(bias)
        if None in (w, b):
            return None
        return lambda x: combined(operator.add, combined(operator.mul, w, x), b), []

    def _Tun(self, count):
        n = self.value(count)
        return self._exists(n >= 1 and is_whole(n)) and (lambda x: x, [2] * self._count(n - 1))

    def _Phi(self, count):
        k = self.value(count)
        return self._exists(k >= 1 and is_whole(k)) and (
            lambda x: phi(int(k), x),
            [4] * self._count(k),
        )

    def _Sqr(self, q, eps, neighbour=(None, None)):
        q, eps = map(self._accuracy, ("q", "eps"), (q, eps), neighbour)
        if not self._exists(q > 2 and eps > 0):
            return None
        shrink, levels = square_parts(q, eps)

        def square(x):
            inside = phi(levels, abs(combined(operator.mul, shrink, x)))
            return combined(operator.truediv, inside, shrink**2)

        return square, [8] * levels

    def _accuracy(self, name, written, of_neighbour):
        """In .nnx, what has the name comes before a neighbour's pair."""
        is_named = not self.case.is_python and name in self.case.ranges | self.case.bindings
        return self.value(written or (not is_named and of_neighbour) or ("name", name))

    def _pair(self, first, second):
        """The difference of two Sqr. The second has a written pair."""
        return self._joined(operator.sub, self._Sqr(*first[1:], second[1:]), self.value(second))

    def _plus(self, first, second):
        return self._joined(operator.add, self.value(first), self.value(second))

    def _joined(self, operation, f, g):
        if f is None or g is None:
            return None
        widths = [a + b for a, b in zip_longest(f[1], g[1], fillvalue=2)]  # A tunnel has width 2.
        return lambda x: combined(operation, f[0](x), g[0](x)), widths

    def _after(self, outer, inner):
        f, g = self.value(outer), self.value(inner)
        return f and g and (lambda x: f[0](g[0](x)), g[1] + f[1])

    def _times(self, factor, net):
        return self._after(("Aff", factor, ("number", Fraction(0))), net)
