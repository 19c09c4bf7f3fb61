"""Forms as float matrices over levels of atoms. An atom depends only on lower levels."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from nnalg.scalars.functions.unary import SQUARE, UnaryFunction
from nnalg.support import limits
from nnalg.support.clock import Clock
from nnalg.support.errors import Undecided
from nnalg.verify.real.circuits.forms import Atom, Form, Input, Product, Relu, Smooth, atoms_under

MOST_LEVELS = 80
MOST_WEIGHTS = 40_000_000
#: The step of a difference quotient.
_NUDGE = 1e-7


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

    def chosen(self, rows: np.ndarray) -> "Rows":
        blocks = {level: block[rows] for level, block in self.blocks.items()}
        return Rows(blocks, self.constants[rows])

    def single(self) -> "Rows":
        """In float32, for guesses."""
        blocks = {level: block.astype(np.float32) for level, block in self.blocks.items()}
        return Rows(blocks, self.constants.astype(np.float32))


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
        #: Where the atoms of each level from 1 up are, when all are numbered through.
        self.spans = [slice(*ends) for ends in pairwise(accumulate(self.widths[1:], initial=0))]
        self.is_relu = np.zeros(sum(self.widths[1:]), bool)
        for span, functions in zip(self.spans, self.functions[1:], strict=True):
            self.is_relu[span][functions.get(None, [])] = True

    def values(self, points: np.ndarray, forms: Sequence[Form]) -> np.ndarray:
        """The forms at (points, inputs), in plain floats."""
        return self.rows(tuple(forms)).at(self._forward(points)[0])

    def gradients(
        self, points: np.ndarray, forms: Sequence[Form], among: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `values`, and at each point the gradient of the largest form that `among` marks."""
        (values, arguments), rows = self._forward(points), self.rows(tuple(forms))
        found = rows.at(values)
        largest = np.where(among, found, -np.inf).argmax(axis=1)
        weights = {level: block[largest] for level, block in rows.blocks.items()}
        self._charge(len(points))
        for level in range(len(arguments), 0, -1):
            slopes = (arguments[level - 1] > 0).astype(float)
            for function, columns in self.functions[level].items():
                if function is not None:
                    ahead = function.floats(arguments[level - 1][:, columns] + _NUDGE)
                    slopes[:, columns] = (ahead - values[level][:, columns]) / _NUDGE
            slopes *= weights.get(level, 0)
            for lower, block in self.arguments[level].blocks.items():
                weights[lower] = weights.get(lower, 0) + slopes @ block
        return found, weights[0]

    def _forward(self, points: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The atoms of each level, and the arguments of each level from 1 up."""
        self._charge(len(points))
        values, all_arguments = [points], []
        for rows, functions in zip(self.arguments[1:], self.functions[1:], strict=True):
            arguments = rows.at(values)
            all_arguments.append(arguments)
            values.append(np.maximum(arguments, 0))
            for function, columns in functions.items():
                if function is not None:
                    values[-1][:, columns] = function.floats(arguments[:, columns])
        return values, all_arguments

    def _charge(self, points: int) -> None:
        """For one pass through the levels."""
        each = 5e-11 * self.weights + 6e-9 * sum(self.widths)
        self._clock.spend(3e-5 + 1.5e-5 * len(self.widths) + points * each)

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
