"""With numbers for its symbols, each open network has the weights of the expression written out."""

import pickle
from fractions import Fraction
from functools import reduce
from random import Random

import pytest
import sympy as sp

from nnalg import Act, Aff, Compose, Id, NetworkSymbol, Stack, Sum, Tun, family, parse
from tests import reference
from tests.trees import random_leaf

n, i = sp.symbols("n i")


class Written:
    """Reference weights under Python's operators. `a + b + c` is one sum of three."""

    def __init__(self, *terms):
        self.terms = terms
        self.layers = reference.add(*terms) if terms[1:] else terms[0]
        self.depth = len(self.layers)

    def __add__(self, other):
        return Written(*self.terms, other.layers)

    def __matmul__(self, other):
        return Written(reference.compose(self.layers, other.layers))

    def __or__(self, other):
        return Written(reference.stack(self.layers, other.layers))

    def __truediv__(self, divisor):
        return Written(reference.scale(1 / Fraction(divisor), self.layers))

    def iterate(self, count):
        return reduce(Written.__matmul__, [self] * count)


class OnReference:
    tunnel = staticmethod(lambda depth: Written(reference.tun(depth)))
    adder = staticmethod(lambda count: Written(reference.adder(count, 1)))
    copies = staticmethod(lambda count: Written(reference.cpy(count, 1)))

    @staticmethod
    def over(kind, part, first, last):
        operator = {Compose: Written.__matmul__, Stack: Written.__or__, Sum: Written.__add__}[kind]
        return reduce(operator, map(part, range(first, last + 1)))


class OnNetworks:
    tunnel = Tun
    adder = staticmethod(lambda count: Sum(count, 1))
    copies = staticmethod(lambda count: parse("Cpy(m, 1)").subs(m=count))

    @staticmethod
    def over(kind, part, first, last):
        index = sp.Dummy("i")
        return kind(part(index), (index, first, last))


def random_body(random, leaves, height):
    """A function of (the algebra, its leaves, the family, the count), with one input and output."""
    if height == 0:
        leaf = random.randrange(leaves)
        return random.choice(
            [
                lambda on, nets, f, k: nets[leaf],
                lambda on, nets, f, k: f(k - 1),
                lambda on, nets, f, k: f(k - 1),
                lambda on, nets, f, k: f(k - 2),
                lambda on, nets, f, k: f(k // 2),
                lambda on, nets, f, k: on.tunnel(k),
                lambda on, nets, f, k: on.tunnel(f(k - 1).depth),
                lambda on, nets, f, k: (nets[leaf] + nets[0]).iterate(k - 1),
                lambda on, nets, f, k: on.over(Sum, lambda j: f(j) / (j + 1), 0, k - 1),
                lambda on, nets, f, k: on.over(Sum, lambda j: nets[leaf] + on.tunnel(j), 2, k),
                lambda on, nets, f, k: on.over(Compose, lambda j: nets[leaf] / j, 2, k),
                lambda on, nets, f, k: on.adder(k) @ on.over(Stack, on.tunnel, 1, k) @ on.copies(k),
            ]
        )
    a, b = (random_body(random, leaves, random.randrange(height)) for _ in range(2))
    return random.choice(
        [
            lambda *given: a(*given) + b(*given),
            lambda *given: a(*given) + b(*given),
            lambda *given: a(*given) @ b(*given),
            lambda *given: a(*given) / given[3] + b(*given),
            lambda on, *rest: on.adder(2) @ (a(on, *rest) | b(on, *rest)) @ on.copies(2),
        ]
    )


def weights(net):
    return [(W.tolist(), list(b)) for W, b in net.lower(exact=True)]


def expected(written):
    return [(W.tolist(), list(b)) for W, b in written.layers]


@pytest.mark.parametrize("seed", range(6, 11))
def test_a_random_family_has_the_weights_of_its_definition(seed):
    random = Random(seed)
    nets, layers = zip(*(random_leaf(random, 1, 1) for _ in range(3)), strict=True)
    plain = [Written(each) for each in layers]
    body = random_body(random, 3, 2)

    @family({0: nets[0] + nets[1], 1: nets[2]})
    def f(k):
        return body(OnNetworks, nets, f, k)

    def written(k):
        return body(OnReference, plain, written, k) if k > 1 else (plain[0] + plain[1], plain[2])[k]

    general = f(n) + Tun(7)  # The deeper term shows whether a sum on the left is extended.
    text = str(general)
    assert parse(text) == general == pickle.loads(pickle.dumps(general))
    step = f(n).recursion().step(n + 2)
    for k in (0, 2, 3):
        ways = {general.subs(n=k), f(k) + Tun(7), parse(text.replace('Symbol("n")', str(k)))}
        ways |= {step.subs(n=k - 2) + Tun(7)} if k else set()
        wanted = expected(written(k) + OnReference.tunnel(7))
        assert all(weights(net) == wanted for net in ways)


def test_a_name_does_not_nest_a_sum():
    a, b, c = Aff(2, 0), Act(1), Tun(4)
    named = (a + b).named("s") + c
    assert named == a + b + c != Sum(a + b, c)
    assert hash(named) == hash(a + b + c)
    assert weights(named) == weights(a + b + c) != weights(Sum(a + b, c))


def test_a_symbol_for_a_network_is_one_term():
    a, b, c = Aff(2, 0), Act(1), Tun(4)
    assert (NetworkSymbol("F", 1, 1) + c).subs(F=a + b) == Sum(a + b, c)


def test_a_network_that_a_family_passes_on_is_extended_as_on_numbers():
    @family({0: lambda net: net})
    def grow(k, net):
        return grow(k - 1, net + Tun(6 - sp.Min(k, 3)))

    assert grow(n, Id()).subs(n=3) == grow(3, Id()) == Id() + Tun(3) + Tun(4) + Tun(5)


def test_numbers_that_change_from_call_to_call_stay_exact():
    @family({0: lambda h: Aff(h, 0)})
    def thirds(k, h):
        return thirds(k - 1, h / 3) @ Aff(1 / h, 1 / k)

    assert thirds(n, 0.1).subs(n=4) == thirds(4, 0.1)
    assert thirds(2, 1).exact(0) == sp.Rational(5, 18)
