"""Plots, read back from the figure and compared with closed forms."""

import math

import numpy as np
import pytest
import sympy as sp
from sympy import I, Rational, log

from nnalg import Aff, Id, Leaf, Mxm, NnalgError, Phi, Prd, Pwr, certify, plot

x, y, z = sp.symbols("x y z")
MINUS = "\N{MINUS SIGN}"
#: 1 at 0.3000001, and 0 further than 1e-7 from there.
SPIKE = Leaf([([[1], [1], [1]], [-0.3, -0.3000001, -0.3000002]), ([[1e7, -2e7, 1e7]], [0])])


def curves(panel, label):
    return [line.get_data() for line in panel.lines if line.get_label() == label]


def error_range(picture):
    """The lowest and highest error drawn, as a line or a band, in the unit on the axis."""
    panel = picture.axes[1]
    heights = [values for _, values in curves(panel, "error")]
    heights += [path.vertices[:, 1] for band in panel.collections for path in band.get_paths()]
    return np.nanmin(np.hstack(heights)), np.nanmax(np.hstack(heights))


def images(picture):
    return {panel.get_title(): np.asarray(panel.images[0].get_array()) for panel in picture.axes}


def test_the_curves_are_the_network_the_target_and_their_difference():
    above, below = plot(Phi(2), (x, 0, 1), target=x**2).axes
    grid = np.linspace(0, 1, 5)
    for panel, label, formula in [
        (above, "network", lambda t: np.interp(t, grid, grid**2)),
        (above, "target", lambda t: t**2),
        (below, "error", lambda t: np.interp(t, grid, grid**2) - t**2),
    ]:
        ((places, values),) = curves(panel, label)
        assert (places[0], places[-1]) == (0, 1) and len(places) > 500
        assert values == pytest.approx(formula(places), abs=1e-14)


def test_without_a_target_there_is_one_panel_from_minus_one_to_one():
    (panel,) = plot(Id()).axes
    assert panel.get_xlim() == (-1, 1)


@pytest.mark.parametrize(("k", "exponent"), [(10, "⁻⁷"), (21, "⁻¹⁴"), (30, "⁻¹⁹"), (70, "⁻⁴³")])
def test_errors_near_and_below_float_rounding_are_the_true_ones(k, exponent):
    picture = plot(Phi(k), (x, 0, 1), target=x**2)
    largest = 4.0 ** -(k + 1) / 10 ** math.floor(math.log10(4.0 ** -(k + 1)))
    assert picture.axes[1].get_ylabel().endswith(f"10{exponent})")
    assert error_range(picture) == pytest.approx((0, largest), abs=0.03 * largest)


def test_a_python_function_cannot_vouch_for_tiny_errors():
    picture = plot(Phi(30), (x, 0, 1), target=lambda t: t * t)
    assert "may be its rounding" in picture.get_supxlabel()


def test_ill_conditioned_weights_do_not_spoil_the_plot():
    ((places, values),) = curves(plot(Pwr(3, 2.1, 0.01)).axes[0], "network")
    assert values == pytest.approx(places**3, abs=0.01)


@pytest.mark.parametrize(
    ("net", "target", "height"),
    [
        (SPIKE, 0, 1),
        (Phi(20) + SPIKE, Phi(20), 1),
        (Phi(20) @ (SPIKE / 2 + 0.5), Rational(1, 4), 0.75),
        (Id(), Id() - SPIKE, 1),
        (Id(), x - SPIKE(x), 1),
    ],
    ids=["alone", "beside many pieces", "before many pieces", "in a network", "in a formula"],
)
def test_a_narrow_spike_is_drawn_at_its_full_height(net, target, height):
    assert error_range(plot(net, target=target))[1] == pytest.approx(height, abs=1e-3)


def test_a_certificate_supplies_the_target_the_ranges_and_the_bound():
    net = Phi(2).with_certificate(certify(Phi(2), y**2, (y, 0, 1)))
    picture = plot(net)
    assert (picture.axes[1].get_xlabel(), picture.axes[1].get_xlim()) == ("y", (0, 1))
    bounds = [values[0] for _, values in curves(picture.axes[1], "bound")]
    assert bounds == pytest.approx([1 / 64, -1 / 64], rel=0.01)
    assert "certified at most 0.0157" in picture.get_supxlabel()
    assert "certified" in plot(net, (x, 0, 0.5), target=x**2).get_supxlabel()


@pytest.mark.parametrize(("high", "target"), [(2, None), (1, x**3), (1, lambda t: t**3)])
def test_a_bound_is_not_shown_where_it_does_not_hold(high, target):
    net = Phi(2).with_certificate(certify(Phi(2), x**2, (x, 0, 1)))
    picture = plot(net, (x, 0, high), target=target)
    assert "certified" not in picture.get_supxlabel()
    assert not curves(picture.axes[1], "bound")


def test_a_pole_neither_flattens_the_plot_nor_is_joined_across():
    picture = plot(Id(), target=1 / x)
    ((places, values),) = curves(picture.axes[0], "target")
    assert max(np.abs(picture.axes[0].get_ylim())) < 100
    assert np.isnan(values[np.abs(places) < 0.01]).any()
    assert "off the scale" in picture.get_supxlabel()


@pytest.mark.parametrize("target", [log(x), math.log, np.log])
def test_a_target_is_drawn_only_where_it_is_real(target):
    ((places, values),) = curves(plot(Id(), target=target).axes[0], "target")
    assert np.isnan(values[places < 0]).all()
    assert values[places > 0] == pytest.approx(np.log(places[places > 0]))


def test_values_too_large_to_draw_are_mentioned():
    assert "too large" in plot(Aff(10**305, 0)).get_supxlabel()


def test_each_output_meets_its_own_target():
    (u, first), (v, second) = curves(plot(Id() & Aff(2, 0), target=[0, -x]).axes[1], "error")
    assert first == pytest.approx(u) and second == pytest.approx(3 * v)


def test_a_heat_map_has_the_first_input_across_and_the_second_up():
    picture = plot(Aff([1, 10], 0), (x, 0, 1), (y, 2, 4), target=10 * y)
    across, up = np.meshgrid(np.linspace(0, 1, 33), np.linspace(2, 4, 33))
    network, target, error = images(picture).values()
    assert network == pytest.approx(across + 10 * up) and target == pytest.approx(10 * up)
    assert error == pytest.approx(across, abs=1 / 32)
    panel = picture.axes[0]
    assert (panel.get_xlim(), panel.get_ylim(), panel.images[0].origin) == ((0, 1), (2, 4), "lower")


def test_the_error_of_a_product_shows_though_it_vanishes_on_the_lattice():
    # The grid of this Prd has step 1/2, and its error runs from -1/16 to 0.
    *_, error = images(plot(Prd(3, 5 / 16), (x, -8, 8), (y, -8, 8), target=x * y)).values()
    assert -1 / 16 <= error.min() < -0.055 and error.max() < 1e-12


def test_a_complex_input_gives_both_parts_and_the_size_of_the_error():
    picture = plot(Aff(I, 0), (z, -1 - 2 * I, 1 + 2 * I), target=I * z + 3 + 4 * I)
    real, imaginary = np.meshgrid(np.linspace(-1, 1, 33), np.linspace(-2, 2, 33))
    shown = images(picture)
    assert shown["Re network"] == pytest.approx(-imaginary)
    assert shown["Im network"] == pytest.approx(real)
    assert shown[f"|network {MINUS} target|"] == pytest.approx(5)


def test_a_range_with_equal_ends_holds_its_input_fixed():
    picture = plot(Mxm(3), (x, -2, -2), (y, -1, 1), (z, 0.5, 0.5))
    ((places, values),) = curves(picture.axes[0], "network")
    assert values == pytest.approx(np.maximum(places, 0.5))
    assert "z = 1/2" in picture.get_suptitle()


@pytest.mark.parametrize(
    ("net", "ranges", "target", "message"),
    [
        (Pwr(2), [], None, "needs a value for eps, q"),
        (Mxm(3), [], None, "1 or 2 axes, not 3"),
        (Id(), [(x, 1, 1)], None, "1 or 2 axes, not 0"),
        (Mxm(2), [(x, 0, 1)], None, "Dimensions 2 and 1"),
        (Id(), [(x, 0, sp.oo)], None, "has the end oo"),
        (Id(), [(x, 0, y)], None, "has the end y"),
        (Id(), [(x, 1, 1 + Rational(1, 10**20))], None, "too narrow"),
        (Id(), [(x, 0, 1)], y, "has the symbol y"),
        (Id(), [], "x", "not the text"),
        (Id(), [], [x, x], "one target for each of its outputs"),
        (Id(), [], Mxm(2), "as many inputs as there are ranges"),
        (Id(), [], lambda a, b: a, "must take 1 number"),
        (Id(), [], sp.Function("f")(x), "no numerical value"),
        (Id(), [(x, -2, -1)], log(x), "no finite real value"),
        (Aff([[1]] * 11, 0), [], None, "outputs to plot"),
    ],
)
def test_bad_requests_say_what_is_wrong(net, ranges, target, message):
    with pytest.raises(NnalgError, match=message):
        plot(net, *ranges, target=target)


def test_the_caption_names_each_target():
    picture = plot(Aff([[1], [I]], 0), (z, -1 - I, 1 + I), target=[z, I * z])
    assert picture.get_supxlabel().startswith("target: z, i·z\n")
