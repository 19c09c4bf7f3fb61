"""Whatever the text, the only outcomes are a result or an `NnalgError`.

For a longer run, set NNALG_FUZZ_SEEDS to the number of seeds.
"""

import os
import random
import re
from contextlib import suppress
from pathlib import Path

import pytest

from nnalg import NnalgError, parse
from nnalg.cli.common import summary
from nnalg.language import Built, Print, parse_program
from nnalg.language.evaluation.library import NAMES

SEEDS = range(int(os.environ.get("NNALG_FUZZ_SEEDS", 3)))
EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.nnx"))
PRELUDE = 's = Symbol("s"); k = Symbol("k", integer=True); def f(0) = 1; def f(n) = n * f(n - 1)\n'
NUMBERS = [
    *("0", "1", "2", "3", "1", "2", "3", "(-1)", "0.1", "(1/3)", "2.5", "1e-30", "(10^30)", "pi"),
    *("1e400", "I", "(1 + 2j)", "oo", "(-oo)", "s", "k", "q", "eps", "sqrt(2)"),
]
NETWORKS = [
    *("Id()", "Id(2)", "Aff(2, 1)", "Aff(I, 0)", "Aff(s, k)", "Phi(2)", "Sqr(3, 0.1)", "Prd()"),
    *("Pwr(k)", "Mxm(2)", "Cpy(2, 1)", "Tun(k)", "Id(k)", 'Leaf([(1, 0), (2, 1)], "tanh")'),
    'Leaf([(I, 0), (2, 1)], "modrelu")',
]
OTHERS = ["[]", "[1, 2]", "[[1, 2], [3, 4]]", "[[1], [2, 3]]", '"relu"', '""', "True", "f", "cvnn"]
SIGNS = [*"+-*/^@|&%<>◁", "//", "==", "!=", "<=", "and", "or", ".."]
ATTRIBUTES = ["depth", "params", "layers", "neurons", "nonzeros", "activations", "input_dim"]
METHODS = ["width", "output", "scale_input", "subs", "expand", "exact"]
KEYWORDS = ["q", "eps", "n", "k", "s", "d", "activation", "seed", "real", "of_input"]
FUNCTIONS = [*sorted(NAMES), "f", "cvnn.tunnel", "cvnn.Activation"]
TOKEN = re.compile(r"\w+|\s+|.")


def expression(rng, depth):
    def part():
        return expression(rng, depth - 1 - (rng.random() < 0.3))

    def arguments():
        given = [part() for _ in range(rng.choice([0, 1, 1, 1, 1, 2, 2, 3]))]
        return ", ".join(given + [f"{rng.choice(KEYWORDS)}={part()}"] * (rng.random() < 0.15))

    if depth <= 0:
        return rng.choice(rng.choices([NUMBERS, NETWORKS, OTHERS], [12, 4, 1])[0])
    forms = [
        *[lambda: f"({part()} {rng.choice(SIGNS)} {part()})"] * 4,
        *[lambda: f"{rng.choice(FUNCTIONS)}({arguments()})"] * 6,
        lambda: f"({rng.choice(['-', 'not '])}{part()})",
        lambda: f"{rng.choice(NETWORKS)}({arguments()})",
        lambda: f"({part()})({arguments()})",
        lambda: f"({part()}).{rng.choice(ATTRIBUTES)}",
        lambda: f"{rng.choice(NETWORKS)}.{rng.choice(METHODS)}({arguments()})",
        lambda: f"[{arguments()}]",
        lambda: f"({part()})[{part()}{rng.choice(['', ':'])}]",
        lambda: f"({part()} if {part()} < {part()} else {part()})",
        lambda: f"{rng.choice(FUNCTIONS)}({part()} for s in {rng.choice(['0..2', part()])})",
    ]
    return rng.choice(forms)()


def generated(rng):
    def part():
        return expression(rng, rng.randint(0, 2))

    claim = f"{part()} <= {part()} for s in [{part()}, {part()}], k in 0..{part()}"
    value = expression(rng, rng.randint(1, 3))
    lines = [f"a = {value}\nprint a", f"Aff({part()}, 1)", f"print {value}", f"check {claim}"]
    return PRELUDE + rng.choice(lines)


def damaged(rng):
    tokens = TOKEN.findall(re.sub("#.*", "", rng.choice(EXAMPLES).read_text(encoding="utf-8")))
    for _ in range(rng.randint(1, 3)):
        place = rng.randrange(len(tokens))
        stray = rng.choice([*"()[]{}\"',.:;=\\\n\0\t\x0c²٣λ", *SIGNS, "for", "def", "if"])
        tokens[place : place + rng.randint(0, 2)] = rng.choice([[], [stray], [rng.choice(tokens)]])
    return "".join(tokens)


def run(text):
    """All that `nnalg run` does, short of proving."""
    for step in parse_program(text).steps:
        with suppress(NnalgError):
            if isinstance(step, Built):
                summary(step.net)
            elif isinstance(step, Print):
                step.texts()
            else:
                step.claim()
        if isinstance(step, Built):
            yield step.net


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("writer", "count"), [(generated, 400), (damaged, 40)])
def test_a_result_or_an_error_of_ours(writer, count, seed):
    rng, built = random.Random(seed), 0
    for _ in range(count):
        text = writer(rng)
        try:
            networks = list(run(text))
        except NnalgError:
            continue
        except Exception as fault:
            fault.add_note(text)
            raise
        built += len(networks)
        for net in networks:
            # The value of a network that has symbols is the one weight that has no text.
            assert "Application(" in str(net) or parse(str(net)) == net, text
    assert built or writer is damaged
