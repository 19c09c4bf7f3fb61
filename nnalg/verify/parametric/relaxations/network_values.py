"""The values of networks whose parameters are symbols, as polynomials of a relaxation.

Establishes: each polynomial has the network's value. Layers are read exactly, and a construction is
either replaced by its definition or is one variable that obeys the lemmas proved of it.
"""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from enum import IntEnum
from itertools import permutations
from typing import Any, Protocol

import sympy as sp
from flint import fmpq

from nnalg.algebra.application import Application
from nnalg.algebra.construction import Construction
from nnalg.algebra.families.unknowns import NetworkSymbol
from nnalg.algebra.flow import Machine, Values
from nnalg.algebra.layers.activations import Activation
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import bare
from nnalg.algebra.traversal import UnknownName, nodes_of
from nnalg.catalog.basic import Tun
from nnalg.catalog.series import Pnm, Series
from nnalg.catalog.squares import Phi, Prd, Sqr
from nnalg.scalars import exact
from nnalg.scalars.arrays import OVER_RANGE
from nnalg.scalars.unevaluated import symbols_in
from nnalg.support.errors import LimitError, NnalgError, Undecided
from nnalg.verify.claims.logic import Assertion
from nnalg.verify.claims.obligations import Obligations
from nnalg.verify.parametric.parametric_problem import is_symbolic
from nnalg.verify.parametric.relaxations.relaxation import Translator
from nnalg.verify.parametric.relaxations.sign_conditions import Poly, every
from nnalg.verify.parametric.relaxations.theory import Theory

_LISTED_LEVELS = 6
_COMPARED_VECTORS = 6

COUNT = sp.Dummy("n", integer=True, positive=True)
Q, EPS, X, Y = (sp.Dummy(name, real=True) for name in ("q", "eps", "x", "y"))


class Abstraction(IntEnum):
    """How far Prd and Sqr are opened. A proof in a coarser one is quicker, if there is one."""

    CLOSED = 0  # They are unknown functions, and so is their number of levels, M.
    PLAIN_LEMMAS = 1  # They obey those of their lemmas that have no symbol q in an exponent.
    LEMMAS = 2  # They obey all their lemmas, and M is its formula.
    SQUARES = 3  # Prd is written in squares.
    LEVELS = 4  # Sqr is written in Phi as well, and a small Phi in its layers.


class Lemmas(Protocol):
    #: What has gone into proving them.
    work: float

    def about(self, kind: type[Construction], theory: Theory) -> Sequence[sp.Basic] | None:
        """What is proved of this construction, in Q, EPS, X and Y. None if the proof fails."""


class NetworkValues:
    """Each call of Phi, Sqr, Prd or a network that cannot be written out is one variable."""

    def __init__(
        self, abstraction: Abstraction, lemmas: Lemmas, opaque: Collection[Network]
    ) -> None:
        self.abstraction, self.lemmas, self.opaque = abstraction, lemmas, opaque
        self._vector_calls: list[tuple[Hashable, list[Poly], Callable[[Poly], Poly], Poly]] = []
        #: The constructions that a finer abstraction would treat differently.
        self.met: set[type[Construction]] = set()
        self.stated: set[Poly] = set()

    def __call__(self, translator: Translator, application: Application) -> Poly:
        net = application.net
        if net.is_complex or any(kind.is_complex for kind in net.kinds):
            raise Undecided(f"{net.outline()} is complex, and its parameters must be numbers.")
        index, nodes = translator.term(application.args[1]), nodes_of(net)
        if application.vector is not None:
            return self._on_vector(translator, net, application.vector, index)
        inputs = [translator.term(entry) for entry in application.inputs]
        if net in self.opaque or not all(
            isinstance(n.input_dim + n.output_dim, int) for n in nodes
        ):
            function, arguments = unknown_function(translator, net)
            return translator.theory.call((*function, len(inputs)), [*arguments, index, *inputs])
        has_tunnel = any(isinstance(node, Tun) for node in nodes)
        if has_tunnel and self.lemmas.about(Tun, translator.theory) is None:
            raise Undecided("The weights of Id do not give the identity.")
        value: Poly = SymbolicMachine(self, translator).run(net, inputs)[application.index]
        return value

    def _on_vector(
        self, translator: Translator, net: Network, vector: sp.Lambda, index: Poly
    ) -> Poly:
        """Two calls have the same value, unless an argument or some input differs."""
        theory, (position,) = translator.theory, vector.variables
        function, arguments = unknown_function(translator, net)
        arguments.append(index)

        def entry(place: Poly) -> Poly:
            return translator.where({position: place}, False).term(vector.expr)

        def agreements(value: Poly, earlier: list[Any]) -> Iterator[Assertion]:
            length = translator.term(sp.S(net.input_dim))
            for _, others, other_entry, other in earlier:
                place = theory.call("witness", [value, other], integer=True)
                differs = (place >= 0) & (place < length) & ~entry(place).equals(other_entry(place))
                same = every(a.equals(b) for a, b in zip(arguments, others, strict=True))
                yield same >> (differs | value.equals(other))

        def describe(value: Poly) -> Iterator[Assertion]:
            needs = Obligations(is_complex=False).of(vector.expr)
            if all(need.kind == "exists" or need.part.func in OVER_RANGE for need in needs):
                earlier = [call for call in self._vector_calls if call[0] == function]
                theory.late_facts.append(lambda: agreements(value, earlier[:_COMPARED_VECTORS]))
                self._vector_calls.append((function, arguments, entry, value))
            return iter(())

        inside = [translator.values[symbol] for symbol in sp.ordered(symbols_in(vector))]
        return theory.call((*function, vector), [*arguments, *inside], describe)


def unknown_function(translator: Translator, net: Network) -> tuple[tuple[Any, ...], list[Poly]]:
    """A name that the members of a family share, and the numbers that tell them apart."""
    name: Hashable = net
    arguments: Sequence[Any] = []
    symbols = set(net.free_symbols)
    if isinstance(net, NetworkSymbol):
        name, arguments = (net.symbol, net.shape), net.indices
        symbols = sp.Tuple(*filter(None, net.shape)).free_symbols
    elif isinstance(net, Series) and not isinstance(net, Pnm):
        name, arguments, symbols = type(net), net.arguments, set()
    elif (recursion := net.recursion()) and not isinstance(recursion.count, int):
        name = general = recursion.at(COUNT)
        arguments, symbols = [recursion.count], set(general.free_symbols) - {COUNT}
    values = [translator.term(sp.S(bare(argument))) for argument in arguments]
    values += [translator.values[s] for s in sp.ordered(symbols) if not isinstance(s, UnknownName)]
    return ("network", name, len(values)), values


class SymbolicMachine(Machine):
    def __init__(self, owner: NetworkValues, translator: Translator) -> None:
        self._owner, self._translator = owner, translator
        self._theory = translator.theory

    def affine(self, layer: Affine, values: Values) -> Sequence[Poly]:
        self._theory.clock.check()
        return [
            sum((self._weight(w) * values[column] for column, w in row), self._weight(offset))
            for row, offset in zip(layer.exact_rows, layer.exact_bias, strict=True)
        ]

    def _weight(self, weight: exact.Exact) -> Poly:
        if isinstance(weight, exact.Combination):
            return self._translator.term(exact.to_sympy(weight))
        return Poly.of(weight)

    def activate(self, activation: Activation, values: Values) -> Sequence[Poly]:
        formula = activation.formula(X)
        return [self._translator.where({X: value}).term(formula) for value in values]

    def shortcut(self, node: Network, values: Values) -> Sequence[Poly] | None:
        abstraction = self._owner.abstraction
        if isinstance(node, Phi):
            self._owner.met.add(Phi)
            is_small = isinstance(node.hidden, int) and node.hidden <= _LISTED_LEVELS
            return (
                None
                if is_small and abstraction == Abstraction.LEVELS
                else [self._phi(node, values[0])]
            )
        if isinstance(node, Sqr | Prd):
            self._owner.met.add(type(node))
            if abstraction < (Abstraction.LEVELS if isinstance(node, Sqr) else Abstraction.SQUARES):
                return [self._bounded(node, values)]
            self._theory.note(f"{node.name} is replaced by its definition.")
        if is_symbolic(node):
            return self._unknown(node, values)
        if isinstance(node, Construction) and node.free_symbols:
            try:
                node.unfolded()
            except LimitError:
                raise
            except NnalgError:
                return self._unknown(node, values)
        return None

    def _call(self, node: Construction, arguments: Sequence[Poly]) -> Poly:
        return self._theory.call(("network", type(node)), arguments)

    def _is_new(self, value: Poly) -> bool:
        is_new = value not in self._owner.stated
        self._owner.stated.add(value)
        return is_new

    def _unknown(self, node: Network, values: Values) -> list[Poly]:
        """A definition that needs numbers. All that is known is that it is a function."""
        function, arguments = unknown_function(self._translator, node)
        is_affine = isinstance(node, NetworkSymbol) and node.depth == 1

        def output(row: Poly) -> Poly:
            if not is_affine:
                return self._theory.call((*function, len(values)), [*arguments, row, *values])
            self._theory.note("A network of depth 1 is an affine map with unknown weights.")
            terms = (
                self._theory.call((*function, "weight"), [*arguments, row, Poly.of(column)]) * value
                for column, value in enumerate((*values, 1))
            )
            return sum(terms, Poly.of(0))

        return [output(Poly.of(row)) for row in range(node.output_dim)]

    def _bounded(self, node: Sqr | Prd, values: Values) -> Poly:
        pair = [self._translator.term(argument) for argument in node.arguments]
        value = self._call(node, [*pair, *values])
        if self._owner.abstraction > Abstraction.CLOSED and self._is_new(value):
            lemma = self._owner.lemmas.about(type(node), self._theory) or ()
            if self._owner.abstraction == Abstraction.PLAIN_LEMMAS and pair[0].constant is None:
                lemma = [part for part in lemma if all(p.exp != Q for p in part.atoms(sp.Pow))]
            translator = self._translator.where(
                dict(zip((Q, EPS, X, Y), [*pair, *values], strict=False))
            )
            in_domain = (pair[0] > 2) & (pair[1] > 0)
            self._theory.assume(in_domain >> every([translator.holds(part) for part in lemma]))
        return value

    def _phi(self, node: Phi, x: Poly) -> Poly:
        theory, k = self._theory, self._translator.term(sp.S(node.hidden))
        has_lemma = self._owner.lemmas.about(Phi, theory) is not None
        if has_lemma and (known := self._phi_polynomial(k, x)) is not None:
            return known
        value = self._call(node, [k, x])
        if has_lemma and self._is_new(value):
            gap = self._translator.exponentials.power(Poly.of(4), -k - 1)
            if value.variable:
                theory.alternatives[value.variable] = [x * x + gap, x]
            inside = (x >= 0) & (x <= 1)
            cases = [
                (x <= 0) >> value.equals(0),
                (x >= 1) >> value.equals(x),
                inside >> ((value >= x * x) & (value <= x * x + gap) & (value <= x)),
            ]
            theory.assume((k >= 1) >> every([*cases, *self._tent_facts()]))
        return value

    def _phi_polynomial(self, k: Poly, x: Poly) -> Poly | None:
        """Phi(k)(x) itself, if x is never positive or keeps its place between two grid points."""
        if (-x).is_nonnegative:
            return Poly.of(0)
        exponentials = self._translator.exponentials
        cells = exponentials.power(Poly.of(2), k)
        u = exponentials.fractional_part(cells * x)
        if u is None or not self._theory.knows((k >= 1) & (x >= 0) & (x <= 1)):
            return None
        return x * x + cells**-2 * (u * (1 - u))

    def _tent_facts(self) -> Iterator[Assertion]:
        """Phi(k)(x) = x^2 + g (1 - g) / 4^k, where one more level folds g by the tent map."""
        theory = self._theory
        calls = theory.calls["network", Phi].items()
        for ((k, x), value), ((later, y), other) in permutations(calls, 2):
            steps = (later - k).constant
            if x != y or steps is None or not 0 < steps <= _LISTED_LEVELS:
                continue
            start = g = theory.call("tent", [k, x], lambda v: [v <= 1], nonnegative=True)
            for _ in range(int(steps)):
                g = tent(theory, g)
            scale = self._translator.exponentials.power(Poly.of(4), -k)
            yield ((k >= 1) & (x >= 0) & (x <= 1)) >> (
                value.equals(x * x + scale * start * (1 - start))
                & other.equals(x * x + scale * fmpq(1, 4 ** int(steps)) * g * (1 - g))
            )


def tent(theory: Theory, value: Poly) -> Poly:
    return 1 - theory.absolute(2 * value - 1)
