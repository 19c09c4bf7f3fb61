"""Deciding a condition in one variable exactly, one linear piece at a time.

Establishes: the condition holds on each cell that gives no suspect point, and the cells cover the
range. Between two breakpoints every form is one polynomial with exact coefficients. Up to degree
two its extremes are computed, and above that its Bernstein coefficients enclose it. A cell that
these bounds do not settle is cut at roots and vertices, or halved.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest

from nnalg.catalog.squares import phi_hinges
from nnalg.passes.values.piecewise import HingeMachine
from nnalg.scalars.bernstein import bernstein_coefficients, shifted
from nnalg.scalars.exact import ONE, ZERO, Exact
from nnalg.scalars.hinges import RELU, Hinges
from nnalg.support.clock import Clock
from nnalg.support.errors import Undecided
from nnalg.verify.real.circuits.conditions import (
    FALSE,
    TRUE,
    Condition,
    forms_in,
    narrowed,
    signs_in,
)
from nnalg.verify.real.circuits.forms import (
    Atom,
    Chord,
    Form,
    Input,
    Product,
    Relu,
    State,
    atoms_under,
    highest_degree,
)
from nnalg.verify.search.boxes import middle, rational_bounds

#: Coefficients, constant term first.
Coefficients = list[Exact]
_DEEPEST_BISECTION, _HIGHEST_DEGREE = 24, 64


def as_hinges(
    forms: Sequence[Form], low: Exact | None, high: Exact | None, most: int, clock: Clock
) -> dict[Atom, Hinges]:
    """The function of each atom that is piecewise linear in the one input."""
    sweep = HingeMachine(low, high, most, clock)
    found: dict[Atom, Hinges] = {}
    for atom in atoms_under(forms):
        if isinstance(atom, Input):
            found[atom] = Hinges(ONE, ZERO)
        elif isinstance(atom, State) and found.keys() >= atom.arguments[0].terms.keys():
            found[atom] = sweep.checked(linear_part(atom.arguments[0], found))
        elif isinstance(atom, Relu | Chord) and found.keys() >= atom.arguments[0].terms.keys():
            shift = atom.knot if isinstance(atom, Relu) else ZERO
            argument = linear_part(atom.arguments[0] - shift, found)
            outer = RELU
            if isinstance(atom, Chord):
                outer = phi_hinges(atom.levels, *sweep.extremes(argument), most)
            found[atom] = sweep.through(outer, argument)
    return found


def linear_part(form: Form, functions: dict[Atom, Hinges]) -> Hinges:
    terms = ((weight, functions[atom]) for atom, weight in form.terms.items() if atom in functions)
    return Hinges.combined(terms, form.constant)


class Cells:
    """The line cut at every knot. On each cell, every form is one polynomial."""

    def __init__(
        self, condition: Condition, low: Exact | None, high: Exact | None, most: int, clock: Clock
    ) -> None:
        self._condition = condition
        forms = forms_in(condition)
        functions = as_hinges(forms, low, high, most, clock)
        self._products = [
            a for a in atoms_under(forms, functions.__contains__) if a not in functions
        ]
        if not all(isinstance(atom, Product) for atom in self._products):
            raise Undecided("the claim is not piecewise polynomial with rational knots")
        if self._products and highest_degree(forms) > _HIGHEST_DEGREE:
            raise Undecided("")
        needed = [*forms, *(form for atom in self._products for form in atom.arguments)]
        self._linear = {form: linear_part(form, functions) for form in needed}
        knots = sorted({knot for function in self._linear.values() for knot in function.knots})
        self._ends = [low, *knots, high]
        self.count = len(knots) + 1

    def suspect_points(self) -> Iterator[Exact | None]:
        """For each cell in turn, None if the condition holds there, and else a point to check."""
        for left, right in pairwise(self._ends):
            polynomials = self._polynomials(left)
            yield next(_suspect_points(self._condition, polynomials, left, right, 0), None)

    def _polynomials(self, left: Exact | None) -> dict[Form, Coefficients]:
        products: dict[Atom, Coefficients] = {}

        def polynomial(form: Form) -> Coefficients:
            function = self._linear[form]
            slope, intercept = function.lines[0] if left is None else function.line_after(left)
            total = [intercept, slope]
            for atom, own in products.items():
                if weight := form.terms.get(atom):
                    total = [a + weight * b for a, b in zip_longest(total, own, fillvalue=ZERO)]
            while len(total) > 1 and not total[-1]:
                total.pop()
            return total

        for atom in self._products:
            first, second = map(polynomial, atom.arguments)
            products[atom] = [ZERO] * (len(first) + len(second) - 1)
            for i, a in enumerate(first):
                for j, b in enumerate(second):
                    products[atom][i + j] += a * b
        return {form: polynomial(form) for form in forms_in(self._condition)}


def _suspect_points(
    condition: Condition,
    polynomials: dict[Form, Coefficients],
    left: Exact | None,
    right: Exact | None,
    depth: int,
) -> Iterator[Exact]:
    """Points of the closed cell at which the condition fails or could not be settled."""
    condition = narrowed(condition, lambda form: _range(polynomials[form], left, right))
    if condition == TRUE:
        return
    own = [polynomials[leaf.form] for leaf in signs_in(condition)]
    special = {-p[-2] / ((len(p) - 1) * p[-1]) for p in own if len(p) in (2, 3)}
    cuts = sorted(x for x in special if (left is None or left < x) and (right is None or x < right))
    ends = [left, *cuts, right]
    inner = [_inside(a, b) for a, b in pairwise(ends)]
    for x in (*inner, *(end for end in ends if end is not None)):
        values = {form: (_value(polynomial, x),) * 2 for form, polynomial in polynomials.items()}
        if narrowed(condition, values.__getitem__) == FALSE:
            yield x
    # Lines keep their signs between their roots, so those points have covered every case.
    if all(len(polynomial) <= 2 for polynomial in own):
        return
    if depth == _DEEPEST_BISECTION:
        yield inner[0]
    for a, b in pairwise(ends if cuts else [left, inner[0], right]):
        yield from _suspect_points(condition, polynomials, a, b, depth + 1)


def _inside(left: Exact | None, right: Exact | None) -> Exact:
    if left is None or right is None:
        end = right if left is None else left
        return ZERO if end is None else end + (abs(end) + 1) * (-1 if left is None else 1)
    low, high = rational_bounds(left)[1], rational_bounds(right)[0]
    return middle(low, high) if low < high else (left + right) / 2


def _value(polynomial: Coefficients, x: Exact) -> Exact:
    total = ZERO
    for coefficient in reversed(polynomial):
        total = total * x + coefficient
    return total


def _range(
    polynomial: Coefficients, left: Exact | None, right: Exact | None
) -> tuple[Exact, Exact]:
    """Bounds with the right signs, exact up to degree two. -1 and 1 stand for infinite ones."""
    if len(polynomial) == 1:
        return polynomial[0], polynomial[0]
    if left is None or right is None:
        if left is None and right is None:
            return -ONE, ONE
        direction = 1 if right is None else -1
        moved = shifted(polynomial, right if left is None else left)
        terms = [c * direction**power for power, c in enumerate(moved)]
        return (terms[0] if min(terms) >= 0 else -ONE), (terms[0] if max(terms) <= 0 else ONE)
    values = [_value(polynomial, left), _value(polynomial, right)]
    if len(polynomial) == 3 and left < (vertex := -polynomial[1] / (2 * polynomial[2])) < right:
        values.append(_value(polynomial, vertex))
    if len(polynomial) > 3:
        values = bernstein_coefficients(polynomial, left, right)
    return min(values), max(values)
