"""Circuits that find structure in the weights, by identities that hold for all inputs.

Nothing here looks at a network's name: a hand-built or flattened copy is rewritten the same way.
"""

from collections.abc import Callable, Sequence
from functools import partial
from weakref import WeakKeyDictionary

import sympy as sp
from flint import fmpq

from nnalg.algebra.flow import Values
from nnalg.algebra.layers.activations import Activation
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.catalog.squares import phi_value
from nnalg.scalars.exact import ONE, ZERO, Exact
from nnalg.support.clock import Clock
from nnalg.verify.real.circuits.circuit import Circuit
from nnalg.verify.real.circuits.forms import Chord, Form, Input, MaxAtom, Relu

_HALF = fmpq(1, 2)


class NormalCircuit(Circuit):
    """Gives each relu one spelling, by relu(c u) = c relu(u) and relu(-u) = relu(u) - u.

    It also follows the recursion of Phi. With P_0 = relu(u) and T_j the j-th iterate of the tent
    map, P_j = P_(j-1) - T_j / 4^j. Taking each P_j as an atom makes every neuron of Phi linear in
    them, and its output the single atom P_k.
    """

    def __init__(self, inputs: Sequence[Input], clock: Clock) -> None:
        super().__init__(inputs, clock)
        self._bases: dict[Form, Form] = {}
        self._known: dict[tuple[Form, Exact], Callable[[], Form]] = {}
        self._followed: set[tuple[Form, int]] = set()

    def relu(self, value: Form) -> Form:
        if not value.terms:
            return super().relu(value)
        scale, base, knot = value.normalised()
        hinge = self.hinge(self._bases.setdefault(base, base), knot)
        return hinge * scale if scale > 0 else value - hinge * scale

    def hinge(self, base: Form, knot: Exact) -> Form:
        """relu(base - knot), for a normalised base."""
        if (known := self._known.get((base, knot))) is not None:
            return known()
        return self.atom(Relu, (base,), knot)

    def chord(self, value: Form, levels: int) -> Form:
        if not value.terms:
            return Form(constant=phi_value(value.constant, levels))
        return self.atom(Chord, (value,), levels)

    def activate(self, activation: Activation, values: Values) -> Sequence[Form]:
        if activation == "relu":
            self._notice_tents(values)
        return super().activate(activation, values)

    def shortcut(self, node: Network, values: Values) -> Sequence[Form] | None:
        levels = _levels_of_phi(node) if isinstance(node, Leaf) else None
        return None if levels is None else [self.chord(values[0], levels)]

    def _notice_tents(self, values: Values) -> None:
        """Start the recursion where a layer receives both T_1 and P_1 of some u."""
        tents = {value.normalised()[1] for value in values if len(value.terms) == 3}
        candidates = [u for tent in tents for u in _inputs_of_tent(tent)]
        if not candidates:
            return
        present = {value.normalised()[1:] for value in values if value.terms}
        for u in candidates:
            start = self.relu(u)
            tent = start * 2 - self.relu(u - _HALF) * 4 + self.relu(u - ONE) * 2
            first = start - tent * fmpq(1, 4)
            if first.terms and first.normalised()[1:] in present:
                self._follow(u, 1, start, first)

    def _follow(self, u: Form, level: int, previous: Form, current: Form) -> None:
        """Record the four neurons that take in P_level, which is `current`."""
        if (u, level) in self._followed:
            return
        self._followed.add((u, level))
        tent = (previous - current) * 4**level

        def fold() -> Form:
            following = self.chord(u, level + 1)
            self._follow(u, level + 1, current, following)
            return tent * _HALF - (current - following) * 4**level

        self._record(current, lambda: current)
        self._record(tent, lambda: tent)
        self._record(tent - ONE, Form)
        self._record(tent - _HALF, fold)

    def _record(self, value: Form, relu_of_value: Callable[[], Form]) -> None:
        scale, base, knot = value.normalised()
        self._known.setdefault((base, knot), partial(_as_hinge, value, scale, relu_of_value))


class MaximumCircuit(NormalCircuit):
    """Also knows that maxima of maxima do not depend on the order in which they are taken."""

    def __init__(self, inputs: Sequence[Input], clock: Clock) -> None:
        super().__init__(inputs, clock)
        self._maxima: dict[frozenset[object], Form] = {}

    def hinge(self, base: Form, knot: Exact) -> Form:
        plain = super().hinge(base, knot)
        if knot or len(base.terms) != 2 or set(base.terms.values()) != {ONE, -ONE}:
            return plain
        smaller = base.latest.form - base
        groups = (a.members if isinstance(a, MaxAtom) else {a} for a in base.terms)
        members = frozenset().union(*groups)
        if members not in self._maxima:
            self._maxima[members] = MaxAtom((smaller + plain,), members).form
        return self._maxima[members] - smaller


def _as_hinge(value: Form, scale: Exact, relu_of_value: Callable[[], Form]) -> Form:
    return (relu_of_value() if scale > 0 else value - relu_of_value()) * (ONE / scale)


def _inputs_of_tent(base: Form) -> list[Form]:
    """The two u, mirror images, for which `base` is a multiple of the tent of u."""
    hinges = [atom for atom in base.terms if isinstance(atom, Relu)]
    if len(hinges) != 3 or len({atom.arguments for atom in hinges}) != 1:
        return []
    left, middle, right = sorted(hinges, key=lambda atom: atom.knot)
    weight = base.terms[left]
    if (base.terms[middle], base.terms[right]) != (-2 * weight, weight):
        return []
    if left.knot + right.knot - 2 * middle.knot != ZERO:
        return []
    u = (left.arguments[0] - left.knot) * (ONE / (right.knot - left.knot))
    return [u, -u + ONE]


_LEVELS: WeakKeyDictionary[Leaf, int | None] = WeakKeyDictionary()


def _levels_of_phi(leaf: Leaf) -> int | None:
    """k, if the weights compute Phi(k). A leaf that is used many times is read only once."""
    levels = _LEVELS[leaf] if leaf in _LEVELS else _read_levels(leaf)
    return _LEVELS.setdefault(leaf, levels)


def _read_levels(leaf: Leaf) -> int | None:
    if leaf.input_dim != 1 or leaf.output_dim != 1 or leaf.kinds != {"relu"}:
        return None
    if leaf.depth < 3 or any(layer.rows != 4 for layer in leaf.maps[:-1]):
        return None
    u = Input((), sp.Dummy(real=True))
    circuit = NormalCircuit([u], Clock())
    values: Values = (u.form,)
    for layer, activation in zip(leaf.maps, leaf.between, strict=False):
        values = circuit.activate_layer(activation, tuple(circuit.affine(layer, values)))
        if any(len(value.terms) > 8 for value in values):
            return None
    (output,) = circuit.affine(leaf.maps[-1], values)
    return leaf.hidden if output == circuit.chord(u.form, leaf.hidden) else None
