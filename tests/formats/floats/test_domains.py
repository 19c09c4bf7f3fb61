import numpy as np
import pytest
import sympy as sp

from nnalg import MC, Aff, Id, Mxm, NnalgError, Phi, certify, load, plot, save
from nnalg.algebra.certificates.certificate import in_input_order
from nnalg.catalog.interpolation import one_layer_form
from nnalg.formats.csv.samples import read_samples
from nnalg.formats.floats.domains import sample_points
from nnalg.formats.floats.weights import checked_on

x, y, t = sp.symbols("x y t")
FIT = MC([10, 12, 20], [0, 1, 0], 1)
TIMES = MC([1700000000, 1700000060, 1700000120], [1.5, 2.5, 0.1], 0.04)


@pytest.mark.parametrize(
    ("net", "points"),
    [
        (FIT, [[10, 12, 20]]),
        (3 * Phi(2) @ FIT + Id(), [[10, 12, 20]]),
        (FIT @ Aff(-2, 4) @ Id(), [[-3, -4, -8]]),
        (FIT & FIT.scale_input(2), [[10, 12, 20, 5, 6, 10]]),
        (Phi(2) | FIT, [[np.nan] * 3, [10, 12, 20]]),
        (MC([[1, 0], [3, 4]], [0, 1], 1) @ Aff([[0, 1], [1, 0]], 0), [[0, 4], [1, 3]]),
        (FIT @ Phi(2), [[]]),
        (Id(), [[]]),
    ],
)
def test_samples_are_traced_back_to_the_inputs(net, points):
    np.testing.assert_array_equal(sample_points(net), points)


def test_the_one_layer_form_keeps_its_samples(tmp_path):
    (table := tmp_path / "s.csv").write_text("10,0\n12,1\n20,2\n21,1\n")
    save(one_layer_form(read_samples(table)[0], sp.S.One), path := tmp_path / "fit.onnx")
    assert sorted(sample_points(load(path))[0]) == [10, 12, 20, 21]


@pytest.mark.parametrize(
    "net", [TIMES, 2 * TIMES + 1, Id() | TIMES, MC([0, 10**9, 10**9 + 30], [0, 0, 1], 1)]
)
def test_weights_that_miss_the_samples_are_refused(net, tmp_path):
    with pytest.raises(NnalgError, match="Use dtype float64"):
        save(net, tmp_path / "fit.onnx", dtype="float32")
    save(net, tmp_path / "fit.onnx")


def test_given_ranges_replace_the_samples_box(tmp_path):
    assert checked_on(FIT, ()) == "on [-1, 1] and on [10, 20] (rounding sampled)"
    assert checked_on(FIT, [(x, 0, 0.5)]) == "on [0, 0.5] (rounding sampled)"
    save(TIMES, tmp_path / "fit.onnx", (x, 0, 1), dtype="float32")


def test_a_plot_shows_the_samples():
    assert plot(FIT).axes[0].get_xlim() == (10, 20)
    assert plot(MC([5], [1], 1)).axes[0].get_xlim() == (4, 6)


def test_the_certificates_names_place_the_ranges():
    net, first, second = Aff([[1, -2]], 0), (x, 0, 1), (y, 5, 6)
    assert in_input_order(net.certificate, [second, first]) == (second, first)
    net = net.with_certificate(certify(net, x - 2 * y, first, second))
    assert in_input_order(net.certificate, [second, (t, 0, 1)]) == ((t, 0, 1), second)
    assert checked_on(net, [second, first]) == "on [0, 1], [5, 6] (rounding sampled)"
    assert plot(net, second, first).encoded("svg") == plot(net).encoded("svg")
    assert checked_on(Mxm(2), [second, first]) == "on [5, 6], [0, 1] (rounding sampled)"
