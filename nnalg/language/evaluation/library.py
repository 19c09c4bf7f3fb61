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
from nnalg.algebra.families.case_conditions import needed_from
from nnalg.algebra.families.unknowns import NetworkSymbol
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.nodes import Compose, Scale, Stack
from nnalg.catalog.levels import M_phi, M_prd, M_sqr
from nnalg.catalog.maxima import valid_slope
from nnalg.language.evaluation import operations
from nnalg.language.evaluation.formulas import arithmetic, comparisons, simplification
from nnalg.language.evaluation.formulas.trace import Trace
from nnalg.language.evaluation.formulas.unsimplified import normal
from nnalg.language.evaluation.values import (
    Builtin,
    Items,
    Module,
    Outputs,
    describe,
    is_number_or_formula,
    library_function,
    scalar,
    whole_number,
)
from nnalg.passes.sizes.halvings import halvings
from nnalg.scalars.functions.function_table import FUNCTIONS
from nnalg.support.errors import NnalgError, brief, plural, suggestion

#: The constructions whose omitted q and eps a binding fills in.
_TAKE_ACCURACY = frozenset({"Sqr", "Prd", "Pwr", "Pnm", "Xpn", "Csn", "Sne", "E"})
#: These load when first called, so that a program without them starts quickly.
_LATE = {
    "approximate": "nnalg.compiler",
    "optimize": "nnalg.optimizer",
    "bounds": "nnalg.verify.measures.output_ranges",
    "certify": "nnalg.verify.certifying",
    "lipschitz": "nnalg.verify.measures.lipschitz_constant",
}
_ASSUMPTIONS = frozenset(assumptions(sp.S.One))
#: What printed sizes and arguments hold besides the functions of the table.
_IN_SIZES = (
    needed_from,
    M_phi,
    M_sqr,
    M_prd,
    halvings,
    valid_slope,
    parameters.omitted,
    parameters.provided,
)
_OTHER_SPELLINGS = {"And": "all", "Or": "any", "Eq": "Equality", "Ne": "Unequality"}


def call(
    function: Builtin,
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
    accuracy: Callable[[str], Any],
) -> Any:
    """Call a built-in function. `accuracy` gives what q or eps is bound to where the call is."""
    if function.name in _LATE:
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
    if is_named and all(map(is_number_or_formula, (*arguments, *keywords.values()))):
        return _remembered(function.run, *arguments, **keywords)
    return function.run(*arguments, **keywords)


_signature = lru_cache(maxsize=None)(inspect.signature)


@lru_cache(maxsize=256)
def _remembered(run: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """A loop that names the same network in every round builds it once."""
    return run(*arguments, **keywords)


def _on_first_use(name: str) -> Any:
    return getattr(import_module(_LATE[name]), name)


def _symbol(name: Any, /, **facts: Any) -> sp.Symbol:
    if not isinstance(name, str) or not name:
        raise NnalgError(f'Symbol takes a name in quotes, as in Symbol("n"), not {describe(name)}.')
    for key, value in facts.items():
        if key not in _ASSUMPTIONS:
            raise NnalgError(f"Symbol has no assumption {key}.{suggestion(key, _ASSUMPTIONS)}")
        if comparisons.truth(value) is None:
            raise NnalgError(f"Write {key}=True or {key}=False, not {describe(value)}.")
    try:
        symbol = sp.Symbol(name, **{key: comparisons.truth(value) for key, value in facts.items()})
    except ValueError:
        raise NnalgError(f"The assumptions on {brief(name)} contradict each other.") from None
    if symbol.is_infinite or not symbol.is_commutative:
        raise NnalgError(f"{symbol} must be finite and commutative, as a number is.")
    return symbol


def _array(name: Any, /) -> sp.IndexedBase:
    if not isinstance(name, str) or not name.isidentifier():
        raise NnalgError(f'IndexedBase takes a name in quotes, such as "X", not {describe(name)}.')
    return sp.IndexedBase(name)


def _scale(factor: Any, net: Any, of_input: Any = False) -> Scale:
    if not isinstance(of_input, bool):
        raise NnalgError(f"of_input of Scale is True or False, not {brief(of_input)}.")
    return Scale(factor, net, of_input)


def _whole(value: sp.Expr, least: sp.Expr) -> sp.Expr:
    return parameters.whole(normal(value), whole_number(least, "The least value of whole"))


def _piecewise(*pieces: Any) -> Any:
    """A `Piecewise` whose pairs are not written out in the call, and so have been evaluated."""
    if not pieces or not all(isinstance(piece, Items) and len(piece) == 2 for piece in pieces):
        raise NnalgError("Piecewise takes pairs, as in Piecewise((x, x > 0), (0, True)).")
    return Trace().first_case(
        (
            partial(comparisons.condition, test, "A piece's condition"),
            partial(scalar, value, "A piece"),
        )
        for value, test in pieces
    )


def _integral_by_another_name(*_: Any) -> None:
    raise NnalgError("Integral binds its variable, so it must be called by its own name.")


def _length(items: Any) -> sp.Integer:
    if not isinstance(items, Items):
        raise NnalgError(f"len takes a list, not {describe(items)}.")
    return sp.Integer(len(items))


def _extreme(kind: Any, values: Items) -> Any:
    name = kind.__name__.lower()
    if not values:
        raise NnalgError(f"{name} needs at least one value.")
    numbers = [scalar(value, f"Each value of {name}") for value in values]
    return arithmetic.applied(kind, *numbers) if len(numbers) > 1 else numbers[0]


def _of_table(head: Any, *arguments: Any) -> Any:
    if head is sp.log and len(arguments) == 2:
        return arithmetic.logarithm(*arguments)
    if head is sp.Heaviside and len(arguments) == 1:
        arguments = (*arguments, sp.S.Half)
    if len(arguments) not in head.nargs:
        takes = " or ".join(plural(int(count), "argument") for count in head.nargs)
        raise NnalgError(f"{head.__name__} takes {takes}, not {len(arguments)}.")
    return arithmetic.applied(head, *arguments)


def _in_size(head: Any, *arguments: Any) -> sp.Expr:
    return simplification.applied(head, *map(normal, arguments))


def _sigmoid(x: Any) -> Any:
    decay = arithmetic.applied(sp.exp, arithmetic.negative(x))
    return arithmetic.binary("/", sp.S.One, arithmetic.binary("+", sp.S.One, decay))


def _on_numbers(name: str, function: Callable[..., Any]) -> Builtin:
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
    networks |= {node.__name__: node for node in (Leaf, Compose, Stack, NetworkSymbol)}
    networks["Scale"] = _scale
    on_numbers: dict[str, Callable[..., Any]] = {
        **{name: partial(_of_table, row.head) for row in FUNCTIONS.values() for name in row.names},
        **{head.__name__: partial(_in_size, head) for head in _IN_SIZES},
        "sqrt": lambda x: arithmetic.binary("**", x, sp.S.Half),
        "log2": lambda x: arithmetic.logarithm(x, sp.Integer(2)),
        "log10": lambda x: arithmetic.logarithm(x, sp.Integer(10)),
        "relu": lambda x: arithmetic.applied(sp.Max, sp.S.Zero, x),
        "sigmoid": _sigmoid,
        "Rational": lambda p, q: arithmetic.binary("/", p, q),
        "whole": _whole,
    }
    on_many: dict[str, Callable[[Items], Any]] = {
        "sum": partial(operations.chained, "+"),
        "prod": partial(operations.chained, "*"),
        "stack": partial(operations.chained, "|"),
        "compose": partial(operations.chained, "@"),
        **{name: partial(_extreme, h) for h in (sp.Max, sp.Min) for name in FUNCTIONS[h].names},
        "all": partial(comparisons.joined, "and"),
        "any": partial(comparisons.joined, "or"),
    }
    functions = [
        *(library_function(name, function) for name, function in networks.items()),
        *(_on_numbers(name, function) for name, function in on_numbers.items()),
        *(_on_many(name, function) for name, function in on_many.items()),
        *(Builtin(name, partial(_on_first_use, name), takes_functions=True) for name in _LATE),
        Builtin("Symbol", _symbol),
        Builtin("IndexedBase", _array),
        Builtin("len", _length),
        Builtin("Integral", _integral_by_another_name),
        # These are how sympy spells a formula with cases.
        Builtin("Piecewise", _piecewise),
        Builtin("ExprCondPair", lambda value, condition: Items((value, condition))),
        Builtin("Not", comparisons.negated),
        *(
            Builtin(r.__name__, partial(comparisons.compare, s))
            for s, r in comparisons.RELATIONS.items()
        ),
    ]
    names: dict[str, Any] = {function.name: function for function in functions}
    names |= {other: names[name] for other, name in _OTHER_SPELLINGS.items()}
    names |= {"pi": sp.pi, "I": sp.I, "oo": sp.oo, "True": sp.true, "False": sp.false}
    return names | {"q": parameters.q, "eps": parameters.eps, "cvnn": Module("cvnn")}


NAMES: Mapping[str, Any] = _names()
