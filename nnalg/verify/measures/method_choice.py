"""Which of the two ways to cover a box suit a formula: exact regions, or batches of boxes."""

from collections.abc import Sequence
from typing import NamedTuple

import sympy as sp

from nnalg.scalars.unevaluated import subterms
from nnalg.support.clock import OutOfTime
from nnalg.support.errors import LimitError, Undecided
from nnalg.verify.measures.first_order import FirstOrderBounds
from nnalg.verify.real.circuits.forms import Chord, Form, Smooth, atoms_under
from nnalg.verify.real.problem import Problem
from nnalg.verify.real.regions.subdivision import MOST_DIMENSIONS
from nnalg.verify.real.restating.following import RestatingCircuit

# One Taylor model of so many smooth neurons costs as much as thousands of boxes in floats.
_MANY_SMOOTH_ATOMS = 12


class Coverings(NamedTuple):
    #: The forms for exact regions, if those suit.
    forms: list[Form] | None
    in_floats: FirstOrderBounds | None


class _JoiningCircuit(RestatingCircuit):
    joins_all_cases = True


def exact_forms(problem: Problem, formulas: Sequence[sp.Expr]) -> list[Form]:
    """Cases that are proved to meet become kinks, not jumps."""
    has_cases = any(part.is_Piecewise for part in subterms(*formulas))
    circuit = problem.circuit(_JoiningCircuit if has_cases else problem.usual_circuit)
    return list(map(circuit.form, formulas))


def coverings(problem: Problem, formulas: Sequence[sp.Expr]) -> Coverings:
    forms, smooth, in_floats = None, 0, None
    if len(problem.inputs) <= MOST_DIMENSIONS:
        forms = exact_forms(problem, formulas)
        atoms = atoms_under(forms)
        if any(isinstance(atom, Chord) for atom in atoms):  # Its weights cancel beyond floats.
            return Coverings(forms, None)
        smooth = sum(isinstance(atom, Smooth) for atom in atoms)
    try:
        in_floats = FirstOrderBounds(problem, formulas)
    except (Undecided, LimitError) as error:
        if forms is None or isinstance(error, OutOfTime):
            raise
    is_slow = in_floats is not None and smooth > _MANY_SMOOTH_ATOMS and len(problem.inputs) > 1
    return Coverings(None if is_slow else forms, in_floats)
