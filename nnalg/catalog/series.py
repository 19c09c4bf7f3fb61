"""Powers, polynomials, and the series for exp, cos, sin and the exponential of an integral."""

from collections.abc import Callable, Sequence
from itertools import cycle, islice
from typing import Any

import sympy as sp

from nnalg.algebra.construction import Construction, Cpy
from nnalg.algebra.families.recursion import Recursion
from nnalg.algebra.layers.layer_runs import Run, staircase
from nnalg.algebra.layers.written_arrays import read_array
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Sum
from nnalg.algebra.parameters import counted, read_accuracy, read_count
from nnalg.catalog.basic import Aff, Tun
from nnalg.catalog.levels import M_prd
from nnalg.catalog.quadrature import Etr
from nnalg.catalog.squares import Prd
from nnalg.scalars import exact
from nnalg.scalars.numbers import Scalar, Size, plain
from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief


class Series(Construction, closed_forms=True):
    """A network of `products` blocks of layers, each as deep as Prd(q, eps)."""

    n: Size
    pair: tuple[sp.Expr, sp.Expr]
    levels: Size
    products_per_term = 1

    def __init__(self, n: Scalar, q: Scalar = None, eps: Scalar = None) -> None:
        self._read(n, q, eps)
        self._describe_series((self.n, *self.pair))

    def _read(self, n: Scalar, q: Scalar, eps: Scalar) -> None:
        n, pair = read_count(n, f"n of {self.name}", 0), read_accuracy(self.name, q, eps)
        if isinstance(n, int):
            limits.require(n, limits.DEGREE, f"terms in {self.name}")
        self._set(n=n, pair=pair, levels=plain(M_prd(*pair)))

    def _describe_series(self, arguments: tuple[Any, ...], input_dim: Size = 1) -> None:
        depth = self.products * self.levels + 1
        self._describe(arguments, input_dim, depth=depth, pair=self.pair, needs=self.levels)

    @property
    def products(self) -> Size:
        return self.products_per_term * counted(self.n, 0)

    def hidden_runs(self) -> list[Run]:
        return staircase(self.products, self.levels, self.block_width)

    def block_width(self, j: Size) -> Size:
        """The width in block j of a sum of all powers up to n: those from j on, and j tunnels."""
        n = self.products
        return (n - j + 1) * (24 + n - j) + 2 * j

    def sum_of_powers(self, weight: Callable[[Size], sp.Expr]) -> Network:
        """The terms i = 0, ..., n, each a power that is padded to the depth of the last."""

        def term(i: Size) -> Network:
            padding = self.products_per_term * (self.n - i) * self.levels
            return weight(i) * (Tun(padding + 1) @ Pwr(self.products_per_term * i, *self.pair))

        if isinstance(self.n, int):
            return Sum(*map(term, range(self.n + 1)))
        i = sp.Dummy("i", integer=True, nonnegative=True)
        return Sum(term(i), (i, 0, self.n))


class Pwr(Series, closed_forms=True):
    """x^n, by n products."""

    def definition(self) -> Network:
        if self.n == 0:
            return Aff(0, 1)
        if not isinstance(self.n, int) and not self.n.is_positive:
            self.require_numbers("The definition of Pwr, which differs at n = 0,")
        return self.recursion().step(self.n)

    def recursion(self) -> Recursion[Network]:
        def at(n: Size) -> Network:
            return Pwr(n, *self.pair)

        def step(n: Size) -> Network:
            previous = at(n - 1)
            return Prd(*self.pair) @ (Tun(previous.depth) | previous) @ Cpy(2, 1)

        return Recursion((Pwr, self.pair), self.n, least=0, start=1, at=at, step=step)

    def block_width(self, j: Size) -> Size:
        return 24 + 2 * (self.products - j)


class Pnm(Series, closed_forms=True):
    """The polynomial with these coefficients, constant term first.

    With `degree`, which may be a symbol, the coefficients repeat up to that degree.
    """

    def __init__(
        self, coefficients: Any, q: Scalar = None, eps: Scalar = None, degree: Scalar = None
    ) -> None:
        array = read_array(coefficients, "The coefficients of Pnm")
        if array.ndim != 1 or not array.size:
            raise NnalgError(f"Pnm needs a flat list of coefficients, not {brief(coefficients)}.")
        numbers = array.tolist() if array.dtype == object else map(exact.from_float, array.tolist())
        weights = tuple(map(exact.to_sympy, numbers))
        self._read(len(weights) - 1 if degree is None else degree, q, eps)
        if isinstance(self.n, int):
            weights = tuple(islice(cycle(weights), self.n + 1))
        self._describe_series((weights, *self.pair, None if isinstance(self.n, int) else self.n))
        self._set(is_complex=any(exact.is_complex(exact.from_sympy(c)) for c in weights))

    def definition(self) -> Network:
        weights = self.arguments[0]
        if len(weights) == 1:
            return self.sum_of_powers(lambda i: weights[0])
        self.known(self.n)
        return self.sum_of_powers(weights.__getitem__)

    def written_arguments(self) -> tuple[Sequence[Any], dict[str, Any]]:
        return self.arguments[:3], {} if isinstance(self.n, int) else {"degree": self.n}


class Xpn(Series, closed_forms=True):
    """exp(x), by its Taylor polynomial of degree n."""

    def definition(self) -> Network:
        if isinstance(self.n, int):
            return Pnm([1 / sp.factorial(i) for i in range(self.n + 1)], *self.pair)
        return self.sum_of_powers(lambda i: 1 / sp.factorial(i))


class Csn(Series, closed_forms=True):
    """cos(x), by its Taylor polynomial of degree 2n. Only the even powers are built."""

    products_per_term = 2

    def definition(self) -> Network:
        return self.sum_of_powers(lambda i: (-1) ** i / sp.factorial(2 * i))

    def block_width(self, j: Size) -> Size:
        n, tunnels = counted(self.n, 0), (j + 1) // 2
        return (n - tunnels + 1) * (24 - 2 * j + 2 * (n + tunnels)) + 2 * tunnels


class Sne(Csn, closed_forms=True):
    """sin(x) as cos(x - pi/2), so it is most accurate near pi/2."""

    def definition(self) -> Network:
        return Csn(self.n, *self.pair) @ Aff(1, -sp.pi / 2)


class E(Series, closed_forms=True):
    """exp of the integral of f, from N + 1 samples of f that lie h apart."""

    def __init__(
        self, n: Scalar, N: Scalar, h: Scalar, q: Scalar = None, eps: Scalar = None
    ) -> None:
        self._read(n, q, eps)
        integral = Etr(N, h)
        self._describe_series((self.n, *integral.arguments, *self.pair), integral.input_dim)

    def definition(self) -> Network:
        return Xpn(self.n, *self.pair) @ Etr(*self.arguments[1:3])
