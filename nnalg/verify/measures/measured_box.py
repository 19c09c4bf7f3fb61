"""What the measures share: reading a network with its ranges, and searches that take turns."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import Any, Protocol

import sympy as sp

from nnalg.algebra.certificates.targets import Target, written_formulas
from nnalg.algebra.network import Network, require_network
from nnalg.scalars import exact
from nnalg.scalars.exact import Exact
from nnalg.scalars.functions.function_table import smooth_names
from nnalg.scalars.ranges import Range, is_rectangle, read_ranges
from nnalg.scalars.unevaluated import node, substitute
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import NnalgError, Undecided, brief
from nnalg.verify.claims.definedness import require_defined
from nnalg.verify.claims.statement import read_statement
from nnalg.verify.real.problem import Problem

#: The ratio upper / lower that is good enough, once this much work has been done.
_GOOD_ENOUGH = ((0, 1), (0.03, 1 + 1e-6), (0.3, 1.001), (1.0, 1.01))


def good_enough(work: float) -> float:
    return max(ratio for least, ratio in _GOOD_ENOUGH if least <= work)


def read_box(net: Any, ranges: Sequence[Any], function: str) -> tuple[Range, ...]:
    """One finite range for each input of a network that has no symbols."""
    require_network(net, function)
    net.require_numbers(function)
    known = read_ranges(ranges)
    net.require_ranges(known)
    for symbol, low, high in known:
        if not all(end.is_number and end.is_finite for end in (low, high)):
            raise NnalgError(
                f"{function} needs finite numbers as ends, not ({symbol}, {low}, {high}). "
                "For other domains, state the bound and use prove."
            )
        if symbol.is_integer:
            raise NnalgError(
                f"{function} covers whole intervals, but {symbol} is declared an integer."
            )
    return known


def require_real(net: Network, ranges: Sequence[Range], purpose: str) -> None:
    if net.is_complex or any(map(is_rectangle, ranges)):
        culprit = f"{net.outline()} is complex" if net.is_complex else "a range is a rectangle"
        raise NnalgError(
            f"{purpose} needs a real network on real ranges, but {culprit}. "
            "For a complex one, certify gives the largest error, and prove takes any bound."
        )


def require_formulas(target: Target, purpose: str) -> tuple[sp.Expr, ...]:
    if not (formulas := written_formulas(target)):
        raise NnalgError(
            f"{purpose} needs the target as a sympy formula or a network: nothing can be proved "
            "about a Python function."
        )
    return formulas


def read_norm(norm: Any) -> sp.Expr:
    for known in (sp.S.One, sp.Integer(2), sp.oo):
        is_number = isinstance(norm, Real | sp.Number) and not isinstance(norm, bool)
        if is_number and norm in (known, float(known)):
            return known
    raise NnalgError(f"norm must be 1, 2 or oo, not {brief(norm)}.")


def outputs_of(net: Network, ranges: Sequence[Range]) -> list[sp.Expr]:
    outputs = net(*(symbol for symbol, _, _ in ranges))
    return list(outputs) if net.output_dim > 1 else [outputs]


def is_single_point(given: Range) -> bool:
    return not exact.sign_of(given[2] - given[1])


def volume_of(problem: Problem) -> Exact:
    lengths = (exact.from_sympy(high - low) for _, low, high in problem.statement.ranges)
    return math.prod(lengths, start=exact.ONE)


def box_problem(
    formulas: Sequence[sp.Expr], ranges: Sequence[Range], clock: Clock
) -> tuple[Problem, list[sp.Expr]]:
    """The formulas as read and proved defined, in the variables whose ranges have some length.

    If none has, all stay: a smooth network's exact value can be too long to write out.
    """
    points = list(filter(is_single_point, ranges))
    fixed = {symbol: low for symbol, low, _ in points} if len(points) < len(ranges) else {}
    free = [given for given in ranges if given[0] not in fixed]
    # Against a constant that is not rational, the reader settles no comparison.
    parts = [node(sp.Le, substitute(formula, fixed), sp.pi) for formula in formulas]
    statement = read_statement(node(sp.And, *parts), free)
    require_defined(statement, clock)
    read = statement.claim.args if parts[1:] else [statement.claim]
    return Problem(statement, clock), [part.lhs for part in read]


@contextmanager
def refusing_targets(clock: Clock, verb: str) -> Iterator[None]:
    """A formula that the methods cannot read is the user's to rewrite."""
    try:
        yield
    except Undecided as reason:
        if isinstance(reason, OutOfTime):
            raise
        if clock.is_over:
            raise OutOfTime(f"time ran out after {clock.timeout:.3g} s") from None
        raise NnalgError(
            f"The target cannot be {verb}: {reason}. Write it with + - * /, powers, "
            f"Piecewise, Abs, Max, Min, {', '.join(smooth_names())}."
        ) from None


class BoxSearch(Protocol):
    method: str

    @property
    def can_improve(self) -> bool: ...

    def step(self) -> None: ...


class Turns:
    """Several searches for the same value. The one that has done the least work goes next."""

    def __init__(self, searches: Sequence[BoxSearch], clock: Clock) -> None:
        self._clock, self._work = clock, dict.fromkeys(searches, 0.0)

    @property
    def can_improve(self) -> bool:
        return any(self._is_open(search) for search in self._work)

    def step(self) -> None:
        search = min(filter(self._is_open, self._work), key=self._work.__getitem__)
        started = self._clock.work
        try:
            search.step()
        except OutOfTime:
            raise
        except Undecided:
            self._work[search] = math.inf
        self._work[search] += self._clock.work - started

    def _is_open(self, search: BoxSearch) -> bool:
        return self._work[search] < math.inf and search.can_improve
