"""Claims that two networks, whose dimensions are symbols, compute the same function.

Establishes: networks whose expressions are equal once tunnels are left out are equivalent, provided
that a tunnel is the identity, which stays in the claim to be proved.
"""

from dataclasses import replace

import sympy as sp

from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose, Stack
from nnalg.algebra.traversal import fold
from nnalg.catalog.basic import Id, Tun
from nnalg.verify.claims.equivalence import Equivalent
from nnalg.verify.claims.obligations import written_expressions
from nnalg.verify.parametric.parametric_problem import ParametricProblem


def with_tunnels_compared(problem: ParametricProblem) -> ParametricProblem:
    """The problem without those equivalences whose networks differ only by tunnels."""
    x = sp.Dummy("x", real=True)

    def opened(claim: sp.Basic) -> sp.Basic:
        if not isinstance(claim, Equivalent):
            return claim
        if _without_tunnels(claim.first) != _without_tunnels(claim.second):
            return claim
        # Equal trees agree wherever their weights are defined, and tunnels by their lemma.
        written = [e for net in (claim.first, claim.second) for e in written_expressions(net)]
        sides = [(Tun(2)(x), x), *((e, e) for e in written)]
        return sp.And(*(sp.Eq(left, right, evaluate=False) for left, right in sides))

    if not problem.claim.has(Equivalent):
        return problem
    claim = sp.And(*map(opened, sp.And.make_args(problem.claim)))
    return replace(problem, claim=claim, symbols=(*problem.symbols, *claim.free_symbols & {x}))


def _without_tunnels(net: Network) -> Network | None:
    """None for the identity."""

    def simplify(node: Network, parts: list[Network | None]) -> Network | None:
        if type(node) in (Tun, Id):
            return None
        if isinstance(node, Compose | Stack) and all(part is None for part in parts):
            return None
        if isinstance(node, Compose):
            kept = [part for part in parts if part is not None]
            return kept[0] if len(kept) == 1 else Compose(*kept)
        return node

    return fold(net, simplify)
