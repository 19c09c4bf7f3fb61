"""The ways to decide a claim about concrete real networks.

Each is a generator, so that they can take turns. It yields a line of progress, or an amount of
work that likelier methods should do first. It returns a verdict, or raises `Undecided` with
the reason why it has none; an empty reason says that the method does not apply. The larger
methods are imported once they apply, since a dense network needs none of them.
"""

from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp

from nnalg.algebra.application import Application
from nnalg.scalars import exact
from nnalg.scalars.gaps.filling import without_gaps
from nnalg.support import limits
from nnalg.support.errors import LimitError, Undecided
from nnalg.verify.proof import Proof, proved
from nnalg.verify.real.circuits.circuit import Circuit
from nnalg.verify.real.circuits.conditions import (
    TRUE,
    Condition,
    forms_in,
    margin,
    narrowed,
    signs_in,
    with_forms,
)
from nnalg.verify.real.circuits.forms import (
    Chord,
    Form,
    Smooth,
    atoms_under,
    has_irrational_weights,
    highest_degree,
)
from nnalg.verify.real.circuits.rewriting import MaximumCircuit, NormalCircuit
from nnalg.verify.real.circuits.sampling import FloatSamples, SampleSearch, random_points
from nnalg.verify.real.exact_pieces import Cells
from nnalg.verify.real.growth import holds_beyond
from nnalg.verify.real.linear.branching import LinearSearch
from nnalg.verify.real.problem import Problem, networks_in
from nnalg.verify.real.z3_encoding import Z3Encoding
from nnalg.verify.search.boxes import Box, centre

if TYPE_CHECKING:
    from nnalg.verify.real.enclosures.simplifier import Simplifier

Method = Generator[str | float, None, Proof]

_FIRST_Z3_STEPS = 100_000
# On high degrees z3 seldom answers.
_HIGHEST_DEGREE_FOR_Z3, _MOST_LEVELS_FOR_Z3 = 64, 24
# The larger a dense network is, the longer z3 leaves it to linear bounds.
_NEURONS_PER_WAIT = 32
_FEW_ATOMS, _MOST_ATOMS_TO_EXPAND = 40, 400
_REACHES = (1, 16, 1024, 2**30)


def by_cancellation(problem: Problem) -> Method:
    may_cancel = not problem.is_dense or problem.statement.claim.has(sp.Eq, sp.Max, sp.Min)
    for kind in [problem.usual_circuit, MaximumCircuit][: 2 if may_cancel else 1]:
        yield "comparing neurons"
        if problem.condition(kind) == TRUE:
            return proved(
                "exact cancellation",
                "Each neuron was written as an exact linear form in the terms before it, "
                "and equal terms were identified.",
                "All variables cancel, and what is left is a true comparison of constants.",
            )
        if problem.is_dense:
            yield 2.0
    raise Undecided("the two sides do not cancel")


def by_identities(problem: Problem) -> Method:
    condition = _with_functions(problem, _MOST_ATOMS_TO_EXPAND)
    from nnalg.verify.real.closed_forms.identities import same_sign

    constants: dict[Form, Form] = {}
    for form in forms_in(condition):
        if len(atoms_under([form])) > _FEW_ATOMS or len(constants) > 1:
            yield "applying identities"
        others = same_sign(form, problem.inputs, problem.clock)
        constants[form] = next((other for other in others if not other.terms), form)
    if with_forms(condition, constants.__getitem__) != TRUE:
        raise Undecided("")
    return proved(
        "exact identities",
        "Both sides were expanded, by the addition laws of exp, log, sin and cos and by clearing "
        "denominators.",
        "All variables cancel, and what is left is a true comparison of constants.",
    )


def by_monotonicity(problem: Problem) -> Method:
    yield 0.05
    condition = _with_functions(problem, _FEW_ATOMS)
    from nnalg.verify.real.closed_forms.monotonicity import MonotonicityTest

    return (yield from MonotonicityTest(problem, condition).run())


def _with_functions(problem: Problem, most_atoms: int) -> Condition:
    """The condition, if it is short and has smooth functions. Other methods are exact without."""
    if not problem.is_dense:
        condition = problem.condition(NormalCircuit)
        atoms = atoms_under(forms_in(condition))
        if len(atoms) <= most_atoms and any(isinstance(atom, Smooth) for atom in atoms):
            return condition
    raise Undecided("")


def by_sampling(problem: Problem) -> Method:
    condition = problem.condition(problem.usual_circuit)
    if (
        problem.is_dense
        and problem.is_bounded
        and len(problem.inputs) > 1
        and not problem.is_stepwise
    ):
        yield 2.0  # Linear bounds follow gradients, which finds more.
    for reach in (0, 2)[: 1 if problem.is_bounded else None]:
        if (verdict := problem.refutation(centre(problem.box(reach)), "sampling")) is not None:
            return verdict
    if not signs_in(condition):
        raise Undecided("there is nothing to sample")
    search = SampleSearch(
        problem.inputs, forms_in(condition), lambda value: margin(condition, value)
    )
    for effort in (0.03, 1):
        for reach in _REACHES[: 1 if problem.is_bounded else None]:
            yield "sampling"
            search.best, search.lowest = None, np.inf
            search.sweep(problem.box(reach), effort)
            if search.best is not None:
                problem.margin.sampled(search.lowest, list(map(exact.to_float, search.best)))
            if search.best is not None and search.lowest <= 0:
                verdict = problem.refutation(search.best, "sampling")
                if verdict is not None:
                    return verdict
        yield 0.3
    raise Undecided("sampling found no counterexample")


def by_pieces(problem: Problem) -> Method:
    if len(problem.inputs) != 1:
        raise Undecided("")
    condition = problem.condition(problem.usual_circuit)
    if has_irrational_weights(forms_in(condition)):
        yield 3.0
    try:
        cells = Cells(condition, *problem.ends[0], 600, problem.clock)
    except LimitError:
        yield 1.5
        cells = Cells(condition, *problem.ends[0], limits.PIECES // 4, problem.clock)
    for number, point in enumerate(cells.suspect_points()):
        if point is not None:
            verdict = problem.refutation([point], "exact pieces")
            if verdict is None:
                raise Undecided("a polynomial touches its bound inside a piece")
            return verdict
        if number % 64 == 0:
            yield f"piece {number:,} of {cells.count:,}"
    return proved(
        "exact pieces",
        f"Sweeping the breakpoints through the layers cuts the range into {cells.count:,} pieces.",
        "On each piece both sides are polynomials, and exact arithmetic confirms the claim.",
    )


def by_solver(problem: Problem, kind: type[Circuit] | None = None) -> Method:
    if problem.is_dense:  # On a box, linear bounds are far likelier to succeed.
        neurons = sum(net.neurons for net in networks_in([problem.statement.claim]))
        waits = 5 + min(neurons // _NEURONS_PER_WAIT, 15) if problem.is_bounded else 1
        yield from [10.0] * waits
    condition = problem.condition(kind or problem.usual_circuit)
    if highest_degree(forms_in(condition)) > _HIGHEST_DEGREE_FOR_Z3:
        raise Undecided("")
    solver = Z3Encoding(problem.inputs, problem.ends, condition, problem.clock)
    steps = _FIRST_Z3_STEPS
    while True:
        yield "z3"
        outcome = solver.allows_violation(steps)
        if outcome is None:
            steps *= 2
        elif outcome:
            for place in solver.candidates():
                if (verdict := problem.refutation(place, "z3")) is not None:
                    return verdict
            if not solver.relaxed_atoms:
                raise Undecided("z3's counterexample could not be confirmed exactly")
            solver.refine()
        else:
            return proved("z3", *_solver_steps(solver.relaxed_atoms))


def by_solver_on_neurons(problem: Problem) -> Method:
    """Where the bounds on Phi are too loose, a small network's own neurons may still do."""
    yield 1.0
    atoms = atoms_under(forms_in(problem.condition(problem.usual_circuit)))
    levels = sum(atom.levels for atom in atoms if isinstance(atom, Chord))
    if not 0 < levels <= _MOST_LEVELS_FOR_Z3:
        raise Undecided("")
    return (yield from by_solver(problem, Circuit))


def _solver_steps(relaxed: Sequence[object]) -> list[str]:
    steps = ["Each neuron and each product was written as an exact constraint."]
    if chords := sum(isinstance(atom, Chord) for atom in relaxed):
        steps.append(
            f"The weights of {chords} subnetwork(s) follow the recursion of Phi(k), so each is "
            "between u^2 and u^2 + 4^-(k+1) on [0, 1], and is relu(u) elsewhere."
        )
    if any(isinstance(atom, Smooth) for atom in relaxed):
        steps.append("Each other function was replaced by polynomial bounds that it satisfies.")
    return [*steps, "z3 found, in exact real arithmetic, that no point breaks the claim."]


def by_enclosures(problem: Problem) -> Method:
    if problem.is_dense and len(problem.inputs) > 1:
        raise Undecided("")
    if problem.is_dense:
        yield 3.0
    box, steps = yield from _bounded_part(problem)
    simplifier, condition = _simplified(problem, box)
    yield "enclosures"
    if len(box) > 1:
        condition = narrowed(condition, _staged(simplifier, condition).__getitem__)
    if condition == TRUE:
        return proved("enclosures", *steps, *simplifier.steps(), "These bounds settle the claim.")
    from nnalg.verify.real.enclosures.bisection import TaylorBisection

    bisection = TaylorBisection(problem, condition, box, simplifier.digits)
    return (yield from bisection.run(steps + simplifier.steps()))


def _simplified(problem: Problem, box: Box) -> tuple["Simplifier", Condition]:
    from nnalg.verify.real.enclosures.simplifier import Simplifier
    from nnalg.verify.real.restating.following import following_circuit

    kind = following_circuit(problem)
    condition, circuit = problem.condition(kind), problem.circuit(kind)
    forms = forms_in(condition)
    samples = FloatSamples(problem.inputs, random_points(box, 300, np.random.default_rng(0)))
    scale = min((float(np.nan_to_num(np.abs(samples(form))).max()) for form in forms), default=1)
    claim = without_gaps(problem.statement.claim, circuit.ranges)
    targets = [circuit.form(part) for part in _network_free_parts(claim)]
    sizes = [float(np.nan_to_num(np.abs(samples(form)), posinf=0).max()) / 4 for form in targets]
    simplifier = Simplifier(problem.inputs, box, problem.clock, scale, max([1.0, *sizes]), targets)
    return simplifier, with_forms(condition, simplifier.simplified)


def _network_free_parts(claim: sp.Basic) -> list[sp.Expr]:
    if isinstance(claim, sp.Expr) and not claim.has(Application, sp.Piecewise):
        return [claim] if claim.free_symbols else []
    is_opaque = isinstance(claim, Application | sp.Piecewise)
    return [] if is_opaque else [p for part in claim.args for p in _network_free_parts(part)]


def _staged(simplifier: "Simplifier", condition: Condition) -> dict[Form, tuple[float, float]]:
    bounds = {}
    for form in forms_in(condition):
        total = simplifier.stages.total(form)
        if simplifier.gains_by(total):
            total.reaches(-1, 0.0, 20_000)
        bounds[form] = -total.bound(-1), total.bound(1)
    return bounds


def by_linear_bounds(problem: Problem) -> Method:
    if not problem.is_dense:
        yield 0.5 if problem.is_bounded else 5.0
    box, steps = yield from _bounded_part(problem)
    return (yield from LinearSearch(problem, problem.condition(Circuit), box).run(steps))


def _bounded_part(problem: Problem) -> Generator[str | float, None, tuple[Box, list[str]]]:
    """A box outside which the claim is proved."""
    if problem.is_bounded:
        return problem.box(), []
    condition = problem.condition(problem.usual_circuit)
    forms = forms_in(condition)
    if problem.is_dense or not any(isinstance(a, Smooth | Chord) for a in atoms_under(forms)):
        raise Undecided("")
    far = "proved the claim where some variable is at least {:.4g} in size."
    for reach in (2 ** (2**doublings) for doublings in range(9)):
        yield "comparing growth"
        if holds_beyond(problem, condition, reach):
            return problem.box(reach), ["Comparing how fast the terms grow " + far.format(reach)]
    if highest_degree(forms) > _HIGHEST_DEGREE_FOR_Z3:
        raise Undecided("")
    yield 0.5
    solver = Z3Encoding(problem.inputs, problem.ends, condition, problem.clock)
    for reach in (2, 8, 64, 1024):
        for _ in range(4):
            yield "z3"
            outcome = solver.allows_violation(4 * _FIRST_Z3_STEPS, beyond=reach)
            if outcome is False:
                return problem.box(reach), ["z3 " + far.format(reach)]
            if outcome is None:
                break
            solver.refine()
    raise Undecided("the range is unbounded, and z3 could not settle the far part")
