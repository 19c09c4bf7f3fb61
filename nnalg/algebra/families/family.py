"""The decorator for a recursive family in Python."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import update_wrapper
from inspect import Parameter, signature
from typing import Any

import sympy as sp

from nnalg.algebra.families.python_branches import branches_on, symbols_held
from nnalg.algebra.families.repetition import ReservedIndex, reserving
from nnalg.algebra.families.traced_equation import Recursive
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import read_count
from nnalg.algebra.traversal import Rewriting, substituted
from nnalg.scalars.numbers import exact_number, is_scalar
from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief

_EXAMPLE = "as in @family({1: tent})"


def family(bases: Mapping[int, Any]) -> Callable[[Callable[..., Network]], "Family"]:
    """Make a function that recurs on its first parameter a family, which also takes symbols.

    `bases` has the base cases by their counts: networks, or functions of the other parameters.
    """
    if not isinstance(bases, Mapping):
        raise NnalgError(f"family takes its base cases, {_EXAMPLE}, not {brief(bases)}.")
    if not bases:
        raise NnalgError(f"This family lacks a base case. Give at least one, {_EXAMPLE}.")
    cases = {}
    for count, base in bases.items():
        if not isinstance(number := read_count(count, "The count of a base case", 0), int):
            raise NnalgError(f"The count of a base case must be a number, not {brief(count)}.")
        if not callable(base):
            raise NnalgError(
                f"The base case {number} must be a network, or a function of the other "
                f"parameters, not {brief(base)}."
            )
        cases[number] = base
    limits.require(max(cases) - min(cases) + 1, limits.BASE_CASES, "counts among the base cases")
    return lambda body: Family(body, cases)


class Family(Recursive):
    """On a number it gives the expression written out, and on a symbol a `Member`."""

    def __init__(self, body: Callable[..., Network], bases: Mapping[int, Any]) -> None:
        if isinstance(body, Network) or not callable(body):
            raise NnalgError(f"family decorates a function, not {brief(body)}.")
        update_wrapper(self, body)
        name = getattr(body, "__name__", "")
        self.name = name if name.isidentifier() else "f"
        self._body, self._bases, self._signature = body, bases, signature(body)
        parameters = list(self._signature.parameters.values())
        many = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
        if not parameters or any(parameter.kind in many for parameter in parameters):
            raise NnalgError(
                f"The family {self.name} needs its count as a first parameter, and no * or **."
            )
        self.variable, self.least, self.start = parameters[0].name, min(bases), max(bases) + 1
        self._by_name = [p.name for p in parameters[1:] if p.kind is Parameter.KEYWORD_ONLY]

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Network:
        """Numbers arrive in the body as sympy's, so that 1/n is exact there, as on a symbol."""
        try:
            given = self._signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise NnalgError(f"{self.name} takes {self._signature}: {error}.") from None
        given.apply_defaults()
        count, *others = given.arguments.values()
        role = f"An argument of {self.name}"
        return self.member(
            count, tuple(exact_number(a, role) if is_scalar(a) else a for a in others)
        )

    def __repr__(self) -> str:
        return f"<family {self.name}{self._signature}, from {self.variable} = {self.least}>"

    def __reduce__(self) -> str:
        return str(self._body.__qualname__)  # By name, as a function is.

    def written(self, count: sp.Expr, arguments: tuple[Any, ...]) -> Network:
        held = symbols_held(arguments)
        try:
            with reserving(held):
                return self._case(count, arguments, held)
        except ReservedIndex as clash:
            (index,) = clash.args
        # The same stand-in each time, so that the recursion finds the members that it has built.
        stand_ins = (
            sp.Dummy(index.name, hash((index, k)), **index.assumptions0) for k in itertools.count()
        )
        apart = next(symbol for symbol in stand_ins if symbol not in held)
        net = self.written(count, _renamed(arguments, Rewriting({index: apart})))
        return substituted(net, {apart: index})

    def _case(self, count: sp.Expr, arguments: tuple[Any, ...], held: set[sp.Symbol]) -> Network:
        split = len(arguments) - len(self._by_name)
        given, named = arguments[:split], dict(zip(self._by_name, arguments[split:], strict=True))
        base = self._bases.get(count.p) if count.is_Integer else None
        if isinstance(base, Network):
            return base
        if base is None:
            with self._on_symbols(f"The body of {self.name}", held | count.free_symbols):
                net = self._body(count, *given, **named)
        else:
            self._require_fitting(base, count, given, named)
            subject = f"The base case {count} of {self.name}"
            with self._on_symbols(subject, held), self._without_branches(subject, held):
                net = base(*given, **named)
        if not isinstance(net, Network):
            raise NnalgError(f"{self.name}({count}) must be a network, not {brief(net)}.")
        return net

    def _require_fitting(self, base: Any, count: sp.Expr, given: Any, named: Any) -> None:
        try:
            signature(base).bind(*given, **named)
        except TypeError as error:
            others = ", ".join(list(self._signature.parameters)[1:])
            raise NnalgError(
                f"The base case {count} of {self.name} must take the other parameters, "
                f"({others}): {error}."
            ) from None

    def traced(self, count: sp.Symbol, arguments: tuple[Any, ...]) -> Network:
        with self._without_branches(f"The body of {self.name}", symbols_held([count, arguments])):
            return self.written(count, arguments)

    @contextmanager
    def _on_symbols(self, subject: str, symbols: set[sp.Symbol]) -> Iterator[None]:
        """Explain the errors of code that was written for numbers."""
        try:
            yield
        except (TypeError, ValueError) as error:
            if not symbols:
                raise
            if "truth value" in str(error):
                raise NnalgError(self._branching(subject)) from error
            n = self.variable
            raise NnalgError(
                f"{subject} needs a number where it has a symbol ({error}). Use sympy's "
                f"functions, such as ceiling({n}/2), and Sum(f, (i, 1, {n})) for a loop."
            ) from error

    @contextmanager
    def _without_branches(self, subject: str, symbols: set[sp.Symbol]) -> Iterator[None]:
        if not symbols:
            yield
            return
        try:
            with branches_on(symbols) as found:
                yield
        except LookupError as error:
            raise NnalgError(self._branching(subject)) from error
        if found:
            raise NnalgError(f"{self._branching(subject)} {found[0]}")

    def _branching(self, subject: str) -> str:
        return (
            f"{subject} branches on {self.variable}, or on a parameter that is a symbol here, so "
            "it is not one equation for all their values. Make each special count a base case, "
            "or choose a weight with Piecewise."
        )


def _renamed(value: Any, rewriting: Rewriting) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_renamed(entry, rewriting) for entry in value)
    if isinstance(value, Network):
        return rewriting.network(value)
    return rewriting(value) if isinstance(value, sp.Expr) else value
