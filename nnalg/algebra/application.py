"""A network applied to sympy symbols, as it stands in a claim."""

from collections.abc import Callable, Sequence
from typing import Any

import sympy as sp
from sympy.core import evalf, sorting
from sympy.core.sympify import converter
from sympy.functions.elementary.piecewise import ExprCondPair

from nnalg.algebra.late_imports import late
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import NoSuchConstruction, bare, eps, q
from nnalg.algebra.sympy_cache import note_held
from nnalg.algebra.traversal import substituted, with_pair
from nnalg.scalars.arrays import (
    SymbolicVector,
    entries,
    entry_of,
    length_of,
    vector_text,
    vectors_in,
)
from nnalg.scalars.numbers import Size, exact_number, plain
from nnalg.scalars.unevaluated import (
    folded,
    formula_text,
    node,
    simplified,
    substitute,
    subterms,
    symbols_in,
)
from nnalg.support import limits
from nnalg.support.errors import NnalgError
from nnalg.support.threads import cached_property


class Held(sp.Atom):
    """A network as a leaf of a sympy expression."""

    __slots__ = ("net",)
    net: Network

    def __new__(cls, net: Network) -> "Held":
        held: Held = super().__new__(cls)
        held.net = with_pair(net, (q, eps))  # Once applied, it has no neighbours.
        note_held(held.net)
        return held

    def __getnewargs__(self) -> tuple[Network]:
        return (self.net,)

    def _hashable_content(self) -> tuple[Any, ...]:
        return (_Ordered(self.net),)

    def _sympystr(self, printer: Any) -> str:
        text = self.net.outline(80)
        return f"({text})" if self.net.parts and not self.net.prints_title else text


class _Ordered:
    """sympy sorts the terms of a sum, so what they hold needs an order."""

    def __init__(self, net: Network) -> None:
        self.net = net

    def __hash__(self) -> int:
        return hash(self.net)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Ordered) and self.net == other.net

    def __lt__(self, other: "_Ordered") -> bool:
        return hash(self) < hash(other)

    def __gt__(self, other: "_Ordered") -> bool:
        return hash(self) > hash(other)


class _HashedOnce(tuple[Any, ...]):
    """A key that holds the keys of earlier steps. A plain tuple would hash them as a tree."""

    @cached_property
    def _hash(self) -> int:
        return super().__hash__()

    def __hash__(self) -> int:
        return self._hash


def held_with_symbols(held: Held, values: Sequence[sp.Expr] | None) -> tuple[Held, sp.Tuple]:
    """The network with its symbols listed beside it, where sympy's `subs` can reach them.

    `values` is such a list after a substitution, which is then carried into the network.
    """
    net = held.net
    if values is not None and list(values) != list(sp.ordered(net.free_symbols)):
        net = substituted(net, dict(zip(sp.ordered(net.free_symbols), values, strict=True)))
    return Held(net), sp.Tuple(*sp.ordered(net.free_symbols))


class Application(sp.Expr):
    """Output `index` of `net` at `inputs`. It becomes its exact value once it has no symbols.

    While the number of inputs is a symbol, they are one `Lambda` of their position. While the
    number of outputs is one, so may the index be.
    """

    is_commutative = True
    is_finite = True

    def __new__(cls, held: Held, index: Any, inputs: Any, symbols: Any = None) -> Any:
        held, symbols = held_with_symbols(held, symbols)
        index, count = sp.S(index), held.net.output_dim
        if not isinstance(inputs, sp.Lambda):
            inputs = sp.Tuple(*inputs)
        elif isinstance(held.net.input_dim, int):
            limits.require(held.net.input_dim, limits.WIDTH, "inputs")
            places = ({inputs.variables[0]: sp.S(k)} for k in range(held.net.input_dim))
            inputs = sp.Tuple(*(simplified(substitute(inputs.expr, k)) for k in places))
        if index.is_number and not (
            index.is_Integer and index >= 0 and (not isinstance(count, int) or index < count)
        ):
            raise NoSuchConstruction(f"{held.net.outline()} has no output {index}.")
        if isinstance(count, int) and not index.is_Integer:
            cases = ((cls(held, k, inputs), node(sp.Eq, index, k)) for k in range(count))
            return node(sp.Piecewise, *(node(ExprCondPair, *case) for case in cases))
        if not symbols and not symbols_in(inputs):
            value = held.net.exact(*inputs)
            return value if held.net.output_dim == 1 else value[int(index)]
        return super().__new__(cls, held, index, inputs, symbols)

    @property
    def net(self) -> Network:
        net: Network = self.args[0].net
        return net

    @property
    def index(self) -> Size:
        return plain(self.args[1])

    @property
    def vector(self) -> sp.Lambda | None:
        """The inputs, if their number is a symbol."""
        return self.args[2] if isinstance(self.args[2], sp.Lambda) else None

    @property
    def inputs(self) -> tuple[sp.Expr, ...]:
        """Of a `vector`, only the entry at its bound index."""
        return tuple(self.args[2]) if self.vector is None else (self.vector.expr,)

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        """Kept, since sympy asks at each comparison, and would walk a rollout's steps as a tree."""
        return set(self._free_symbols)

    @cached_property
    def _free_symbols(self) -> frozenset[sp.Symbol]:
        return frozenset().union(*(argument.free_symbols for argument in self.args))

    def sort_key(self, order: Any = None) -> tuple[Any, ...]:
        return self._sort_key if order is None else super().sort_key(order)

    @cached_property
    def _sort_key(self) -> "_HashedOnce":
        return _HashedOnce(super().sort_key())

    def doit(self, **hints: Any) -> sp.Expr:
        if self.vector is not None or not isinstance(self.net.output_dim, int):
            return self
        inputs = [entry.doit(**hints) for entry in self.inputs]
        return late().sympy_form.formulas(self.net, inputs)[self.index]

    def _eval_Eq(self, other: sp.Basic) -> None:
        if isinstance(other, sp.Tuple | sp.MatrixBase | sp.NDimArray):
            raise NnalgError(
                f"The shapes do not match: one output is compared with {formula_text(other)}. "
                "Compare it with a number or a formula."
            )

    def _eval_Abs(self) -> sp.Expr:
        """There is nothing to simplify, and sympy's attempt would walk a rollout as a tree."""
        return sp.Abs(self, evaluate=False)

    def _eval_is_extended_real(self) -> bool | None:
        has_real_activation = any(not kind.is_complex for kind in self.net.kinds)
        takes_reals = has_real_activation or all(entry.is_extended_real for entry in self.inputs)
        return True if takes_reals and not self.net.is_complex else None

    def _sympystr(self, printer: Any) -> str:
        call = self.call_text(printer)
        return call if self.net.output_dim == 1 else f"{call}[{self.index}]"

    def _latex(self, printer: Any) -> str:
        index = "" if self.net.output_dim == 1 else f"_{{{printer._print(self.args[1])}}}"
        return self.call_text(printer) + index

    def call_text(self, printer: Any) -> str:
        """All the outputs, for sympy's printer of text or of LaTeX."""
        is_latex = printer.printmethod == "_latex"
        if self.vector is None:
            inputs = ", ".join(map(printer._print, self.inputs))
        else:
            inputs = vector_text(self.vector, printer)
        if is_latex:
            name = late().latex.network_latex(self.net, bracketed=True)
            return rf"{name}\!\left({inputs}\right)"
        return f"{printer._print(self.args[0])}({inputs})"


def applications_in(*formulas: sp.Basic) -> list[Application]:
    """Each call of a network, after those in its inputs."""
    return [part for part in subterms(*formulas) if isinstance(part, Application)]


def _refusing_networks(evaluate: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(expression: sp.Expr, *options: Any) -> Any:
        if applications_in(expression):
            raise NotImplementedError  # This tells sympy that there is no numerical value.
        return evaluate(expression, *options)

    return guarded


# sympy settles a comparison of constants by their digits. For these three it gets the digits from
# samples, which can miss a network's features. Formulas without networks are left as they are.
evalf._create_evalf_table()
for _kind in (sp.Integral, sp.Sum, sp.Product):
    evalf.evalf_table[_kind] = _refusing_networks(evalf.evalf_table[_kind])


def _node_count(root: sp.Basic) -> float:
    return folded(root, lambda part, counts: 0.5 if part.is_Float else 1 + sum(counts))


# `&` and `|` sort by this count. sympy's own gives the same number, but walks a rollout as a tree.
sorting._node_count = _node_count


class OutputTuple(tuple[sp.Expr, ...]):
    """Several outputs, as a tuple that sympy does not call unequal to anything of another shape."""

    def __lt__(self, other: Any) -> bool:
        # Python would compare the first entries only.
        raise NnalgError("Several outputs have no order. Compare each one, as in net(x)[0] <= 1.")

    __le__ = __gt__ = __ge__ = __lt__


class _ShapedTuple(sp.Tuple):
    def _eval_Eq(self, other: sp.Basic) -> None:
        if not isinstance(other, sp.Tuple) or len(other) != len(self):
            raise NnalgError(
                f"The shapes do not match: {len(self)} outputs are compared with "
                f"{formula_text(other)}. Compare them with a tuple of {len(self)} entries."
            )


converter[OutputTuple] = lambda outputs: _ShapedTuple(*outputs)


def apply_to_symbols(net: Network, inputs: Sequence[Any]) -> Any:
    arguments: Any = [exact_number(entry, "An input") for entry in inputs]
    count = len(inputs)
    if any(map(vectors_in, arguments)):
        if count > 1:
            raise NnalgError("Give a network either one array, or each of its inputs on its own.")
        (vector,) = arguments
        arguments = entries(lambda index: entry_of(vector, index))
        count = length_of(vector, bare) or net.input_dim
    elif not isinstance(net.input_dim, int):
        net.require_numbers(
            f"Applying a network of {net.input_dim} inputs to a list",
            ' Or apply it to an array, such as IndexedBase("X").',
        )
    if bare(count - net.input_dim) != 0:
        raise NnalgError(
            f"Dimensions {net.input_dim} and {count} do not match: {net.outline()} takes "
            f"{net.input_dim} inputs, and was given {count}."
        )
    if not isinstance(net.output_dim, int):
        each = entries(lambda index: Application(Held(net), index, arguments))
        return SymbolicVector(each, net.output_dim)
    outputs = OutputTuple(
        Application(Held(net), index, arguments) for index in range(net.output_dim)
    )
    return outputs[0] if net.output_dim == 1 else outputs
