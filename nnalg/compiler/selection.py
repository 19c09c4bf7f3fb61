"""Choosing among drafts: the smallest that gets a proof, or the most accurate of a given size."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from operator import itemgetter

import sympy as sp

from nnalg.algebra.certificates.certificate import Certificate, carried_over
from nnalg.algebra.certificates.tolerance import Tolerance
from nnalg.algebra.network import Network
from nnalg.compiler.budget import smallest_build
from nnalg.compiler.drafts import SHARE_PER_STAGE, Draft, Drafter, TooMuchRounding, first_share
from nnalg.compiler.goal import Band, OutOfReach
from nnalg.compiler.recipes import recipes
from nnalg.compiler.regression import Regression, Regressor
from nnalg.compiler.stage_graph import Recipe
from nnalg.scalars.exact import nearest_float
from nnalg.scalars.float_types import DOUBLE
from nnalg.support import limits
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import NnalgError, brief
from nnalg.verify.certifying import certify_accuracy
from nnalg.verify.rounding.guarantee import certify_rounded

# A bound that misses by less than this is worth another build, with that much more accuracy.
_NEAR_MISS, _ATTEMPTS = 16, 3
# A failed proof of rtol or side does not say by how much it missed.
_BLIND_MISS = 1.3
_WORK_FOR_ADVICE, _WORK_FOR_A_FIT = 30, 10
# Fitting is tried up to this many inputs and neurons, and for a spread of this many tolerances.
_FITTED_INPUTS, _FITTED_NEURONS, _FITTED_DIFFICULTY = 4, 24, 120
_FITTED_SHARE, _MOST_FITTED = 0.9, 64
_BISECTIONS = 10
_LOOSENINGS = (1.05, 1.2, 1.5, 2, 4, 16, 1e3, 1e6, 1e9)


class Selection:
    def __init__(self, drafter: Drafter) -> None:
        self._drafter, self._request, self._clock = drafter, drafter.request, drafter.clock
        self._rank = drafter.goal.rank
        self._least_proved = math.inf

    def smallest(self, tolerance: Tolerance) -> Network:
        band, tried = Band.of(tolerance), set()
        obstacles: list[tuple[OutOfReach, Recipe]] = []
        for group in self._recipes(band):
            drafts: list[Draft] = []
            for recipe in group:
                if not recipe.fuses and any(own.shortfall > 1 for own, _ in obstacles):
                    continue
                try:
                    graph = self._drafter.graph(recipe, band)
                    if (stages := frozenset(s.expression for s in graph.stages)) not in tried:
                        tried.add(stages)
                        drafts.append(
                            self._drafter.draft(recipe, tolerance, None, self._to_beat(drafts))
                        )
                except OutOfReach as obstacle:
                    obstacles.append((obstacle, recipe))
            drafts.sort(key=lambda draft: self._rank(draft.net))
            if drafts and drafts[0].error and (net := self._fitted(tolerance, drafts[0].net)):
                return net
            for draft in drafts:
                with suppress(OutOfReach):
                    if net := self._refined(draft, tolerance, 1 if draft is drafts[-1] else 0.3):
                        return net
        if obstacles and math.isinf(self._least_proved):
            raise self._refusal(tolerance, *min(obstacles, key=lambda pair: pair[0].shortfall))
        is_near = self._least_proved < _NEAR_MISS * band.tol
        advice = f"tol={_rounded_up(self._least_proved):g}" if is_near else "a larger tolerance"
        raise NnalgError(
            f"No network for {brief(self._request.given)} could be certified to {tolerance}. "
            f"Try {advice}, or narrower ranges."
        )

    def most_accurate(self, neurons: int, side: str | None) -> Network:
        """Each option is a band's radius that it should just keep, and a way to draft for one."""
        options: list[tuple[float, Callable[[Tolerance], Draft]]] = []
        obstacles = []
        for group in self._recipes(Band(1, 0, 0)):
            for recipe in group if not options else ():
                try:
                    if (radius := self._least_radius(recipe, neurons)) < math.inf:
                        options.append(
                            (radius, partial(self._drafter.draft, recipe, most_neurons=neurons))
                        )
                except OutOfReach as obstacle:
                    obstacles.append(obstacle)
        options += self._fitted_option(neurons, min((r for r, _ in options), default=math.inf))
        while options:
            tries = ((r * factor, draft) for r, draft in options for factor in _LOOSENINGS)
            for radius, drafted in sorted(tries, key=itemgetter(0)):
                size = sp.Rational(f"{radius * (2 if side else 1):.2e}")
                try:
                    draft = drafted(tolerance := Tolerance(size, None, side))
                except OutOfReach as obstacle:
                    if obstacle.shortfall > 2 and radius < limits.COMPILED_VALUE:
                        wider = radius * obstacle.shortfall
                        options = [(wider if own is drafted else r, own) for r, own in options]
                        break
                    obstacles.append(obstacle)
                    continue
                work = math.inf if draft.recipe else _WORK_FOR_A_FIT
                if draft.net.neurons <= neurons and (
                    net := self._proved(draft, tolerance, 0.4, work)[0]
                ):
                    return net
            else:
                break
        cause = f": {obstacles[0]}" if obstacles else ""
        raise NnalgError(
            f"No network of at most {neurons} neuron(s) could be certified for "
            f"{brief(self._request.given)}{cause}. Try more neurons, or narrower ranges."
        )

    def _to_beat(self, drafts: list[Draft]) -> float:
        rivals = drafts if self._drafter.goal.minimize == "neurons" else []
        return min((draft.net.neurons for draft in rivals), default=math.inf)

    def _recipes(self, band: Band) -> Iterator[list[Recipe]]:
        try:
            yield from recipes(self._request.targets, self._request.ranges, band)
        except OutOfReach as obstacle:
            raise NnalgError(f"{obstacle}. Try {obstacle.advice}.") from None

    # Proofs

    def _refined(self, draft: Draft, tolerance: Tolerance, time_share: float) -> Network | None:
        """The draft with a certificate, or else one like it with more accuracy."""
        recipe = draft.recipe
        assert recipe is not None
        band = Band.of(tolerance)
        share = first_share(self._drafter.graph(recipe, band), band)
        for attempt in range(1, _ATTEMPTS + 1):
            net, found = self._proved(draft, tolerance, time_share)
            if net or found is None:
                return net
            miss, rounding = _BLIND_MISS, found.rounding or 0.0
            if not tolerance.is_pointwise:
                self._least_proved = min(self._least_proved, found.upper + rounding)
                room = max(band.tol - rounding, band.tol / 1000)
                miss = (found.lower if found.lower > room else found.upper) / room
            if miss > _NEAR_MISS or attempt == _ATTEMPTS:
                break
            share = (draft.error or share) * SHARE_PER_STAGE / miss
            draft = self._drafter.draft(recipe, tolerance, share)
        return None

    def _proved(
        self, draft: Draft, tolerance: Tolerance, time_share: float, work: float = math.inf
    ) -> tuple[Network | None, Certificate | None]:
        """The certified network, if any, and the bounds, unless the proof used up its share."""
        net, goal, accuracy = draft.net, self._drafter.goal, self._drafter.accuracy(tolerance)
        clock, found = self._clock.share(time_share, at_most=work), None
        with suppress(OutOfTime):
            if draft.is_rounded:
                found = certify_rounded(net, goal.float_layers(net), accuracy, goal.dtype, clock)
            else:
                found = certify_accuracy(net, accuracy, clock)
        if found is not None and found.keeps_tolerance:
            found = found if self._drafter.is_typed else carried_over(found, net)
            return (found.network or net).with_certificate(found), found
        self._clock.check()
        return None, None if clock.is_over else found

    # Fitting

    def _regressor(self, band: Band, clock: Clock) -> Regressor:
        return Regressor(self._request.targets, self._request.ranges, band, clock)

    @property
    def _is_one_curve(self) -> bool:
        """No fit beats a spline for that."""
        return len(self._request.ranges) == len(self._request.targets) == 1

    def _fitted(self, tolerance: Tolerance, rival: Network) -> Network | None:
        if self._is_one_curve or len(self._request.ranges) > _FITTED_INPUTS:
            return None
        regressor = self._regressor(Band.of(tolerance), self._clock)
        if regressor.difficulty > _FITTED_DIFFICULTY:
            return None
        fit = regressor.smallest(min(rival.neurons - 1, _FITTED_NEURONS), _FITTED_SHARE)
        if fit is None or self._rank(net := regressor.schedule(fit).network()) >= self._rank(rival):
            return None
        return self._proved(Draft(net, fit.error), tolerance, 0.3, _WORK_FOR_A_FIT)[0]

    def _fitted_option(
        self, neurons: int, rival: float
    ) -> list[tuple[float, Callable[[Tolerance], Draft]]]:
        if self._is_one_curve and rival < math.inf and neurons > 1:  # A spline with a knot has 2.
            return []
        regressor = self._regressor(Band(1, 0, 0), self._clock)
        if not regressor.difficulty < min(10 * _FITTED_DIFFICULTY * rival, limits.COMPILED_VALUE):
            return []

        def drafted(fit: Regression, tolerance: Tolerance) -> Draft:
            band = Band.of(tolerance)
            return Draft(regressor.schedule(fit, band.shift * band.tol).network(), 1)

        fit = regressor.best(min(neurons, _MOST_FITTED))
        return [
            (max(fit.error / _FITTED_SHARE, regressor.difficulty * 1e-5), partial(drafted, fit))
        ]

    # Searching over tolerances

    def _least_radius(self, recipe: Recipe, neurons: int) -> float:
        graph = self._drafter.graph(recipe, Band(1, 0, 0))
        goal = replace(self._drafter.goal, most_neurons=neurons)
        share, size = first_share(graph, Band(1, 0, 0)), max(s.magnitude for s in graph.outputs)

        def reached(radius: float) -> float:
            """The radius that the build for this one really needs, if it is small enough."""
            schedule, error = smallest_build(graph, Band(radius, 0, 0), share, goal, self._clock)
            return radius * error / share if schedule.size.neurons <= neurons else math.inf

        low = max(size * limits.FINEST_RELATIVE_ERROR * 16, 1 / limits.COMPILED_VALUE)
        high = reached(4 * max(size, low))
        for _ in range(_BISECTIONS):
            if not low < high < math.inf:
                break
            # Loose builds are quick, so the search leans towards them.
            middle, found = max(math.sqrt(low * high), high / 100), math.inf
            with suppress(OutOfReach):
                found = reached(middle)
            low, high = (low, min(found, middle)) if found < math.inf else (middle, high)
        return max(low, high)

    def _refusal(self, tolerance: Tolerance, obstacle: OutOfReach, recipe: Recipe) -> NnalgError:
        """The error for a tolerance out of reach, with the first power of ten that can be built."""
        if obstacle.advice:
            return NnalgError(f"{obstacle}. Try {obstacle.advice}.")
        name, goal = "tol" if tolerance.rtol is None else "rtol", self._drafter.goal
        size = max(nearest_float(getattr(tolerance, name)), 1 / limits.COMPILED_VALUE)
        advice, shortfall = "a larger tol, or narrower ranges", obstacle.shortfall
        most = limits.COMPILED_VALUE if name == "tol" else 1
        with suppress(OutOfTime), self._clock.share(1, at_most=_WORK_FOR_ADVICE) as clock:
            while (size := _rounded_up(size * max(shortfall, 2))) < most:
                clock.check()
                try:
                    wider = tolerance._replace(**{name: sp.Rational(f"{size:g}")})
                    self._drafter.with_room(recipe, wider, None, goal)
                except OutOfReach as again:
                    shortfall = again.shortfall
                else:
                    advice = f"{name}={size:g}"
                    break
        if isinstance(obstacle, TooMuchRounding) and goal.dtype != DOUBLE:
            advice = f"dtype float64, or {advice}"
        return NnalgError(f"{tolerance} is out of reach: {obstacle}. Try {advice}.")


def _rounded_up(tol: float) -> float:
    return 10.0 ** math.ceil(math.log10(tol)) if tol < limits.COMPILED_VALUE else math.inf
