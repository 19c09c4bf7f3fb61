"""Finding Euclidean norms in the weights: a pair of values that is turned and reflected repeatedly.

Let u^2 + v^2 = g r^2, with |v| <= s u. For any t > 0, the pair u' = u + t |v|, v' = |v| - t u has
u'^2 + v'^2 = (1 + t^2) g r^2 and, by the tangent of a difference, |v'| <= s' u' for the larger
s' of t and (s - t)/(1 + s t).

The first value of such a pair lies between sqrt(g) r / sqrt(1 + s^2) and sqrt(g) r. A chain
starts with u = p + q, v = q - p for values p, q >= 0, where r^2 = p^2 + q^2, g = 2 and s = 1.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from flint import arb, fmpq

from nnalg.scalars import exact
from nnalg.scalars.balls import rational_end
from nnalg.scalars.exact import ONE, ZERO, Exact
from nnalg.scalars.functions.unary import power
from nnalg.verify.real.circuits.circuit import Circuit
from nnalg.verify.real.circuits.forms import Atom, Form, Input, Noise, Product, Relu, atoms_under

_ROOT = power(exact.to_sympy(fmpq(1, 2)))
_ROUNDING = fmpq(1, 2**20)


class _Length(NamedTuple):
    """A value that is within `blur` of the root of `square`, which is at most `most`."""

    square: Form
    most: Exact
    blur: Exact = ZERO

    def scaled(self, factor: Exact) -> "_Length":
        return _Length(self.square * factor**2, self.most * factor**2, self.blur * factor)


class _Pair(NamedTuple):
    """u, v, r, g and s of the statement above."""

    along: Form
    across: Form
    length: _Length
    gain: Exact
    slope: Exact


class RotationReader:
    def __init__(
        self, circuit: Circuit, linear_range: Callable[[Form], tuple[Exact, Exact]]
    ) -> None:
        self._circuit, self._linear_range = circuit, linear_range
        #: The affine values that the target squares.
        self._squared: list[Form] = []
        #: Each pair, under the base and knot of the neuron that reflects it.
        self._pairs: dict[tuple[Form, Exact], _Pair] = {}
        #: For the noise of each norm that was found: the norm, and its length.
        self._norms: dict[Atom, tuple[Form, _Length]] = {}

    def follow(self, targets: Sequence[Form]) -> None:
        products = (atom.arguments for atom in atoms_under(targets) if isinstance(atom, Product))
        self._squared = [a for a, b in products if a == b and _is_affine(a)]

    @property
    def count(self) -> int:
        return len({length.square.normalised()[1] for _, length in self._norms.values()})

    def read(self, value: Form) -> Form | None:
        """If the value is the first of a pair, and so not negative: a form that equals it."""
        relus = [atom for atom in value.terms if isinstance(atom, Relu)]
        if not relus or not all(
            isinstance(w, fmpq) for w in [*value.terms.values(), value.constant]
        ):
            return None
        mirror = max(relus, key=lambda atom: atom.serial)
        (base,), weight = mirror.arguments, value.terms[mirror] / 2
        along = value - _absolute(mirror) * weight
        known = self._pairs.get((base, mirror.knot))
        pair = known or self._first_pair(along, base - mirror.knot)
        if pair is None or not weight > 0 or not (factor := _multiple(along, pair.along)):
            return None
        reflected = _absolute(mirror) * abs(pair.across.terms[base.latest])
        turn = weight / factor / abs(pair.across.terms[base.latest])
        turned = _Pair(
            value,
            (reflected - pair.along * turn) * factor,
            pair.length,
            pair.gain * (1 + turn**2) * factor**2,
            max(turn, (pair.slope - turn) / (1 + pair.slope * turn)),
        )
        # One turn may be a coincidence, and is far too coarse to gain by.
        image = self._as_norm(turned) if known else value
        self._pairs[turned.across.normalised()[1:]] = turned._replace(along=image)
        return image

    def _first_pair(self, along: Form, across: Form) -> _Pair | None:
        ratio = along.terms.get(across.latest, ZERO) / across.terms[across.latest]
        if not ratio or not isinstance(ratio, fmpq):
            return None
        first, second = (self._length((along + across * (s * ratio)) * fmpq(1, 2)) for s in (1, -1))
        if first is None or second is None:
            return None
        length = _Length(*(a + b for a, b in zip(first, second, strict=True)))
        return _Pair(along, across * ratio, length, 2 * ONE, ONE)

    def _length(self, value: Form) -> _Length | None:
        """For a value that is surely not negative."""
        if not value.terms:
            return None
        head, root = value.latest, value
        if head in self._norms:
            norm, length = self._norms[head]
            return length.scaled(factor) if (factor := _multiple(value, norm)) else None
        if isinstance(head, Relu):
            if not _is_affine(head.arguments[0]):
                return None
            if factor := _multiple(value, _absolute(head)):
                root = (head.arguments[0] - head.knot) * factor
            elif not any(
                _multiple(value, half) for half in (head.form, _absolute(head) - head.form)
            ):
                return None
        elif not _is_affine(value) or self._linear_range(value)[0] < 0:
            return None
        low, high = self._linear_range(root)
        if not all(isinstance(n, fmpq) for n in (low, high, root.constant, *root.terms.values())):
            return None
        size, blur = max(-low, high), ZERO
        scale, base, knot = root.normalised()
        # A root would magnify the little by which rounded weights miss the target's own square.
        for own in self._squared:
            miss = max(map(abs, self._linear_range(root - own * scale)))
            if isinstance(miss, fmpq) and miss < size * _ROUNDING:
                base, knot, blur = own, ZERO, miss
        square = self._circuit.atom(Product, (base - knot,) * 2) * scale**2
        return _Length(square, (size + blur) ** 2, blur)

    def _as_norm(self, pair: _Pair) -> Form:
        square, most, blur = pair.length
        scale, base, _ = square.normalised()
        top = arb(pair.gain).sqrt()
        bottom = top / arb(1 + pair.slope**2).sqrt()
        weight = rational_end(((top + bottom) / 2 * arb(scale).sqrt()).mid())
        middle = arb(weight) / arb(scale).sqrt()
        spread = abs(top - middle).max(abs(bottom - middle)) * arb(most).sqrt() + top * blur
        radius = rational_end(spread.upper())
        root = self._circuit.smooth(_ROOT, base) * weight
        noise = Noise((base,), -radius, radius)
        factor = weight**2 / scale
        self._norms[noise] = root + noise.form, _Length(square * factor, most * factor, radius)
        return self._norms[noise][0]


def _absolute(relu: Relu) -> Form:
    return relu.form * 2 - (relu.arguments[0] - relu.knot)


def _is_affine(form: Form) -> bool:
    return all(isinstance(atom, Input) for atom in form.terms)


def _multiple(form: Form, unit: Form) -> Exact | None:
    """The positive factor that takes `unit` to `form`, if there is one."""
    factor = form.terms.get(unit.latest, ZERO) / unit.terms[unit.latest]
    return factor if factor > 0 and form == unit * factor else None
