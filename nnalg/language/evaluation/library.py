"""The names that every program starts with."""

import inspect
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from importlib import import_module
from typing import Any

import sympy as sp
from sympy.core.assumptions import assumptions

from nnalg import catalog
from nnalg.algebra import parameters
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.nodes import Compose, Scale, Stack
from nnalg.catalog.levels import M_phi, M_prd, M_sqr
from nnalg.catalog.maxima import halvings, valid_slope
from nnalg.language.evaluation import arithmetic, logic, operations
from nnalg.language.evaluation.values import (
    Builtin,
    Items,
    Module,
    Outputs,
    describe,
    library_function,
    scalar,
    whole_number,
)
from nnalg.support.errors import NnalgError, brief, suggestion

#: The constructions whose omitted q and eps a binding fills in.
_TAKE_ACCURACY = frozenset({"Sqr", "Prd", "Pwr", "Pnm", "Xpn", "Csn", "Sne", "E"})
#: These load when first called, so that a program without them starts quickly.
_SYNTHESIS = ("approximate", "optimize")
_ASSUMPTIONS = frozenset(assumptions(sp.S.One))
_SYMPY_FUNCTIONS = (
    *(sp.exp, sp.log, sp.sin, sp.cos, sp.tan, sp.cot, sp.sec, sp.csc, sp.sinc),
    *(sp.asin, sp.acos, sp.atan, sp.acot, sp.atan2, sp.sinh, sp.cosh, sp.tanh, sp.coth, sp.sech),
    *(sp.csch, sp.asinh, sp.acosh, sp.atanh, sp.erf, sp.erfc, sp.erfi, sp.gamma, sp.factorial),
    *(sp.re, sp.im, sp.arg, sp.conjugate, sp.Heaviside, M_phi, M_sqr, M_prd, halvings),
    *(parameters.omitted, parameters.provided, valid_slope),
)
_OTHER_SPELLINGS = {
    **{"Abs": "abs", "Max": "max", "Min": "min", "ceiling": "ceil", "conj": "conjugate"},
    **{"And": "all", "Or": "any", "ln": "log"},
}


def call(
    function: Builtin,
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
    accuracy: Callable[[str], Any],
) -> Any:
    """Call a built-in function. `accuracy` gives what q or eps is bound to where the call is."""
    if function.name in _SYNTHESIS:
        function = library_function(function.name, function.run())
    is_named = NAMES.get(function.name) is function
    parameters_of = _signature if is_named else inspect.signature
    signature = parameters_of(function.run)
    try:
        given = signature.bind(*arguments, **keywords).arguments
    except TypeError as error:
        takes = ", ".join(signature.parameters) or "nothing"
        cause = str(error).removeprefix("got ").replace("missing a required", "a missing")
        raise NnalgError(f"{function.name} takes ({takes}), but the call has {cause}.") from None
    if function.name in _TAKE_ACCURACY:
        keywords = {name: accuracy(name) for name in ("q", "eps") if name not in given} | keywords
    elif function.name == "Phi" and not given:
        keywords = {"eps": accuracy("eps")}
    if is_named and all(isinstance(v, sp.Expr) for v in (*arguments, *keywords.values())):
        return _remembered(function.run, *arguments, **keywords)
    return function.run(*arguments, **keywords)


_signature = lru_cache(maxsize=None)(inspect.signature)


@lru_cache(maxsize=256)
def _remembered(run: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """A loop that names the same network in every round builds it once."""
    return run(*arguments, **keywords)


def _on_first_use(name: str) -> Any:
    return getattr(import_module("nnalg"), name)


def _symbol(name: Any, /, **facts: Any) -> sp.Symbol:
    if not isinstance(name, str) or not name:
        raise NnalgError(f'Symbol takes a name in quotes, as in Symbol("n"), not {describe(name)}.')
    for key, value in facts.items():
        if key not in _ASSUMPTIONS:
            raise NnalgError(f"Symbol has no assumption {key}.{suggestion(key, _ASSUMPTIONS)}")
        if value is not sp.true and value is not sp.false:
            raise NnalgError(f"Write {key}=True or {key}=False, not {describe(value)}.")
    try:
        symbol = sp.Symbol(name, **{key: bool(value) for key, value in facts.items()})
    except ValueError:
        raise NnalgError(f"The assumptions on {brief(name)} contradict each other.") from None
    if symbol.is_infinite or not symbol.is_commutative:
        raise NnalgError(f"{symbol} must be finite and commutative, as a number is.")
    return symbol


def _scale(factor: Any, net: Any, of_input: Any = False) -> Scale:
    if not isinstance(of_input, bool):
        raise NnalgError(f"of_input of Scale is True or False, not {brief(of_input)}.")
    return Scale(factor, net, of_input)


def _whole(value: sp.Expr, least: sp.Expr) -> sp.Expr:
    return parameters.whole(value, whole_number(least, "The least value of whole"))


def _piecewise(*pieces: Any) -> sp.Expr:
    if not pieces or not all(isinstance(piece, Items) and len(piece) == 2 for piece in pieces):
        raise NnalgError("Piecewise takes pairs, as in Piecewise((x, x > 0), (0, True)).")
    pairs = [
        (scalar(value, "A piece"), logic.condition(test, "A piece's condition"))
        for value, test in pieces
    ]
    return arithmetic.applied(sp.Piecewise, *pairs)


def _length(items: Any) -> sp.Integer:
    if not isinstance(items, Items):
        raise NnalgError(f"len takes a list, not {describe(items)}.")
    return sp.Integer(len(items))


def _extreme(kind: Any, values: Items) -> sp.Expr:
    name = kind.__name__.lower()
    if not values:
        raise NnalgError(f"{name} needs at least one value.")
    return arithmetic.extreme(kind, [scalar(value, f"Each value of {name}") for value in values])


def _on_numbers(name: str, function: Callable[..., sp.Expr]) -> Builtin:
    """A function of numbers. On a network's outputs it goes entry by entry."""

    def run(*arguments: Any, **keywords: Any) -> Any:
        if keywords:
            raise NnalgError(f"{name} takes its arguments without names.")
        if len(arguments) == 1 and isinstance(arguments[0], Outputs):
            return Outputs(map(run, arguments[0]))
        return function(*(scalar(value, f"An argument of {name}") for value in arguments))

    run.__wrapped__ = function  # type: ignore[attr-defined]  # It gives `run` its signature.
    return Builtin(name, run)


def _on_many(name: str, function: Callable[[Items], Any]) -> Builtin:
    """A function of one list, or of several values."""

    def run(*values: Any) -> Any:
        is_one_list = len(values) == 1 and isinstance(values[0], Items)
        return function(values[0] if is_one_list else Items(values))

    return Builtin(name, run)


def _names() -> dict[str, Any]:
    networks = {name: getattr(catalog, name) for name in catalog.__all__}
    networks |= {node.__name__: node for node in (Leaf, Compose, Stack)}
    networks["Scale"] = _scale
    on_numbers: dict[str, Callable[..., sp.Expr]] = {
        **{f.__name__: partial(arithmetic.applied, f) for f in _SYMPY_FUNCTIONS},
        "abs": arithmetic.absolute,
        "sign": arithmetic.sign_of,
        "floor": arithmetic.floor,
        "ceil": arithmetic.ceiling,
        "binomial": arithmetic.binomial,
        "sqrt": lambda x: arithmetic.power(x, sp.S.Half),
        "log2": lambda x: arithmetic.applied(sp.log, x, sp.Integer(2)),
        "log10": lambda x: arithmetic.applied(sp.log, x, sp.Integer(10)),
        "relu": lambda x: arithmetic.extreme(sp.Max, [sp.S.Zero, x]),
        "sigmoid": lambda x: arithmetic.arithmetic(
            "/", sp.S.One, 1 + arithmetic.applied(sp.exp, -x)
        ),
        "Rational": lambda p, q: arithmetic.arithmetic("/", p, q),
        "Mod": lambda p, q: arithmetic.applied(sp.Mod, p, q),
        "whole": _whole,
    }
    on_many: dict[str, Callable[[Items], Any]] = {
        "sum": partial(operations.chained, "+"),
        "prod": partial(operations.chained, "*"),
        "stack": partial(operations.chained, "|"),
        "compose": partial(operations.chained, "@"),
        "max": partial(_extreme, sp.Max),
        "min": partial(_extreme, sp.Min),
        "all": partial(logic.joined, "and"),
        "any": partial(logic.joined, "or"),
    }
    functions = [
        *(library_function(name, function) for name, function in networks.items()),
        *(_on_numbers(name, function) for name, function in on_numbers.items()),
        *(_on_many(name, function) for name, function in on_many.items()),
        *(Builtin(name, partial(_on_first_use, name)) for name in _SYNTHESIS),
        Builtin("Symbol", _symbol),
        Builtin("len", _length),
        # These are how sympy spells a formula with cases.
        Builtin("Piecewise", _piecewise),
        Builtin("ExprCondPair", lambda value, condition: Items((value, condition))),
        Builtin("Not", logic.negated),
        *(Builtin(r.__name__, partial(logic.compare, s)) for s, r in logic.RELATIONS.items()),
    ]
    names: dict[str, Any] = {function.name: function for function in functions}
    names |= {other: names[name] for other, name in _OTHER_SPELLINGS.items()}
    names |= {"Eq": names["Equality"], "Ne": names["Unequality"]}
    names |= {"pi": sp.pi, "I": sp.I, "oo": sp.oo, "True": sp.true, "False": sp.false}
    return names | {"q": parameters.q, "eps": parameters.eps, "cvnn": Module("cvnn")}


NAMES: Mapping[str, Any] = _names()
