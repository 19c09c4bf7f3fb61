"""Claims about complex networks and complex ranges."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import sympy as sp
from flint import arb, fmpq

from nnalg.algebra.application import Application
from nnalg.scalars import exact
from nnalg.scalars.exact import Exact
from nnalg.support.clock import Clock
from nnalg.support.errors import NnalgError, Undecided, brief
from nnalg.support.threads import working_precision
from nnalg.verify.claims.statement import Statement
from nnalg.verify.complex.meaning import require_meaning
from nnalg.verify.complex.patch_models import Model, Models, split_axis
from nnalg.verify.complex.reading import Reader
from nnalg.verify.complex.rectangles import Cell, Place, Region
from nnalg.verify.complex.term_balls import UNDEFINED, Values, between, size_power
from nnalg.verify.complex.terms import Term, postorder
from nnalg.verify.proof import Proof, proved, refuted, unknown

_CONDITIONS = ("all", "not")
# For each attempt: how many bits below a term its patches reach, and the most cells.
_ATTEMPTS = ((10, 600), (30, 6000))
_MINUS_I = exact.gaussian(fmpq(0), fmpq(-1))


def decide_complex(statement: Statement, clock: Clock) -> Proof:
    claim, region = statement.claim, Region(statement.ranges)
    try:
        if strays := _parameters(sp.Tuple(claim, *statement.given)):
            names = ", ".join(sorted(map(str, strays)))
            raise Undecided(f"the weights of a complex network must be numbers: fill in {names}")
        models = Models(region, clock)
        reader = Reader(region.symbols, clock, models)
        doubts = require_meaning([claim], reader, models, statement.given)
        for part, _, why_real in doubts:
            if why_real:
                raise Undecided(f"{brief(part)} could not be shown to be real; try re of it")
        given = list(map(reader.read, statement.given))
        verdict = _Decision(reader, reader.read(claim), given).run(models)
    except Undecided as reason:
        return unknown(str(reason))
    if verdict and doubts:
        return unknown(f"{brief(doubts[0].part)} could not be shown to be defined on the ranges")
    if verdict and given:
        with suppress(Undecided):
            if _Decision(reader, reader.read(sp.false), given).run(
                Models(region, clock.share(0.5))
            ):
                raise NnalgError(
                    f"The domain is empty: no point satisfies {statement.domain_text()}. "
                    "Every claim would hold there, so check the ranges and given."
                )
    return verdict


def _parameters(claim: sp.Basic) -> set[sp.Symbol]:
    return {symbol for part in claim.atoms(Application) for symbol in part.net.free_symbols}


class _Decision:
    def __init__(self, reader: Reader, claim: Term, given: list[Term]) -> None:
        self._reader = reader
        #: True at a counterexample.
        self._failure = reader.term("all", [*given, reader.term("not", [claim])])
        below = postorder([self._failure], lambda t: t.args if t.kind in _CONDITIONS else ())
        self._relations = [term for term in below if term.kind not in _CONDITIONS]
        self._pieces = {term: self._in_pieces(term) for term in self._relations}

    def run(self, models: Models) -> Proof:
        region = models.region
        settled = {
            relation: None if relation.args[0].axes else models.value(relation, [])
            for relation in self._relations
        }
        if Values([], settled)(self._failure) is False:
            return proved(
                "exact identities",
                "Read from the weights, with the activations' identities, the terms cancel.",
            )
        if region.has_symbolic_ends:
            return unknown("the ends of a complex claim's ranges must be numbers")
        for place in [*region.samples(8 if region.cell else 64), *self._kinks(region)]:
            if proof := self._refutation(models, place):
                return proof[0]
        if region.cell is None:
            return unknown(
                "it is no exact identity, and bounds need a bounded range for each symbol"
            )
        for sharpness, most in _ATTEMPTS:
            found = self._search(Models(region, models.clock, sharpness), region.cell, most)
            if found is not None:
                return found
        return unknown(f"no counterexample was found, and {most} cells did not settle the claim")

    def _search(self, models: Models, root: Cell, most: int) -> Proof | None:
        pending = deque([root])
        for count in range(1, most + 1):
            cell = pending.popleft()
            models.clock.check(f"{count} cells")
            with working_precision(128):
                truths = {r: self._truth(models, r, cell) for r in self._relations}
            if Values([], truths)(self._failure) is not False:
                unsure = [r for r in self._relations if truths[r] is None] or self._relations
                relation = unsure[cell.depth % len(unsure)]
                found = [models.model(term, cell) for term in self._modelled(relation)]
                if count < 64 or count % 8 == 0:
                    for place in _candidates(found, cell, count):
                        if proof := self._refutation(models, place):
                            return proof[0]
                axis = split_axis(max(found, key=lambda model: model.patch.disc()[1]), cell)
                if axis is None or cell.depth > 30 * len(cell.axes):
                    return None
                pending += cell.halves(axis)
            if not pending:
                return proved(
                    "ball arithmetic",
                    "The neurons' Taylor series were added in balls, with bounds on the tails.",
                    "The other terms were interpolated, with proved errors, or enclosed in balls.",
                    f"The resulting bounds settle the claim on all of the ranges ({count} cells).",
                )
        return None

    def _in_pieces(self, relation: Term) -> tuple[Term, list[tuple[Exact, Term]]]:
        """The gap of a relation as one term, plus multiples of the sizes of others.

        For an inequality only the real part of that term counts, so re and im can be taken off.
        """
        constant, weights = relation.args[0].spread()
        rest, sizes = [], []
        for part, weight in weights.items():
            is_plain = relation.kind == "zero" or exact.is_complex(weight)
            if part.kind == "abs" and not is_plain:
                sizes.append((weight, part))
            elif part.kind in ("re", "im") and not is_plain:
                rest.append((weight if part.kind == "re" else weight * _MINUS_I, part.args[0]))
            else:
                rest.append((weight, part))
        return self._reader.combined(rest, constant), sizes

    def _modelled(self, relation: Term) -> list[Term]:
        rest, sizes = self._pieces[relation]
        return [rest, *(part.args[0] for _, part in sizes)]

    def _truth(self, models: Models, relation: Term, cell: Cell) -> Any:
        rest, sizes = self._pieces[relation]
        gap = exact.to_ball(rest.data[0]) if rest.is_constant else models.enclosure(rest, cell)
        if relation.kind == "positive":
            gap = gap.real if _is_real(relation.args[0], cell) else UNDEFINED
        for weight, part in sizes:
            patch = models.model(part.args[0], cell).patch
            size = between(arb(patch.least_size()), arb(patch.largest_size()))
            gap += exact.to_ball(weight) * size_power(part.data, size)
        return Values([], {relation.args[0]: gap})(relation)

    def _kinks(self, region: Region) -> Iterator[Place]:
        """Points that bring a neuron's input near zero, where the activations are not smooth."""
        neurons = [term for term in postorder([self._failure]) if term.kind == "neuron"]
        for neuron in [n for n in neurons if n.args[0].is_affine and n.axes][:8]:
            bias, weights = neuron.args[0].spread()
            part, weight = next(iter(weights.items()))
            root = (0.25 - exact.to_float(bias)) / (exact.to_float(weight) or 1)
            if abs(root) < 1e300:
                place = [fmpq(0)] * (2 * len(region.symbols))
                place[2 * part.data : 2 * part.data + 2] = map(
                    exact.from_float, (root.real, root.imag)
                )
                yield tuple(place)

    def _refutation(self, models: Models, place: Place) -> list[Proof]:
        point = models.region.inside(place)
        if models.value(self._failure, point) is not True:
            return []
        step = "At this point the claim fails in ball arithmetic, which rounds outward."
        return [refuted("ball arithmetic", models.region.point(point), step)]


def _candidates(found: Sequence[Model], cell: Cell, count: int) -> set[Place]:
    peaks = {
        cell.place(model.patch.peak()[1]) for model in found if model.patch.coefficients.size > 1
    }
    # A value on a branch cut may be taken only on an edge.
    edges = map(cell.landmark, range(4) if count == 1 else [count // 8 + count % 8])
    return peaks | {cell.place([0] * len(cell.box)), *edges}


def _is_real(root: Term, cell: Cell) -> bool:
    """Whether the term is real on the cell, as a side of an inequality must be."""
    known = {part: arb(0, 1) for part in root.spread()[1] if part.kind in ("abs", "re", "im")}
    return bool(Values(cell.balls(), known)(root).imag.is_zero())
