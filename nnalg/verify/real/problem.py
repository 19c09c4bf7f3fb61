"""A claim about concrete real networks, in the shapes that the methods need."""

from collections.abc import Iterable, Sequence
from copy import copy
from functools import cache
from itertools import pairwise

import numpy as np
import sympy as sp

from nnalg.algebra.application import Application
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose
from nnalg.algebra.traversal import fold
from nnalg.scalars import exact
from nnalg.scalars.exact import Exact
from nnalg.scalars.unevaluated import denied, subterms
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import Undecided
from nnalg.support.threads import cached_property
from nnalg.verify.claims.literal import Literal, settled
from nnalg.verify.claims.logic import junction
from nnalg.verify.claims.statement import Statement
from nnalg.verify.proof import Proof, refuted
from nnalg.verify.real.circuits.circuit import Circuit
from nnalg.verify.real.circuits.conditions import Condition, translated
from nnalg.verify.real.circuits.forms import Input
from nnalg.verify.real.circuits.rewriting import NormalCircuit
from nnalg.verify.real.loops.repeats import loop_in
from nnalg.verify.real.loops.stepwise_circuit import StepwiseCircuit
from nnalg.verify.real.margin_report import MarginReport
from nnalg.verify.search.boxes import Box, rational_bounds

Ends = tuple[tuple[Exact | None, Exact | None], ...]
_DENSE_FAN_IN, _DENSE_WEIGHTS = 12, 400


class Problem:
    def __init__(self, statement: Statement, clock: Clock) -> None:
        self.statement, self.clock = statement, clock
        #: The numeric ends of each variable, None where it has none.
        self.ends, self._given = _ends_and_conditions(statement)
        self.inputs = [
            Input((), symbol, None if None in (a, b) else (exact.to_sympy(a), exact.to_sympy(b)))
            for symbol, (a, b) in zip(statement.symbols, self.ends, strict=True)
        ]
        self.is_dense = any(map(is_dense, networks_in([statement.claim, *statement.given])))
        self.loop = loop_in([statement.claim, *statement.given])
        self.is_stepwise = False
        self._circuits = cache(lambda kind: kind(self.inputs, clock))
        self.condition = cache(self._condition)
        self.margin = MarginReport(statement.symbols)

    @property
    def usual_circuit(self) -> type[Circuit]:
        """Rewriting a dense network costs much and finds nothing."""
        if self.is_stepwise:
            return StepwiseCircuit
        return Circuit if self.is_dense else NormalCircuit

    def stepwise(self) -> "Problem":
        """The same problem, with its loops read step by step and not unrolled."""
        twin = copy(self)
        twin.is_stepwise = True
        return twin

    def circuit(self, kind: type[Circuit]) -> Circuit:
        circuit: Circuit = self._circuits(kind)
        return circuit

    def _condition(self, kind: type[Circuit]) -> Condition:
        """The claim holds, or some given condition fails."""
        circuit = self.circuit(kind)
        unmet_conditions = (translated(denied(condition), circuit) for condition in self._given)
        return junction(False, [translated(self.statement.claim, circuit), *unmet_conditions])

    @cached_property
    def is_bounded(self) -> bool:
        return all(end is not None for side in self.ends for end in side)

    def box(self, reach: int = 0) -> Box:
        """A rational box around the ranges. An infinite end stops `reach` further out."""
        sides = []
        for low, high in self.ends:
            start = min(high or 0, 0) - reach if low is None else low
            end = max(low or 0, 0) + reach if high is None else high
            sides.append(
                (rational_bounds(exact.ONE * start)[0], rational_bounds(exact.ONE * end)[1])
            )
        return tuple(sides)

    def clipped(self, place: Sequence[Exact]) -> list[Exact]:
        """The nearest point within the ends. The box overshoots irrational ones."""
        return [
            high if high is not None and x > high else low if low is not None and x < low else x
            for x, (low, high) in zip(place, self.ends, strict=True)
        ]

    def refutation(self, place: Sequence[Exact], method: str) -> Proof | None:
        """The verdict, if exact evaluation confirms that the claim fails at this place."""
        inside = self.clipped(place)
        point = dict(zip(self.statement.symbols, inside, strict=True))

        def fails(at: Literal) -> bool:
            return all(map(at.holds, self._given)) and not at.holds(self.statement.claim)

        try:
            if not settled(fails, point, False, self.clock):
                return None
        except OutOfTime:
            raise
        except Undecided:
            return None
        return refuted(
            method,
            dict(zip(self.statement.symbols, map(exact.to_sympy, inside), strict=True)),
            f"A candidate came from {method}.",
            "Evaluating the networks there, with no rounding, confirms that the claim fails.",
        )


def networks_in(expressions: Iterable[sp.Basic]) -> set[Network]:
    return {part.net for part in subterms(*expressions) if isinstance(part, Application)}


def is_dense(net: Network) -> bool:
    """Whether some layer mixes many neurons into many, as trained layers do."""

    def mixes_many(layer: Affine, before: Affine | None) -> bool:
        if len(layer.weights) < _DENSE_WEIGHTS or np.median(layer.row_lengths) < _DENSE_FAN_IN:
            return False
        return before is None or not _is_mostly_knots(before)

    def find(node: Network, below: list[tuple[bool, bool]]) -> tuple[bool, bool]:
        """Whether such a map feeds neurons, and whether one feeds the outputs."""
        if isinstance(node, Leaf):
            *hidden, last = map(mixes_many, node.maps, (None, *node.maps))
            return any(hidden), node.maps[-1].rows >= _DENSE_FAN_IN and last
        found, is_last = any(own for own, _ in below), any(ends for _, ends in below)
        if isinstance(node, Compose):  # An import keeps a map apart from the offsets after it.
            is_last = False
            for part, (_, ends) in zip(node.parts[::-1], below[::-1], strict=True):
                found |= is_last and part.depth != 1
                is_last = ends or (is_last and part.depth == 1)
        return found, is_last

    return fold(net, find)[0]


def _is_mostly_knots(layer: Affine) -> bool:
    """Whether its neurons read few values, as those of a spline do."""
    spans = pairwise(layer.starts.tolist())
    values = {(*layer.indices[a:b][:8], *abs(layer.weights[a:b][:8])) for a, b in spans}
    return 2 * len(values) <= layer.rows


def _ends_and_conditions(statement: Statement) -> tuple[Ends, list[sp.Basic]]:
    """Ends that hold symbols become conditions, and conditions such as x > 0 narrow the ends."""
    given = list(statement.given)
    lows: dict[sp.Symbol, list[Exact]] = {symbol: [] for symbol in statement.symbols}
    highs: dict[sp.Symbol, list[Exact]] = {symbol: [] for symbol in statement.symbols}
    for symbol, low, high in statement.ranges:
        for end, found, relation in ((low, lows, sp.Ge), (high, highs, sp.Le)):
            if end.free_symbols:
                given.append(relation(symbol, end, evaluate=False))
            elif end.is_finite:
                found[symbol].append(exact.from_sympy(end))
    for condition in given:
        for relation in (condition, condition.reversed) if condition.is_Relational else ():
            if relation.lhs in lows and relation.rhs.is_number and relation.rhs.is_finite:
                sides = {"<": [highs], ">": [lows], "=": [lows, highs], "!": []}[relation.rel_op[0]]
                for found in sides:
                    found[relation.lhs].append(exact.from_sympy(relation.rhs))
    ends = ((max(lows[s], default=None), min(highs[s], default=None)) for s in statement.symbols)
    return tuple(ends), given
