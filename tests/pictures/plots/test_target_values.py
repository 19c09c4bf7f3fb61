"""A target's values, in floats and in balls, against sympy's own."""

import numpy as np
import pytest
import sympy as sp
from flint import ctx

from nnalg.pictures.plots import target_values
from nnalg.pictures.plots.ball_batches import as_balls

x = sp.Symbol("x")
ONE_ARGUMENT = [
    "exp", "log", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan",
    "asinh", "acosh", "atanh", "erf", "erfc", "gamma", "sign", "Abs", "re", "im", "arg",
    "conjugate", "sec", "erfi",
]  # fmt: skip
ANYWHERE = [*(getattr(sp, name)(x) for name in ONE_ARGUMENT), x**x, 1 / x, sp.pi * x ** sp.S("1/3")]
ON_THE_LINE = [
    sp.floor(x),
    sp.ceiling(x),
    sp.Mod(x, 2),
    sp.Heaviside(x),
    sp.atan2(x, -1),
    sp.Max(x, 0, 1 - x) + sp.Min(x, 1),
    sp.Piecewise((1, (x > 0) & (x <= 1)), (x, (x < -1) | (x >= 2)), (7, True)),
    sp.besselj(0, x),
]


@pytest.mark.parametrize(
    ("formula", "points"),
    [(formula, [-2.25, -0.375, 0.625, 1.75]) for formula in ANYWHERE + ON_THE_LINE]
    + [(formula, [0.5 + 0.25j, -1.5 - 2j, -0.75 + 0j]) for formula in ANYWHERE],
    ids=str,
)
def test_values_agree_with_sympy(formula, points):
    expected = [complex(formula.subs(x, sp.nsimplify(point)).evalf(30)) for point in points]
    target, inputs = target_values.Formulas([formula], [x]), np.array([points])
    with np.errstate(all="ignore"), ctx.workprec(128):
        floats, balls = target.floats(inputs)[0], target.balls(as_balls(inputs))[0]
    for value, rounded, enclosed in zip(expected, floats, balls, strict=True):
        for found in (complex(rounded), complex(enclosed)):
            # A real plot may take a value that is not real as undefined.
            is_undefined = np.isnan(found) and value.imag and np.isrealobj(inputs)
            assert is_undefined or found == pytest.approx(value, rel=1e-12)
