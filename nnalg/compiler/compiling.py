"""`approximate`: from a formula to a small network with a certificate."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

from nnalg.algebra.certificate import Certificate, carried_over
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import read_count
from nnalg.algebra.tolerance import Tolerance, read_tolerance
from nnalg.compiler.budget import OutOfReach, smallest_build
from nnalg.compiler.goal import MEASURES, Goal
from nnalg.compiler.request import CompilerRequest, read_request
from nnalg.compiler.stage_graph import StageGraph
from nnalg.scalars import exact
from nnalg.scalars.float_types import DOUBLE, read_dtype
from nnalg.scalars.ranges import read_ranges
from nnalg.support import limits
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import NnalgError, brief
from nnalg.verify.certifying import Accuracy, certify_accuracy
from nnalg.verify.rounding.guarantee import NEGLIGIBLE, certify_rounded
from nnalg.verify.search.boxes import float_below

TIMEOUT = 300
# The share of the tolerance that a build uses: a proof is a little loose at each stage in a chain.
_FIRST_SHARE, _SHARE_PER_STAGE = 0.97, 0.9
# The share that rounding may take, and the builds that may go to making room for it.
_MOST_ROUNDING, _BUILDS = 0.85, 5
# A bound that misses by less than this is worth another build, with that much more accuracy.
_NEAR_MISS, _ATTEMPTS = 16, 3
_WORK_FOR_ADVICE = 30


def approximate(
    expr: Any,
    *ranges: Any,
    tol: Any = None,
    rtol: Any = None,
    side: str | None = None,
    minimize: str = "neurons",
    activation: Any = "relu",
    neurons: int | None = None,
    dtype: Any = None,
    timeout: float = TIMEOUT,
) -> Network:
    """A small network that is proved to stay within `tol` of a formula, or of a list of them.

    Ranges are written (x, low, high), one for each input, in order. `minimize` is "neurons",
    "params" or "depth". The result's `.certificate` comes from `certify`.

    With `rtol`, the error is at most `tol + rtol*abs(f)` at every point; either may be left out.
    With `side="below"` or `"above"`, the network never passes the formula on the other side.
    `neurons=m`, in place of a tolerance, asks for the smallest error with at most m neurons.

    With `dtype="float32"` or `"float64"`, the weights are numbers of that type, and the tolerance
    is proved for any program that computes in it.

    With `activation="modrelu"` or `"cardioid"`, the range is a complex rectangle and the network
    is shallow.
    """
    if not isinstance(minimize, str) or minimize not in MEASURES:
        raise NnalgError(f'minimize must be "neurons", "params" or "depth", not {brief(minimize)}.')
    if not (activation is None or (isinstance(activation, str) and activation == "relu")):
        from nnalg.cvnn.approximation import approximate_complex

        if dtype is not None:
            raise NnalgError(
                "dtype is for ReLU networks, since only their rounding can be proved. Leave it "
                "out, and give it to save, which samples the rounding."
            )
        if rtol is not None or side is not None:
            raise NnalgError("rtol and side are for ReLU networks. Give tol or neurons instead.")
        return approximate_complex(
            expr, ranges, activation=activation, tol=tol, neurons=neurons, timeout=timeout
        )
    tolerance, known = read_tolerance(tol, rtol, side), read_ranges(ranges)
    neurons = _read_neurons(neurons, tolerance)
    goal = Goal(minimize, dtype=DOUBLE if dtype is None else read_dtype(dtype))
    try:
        with Clock(timeout, "Approximating") as clock:
            request = read_request(expr, known, clock)
            return _Compiler(
                request, tolerance, neurons, goal, dtype is not None, clock
            ).certified()
    except OutOfTime as reason:
        raise NnalgError(
            f"No network for {brief(expr)} was certified: {reason}. Try a larger tol or timeout."
        ) from None


def _read_neurons(neurons: Any, tolerance: Tolerance) -> int | None:
    if neurons is None:
        if not tolerance.has_size:
            raise NnalgError(
                "approximate needs a tolerance, such as tol=1e-6 or rtol=0.01, or a size, such as "
                "neurons=20."
            )
        return None
    if tolerance.has_size:
        raise NnalgError(
            "Give a tolerance or neurons, not both: a tolerance asks for the smallest network, "
            "and neurons for the smallest error."
        )
    if not isinstance(count := read_count(neurons, "neurons", 1), int):
        raise NnalgError(f"neurons must be a number, not {brief(neurons)}.")
    return count


class _TooMuchRounding(OutOfReach):
    """A network can be built, but its rounding leaves too little of the tolerance."""


class _Compiler:
    """Unless `is_typed`, the certificate is about exact arithmetic, with room left for float64."""

    def __init__(
        self,
        request: CompilerRequest,
        tolerance: Tolerance,
        neurons: int | None,
        goal: Goal,
        is_typed: bool,
        clock: Clock,
    ) -> None:
        if (limit := tolerance.tol) is None:
            raise NnalgError("This network cannot be built without a tol yet.")
        self._tolerance, self._neurons = tolerance, neurons
        self._request, self._limit, self._goal, self._clock = request, limit, goal, clock
        self._is_typed = is_typed
        self._tol = min(float_below(exact.from_sympy(limit)), limits.COMPILED_VALUE)
        self._least_proved = math.inf

    def certified(self) -> Network:
        """Fusing functions of one value is smaller, but keeping them apart may reach further."""
        fused = self._formula(fuse=True)
        obstacles = []
        for formula in (fused, None):
            formula = formula or self._formula(fuse=False)
            if formula is fused or len(formula.stages) > len(fused.stages):
                try:
                    if net := self._with_room(formula):
                        return net
                except OutOfReach as obstacle:
                    if obstacle.shortfall > 1 and formula is fused:
                        raise self._refusal(fused, obstacle) from None
                    obstacles.append(obstacle)
        if obstacles and math.isinf(self._least_proved):
            raise self._refusal(fused, obstacles[0])
        is_near = self._least_proved < _NEAR_MISS * self._tol
        advice = f"tol={_rounded_up(self._least_proved):g}" if is_near else "a larger tol"
        raise NnalgError(
            f"No network for {brief(self._request.given)} could be certified to tol={self._tol:g}. "
            f"Try {advice}, or narrower ranges."
        )

    def _formula(self, fuse: bool) -> StageGraph:
        return StageGraph(self._request.targets, self._request.ranges, fuse, self._clock)

    def _with_room(self, formula: StageGraph) -> Network | None:
        """The room for rounding is proved. If no `dtype` asks for that, a measurement may do."""
        try:
            return self._certified(formula, self._goal)
        except _TooMuchRounding:
            if self._is_typed:
                raise
        return self._certified(formula, replace(self._goal, proves_rounding=False))

    def _certified(self, formula: StageGraph, goal: Goal) -> Network | None:
        tol, share = max(self._tol, 1 / limits.COMPILED_VALUE), _first_share(formula)
        for _ in range(_ATTEMPTS):
            net, error = self._build(formula, tol, share, goal)
            certificate = self._certificate(net, formula, goal)
            if certificate.keeps_tolerance:
                if not self._is_typed:
                    certificate = carried_over(certificate, net)
                return (certificate.network or net).with_certificate(certificate)
            self._clock.check()
            rounding = certificate.rounding or 0.0
            self._least_proved = min(self._least_proved, certificate.upper + rounding)
            room = self._tol - rounding
            miss = certificate.lower if certificate.lower > room else certificate.upper
            if miss > _NEAR_MISS * room:
                break
            share = (error / tol or share) * _SHARE_PER_STAGE * room / miss
        return None

    def _certificate(self, net: Network, formula: StageGraph, goal: Goal) -> Certificate:
        target, ranges, clock = self._request.given, self._request.given_ranges, self._clock
        accuracy = Accuracy(target, ranges, self._tolerance)
        if self._stays_exact(formula) or not goal.proves_rounding:
            return certify_accuracy(net, accuracy, clock)
        return certify_rounded(net, goal.float_layers(net), accuracy, goal.dtype, clock)

    def _stays_exact(self, formula: StageGraph) -> bool:
        return formula.is_exact and not self._is_typed

    def _build(
        self, formula: StageGraph, tol: float, most: float, goal: Goal
    ) -> tuple[Network, float]:
        """A network and its estimated error: at most that share of what rounding leaves of tol."""
        share, ranges = most, self._request.given_ranges
        for _ in range(_BUILDS):
            goal = replace(goal, rounding_ratio=max(0.5, most / share - 1))
            schedule, error = smallest_build(formula, tol * share, goal, self._clock)
            if self._stays_exact(formula):
                return schedule.network(in_floats=False), error
            net = schedule.network()
            rounding = goal.rounding(net, ranges, NEGLIGIBLE * tol, self._clock)
            if error * _FIRST_SHARE / _first_share(formula) + rounding <= tol:
                return net, error
            if rounding > _MOST_ROUNDING * tol:
                break
            share = min(share * _SHARE_PER_STAGE, most * (1 - 1.1 * rounding / tol))
        widest = max(formula.outputs, key=lambda stage: stage.magnitude)
        reason = f"would need more digits than {goal.dtype} has: rounding may reach {rounding:.2g}"
        if math.isinf(rounding):
            reason, rounding = f"may overflow in {goal.dtype}", tol
        raise _TooMuchRounding(widest.expression, reason, max(1, rounding / tol))

    def _refusal(self, formula: StageGraph, obstacle: OutOfReach) -> NnalgError:
        """The error for a tolerance out of reach, with the first power of ten that can be built."""
        advice, tol, shortfall = "a larger tol, or narrower ranges", self._tol, obstacle.shortfall
        with suppress(OutOfTime), self._clock.share(1, at_most=_WORK_FOR_ADVICE) as clock:
            while (
                tol := _rounded_up(max(tol, 1 / limits.COMPILED_VALUE) * max(shortfall, 2))
            ) < limits.COMPILED_VALUE:
                clock.check()
                try:
                    self._build(formula, tol, _first_share(formula), self._goal)
                except OutOfReach as again:
                    shortfall = again.shortfall
                else:
                    advice = f"tol={tol:g}"
                    break
        if isinstance(obstacle, _TooMuchRounding) and self._goal.dtype != DOUBLE:
            advice = f"dtype float64, or {advice}"
        asked = exact.to_float(exact.from_sympy(self._limit))
        return NnalgError(f"tol={asked:g} is out of reach: {obstacle}. Try {advice}.")


def _first_share(formula: StageGraph) -> float:
    return _FIRST_SHARE * _SHARE_PER_STAGE ** max(0, min(formula.longest_chain - 1, 6))


def _rounded_up(tol: float) -> float:
    return 10.0 ** math.ceil(math.log10(tol)) if tol < limits.COMPILED_VALUE else math.inf
