"""Random dense networks, and their extreme values by a mixed-integer program in floats."""

from itertools import pairwise

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp


def random_layers(widths, seed, spread=0):
    """`spread` scatters the sizes of the weights over that many powers of ten."""
    draw = np.random.default_rng(seed)

    def entries(*shape):
        return draw.normal(size=shape) * 10 ** draw.uniform(-spread, spread, shape)

    return [(entries(b, a) / a**0.5, entries(b) / 2) for a, b in pairwise(widths)]


def run(layers, values, activate, number):
    for index, (W, b) in enumerate(layers):
        values = [activate(value) for value in values] if index else values
        values = [
            sum(number(w) * value for w, value in zip(row, values, strict=True)) + number(bias)
            for row, bias in zip(W.tolist(), b.tolist(), strict=True)
        ]
    return values


def largest_minimum(layers, rows):
    """The maximum over [-1, 1]^n of the least entry of rows @ outputs, with ReLU and big M."""
    inputs, neurons = layers[0][0].shape[1], sum(len(b) for _, b in layers[:-1])
    unknowns = np.eye(inputs + 2 * neurons + 1)
    values, reach, start, constraints = unknowns[:inputs], np.ones(inputs), inputs, []
    for W, b in layers[:-1]:
        z, reach = W @ values, abs(W) @ reach + abs(b)
        values, is_on = (unknowns[at : at + len(b)] for at in (start, start + neurons))
        constraints += [
            LinearConstraint(values - z, lb=b),
            LinearConstraint(values - z + reach[:, None] * is_on, ub=b + reach),
            LinearConstraint(values - reach[:, None] * is_on, ub=0),
        ]
        start += len(b)
    W, b = (np.asarray(rows) @ part for part in layers[-1])
    constraints.append(LinearConstraint(W @ values - unknowns[-1], lb=-b))
    counts = [inputs, neurons, neurons, 1]
    result = milp(
        -unknowns[-1],
        integrality=np.repeat([0, 0, 1, 0], counts),
        bounds=Bounds(*np.repeat([[-1, 0, 0, -np.inf], [1, np.inf, 1, np.inf]], counts, axis=1)),
        constraints=constraints,
        options={"mip_rel_gap": 0},
    )
    assert result.success
    return -result.fun
