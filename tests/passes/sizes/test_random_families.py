"""Random families: no closed form or verdict on a size disagrees with the members written out."""

import random
from collections import Counter

import sympy as sp

from nnalg import Act, Aff, Compose, Leaf, Mxm, Phi, Pwr, Sum, Tun, family, prove
from nnalg.support.clock import Clock

n, i = sp.symbols("n i")
LAST = 30
tent = Leaf([([[1], [1]], [0, -0.5]), ([[2, -4]], [0])])
FIXED = [tent, Aff(2, 1), Act(1), Phi(2), Tun(4), Phi(1) @ tent, Pwr(2, 3, 16), Phi(5)]
SIZES = {
    "depth": lambda net: net.depth,
    "neurons": lambda net: net.neurons,
    "params": lambda net: net.params,
    "last": lambda net: net.width(net.hidden),
    "width": lambda net: net.width(2),
}


def plain_part(chance):
    """A function of the count."""
    net, growing = chance.choice(FIXED), chance.choice([Tun, Phi, tent.iterate])
    return chance.choice([lambda k: net] * 3 + [lambda k: growing(k + 1)])


def recursive_part(chance, back, levels):
    """A function of the family and the count. No two calls run in a row, so members stay short."""
    if not levels:
        gap = chance.randint(1, back)
        return lambda f, k: f(k - gap)
    inner, other = recursive_part(chance, back, levels - 1), plain_part(chance)
    second = recursive_part(chance, back, 0)
    return chance.choice(
        [
            lambda f, k: other(k) @ inner(f, k),
            lambda f, k: inner(f, k) @ other(k),
            lambda f, k: inner(f, k) + other(k),
            lambda f, k: other(k) - inner(f, k),
            lambda f, k: Mxm(2) @ (other(k) & inner(f, k)),
            lambda f, k: Mxm(2) @ (inner(f, k) & second(f, k)),
            lambda f, k: inner(f, k) + second(f, k),
        ]
    )


def drawn(seed):
    """A function of the count, from 2 on."""
    chance = random.Random(seed)
    if seed % 4 == 3:
        part, kind, other = plain_part(chance), chance.choice([Compose, Sum]), plain_part(chance)
        return lambda k: kind(part(i) @ Phi(i), (i, 1, k)) + other(k)
    least, back = chance.randint(0, 1), chance.choice([1, 1, 2])
    equation = recursive_part(chance, back, chance.randint(1, 2))

    @family({least + j: chance.choice(FIXED) for j in range(back)})
    def f(k):
        return equation(f, k)

    return f


def changed(formula, chance):
    """The formula for large counts, with one coefficient changed."""
    terms = sp.Add.make_args(formula.args[-1].expr if formula.is_Piecewise else formula)
    return formula + chance.choice([-1, 1]) * chance.choice(terms).as_coeff_Mul()[1]


def verdict(claim):
    with Clock(work=3):
        return prove(claim, (n, 2, sp.oo), timeout=600)


def examined(seed):
    member, chance, seen = drawn(seed), random.Random(seed), Counter()
    name = list(SIZES)[seed % 5]
    size = sp.S(SIZES[name](member(n)))
    counts = {k: SIZES[name](member(k)) for k in (*range(2, 13), 17, 23, LAST)}
    formula = size.doit()
    if formula.atoms(sp.Function) <= formula.atoms(sp.Piecewise):
        seen["closed"] += 1
        assert {k: formula.subs(n, k) for k in counts} == counts, seed
        seen[verdict(sp.Eq(size, formula, evaluate=False)).status] += 1
        wrong = verdict(sp.Eq(size, changed(formula, chance), evaluate=False))
        assert wrong.status != "proved", seed
        seen[wrong.status] += 1
    # A line through two members, which later ones may pass.
    slope = max(counts[7] - counts[6], 0)
    bound = max(counts[k] for k in range(2, 8)) + slope * n
    proof = verdict(sp.Le(size, bound, evaluate=False))
    assert not proof or all(counts[k] <= bound.subs(n, k) for k in counts), seed
    seen[proof.status] += 1
    return seen


def test_sizes_of_random_families():
    seen = sum(map(examined, range(12)), Counter())
    assert seen["closed"] >= 9
    assert seen["proved"] >= 12
    assert seen["refuted"] >= 12
