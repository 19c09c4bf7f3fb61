"""An expression means what the same one means in Python."""

import random
from fractions import Fraction

import pytest
import sympy as sp

import nnalg
from nnalg import Act, Aff, Cpy, Id, Leaf, NnalgError, Phi, Prd, Pwr, Sqr, Tun, parse
from nnalg.language import Print, parse_program, read_formula, read_number, read_range

x, y = sp.symbols("x y", real=True)


def printed(text):
    steps = parse_program(text).steps
    return [" ".join(step.texts()) for step in steps if isinstance(step, Print)]


def outcome(compute, *errors):
    try:
        return compute()
    except errors:
        return "refused"


def test_arithmetic_has_pythons_precedence():
    rng, compared = random.Random(0), 0
    for _ in range(400):
        terms = [rng.choice(["{}", "-{}", "{}**2", "-{}**-1", "{}**1**2"]) for _ in range(5)]
        form = terms[0] + "".join(rng.choice([*"+-*/%", "//"]) + term for term in terms[1:])
        numbers = [rng.randint(1, 9) for _ in terms]
        python = form.format(*(f"Fraction({number})" for number in numbers))
        expected = eval(python, {"Fraction": Fraction})
        if not isinstance(expected, float):  # Python divides two whole quotients in floats.
            compared += 1
            assert read_number(form.format(*numbers).replace("**", "^")) == expected, python
    assert compared > 300


def test_operators_on_networks_have_pythons_precedence():
    rng, built = random.Random(0), 0
    for _ in range(300):
        terms = [
            rng.choice(["Id()", "-Phi(1)", "2 * Act(1)", "Tun(3) / 4", "Mxm(2)"]) for _ in "abcd"
        ]
        text = terms[0] + "".join(f" {rng.choice('@@++-|&')} {term}" for term in terms[1:])
        expected = outcome(
            lambda text=text: eval(text, {name: getattr(nnalg, name) for name in dir(nnalg)}),
            NnalgError,
        )
        assert outcome(lambda text=text: parse(text), NnalgError) == expected, text
        built += expected != "refused"
    assert built > 80


def test_the_papers_signs():
    assert parse("2 ▷ Phi(1) • Act(1) ⊕ Id() ◁ 3 ⊟ Id()") == (
        2 * Phi(1) @ Act(1) + Id().scale_input(3) | Id()
    )
    assert parse("ε = 0.1; Sqr(3, ε)") == parse("eps = 0.1; Sqr(3, ε)") == Sqr(3, 0.1)
    assert printed("print 1 ≤ 1, 1 ≥ 2, 1 ≠ 2") == ["True False True"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0.1 + 0.2 - 0.3", 0),
        ("1e-6", sp.Rational(1, 10**6)),
        ("1_000.5E1", 10005),
        (".5 + 2.", sp.Rational(5, 2)),
        ("2^3^2", 512),
        ("sqrt(8)", 2 * sp.sqrt(2)),
        ("exp(log(3)) + sin(pi/6) + cos(0)", sp.Rational(9, 2)),
        ("abs(3 - pi) + max(1, 2) + min([4, 3])", sp.pi + 2),
        ("factorial(20)", 2432902008176640000),
        ("ceil(log(8) / log(2)) + floor(-pi)", -1),
        ("floor(sqrt(10^60 + 1) - 10^-40)", 10**30),
        ("conj(1 + 2j) + re(3 + I) * im(3 - 2*I)", -5 - 2 * sp.I),
        ("sum(i * j for i in 1..3 for j in 1..i if j != 2)", 15),
        ("prod(i for i in [2, 3, 7]) + sum(i for i in 1..0)", 42),
        ("len([1, 2] * 3 + [0]) + [4, 5, 6][-1] + sum([1, 2, 3][1:])", 18),
        ("1 if 1 < 2 <= 2 and not 3 == 4 else 1/0", 1),
        ("Xpn(10, 3, 1e-6).params", 13_421_521),
        ("Phi(1)(1/3)", sp.Rational(1, 6)),
    ],
)
def test_numbers_are_exact(text, value):
    assert read_number(text) == value


@pytest.mark.parametrize("entries", ["1, -2/3, 5/2^70, 0.1, 1e-3", "1 + 2*I, -1/2*I, 3 - 0.1*I"])
def test_a_table_means_what_its_entries_mean(entries):
    one_by_one = ", ".join(f"({entry})" for entry in entries.split(","))
    assert parse(f"Aff([[{entries}]], 0)") == parse(f"Aff([[{one_by_one}]], 0)")


def test_a_matrix_may_span_lines_with_comments():
    text = "Leaf([\n  ([[1,   # up\n     2],\n    [3, 4],\n  ], [0, 1]),\n\n  ([1, 1], 0),\n])"
    assert parse(text) == Leaf([([[1, 2], [3, 4]], [0, 1]), ([1, 1], 0)])


def test_sum_stack_and_compose_over_ranges():
    parts = [Aff(i, 1) for i in (1, 2, 3)]
    assert parse("sum(Aff(i, 1) for i in 1..3)") == parts[0] + parts[1] + parts[2]
    assert parse("stack(Aff(i, 1) for i in 1..3)") == parts[0] | parts[1] | parts[2]
    assert parse("compose(Aff(i, 1) for i in 1..3)") == parts[0] @ parts[1] @ parts[2]


def test_bindings_of_q_and_eps_fill_omitted_arguments():
    assert parse("q = 4; eps = 0.1; Pwr(2) + Sqr(3) + Sqr(eps=0.5)") == (
        Pwr(2, 4, 0.1) + Sqr(3, 0.1) + Sqr(4, 0.5)
    )
    assert parse("def f(eps) = Sqr(3); f(0.25)") == Sqr(3, 0.25)
    assert parse("a = Sqr(); q = 3; a") == Sqr()


def test_letters_in_a_lone_expression_are_symbols():
    n, d = sp.symbols("n d")
    text = "Prd(q,eps) @ (Tun(d) | Pwr(n-1)) @ Cpy(2,1)"
    assert parse(text) == Prd(nnalg.q, nnalg.eps) @ (Tun(d) | Pwr(n - 1)) @ Cpy(2, 1)


def test_the_last_network_or_the_named_one():
    text = "a = Id(); b = Act(1); a = Phi(2); c = 3"
    assert (parse(text), parse(text, "b"), parse(text, "a")) == (Phi(2), Act(1), Phi(2))


def test_the_cases_of_a_def_may_come_in_any_order():
    fibonacci = "def f(n) = f(n-1) + f(n-2)\ndef f(0) = 0\ndef f(1) = 1\n"
    # Without memoising, this would take 10^18 calls.
    assert printed(fibonacci + "print f(90)") == [str(sp.fibonacci(90))]


def test_defs_may_call_each_other():
    text = """
        def even(n) = True if n == 0 else odd(n - 1)
        def odd(n) = False if n == 0 else even(n - 1)
        def twice(f, v) = f(f(v))
        print even(10), odd(n=10), twice(sqrt, 16)
    """
    assert printed(text) == ["True False 2"]


def test_each_statement_sees_the_bindings_above_it():
    text = "c = 1; def f(n) = c * n; print f(2); c = 5; print f(2); def f(2) = 0; print f(2)"
    assert printed(text) == ["2", "10", "0"]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ('"a # b", 1/4, 10^20', "a # b 0.25 100000000000000000000"),
        ("sqrt(2), 1 - 2j", "1.4142135623730951 1-2j"),
        ("(1, 2)", "1 2"),
        ("Aff(1e400, 0)(1e-400)", "1"),
        ("10^-400 / 3", "3.333333333333333e-401"),
        ("Phi(1)(1/4), Phi(1).exact(1/3), Id().exact(2^-13)", "0.125 1/6 1/8192"),
        ("Mxm(2)(1, 3), Mxm(2)([[1, 2], [4, 3]]), Id(2)(1, 2)", "3.0 [2.0, 4.0] [1.0, 2.0]"),
        ('Act(1)(0, activation="sigmoid")', "0.5"),
        ("Tun(3).layers, Tun(3).width(1), Id().activations", "[1, 2, 2, 1] 2 [relu]"),
        ("Tun(3).expand(), Sqr().subs(q=3, eps=0.1)", "Id(1) @ Id(1) Sqr(3, 0.1)"),
    ],
)  # fmt: skip
def test_print(text, shown):
    assert printed(f"print {text}") == [shown]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text.rstrip(),
        lambda text: text.replace("\n", "  \n    "),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(saved, tmp_path):
    text = "# ε\n\nε = 0.1\na = (Sqr(3, ε)  # one\n  + Id())\nb = a \\\n  @ Aff([[2]],\n [1])\n"
    (tmp_path / "a.nnx").write_bytes(saved(text).encode())
    assert nnalg.load(tmp_path / "a.nnx") == (Sqr(3, 0.1) + Id()) @ Aff(2, 1)


def test_formulas_and_ranges_for_options():
    assert read_formula("[x^2, max(x, y)]", [x, y]) == [x**2, sp.Max(x, y)]
    assert read_range("x = -pi:1/2") == (x, -sp.pi, sp.S.Half)
    assert read_range("z=-1-I:1+1j") == (sp.Symbol("z"), -1 - sp.I, 1 + sp.I)
    for text in ("x=1:0", "x=0", "0:1", "x=0:y", "x=[0]:1"):
        with pytest.raises(NnalgError):
            read_range(text)


def test_complex_constructions():
    from nnalg import cvnn

    z = sp.Symbol("z")
    built = cvnn.polynomial(z * sp.conjugate(z), (z, -1 - 1j, 1 + 1j), tol=1e-6)
    text = 'z = Symbol("z"); cvnn.polynomial(z * conj(z), (z, -1-I, 1+I), tol=1e-6)'
    assert parse(text) == parse(str(built)) == built
    assert parse('cvnn.tunnel(3, "modrelu", bound=2)') == cvnn.tunnel(3, "modrelu", bound=2)


def test_a_users_own_and_the_special_activation_read_back():
    from nnalg import cvnn

    u = sp.Symbol("u")
    own = cvnn.Activation(u / (1 + sp.Abs(u)), u, 1 + sp.I)
    for activation in (own, cvnn.SpecialActivation()):
        net = Leaf([(1j, 0.5), (2, 1)], activation=activation)
        assert parse(str(net)) == net
