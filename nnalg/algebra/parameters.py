"""The parameters of constructions: their domains, and the symbols for omitted ones."""

from typing import Any

import sympy as sp

from nnalg.scalars import exact
from nnalg.scalars.numbers import Scalar, Size, exact_number, plain
from nnalg.support import limits
from nnalg.support.errors import LimitError, NnalgError, brief

q = sp.Symbol("q", positive=True)
eps = sp.Symbol("eps", positive=True)
OMITTED = frozenset({q, eps})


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

    def _eval_evalf(self, precision: int) -> None:
        return None

    @classmethod
    def _should_evalf(cls, argument: sp.Expr) -> int:
        return -1


class whole(SizeFunction):
    """`whole(n, least)` is n, known to be an integer and at least `least`. It prints as n."""

    is_nonnegative = True

    @classmethod
    def eval(cls, value: sp.Expr, least: sp.Integer) -> sp.Expr | None:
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

    def _eval_simplify(self, **options: Any) -> sp.Expr:
        return self.args[0]

    def _sympystr(self, printer: Any) -> str:
        return str(printer.parenthesize(self.args[0], sp.printing.precedence.PRECEDENCE["Mul"]))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        text = printer._print(self.args[0])
        text = text if self.args[0].is_Atom else rf"\left({text}\right)"
        return str(text if exp is None else f"{text}^{{{exp}}}")


def bare(size: Size) -> Size:
    """The size without its `whole` marks, expanded so that equal sizes look the same."""
    if isinstance(size, int):
        return size
    return plain(sp.expand(size.replace(whole, lambda value, least: value)))


def counted(value: Size, least: int) -> Size:
    """A construction's count, as it goes into a size."""
    return value if isinstance(value, int) else whole(value, least)


def read_count(value: Scalar, name: str, least: int) -> Size:
    """An int of at least `least`, or a sympy expression that may be one."""
    number = value if type(value) is int else plain(exact_number(value, name))
    if isinstance(number, int):
        if number >= least:
            return number
    elif not (number.is_number or number.is_integer is False or (number - least).is_negative):
        for power in number.atoms(sp.Pow):  # Sizes are expanded.
            if power.exp.is_Integer:
                limits.require(abs(int(power.exp)), limits.SIZE_DEGREE, f"factors in {name}")
        return number
    raise NnalgError(f"{name} must be a whole number, at least {least}, not {brief(value)}.")


def read_real(value: Scalar, name: str, above: int | None = None) -> sp.Expr:
    """An exact real number, greater than `above`, or a sympy expression that may be one."""
    number = exact_number(value, name)
    if exact.is_complex(exact.from_sympy(number)):
        raise NnalgError(f"{name} must be real, not {brief(value)}.")
    if above is not None and (
        exact.from_sympy(number) <= above if number.is_number else (number - above).is_nonpositive
    ):
        raise NnalgError(f"{name} must be greater than {above}, not {brief(value)}.")
    return number


def read_accuracy(name: str, given_q: Scalar, given_eps: Scalar) -> tuple[sp.Expr, sp.Expr]:
    """The (q, eps) of the construction `name`; None stands for the omitted symbol."""
    own_q = q if given_q is None else read_real(given_q, f"q of {name}", above=2)
    if own_q.is_number and exact.from_sympy(own_q) > limits.EXPONENT:
        raise LimitError(f"q of {name} must be at most {limits.EXPONENT:,}, not {brief(given_q)}.")
    return own_q, eps if given_eps is None else read_real(given_eps, f"eps of {name}", above=0)
