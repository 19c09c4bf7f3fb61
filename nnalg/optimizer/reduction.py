"""Rewriting one hidden layer with fewer neurons, exactly."""

from collections.abc import Hashable
from typing import NamedTuple

from flint import fmpq

from nnalg.optimizer.units import Unit, Vector, add_into, dependencies
from nnalg.scalars.exact import ONE, ZERO, Exact


class Wire(NamedTuple):
    """A unit, with the weights by which the next layer reads it."""

    unit: Unit
    readers: Vector


def reduce_relu_layer(inputs: int, units: list[Unit], following: list[Unit]) -> list[Unit] | None:
    """The new layer, or None if it is not needed. `following` is changed to match.

    The layer is split into one kink for each hyperplane that is crossed, and a linear part, which
    needs as many neurons as its rank, or twice that where it has no bounds.
    """
    constants: Vector = {}
    kinks: dict[Hashable, Wire] = {}
    lines: list[Wire] = []
    for unit, readers in _wires(units, following):
        if not unit.weights:
            add_into(constants, readers, unit.bias if unit.bias > 0 else ZERO)
        elif unit.low is not None and unit.low >= 0:
            lines.append(Wire(unit, readers))
        elif unit.high is None or unit.high > 0:
            kink = kinks.setdefault(_hyperplane(unit), Wire(unit, {}))
            ratio = unit.direction()[0] / kink.unit.direction()[0]
            add_into(kink.readers, readers, abs(ratio))
            if ratio < 0:  # relu(-u) = relu(u) - u
                lines.append(Wire(kink.unit, _scaled(readers, ratio)))
    kinks = {key: kink for key, kink in kinks.items() if kink.readers}

    def cost(line: Wire) -> int:
        is_bounded = line.unit.low is not None or line.unit.high is not None
        return 1 if is_bounded or _hyperplane(line.unit) in kinks else 2

    lines = _with_independent_units(sorted(lines, key=cost), constants)
    lines = min(lines, _with_independent_readers(lines), key=lambda wires: sum(map(cost, wires)))
    width, outputs = sum(map(cost, lines)), len(following)
    if not kinks and inputs * outputs <= (inputs + 1 + outputs) * max(width, 1):
        _rewired([], constants, following)
        for unit, readers in lines:
            for row, weight in readers.items():
                add_into(following[row].weights, unit.weights, weight)
                following[row].bias += weight * unit.bias
        return None

    carriers: list[Wire] = []
    for unit, readers in lines:
        if unit.low is None and unit.high is None:  # u = relu(u) - relu(-u)
            kink = kinks.setdefault(_hyperplane(unit), Wire(unit, {}))
            ratio = unit.direction()[0] / kink.unit.direction()[0]
            add_into(kink.readers, readers, ratio)
            carriers.append(Wire(kink.unit.times(-ONE), _scaled(readers, -ratio)))
            continue
        if unit.low is None:
            unit, readers = unit.times(-ONE), _scaled(readers, -ONE)
        lift = _lift(unit.low)
        carriers.append(Wire(unit.plus(Unit({}, lift, lift, lift)), readers))
        add_into(constants, readers, -lift)
    return _rewired([*kinks.values(), *carriers], constants, following)


def reduce_other_layer(units: list[Unit], following: list[Unit]) -> list[Unit]:
    """For any activation: the layer without unread neurons, and with equal ones merged."""
    distinct: dict[Hashable, Wire] = {}
    for unit, readers in _wires(units, following):
        key = frozenset(unit.weights.items()), unit.bias
        add_into(distinct.setdefault(key, Wire(unit, {})).readers, readers, ONE)
    return _rewired(list(distinct.values()), {}, following)


def _wires(units: list[Unit], following: list[Unit]) -> list[Wire]:
    wires = [Wire(unit, {}) for unit in units]
    for row, reader in enumerate(following):
        for column, weight in reader.weights.items():
            wires[column].readers[row] = weight
    return [wire for wire in wires if wire.readers]


def _rewired(wires: list[Wire], constants: Vector, following: list[Unit]) -> list[Unit]:
    wires = [wire for wire in wires if wire.readers]
    for row, reader in enumerate(following):
        reader.weights, reader.bias = {}, reader.bias + constants.get(row, ZERO)
    for column, wire in enumerate(wires):
        for row, weight in wire.readers.items():
            following[row].weights[column] = weight
    return [wire.unit for wire in wires]


def _with_independent_units(lines: list[Wire], constants: Vector) -> list[Wire]:
    dependent = dependencies([line.unit.weights for line in lines])
    for position, factors in dependent.items():
        unit, readers = lines[position]
        rest = unit.bias
        for other, factor in factors.items():
            add_into(lines[other].readers, readers, factor)
            rest -= lines[other].unit.bias * factor
        add_into(constants, readers, rest)
    return [line for i, line in enumerate(lines) if i not in dependent and line.readers]


def _with_independent_readers(lines: list[Wire]) -> list[Wire]:
    dependent = dependencies([line.readers for line in lines])
    units = [line.unit for line in lines]
    for position, factors in dependent.items():
        for other, factor in factors.items():
            units[other] = units[other].plus(lines[position].unit.times(factor))
    merged = [Wire(units[i], line.readers) for i, line in enumerate(lines) if i not in dependent]
    return merged if all(line.unit.weights for line in merged) else lines


def _hyperplane(unit: Unit) -> Hashable:
    scale, direction = unit.direction()
    return direction, unit.bias / scale


def _scaled(vector: Vector, factor: Exact) -> Vector:
    return {index: entry * factor for index, entry in vector.items()}


def _lift(low: fmpq) -> Exact:
    """A power of two that raises a negative bound well above zero."""
    return fmpq(2) ** (low.p.bit_length() - low.q.bit_length() + 1) if low < 0 else ZERO
