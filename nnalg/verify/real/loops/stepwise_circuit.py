"""Forms whose length does not grow with the number of steps.

Written in the neurons before it, the state of a loop gains terms and digits with every step. Here a
layer that gathers many atoms into few values makes each value an atom, from which the next step
starts. Such an atom equals its argument, so every form keeps its value.
"""

from collections.abc import Sequence

from nnalg.algebra.flow import Values
from nnalg.algebra.layers.activations import Activation
from nnalg.algebra.layers.affine import Affine
from nnalg.scalars.exact import ONE, Exact
from nnalg.scalars.functions.unary import SOFTPLUS
from nnalg.support.clock import Clock
from nnalg.verify.real.circuits.circuit import Circuit
from nnalg.verify.real.circuits.forms import Form, Input, Relu, State

_SPARE_ATOMS = 2


class StepwiseCircuit(Circuit):
    """Multiples of one value share their atom, so a tunnel relu(u) - relu(-u) is u again."""

    def __init__(self, inputs: Sequence[Input], clock: Clock) -> None:
        super().__init__(inputs, clock)
        #: For each normalised base, the scale and knot with which it was first met, and its atom.
        self._states: dict[Form, tuple[Exact, Exact, Form]] = {}
        self._neurons: dict[tuple[Form, Exact], tuple[Exact, Form]] = {}

    def affine(self, layer: Affine, values: Values) -> Sequence[Form]:
        forms = super().affine(layer, values)
        if len({atom for form in forms for atom in form.terms}) <= len(forms) + _SPARE_ATOMS:
            return forms
        return [self._state(form) if len(form.terms) > 1 else form for form in forms]

    def activate(self, activation: Activation, values: Values) -> Sequence[Form]:
        if activation == "softplus":
            return [self.smooth(SOFTPLUS, value) for value in values]
        return super().activate(activation, values)

    def relu(self, value: Form) -> Form:
        if not value.terms:
            return super().relu(value)
        scale, base, knot = value.normalised()
        first, neuron = self._neurons.setdefault((base, knot), (scale, Relu((value,)).form))
        if scale == first:
            return neuron
        ratio = scale * (ONE / first)
        return neuron * ratio if ratio > 0 else value - neuron * ratio

    def _state(self, value: Form) -> Form:
        scale, base, knot = value.normalised()
        first, first_knot, state = self._states.setdefault(
            base, (scale, knot, State((value,)).form)
        )
        return state * (scale * (ONE / first)) + scale * (first_knot - knot)
