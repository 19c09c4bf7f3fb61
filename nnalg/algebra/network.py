"""The base class of every network: its operators, and the questions it answers.

The nodes and passes build on this class, so its methods reach them through `late()`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, Self

import sympy as sp

from nnalg.algebra.certificates.certificate import Certificate, require_about
from nnalg.algebra.families.recursion import Recursion
from nnalg.algebra.late_imports import late
from nnalg.algebra.parameters import omitted, size_functions_in, with_domain
from nnalg.scalars.numbers import Scalar, Size
from nnalg.support.errors import NnalgError, brief, plural
from nnalg.support.threads import cached_property

if TYPE_CHECKING:
    from nnalg.algebra.layers.activations import Activation, Activations

Change = Callable[[sp.Expr], sp.Expr]


class _NoFormula(sp.SympifyError, NnalgError):
    """sympy's operators expect its own error, and then leave `c * net` to the network."""

    def __str__(self) -> str:
        return (
            f"{self.expr} is a network, not a formula. Apply it to symbols, as in net(x), or "
            "compare two networks with equivalent(a, b)."
        )


class Network(ABC):
    """An immutable expression for a neural network. Building one computes no weights.

    `a @ b` runs b and then a, `a | b` stacks, `a + b` adds, `c * a` scales the output, and
    `a & b` runs both on one input.
    """

    # These make NumPy and sympy leave `c * net` to the network.
    __array_ufunc__ = None
    _op_priority = 100.0

    input_dim: Size
    output_dim: Size
    depth: Size
    certificate: Certificate | None = None

    free_symbols: frozenset[sp.Symbol] = frozenset()
    #: The activations that occur, in any layer.
    kinds: frozenset[Activation] = frozenset()
    #: Whether real inputs can give complex outputs.
    is_complex = False
    #: Whether its weights are those of the ReLU tunnel that pads a stack.
    is_tunnel = False
    #: The (q, eps) pairs that the user wrote out.
    written_pairs: frozenset[tuple[sp.Expr, sp.Expr]] = frozenset()
    #: What it needs in order to exist: the size functions in its arguments and weights.
    size_functions: frozenset[sp.Expr] = frozenset()
    #: Whether some q or eps in it was omitted, and can still take a neighbour's value.
    has_omitted = False
    #: How many leaves and constructions run one after another.
    chain_length = 1
    #: How many operators are nested in it.
    height = 0
    #: Whether it may turn out to be a chain that an operator on its right then extends.
    may_splice = False
    #: The name under which it is shown. No comparison, weight or certificate depends on it.
    title: str | None = None
    #: Whether the title was given by `named`, so that `str` shows it too.
    prints_title = False
    #: Whether it or one of its subtrees has a title.
    has_titles = False
    _hash: int

    @property
    def parts(self) -> tuple[Network, ...]:
        """The networks directly below this node, as written."""
        return ()

    @property
    def subtrees(self) -> tuple[Network, ...]:
        """The parts, or the definition of a construction that has no closed forms."""
        return self.parts

    @property
    def label(self) -> Hashable:
        """What, besides its type and subtrees, tells this node from others."""
        return None

    @classmethod
    @abstractmethod
    def assemble(cls, label: Any, parts: Sequence[Network]) -> Network:
        """The node with this label and these subtrees."""

    def changed_label(self, change: Change) -> Hashable:
        """The label with `change` applied to each sympy expression in it."""
        return self.label

    def as_written(self, only_printed: bool = False) -> tuple[Any, tuple[Network, ...]]:
        """A label and subtrees from which `assemble` builds it again with all its titles."""
        return self.label, self.subtrees

    def rewritten(self, rewriting: Any, label: Any, parts: Sequence[Network]) -> Network:
        """The node after a `Rewriting`, from its label as written and its rewritten subtrees."""
        return self.assemble(self.changed_label(rewriting), parts)

    def recursion(self) -> Recursion[Network] | None:
        """The base cases and the equation, if it is the member of a recursive sequence."""
        return None

    def _set(self, **fields: Any) -> None:
        self.__dict__.update(fields)

    def _note_scalars(self, *scalars: sp.Expr) -> None:
        """Add the symbols, size functions and omitted arguments of these expressions."""
        if written := [scalar for scalar in scalars if scalar.free_symbols]:
            every = sp.Tuple(*written)
            self._set(
                free_symbols=self.free_symbols | every.free_symbols,
                size_functions=self.size_functions | size_functions_in(every),
                has_omitted=self.has_omitted or every.has(omitted),
            )

    def _note_subtrees(self, subtrees: Sequence[Network]) -> None:
        """Take over what holds of a network because it holds of one inside it."""
        self._set(
            is_complex=any(net.is_complex for net in subtrees),
            has_omitted=any(net.has_omitted for net in subtrees),
            has_titles=any(net.has_titles for net in subtrees),
            **{
                name: union([getattr(net, name) for net in subtrees])
                for name in ("free_symbols", "kinds", "written_pairs", "size_functions")
            },
        )

    def _carry_domain(self) -> None:
        """Make the depth and dimensions carry the whole network's conditions of existence."""
        if self.size_functions:
            for name in ("depth", "input_dim", "output_dim"):
                self._set(**{name: with_domain(getattr(self, name), self.size_functions)})

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A network is immutable: build a new one instead of setting {name}.")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"A network is immutable, so {name} cannot be deleted.")

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Network) or type(self) is not type(other):
            return False
        if self is other or not self.subtrees:
            return self is other or self.label == other.label
        return late().traversal.same_tree(self, other)

    def __reduce__(self) -> tuple[Any, ...]:
        return late().traversal.unflattened, (late().traversal.flattened(self), self.certificate)

    def with_certificate(self, certificate: Certificate | None) -> Self:
        """An equal network that carries this certificate, which must have been found for it."""
        if certificate is not None:
            require_about(certificate, self)
        return self._twin(certificate=certificate)

    def named(self, name: str) -> Self:
        """The same network, shown as one box with this name."""
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise NnalgError(f"A network's name is one line of text, not {brief(name)}.")
        if '"' in name and "'" in name:
            raise NnalgError(f"A network's name may hold only one kind of quotes: {brief(name)}.")
        return self.titled(name, prints=True)

    def titled(self, title: str | None, prints: bool = False) -> Self:
        """The same network with a name for pictures, which `str` shows only if it `prints`."""
        return self._twin(title=title, prints_title=prints, has_titles=True)

    def _twin(self, **fields: Any) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__, **fields)
        return twin

    # Operators

    def __matmul__(self, other: Network) -> Network:
        return late().operators.join("@", self, other)

    def __or__(self, other: Network) -> Network:
        return late().operators.join("|", self, other)

    def __and__(self, other: Network) -> Network:
        return late().operators.fan_out(self, other)

    def __rmatmul__(self, other: Any) -> Network:
        return late().operators.join("@", other, self)

    def __ror__(self, other: Any) -> Network:
        return late().operators.join("|", other, self)

    def __rand__(self, other: Any) -> Network:
        return late().operators.fan_out(other, self)

    def __add__(self, other: Any) -> Network:
        if isinstance(other, Network):
            return late().operators.join("+", self, other)
        return late().operators.shift(self, other)

    def __radd__(self, other: Any) -> Network:
        return self + other

    def __sub__(self, other: Any) -> Network:
        if isinstance(other, Network):
            return self + -other
        return late().operators.shift(self, other, sign=-1)

    def __rsub__(self, other: Any) -> Network:
        return -self + other

    def __mul__(self, factor: Scalar) -> Network:
        return late().operators.multiply(self, factor)

    __rmul__ = __mul__

    def __truediv__(self, divisor: Scalar) -> Network:
        return late().operators.divide(self, divisor)

    def __rtruediv__(self, other: Any) -> Network:
        raise NnalgError("Nothing can be divided by a network. Try approximate(1/x, ...) @ net.")

    def __pow__(self, exponent: Any) -> Network:
        raise NnalgError("A power of a network is only approximate. Try Pwr(n, q, eps) @ net.")

    def __neg__(self) -> Network:
        return self * -1

    def __pos__(self) -> Network:
        return self

    def scale_input(self, factor: Scalar) -> Network:
        """The paper's right multiplication: x -> self(factor * x)."""
        return late().operators.Scale(factor, self, of_input=True)

    def output(self, index: int) -> Network:
        """The network for one output, counted from 0."""
        return late().operators.select(self, index)

    def iterate(self, count: Scalar) -> Network:
        """`net @ net @ ...`, `count` times. The count may be a symbol, or huge."""
        return late().repetition.iterated(self, count)

    def subs(self, /, *given: Any, **values: Any) -> Network:
        """Fill in symbols by name: `net.subs(n=3, F=Id())`, `.subs({n: 3})` or `.subs(n, 3)`."""
        try:
            mapping = dict([given]) if len(given) == 2 else dict(*given)
        except (TypeError, ValueError):
            raise NnalgError(f"Write .subs(n=3), not .subs with {brief(given)}.") from None
        by_name = {getattr(key, "name", str(key)): value for key, value in mapping.items()}
        return late().traversal.filled_in(self, by_name | values)

    def expand(self) -> Network:
        """The expression with each named construction replaced by one level of its definition."""
        return late().traversal.expanded(self)

    def expanded(self) -> Network:
        """What `expand` puts in the place of a node with no parts."""
        return self.unfolded()

    def unfolded(self) -> Network:
        """A construction's definition; any other node as it is."""
        return self

    def require_numbers(self, purpose: str, advice: str = "") -> None:
        """Refuse a network that still has symbols, naming them."""
        if self.free_symbols:
            names = sorted({symbol.name for symbol in self.free_symbols})
            raise NnalgError(
                f"{purpose} needs a value for {', '.join(names)}. Write it out, or fill it in with "
                f".subs({', '.join(f'{name}=...' for name in names)}).{advice}"
            )

    def require_ranges(self, ranges: Sequence[object]) -> None:
        """Refuse ranges that are not one for each input."""
        if len(ranges) != self.input_dim:
            raise NnalgError(
                f"Dimensions {self.input_dim} and {len(ranges)} do not match: {self.outline()} "
                f"takes {plural(self.input_dim, 'input')}. Give one range for each, in order."
            )

    # Sizes

    @property
    def hidden(self) -> Size:
        """The number of hidden layers."""
        return self.depth - 1

    @cached_property
    def params(self) -> Size:
        """The number of weights and biases, zeros included."""
        return late().sizes.params(self)

    @cached_property
    def neurons(self) -> Size:
        """The number of hidden neurons."""
        return late().sizes.neurons(self)

    @cached_property
    def layers(self) -> tuple[Size, ...]:
        """The widths, from the input to the output."""
        return tuple(late().sizes.layers(self))

    def width(self, index: Size) -> Size:
        """The width of layer `index`: the input is layer 0, and past the output it is 0."""
        return late().sizes.width(self, index)

    @cached_property
    def nonzeros(self) -> int:
        """The number of weights and biases that are not zero."""
        return late().lowering.nonzeros(self)

    @cached_property
    def bias_bits(self) -> int:
        """The most bits in the whole part of a bias."""
        return late().lowering.bias_bits(self)

    @property
    def activations(self) -> Activations:
        """The activation of each hidden layer. A built-in one equals its name.

        A layer with several has a tuple, with an entry for each neuron.
        """
        return late().layering.activation_list(self)

    # Values and weights

    def __call__(self, *inputs: Any, activation: Any = None) -> Any:
        """Float64 values. On sympy symbols or numbers, an exact expression for use in claims."""
        return late().evaluation.call(self, inputs, activation)

    def exact(self, *inputs: Any) -> Any:
        """The value with no rounding: a sympy number, or a tuple of them for several outputs."""
        return late().evaluation.call_exactly(self, inputs)

    def lower(self, sparse: bool = False, exact: bool = False) -> tuple[tuple[Any, Any], ...]:
        """The (W, b) of each layer: NumPy arrays, SciPy CSR if `sparse`, sympy if `exact`."""
        return late().weight_arrays.lower(self, sparse, exact)

    @cached_property
    def _float_program(self) -> Any:
        return late().float_program.FloatProgram(self)

    def __str__(self) -> str:
        return late().printing.network_source(self)

    def outline(self, length: int = 50, every_name: bool = False) -> str:
        """The expression in one short line, for messages and labels."""
        return late().printing.outline(self, length, every_name)

    def _sympy_(self) -> sp.Basic:
        raise _NoFormula(self.outline())

    def _latex(self, printer: Any) -> str:
        return late().latex.network_latex(self, every_name=True)

    def _repr_latex_(self) -> str:
        return late().latex.network_display(self)

    def __repr__(self) -> str:
        sizes = f"{self.input_dim} -> {self.output_dim}, depth {self.depth}"
        if any(kind.reads_long_biases for kind in self.kinds) and not self.free_symbols:
            sizes += f", {self.neurons} neurons with biases of {self.bias_bits:,} bits"
        return f"<{self.outline(100)}: {sizes}>"


def require_network(net: Any, function: str) -> None:
    if not isinstance(net, Network):
        raise NnalgError(f"{function} takes a network, not {brief(net)}.")


def union(sets: list[frozenset[Any]]) -> frozenset[Any]:
    """The union. It reuses the largest set where it can, as long chains would else copy it."""
    largest = max(sets, key=len)
    return largest if all(s is largest or s <= largest for s in sets) else largest.union(*sets)
