"""IEEE arithmetic on fractions, with the order of each sum chosen to do the most harm."""

import math
from fractions import Fraction

import numpy as np


def nearest(value, dtype, flushes=False):
    info = np.finfo(dtype)
    if not value:
        return value
    exponent = math.floor(math.log2(abs(value.numerator)) - math.log2(value.denominator)) - 1
    while abs(value) >= Fraction(2) ** (exponent + 1):
        exponent += 1
    if flushes and exponent < info.minexp:
        return Fraction(0)
    step = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    return round(value / step) * step


def some_sum(weights, values, bias, dtype, chooser):
    """One of the results that a program may get: any tree, any fusing, flushing or not."""
    flushes, fusing, is_chain = chooser.random() < 0.5, chooser.random(), chooser.random() < 0.5

    def fl(value):
        return nearest(value, dtype, flushes)

    # A product that is not yet rounded can be fused with a sum that is.
    terms = [fl(w) * fl(v) for w, v in zip(weights, values, strict=True) if w and v]
    terms.append(fl(bias))
    chooser.shuffle(terms)
    if chooser.random() < 0.3:
        terms.sort(reverse=chooser.random() < 0.5)
    while len(terms) > 1:
        at = 0 if is_chain else chooser.randrange(len(terms) - 1)
        first, second = terms[at : at + 2]
        terms[at : at + 2] = [fl(fl(first) + (second if chooser.random() < fusing else fl(second)))]
    return fl(terms[0])


def as_fractions(layers):
    return [
        ([[*map(Fraction, row)] for row in W.tolist()], [*map(Fraction, b.tolist())])
        for W, b in layers
    ]


def exact_run(layers, point, leak):
    values, inputs = [*map(Fraction, point)], []
    for W, b in as_fractions(layers):
        inputs.append(
            [
                sum((w * v for w, v in zip(row, values, strict=True) if w), c)
                for row, c in zip(W, b, strict=True)
            ]
        )
        values = [max(z, leak * z) for z in inputs[-1]]
    return inputs


def harmful_run(layers, point, leak, dtype, chooser, tries=8):
    """The error of the first output, if each row takes the result that pushes it up the most."""
    inputs, slopes = exact_run(layers, point, leak), [np.eye(len(layers[-1][1]))[0]]
    for (W, _), taken in zip(layers[:0:-1], inputs[-2::-1], strict=True):
        slopes.insert(0, slopes[0] @ W * [1 if z > 0 else float(leak) for z in taken])
    values = [*map(Fraction, point)]
    for (W, b), signs in zip(as_fractions(layers), slopes, strict=True):
        sums = [
            (max if sign >= 0 else min)(
                some_sum(row, values, c, dtype, chooser) for _ in range(tries)
            )
            for row, c, sign in zip(W, b, signs, strict=True)
        ]
        values = [max(z, nearest(nearest(leak, dtype) * z, dtype)) for z in sums]
    return abs(sums[0] - inputs[-1][0])
