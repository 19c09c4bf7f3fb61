"""Rewriting one hidden layer with fewer neurons, exactly."""

from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

from flint import fmpq

from nnalg.algebra.layers.activations import RELU, Activation, LayerActivation, neuron_groups
from nnalg.optimizer.units import ENTRY_WORK, PreActivation, SparseVector, add_into, dependencies
from nnalg.scalars.exact import ONE, ZERO, Exact
from nnalg.support.clock import spend


class _Connected(NamedTuple):
    """A unit, with the weights by which the next layer reads it."""

    unit: PreActivation
    readers: SparseVector


def reduce_relu_layer(
    inputs: int | None, units: list[PreActivation], following: list[PreActivation]
) -> list[PreActivation] | None:
    """The new layer, or None if it is not needed. `following` is changed to match.

    The layer is split into one kink for each hyperplane that is crossed, and a linear part, which
    needs as many neurons as its rank, or twice that where it has no bounds. With no number of
    `inputs`, the layer stays.
    """
    constants: SparseVector = {}
    kinks: dict[Hashable, _Connected] = {}
    lines: list[_Connected] = []
    for unit, readers in _connected(units, following):
        if not unit.weights:
            add_into(constants, readers, unit.bias if unit.bias > 0 else ZERO)
        elif unit.low is not None and unit.low >= 0:
            lines.append(_Connected(unit, readers))
        elif unit.high is None or unit.high > 0:
            kink = kinks.setdefault(_hyperplane(unit), _Connected(unit, {}))
            ratio = unit.direction()[0] / kink.unit.direction()[0]
            add_into(kink.readers, readers, abs(ratio))
            if ratio < 0:  # relu(-u) = relu(u) - u
                lines.append(_Connected(kink.unit, _scaled(readers, ratio)))
    kinks = {key: kink for key, kink in kinks.items() if kink.readers}

    def cost(line: _Connected) -> int:
        is_bounded = line.unit.low is not None or line.unit.high is not None
        return 1 if is_bounded or _hyperplane(line.unit) in kinks else 2

    lines = _with_independent_units(sorted(lines, key=cost), constants)
    lines = min(
        lines, _with_independent_readers(lines), key=lambda neurons: sum(map(cost, neurons))
    )
    width, outputs = sum(map(cost, lines)), len(following)
    if (
        not kinks
        and inputs is not None
        and inputs * outputs <= (inputs + 1 + outputs) * max(width, 1)
    ):
        _rewired([], constants, following)
        for unit, readers in lines:
            for row, weight in readers.items():
                add_into(following[row].weights, unit.weights, weight)
                following[row].bias += weight * unit.bias
        return None

    carriers: list[_Connected] = []
    for unit, readers in lines:
        if unit.low is None and unit.high is None:  # u = relu(u) - relu(-u)
            kink = kinks.setdefault(_hyperplane(unit), _Connected(unit, {}))
            ratio = unit.direction()[0] / kink.unit.direction()[0]
            add_into(kink.readers, readers, ratio)
            carriers.append(_Connected(kink.unit.times(-ONE), _scaled(readers, -ratio)))
            continue
        if unit.low is None:
            unit, readers = unit.times(-ONE), _scaled(readers, -ONE)
        lift = _lift(unit.low)
        carriers.append(_Connected(unit.plus(PreActivation({}, lift, lift, lift)), readers))
        add_into(constants, readers, -lift)
    return _rewired([*kinks.values(), *carriers], constants, following)


def reduce_other_layer(
    units: list[PreActivation], following: list[PreActivation]
) -> list[PreActivation]:
    """For any activation: the layer without unread neurons, and with equal ones merged."""
    distinct: dict[Hashable, _Connected] = {}
    for unit, readers in _connected(units, following):
        key = frozenset(unit.weights.items()), unit.bias
        add_into(distinct.setdefault(key, _Connected(unit, {})).readers, readers, ONE)
    return _rewired(list(distinct.values()), {}, following)


def reduce_mixed_layer(
    activation: LayerActivation, units: list[PreActivation], following: list[PreActivation]
) -> tuple[list[PreActivation], list[Activation]]:
    """The neurons of each activation are reduced on their own. It gives those left, and theirs."""
    neurons: list[_Connected] = []
    kinds: list[Activation] = []
    constants: SparseVector = {}
    for kind, positions in neuron_groups(activation, len(units)).items():
        own = [units[position] for position in positions]
        places = {position: place for place, position in enumerate(positions)}
        readers = [
            PreActivation({places[c]: w for c, w in reader.weights.items() if c in places}, ZERO)
            for reader in following
        ]
        reduce = partial(reduce_relu_layer, None) if kind == RELU else reduce_other_layer
        kept = _connected(reduce(own, readers) or [], readers)
        add_into(constants, {row: reader.bias for row, reader in enumerate(readers)}, ONE)
        neurons += kept
        kinds += [kind] * len(kept)
    return _rewired(neurons, constants, following), kinds


def _connected(units: list[PreActivation], following: list[PreActivation]) -> list[_Connected]:
    neurons = [_Connected(unit, {}) for unit in units]
    for row, reader in enumerate(following):
        spend(ENTRY_WORK * len(reader.weights))
        for column, weight in reader.weights.items():
            neurons[column].readers[row] = weight
    return [neuron for neuron in neurons if neuron.readers]


def _rewired(
    neurons: list[_Connected], constants: SparseVector, following: list[PreActivation]
) -> list[PreActivation]:
    neurons = [neuron for neuron in neurons if neuron.readers]
    for row, reader in enumerate(following):
        reader.weights, reader.bias = {}, reader.bias + constants.get(row, ZERO)
    for column, neuron in enumerate(neurons):
        for row, weight in neuron.readers.items():
            following[row].weights[column] = weight
    return [neuron.unit for neuron in neurons]


def _with_independent_units(lines: list[_Connected], constants: SparseVector) -> list[_Connected]:
    dependent = dependencies([line.unit.weights for line in lines])
    for position, factors in dependent.items():
        unit, readers = lines[position]
        rest = unit.bias
        for other, factor in factors.items():
            add_into(lines[other].readers, readers, factor)
            rest -= lines[other].unit.bias * factor
        add_into(constants, readers, rest)
    return [line for i, line in enumerate(lines) if i not in dependent and line.readers]


def _with_independent_readers(lines: list[_Connected]) -> list[_Connected]:
    dependent = dependencies([line.readers for line in lines])
    units = [line.unit for line in lines]
    for position, factors in dependent.items():
        for other, factor in factors.items():
            units[other] = units[other].plus(lines[position].unit.times(factor))
    merged = [
        _Connected(units[i], line.readers) for i, line in enumerate(lines) if i not in dependent
    ]
    return merged if all(line.unit.weights for line in merged) else lines


def _hyperplane(unit: PreActivation) -> Hashable:
    scale, direction = unit.direction()
    return direction, unit.bias / scale


def _scaled(vector: SparseVector, factor: Exact) -> SparseVector:
    return {index: entry * factor for index, entry in vector.items()}


def _lift(low: fmpq) -> Exact:
    """A power of two that raises a negative bound well above zero."""
    return fmpq(2) ** (low.p.bit_length() - low.q.bit_length() + 1) if low < 0 else ZERO
