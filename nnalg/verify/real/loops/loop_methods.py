"""The ways to decide a claim about a loop without unrolling it. They take turns as all methods do.

Establishes: the condition holds on a box if that box is covered by parts on each of which the
zonotopes' bounds on its forms make it true. The parts are exact halves, so they always cover it.
"""

from collections.abc import Iterator

from nnalg.scalars import exact
from nnalg.support.errors import Undecided
from nnalg.verify.proof import Proof, proved
from nnalg.verify.real import methods
from nnalg.verify.real.circuits.conditions import FALSE, TRUE, forms_in, margin, narrowed
from nnalg.verify.real.loops.zonotopes import ZonotopeBounds
from nnalg.verify.real.problem import Problem
from nnalg.verify.search.boxes import Box, centre, halves
from nnalg.verify.search.decide import BoxDecision, Settled, Split, Stop

#: With more pieces than this, their digits soon cost more than zonotopes do.
FEW_PIECES = 200
# On a shorter side, rounding outweighs what a cut gains.
_SMALLEST_SHARE = exact.ONE / 2**40


def by_exact_steps(problem: Problem) -> methods.Method:
    """Both sides take the same steps, or there is one input and the steps make few pieces."""
    if problem.condition(problem.usual_circuit) == TRUE:
        return (yield from methods.by_cancellation(problem))
    pieces = methods.by_pieces(problem)
    try:
        while isinstance(progress := next(pieces), str):
            problem.clock.check(progress)
    except StopIteration as finished:
        verdict: Proof = finished.value
        return verdict
    raise Undecided("")  # It asks to wait, before a longer try.


def by_zonotopes(problem: Problem) -> methods.Method:
    """The box with the lowest margin goes first, since a counterexample is likeliest there."""
    condition, whole = problem.condition(problem.usual_circuit), problem.box()
    if not (forms := forms_in(condition)) or not problem.is_bounded:
        raise Undecided("")
    bounder = ZonotopeBounds(problem.inputs, whole, forms, problem.clock)

    def examine(batch: list[Box]) -> Iterator[Settled | Split[Box] | Stop[Proof]]:
        for box, (bounds, axis, _) in zip(batch, bounder.estimate(batch, forms), strict=True):
            left = narrowed(condition, bounds.__getitem__)
            width, full = (side[axis][1] - side[axis][0] for side in (box, whole))
            if left == TRUE:
                yield Settled()
            elif left == FALSE or width <= full * _SMALLEST_SHARE:
                yield Stop(problem.refutation(centre(box), bounder.method))
            else:
                lows = {form: low for form, (low, _) in bounds.items()}
                yield Split(halves(box, axis), float(margin(left, lows.__getitem__)))

    boxes: BoxDecision[Box, Proof] = BoxDecision(whole, examine, bounder.batch)
    while not boxes.is_finished:
        problem.margin.bounded(boxes, bounder.method)
        yield f"{bounder.method}: {boxes.progress}"
        boxes.step()
    if boxes.result is not None:
        return boxes.result
    if not boxes.is_proved:
        raise Undecided("zonotopes cannot separate the two sides at one point")
    return proved(
        bounder.method,
        "The state was enclosed in a zonotope, which was carried from each step to the next.",
        f"These bounds, rounded outward, confirm the claim on each of {boxes.settled:,} "
        "box(es), which cover the ranges.",
    )
