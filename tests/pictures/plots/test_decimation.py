import numpy as np
import pytest

from nnalg.pictures.plots.decimation import band, outline


@pytest.mark.parametrize("count", [2, 599, 601, 100_003])
def test_thinning_keeps_the_ends_and_the_extremes(count):
    x, y = np.linspace(0, 1, count), np.random.default_rng(count).standard_cauchy(count)
    places, values = outline(x, y, None)
    assert len(places) <= 1801 and (np.diff(places) > 0).all()
    assert (places[0], places[-1], values.min(), values.max()) == (0, 1, y.min(), y.max())
    assert np.array_equal(values, y[np.searchsorted(x, places)])


def test_only_a_curve_that_swings_too_fast_becomes_a_band():
    x = np.linspace(0, 1, 100_000)
    assert band(x, np.sin(50 * x)) is None
    places, low, high = band(x, x * np.sin(20_000 * x))
    assert high == pytest.approx(places, abs=0.01) and low == pytest.approx(-places, abs=0.01)
