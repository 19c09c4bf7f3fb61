import random
from fractions import Fraction

import pytest
import sympy as sp
import z3

from nnalg import Aff, Id, Mxm, NnalgError, Sqr
from nnalg.formats.vnnlib.properties import check, read_claims

DECLARED = "".join(f"(declare-const {name} Real)\n" for name in ("X_0", "X_1", "Y_0"))
SQUARE = "".join(f"(assert (>= X_{i} -1))\n(assert (<= X_{i} 1.0))\n" for i in range(2))
CLEAN = f"{DECLARED}{SQUARE}(assert (>= Y_0 1.5))\n"


@pytest.fixture
def saved(tmp_path):
    def write(text):
        (path := tmp_path / "p.vnnlib").write_bytes(text.encode())
        return path

    return write


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", ' ; a "note (on é\r'),
        CLEAN.replace("\n", "").replace(" ", "\t\xa0"),
        f'(set-logic QF_LRA)(set-info :source |a (b|)(set-info :x ")"){CLEAN}(check-sat)(exit)',
        CLEAN.replace("declare-const Y_0", "declare-fun Y_0 ()"),
        CLEAN.replace("-1", "(- 1)").replace("1.5", "(/ 3 2)"),
        CLEAN.replace("-1", "-1.0e+00").replace("1.5", "15E-1").replace("1.0)", "+1.)"),
        f"{DECLARED}(assert (and (<= -1 X_0 1) (>= 1 X_1 -1) (not (< Y_0 1.5))))",
        CLEAN.replace("(<= X_0 1.0)", "(>= (- 3 (* 2 X_0)) 1)") + "(assert (<= X_1 7))",
        CLEAN.replace("(>= Y_0 1.5)", "(or (and (>= Y_0 1.5)))"),
    ],
)
def test_each_way_of_writing_gives_the_same_claim(text, saved):
    x, y = sp.symbols("X_0 X_1", real=True)
    ((box, claim),) = read_claims(Mxm(2), saved(text))
    assert box == ((x, -1, 1), (y, -1, 1))
    assert claim.canonical == (Mxm(2)(x, y) < sp.Rational(3, 2))


def test_the_claim_is_handed_over_as_written(saved):
    text = f"{DECLARED}{SQUARE}(assert (or (>= (- Y_0 Y_0) 1) (> 1 2)))"
    ((_, claim),) = read_claims(Mxm(2), saved(text))
    difference, numbers = claim.args
    assert (len(difference.rhs.args), numbers.args) == (2, (2, 1))
    assert check(Mxm(2), saved(text)).result == "unsat"


def test_a_decimal_means_itself(saved):
    text = f"{DECLARED}(assert (and (<= 0 X_0 0.1) (<= 0 X_1 0.2) (>= Y_0 LEVEL)))"
    net, tenth = Aff([[1, 1]], 0), sp.Rational(1, 10)
    assert check(net, saved(text.replace("LEVEL", "0.3"))).inputs == (tenth, 2 * tenth)
    assert check(net, saved(text.replace("LEVEL", "0.30000000000000000001"))).result == "unsat"


@pytest.mark.parametrize(
    ("assertion", "result"),
    [
        ("(and (<= 0 X_0 1) (<= 0 X_1 1) (>= Y_0 1))", "sat"),
        ("(and (<= 0 X_0 1) (<= 0 X_1 1) (> Y_0 1))", "unsat"),
        ("(and (< 0 X_0 1) (< 0 X_1 1) (>= Y_0 1))", "unsat"),
        ("(and (= X_0 2) (= X_1 3) (not (= Y_0 3)))", "unsat"),
        ("(< Y_0 X_1)", "unsat"),
        ("(>= Y_0 1e6)", "sat"),
        ("(and (<= (+ X_0 X_1) 1) (>= X_0 0) (>= X_1 0) (> Y_0 1))", "unsat"),
        ("(and (<= 0 X_1 1) (or (<= 0 X_0 1) (<= 4 X_0 5)) (>= Y_0 2))", "sat"),
        ("(and (<= 0 X_1 1) (or (<= 0 X_0 1) (<= 4 X_0 5)) (<= 2 Y_0 3))", "unsat"),
        ("(or (and (<= 0 X_0 1) (< Y_0 0)) (and (<= 4 X_0 5) (< Y_0 4)))", "unsat"),
        ("(and (<= 5 X_0 6) (<= 1 X_1) (<= 1 2))", "sat"),
    ],
)
def test_verdicts(assertion, result, saved):
    verdict = check(Mxm(2), saved(text := f"{DECLARED}(assert {assertion})"))
    assert verdict.result == result
    assert result == "unsat" or z3_on_the_maximum(text.replace("1e6", "1000000"), verdict) == "sat"


def z3_on_the_maximum(text, verdict=None):
    """z3 reads the untouched text, with Y_0 defined, and at the counterexample if there is one."""
    solver = z3.Solver()
    solver.from_string(f"{text}(assert (= Y_0 (ite (> X_0 X_1) X_0 X_1)))")
    for index, value in enumerate(verdict.inputs if verdict else ()):
        solver.add(z3.Real(f"X_{index}") == z3.RealVal(Fraction(value.p, value.q)))
    return str(solver.check())


@pytest.mark.parametrize("operator", ["and", "or", "not", "=>", "<=", ">", *"=+-*/"])
def test_any_number_of_operands_is_read_as_z3_reads_it_or_refused(operator, saved):
    is_logical = operator in ("and", "or", "not", "=>")
    operands = ["(< Y_0 0)", "(< X_0 1)", "(> Y_0 1)"] if is_logical else ["Y_0", "2.0", "0.5"]
    for count in range(4):
        term = f"({operator} {' '.join(operands[:count])})"
        text = f"{DECLARED}{SQUARE}(assert {f'(= 0.75 {term})' if operator in '+-*/' else term})"
        try:
            verdict = check(Mxm(2), saved(text))
        except NnalgError:
            assert count != (1 if operator == "not" else 2)
        else:
            assert verdict.result == z3_on_the_maximum(text, verdict)


def random_assertion(draw, depth):
    if depth:
        operator = draw.choice(["and", "and", "or", "=>", "not"])
        parts = (random_assertion(draw, depth - 1) for _ in range(1 if operator == "not" else 2))
        return f"({operator} {' '.join(parts)})"
    terms = ["X_0", "X_1", "Y_0", "Y_0", "0.0", "1.0", "0.5", "(- X_0 X_1)", "(* (- 2.0) X_1)"]
    return f"({draw.choice(['<', '<=', '=', '>=', '>'])} {' '.join(draw.sample(terms, 2))})"


def test_random_properties_agree_with_z3(saved):
    results = []
    for draw in map(random.Random, range(40)):
        text = (
            DECLARED + SQUARE + "".join(f"(assert {random_assertion(draw, d)})" for d in (2, 1, 0))
        )
        try:
            verdict = check(Mxm(2), saved(text))
        except NnalgError as error:
            assert "no input satisfies" in str(error)
            assert z3_on_the_maximum(text) == "unsat", text
            continue
        assert z3_on_the_maximum(text, verdict) == verdict.result, text
        results.append(verdict.result)
    assert min(map(results.count, ["sat", "unsat"])) >= 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("; only a note", "asserts nothing"),
        (DECLARED, "asserts nothing"),
        (CLEAN[:-3], "still open at line 8"),
        (CLEAN + "(check-sat)\n(assert false)", r"line 10 has assert after the \(check-sat\)"),
        (f"{DECLARED}(exit){SQUARE}", r"line 4 has assert after the \(exit\)"),
        (CLEAN + ")", r"line 9 has '\)'"),
        ("x,y\n1,2\n", "line 1 has 'x,y'"),
        ("(vnnlib-version <2.0>)", "VNN-LIB 1.0"),
        (f'{CLEAN}(include "other.smt2")', "line 9 has the command 'include'"),
        (f'(set-option :regular-output-channel "out"){CLEAN}', "command 'set-option'"),
        (CLEAN.replace("1.5", "1,5"), "line 8 has '1,5'"),
        (CLEAN.replace("1.5", "1e99999"), "line 8 has '1e99999'"),
        (CLEAN.replace("1.5", "(/ 1 X_0)"), "not a sum, product or comparison"),
        (CLEAN.replace("1.5", "(/ 1 0)"), "not a sum, product or comparison"),
        (CLEAN.replace("1.5", "Y_1"), "line 8: unknown constant Y_1"),
        (CLEAN.replace("Real", "Int"), "line 1 has 'Int'"),
        (CLEAN + "(declare-const X_2 Real)", "declares 3 inputs, but the network has 2"),
        (CLEAN.replace("X_0", "X_2"), "declares X_2.*X_0 to X_1"),
        (CLEAN + "(assert (>= X_0 2))", "no input satisfies"),
        (CLEAN + "(assert (> X_0 1))", "no input satisfies"),
        (f"{DECLARED}(assert {'(not ' * 100_000}true{')' * 100_001}", "Too many nested brackets"),
        (CLEAN + "(assert (or (<= X_0 0) (<= X_1 0)))" * 30, "Too many boxes"),
    ],
    ids=lambda value: value[-30:],
)
def test_refusals_name_the_cause(text, message, saved):
    with pytest.raises(NnalgError, match=f"p.vnnlib.*{message}"):
        read_claims(Mxm(2), saved(text))


@pytest.mark.parametrize(("net", "message"), [(1j * Id(), "complex"), (Sqr(), "eps")])
def test_networks_that_have_no_such_property(net, message, saved):
    with pytest.raises(NnalgError, match=message):
        check(net, saved(CLEAN))


def test_no_time_is_no_verdict(saved):
    assert check(Mxm(2), saved(CLEAN), timeout=1e-9).result == "unknown"
