"""Rigorous bounds on what each neuron takes in, layer by layer."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from flint import fmpq

from nnalg.optimizer.units import OptionalBound, PreActivation, sum_of_ends
from nnalg.scalars.exact import ONE, ZERO, Combination, Exact, sign
from nnalg.scalars.hinges import RELU, Hinges
from nnalg.support.clock import Clock
from nnalg.verify.search.boxes import rational_bounds

OpenBounds = tuple[OptionalBound, OptionalBound]

# Past this many breakpoints in all, one input is treated like several.
_MOST_BREAKPOINTS = 150_000
_LONGEST_BITS = 512


class NeuronBounds:
    """Bounds for units that read the latest layer.

    Neurons whose weights are proportional are functions of one value, so any sum of them is bounded
    exactly. With one input, all neurons are, for as long as their pieces are few.
    """

    def __init__(self, spans: Sequence[OpenBounds], clock: Clock) -> None:
        self._clock = clock
        self._spans: dict[Hashable, OpenBounds] = dict(enumerate(spans))
        self._neurons: list[tuple[Hashable, Hinges]] = [(i, Hinges(ONE, ZERO)) for i in self._spans]
        self._whole = spans[0]
        self._pieces = [Hinges(ONE, ZERO)] if len(spans) == 1 else None
        self._breakpoints = 0

    def bound(self, units: Sequence[PreActivation]) -> None:
        """Narrow the bounds of the units."""
        known: dict[Hashable, OpenBounds] = {}
        numbers = (number for unit in units for number in (unit.bias, *unit.weights.values()))
        if any(isinstance(number, Combination) for number in numbers):
            self._pieces = None  # Irrational breakpoints are too slow to sort.
        for unit in (unit for unit in units if unit.weights):
            self._clock.check()
            scale, direction = unit.direction()
            if direction not in known:
                known[direction] = self._span(unit.times(1 / scale))
            bounded = PreActivation({}, ZERO, *known[direction]).times(scale)
            below, above = rational_bounds(unit.bias)
            unit.narrow(sum_of_ends(bounded.low, below), sum_of_ends(bounded.high, above))

    def advance(self, units: Sequence[PreActivation], are_relus: Sequence[bool]) -> None:
        """Make these units the latest layer. Those of other activations are left unbounded."""
        if not all(are_relus):
            self._pieces = None
        if self._pieces is not None:
            pieces = [_relu(self._function(unit, unit.bias), self._whole) for unit in units]
            self._pieces = pieces if self._breakpoints <= _MOST_BREAKPOINTS else None
        self._spans, self._neurons = {}, []
        for position, (unit, is_relu) in enumerate(zip(units, are_relus, strict=True)):
            if not is_relu:
                self._spans[position] = (None, None)
                self._neurons.append((position, Hinges(ONE, ZERO)))
                continue
            scale, direction = unit.direction()
            below, above = rational_bounds(-unit.bias)
            moved = PreActivation(
                {}, ZERO, sum_of_ends(unit.low, below), sum_of_ends(unit.high, above)
            )
            value = moved.times(1 / scale)
            self._spans.setdefault(direction, (value.low, value.high))
            self._neurons.append((direction, _relu(Hinges(scale, unit.bias), (None, None))))

    def _function(self, unit: PreActivation, bias: Exact) -> Hinges:
        assert self._pieces is not None
        terms = [(weight, self._pieces[column]) for column, weight in unit.weights.items()]
        self._breakpoints += sum(len(term.bends) for _, term in terms)
        return Hinges.combined(terms, bias)

    def _span(self, unit: PreActivation) -> OpenBounds:
        """Bounds on the weighted sum, without the bias."""
        if self._pieces is not None:
            return _extremes(self._function(unit, ZERO), self._whole)
        groups = defaultdict(list)
        for column, weight in unit.weights.items():
            direction, function = self._neurons[column]
            groups[direction].append((weight, function))
        low: OptionalBound = ZERO
        high: OptionalBound = ZERO
        for direction, terms in groups.items():
            least, most = _extremes(Hinges.combined(terms), self._spans[direction])
            low, high = sum_of_ends(low, least), sum_of_ends(high, most)
        return _shortened(low, -1), _shortened(high, 1)


def _relu(function: Hinges, span: OpenBounds) -> Hinges:
    return RELU.after(function, *span, most=2 * len(function.bends) + 4)


def _extremes(function: Hinges, span: OpenBounds) -> OpenBounds:
    low, high = span
    ends = [
        end for end in (low, high, *function.knots[:1], *function.knots[-1:]) if end is not None
    ]
    start = min(ends, default=ZERO) if low is None else low
    stop = max(ends, default=ZERO) if high is None else high
    least, most = function.extremes(start, stop)
    escapes = {-sign(function.slope) * (low is None), sign(function.lines[-1][0]) * (high is None)}
    return (
        None if -1 in escapes else rational_bounds(least)[0],
        None if 1 in escapes else rational_bounds(most)[1],
    )


def _shortened(end: OptionalBound, outward: int) -> OptionalBound:
    """The bound, moved outward to fewer digits once it has very many."""
    if end is None or end.height_bits() <= _LONGEST_BITS:
        return end
    step = fmpq(2) ** (end.p.bit_length() - end.q.bit_length() - _LONGEST_BITS // 4)
    return ((end / step).floor() + (outward > 0)) * step
