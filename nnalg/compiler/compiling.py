"""`approximate`: from a formula to a small network with a certificate."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
import sympy as sp

from nnalg.algebra.network import Network
from nnalg.algebra.parameters import read_real
from nnalg.compiler.budget import TOO_FINE, OutOfReach, smallest_build
from nnalg.compiler.floats import rounding_noise
from nnalg.compiler.goal import MEASURES, Goal
from nnalg.compiler.request import CompilerRequest, read_request
from nnalg.compiler.stage_graph import StageGraph
from nnalg.scalars import exact
from nnalg.scalars.ranges import read_ranges
from nnalg.support import limits
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import NnalgError, brief
from nnalg.verify.certifying import certify
from nnalg.verify.real.circuits.sampling import random_points
from nnalg.verify.search.boxes import float_below

TIMEOUT = 300
# The share of the tolerance that a build uses: a proof is a little loose at each stage in a chain.
_FIRST_SHARE, _SHARE_PER_STAGE = 0.97, 0.9
# The share that rounding in a float64 pass may take.
_MOST_ROUNDING = 0.7
# A bound that misses by less than this is worth another build, with that much more accuracy.
_NEAR_MISS, _ATTEMPTS = 16, 3
_SECONDS_FOR_ADVICE = 30


def approximate(
    expr: Any,
    *ranges: Any,
    tol: Any = None,
    minimize: str = "neurons",
    activation: Any = "relu",
    neurons: int | None = None,
    timeout: float = TIMEOUT,
) -> Network:
    """A small network that is proved to stay within `tol` of a formula, or of a list of them.

    Ranges are written (x, low, high), one for each input, in order. `minimize` is "neurons",
    "params" or "depth". The result's `.certificate` comes from `certify`.

    With `activation="modrelu"` or `"cardioid"`, the range is a complex rectangle and the network
    is shallow; `neurons` may then stand in place of `tol`.
    """
    if not isinstance(minimize, str) or minimize not in MEASURES:
        raise NnalgError(f'minimize must be "neurons", "params" or "depth", not {brief(minimize)}.')
    if not (activation is None or (isinstance(activation, str) and activation == "relu")):
        from nnalg.cvnn.approximation import approximate_complex

        return approximate_complex(
            expr, ranges, activation=activation, tol=tol, neurons=neurons, timeout=timeout
        )
    if neurons is not None:
        raise NnalgError("neurons is for complex activations. For a ReLU network, give tol.")
    if tol is None:
        raise NnalgError("approximate needs a tolerance, such as tol=1e-6.")
    limit, known = read_real(tol, "tol", above=0), read_ranges(ranges)
    if limit.free_symbols:
        raise NnalgError(f"tol must be a number, not {brief(tol)}.")
    clock = Clock(timeout, "Approximating")
    try:
        with clock:
            request = read_request(expr, known, clock)
        return _Compiler(request, limit, Goal(minimize), clock).certified()
    except OutOfTime as reason:
        raise NnalgError(
            f"No network for {brief(expr)} was certified: {reason}. Try a larger tol or timeout."
        ) from None


class _Compiler:
    def __init__(self, request: CompilerRequest, limit: sp.Expr, goal: Goal, clock: Clock) -> None:
        self._request, self._limit, self._goal, self._clock = request, limit, goal, clock
        self._tol = min(float_below(exact.from_sympy(limit)), limits.COMPILED_VALUE)
        self._least_proved = math.inf

    def certified(self) -> Network:
        """Fusing functions of one value is smaller, but keeping them apart may reach further."""
        with self._clock:
            fused = self._formula(fuse=True)
        obstacles = []
        for formula in (fused, None):
            with self._clock:
                formula = formula or self._formula(fuse=False)
            if formula is fused or len(formula.stages) > len(fused.stages):
                try:
                    if net := self._certified(formula):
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

    def _certified(self, formula: StageGraph) -> Network | None:
        tol, share = max(self._tol, 1 / limits.COMPILED_VALUE), _first_share(formula)
        for _ in range(_ATTEMPTS):
            with self._clock:
                net, error = self._build(formula, tol, share, self._clock)
            target, ranges = self._request.given, self._request.given_ranges
            timeout = max(self._clock.remaining, 1e-3)
            certificate = certify(net, target, *ranges, tol=self._limit, timeout=timeout)
            if certificate.upper <= self._tol:
                return net.with_certificate(certificate)
            self._clock.check()
            self._least_proved = min(self._least_proved, certificate.upper)
            miss = certificate.lower if certificate.lower > self._tol else certificate.upper
            if miss > _NEAR_MISS * self._tol:
                break
            share = (error / tol or share) * _SHARE_PER_STAGE * self._tol / miss
        return None

    def _build(
        self, formula: StageGraph, tol: float, share: float, clock: Clock
    ) -> tuple[Network, float]:
        """A network and its estimated error, which leaves room for rounding in a float64 pass."""
        box = tuple(tuple(map(exact.from_float, (s.low, s.high))) for s in formula.inputs)
        points = random_points(box, 600, np.random.default_rng(0))
        for _ in range(_ATTEMPTS):
            schedule, error = smallest_build(formula, tol * share, self._goal, clock)
            net = schedule.network(in_floats=not formula.is_exact)
            rounding = 0.0 if formula.is_exact else rounding_noise(net, points)
            if error + rounding <= tol:
                return net, error
            if rounding > _MOST_ROUNDING * tol:
                break
            share = min(share, 1 - rounding / tol) * _SHARE_PER_STAGE
        widest = max(formula.outputs, key=lambda stage: stage.magnitude)
        raise OutOfReach(widest.expression, TOO_FINE, max(1, rounding / tol))

    def _refusal(self, formula: StageGraph, obstacle: OutOfReach) -> NnalgError:
        """The error for a tolerance out of reach, with the first power of ten that can be built."""
        advice, tol, shortfall = "a larger tol, or narrower ranges", self._tol, obstacle.shortfall
        clock = self._clock.share(1, at_most=_SECONDS_FOR_ADVICE)
        with self._clock, suppress(OutOfTime):
            while (
                tol := _rounded_up(max(tol, 1 / limits.COMPILED_VALUE) * max(shortfall, 2))
            ) < limits.COMPILED_VALUE:
                try:
                    self._build(formula, tol, _first_share(formula), clock)
                except OutOfReach as again:
                    shortfall = again.shortfall
                else:
                    advice = f"tol={tol:g}"
                    break
        asked = exact.to_float(exact.from_sympy(self._limit))
        return NnalgError(f"tol={asked:g} is out of reach: {obstacle}. Try {advice}.")


def _first_share(formula: StageGraph) -> float:
    return _FIRST_SHARE * _SHARE_PER_STAGE ** max(0, min(formula.longest_chain - 1, 6))


def _rounded_up(tol: float) -> float:
    return 10.0 ** math.ceil(math.log10(tol)) if tol < limits.COMPILED_VALUE else math.inf
