"""Networks that have the same weights for every count, by induction.

Establishes: two networks have equal weights, and so equal values, wherever both exist. Each side is
rewritten by rules that keep the weights: a family's equation, the associativity of `@` and `|`, a
proved formula for a size, and the hypothesis at a smaller count. The sides then read the same.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import permutations
from typing import Any

import sympy as sp

from nnalg.algebra.application import Application, Held
from nnalg.algebra.construction import Construction
from nnalg.algebra.existence import existence_conditions
from nnalg.algebra.families.open_network import OpenNetwork
from nnalg.algebra.families.sizes_of import SizeOf, summands
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose, Joined, Scale, Sum
from nnalg.algebra.parameters import in_plain_symbols
from nnalg.algebra.traversal import fold, nodes_of, substituted
from nnalg.passes.sizes.closed_forms import ClosedForms
from nnalg.passes.sizes.power_sums import normal
from nnalg.scalars.unevaluated import node
from nnalg.support.clock import OutOfTime, spend
from nnalg.support.errors import NnalgError
from nnalg.verify.claims.equivalence import Equivalent
from nnalg.verify.parametric.parametric_problem import ParametricProblem
from nnalg.verify.proof import Proof, proved
from nnalg.verify.steps import listing, step

#: Networks in a row, the last of which runs first. Each is a node, or an operator with its parts.
Spelling = tuple[Any, ...]

_MOST_BASE_CASES = 4
_UNFOLDINGS = 2
_MOST_ROWS = 200
_WORK_PER_NODE = 1e-4


def by_equal_weights(problem: ParametricProblem) -> Proof | None:
    """A proof, if the claim says only that two recursive networks agree and their weights do."""
    pairs = {_compared(part) for part in sp.And.make_args(problem.claim)}
    if len(pairs) != 1 or (nets := pairs.pop()) is None:
        return None
    counts = (r.count for net in nets for part in nodes_of(net) if (r := part.recursion()))
    symbols = sp.Tuple(*counts).free_symbols
    for symbol in (s for s in problem.scalar_integers if s in symbols):
        if (low := problem.bounds[symbol].low).is_finite:
            try:
                if proof := _by_induction(nets, symbol, int(low)):
                    return proof
            except OutOfTime:
                raise
            except NnalgError:
                continue
    return None


def _compared(claim: sp.Basic) -> tuple[Network, Network] | None:
    if isinstance(claim, Equivalent):
        return claim.first, claim.second
    if not isinstance(claim, sp.Eq) or not all(isinstance(s, Application) for s in claim.args):
        return None
    left, right = claim.args
    return (left.net, right.net) if left.args[1:3] == right.args[1:3] else None


def _by_induction(nets: Sequence[Network], symbol: sp.Symbol, low: int) -> Proof | None:
    def at(count: Any) -> list[Network]:
        return [substituted(net, {symbol: sp.S(count)}) for net in nets]

    t = sp.Dummy("t", integer=True, nonnegative=True)
    if any(need.has(t) for net in at(t + low) for need in existence_conditions(net)):
        return None
    for bases in range(1, _MOST_BASE_CASES + 1):
        if not _same_at_a_count(*at(low + bases - 1)):
            return None
        earlier = [at(t + low + earlier) for earlier in range(bases)]
        first, second = at(t + low + bases)
        if _meet(first, second, earlier, _UNFOLDINGS):
            return proved(
                f"induction on {symbol}",
                step("The weights of {} and of {} are equal, by induction on {}.", *nets, symbol),
                step(
                    "Base case: they are equal for {} = {}.",
                    *(symbol, listing(range(low, low + bases))),
                ),
                step(
                    "Step: for {}, the definitions make both sides the same expression, once the "
                    "hypothesis is used at smaller counts and each size is put in closed form.",
                    node(sp.Ge, symbol, low + bases),
                ),
            )
    return None


def _same_at_a_count(first: Network, second: Network) -> bool:
    if first.free_symbols or second.free_symbols:
        return _meet(first, second, [], 2 * _MOST_BASE_CASES)
    return Equivalent(Held(first), Held(second)).has_equal_weights()


def _meet(first: Network, second: Network, earlier: Sequence[list[Network]], rounds: int) -> bool:
    """Whether some rewriting of the one is also one of the other. Each earlier pair is equal."""

    def unfoldings(net: Network, count: int) -> Iterator[Spelling]:
        for _ in range(count + 1):
            yield _row(net)
            net = fold(net, _unfolded)

    classes = [[row for net in pair for row in unfoldings(net, 1)] for pair in earlier]
    rules = {rule for rows in classes for rule in permutations(rows, 2) if rule[0] != rule[1]}
    sides = [set(unfoldings(net, rounds)) for net in (first, second)]
    for _ in range(len(earlier)):
        if sides[0].isdisjoint(sides[1]) and sum(map(len, sides)) < _MOST_ROWS:
            sides = [
                own | {_replaced(row, *rule) for row in own for rule in rules} for own in sides
            ]
    return not sides[0].isdisjoint(sides[1])


def _unfolded(part: Network, parts: list[Network]) -> Network:
    if parts and not isinstance(part, Construction):
        return part.assemble(part.label, parts)
    if (recursion := part.recursion()) is not None:
        if sp.S(recursion.count - recursion.start).is_nonnegative:
            return recursion.step(recursion.count)
        with suppress(NnalgError):
            return part.unfolded()
    return parts[0] if parts else part


def _row(net: Network) -> Spelling:
    def combine(part: Network, rows: list[Spelling]) -> Spelling:
        spend(_WORK_PER_NODE)
        if isinstance(part, Compose) or (isinstance(part, Construction) and rows):
            return sum(rows, ())
        if isinstance(part, Scale):
            factor = (("*", _in_closed_form(part.factor)),)
            return rows[0] + factor if part.of_input else factor + rows[0]
        if isinstance(part, Sum):
            # How the first part is padded depends on the terms in it, which its weights hide.
            terms = summands(part.parts[0]) if part.splices else 1
            return (("+", _in_closed_form(sp.S(terms)), *rows),)
        if isinstance(part, Joined):
            inner = (row[0][2:] if _is_stack(row) else [row] for row in rows)
            return (("|", None, *(row for own in inner for row in own)),)
        if isinstance(part, Construction) and not isinstance(part, OpenNetwork):
            return (part.assemble(part.changed_label(_in_closed_form), ()),)
        return (part,)

    return fold(net, combine)


def _is_stack(row: Spelling) -> bool:
    return len(row) == 1 and isinstance(row[0], tuple) and row[0][0] == "|"


def _in_closed_form(formula: sp.Expr) -> sp.Expr:
    opened = ClosedForms().opened(formula) if formula.has(SizeOf) else in_plain_symbols(formula)
    return sp.S(normal(opened))


def _replaced(row: Spelling, old: Spelling, new: Spelling) -> Spelling:
    """The row with `new` wherever it has `old`, also inside its parts."""
    spend(_WORK_PER_NODE)
    result: list[Any] = []
    position = 0
    while position < len(row):
        if row[position : position + len(old)] == old:
            result += new
            position += len(old)
            continue
        entry = row[position]
        if isinstance(entry, tuple):
            entry = (*entry[:2], *(_replaced(inner, old, new) for inner in entry[2:]))
        result.append(entry)
        position += 1
    return tuple(result)
