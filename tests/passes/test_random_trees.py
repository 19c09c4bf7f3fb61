"""Every pass over the tree, against the paper's definitions."""

import pickle
from random import Random

import numpy as np
import pytest

from tests import reference
from tests.trees import as_tuple, exact_weights, fraction, random_tree, same_weights

seeds = pytest.mark.parametrize("seed", range(40))


@seeds
def test_weights_are_the_papers(seed):
    net, weights = random_tree(Random(seed))
    assert same_weights(exact_weights(net), weights)
    assert same_weights(exact_weights(net.expand()), weights)
    for dense, sparse, (W, b) in zip(net.lower(), net.lower(sparse=True), weights, strict=True):
        np.testing.assert_allclose(dense[0], W.astype(float), rtol=1e-13, atol=1e-13)
        np.testing.assert_allclose(dense[1], b.astype(float), rtol=1e-13, atol=1e-13)
        assert np.array_equal(sparse[0].toarray(), dense[0])


@seeds
def test_sizes_are_those_of_the_weights(seed):
    net, weights = random_tree(Random(seed))
    widths = reference.widths(weights)
    assert net.layers == widths
    assert (net.depth, net.hidden) == (len(weights), len(weights) - 1)
    assert [net.width(i) for i in range(len(widths) + 1)] == [*widths, 0]
    assert net.neurons == sum(widths[1:-1])
    assert net.params == sum(W.size + b.size for W, b in weights)
    assert net.nonzeros == sum(np.count_nonzero(W) + np.count_nonzero(b) for W, b in weights)


@seeds
def test_values_are_those_of_a_forward_pass(seed):
    random = Random(seed)
    net, weights = random_tree(random)
    for _ in range(3):
        point = [fraction(random) for _ in range(net.input_dim)]
        wanted = reference.forward(weights, point)
        assert list(as_tuple(net.exact(*point))) == wanted
        np.testing.assert_allclose(
            net(*map(float, point)), np.squeeze(np.array(wanted, float)), 1e-11, 1e-11
        )


@seeds
def test_another_activation_runs_on_the_padded_weights(seed):
    net, weights = random_tree(Random(seed))
    x = point = np.linspace(-1, 1, net.input_dim)
    for index, (W, b) in enumerate(weights):
        x = W.astype(float) @ (np.tanh(x) if index else x) + b.astype(float)
    np.testing.assert_allclose(net(*point, activation="tanh"), x.squeeze(), 1e-9, 1e-9)


@seeds
def test_equal_trees_compare_hash_and_pickle_equal(seed):
    net, twin, other = (random_tree(Random(s))[0] for s in (seed, seed, seed + 1000))
    assert net == twin and hash(net) == hash(twin) and net != other
    assert pickle.loads(pickle.dumps(net)) == net


@seeds
def test_laws_that_hold_for_the_weights(seed):
    random = Random(seed)
    a, b, c = (random_tree(random, 2, 2, height=1)[0] for _ in range(3))
    for left, right in [((a @ b) @ c, a @ (b @ c)), ((2 * a) @ b, 2 * (a @ b)), (a * 3, 3 * a)]:
        assert same_weights(exact_weights(left), exact_weights(right))
    assert (a @ b).depth == a.depth + b.depth - 1
    assert (a @ b).params <= a.params + b.params + a.width(1) * b.width(b.hidden)
    assert (a | b).depth == (a + b).depth == max(a.depth, b.depth)


@seeds
def test_laws_that_hold_for_the_function(seed):
    random = Random(seed)
    a, b, c, d = (random_tree(random, 1, 1, height=1)[0] for _ in range(4))
    x, y = fraction(random), fraction(random)
    assert (a + b).exact(x) == (b + a).exact(x) == a.exact(x) + b.exact(x)
    assert ((a - b) @ c).exact(x) == (a @ c - b @ c).exact(x)
    assert ((a | b) @ (c | d)).exact(x, y) == (a @ c | b @ d).exact(x, y)
    assert a.scale_input(y).exact(x) == a.exact(x * y)
