"""Formulas and conditions that sympy has not simplified, and walks that visit shared parts once.

sympy's constructors, `subs` and `xreplace` turn x/x into 1 and settle comparisons by floats. Its
`free_symbols`, `has`, `atoms` and `str` walk a graph as a tree. The functions here do neither.
"""

import math
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.core.operations import AssocOp, LatticeOp
from sympy.core.symbol import Str
from sympy.functions.elementary.piecewise import ExprCondPair
from sympy.logic.boolalg import Boolean

from nnalg.support.errors import brief
from nnalg.support.graphs import in_postorder

T = TypeVar("T")

#: sympy is handed no formula that has more nodes than this when written out as a tree.
LARGEST_TREE = 3000
_PRINTED_TREE = 300
_BINDERS = (ExprWithLimits, sp.Lambda)
# sympy finds their values at an irrational constant from floats.
_STEPPED = (sp.Abs, sp.sign, sp.floor, sp.ceiling, sp.Heaviside)


class AndThen(Boolean):
    """Conditions from left to right, up to the first that fails."""

    def _sympystr(self, printer: Any) -> str:
        return " & ".join(f"({printer._print(part)})" for part in self.args)


class OrElse(Boolean):
    """Conditions from left to right, up to the first that holds."""

    def _sympystr(self, printer: Any) -> str:
        return " | ".join(f"({printer._print(part)})" for part in self.args)


_OPPOSITES = {sp.Eq: sp.Ne, sp.Ne: sp.Eq, sp.Lt: sp.Ge, sp.Ge: sp.Lt, sp.Gt: sp.Le, sp.Le: sp.Gt}
_DUALS = {sp.And: sp.Or, sp.Or: sp.And, AndThen: OrElse, OrElse: AndThen}


class After(sp.Expr):
    """Its first argument, wherever the other arguments have values too."""

    is_commutative = True

    def _sympystr(self, printer: Any) -> str:
        return str(printer.parenthesize(self.args[0], sp.printing.precedence.PRECEDENCE["Pow"]))


class NoValue(sp.Expr):
    """A branch that could not be built. It is an error only for a claim that reaches it."""

    is_commutative = True

    @property
    def reason(self) -> str:
        return str(self.args[0].name)

    def _sympystr(self, printer: Any) -> str:
        return "undefined"


def node(kind: Any, *arguments: Any) -> Any:
    """`kind(*arguments)`, exactly as given."""
    if kind is sp.Heaviside and len(arguments) == 1:
        arguments = (*arguments, sp.S.Half)
    # This also passes by sympy's cache, which compares equal formulas as trees.
    built = sp.Basic.__new__(kind, *map(sp.S, arguments))
    if isinstance(built, sp.Function) and kind is not sp.Piecewise:
        built.nargs = _counts_of_arguments(kind, len(arguments))
    elif isinstance(built, LatticeOp):
        built._argset = frozenset(built.args)
    elif isinstance(built, AssocOp | sp.Pow | ExprWithLimits):
        built.is_commutative = True
    hash(built)  # sympy keeps it, so that a deep formula needs no recursion later.
    return built


def branch(test: Boolean, if_true: Any, if_false: Any) -> Any:
    """A choice between two formulas, or between two conditions."""
    if not isinstance(if_true, sp.Expr):
        return node(sp.ITE, test, if_true, if_false)
    cases = (if_true, test), (if_false, sp.true)
    return node(sp.Piecewise, *(node(ExprCondPair, *case) for case in cases))


def after(value: Any, *evaluated: sp.Basic) -> Any:
    """A formula or condition that needs `evaluated`: formulas, conditions or held networks."""
    if not evaluated:
        return value
    if isinstance(value, sp.Expr):
        return node(After, value, *evaluated)
    return node(AndThen, node(sp.Eq, after(sp.S.Zero, *evaluated), 0), value)


def no_value(reason: str) -> sp.Expr:
    """`reason` is a sentence that says why. For a condition, use `after(true, no_value(...))`."""
    return node(NoValue, Str(reason))


def only_evaluates(condition: Boolean) -> bool:
    """Whether it is the condition that `after` puts first, which is true if it has a value."""
    if not isinstance(condition, sp.Eq) or not isinstance(condition.lhs, After):
        return False
    return condition.lhs.args[0] is condition.rhs is sp.S.Zero


def denied(condition: Boolean) -> Boolean:
    """The opposite condition, which evaluates the same parts in the same order."""
    if condition is sp.true or condition is sp.false:
        return ~condition
    if condition.func in _DUALS:
        return node(_DUALS[condition.func], *map(denied, condition.args))
    if condition.func in _OPPOSITES:
        return node(_OPPOSITES[condition.func], *condition.args)
    if isinstance(condition, sp.ITE):
        return node(sp.ITE, condition.args[0], *map(denied, condition.args[1:]))
    return condition.args[0] if isinstance(condition, sp.Not) else node(sp.Not, condition)


def subterms(
    *roots: sp.Basic, below: Callable[[sp.Basic], Sequence[sp.Basic]] = lambda part: part.args
) -> Iterator[sp.Basic]:
    """Each part once, after the parts inside it."""
    return in_postorder(roots, below)


def folded(
    root: sp.Basic,
    combine: Callable[[sp.Basic, list[T]], T],
    below: Callable[[sp.Basic], Sequence[sp.Basic]] = lambda part: part.args,
) -> T:
    """`combine(part, results for the parts inside it)`, from the leaves up."""
    results: dict[int, T] = {}
    for part in subterms(root, below=below):
        results[id(part)] = combine(part, [results[id(inner)] for inner in below(part)])
    return results[id(root)]


def with_arguments(part: sp.Basic, arguments: Sequence[sp.Basic]) -> Any:
    is_same = all(new is old for new, old in zip(arguments, part.args, strict=True))
    return part if is_same else node(part.func, *arguments)


def symbols_in(*roots: sp.Basic) -> set[sp.Symbol]:
    """The free symbols. An entry of an `IndexedBase` counts as one."""
    found: set[sp.Symbol] = set()
    for part in subterms(*roots, below=_unbound_arguments):
        if isinstance(part, sp.Symbol | sp.Indexed):
            found.add(part)
        elif isinstance(part, _BINDERS):
            found |= symbols_in(*part.args) & part.free_symbols
    return found


def substitute(root: sp.Basic, values: Mapping[Any, Any]) -> Any:
    """The formula with `values` in place of some symbols, or of some entries of an array."""

    def replaced(part: sp.Basic, arguments: list[sp.Basic]) -> sp.Basic:
        if isinstance(part, _BINDERS):
            free = {old: values[old] for old in part.free_symbols if old in values}
            return with_arguments(part, [substitute(inner, free) for inner in part.args])
        if not arguments:
            return part.xreplace(values)
        return with_arguments(part, arguments)

    return folded(root, replaced, _unbound_arguments)


def replaced(formula: sp.Basic, parts: Mapping[sp.Basic, sp.Basic]) -> Any:
    """The formula with other parts in the place of some, and nothing simplified."""
    return folded(formula, lambda part, inner: parts.get(part, with_arguments(part, inner)))


def tree_size(root: sp.Basic) -> int:
    """The number of nodes, with a shared part counted each time that it is used."""
    return folded(root, lambda _, sizes: 1 + sum(sizes))


def written_degree(root: sp.Expr, variables: Container[sp.Basic]) -> float:
    """At least the degree in the variables. It is infinite unless the form is a polynomial's."""

    def combine(part: sp.Basic, inner: list[float]) -> float:
        if not any(inner):
            return int(part in variables)
        if part.is_Pow and part.exp.is_Integer and part.exp > 0:
            return inner[0] * int(part.exp)
        return max(inner) if part.is_Add else sum(inner) if part.is_Mul else math.inf

    return folded(root, combine)


def simplified(root: sp.Basic) -> Any:
    """sympy's normal form, which has the same value wherever `root` has one.

    Comparisons, branches, maxima and whatever else sympy would settle by floats stay as they are.
    """

    def below(part: sp.Basic) -> Sequence[sp.Basic]:
        return part.args[:1] if isinstance(part, After) else part.args

    def combine(part: sp.Basic, inner: list[tuple[sp.Basic, int]]) -> tuple[sp.Basic, int]:
        size = 1 + sum(size for _, size in inner)
        return _normal(part, [argument for argument, _ in inner], size), size

    return folded(root, combine, below)[0]


def formula_text(root: sp.Basic, length: int = 60) -> str:
    """One short line. Of a large formula, only the outer levels are written out."""
    sizes: dict[int, int] = {}
    for part in subterms(root):
        sizes[id(part)] = 1 + sum(sizes[id(inner)] for inner in part.args)

    def outer(part: sp.Basic, room: int) -> sp.Basic:
        if sizes[id(part)] <= max(room, 8):
            return part
        if room < len(part.args) and isinstance(part, sp.Expr):
            return sp.Symbol("...")
        return node(part.func, *(outer(inner, room // (len(part.args) + 1)) for inner in part.args))

    return brief(outer(root, _PRINTED_TREE), length)


@cache
def _counts_of_arguments(function: Any, count: int) -> sp.Set:
    if count not in function.nargs:
        raise TypeError(f"{function} does not take {count} arguments")
    return function.nargs


def _unbound_arguments(part: sp.Basic) -> Sequence[sp.Basic]:
    return () if isinstance(part, (sp.Indexed, *_BINDERS)) else part.args


def _normal(part: sp.Basic, arguments: list[Any], size: int) -> sp.Basic:
    kind = part.func
    if not arguments or kind is sp.Indexed:
        return part
    if kind is After:
        return arguments[0]
    if kind is NoValue:
        return sp.S.Zero
    if kind in (AndThen, OrElse, sp.And, sp.Or):
        return _joined(sp.And if kind in (AndThen, sp.And) else sp.Or, arguments)
    if kind is sp.ITE:
        test, if_true, if_false = arguments
        cases = _joined(sp.And, [test, if_true]), _joined(sp.And, [denied(test), if_false])
        return _joined(sp.Or, list(cases))
    if kind is sp.Piecewise:
        return _without_settled_cases(arguments)
    if kind is sp.Eq and only_evaluates(part):
        return sp.true
    if kind is sp.frac:
        return arguments[0] - simplified(node(sp.floor, arguments[0]))
    if kind is sp.Mod:
        dividend, divisor = arguments
        return dividend - divisor * simplified(node(sp.floor, dividend / divisor))
    if isinstance(part, _STEPPED) and not arguments[0].is_Rational and not symbols_in(arguments[0]):
        return with_arguments(part, arguments)
    is_kept = isinstance(part, Boolean | sp.Tuple | sp.Max | sp.Min | sp.Set)
    if is_kept or size > LARGEST_TREE:
        return with_arguments(part, arguments)
    value = kind(*arguments)
    is_lost = any(inner is sp.zoo or inner is sp.nan for inner in (value, *value.args))
    return with_arguments(part, arguments) if is_lost else value


def _settled(condition: Boolean) -> Boolean:
    """True or false for a comparison of two rationals."""
    is_plain = condition.is_Relational and all(side.is_Rational for side in condition.args)
    return condition.func(*condition.args) if is_plain else condition


def _without_settled_cases(cases: list[ExprCondPair]) -> sp.Expr:
    kept = []
    for value, test in cases:
        if (test := _settled(test)) is not sp.false:
            kept.append(node(ExprCondPair, value, test))
        if test is sp.true:
            return node(sp.Piecewise, *kept) if kept[1:] else value
    return node(sp.Piecewise, *(kept or cases))


def _joined(kind: Any, conditions: list[Boolean]) -> Boolean:
    wholes = map(_settled, conditions)
    parts = [p for whole in wholes for p in (whole.args if whole.func is kind else [whole])]
    if any(part is kind.zero for part in parts):
        return kind.zero
    parts = [part for part in parts if part is not kind.identity]
    return node(kind, *parts) if len(parts) > 1 else parts[0] if parts else kind.identity
