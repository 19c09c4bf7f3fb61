"""VNN-LIB properties. Their assertions describe the unsafe set, so `unsat` means they hold."""

import math
from collections import defaultdict
from itertools import chain, product
from typing import Literal, NamedTuple

import sympy as sp
from sympy.logic.boolalg import Boolean

from nnalg.algebra.network import Network
from nnalg.formats.vnnlib.smtlib import joined, read_assertions, variable
from nnalg.scalars.ranges import Range
from nnalg.scalars.unevaluated import denied, simplified, substitute, symbols_in
from nnalg.support import limits
from nnalg.support.clock import Clock
from nnalg.support.errors import NnalgError, plural
from nnalg.support.files import PathLike, prefixed, read_text
from nnalg.verify.proving import prove


class PropertyResult(NamedTuple):
    result: Literal["unsat", "sat", "unknown"]
    #: For `sat`: the exact value of each X_i.
    inputs: tuple[sp.Expr, ...] = ()
    #: For `unknown`: why.
    reason: str = ""


def check(net: Network, path: PathLike, timeout: float = 60) -> PropertyResult:
    """Whether some input and the network's output there satisfy all of the file's assertions."""
    clock, reasons = Clock(timeout), []
    claims = read_claims(net, path)
    for done, (ranges, claim) in enumerate(claims):
        if clock.remaining <= 0:
            return PropertyResult(
                "unknown", reason=f"time ran out after {done} of {len(claims)} boxes"
            )
        # One hard box must not hide a counterexample in a later one.
        with clock.share(min(1, 3 / (len(claims) - done + 2))):
            proof = prove(claim, *ranges, timeout=timeout)
        if proof.status == "refuted":
            point = proof.counterexample or {}
            # An input that the claim does not mention may take any value in its range.
            values = (point.get(x, sp.Max(low, sp.Min(high, 0))) for x, low, high in ranges)
            return PropertyResult("sat", tuple(values))
        if not proof:
            reasons.append(proof.steps[-1])
    return PropertyResult("unknown", reason=reasons[0]) if reasons else PropertyResult("unsat")


def read_claims(net: Network, path: PathLike) -> list[tuple[tuple[Range, ...], Boolean]]:
    """For each box of inputs, the claim that the network stays out of the unsafe set."""
    net.require_numbers("Checking a property")
    if net.is_complex:
        raise NnalgError(f"VNN-LIB speaks of real networks, and {net.outline()} is complex.")
    text = read_text(path, limits.PROPERTY_BYTES)
    with prefixed(str(path)):
        names, unsafe = read_assertions(text)
        xs = _variables(names, "X", "input", net.input_dim)
        ys = _variables(names, "Y", "output", net.output_dim)
        by_box = defaultdict(list)
        for conditions in _cases(unsafe, frozenset(xs)):
            ranges, others = _box(conditions, xs)
            if ranges is not None:
                by_box[ranges].append(joined(sp.And, others))
        if not by_box:
            raise NnalgError(
                "no input satisfies its bounds, so unsat would say nothing about the network. "
                "Look for a lower bound above an upper one."
            )
    outputs = net(*xs)
    values = dict(zip(ys, outputs if net.output_dim > 1 else [outputs], strict=True))
    return [
        (box, substitute(denied(joined(sp.Or, cases)), values)) for box, cases in by_box.items()
    ]


def _variables(names: set[str], letter: str, side: str, size: int) -> list[sp.Symbol]:
    """A property for another network would get a worthless verdict, so the counts must agree."""
    indices = {int(name[2:]) for name in names if name.startswith(letter)}
    if len(indices) != size or max(indices) >= size:
        found = plural(len(indices), side) if len(indices) != size else f"{letter}_{max(indices)}"
        raise NnalgError(
            f"it declares {found}, but the network has {plural(size, side)}. "
            f"Declare {letter}_0 to {letter}_{size - 1}."
        )
    return [variable(f"{letter}_{index}") for index in range(size)]


def _cases(assertion: Boolean, inputs: frozenset[sp.Symbol]) -> list[tuple[Boolean, ...]]:
    """Conjunctions whose union is the assertion. Only an `or` that restricts inputs is split."""
    if assertion.is_Relational or inputs.isdisjoint(symbols_in(assertion)):
        return [(assertion,)]
    parts = [_cases(part, inputs) for part in assertion.args]
    count = math.prod(map(len, parts)) if assertion.func is sp.And else sum(map(len, parts))
    most = min(limits.PROPERTY_CASES, max(limits.PROPERTY_RANGES // len(inputs), 1))
    limits.require(count, most, "boxes of inputs", "Split the property.")
    if assertion.func is sp.And:
        return [tuple(chain(*case)) for case in product(*parts)]
    return list(chain(*parts))


def _box(
    conditions: tuple[Boolean, ...], xs: list[sp.Symbol]
) -> tuple[tuple[Range, ...] | None, tuple[Boolean, ...]]:
    """The closed box, or None if it is empty, and the conditions that it does not express."""
    ends: dict[sp.Symbol, tuple[list[sp.Expr], ...]] = {x: ([], []) for x in xs}
    open_ends, others = set(), []
    for condition in conditions:
        if condition.is_Relational and (bound := _bound(condition)) and bound[0] in ends:
            x, side, end = bound
            ends[x][side].append(end)
            if condition.func is sp.Le:
                continue
            open_ends.add((x, end))
        others.append(condition)
    box = tuple(
        (x, max(lows, default=-sp.oo), min(highs, default=sp.oo))
        for x, (lows, highs) in ends.items()
    )
    if any(low > high or (low == high and (x, low) in open_ends) for x, low, high in box):
        return None, ()
    return box, tuple(others)


def _bound(inequality: Boolean) -> tuple[sp.Symbol, int, sp.Expr] | None:
    """The variable, 0 for its lower end or 1 for its upper, and that end; if it is a bound."""
    small, large = inequality.args
    for side, (end, x) in enumerate([(small, large), (large, small)]):
        if x.is_Symbol and end.is_Rational:
            return x, side, end
    offset, term = (simplified(small) - simplified(large)).as_coeff_Add()
    slope, x = term.as_coeff_Mul()
    return (x, int(bool(slope > 0)), -offset / slope) if x.is_Symbol else None
