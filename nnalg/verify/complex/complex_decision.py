"""Claims about complex networks and complex ranges.

Establishes: no point of the ranges meets the conditions and breaks the claim. A relation is settled
everywhere if its sides differ by a constant in exact algebra, and else on a cell by an enclosure of
that difference. Cells are halved until the relations rule out a violation on each. A counterexample
is a point of the ranges at which ball arithmetic shows the violation.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from math import floor, inf
from typing import NamedTuple

import sympy as sp
from flint import arb, fmpq

from nnalg.algebra.application import Application
from nnalg.scalars import exact
from nnalg.scalars.balls import Ball
from nnalg.scalars.exact import Exact
from nnalg.scalars.unevaluated import formula_text, subterms
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import Undecided, plural
from nnalg.support.threads import working_precision
from nnalg.verify.claims.statement import Statement
from nnalg.verify.complex.patches.patch_models import PatchModel, PatchModels, split_axis
from nnalg.verify.complex.rectangles import AxisValues, Cell, Region
from nnalg.verify.complex.term_reader import TermReader
from nnalg.verify.complex.terms.normal_form import constant_value
from nnalg.verify.complex.terms.term_balls import UNDEFINED, TermBalls, between, size_power
from nnalg.verify.complex.terms.term_graph import Term, postorder
from nnalg.verify.proof import Proof, proved, refuted, unknown
from nnalg.verify.search.boxes import float_above
from nnalg.verify.search.decide import BoxDecision, Settled, Split, Stop

_CONDITIONS = ("all", "not")
# For each attempt: how many bits below a term its patches reach, and the most cells.
_ATTEMPTS = ((10, 600), (30, 6000))
_MINUS_I = exact.gaussian(fmpq(0), fmpq(-1))


def decide_complex(statement: Statement, clock: Clock) -> Proof:
    claim, region = statement.claim, Region(statement.ranges)
    try:
        if parameters := _parameters(sp.Tuple(claim, *statement.given)):
            names = ", ".join(sorted(map(str, parameters)))
            raise Undecided(f"the weights of a complex network must be numbers: fill in {names}")
        models = PatchModels(region, clock)
        reader = TermReader(region.symbols, clock, models)
        return _ComplexDecision(reader, claim, statement.given).run(models)
    except Undecided as reason:
        return unknown(str(reason))


def _parameters(claim: sp.Basic) -> set[sp.Symbol]:
    return {symbol for part in claim.atoms(Application) for symbol in part.net.free_symbols}


class _OpenCell(NamedTuple):
    cell: Cell
    #: For each relation, an enclosure of its gap that was found on the cell's parent.
    gaps: dict[Term, Ball]


class _ComplexDecision:
    def __init__(self, reader: TermReader, claim: sp.Basic, given: Sequence[sp.Basic]) -> None:
        self._reader, self._claim = reader, claim
        #: True at a counterexample.
        denial = reader.term("not", [reader.read(claim)])
        self._failure = reader.term("all", [*map(reader.read, given), denial])
        below = postorder([self._failure], lambda t: t.args if t.kind in _CONDITIONS else ())
        self._relations = [term for term in below if term.kind not in _CONDITIONS]
        self._pieces = {term: self._in_pieces(term) for term in self._relations}
        #: The truth of each relation whose sides differ by a constant.
        self._settled: dict[Term, bool | None] = {}
        self._searches: list[BoxDecision[_OpenCell, Proof]] = []

    def run(self, models: PatchModels) -> Proof:
        try:
            return self._verdict(models)
        except OutOfTime as reason:
            return unknown(*self._best_bounds(), f"{reason}, with no proof and no counterexample")

    def _verdict(self, models: PatchModels) -> Proof:
        region = models.region
        for relation in self._relations:
            if (gap := self._constant_gap(relation.args[0], models)) is not None:
                plain = self._reader.term(relation.kind, [gap], relation.data)
                self._settled[relation] = models.value(plain, [])
        if TermBalls([], dict.fromkeys(self._relations) | self._settled)(self._failure) is False:
            return proved(
                "exact identities",
                "The networks were read from their weights, with the activations' identities.",
                "Multiplied out in the variables and their conjugates, the terms cancel.",
            )
        if region.has_symbolic_ends:
            return unknown("the ends of a complex claim's ranges must be numbers")
        for place in [*region.samples(8 if region.cell else 64), *self._kinks(region)]:
            if (proof := self._refutation(models, place)) is not None:
                return proof
        if region.cell is None:
            return unknown(
                "it is no exact identity, and bounds need a bounded range for each symbol"
            )
        for sharpness, most in _ATTEMPTS:
            examine = partial(self._examine, PatchModels(region, models.clock, sharpness))
            self._searches.append(BoxDecision(_OpenCell(region.cell, {}), partial(map, examine)))
            search = self._searches[-1].run(models.clock, most)
            if search.result is not None:
                return search.result
            if search.is_proved:
                return proved(
                    "ball arithmetic",
                    "The neurons' Taylor series were added in balls, with bounds on the tails.",
                    "The other terms were interpolated, with proved errors, or enclosed in balls.",
                    "The resulting bounds settle the claim on all of the ranges "
                    f"({plural(search.examined, 'cell')}).",
                )
        cells = plural(search.examined, "cell")
        return unknown(
            *self._best_bounds(),
            f"no counterexample was found, and {cells} did not settle the claim",
        )

    def _constant_gap(self, gap: Term, models: PatchModels) -> Term | None:
        if not gap.axes:
            return gap
        region = models.region
        if not region.has_symbolic_ends:  # Two values are cheaper than multiplying out.
            first, second = (models.value(gap, region.inside(p)) for p in region.samples(5)[3:])
            if abs(first - second) > 0:
                return None
        value = constant_value(gap, region.real_inputs, models.clock)
        return None if value is None else self._reader.combined([], value)

    def _examine(
        self, models: PatchModels, part: _OpenCell
    ) -> Settled | Split[_OpenCell] | Stop[Proof]:
        cell, count = part.cell, self._searches[-1].examined + 1
        varying = [relation for relation in self._relations if self._settled.get(relation) is None]
        with working_precision(128):
            gaps = {relation: self._gap(models, relation, cell) for relation in varying}
            truths = {r: TermBalls([], {r.args[0]: gap})(r) for r, gap in gaps.items()}
        if TermBalls([], self._settled | truths)(self._failure) is False:
            return Settled()
        unsure = [relation for relation in varying if truths[relation] is None] or self._relations
        relation = unsure[cell.depth % len(unsure)]
        found = [models.model(term, cell) for term in self._modelled(relation)]
        if count < 64 or count % 8 == 0:
            for place in _candidates(found, cell, count):
                if (proof := self._refutation(models, place)) is not None:
                    return Stop(proof)
        axis = split_axis(max(found, key=lambda model: model.patch.disc()[1]), cell)
        if axis is None or cell.depth > 30 * len(cell.axes):
            return Stop()
        return Split([_OpenCell(half, gaps) for half in cell.halves(axis)], priority=cell.depth)

    def _best_bounds(self) -> list[str]:
        """What the search that came closest has shown, as sentences."""
        if not self._searches:
            return []
        left = min(
            (search.open_boxes for search in self._searches),
            key=lambda parts: (_share(parts), -len(parts)),
        )
        steps = [
            f"The claim is proved on {floor(1000 * (1 - _share(left))) / 10:g}% of the ranges."
        ]
        for part in subterms(self._claim, below=lambda p: () if p.is_Relational else p.args):
            if part.is_Relational and (relation := self._reader.read(part)) in self._pieces:
                gaps = [open_cell.gaps.get(relation, UNDEFINED) for open_cell in left]
                most = max(
                    float_above(abs(g) if relation.kind == "zero" else -g.real) for g in gaps
                )
                if 0 < most < inf:
                    # Three digits are rounded to the nearest, so a little is added first.
                    steps.append(f"{formula_text(part)} fails by at most {most * 1.005:.3g}.")
        return steps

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

    def _gap(self, models: PatchModels, relation: Term, cell: Cell) -> Ball:
        """An enclosure on the cell of what the relation compares with zero."""
        rest, sizes = self._pieces[relation]
        gap = exact.to_ball(rest.data[0]) if rest.is_constant else models.enclosure(rest, cell)
        if relation.kind == "positive":
            gap = gap.real  # That the sides of an inequality are real is shown apart.
        for weight, part in sizes:
            patch = models.model(part.args[0], cell).patch
            size = between(arb(patch.least_size()), arb(patch.largest_size()))
            gap += exact.to_ball(weight) * size_power(part.data, size)
        return gap

    def _kinks(self, region: Region) -> Iterator[AxisValues]:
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

    def _refutation(self, models: PatchModels, place: AxisValues) -> Proof | None:
        point = models.region.inside(place)
        if models.value(self._failure, point) is not True:
            return None
        step = "At this point the claim fails in ball arithmetic, which rounds outward."
        return refuted("ball arithmetic", models.region.point(point), step)


def _share(parts: Sequence[_OpenCell]) -> float:
    """Of the volume of the ranges."""
    return sum(0.5**part.cell.depth for part in parts)


def _candidates(found: Sequence[PatchModel], cell: Cell, count: int) -> set[AxisValues]:
    peaks = {
        cell.place(model.patch.peak()[1]) for model in found if model.patch.coefficients.size > 1
    }
    # A value on a branch cut may be taken only on an edge.
    edges = map(cell.grid_point, range(4) if count == 1 else [count // 8 + count % 8])
    return peaks | {cell.place([0] * len(cell.box)), *edges}
