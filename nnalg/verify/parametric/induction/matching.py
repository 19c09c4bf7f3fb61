"""Finding the values of a theorem's symbols at which it speaks of the terms of a goal.

Nothing here is trusted: a theorem is true at any values in its domain, useful or not.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits

from nnalg.algebra.application import Application
from nnalg.algebra.families.members import Member
from nnalg.algebra.families.open_network import OpenNetwork
from nnalg.algebra.families.sizes_of import SizeOf
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import in_plain_symbols
from nnalg.algebra.traversal import substituted
from nnalg.scalars import exact
from nnalg.scalars.arrays import BoundIndex, Entry
from nnalg.scalars.unevaluated import node, subterms, symbols_in
from nnalg.support.clock import spend
from nnalg.support.errors import NnalgError

Binding = dict[sp.Symbol, Any]
_Sides = tuple[Any, Any]

_MOST_BINDINGS = 64
_WORK_PER_PAIR = 5e-5
_NETWORK_TERMS = (Application, SizeOf)


class _Mismatch(Exception):
    pass


def terms_in(*formulas: sp.Basic) -> list[sp.Expr]:
    """The parts that are not polynomial and hold no bound index, inner ones first."""

    def below(part: sp.Basic) -> Sequence[sp.Basic]:
        return () if isinstance(part, SizeOf) else part.args

    parts = dict.fromkeys(subterms(*formulas, below=below))
    indices = {i for p in parts if isinstance(p, ExprWithLimits | sp.Lambda) for i in p.variables}
    kinds = (Application, Entry, ExprWithLimits, sp.Function)
    return [
        part
        for part in parts
        if isinstance(part, kinds) or (part.is_Pow and not part.exp.is_Integer)
        if not isinstance(part, sp.Piecewise) and indices.isdisjoint(symbols_in(part))
    ]


def leading_terms(terms: Sequence[sp.Expr]) -> list[sp.Expr]:
    """Those by which a theorem is found: its networks, if it has any."""
    return [term for term in terms if isinstance(term, _NETWORK_TERMS)] or list(terms)


class Matcher:
    def __init__(self, variables: Collection[sp.Symbol]) -> None:
        # A goal may use the same symbols, in another meaning.
        self._apart = {s: sp.Dummy(s.name) for s in variables}

    def bindings(
        self, leading: Sequence[sp.Expr], others: Sequence[sp.Expr], targets: Sequence[sp.Expr]
    ) -> list[Binding]:
        """Each puts a leading pattern on a target, and as many of the others as then fit."""
        found = (
            binding
            for pattern in leading
            for first in self._on_targets(pattern, targets, {})
            for binding in self._extended(first, others, targets)
        )
        return list({frozenset(b.items()): b for b in islice(found, _MOST_BINDINGS)}.values())

    def fits(self, pattern: Network, net: Network) -> bool:
        with suppress(_Mismatch):
            return self._is_same(pattern, net, self._solved([(pattern, net)], {}))
        return False

    def _extended(
        self, binding: Binding, patterns: Sequence[sp.Expr], targets: Sequence[sp.Expr]
    ) -> Iterator[Binding]:
        for position, pattern in enumerate(patterns):
            is_open = not binding.keys() >= symbols_in(pattern) & self._apart.keys()
            if is_open and (wider := list(self._on_targets(pattern, targets, binding))):
                for own in wider:
                    yield from self._extended(own, patterns[position + 1 :], targets)
                return
        yield binding

    def _on_targets(
        self, pattern: sp.Expr, targets: Sequence[sp.Expr], known: Binding
    ) -> Iterator[Binding]:
        for target in (target for target in targets if target.func is pattern.func):
            with suppress(_Mismatch):
                binding = self._solved(list(_inner_pairs(pattern, target)), known)
                is_network = isinstance(pattern, _NETWORK_TERMS)
                if not is_network or self._is_same(pattern.net, target.net, binding):
                    yield binding

    def _is_same(self, pattern: Network, net: Network, binding: Binding) -> bool:
        with suppress(NnalgError):
            own = {s: value for s, value in binding.items() if s in pattern.free_symbols}
            return substituted(pattern, own) == net
        return False

    def _solved(self, pairs: list[_Sides], known: Binding) -> Binding:
        """Formulas in several open variables wait until the others have been solved."""
        binding, waiting = dict(known), []
        while pairs:
            spend(_WORK_PER_PAIR)
            pattern, target = pairs.pop()
            count = len(binding)
            if not isinstance(pattern, sp.Basic | int) or not isinstance(target, sp.Basic | int):
                pairs += _inner_pairs(pattern, target)
            elif (inner := self._solve(sp.S(pattern), sp.S(target), binding)) is None:
                waiting.append((pattern, target))
            else:
                pairs += inner
            if len(binding) > count:
                pairs, waiting = [*waiting, *pairs], []
        return binding

    def _solve(self, pattern: sp.Basic, target: sp.Basic, binding: Binding) -> list[_Sides] | None:
        """Binds a variable, or gives smaller pairs. None if it can do neither yet."""
        if (array := _whole_array(pattern)) in self._apart:
            pattern, target = array, _whole_array(target) or target
        elif isinstance(pattern, Entry) and isinstance(pattern.indices[-1], BoundIndex):
            vector = node(sp.Lambda, sp.Tuple(*pattern.indices), target)
            if pattern.array in self._apart and len(pattern.indices) == 1:
                pattern, target = pattern.array, _whole_array(vector) or vector
        if pattern in self._apart:
            if (known := binding.setdefault(pattern, target)) != target and not _equal(
                known, target
            ):
                raise _Mismatch
            return []
        is_sum_or_product = pattern.is_Add or pattern.is_Mul or pattern.is_Pow
        if pattern.args and pattern.func is target.func and not is_sum_or_product:
            return list(_inner_pairs(pattern, target))
        variables = symbols_in(pattern) & self._apart.keys()
        if variables and pattern == target:
            return [(variable, variable) for variable in variables]
        if not variables or pattern.has(Application, Entry, SizeOf):
            if pattern.args and pattern.func is target.func:
                return list(_inner_pairs(pattern, target))
            if not _equal(pattern, target):
                raise _Mismatch
            return []
        if not isinstance(pattern, sp.Expr) or not isinstance(target, sp.Expr):
            raise _Mismatch
        formula = in_plain_symbols(pattern).xreplace({**self._apart, **binding})
        if not (open_ones := variables - binding.keys()):
            if not _equal(formula, target):
                raise _Mismatch
            return []
        if len(open_ones) == 1:
            (variable,) = open_ones
            value = _inverse(formula, self._apart[variable], in_plain_symbols(target))
            if value is not None:
                return [(variable, value)]
        is_alike = pattern.is_Pow and target.is_Pow
        return list(_inner_pairs(pattern, target)) if is_alike else None


def _inner_pairs(pattern: Any, target: Any) -> Iterator[_Sides]:
    # At a number a family is written out, and only its title tells which member that is.
    title = getattr(target, "title", None) if isinstance(pattern, Member) else None
    if title and (number := re.fullmatch(r".*\((\d+)\)", title)):
        yield pattern.count, int(number[1])
        return
    if type(pattern) is not type(target):
        raise _Mismatch
    if isinstance(pattern, Network) and pattern == target:
        yield from ((symbol, symbol) for symbol in pattern.free_symbols)
    elif isinstance(pattern, Network) and not pattern.free_symbols:
        raise _Mismatch
    elif isinstance(pattern, Application):
        if not pattern.args[1].is_Integer:  # What is known of one output may bear on another.
            yield pattern.args[1], target.args[1]
        yield from ((pattern.args[2], target.args[2]), (pattern.net, target.net))
    elif (inner := _contents(pattern)) is not None:
        if len(inner) != len(others := _contents(target) or ()):
            raise _Mismatch
        yield from zip(inner, others, strict=True)
    elif isinstance(pattern, sp.Basic | str | bool) and pattern != target:
        raise _Mismatch


def _contents(value: Any) -> Sequence[Any] | None:
    if isinstance(value, SizeOf):
        return value.what, value.args[1], value.net
    if isinstance(value, OpenNetwork):
        return *value.scalars, *value.inner
    if isinstance(value, Network):
        return value.label, *value.subtrees
    if isinstance(value, Affine):
        weights = (weight for row in value.sympy_rows() for weight in row)
        return *weights, *map(exact.to_sympy, value.exact_bias)
    if isinstance(value, sp.Basic):
        return value.args or None
    return value if isinstance(value, tuple) else None


def _whole_array(vector: sp.Basic) -> sp.Symbol | None:
    """X, for the vector of the X[i]."""
    if isinstance(vector, sp.Lambda) and isinstance(vector.expr, Entry):
        return vector.expr.array if vector.expr.indices == vector.variables else None
    return None


def _equal(first: sp.Basic, second: sp.Basic) -> bool:
    if first == second or isinstance(first, sp.Lambda) or isinstance(second, sp.Lambda):
        return bool(first == second)
    is_formula = isinstance(first, sp.Expr) and isinstance(second, sp.Expr)
    return is_formula and sp.expand_mul(in_plain_symbols(first - second)) == 0


def _inverse(formula: sp.Expr, variable: sp.Symbol, target: sp.Expr) -> sp.Expr | None:
    """The value at which `a v + b` or `a / v + b` is the target."""
    offset, rest = formula.as_independent(variable, as_Add=True)
    slope, power = rest.as_independent(variable, as_Add=False)
    value = (target - offset) / slope
    if power == variable:
        return value
    return 1 / value if power == 1 / variable and value != 0 else None
