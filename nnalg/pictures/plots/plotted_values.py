"""The values that a plot shows.

An even grid would lie about these networks: Phi(20) has no error at all on a binary grid. So places
are scattered, as many as a time budget allows. Errors are computed in floats, checked in high
precision, and computed again in high precision if rounding would show.
"""

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from flint import arb

from nnalg.pictures.plots.ball_batches import BallBatch, as_balls
from nnalg.pictures.plots.breakpoints import breakpoints
from nnalg.pictures.plots.plot_request import PlotRequest
from nnalg.pictures.plots.target_values import TargetValues, network_floats
from nnalg.scalars.functions.scalar_function import real_or_nan
from nnalg.support import limits
from nnalg.support.clock import Clock
from nnalg.support.errors import NnalgError
from nnalg.support.threads import working_precision

T = TypeVar("T")

#: Processor time for one pass over the places. A slow network gets fewer of them.
SECONDS = 2.0
LARGEST_VALUE = 1e300  # Anything larger counts as infinite.
_LINE_SIZES = [2**power for power in range(5, 19)]
_MAP_SIZES = [side**2 for side in (9, 13, 17, 25, 33, 49, 65, 97, 129, 193, 257)]
_MOST_PRECISE_PLACES = 2**14
_VISIBLE = 0.02  # rounding, as a share of the largest error
_SMALL = 1e-7  # an error below this share of the values may be the network's rounding
_CHECKED = 12  # places with the largest errors, and as many others
_ZERO = arb(2) ** -1000


class PlotSamples(NamedTuple):
    """`places` has a row for each axis, `values` one for each output; NaN means undefined.

    On a map the places are a square lattice of this `side`, then a scattered place near each
    lattice point, then any others.
    """

    places: np.ndarray
    values: np.ndarray
    side: int = 0


class PlotData(NamedTuple):
    values: PlotSamples
    targets: PlotSamples | None = None
    errors: PlotSamples | None = None
    #: Whether the errors come from high precision.
    is_precise: bool = False


def measure(request: PlotRequest) -> PlotData:
    with np.errstate(all="ignore"), Clock(task="Plotting") as clock:
        sizes = _LINE_SIZES if len(request.axes) == 1 else _MAP_SIZES
        known = np.hstack([request.witnesses, breakpoints(request)])
        network_floats(
            request.net, request.inputs(_places(request, sizes[0], known)[0][:, :1])
        )  # Compiles.
        found = _largest_affordable(sizes, lambda size: _in_floats(request, size, known), clock)
        if request.target is None or found.errors is None:
            return found
        if np.isnan(found.errors.values).all():
            kind = "" if request.is_complex else " real"
            raise NnalgError(
                f"The target {request.target.name} has no finite{kind} value to compare with "
                "on these ranges. Give other ranges."
            )
        errors = _precise_errors(request, request.target, found.values, found.errors, clock)
        return found if errors is None else found._replace(errors=errors, is_precise=True)


def _largest_affordable(sizes: Sequence[int], work: Callable[[int], T], clock: Clock) -> T:
    size = sizes[0]
    while True:
        clock.check(f"{size:,} points")
        started = time.thread_time()
        result = work(size)
        growth = min(16, SECONDS / max(time.thread_time() - started, 1e-6))
        larger = [other for other in sizes if size < other <= growth * size]
        if not larger:
            return result
        size = larger[-1]


def _places(request: PlotRequest, size: int, known: np.ndarray) -> tuple[np.ndarray, int]:
    random = np.random.default_rng(size)
    if len(request.axes) == 1:
        side, shares = 0, np.append((np.arange(size) + random.random(size)) / size, [0, 1])[None]
    else:
        side = math.isqrt(size)
        lattice = np.reshape(np.meshgrid(*[np.linspace(0, 1, side)] * 2), (2, size))
        scattered = lattice + (random.random(lattice.shape) - 0.5) / (side - 1)
        shares = np.hstack([lattice, 1 - np.abs(1 - np.abs(scattered))])  # Edges reflect.
    low, high = np.array([(axis.low, axis.high) for axis in request.axes]).T[:, :, None]
    places = np.hstack([np.clip(low * (1 - shares) + high * shares, low, high), known])
    return places if side else np.unique(places)[None], side


def _in_floats(request: PlotRequest, size: int, known: np.ndarray) -> PlotData:
    places, side = _places(request, size, known)
    inputs = request.inputs(places)
    values = PlotSamples(places, _defined(request, network_floats(request.net, inputs)), side)
    if request.target is None:
        return PlotData(values)
    targets = values._replace(values=_defined(request, request.target.floats(inputs)))
    return PlotData(values, targets, values._replace(values=values.values - targets.values))


def _defined(request: PlotRequest, values: np.ndarray) -> np.ndarray:
    values = values.astype(complex) if request.is_complex else real_or_nan(values)
    undefined = complex(np.nan, np.nan) if request.is_complex else np.nan
    return np.where(np.abs(values) <= LARGEST_VALUE, values, undefined)


def _precise_errors(
    request: PlotRequest,
    target: TargetValues,
    values: PlotSamples,
    errors: PlotSamples,
    clock: Clock,
) -> PlotSamples | None:
    """The errors in high precision, or None if those in floats are good enough."""
    sizes = np.nan_to_num(np.abs(errors.values)).max(axis=0)
    worst = np.argsort(sizes)[-_CHECKED:]
    checked = np.append(worst, np.random.default_rng(0).integers(len(sizes), size=_CHECKED))
    is_small = sizes.max() <= _SMALL * max(1, np.nanmax(np.abs(values.values)))
    precise = _PreciseErrors(request, target, is_small)
    truth = precise(errors.places[:, checked])
    rounding = np.nan_to_num(np.abs(truth - errors.values[:, checked])).max()
    if rounding <= _VISIBLE * np.nan_to_num(np.abs(truth)).max():
        return None

    def work(size: int) -> PlotSamples:
        places, side = _places(
            request, size, np.hstack([request.witnesses, errors.places[:, worst]])
        )
        undefined = np.isnan(_defined(request, target.floats(request.inputs(places))))
        return PlotSamples(places, np.where(undefined, np.nan, precise(places)), side)

    ladder = _MAP_SIZES if errors.side else _LINE_SIZES
    return _largest_affordable([n for n in ladder if n <= _MOST_PRECISE_PLACES], work, clock)


class _PreciseErrors:
    """Errors with as many bits as they need. Large ones need them for the target alone."""

    def __init__(self, request: PlotRequest, target: TargetValues, are_small: bool) -> None:
        self._request, self._target, self._are_small = request, target, are_small
        self._network = BallBatch(request.net)
        self._bits = 128

    def __call__(self, places: np.ndarray) -> np.ndarray:
        while True:
            with working_precision(self._bits):
                values, targets = self._balls(places)
                errors = values - targets
            known = [error for error in errors.flat if error.is_finite()]
            largest = max((error.abs_lower() for error in known), default=0)
            is_sharp = all(error.rad() <= _ZERO.max(largest / 1000) for error in known)
            if is_sharp and (not self._are_small or all(v.is_finite() for v in values.flat)):
                rounded = [
                    0 if e.is_finite() and e.contains(0) else complex(e) for e in errors.flat
                ]
                return _defined(self._request, np.array(rounded, complex).reshape(errors.shape))
            self._bits *= 2
            limits.require(self._bits, limits.PRECISION_BITS, "bits needed for the error")

    def _balls(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        request, floats = self._request, self._request.inputs(places)
        inputs = as_balls(floats)
        if not self._are_small:
            return as_balls(network_floats(request.net, floats)), self._target.balls(inputs)
        if self._target.is_exact:
            # Floats are a binary grid too. An irrational step, too small to see, leaves it.
            centre = request.inputs(
                np.array([[(axis.low + axis.high) / 2] for axis in request.axes])
            )
            steps = as_balls(np.random.default_rng(0).uniform(0, 2.0**-48, places.shape[1:]))
            inputs = inputs + (as_balls(centre) - inputs) * steps / arb(3).sqrt()
        return self._network(inputs), self._target.balls(inputs)
