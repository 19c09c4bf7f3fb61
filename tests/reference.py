"""The paper's definitions on plain arrays of fractions. It uses nothing from nnalg.

A network is a list of (W, b).
"""

from fractions import Fraction
from functools import reduce
from math import factorial

import numpy as np

_as_fractions = np.vectorize(Fraction, otypes=[object])


def layer(W, b=0):
    W = _as_fractions(np.array(W, dtype=object, ndmin=2))
    return W, _as_fractions(np.broadcast_to(np.array(b, dtype=object), len(W)))


def eye(size):
    return np.eye(size, dtype=int).astype(object)


def inputs(f):
    return f[0][0].shape[1]


def outputs(f):
    return len(f[-1][1])


def widths(f):
    return (inputs(f), *(len(b) for _, b in f))


def forward(f, x):
    x = np.array(x, dtype=object, ndmin=1)
    for W, b in f[:-1]:
        x = np.maximum(_times(W, x) + b, 0)
    return list(_times(f[-1][0], x) + f[-1][1])


def _times(W, x):
    return np.array([sum(w * v for w, v in zip(row, x, strict=True) if w) for row in W], object)


def compose(*nets):
    def pair(f, g):
        (W, c), (V, d) = f[0], g[-1]
        return [*g[:-1], (W @ V, W @ d + c), *f[1:]]

    return reduce(pair, nets)


def stack(*nets):
    depth = max(map(len, nets))
    padded = [
        compose(tun(depth + 1 - len(f), outputs(f)), f) if len(f) < depth else f for f in nets
    ]
    return [
        (_diagonal([W for W, _ in layers]), np.concatenate([b for _, b in layers]))
        for layers in zip(*padded, strict=True)
    ]


def _diagonal(blocks):
    result = np.zeros(np.sum([block.shape for block in blocks], axis=0), dtype=object)
    top = left = 0
    for block in blocks:
        result[top : top + block.shape[0], left : left + block.shape[1]] = block
        top, left = top + block.shape[0], left + block.shape[1]
    return result


def add(*nets):
    count = len(nets)
    return compose(adder(count, outputs(nets[0])), stack(*nets), cpy(count, inputs(nets[0])))


def scale(c, f):
    return compose(aff(c * eye(outputs(f))), f)


def aff(W, b=0):
    return [layer(W, b)]


def cpy(n, k):
    return aff(np.vstack([eye(k)] * n))


def adder(n, k):
    return aff(np.hstack([eye(k)] * n))


def identity(d=1):
    return stack(*[[layer([[1], [-1]]), layer([[1, -1]])]] * d)


def tun(n, d=1):
    return aff(eye(d)) if n == 1 else compose(*[identity(d)] * (n - 1))


def act(d):
    return [layer(eye(d))] * 2


def phi(k):
    bias = [0, Fraction(-1, 2), -1, 0]
    rows = [[-c, 2 * c, -c, 1] for c in (Fraction(2, 4**j) for j in range(1, k + 1))]
    middle = [layer([*[[2, -4, 2, 0]] * 3, row], bias) for row in rows[:-1]]
    return [layer([[1]] * 4, bias), *middle, layer([rows[-1]])]


def levels(eps):
    return next(M for M in range(1, 10_000) if Fraction(1, 4 ** (M + 1)) <= eps)


# From here on q = 3, where every weight is rational.


def sqr(eps):
    alpha = Fraction(eps) / 2
    square = compose(aff(alpha**-2), phi(levels(eps * alpha**2)))
    return add(compose(square, aff(alpha)), compose(square, aff(-alpha)))


def prd(eps):
    square, half = sqr(Fraction(eps) / 5), Fraction(1, 2)
    terms = ((half, [1, 1]), (-half, [1, 0]), (-half, [0, 1]))
    return add(*(scale(c, compose(square, aff(row))) for c, row in terms))


def pwr(n, eps):
    if n == 0:
        return aff(0, 1)
    previous = pwr(n - 1, eps)
    return compose(prd(eps), stack(tun(len(previous)), previous), cpy(2, 1))


def pnm(coefficients, eps, step=1):
    powers = [pwr(step * i, eps) for i in range(len(coefficients))]
    padded = (compose(tun(len(powers[-1]) + 1 - len(power)), power) for power in powers)
    return add(*map(scale, coefficients, padded))


def xpn(n, eps):
    return pnm([Fraction(1, factorial(i)) for i in range(n + 1)], eps)


def csn(n, eps):
    return pnm([Fraction((-1) ** i, factorial(2 * i)) for i in range(n + 1)], eps, step=2)


def etr(N, h):
    return aff([h / 2, *[h] * (N - 1), h / 2])


def nrm(d):
    return compose(adder(d, 1), stack(*[[layer([[1], [-1]]), layer([[1, 1]])]] * d))


def mxm(d):
    if d <= 2:
        return aff(1) if d == 1 else [layer([[1, -1], [0, 1], [0, -1]]), layer([[1, 1, -1]])]
    return compose(mxm((d + 1) // 2), stack(*[mxm(2)] * (d // 2), *[identity()] * (d % 2)))


def mc(points, values, L):
    count, d = len(points), len(points[0])
    distances = stack(*(compose(nrm(d), aff(eye(d), [-c for c in p])) for p in points))
    return compose(mxm(count), aff(-L * eye(count), values), distances, cpy(count, d))
