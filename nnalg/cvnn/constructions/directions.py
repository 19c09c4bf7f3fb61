"""Theorem 4.2: a polynomial as a sum of polynomials of one real variable, each on its own tile."""

from collections.abc import Iterator
from math import ceil, comb, factorial, prod

import numpy as np
from flint import acb, arb, fmpq, fmpq_mat, fmpz_mat

from nnalg.algebra.leaf import Leaf
from nnalg.cvnn.activation.tiles import SpecialActivation, Tile
from nnalg.cvnn.constructions.polynomials import Polynomials, in_powers
from nnalg.cvnn.constructions.specification import Specification, shallow
from nnalg.cvnn.constructions.stencil_size import ADVICE
from nnalg.scalars import exact
from nnalg.scalars.balls import rational_end
from nnalg.scalars.complex import tensors
from nnalg.support import limits
from nnalg.support.threads import working_precision

_USUAL_BITS = 40


def direction_count(inputs: int, degree: int) -> int:
    return comb(degree + 2 * inputs - 1, 2 * inputs - 1)


def require_directions(inputs: int, degree: int) -> None:
    limits.require(degree, limits.COMPLEX_DEGREE, "powers in the polynomial", ADVICE)
    limits.require(direction_count(inputs, degree), limits.DIRECTIONS, "directions", ADVICE)


def along_directions(spec: Specification, outputs: Polynomials, degree: int) -> Leaf:
    """For each output, a neuron for each direction in a simplex grid of this total degree."""
    directions = list(_splits(degree, 2 * spec.inputs))
    denominator = _denominator(spec, len(directions) * (degree + 1))
    tiles = []
    for output in outputs:
        terms: dict[tuple[int, ...], dict[tuple[int, int], tuple[int, int]]]
        terms = {direction: {} for direction in directions}
        powers = _powers(spec, output, degree)
        for power in range(degree + 1):
            spec.clock.check("solving for the directions")
            used = [direction for direction in directions if sum(direction[:-1]) <= power]
            for direction, parts in zip(used, _solved(powers, used, power), strict=True):
                terms[direction][power, 0] = _numerators(parts, denominator)
        tiles += [Tile(denominator, own) for own in terms.values()]
    weights = [
        [
            exact.gaussian(fmpq(x, degree), fmpq(-y, degree))
            for x, y in zip(d[::2], d[1::2], strict=True)
        ]
        for d in directions
    ]
    return _network(spec, weights, tiles)


def on_one_tile(spec: Specification, outputs: Polynomials, degree: int) -> Leaf:
    """In one variable a single neuron does it: its tile holds the whole polynomial."""
    denominator, tiles = _denominator(spec, (degree + 1) ** 2), []
    for output in outputs:
        entries = np.ndenumerate(_powers(spec, output, degree))
        terms = {(p, q): _numerators(_parts(v), denominator) for (p, q), v in entries}
        tiles.append(Tile(denominator, terms))
    return _network(spec, [[exact.ONE]], tiles)


def _network(spec: Specification, weights: list[list[exact.Exact]], tiles: list[Tile]) -> Leaf:
    """Each output has its own copy of the weights, and adds its neurons up."""
    outputs = len(tiles) // len(weights)
    first = spec.first_layer(weights * outputs, [fmpq(3 * tile.encoded()) for tile in tiles])
    sums = [[fmpq(j // len(weights) == row) for j in range(len(tiles))] for row in range(outputs)]
    return shallow(first, SpecialActivation(), sums)


def _powers(spec: Specification, chebyshev: np.ndarray, degree: int) -> np.ndarray:
    thinnest = min((half for half in spec.halves if half), default=1)
    with working_precision(spec.bits + degree * ceil(tensors.log2(arb(4 / thinnest)))):
        return in_powers(spec, chebyshev)


def _solved(powers: np.ndarray, directions: list[tuple[int, ...]], power: int) -> list[list[fmpq]]:
    """The g, by its two parts, with which the sum of g (direction . v)^power is that part of p."""
    exponents = list(_splits(power, powers.ndim))
    matrix = fmpz_mat([[prod(map(pow, d, exponent)) for d in directions] for exponent in exponents])
    wanted = []
    for exponent in exponents:
        scale = fmpq(sum(directions[0]) ** power * prod(map(factorial, exponent)), factorial(power))
        is_present = all(map(int.__lt__, exponent, powers.shape))
        wanted.append([part * scale for part in _parts(powers[exponent] if is_present else acb(0))])
    solution: list[list[fmpq]] = fmpq_mat(matrix).solve(fmpq_mat(wanted)).tolist()
    return solution


def _parts(value: acb) -> list[fmpq]:
    return [rational_end(part.mid()) for part in (value.real, value.imag)]


def _numerators(parts: list[fmpq], denominator: int) -> tuple[int, int]:
    real, imaginary = (int((part * denominator).round()) for part in parts)
    return real, imaginary


def _denominator(spec: Specification, coefficients: int) -> int:
    """Fine enough that rounding so many coefficients hardly shows."""
    bits = _USUAL_BITS - min(0, ceil(tensors.log2(spec.size)))
    if spec.tol is not None:
        bits = max(bits, ceil(tensors.log2(16 * coefficients / spec.goal)))
    return int(2**bits)


def _splits(total: int, parts: int) -> Iterator[tuple[int, ...]]:
    """The tuples of so many whole numbers with this sum."""
    if parts == 1:
        yield (total,)
        return
    for first in range(total + 1):
        for rest in _splits(total - first, parts - 1):
            yield first, *rest
