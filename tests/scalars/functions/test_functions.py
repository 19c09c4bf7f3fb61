"""Every row of the table against mpmath, which shares no code with NumPy, SciPy or flint."""

import random

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from flint import acb, arb, arb_series, ctx

from nnalg.scalars.balls import ball
from nnalg.scalars.floats import float_function
from nnalg.scalars.functions.function_table import FUNCTIONS
from nnalg.scalars.functions.unary import UnaryFunction, unary
from nnalg.scalars.unevaluated import node, substitute

x = sp.Symbol("x")
HALF = sp.S.Half
FIXED = {sp.besselj: [0, 3, -2, HALF, 5 * HALF, -HALF], sp.binomial: [7, HALF]}
FIXED |= dict.fromkeys((sp.Max, sp.Min, sp.Mod, sp.atan2), (-HALF, 2))
FIXED[sp.Heaviside] = [0, -1]
CALLS = [
    node(head, *fixed, x)
    for head in FUNCTIONS
    for fixed in ([(sp.S(value),) for value in FIXED[head]] if head in FIXED else [()])
]
REALS = [-12.25, -3, -2.5, -1, -0.75, 0, 0.125, 0.875, 1, 1.5, 4, 23.5]
COMPLEX = [0.5j, -0.5j, 1j, -1j, 2j, -2j, 0.25 + 0.5j, -2.5 + 0.125j, -2.5 - 0.125j, 3 - 2j]
OWN = {
    sp.Heaviside: lambda u, tie: tie if u == 0 else int(u > 0),
    sp.arg: lambda z: mp.arg(z) if z else mp.nan,
    sp.acot: lambda z: mp.atan(1 / z) if z else mp.pi / 2,
    sp.Mod: lambda u, m: u % m,
    sp.Max: max,
    sp.Min: min,
    sp.Abs: abs,
    sp.ceiling: mp.ceil,
    sp.conjugate: mp.conj,
}


@pytest.fixture(autouse=True)
def more_digits():
    with mp.workdps(40):
        yield


def reference(call, value):
    """None where there is no finite value."""
    function = OWN.get(call.func) or getattr(mp, call.func.__name__)
    try:
        found = mp.mpmathify(function(*map(mp.mpmathify, (*call.args[:-1], value))))
    except (ValueError, ZeroDivisionError):
        return None
    return found if mp.isfinite(found) else None


def holds(enclosure, value):
    near = (
        arb(mp.nstr(part, 38), 1e-30 * float(abs(value)) + 1e-35)
        for part in (value.real, value.imag)
    )
    return acb(enclosure).overlaps(acb(*near))


def is_true(condition):
    settled = condition.doit()
    return bool(settled.func(*(side.n() for side in settled.args)) if settled.args else settled)


def points(call):
    return REALS + ([] if FUNCTIONS[call.func].real_only else COMPLEX)


def exactly(value):
    return sp.Rational(value.real) + sp.I * sp.Rational(value.imag)


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_values_and_domains(call):
    row, in_floats = FUNCTIONS[call.func], float_function(call, x)
    for value in points(call):
        wanted = reference(call, value)
        is_real = not isinstance(value, complex)
        arguments = (*call.args[:-1], exactly(value))
        assert is_true(row.complex_domain(*arguments)) == (wanted is not None), value
        if is_real:
            has_real_value = wanted is not None and abs(wanted.imag) < 1e-30
            assert is_true(row.real_domain(*arguments)) == has_real_value, value
        enclosure = ball(call, {x: arb(value) if is_real else acb(value)})
        assert enclosure.is_finite() == (wanted is not None), value
        if wanted is None:
            continue
        assert holds(enclosure, wanted) and enclosure.rad() < 1e-7 * (1 + abs(wanted)), value
        for typed in (value, complex(value), complex(value.real or -0.0, value.imag or -0.0)):
            found = in_floats(np.array([typed]))[0]
            assert found == pytest.approx(complex(wanted), rel=1e-11, abs=1e-14), typed
        if is_real and has_real_value and row.real_rewrite:
            rewritten = complex(row.real_rewrite(*arguments))
            assert rewritten == pytest.approx(complex(wanted), rel=1e-11, abs=1e-14), value


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_wide_balls_hold_the_values_on_both_sides_of_a_cut(call):
    rng, finite = random.Random(0), 0
    for centre in points(call):
        radius = rng.choice([2**-10, 2**-4])
        # A real ball, and balls that cross an axis or only touch it.
        shifts = [None] if FUNCTIONS[call.func].real_only else [None, 0, radius, -radius]
        for shift in shifts:
            real, imaginary = arb(centre.real, radius), arb(centre.imag + (shift or 0), radius)
            enclosure = ball(call, {x: real if shift is None else acb(real, imaginary)})
            finite += enclosure.is_finite()
            for across, up in [(-1, -1), (1, 1), (0, 0), (0, 1), (0, -1)] * enclosure.is_finite():
                height = 0 if shift is None else centre.imag + shift + up * radius
                inside = centre.real + across * radius + (1j * height if height else 0)
                wanted = reference(call, inside)
                assert wanted is not None and holds(enclosure, wanted), inside
    assert finite >= 3


@pytest.mark.parametrize("call", [c for c in CALLS if FUNCTIONS[c.func].series], ids=str)
def test_series(call):
    function, checked = unary(call.func, *call.args[:-1]), 0
    for centre in (-2.5, -0.75, 0.125, 9.5):
        if not FUNCTIONS[call.func].real_domain(*call.args[:-1], exactly(centre)).doit():
            assert function.series(arb(centre), 6) is None
            continue
        wanted = mp.taylor(lambda t: reference(call, t), centre, 5)
        narrow, wide = (function.series(c, 6) for c in (arb(centre), arb(centre + 0.004, 0.005)))
        for sharp, loose, true in zip(narrow, wide, wanted, strict=True):
            assert holds(sharp + arb(0, 1e-25), true) and holds(loose + arb(0, 1e-25), true)
            assert sharp.rad() < 1e-8 * (1 + abs(true))
        assert len(function.series(arb(centre), 17)) == 17
        checked += 1
    assert checked


@pytest.mark.parametrize("call", [c for c in CALLS if FUNCTIONS[c.func].direction], ids=str)
def test_direction(call):
    row = FUNCTIONS[call.func]
    values = [reference(call, v) for v in REALS if row.real_domain(exactly(v)).doit()]
    assert len(values) > 2 and values == sorted(values, key=lambda v: row.direction * v)


@pytest.mark.parametrize(
    ("head", "fixed", "centre"),
    [(sp.gamma, (), -1), (sp.tan, (), 1.57), (sp.erfinv, (), 1), (sp.besselj, (5 * HALF,), 0)],
)
def test_no_series_across_a_singularity(head, fixed, centre):
    assert unary(head, *fixed).series(arb(centre, 0.01), 2) is None


def test_a_short_series_is_not_padded():
    def cut_short(series):
        return arb_series(series.exp().coeffs()[:3], prec=3)

    function = UnaryFunction("exp", sp.exp(x), np.exp, arb.exp, cut_short)
    assert function.series(arb(0), 6) is None
    assert len(function.series(arb(0), 3)) == 3
    assert ctx.cap == 10


def test_a_deep_formula_with_shared_parts():
    formula, wanted = x, mp.mpf(0.5)
    for _ in range(3000):
        formula = node(sp.Mul, HALF, node(sp.Add, formula, node(sp.cos, formula)))
        wanted = (wanted + mp.cos(wanted)) / 2
    assert float_function(formula, x)(np.array([0.5])) == pytest.approx(float(wanted))
    assert holds(ball(substitute(formula, {x: HALF})), wanted)


@pytest.mark.parametrize("ends", [("0", "inf"), ("-inf", "0"), ("-inf", "inf")])
def test_a_bounded_function_keeps_its_bounds_on_an_unbounded_interval(ends):
    for head in (sp.sin, sp.tanh):
        low, high = unary(head).interval(*map(arb, ends))
        assert -1.001 < low <= 0 <= high < 1.001
