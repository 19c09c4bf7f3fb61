"""Claims that two networks with symbols compute the same function."""

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from nnalg.catalog.basic import Id, Tun
from nnalg.core.errors import NnalgError
from nnalg.core.network import Network
from nnalg.core.nodes import Compose, Stack
from nnalg.core.ranges import Range
from nnalg.core.traversal import fold
from nnalg.verify.equivalence import Equivalent
from nnalg.verify.symbolic.problem import Problem, written_expressions


def with_inputs(problem: Problem, ranges: Sequence[Range]) -> Problem:
    """The same problem, with each equivalence that it asserts as equations on its inputs."""
    ranged = _ranged_inputs(problem, ranges)
    inputs = list(ranged)

    def opened(claim: sp.Basic) -> sp.Basic:
        if isinstance(claim, sp.And):
            return sp.And(*map(opened, claim.args))
        if not isinstance(claim, Equivalent):
            return claim
        size = claim.first.input_dim
        if isinstance(size + claim.first.output_dim + claim.second.input_dim, int):
            if ranged and len(ranged) != size:
                raise NnalgError(
                    f"Dimensions {size} and {len(ranged)} do not match: the networks take {size} "
                    "inputs. Give a range for each input, in order, or none."
                )
            inputs.extend(sp.Dummy(f"x{i + 1}", real=True) for i in range(len(inputs), size))
            return claim.on(inputs[:size])
        if _without_tunnels(claim.first) != _without_tunnels(claim.second):
            return claim
        # Equal trees agree wherever their weights are defined, and tunnels by their lemma.
        written = [e for net in (claim.first, claim.second) for e in written_expressions(net)]
        inputs.extend([] if inputs else [sp.Dummy("x1", real=True)])
        sides = [(Tun(2)(inputs[0]), inputs[0]), *((e, e) for e in written)]
        return sp.And(*(sp.Eq(left, right, evaluate=False) for left, right in sides))

    claim = opened(problem.claim)
    return replace(problem, claim=claim, symbols=(*problem.symbols, *inputs[len(ranged) :]))


def _ranged_inputs(problem: Problem, ranges: Sequence[Range]) -> list[sp.Symbol]:
    """The real symbols that are no parameters, and do not merely help to restrict those."""
    parameters = problem.claim.free_symbols
    ties = (h.free_symbols for h in problem.hypotheses if h.free_symbols & parameters)
    helpers = set().union(*ties) & {s for s, *ends in ranges if ends == [-sp.oo, sp.oo]}
    bounding = {s for _, *ends in ranges for s in sp.Tuple(*ends).free_symbols}
    others = parameters | helpers | bounding | set(problem.integers)
    return [symbol for symbol in problem.symbols if symbol not in others]


def _without_tunnels(net: Network) -> Network | None:
    """None for the identity."""

    def simplify(node: Network, parts: list[Network | None]) -> Network | None:
        if isinstance(node, Tun | Id):
            return None
        if isinstance(node, Compose | Stack) and all(part is None for part in parts):
            return None
        if isinstance(node, Compose):
            kept = [part for part in parts if part is not None]
            return kept[0] if len(kept) == 1 else Compose(*kept)
        return node

    return fold(net, simplify)
