"""Convex polytopes with rational vertices: cutting them, and polynomials on them, all exactly."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations, product

from flint import fmpq, fmpq_mat, fmpq_mpoly_ctx

from nnalg.scalars.exact import ONE, ZERO
from nnalg.support.clock import spend
from nnalg.support.threads import cached_property
from nnalg.verify.real.circuits.sampling import Place
from nnalg.verify.search.boxes import Box

#: The weight of each monomial, which is given by its exponents.
RationalTerms = Mapping[tuple[int, ...], fmpq]


class Polytope:
    """It has an interior. Each vertex comes with a bit for each bounding plane that it lies on."""

    def __init__(self, vertices: Sequence[Place], planes: Sequence[int]) -> None:
        self.vertices, self._planes = vertices, planes
        self.dimension = len(vertices[0])

    @classmethod
    def of_box(cls, box: Box) -> "Polytope":
        corners = product((0, 1), repeat=len(box))
        planes = [sum(1 << 2 * axis + end for axis, end in enumerate(own)) for own in corners]
        return cls(list(product(*box)), planes)

    def moved(self, vertices: Sequence[Place]) -> "Polytope":
        """Its image under a one-to-one affine map that takes its vertices to these."""
        return Polytope(vertices, self._planes)

    @cached_property
    def box(self) -> Box:
        """The least one around it."""
        return tuple((min(values), max(values)) for values in zip(*self.vertices, strict=True))

    @cached_property
    def is_box(self) -> bool:
        return len(self.vertices) == 2**self.dimension and all(
            x in side for vertex in self.vertices for x, side in zip(vertex, self.box, strict=True)
        )

    @cached_property
    def centre(self) -> Place:
        return _mean(self.vertices)

    @cached_property
    def volume(self) -> fmpq:
        if self.is_box:
            return math.prod((high - low for low, high in self.box), start=ONE)
        return sum((size for _, size in self._simplices), ZERO) / math.factorial(self.dimension)

    def heights(self, slopes: Sequence[fmpq], constant: fmpq = ZERO) -> list[fmpq]:
        """An affine function at each vertex."""
        spend(6e-7 * len(self.vertices) * (self.dimension + 2))
        return [sum(map(fmpq.__mul__, slopes, vertex), constant) for vertex in self.vertices]

    def cut(self, heights: Sequence[fmpq]) -> list["Polytope"]:
        """The parts on either side of the zeros of an affine function that takes both signs."""
        bit = 1 << max(self._planes).bit_length()
        sides: list[list[int]] = [[], [], []]
        for index, height in enumerate(heights):
            sides[1 + (height > 0) - (height < 0)].append(index)
        below, on, above = sides
        spend(3e-5 + 1e-6 * len(below) * len(above))
        vertices, planes = [self.vertices[i] for i in on], [self._planes[i] | bit for i in on]
        for first, second in product(below, above):
            shared = self._planes[first] & self._planes[second]
            if self._is_an_edge(shared):
                share = heights[first] / (heights[first] - heights[second])
                ends = zip(self.vertices[first], self.vertices[second], strict=True)
                vertices.append(tuple(a + (b - a) * share for a, b in ends))
                planes.append(shared | bit)
        return [
            Polytope(
                [*(self.vertices[i] for i in side), *vertices],
                [*(self._planes[i] for i in side), *planes],
            )
            for side in (below, above)
        ]

    def integral(self, terms: RationalTerms) -> fmpq:
        if not any(map(any, terms)):
            return sum(terms.values(), ZERO) * self.volume
        if self.is_box:
            spend(2e-6 * len(terms) * self.dimension)
            moment = cache(lambda axis, n: _moment(*self.box[axis], n))
            axes = range(self.dimension)
            return sum(
                (math.prod(map(moment, axes, own), start=w) for own, w in terms.items()), ZERO
            )
        ring = fmpq_mpoly_ctx.get(("t", self.dimension))
        polynomial, total = ring.from_dict(dict(terms)), ZERO
        for (apex, *others), size in self._simplices:
            maps = [
                sum(((v[axis] - x) * t for v, t in zip(others, ring.gens(), strict=True)), x)
                for axis, x in enumerate(apex)
            ]
            moved = polynomial.compose(*maps)
            spend(5e-5 + 1e-5 * len(moved))
            total += size * sum((w * _simplex_moment(own) for own, w in moved.terms()), ZERO)
        return total

    def extremes(self, terms: RationalTerms) -> list[tuple[fmpq, Place]]:
        """The least and the largest value of a polynomial of degree two or less, and their places.

        Each is taken at a vertex, or at the only stationary point of some face of a simplex.
        """

        def value(place: Place) -> fmpq:
            spend(2e-6 * len(terms) * self.dimension)
            return sum((math.prod(map(pow, place, own), start=w) for own, w in terms.items()), ZERO)

        places = list(self.vertices)
        if any(sum(exponents) > 1 for exponents in terms):
            blossom = cache(lambda a, b: 2 * value(_mean([a, b])) - (value(a) + value(b)) / 2)
            faces = {
                face: None
                for corners, _ in self._simplices
                for count in range(2, len(corners) + 1)
                for face in combinations(corners, count)
            }
            for face in faces:
                rows = [[*(blossom(a, b) for b in face), ONE] for a in face]
                system = fmpq_mat([*rows, [ONE] * len(face) + [ZERO]])
                if system.det():
                    *shares, _ = system.solve(fmpq_mat([[0]] * len(face) + [[1]])).entries()
                    if min(shares) > 0:
                        places.append(tuple((fmpq_mat([shares]) * fmpq_mat(face)).entries()))
        found = [(value(place), place) for place in places]
        return [min(found), max(found)]

    def _is_an_edge(self, planes: int) -> bool:
        """Whether exactly two vertices lie on all of these planes."""
        if planes.bit_count() < self.dimension - 1:
            return False
        return sum(own & planes == planes for own in self._planes) == 2

    @cached_property
    def _simplices(self) -> list[tuple[list[Place], fmpq]]:
        """A triangulation: the corners of each simplex, and its volume times dimension!."""
        found = []
        for indices in self._triangulated(frozenset(range(len(self.vertices))), self.dimension):
            spend(3e-5)
            apex, *others = corners = [self.vertices[index] for index in indices]
            edges = fmpq_mat([list(map(fmpq.__sub__, vertex, apex)) for vertex in others])
            found.append((corners, abs(edges.det())))
        return found

    def _triangulated(self, face: frozenset[int], dimension: int) -> Iterator[list[int]]:
        """A face is the union of the cones from one vertex over the facets that miss it."""
        if len(face) == dimension + 1:
            yield sorted(face)
            return
        bits = range(max(self._planes).bit_length())
        inner = {frozenset(i for i in face if self._planes[i] >> bit & 1) for bit in bits} - {face}
        apex = min(face)
        for facet in inner:
            if apex not in facet and not any(facet < other for other in inner):
                yield from ([apex, *rest] for rest in self._triangulated(facet, dimension - 1))


def _mean(places: Sequence[Place]) -> Place:
    return tuple(sum(values, ZERO) / len(places) for values in zip(*places, strict=True))


def _moment(low: fmpq, high: fmpq, power: int) -> fmpq:
    return (high ** (power + 1) - low ** (power + 1)) / (power + 1)


@cache
def _simplex_moment(exponents: tuple[int, ...]) -> fmpq:
    """The integral of a monomial over the standard simplex."""
    above = math.prod(map(math.factorial, exponents))
    return fmpq(above, math.factorial(sum(exponents) + len(exponents)))
