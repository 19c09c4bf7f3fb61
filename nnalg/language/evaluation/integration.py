"""`Integral(f, (x, a, b), ...)`, which binds its variables."""

from typing import Any

import sympy as sp

from nnalg.language.evaluation.formulas.replacement import Substitution
from nnalg.language.evaluation.formulas.trace import with_entries
from nnalg.language.evaluation.formulas.unsimplified import (
    Formula,
    Operation,
    built,
    written,
    written_node,
)
from nnalg.language.evaluation.rules import Names, RuleRunner
from nnalg.language.evaluation.values import Items, scalar
from nnalg.language.syntax.tree import Node
from nnalg.scalars.unevaluated import node
from nnalg.support.errors import NnalgError

_USAGE = "Integral takes a formula and its ranges, as in Integral(net(x), (x, 0, 1))."


def integral(runner: RuleRunner, call: Node, local: Names) -> Any:
    """The innermost range comes first. Its variable needs no `Symbol`."""
    body, limits = call.parts[1:2], call.parts[2:]
    if not limits or any(part.kind == "keyword" for part in call.parts):
        raise NnalgError(_USAGE)
    names, ranges = dict(local), []
    for limit in reversed(limits):
        if limit.kind == "list" and limit.parts and limit.parts[0].kind == "name":
            name = limit.parts[0].word
            names[name] = _variable(runner, name, local)
        given = runner.run(limit, names)
        if not (isinstance(given, Items) and len(given) == 3 and isinstance(given[0], sp.Symbol)):
            raise NnalgError(_USAGE)
        if any(given[0].name == name for name, _ in runner.scope.stand_ins):
            raise NnalgError(
                f"{given[0].name} is a variable of the check. Integrate over another name."
            )
        ranges.append((given[0], *(scalar(end, "An end of an Integral") for end in given[1:])))
    with runner.trace.apart() as entries:
        value = scalar(runner.run(body[0], names), "What is integrated")
    value = with_entries(value, entries)
    for variable, low, high in reversed(ranges):
        if not variable.is_Dummy:  # A check's variable with its name must not reach it later.
            own = sp.Dummy(variable.name, **variable.assumptions0)
            with runner.trace.apart() as entries:
                value = Substitution({variable.name: own}, runner.trace).of(value)
            variable, value = own, with_entries(value, entries)
        value = built(Formula, _INTEGRAL, variable, low, high, value)
    return value


def _variable(runner: RuleRunner, name: str, local: Names) -> sp.Symbol:
    """The symbol that has this name, so that formulas in it can be integrated; or a new one."""
    known = local[name] if name in local else runner.scope.bindings.get(name)
    is_own = name not in (runner.scope.variables or {})
    if isinstance(known, sp.Symbol) and is_own and not isinstance(known, sp.Dummy):
        return known
    return sp.Dummy(name, real=True)


def _written(variable: sp.Symbol, low: Any, high: Any, body: Any) -> sp.Expr:
    return node(sp.Integral, written(body), written_node(sp.Tuple, variable, low, high))


def _normal(variable: sp.Symbol, low: sp.Expr, high: sp.Expr, body: sp.Expr) -> sp.Expr:
    return sp.Integral(body, (variable, low, high))


_INTEGRAL = Operation(_written, _normal, may_fail=lambda *_: True, binds=True)
