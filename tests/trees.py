"""Random expressions, each beside the weights that the paper's definitions give it."""

from fractions import Fraction

import numpy as np

from nnalg import Act, Cpy, Id, Leaf, Mxm, Nrm, Phi, Prd, Sqr, Sum, Tun
from tests import reference


def fraction(random, size=2):
    return Fraction(random.randint(-6 * size, 6 * size), random.choice([6, 6, 7, 8]))


def random_leaf(random, inputs, outputs, most_hidden=2):
    widths = [inputs, *(random.randint(1, 3) for _ in range(random.randint(0, most_hidden)))]
    layers = [
        (
            [[fraction(random) for _ in range(columns)] for _ in range(rows)],
            [fraction(random, 1) for _ in range(rows)],
        )
        for columns, rows in zip(widths, [*widths[1:], outputs], strict=True)
    ]
    return Leaf(layers), [reference.layer(W, b) for W, b in layers]


def _named(random, inputs, outputs):
    options = []
    if inputs == outputs:
        options += [(Id, reference.identity, inputs), (Act, reference.act, inputs)]
        options += [(Tun, reference.tun, random.randint(1, 4), inputs)]
    if outputs == 1:
        options += [(Nrm, reference.nrm, inputs), (Mxm, reference.mxm, inputs)]
    if (inputs, outputs) == (1, 1):
        options += [(Phi, reference.phi, random.randint(1, 3))]
        options += [(lambda eps: Sqr(3, eps), reference.sqr, Fraction(1, 2))]
    if (inputs, outputs) == (2, 1):
        options += [(lambda eps: Prd(3, eps), reference.prd, 4)]
    if outputs % inputs == 0:
        options += [(Cpy, reference.cpy, outputs // inputs, inputs)]
    if inputs % outputs == 0:
        options += [(Sum, reference.adder, inputs // outputs, outputs)]
    if not options:
        return random_leaf(random, inputs, outputs)
    ours, theirs, *arguments = random.choice(options)
    return ours(*arguments), theirs(*arguments)


def random_tree(random, inputs=None, outputs=None, height=3):
    """A network and its reference weights, from a `random.Random`."""
    inputs, outputs = inputs or random.randint(1, 3), outputs or random.randint(1, 3)
    if height == 0:
        return random.choice([random_leaf, _named])(random, inputs, outputs)

    def part(inputs=inputs, outputs=outputs):
        return random_tree(random, inputs, outputs, random.choice([0, height - 1, height - 1]))

    c = fraction(random)
    match random.choice("@@@||++&*<c"):
        case "|" if min(inputs, outputs) > 1:
            (a, f), (b, g) = part(1, outputs - 1), part(inputs - 1, 1)
            return a | b, reference.stack(f, g)
        case "&" if outputs > 1:
            (a, f), (b, g) = part(outputs=1), part(outputs=outputs - 1)
            return a & b, reference.compose(reference.stack(f, g), reference.cpy(2, inputs))
        case "+":
            nets, weights = zip(*(part() for _ in range(random.randint(2, 3))), strict=True)
            return Sum(*nets), reference.add(*weights)
        case "*":
            a, f = part()
            return c * a, reference.scale(c, f)
        case "<":
            a, f = part()
            return a.scale_input(c), reference.compose(f, reference.aff(c * reference.eye(inputs)))
        case "c":
            a, f = part()
            return a + c, reference.compose(reference.aff(reference.eye(outputs), c), f)
    between = random.randint(1, 3)
    (a, f), (b, g) = part(inputs=between), part(outputs=between)
    return a @ b, reference.compose(f, g)


def as_tuple(values):
    return values if isinstance(values, tuple) else (values,)


def exact_weights(net):
    """A network's lowered layers, in the reference's form."""
    return [
        reference.layer(np.array(W.tolist(), dtype=object), list(b))
        for W, b in net.lower(exact=True)
    ]


def same_weights(first, second):
    return len(first) == len(second) and all(
        np.array_equal(W, V) and np.array_equal(b, c)
        for (W, b), (V, c) in zip(first, second, strict=True)
    )
