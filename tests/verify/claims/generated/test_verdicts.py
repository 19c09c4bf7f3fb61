"""Generated checks and claims get no verdict that the plain evaluator contradicts.

For any range of seeds: python -m tests.verify.claims.generated.test_verdicts 0 20000
"""

import random
import re
import sys
import traceback
from collections import Counter
from fractions import Fraction

import pytest
import sympy as sp

from nnalg import NnalgError, prove
from nnalg.language import parse_program
from nnalg.support.clock import Clock
from nnalg.verify.proof import proved, refuted
from tests.verify.claims.generated.drawing import ACCURACIES, drawn
from tests.verify.claims.generated.plain import (
    ANY,
    FALSE,
    OUTSIDE,
    TRUE,
    UNDEFINED,
    TooClose,
    mp,
    outcomes,
)
from tests.verify.claims.generated.spelling import Python, Text

WORK = 0.1


def allowed(case, point):
    try:
        return outcomes(case, point)
    except TooClose:
        return ANY


def plain_number(value):
    if value.is_Rational:
        return Fraction(value.p, value.q)
    real, imaginary = (mp.mpf(str(part)) for part in value.evalf(70).as_real_imag())
    return mp.mpc(real, imaginary) if imaginary else real


def judged(case, points, proof):
    """The status, if the plain evaluator has nothing against it."""
    if proof.status == "proved":
        for point in points:
            found = allowed(case, point)
            assert found & {TRUE, OUTSIDE}, f"proved, but {found} at {point}"
    if proof.status == "refuted":
        point = {symbol.name: plain_number(x) for symbol, x in proof.counterexample.items()}
        assert point.keys() >= case.ranges.keys(), f"refuted, but {point} lacks a variable"
        found = allowed(case, {name: own[0] for name, own in ACCURACIES.items()} | point)
        assert FALSE in found, f"refuted, but {found} at {point}"
    return proof.status


def judged_error(case, points, error):
    """An error must be about an empty domain, or name a point where the claim has no value."""
    message = getattr(error, "reason", "") + "\n" + str(error)
    if all(OUTSIDE in allowed(case, point) for point in points) and "undefined" not in message:
        return "empty"
    named = {}
    for place in re.findall(r"[Aa]t (?:about )?(\w+ = .*?)(?:: |\. |\.?$)", message, re.MULTILINE):
        for name, text in re.findall(r"(\w+) = ([^,]+)", place):
            named[name] = sp.sympify(text)
    if any(value.has(sp.Float) for value in named.values()):
        return "undefined near a point"
    named = {name: plain_number(value) for name, value in named.items()}
    # An error names only the variables that matter to it.
    completed = [point | named for point in points or [dict.fromkeys(case.ranges, Fraction(1))]]
    assert any(UNDEFINED in allowed(case, point) for point in completed), f"refused: {error}"
    return "undefined"


def outcome(seed):
    case, points = drawn(seed)
    chance = random.Random(seed)
    try:
        if case.is_python and (arguments := Python(case, chance).arguments()) is None:
            return "ended in sympy"
        with Clock(work=WORK):
            if case.is_python:
                proof = prove(arguments[0], *arguments[1], given=arguments[2])
            else:
                proof = parse_program(Text(case, chance).program()).checks[0].prove()
    except NnalgError as error:
        return judged_error(case, points, error)
    return judged(case, points, proof)


def text_of(seed):
    case, _ = drawn(seed)
    return (
        f"# In Python, simplified: {case.is_simplified}\n" * case.is_python
        + Text(case, random.Random(seed)).program()
    )


def test_no_verdict_is_wrong_and_most_cases_get_one():
    counts = Counter()
    for seed in range(300):
        try:
            counts[outcome(seed)] += 1
        except Exception as fault:
            fault.add_note(f"Seed {seed}:\n{text_of(seed)}")
            raise
    assert counts["proved"] >= 110 and counts["refuted"] >= 50, counts
    assert counts["undefined"] >= 20 and counts["unknown"] <= 30, counts


@pytest.mark.parametrize("lie", ["proved", "refuted", "undefined", "empty"])
def test_the_judge_catches_a_prover_that_always_says_the_same(lie):
    caught = 0
    for case, points in map(drawn, range(100)):
        at = {sp.Symbol(name): sp.S(x) for point in points[:1] for name, x in point.items()}
        try:
            if lie == "proved" or (lie == "refuted" and at):
                judged(case, points, proved("") if lie == "proved" else refuted("", at))
            else:
                judged_error(case, points, NnalgError(lie))
        except AssertionError:
            caught += 1
    assert caught >= 20


if __name__ == "__main__":
    counts = Counter()
    for seed in range(*map(int, sys.argv[1:])):
        try:
            counts[outcome(seed)] += 1
        except Exception:
            counts["WRONG"] += 1
            print(f"Seed {seed}:\n{text_of(seed)}\n{traceback.format_exc(-3)}", flush=True)
        if (seed + 1) % 500 == 0:
            print(f"Below seed {seed + 1}: {dict(counts)}", flush=True)
    print(dict(counts))
    sys.exit(counts["WRONG"] > 0)
