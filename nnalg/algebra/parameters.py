"""The arguments of constructions: omitted ones, and the domains that sizes carry."""

import pickle
from abc import abstractmethod
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.printing.latex import LatexPrinter
from sympy.printing.precedence import PRECEDENCE, precedence

from nnalg.scalars import exact
from nnalg.scalars.numbers import Scalar, Size, exact_number, plain
from nnalg.scalars.unevaluated import folded, simplified, subterms, with_arguments
from nnalg.support import limits
from nnalg.support.errors import LimitError, NnalgError, brief

q = sp.Symbol("q", positive=True)
eps = sp.Symbol("eps", positive=True)
OMITTED = frozenset({q, eps})


class NoSuchConstruction(NnalgError):
    """An argument is outside a construction's domain, as in Tun(0) or Sqr(2, eps)."""


class omitted(sp.Function):
    """`omitted(q)` or `omitted(eps)`: an argument that was left out. It prints as the symbol.

    It has the symbol's value. Unlike the bare symbol, it takes the pair of a neighbouring network.
    """

    nargs = 1
    is_positive = True

    @classmethod
    def eval(cls, value: sp.Expr) -> sp.Expr | None:
        return None if value in OMITTED else value

    @staticmethod
    def _imp_(value: Any) -> Any:
        """What `lambdify` calls."""
        return value

    def _eval_simplify(self, **options: Any) -> sp.Expr:
        return self.args[0]

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return self.args[0].diff(symbol)

    def _sympystr(self, printer: Any) -> str:
        return str(printer._print(self.args[0]))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        text = printer._print(with_greek_eps(self.args[0]))
        return str(text if exp is None else f"{text}^{{{exp}}}")


def with_greek_eps(formula: sp.Expr) -> sp.Expr:
    """For sympy's LaTeX, which writes the name eps as three letters."""
    named = (symbol for symbol in formula.free_symbols if symbol.name == "eps")
    return formula.xreplace({s: sp.Symbol("varepsilon", **s.assumptions0) for s in named})


def written_out(expression: sp.Basic) -> Any:
    """The expression with the plain symbols q and eps for its omitted arguments."""

    def rebuilt(part: sp.Basic, arguments: list[sp.Basic]) -> sp.Basic:
        return arguments[0] if isinstance(part, omitted) else with_arguments(part, arguments)

    return folded(expression, rebuilt)


class SizeFunction(sp.Function):
    """An integer in a size formula, defined only on a construction's domain.

    It carries that domain into claims, so that a proof ranges over nothing else.
    """

    is_integer = True

    def domain(self) -> list[sp.Basic]:
        """The conditions on the arguments."""
        return []

    def meaning(self) -> sp.Expr:
        """The same value in standard sympy functions."""
        return self

    def near(self, x: sp.Symbol, place: sp.Expr) -> sp.Expr:
        """A formula with its values as x tends to `place`, for sympy's `limit`."""
        if self.meaning() == self:
            raise NotImplementedError(f"{self} has no formula near {x} = {place}.")
        return self.meaning()

    def _eval_as_leading_term(self, x: sp.Symbol, logx: Any, cdir: Any) -> sp.Expr:
        return self.near(x, sp.S.Zero).as_leading_term(x, logx=logx, cdir=cdir)

    def _eval_nseries(self, x: sp.Symbol, n: int, logx: Any, cdir: Any = 0) -> sp.Expr:
        return self.near(x, sp.S.Zero)._eval_nseries(x, n, logx, cdir)

    def _eval_rewrite_as_tractable(self, *arguments: sp.Expr, **hints: Any) -> sp.Expr:
        x = hints.get("limitvar")
        return self.near(x, sp.oo).rewrite("tractable", **hints) if x in self.free_symbols else self

    def _eval_evalf(self, precision: int) -> None:
        return None

    @classmethod
    def _should_evalf(cls, argument: sp.Expr) -> int:
        return -1

    @classmethod
    def _imp_(cls, *arguments: Any) -> Any:
        """What `lambdify` calls: the exact value at numbers, and an array of floats at arrays."""
        if not any(isinstance(argument, np.ndarray) and argument.ndim for argument in arguments):
            return plain(cls.at_numbers(*arguments))
        return np.frompyfunc(cls._imp_, len(arguments), 1)(*arguments).astype(float)

    @classmethod
    def at_numbers(cls, *numbers: Any) -> Size:
        return cls(*map(exact_number, map(sp.S, numbers)))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        text = str(printer._print(with_greek_eps(self.meaning())))
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"


class RoundedUp(SizeFunction):
    """The least integer, from `least` up, that is at least `threshold(...)`."""

    least: ClassVar[int]

    @staticmethod
    @abstractmethod
    def threshold(*arguments: sp.Expr) -> sp.Expr: ...

    def _eval_rewrite_as_ceiling(self, *arguments: sp.Expr, **hints: Any) -> sp.Expr:
        return self.meaning()

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        is_own = type(printer) is not LatexPrinter  # Our displays and proofs keep the short name.
        return str(printer._print_Function(self, exp) if is_own else super()._latex(printer, exp))

    def near(self, x: sp.Symbol, place: sp.Expr) -> sp.Expr:
        """What the rounding adds is a symbol, so it shows in a limit that depends on it."""
        threshold = in_plain_symbols(self.threshold(*self.args))
        ends = [in_plain_symbols(c).args for c in self.domain() if isinstance(c, sp.Gt)]
        inside = {e[0]: e[1] + sp.Dummy(positive=True) for e in ends if e and e[0] != x}
        end = sp.limit(threshold.xreplace(inside), x, place)
        if (end - self.least).is_extended_negative:
            return sp.Integer(self.least)
        if end.is_number and end.is_integer is False and end.is_finite:
            return sp.ceiling(end)
        if end is not sp.oo:
            raise NotImplementedError(f"{self} may jump at {x} = {place}.")
        return threshold + sp.Symbol(f"rounding in {self}", nonnegative=True)


class UnlistedSize(SizeFunction):
    """A size function with an argument that Python source cannot spell, such as a network.

    `lambdify` gets the whole call as a pickle, and the values of its symbols beside it.
    """

    def _pythoncode(self, printer: Any) -> str:
        symbols = list(sp.ordered(self.free_symbols))
        arguments = [repr(pickle.dumps((self, symbols))), *map(printer._print, symbols)]
        return f"{type(self).__name__}({', '.join(arguments)})"

    _numpycode = _mpmathcode = _lambdacode = _pythoncode

    @classmethod
    def at_numbers(cls, *numbers: Any) -> Size:
        size, symbols = _unpickled(numbers[0])
        values = map(exact_number, map(sp.S, numbers[1:]))
        return size.xreplace(dict(zip(symbols, values, strict=True)))


_unpickled = lru_cache(maxsize=8)(pickle.loads)


class whole(SizeFunction):
    """`whole(n, least)` is n, known to be an integer and at least `least`. It prints as n."""

    is_nonnegative = True

    @classmethod
    def eval(cls, value: sp.Expr, least: sp.Integer) -> sp.Expr | None:
        if value is sp.zoo:  # `limit` looks at the conditions of a Piecewise there.
            return sp.oo
        if value.is_number:
            return sp.Integer(read_count(value, "A construction's count", int(least)))
        return value if value.is_integer and (value - least).is_nonnegative else None

    def domain(self) -> list[sp.Basic]:
        value, least = self.args
        return [sp.Contains(value, sp.S.Integers), value >= least]

    def meaning(self) -> sp.Expr:
        return self.args[0]

    def _eval_is_positive(self) -> bool | None:
        return True if self.args[1] > 0 else None

    def doit(self, **hints: Any) -> sp.Expr:
        return self.args[0].doit(**hints)

    def _eval_simplify(self, **options: Any) -> sp.Expr:
        return self.args[0]

    def _sympystr(self, printer: Any) -> str:
        return str(printer.parenthesize(self.args[0], PRECEDENCE["Mul"]))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        text = printer._print(self.args[0])
        text = text if self.args[0].is_Atom else rf"\left({text}\right)"
        return str(text if exp is None else f"{text}^{{{exp}}}")


class provided(SizeFunction):
    """`provided(size, *others)` is `size`, where the other size functions exist too.

    It holds the conditions that a maximum or a cancellation would drop. It prints as the size.
    """

    @classmethod
    def eval(cls, size: sp.Expr, *others: sp.Expr) -> sp.Expr | None:
        kept = [other for other in others if not other.is_number]
        if size.is_number or not kept:
            return size
        return cls(size, *kept) if len(kept) < len(others) else None

    def meaning(self) -> sp.Expr:
        return self.args[0]

    @property
    def precedence(self) -> int:
        return int(precedence(self.args[0]))

    def _eval_is_positive(self) -> Any:
        return self.args[0].is_positive

    def _eval_is_nonnegative(self) -> Any:
        return self.args[0].is_nonnegative

    def doit(self, **hints: Any) -> sp.Expr:
        return self.args[0].doit(**hints)

    @staticmethod
    def _imp_(size: Any, *others: Any) -> Any:
        return size

    def _eval_simplify(self, **options: Any) -> sp.Expr:
        return sp.simplify(self.args[0], **options)

    def _sympystr(self, printer: Any) -> str:
        return str(printer._print(self.args[0]))


def size_functions_in(expression: sp.Basic) -> frozenset[SizeFunction]:
    """The size functions that restrict a symbol, and are evaluated whichever branch is taken."""
    return frozenset(
        part
        for part in subterms(expression, below=always_evaluated)
        if isinstance(part, SizeFunction) and any(c is not sp.true for c in part.domain())
    )


def always_evaluated(part: sp.Basic) -> tuple[sp.Basic, ...]:
    """The arguments that are neither in a branch nor under a bound variable."""
    if isinstance(part, sp.Piecewise):
        return (part.args[0].cond,)
    if isinstance(part, ExprWithLimits):
        return tuple(part.limits[-1][1:])
    return () if isinstance(part, sp.Lambda | sp.And | sp.Or) else tuple(part.args)


def with_domain(size: Size, needed: Iterable[sp.Expr]) -> Size:
    """The size, carrying the conditions of these size functions. A number carries none."""
    if isinstance(size, int):
        return size
    size = without_domain(size)
    carried = {c for function in size_functions_in(size) for c in function.domain()} | {sp.true}
    missing = (function for function in needed if not carried.issuperset(function.domain()))
    return plain(provided(size, *sp.ordered(missing)))


def without_domain(size: Size) -> Size:
    """The size without what `with_domain` added."""
    if isinstance(size, int):
        return size
    return plain(sp.S(size).replace(provided, lambda value, *others: value))


def in_plain_symbols(size: sp.Expr) -> sp.Expr:
    """The size with no `whole`, `provided` or `omitted` in it."""
    wrappers = (whole, provided, omitted)
    return size.replace(lambda part: isinstance(part, wrappers), lambda part: part.args[0])


def bare(size: Size) -> Size:
    """The size in plain symbols, expanded so that equal sizes look the same."""
    return size if isinstance(size, int) else plain(sp.expand(in_plain_symbols(size)))


def counted(value: Size, least: int) -> Size:
    """A construction's count, as it goes into a size."""
    return value if isinstance(value, int) else whole(without_domain(value), least)


def _evaluated(value: Scalar, name: str) -> sp.Expr:
    number = exact_number(value, name)
    return simplified(number) if number.args and number.is_number else number


def read_count(value: Scalar, name: str, least: int) -> Size:
    """An int of at least `least`, or a sympy expression that may be one."""
    number = value if type(value) is int else plain(_evaluated(value, name))
    if isinstance(number, int):
        if number >= least:
            return number
    elif not (number.is_number or number.is_integer is False or (number - least).is_negative):
        for power in number.atoms(sp.Pow):  # Sizes are expanded.
            if power.exp.is_Integer:
                limits.require(abs(int(power.exp)), limits.SIZE_DEGREE, f"factors in {name}")
        return number
    raise NoSuchConstruction(
        f"{name} must be a whole number, at least {least}, not {brief(value)}."
    )


def read_real(value: Scalar, name: str, above: int | None = None) -> sp.Expr:
    """An exact real number, greater than `above`, or a sympy expression that may be one."""
    number = _evaluated(value, name)
    if exact.is_complex(exact.from_sympy(number)):
        raise NoSuchConstruction(f"{name} must be real, not {brief(value)}.")
    if above is not None and (
        exact.from_sympy(number) <= above if number.is_number else (number - above).is_nonpositive
    ):
        raise NoSuchConstruction(f"{name} must be greater than {above}, not {brief(value)}.")
    return number


def read_known_count(value: Scalar, name: str, least: int) -> int:
    count = read_count(value, name, least)
    if not isinstance(count, int):
        raise NnalgError(f"{name} must be a known whole number, not {brief(value)}.")
    return count


def read_positive(value: Scalar, name: str) -> sp.Expr:
    """An exact number above 0, with no symbols."""
    number = read_real(value, name, above=0)
    if not number.is_number:
        raise NnalgError(f"{name} must be a number, not {brief(value)}.")
    return number


def read_accuracy(name: str, given_q: Scalar, given_eps: Scalar) -> tuple[sp.Expr, sp.Expr]:
    """The (q, eps) of the construction `name`; None is an omitted argument."""
    own_q = omitted(q) if given_q is None else read_real(given_q, f"q of {name}", above=2)
    if own_q.is_number and exact.from_sympy(own_q) > limits.EXPONENT:
        raise LimitError(f"q of {name} must be at most {limits.EXPONENT:,}, not {brief(given_q)}.")
    own_eps = omitted(eps) if given_eps is None else read_real(given_eps, f"eps of {name}", above=0)
    return own_q, own_eps
