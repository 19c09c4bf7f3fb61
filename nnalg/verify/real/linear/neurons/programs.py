"""The best multipliers for one cell, from a linear program. HiGHS only suggests them.

The program minimises t such that each form is at most t, and each cut, and each line around an atom
that is not linear, is passed by at most t. A positive t gives multipliers that settle the cell,
even an empty one. Where every atom is linear, any other t gives a point where no form is positive.
"""

import numpy as np

from nnalg.support.clock import Clock
from nnalg.verify.real.linear.matrices import Rows
from nnalg.verify.real.linear.neurons.cells import CellBounds, NeuronCell
from nnalg.verify.real.linear.neurons.duality import Multipliers


def solved(bounds: CellBounds, cell: NeuronCell, clock: Clock) -> tuple[bool, np.ndarray]:
    """Whether some form is positive at each point of the cell, and points where none may be."""
    from scipy import optimize, sparse  # It takes a quarter of a second, and few claims need it.

    relaxation, is_used = bounds.relaxation, cell.mix != 0
    forms, (low, high) = bounds.forms.chosen(np.flatnonzero(is_used)), cell.state[:2].astype(float)
    inputs, atoms = relaxation.corners.shape[1], len(low)
    starts = [0, *(inputs + span.start for span in relaxation.spans)]

    # The unknowns are the inputs, the atoms, their arguments and t.
    unknowns = sparse.eye_array(inputs + 2 * atoms + 1, format="csr")
    a, z = unknowns[inputs : inputs + atoms], unknowns[inputs + atoms : -1]

    def matrix(rows: Rows) -> sparse.csr_array:
        return sum(
            sparse.csr_array(block) @ unknowns[starts[level] : starts[level] + block.shape[1]]
            for level, block in rows.blocks.items()
        )

    def below_t(rows: sparse.csr_array, where: np.ndarray | bool = True) -> sparse.csr_array:
        return rows - unknowns[np.full(rows.shape[0], -1)] * np.reshape(where, (-1, 1))

    lines = [part[:, 0] for part in relaxation.lines(low[:, None], high[:, None])]
    bends = relaxation.is_relu & (low < 0) & (high > 0)
    is_curved = bends | ~relaxation.is_relu
    raised = np.flatnonzero((low > relaxation.ends[0]) & ~bends)
    lowered = np.flatnonzero((high < relaxation.ends[1]) & ~bends)
    inequalities = [
        (below_t(matrix(forms)), -forms.constants),
        (below_t(-z[raised]), -low[raised]),
        (below_t(z[lowered]), high[lowered]),
        (below_t(z * np.where(bends, 1, lines[0])[:, None] - a, is_curved), -lines[1]),
        (below_t(a - z * lines[2][:, None], is_curved), lines[3]),
    ]
    left, right = zip(*inequalities, strict=True)
    arguments = sparse.vstack([z[:0], *map(matrix, relaxation.arguments)]) - z
    limits = np.tile([-np.inf, np.inf], (unknowns.shape[0], 1))
    limits[:inputs], limits[inputs + np.flatnonzero(bends), 0] = relaxation.corners.T, 0
    result = optimize.linprog(
        unknowns[[-1]].toarray()[0],
        sparse.vstack(left),
        np.hstack(right),
        arguments,
        -np.hstack([[], *(rows.constants for rows in relaxation.arguments)]),
        limits,
        options={"time_limit": max(clock.remaining, 0.01)},
    )
    clock.spend(5e-3 + arguments.nnz * (1e-6 + 5e-9 * (result.nit or 0)))
    if not result.success:
        return False, np.empty((0, inputs))
    mix = np.maximum(-result.ineqlin.marginals[: len(forms.constants), None], 0)
    multipliers = Multipliers(mix, -result.eqlin.marginals[:, None])
    (floor,) = relaxation.floors(forms, multipliers, low[:, None], high[:, None])
    return floor > 0, result.x[None, :inputs]
