"""The depth of a recursion that halves its count."""

import sympy as sp

from nnalg.algebra.parameters import RoundedUp, read_count


class halvings(RoundedUp):
    """ceil(lg d): how often d must be halved, rounding up, to reach 1."""

    least = 0
    is_nonnegative = True

    @staticmethod
    def threshold(*arguments: sp.Expr) -> sp.Expr:
        return sp.log(arguments[0]) / sp.log(2)

    @classmethod
    def eval(cls, d: sp.Expr) -> sp.Expr | None:
        return sp.Integer((read_count(d, "d", 1) - 1).bit_length()) if d.is_number else None

    def meaning(self) -> sp.Expr:
        return sp.ceiling(self.threshold(*self.args))


def before_halving(count: sp.Expr) -> sp.Expr | None:
    """A whole y such that the count is ceiling(y/2), if it is written with such a half."""
    offset, half = count.as_coeff_Add()
    if not isinstance(half, sp.floor | sp.ceiling) or not offset.is_Integer:
        return None
    doubled = sp.expand(2 * (half.args[0] + offset)) - int(isinstance(half, sp.floor))
    return doubled if doubled.is_integer else None
