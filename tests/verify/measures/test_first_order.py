import numpy as np
import pytest

from nnalg.support.clock import Clock
from nnalg.verify.measures.first_order import FirstOrderBounds
from nnalg.verify.measures.measured_box import box_problem, outputs_of, read_box
from tests.verify.measures.plain_networks import ACTIVATIONS, Plain


@pytest.mark.parametrize("kinds", [*ACTIVATIONS, " ".join(ACTIVATIONS)])
def test_values_and_gradients_stay_within_their_models(kinds):
    plain, chance = Plain(2, [2, 4, 3, 2], kinds), np.random.default_rng(0)
    ranges = read_box(plain.net, plain.ranges, "a test")
    bounder = FirstOrderBounds(*box_problem(outputs_of(plain.net, ranges), ranges, Clock()))
    halves = 0.5 ** chance.integers(1, 12, (150, 1)) * np.ones(2)
    boxes = np.stack([halves + (1 - 2 * halves) * chance.uniform(size=halves.shape), halves], 1)
    values = bounder.values(boxes)
    slopes, _ = bounder.gradients(boxes, 1, np.zeros((len(boxes), bounder.atoms), np.int8))
    for t in np.sin(chance.uniform(-2, 2, (30, *halves.shape))):
        layers, jacobian = plain.at(2 * (boxes[:, 0] + halves * t) - 1)
        for model, true in ((values, layers[-1]), (slopes, jacobian[:, :, 1])):
            line = model.centre + np.einsum("bi,ibv->bv", t, model.slopes)
            assert (abs(true - line) <= model.radius).all()
            assert np.median(model.radius[halves[:, 0] < 0.001]) < 0.003
