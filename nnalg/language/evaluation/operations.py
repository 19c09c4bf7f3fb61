"""What the operators, indices and attributes do with each kind of value."""

import operator
from collections.abc import Iterable
from functools import reduce
from typing import Any

from nnalg.algebra.application import apply_to_symbols
from nnalg.algebra.families.unknowns import NetworkSymbol
from nnalg.algebra.layers.layering import activation_names
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose, Stack, Sum
from nnalg.language.evaluation.failures import UndefinedValue
from nnalg.language.evaluation.formulas import arithmetic
from nnalg.language.evaluation.formulas.simplification import is_infinite
from nnalg.language.evaluation.formulas.unsimplified import is_vector, normal, symbols_of
from nnalg.language.evaluation.values import (
    Builtin,
    Items,
    Measure,
    Module,
    Outputs,
    describe,
    from_python,
    is_number_or_formula,
    library_function,
    require_list_length,
    scalar,
    to_python,
    whole_number,
)
from nnalg.scalars.arrays import entry_of
from nnalg.support import limits
from nnalg.support.errors import NnalgError, suggestion

_ON_NETWORKS = {
    **{"@": operator.matmul, "|": operator.or_, "&": operator.and_, "**": operator.pow},
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv},
}
_BESIDE_NETWORKS = (Network, Items)
_ONLY_ON_NETWORKS = ("@", "|", "&", "◁")
_NODES = {node.sign: node for node in (Compose, Stack, Sum)}

# Nothing else of a Python object can be reached from a program.
_SIZES = (
    *("depth", "hidden", "params", "input_dim", "output_dim", "layers"),
    *("neurons", "nonzeros", "bias_bits"),
)
_METHODS = ("width", "output", "scale_input", "expand", "iterate", "named")
_OTHER_ATTRIBUTES = ("subs", "exact", "activations")
_OF_A_MEASURE = ("lower", "upper", "witness", "method")
_CVNN = (
    *("Activation", "ModReLU", "SpecialActivation"),
    *("tunnel", "polynomial", "smooth", "analytic", "special"),
)


def binary(sign: str, left: Any, right: Any) -> Any:
    if is_number_or_formula(left) and is_number_or_formula(right) and sign not in _ONLY_ON_NETWORKS:
        return arithmetic.binary(sign, left, right)
    if isinstance(left, Network) or isinstance(right, Network):
        return _on_networks(sign, left, right)
    if sign in _ONLY_ON_NETWORKS:
        advice = {"|": " For conditions, write or.", "&": " For conditions, write and."}
        raise NnalgError(
            f"{sign} joins networks, not {describe(left)} and {describe(right)}."
            + advice.get(sign, "")
        )
    if isinstance(left, Outputs) or isinstance(right, Outputs):
        return Outputs(binary(sign, *pair) for pair in paired(left, right))
    if sign == "+" and isinstance(left, Items) and isinstance(right, Items):
        require_list_length(len(left) + len(right))
        return Items((*left, *right))
    if sign == "*" and isinstance(left, Items) != isinstance(right, Items):
        items, count = (left, right) if isinstance(left, Items) else (right, left)
        times = max(0, whole_number(count, "The number of times that a list is repeated"))
        require_list_length(max(1, len(items)) * times)
        return Items(tuple(items) * times)
    odd = right if is_number_or_formula(left) else left
    return scalar(odd, f"Each side of {'^' if sign == '**' else sign}")


def _on_networks(sign: str, left: Any, right: Any) -> Network:
    net: Network
    if sign == "◁" and isinstance(left, Network):
        return left.scale_input(normal(scalar(right, "The right side of ◁")))
    if sign not in _ON_NETWORKS or (sign == "**" and not isinstance(left, Network)):
        raise NnalgError(f"{sign} is not defined for {describe(left)} and {describe(right)}.")
    for side in (left, right):
        if not isinstance(side, _BESIDE_NETWORKS):
            scalar(side, f"Beside a network, the other side of {sign}")
    if isinstance(left, Network):
        net = _ON_NETWORKS[sign](left, to_python(right))
    else:
        net = getattr(right, f"__r{_ON_NETWORKS[sign].__name__.rstrip('_')}__")(to_python(left))
    for dimension in (net.input_dim, net.output_dim):
        if isinstance(dimension, int):
            limits.require(dimension, limits.DIMENSION, "inputs or outputs")
    return net


def signed(sign: str, value: Any) -> Any:
    if isinstance(value, Outputs):
        return Outputs(signed(sign, entry) for entry in value)
    if isinstance(value, Network):
        return -value if sign == "-" else value
    scalar(value, f"What follows {sign}")
    return arithmetic.negative(value) if sign == "-" else value


def chained(sign: str, values: Items) -> Any:
    """`values[0] sign values[1] sign ...`, in one step where that gives the same."""
    if sign in "+*" and all(map(is_number_or_formula, values)):
        return arithmetic.combined(sign, values)
    if sign in _NODES and all(isinstance(value, Network) for value in values):
        node = _NODES[sign]
        is_extended = values and (isinstance(values[0], node) or values[0].may_splice)
        if len(values) != 1 and not is_extended:
            return node(*values)
    elif sign in "@|":
        return _NODES[sign](*map(to_python, values))  # It names the part that is no network.
    return reduce(lambda left, right: binary(sign, left, right), values)


def paired(left: Any, right: Any) -> Iterable[tuple[Any, Any]]:
    """The entries of two lists, or each entry of one list with a lone value."""
    if not isinstance(left, Items):
        return ((left, entry) for entry in right)
    if not isinstance(right, Items):
        return ((entry, right) for entry in left)
    if len(left) != len(right):
        raise NnalgError(
            f"Dimensions {len(left)} and {len(right)} do not match: the two sides need the same "
            "number of entries."
        )
    return zip(left, right, strict=True)


def entry_at(items: Any, index: Any) -> Any:
    if isinstance(items, NetworkSymbol):
        return items[normal(scalar(index, "An index"))]
    if is_vector(items):
        place = normal(scalar(index, "An index"))
        return entry_of(
            normal(items), place if place.free_symbols else whole_number(place, "An index")
        )
    position = whole_number(index, "An index")
    if not -len(_indexed(items)) <= position < len(items):
        raise UndefinedValue(f"A list of {len(items)} has no entry {index}. Entries count from 0.")
    return items[position]


def entries_between(items: Any, start: Any, stop: Any) -> Items:
    ends = (None if end is None else whole_number(end, "An index") for end in (start, stop))
    return type(_indexed(items))(items[slice(*ends)])


def _indexed(items: Any) -> Items:
    if not isinstance(items, Items):
        advice = " For one output, write net.output(i)." if isinstance(items, Network) else ""
        raise NnalgError(f"Only a list has entries, not {describe(items)}.{advice}")
    return items


def attribute(value: Any, name: str) -> Any:
    known: tuple[str, ...] = ()
    if isinstance(value, Network):
        if name in _SIZES:
            return from_python(getattr(value, name))
        if name in _METHODS:
            return library_function(name, getattr(value, name))
        if name == "subs":
            return library_function(name, lambda **values: value.subs(**values))
        if name == "exact":
            return Builtin(name, lambda *inputs: network_values(value, inputs))
        if name == "activations":
            return from_python(activation_names(value))
        known = _SIZES + _METHODS + _OTHER_ATTRIBUTES
    elif is_number_or_formula(value) and name == "doit":
        return Builtin(name, lambda: normal(value).doit())
    elif isinstance(value, Measure):
        if name in _OF_A_MEASURE:
            found = getattr(value.found, name)
            return from_python([*found.values()] if name == "witness" else found)
        known = _OF_A_MEASURE
    elif isinstance(value, Module):
        if name in _CVNN:
            import nnalg.cvnn

            return library_function(f"cvnn.{name}", getattr(nnalg.cvnn, name), takes_functions=True)
        known = _CVNN
    advice = suggestion(name, known) or (known and f" It has {', '.join(known)}.") or ""
    raise NnalgError(f"There is no .{name} on {describe(value)}.{advice}")


def network_values(net: Network, inputs: tuple[Any, ...]) -> Any:
    """`net(x)`, never rounded."""
    if isinstance(net.output_dim, int):
        require_list_length(net.output_dim)
    if len(inputs) == 1 and isinstance(inputs[0], Items):
        (items,) = inputs
        is_batch = items.nesting > 1 or (net.input_dim == 1 and len(items) != 1)
        if is_batch:
            return Outputs(network_values(net, (point,)) for point in items)
        inputs = items
    numbers = [_input(entry) for entry in inputs]
    if any(map(is_vector, numbers)):
        return from_python(apply_to_symbols(net, list(map(normal, numbers))), Outputs)
    is_known = not net.free_symbols and not any(map(symbols_of, numbers))
    if is_known and len(numbers) == net.input_dim:
        return from_python(net.exact(*map(normal, numbers)), Outputs)
    return from_python(arithmetic.outputs(net, numbers), Outputs)


def _input(value: Any) -> Any:
    if isinstance(value, Network):
        raise NnalgError("A network's input must be a number. To compose networks, write a @ b.")
    if is_infinite(value):
        raise NnalgError(f"A network's input must be finite, not {value}.")
    return scalar(value, "A network's input")
