"""What must hold for a claim to have a value: each part's condition, under its own guards.

At a point where the claim has no value, some part is the first to fail. Its guards and its
arguments have values there, so its obligation is false there. Hence the claim has a value wherever
all obligations hold, whatever a prover takes a function to be outside its domain.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.logic.boolalg import Boolean

from nnalg.algebra.application import Application, Held
from nnalg.algebra.existence import existence_conditions
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import OMITTED, SizeFunction, in_plain_symbols
from nnalg.algebra.traversal import fold
from nnalg.scalars.arrays import Entry, Maximum
from nnalg.scalars.functions.function_table import FUNCTIONS
from nnalg.scalars.numbers import Size
from nnalg.scalars.sequences import SequenceTerm
from nnalg.scalars.unevaluated import (
    AndThen,
    NoValue,
    OrElse,
    denied,
    folded,
    formula_text,
    node,
    only_evaluates,
    simplified,
    subterms,
    symbols_in,
)
from nnalg.verify.claims.equivalence import Equivalent
from nnalg.verify.claims.reading import ReadClaim
from nnalg.verify.steps import step

Guards = tuple[Boolean, ...]
_ORDERS = (sp.Lt, sp.Le, sp.Gt, sp.Ge)


class Obligation(NamedTuple):
    """Wherever the guards hold, the condition must hold, or else `part` is at fault."""

    part: sp.Basic
    #: "finite": a function has a value. "real": a complex claim needs a real number here.
    #: "exists": a construction exists. "other": a case applies, or a sum has whole ends.
    kind: Literal["finite", "real", "exists", "other"]
    #: None where only the value of `part` itself can tell.
    condition: Boolean | None
    guards: Guards = ()
    #: For "real": the part that needs it.
    user: sp.Basic | None = None


class Obligations:
    """Finds them, in the real or in the complex reading of a claim."""

    def __init__(self, is_complex: bool) -> None:
        self._is_complex = is_complex
        self._own = cache(lambda part: list(self._find_own(part)))
        self._inner = cache(_inner_parts)
        self._is_partial: dict[sp.Basic, bool] = {}
        self._indices: set[sp.Symbol] = set()
        self.surely = cache(self._surely)

    def of(self, root: sp.Basic, guards: Guards = ()) -> list[Obligation]:
        """Those of the inner parts come first."""
        if not self._may_fail(root):
            return []
        parts = list(subterms(root, below=lambda p: list(filter(self._may_fail, self._inner(p)))))
        paths: dict[sp.Basic, list[Guards]] = {root: [guards]}
        found: list[Obligation] = []
        for part in dict.fromkeys(reversed(parts)):
            reached = _any_of(paths[part])
            found += [own._replace(guards=reached) for own in reversed(self._own(part))]
            for position, inner in enumerate(self._inner(part)):
                if self._may_fail(inner):
                    paths.setdefault(inner, []).append(reached + self._guards(part, position))
        return found[::-1]

    def can_state(self, obligation: Obligation) -> bool:
        """Whether it is a condition on the claim's own symbols."""
        if obligation.condition is None:
            return False
        return self._indices.isdisjoint(symbols_in(obligation.condition, *obligation.guards))

    def where_defined(self, root: sp.Basic) -> Boolean:
        """The condition that those obligations hold that can be stated."""
        stated = filter(self.can_state, self.of(root))
        each = (_joined(OrElse, [*map(denied, own.guards), own.condition]) for own in stated)
        return _joined(AndThen, list(each))

    def _surely(self, condition: Boolean) -> Boolean:
        """The condition that this one has a value, and is true."""
        return _joined(AndThen, [self.where_defined(condition), condition])

    def narrowing(self, read: ReadClaim) -> list[Boolean]:
        """What the constructions ask that the claim evaluates on every path."""

        def needed(part: sp.Basic, inner: list[frozenset[Boolean]]) -> frozenset[Boolean]:
            own = frozenset(o.condition for o in self._own(part) if o.kind == "exists")
            if isinstance(part, sp.Piecewise | sp.ITE):
                pairs = [*zip(inner[::2], inner[1::2], strict=False)]
                rest = inner[-1]
                for test, value in reversed(pairs):
                    rest = test | (value & rest)
                return rest
            if isinstance(part, AndThen | OrElse):
                last = next((i for i, a in enumerate(part.args) if not only_evaluates(a)), None)
                inner = inner if last is None else inner[: last + 1]
            elif isinstance(part, sp.And | sp.Or) and inner:
                return frozenset.intersection(*inner)
            return own.union(*inner)

        found = set(_of_outermost(read.claim, lambda part: folded(part, needed, self._inner)))
        for symbol, low, high in read.ranges:
            if symbol in OMITTED and (low, high) == (-sp.oo, sp.oo):
                found |= self._needed_at_each_use(symbol, read)
        return [c for c in sp.ordered(found) if self._indices.isdisjoint(symbols_in(c))]

    def _needed_at_each_use(self, symbol: sp.Symbol, read: ReadClaim) -> set[Boolean]:
        """An omitted q or eps may be narrowed from a branch, if nothing else depends on it."""
        needs = {own.condition for own in self.of(read.claim) if own.kind == "exists"}

        def is_harmless(need: Boolean) -> bool:
            def below(part: sp.Basic) -> Sequence[sp.Basic]:
                return (
                    () if any(o.condition == need for o in self._own(part)) else self._inner(part)
                )

            return symbol not in subterms(read.claim, *read.given, *ends, below=below)

        ends = [end for _, *both in read.ranges for end in both]
        return {need for need in needs if symbols_in(need) == {symbol} and is_harmless(need)}

    def _may_fail(self, root: sp.Basic) -> bool:
        known = self._is_partial
        if root not in known:
            for part in subterms(root, below=lambda p: () if p in known else self._inner(p)):
                known[part] = bool(self._own(part)) or any(known[p] for p in self._inner(part))
        return known[root]

    def _guards(self, part: sp.Basic, position: int) -> Guards:
        """When the inner part at this position is evaluated."""
        if isinstance(part, sp.Piecewise):
            tests = [test for _, test in part.args[: position // 2 + 1]]
            guards = [*map(denied, tests[:-1]), *tests[-1:] * (position % 2)]
        elif isinstance(part, sp.ITE):
            guards = [(sp.true, part.args[0], denied(part.args[0]))[position]]
        elif isinstance(part, AndThen | OrElse):
            earlier = part.args[:position]
            guards = [*earlier] if isinstance(part, AndThen) else [*map(denied, earlier)]
        elif isinstance(part, sp.And | sp.Or):
            # sympy keeps no order, so a part is needed unless some other part settles the whole.
            others = part.args[:position] + part.args[position + 1 :]
            settling = others if isinstance(part, sp.Or) else map(denied, others)
            stated = (other for other in settling if all(map(self.can_state, self.of(other))))
            guards = [denied(self.surely(other)) for other in stated]
        elif isinstance(part, Application) and part.vector is not None and position == 2:
            guards = _is_position(part.vector.variables[0], part.net.input_dim)
        elif isinstance(part, ExprWithLimits) and position == 2:
            index, low, high = part.limits[0]
            forward = node(sp.And, node(sp.Ge, index, low), node(sp.Le, index, high))
            backward = node(sp.And, node(sp.Gt, index, high), node(sp.Lt, index, low))
            guards = [node(sp.Or, forward, backward) if part.func is sp.Sum else forward]
        else:
            guards = []
        return tuple(g for g in guards if g is not sp.true and not only_evaluates(g))

    def _find_own(self, part: sp.Basic) -> Iterator[Obligation]:
        if self._is_complex and _takes_reals(part):
            for value in part.inputs if isinstance(part, Application) else part.args:
                if not (value.is_Atom and value.is_real):
                    yield Obligation(value, "real", None, user=part)
        if isinstance(part, Application):
            if not all(kind.is_total for kind in part.net.kinds):
                yield Obligation(part, "finite", None)
            if part.vector is not None:
                self._indices.update(part.vector.variables)
            if not (isinstance(part.index + part.net.output_dim, int) or part.index == 0):
                needs = _is_position(part.args[1], part.net.output_dim)
                yield from (Obligation(part, "exists", need) for need in needs)
        elif isinstance(part, Entry):
            needs = [node(sp.Contains, i, sp.Integers) for i in part.indices if not i.is_integer]
            yield from (Obligation(part, "exists", need) for need in needs)
        elif isinstance(part, Held | SizeFunction):
            yield from (Obligation(part, "exists", need) for need in _existence(part))
        elif isinstance(part, NoValue):
            yield Obligation(part, "other", sp.false)
        elif isinstance(part, sp.Piecewise):
            if part.args[-1].cond is not sp.true:
                yield Obligation(part, "other", node(OrElse, *(test for _, test in part.args)))
        elif isinstance(part, ExprWithLimits):
            index, low, high = part.limits[0]
            self._indices.add(index)
            kind: Any = "exists" if part.func is Maximum else "other"
            for end in (low, high):
                if kind == "other" or not end.is_integer:
                    yield Obligation(part, kind, node(sp.Contains, end, sp.Integers))
            if part.func is not sp.Sum:  # A product may be empty.
                least = low if part.func is Maximum else node(sp.Add, low, -1)
                yield Obligation(part, kind, node(sp.Ge, high, least))
        elif (condition := self._domain(part)) is not sp.true:
            yield Obligation(part, "finite", condition)

    def _domain(self, part: sp.Basic) -> Boolean:
        if isinstance(part, SequenceTerm):
            return part.domain()
        if part.is_Pow:
            return _power_domain(part.base, simplified(part.exp), self._is_complex)
        if (row := FUNCTIONS.get(part.func)) is None:
            return sp.true
        return (row.complex_domain if self._is_complex else row.real_domain)(*part.args)


def written_expressions(net: Network) -> list[sp.Expr]:
    """The weights, factors and arguments that hold symbols."""
    found: dict[sp.Expr, None] = {}

    def record(expression: sp.Expr) -> sp.Expr:
        found[expression] = None
        return expression

    if net.free_symbols:
        fold(net, lambda part, _: part.free_symbols and part.changed_label(record))
    return [expression for expression in found if expression.free_symbols]


def failure_text(part: sp.Basic) -> str:
    """What is wrong at a point where this part has no value."""
    if isinstance(part, NoValue):
        return f"{part.reason.rstrip('.')}, so the claim is undefined"
    if isinstance(part, Held | SizeFunction):
        needs = ", ".join(map(condition_text, _existence(part)))
        subject = formula_text(part) if isinstance(part, Held) else "A construction"
        return f"{subject} exists only for {needs}, so the claim is undefined"
    return f"{formula_text(part)} is undefined"


def condition_text(condition: Boolean) -> str:
    if isinstance(condition, sp.Contains):
        return step("whole {}", condition.args[0])
    return step("{}", condition)


def _is_position(index: sp.Expr, length: Size) -> list[Boolean]:
    """That it counts one of so many entries."""
    whole = [] if index.is_integer else [node(sp.Contains, index, sp.Integers)]
    return [*whole, node(sp.Ge, index, 0), node(sp.Lt, index, in_plain_symbols(sp.S(length)))]


def _existence(part: Held | SizeFunction) -> list[Boolean]:
    needs = existence_conditions(part.net) if isinstance(part, Held) else part.domain()
    return [need for need in needs if need is not sp.true]


def _inner_parts(part: sp.Basic) -> Sequence[sp.Basic]:
    """What is evaluated for the value of this part, in order."""
    if isinstance(part, sp.Piecewise):
        return [inner for value, test in part.args for inner in (test, value)]
    if isinstance(part, Application) and part.vector is not None:
        return [*part.args[:2], *part.inputs]
    if isinstance(part, Application | Equivalent):
        return part.args[: 3 if isinstance(part, Application) else 2]
    if isinstance(part, Held):
        return written_expressions(part.net)
    if isinstance(part, ExprWithLimits):
        return [*part.limits[0][1:], part.function]
    # The terms of a size exist by its construction.
    return () if isinstance(part, sp.Lambda | sp.Set | NoValue) else part.args


def _of_outermost(
    claim: Boolean,
    needs_of: Callable[[Boolean], frozenset[Boolean]],
    joints: tuple[type, ...] = (sp.And, sp.Or),
) -> frozenset[Boolean]:
    """The needs of a claim, with those of each side of an outermost & or |.

    Python has evaluated all sides, and keeps no order among them. A side that tests a symbol and
    asks nothing of it, as k > 0 does, is a guard: the others may then only make that symbol whole.
    """
    if isinstance(claim, AndThen | OrElse):
        first = next((part for part in claim.args if not only_evaluates(part)), sp.true)
        return needs_of(claim) | _of_outermost(first, needs_of, joints)
    if claim.func not in joints:
        return needs_of(claim)
    inner = (sp.And,) if isinstance(claim, sp.And) else ()
    sides = {side: _of_outermost(side, needs_of, inner) for side in claim.args}
    tested = {s for side, own in sides.items() for s in symbols_in(side) - symbols_in(*own)}
    needs = (need for own in sides.values() for need in own)
    return frozenset(
        need for need in needs if isinstance(need, sp.Contains) or not tested & symbols_in(need)
    )


def _takes_reals(part: sp.Basic) -> bool:
    if isinstance(part, Application):
        return not all(kind.is_complex for kind in part.net.kinds)
    return isinstance(part, _ORDERS) or (part.func in FUNCTIONS and FUNCTIONS[part.func].real_only)


def _power_domain(base: sp.Expr, exponent: sp.Expr, is_complex: bool) -> Boolean:
    """0^0 is 1. A negative base has a real power only for a whole exponent."""
    nonzero, positive = node(sp.Ne, base, 0), node(sp.Gt, base, 0)
    if exponent.is_Integer or (exponent.is_Rational and is_complex):
        return sp.true if exponent >= 0 else nonzero
    if exponent.is_Rational:
        return node(sp.Ge, base, 0) if exponent > 0 else positive
    if is_complex:
        return node(
            OrElse, nonzero, node(sp.Gt, node(sp.re, exponent), 0), node(sp.Eq, exponent, 0)
        )
    at_zero = node(AndThen, node(sp.Ge, base, 0), node(sp.Ge, exponent, 0))
    if exponent.is_integer:
        return node(OrElse, nonzero, at_zero)
    below_zero = node(AndThen, nonzero, node(sp.Contains, exponent, sp.Integers))
    return node(OrElse, positive, at_zero, below_zero)


def _any_of(paths: list[Guards]) -> Guards:
    """Guards that hold where those of some path do."""
    paths = list(dict.fromkeys(paths))
    shortest = min(paths, key=len)
    differing = (i for i, guard in enumerate(shortest) if any(path[i] != guard for path in paths))
    if (common := next(differing, None)) is None:
        return shortest
    rests = [_joined(AndThen, path[common:]) for path in paths]
    return (*shortest[:common], node(OrElse, *rests))


def _joined(kind: type, conditions: Sequence[Boolean]) -> Boolean:
    neutral = sp.true if kind is AndThen else sp.false
    parts = [condition for condition in conditions if condition is not neutral]
    return node(kind, *parts) if len(parts) > 1 else parts[0] if parts else neutral
