"""Chains of rotations are read as norms, and the bounds hold whatever their angles are."""

import numpy as np
import pytest
import sympy as sp

from nnalg import Leaf, certify

x, y = sp.symbols("x y", real=True)
RANGES = (x, -1, 1), (y, -1, 1)
NORM = sp.sqrt(x**2 + y**2)


def folding(turns, skew=0.0):
    """|x| and |y|, turned by 45 degrees and then by angles with these tangents."""
    layers = [([[1, 0], [-1, 0], [0, 1], [0, -1]], [0] * 4)]
    along, across = np.array([1, 1, 1, 1]), np.array([-1, -1, 1, 1])
    for turn in turns:
        layers.append((np.array([along, across, -across], float).tolist(), [0] * 3))
        along, across = np.array([1, turn, turn]), np.array([-turn - skew, 1, 1])
    gain = np.sqrt(2 * np.prod(1 + np.square(turns)))
    return Leaf([*layers, ([along.tolist()], [0]), ([[float(1 / gain)]], [0])])


def largest_error(net):
    angles = np.linspace(0, np.pi / 2, 20_001)
    rim = np.array([np.cos(angles), np.sin(angles)])
    rim /= rim.max(axis=0)
    return np.abs(net(*rim) - np.hypot(*rim)).max()


HALVINGS = [round(np.tan(np.pi / 2**k) * 2**20) / 2**20 for k in range(3, 11)]


def test_eight_halvings_are_certified_tightly():
    net = folding(HALVINGS)
    found = certify(net, NORM, *RANGES, tol=7e-6)
    assert found.method == "enclosures, stage by stage"
    assert 6e-6 < largest_error(net) <= found.upper <= 7e-6


@pytest.mark.parametrize(
    ("turns", "skew"),
    [([0.5, 0.25, 0.125], 0), ([0.125, 0.0625, 0.03125], 0), ([2, 0.5, 3], 0), (HALVINGS[:3], 0.1)],
)
def test_other_angles_and_broken_rotations_get_true_bounds(turns, skew):
    net = folding(turns, skew)
    error = largest_error(net)
    assert error <= certify(net, NORM, *RANGES, tol=1.5 * error).upper <= 1.5 * error
    assert certify(net, NORM, *RANGES, tol=0.9 * error).upper >= error
