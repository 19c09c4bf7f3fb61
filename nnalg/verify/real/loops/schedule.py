"""Forms as a straight-line program of float matrices, which keeps only the values still needed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nnalg.scalars.functions.unary import UnaryFunction
from nnalg.support.clock import Clock
from nnalg.support.errors import Undecided
from nnalg.verify.real.circuits.forms import Atom, Form, Input, Smooth, State, atoms_under

#: The class of an atom, or the function of a smooth one.
AtomKind = type[Atom] | UnaryFunction
_MOST_WEIGHTS = 40_000_000


class Round(NamedTuple):
    """Atoms that do not depend on each other. Afterwards the values are the kept, then these."""

    #: One row for each argument, one column for each value; every number is rounded once.
    weights: np.ndarray
    constants: np.ndarray
    #: The rows of each operation's arguments, as (arguments of one atom, atoms).
    operations: dict[AtomKind, np.ndarray]
    kept: np.ndarray
    #: The rows that are whole forms, and the positions of those among the forms asked for.
    results: tuple[list[int], list[int]]


def scheduled(inputs: Sequence[Input], forms: Sequence[Form], clock: Clock) -> list[Round]:
    """The first values are the inputs. The atoms must come from a `StepwiseCircuit`."""
    groups, last_use = _grouped(inputs, forms)
    live: list[Atom] = [*inputs]
    rounds, size = [], 0
    for number, (atoms, finished) in enumerate(groups):
        arguments = [forms[position] for position in finished]
        results = list(range(len(finished))), finished
        members: dict[AtomKind, list[Atom]] = {}
        for atom in atoms:
            kind = atom.function if isinstance(atom, Smooth) else type(atom)
            members.setdefault(kind, []).append(atom)
        operations = {}
        for kind, own in members.items():
            start = len(arguments)
            arguments += [form for atom in own for form in atom.arguments]
            operations[kind] = np.arange(start, len(arguments)).reshape(len(own), -1).T
        size += len(arguments) * len(live)
        if size > _MOST_WEIGHTS:
            raise Undecided("the steps of the loop have too many weights for zonotopes")
        columns = {atom: column for column, atom in enumerate(live)}
        weights = np.zeros((len(arguments), len(live)))
        for row, form in zip(weights, arguments, strict=True):
            row[[columns[atom] for atom in form.terms]] = form.floats[1]
        constants = np.array([form.floats[0] for form in arguments])
        kept = [column for atom, column in columns.items() if last_use.get(atom, 0) > number]
        rounds.append(Round(weights, constants, operations, np.array(kept, int), results))
        live = [*(live[column] for column in kept), *(a for own in members.values() for a in own)]
        clock.spend(3e-5 + 1e-5 * len(arguments))
    return rounds


def _grouped(
    inputs: Sequence[Input], forms: Sequence[Form]
) -> tuple[list[tuple[list[Atom], list[int]]], dict[Atom, int]]:
    """The atoms and the forms of each round, and the last round that reads each atom."""
    made: dict[Atom, int] = dict.fromkeys(inputs, -1)
    last_use: dict[Atom, int] = {}
    groups: list[tuple[list[Atom], list[int]]] = []

    def place(arguments: Sequence[Form], earliest: int) -> int:
        read = [atom for form in arguments for atom in form.terms]
        number = max([0, earliest, *(made[atom] + 1 for atom in read)])
        last_use.update({atom: max(number, last_use.get(atom, 0)) for atom in read})
        if number == len(groups):
            groups.append(([], []))
        return number

    for atom in atoms_under(forms):
        if atom not in made:
            # Atoms stay near the order of their making, so between two steps only the state lives.
            made[atom] = place(atom.arguments, len(groups) - (1 if isinstance(atom, State) else 2))
            groups[made[atom]][0].append(atom)
    for position, form in enumerate(forms):
        groups[place([form], 0)][1].append(position)
    return groups, last_use
