"""M, the number of hidden layers that a square needs for a given accuracy.

It is decided exactly, because common accuracies such as 4^-k sit on a tie that floats round
either way.
"""

import sympy as sp

from nnalg.algebra.parameters import RoundedUp, read_real
from nnalg.scalars import exact


class Levels(RoundedUp):
    least = 1
    is_positive = True

    @classmethod
    def eval(cls, *arguments: sp.Expr) -> sp.Expr | None:
        if not all(argument.is_number for argument in arguments):
            return None
        *exponent, accuracy = arguments
        numbers = [*(read_real(q, "q", above=2) for q in exponent), read_real(accuracy, "eps", 0)]
        return sp.Integer(max(1, -exact.floor(-exact.from_sympy(cls.threshold(*numbers)))))

    def domain(self) -> list[sp.Basic]:
        return [*(q > 2 for q in self.args[:-1]), self.args[-1] > 0]

    def meaning(self) -> sp.Expr:
        return sp.Max(1, sp.ceiling(self.threshold(*self.args)))


class M_phi(Levels):
    """The M of Phi(eps=eps): the least with 4^-(M+1) <= eps."""

    nargs = 1

    @staticmethod
    def threshold(*arguments: sp.Expr) -> sp.Expr:
        return -_lg(arguments[0]) / 2 - 1


class M_sqr(Levels):
    """The M of Sqr(q, eps): the least with 4^-(M+1) <= 2 alpha^q."""

    nargs = 2

    @staticmethod
    def threshold(*arguments: sp.Expr) -> sp.Expr:
        q, eps = arguments
        return q * (1 - _lg(eps)) / (2 * (q - 2)) - sp.Rational(3, 2)


class M_prd(Levels):
    """The M of Prd(q, eps), which is that of the squares inside it."""

    nargs = 2

    @staticmethod
    def threshold(*arguments: sp.Expr) -> sp.Expr:
        q, eps = arguments
        return M_sqr.threshold(q, square_accuracy(q, eps))


def square_accuracy(q: sp.Expr, eps: sp.Expr) -> sp.Expr:
    """The paper's delta: the accuracy that Prd(q, eps) asks of its squares."""
    return eps / (2 ** (q - 1) + 1)


def shrink_factor(q: sp.Expr, eps: sp.Expr) -> sp.Expr:
    """The paper's alpha, by which Sqr(q, eps) shrinks its input."""
    return (eps / 2) ** (1 / (q - 2))


def _lg(value: sp.Expr) -> sp.Expr:
    if value.is_Rational and (value.p * value.q).bit_count() == 1:
        return sp.Integer(value.p.bit_length() - value.q.bit_length())
    return sp.log(value) / sp.log(2)
