import numpy as np
from flint import arb

from nnalg.support.threads import working_precision
from nnalg.verify.real.linear.lines import ROUNDOFF
from nnalg.verify.real.linear.tanh_table import sure_tanh


def test_it_is_within_one_roundoff():
    random = np.random.default_rng(0)
    halfway = (np.arange(-5200, 5200, 7) + 0.5) / 256
    scattered = random.normal(size=5000) * 10 ** random.uniform(-4, 1.5, 5000)
    points = np.concatenate([halfway, scattered, [0, 5e-324, 20, -1e300]])
    with working_precision(120):
        for point, found in zip(points.tolist(), sure_tanh(points).tolist(), strict=True):
            assert abs(arb(point).tanh() - found) < ROUNDOFF * 0.6


def test_what_is_not_finite():
    found = sure_tanh(np.array([np.inf, -np.inf, np.nan]))
    assert found[:2].tolist() == [1, -1] and np.isnan(found[2])
