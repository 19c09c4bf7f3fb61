"""Forms as float matrices over levels of atoms. An atom depends only on lower levels."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from nnalg.scalars.unary import SQUARE, UnaryFunction
from nnalg.support import limits
from nnalg.support.clock import Clock
from nnalg.support.errors import Undecided
from nnalg.verify.real.circuits.forms import Atom, Form, Input, Product, Relu, Smooth, atoms_under

MOST_LEVELS = 80
MOST_WEIGHTS = 40_000_000


class Rows(NamedTuple):
    """Forms, each number rounded once: a matrix for each level that they use, and constants."""

    blocks: dict[int, np.ndarray]
    constants: np.ndarray

    def at(self, values: Sequence[np.ndarray]) -> np.ndarray:
        """A (points, forms) array, from a (points, atoms) array for each level."""
        start = np.broadcast_to(self.constants, (len(values[0]), len(self.constants)))
        return sum((values[level] @ block.T for level, block in self.blocks.items()), start)

    def absolute(self) -> "Rows":
        return Rows(
            {level: abs(block) for level, block in self.blocks.items()}, abs(self.constants)
        )


class AtomLevels:
    """Level 0 is the inputs. Each other atom is a function of one form, and None is ReLU."""

    def __init__(self, inputs: Sequence[Input], forms: Sequence[Form], clock: Clock) -> None:
        self._clock = clock
        self._places: dict[Atom, list[tuple[int, int, float]]] = {
            atom: [(0, index, 1.0)] for index, atom in enumerate(inputs)
        }
        self.widths = [len(inputs)]
        #: For each level, the columns that hold each function.
        self.functions: list[dict[UnaryFunction | None, list[int]]] = [{}]
        arguments: list[list[Form]] = [[]]
        for atom in atoms_under(forms):
            if atom not in self._places:
                self._place(atom, arguments)
        self.weights = 0
        self.rows = cache(self._rows)
        self.arguments = [self._rows(tuple(level)) for level in arguments]

    def values(self, points: np.ndarray, forms: Sequence[Form]) -> np.ndarray:
        """The forms at (points, inputs), in plain floats."""
        values = [points]
        for rows, functions in zip(self.arguments[1:], self.functions[1:], strict=True):
            arguments = rows.at(values)
            values.append(np.maximum(arguments, 0))
            for function, columns in functions.items():
                if function is not None:
                    values[-1][:, columns] = function.floats(arguments[:, columns])
        return self.rows(tuple(forms)).at(values)

    def _place(self, atom: Atom, arguments: list[list[Form]]) -> None:
        unary: list[tuple[Form, UnaryFunction | None, float]]
        if isinstance(atom, Relu):
            unary = [(atom.arguments[0] - atom.knot, None, 1.0)]
        elif isinstance(atom, Smooth):
            unary = [(atom.arguments[0], atom.function, 1.0)]
        elif isinstance(atom, Product):
            first, second = atom.arguments
            unary = [(first + second, SQUARE, 0.25), (first - second, SQUARE, -0.25)]
        else:
            raise Undecided("linear bounds take only neurons, products and smooth functions")
        level = 1 + max(self._places[a][0][0] for form in atom.arguments for a in form.terms)
        if level > MOST_LEVELS:
            raise Undecided(f"linear bounds take at most {MOST_LEVELS} layers")
        if level == len(arguments):
            arguments.append([])
            self.functions.append({})
            self.widths.append(0)
        self._places[atom] = []
        for form, function, weight in unary:
            self._places[atom].append((level, self.widths[level], weight))
            self.functions[level].setdefault(function, []).append(self.widths[level])
            self.widths[level] += 1
            arguments[level].append(form)

    def _rows(self, forms: tuple[Form, ...]) -> Rows:
        blocks: dict[int, np.ndarray] = {}
        for row, form in enumerate(forms):
            self._clock.check()
            for atom, weight in zip(form.terms, form.floats[1].tolist(), strict=True):
                if not 1e-150 < abs(weight) < 1e150:
                    raise Undecided("a weight is too large or too small for linear bounds")
                for level, column, share in self._places[atom]:
                    if level not in blocks:
                        self.weights += len(forms) * self.widths[level]
                        limits.require(self.weights, MOST_WEIGHTS, "weights for linear bounds")
                        blocks[level] = np.zeros((len(forms), self.widths[level]))
                    blocks[level][row, column] = weight * share
        return Rows(blocks, np.array([form.floats[0] for form in forms]))
