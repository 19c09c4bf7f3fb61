"""Splitting a form into parts that each depend on few variables.

Some atoms are taken as `free`: values in known ranges, with no relation between them. Terms that
share no free atom are independent, and terms that see the free atoms only through a few linear
combinations get those combinations as their variables. Both steps can only widen the bounds.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import sympy as sp

from nnalg.scalars.exact import ONE
from nnalg.verify.real.circuits.forms import Atom, Form, Input, Noise, atoms_under


class Part(NamedTuple):
    #: Its terms, as they stand in the form that was split.
    original: Form
    #: The same, in terms of `inputs`.
    form: Form
    #: Each new input, and the combination of free atoms that it stands for.
    inputs: dict[Input, Form]


def separated(form: Form, is_free: Callable[[Atom], bool]) -> tuple[list[Part], Form]:
    """The parts, and the rest: a linear form in free atoms and noise."""
    reach: dict[Atom, frozenset[Atom]] = {}
    for atom in atoms_under([form], is_free):
        below = (reach[inner] for argument in atom.arguments for inner in argument.terms)
        reach[atom] = frozenset([atom]) if is_free(atom) else frozenset().union(*below)
    groups: list[tuple[frozenset[Atom], list[Atom]]] = []
    rest = form
    for atom in form.terms:
        if not is_free(atom) and (reach[atom] or not isinstance(atom, Noise)):
            touching = [group for group in groups if not group[0].isdisjoint(reach[atom])]
            groups = [group for group in groups if group[0].isdisjoint(reach[atom])]
            members = [atom, *(member for _, others in touching for member in others)]
            groups.append((reach[atom].union(*(free for free, _ in touching)), members))
    parts = []
    for _, members in groups:
        part = _part(Form({atom: form.terms[atom] for atom in members}), rest, is_free)
        parts.append(part)
        rest -= part.original
    return parts, rest


def _part(terms: Form, whole: Form, is_free: Callable[[Atom], bool]) -> Part:
    atoms = [atom for atom in atoms_under([terms], is_free) if not is_free(atom)]

    def free_terms(form: Form) -> Form:
        return Form({atom: weight for atom, weight in form.terms.items() if is_free(atom)})

    basis = _echelon(free_terms(argument) for atom in atoms for argument in atom.arguments)
    inputs = {pivot: Input((), sp.Dummy(real=True)) for pivot in basis}
    # In reduced echelon form, a combination's weight on each row is its weight on that pivot.
    images = {pivot: new.form for pivot, new in inputs.items()}

    def rewritten(form: Form) -> Form:
        return form.replaced(lambda atom: images.get(atom, Form()))

    for atom in atoms:
        # Equal arguments must stay one object, which is how a square is told from a product.
        arguments = {argument: rewritten(argument) for argument in atom.arguments}
        images[atom] = atom.with_arguments(arguments[old] for old in atom.arguments).form
    linear = ((whole.terms[pivot], row) for pivot, row in basis.items() if pivot in whole.terms)
    original = terms + Form.combined(linear)
    return Part(original, rewritten(original), {inputs[pivot]: basis[pivot] for pivot in basis})


def _echelon(forms: Iterable[Form]) -> dict[Atom, Form]:
    """A basis of the span: each row has weight 1 on its pivot, and 0 on the other pivots."""
    basis: dict[Atom, Form] = {}
    for form in dict.fromkeys(forms):
        for pivot, row in basis.items():
            if pivot in form.terms:
                form -= row * form.terms[pivot]
        if form.terms:
            pivot = form.latest
            form *= ONE / form.terms[pivot]
            basis = {
                p: r - form * r.terms[pivot] if pivot in r.terms else r for p, r in basis.items()
            }
            basis[pivot] = form
    return basis
