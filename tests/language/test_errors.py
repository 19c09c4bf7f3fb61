"""Bad programs: each error has its place and its reason."""

import pickle

import pytest

from nnalg import NnalgError, parse
from nnalg.language import Print, SourceError, parse_program, read_program


def error_of(text):
    with pytest.raises(SourceError) as caught:
        for step in parse_program(text).steps:
            if isinstance(step, Print):
                step.texts()
    return caught.value


# A $ marks the place where the caret belongs.
@pytest.mark.parametrize(
    ("marked", "reason"),
    [
        ("a = Id()\nb = Prd(3, 0.1) $@ a", "Dimensions 2 and 1 do not match"),
        ("Id() $* Id()", "Prd(q, eps) @ (a & b)"),
        ("$pwr(3, 3, 0.1)", "Did you mean Pwr?"),
        ("cube = Id()\n$cueb @ cube", "Did you mean cube?"),
        ("a = Pwr($n)", 'n = Symbol("n")'),
        ("print Id().$param", "Did you mean params?"),
        ("print Id().$__class__", "There is no .__class__"),
        ('$__import__("os")', "Unknown name __import__"),
        ("$Sqr(2, 0.1)", "greater than 2, not 2"),
        ("$Sqr(3, -1)", "greater than 0, not -1"),
        ("$Pwr(1.5, 3, 0.1)", "not 3/2"),
        ("$Pwr(3, epsilon=0.1)", "Pwr takes (n, q, eps), but the call has an unexpected keyword"),
        ("$Aff([[1, 2], [3]], 0)", "ragged"),
        ("$Aff(oo, 0)", "finite, not oo"),
        ("Id() $@ Aff(I, 0)", "Complex values would enter"),
        ("print $Pwr(3)(1)", "needs a value for eps, q"),
        ("print $sqrt(x=2)", "without names"),
        ("$Scale(3, Id(), 0.1)", "True or False, not 1/10"),
        ("print Id().$subs(2)", "subs takes"),
        ('$Symbol("n", odd=True, even=True)', "contradict"),
        ("print 1 $/ (sqrt(4) - 2)", "divided by zero"),
        ("print 3$^-oo", "must be finite, not -oo"),
        ("print $log(0)", "log(0) is undefined"),
        ("print [1, 2]$[2]", "has no entry 2"),
        ("print E $+ 1", "write exp(1)"),
        ("1 $+ 1", "Expected a network, not 2"),
        ("def f(n) = $f(n)\nf(1)", "f never ends: f(1) needs f(1)"),
        ("def f(0) = 1\nprint $f(1)", "No line of def f fits f(1)"),
        ("def f(n) = n\nprint $f(1, 2)", "f takes (n), not (1, 2)"),
        ("def $f(n, n) = n", "same name"),
        ("def f(n)$:\n  return n", "def name(n) = value"),
        ("a = Id$(\nb = Id()", "never closed"),
        ("a = Aff([1, 2$), 0)", "Expected ] to close ["),
        ("a = Id()$)", "closes nothing"),
        ("a = Id() @$\n  Id()", "put the expression in brackets"),
        ("chek $1 < 2", "Did you mean check?"),
        ("check 1 $= 1", "Write == to compare"),
        ("print 2$x", "A product needs its *"),
        ("print 2$i", "2j or 2*I"),
        ("eps = 0$,01", "a decimal needs a point"),
        ("import $nnalg", "no imports"),
        ("a = Id(); a @$= a", "Write a = a @"),
        ("print $“a”", "typographic quote"),
        ('print $"a', "no closing"),
        ("print 3$!", "factorial(n)"),
    ],
)
def test_the_place_and_the_reason(marked, reason):
    before, _, after = marked.partition("$")
    error = error_of(before + after)
    assert reason in error.reason and "\n" not in error.reason
    assert (error.line, error.column) == (before.count("\n") + 1, len(before.split("\n")[-1]) + 1)


@pytest.mark.parametrize("start", ["", "\t\t", "a = 1; " * 40])
def test_the_caret_stands_under_the_place(start):
    _, shown, caret = str(error_of(f"# ε\r\n{start}Id(2) @ Id()" + " + Id()" * 40)).split("\n")
    assert shown[caret.index("^") :].startswith("@ Id() +") and len(shown) < 120


def test_an_error_in_a_def_names_the_calls():
    error = error_of("def f(0) = Id(2)\ndef f(n) = Id() @ f(n - 1)\n\nf(3)")
    assert error.line == 2 and "in f(1), reached from f(3) on line 4" in str(error)


def test_an_error_survives_pickling():
    assert pickle.loads(pickle.dumps(error_of("\nId(0)"))).line == 2


def test_no_network_or_no_such_name():
    with pytest.raises(NnalgError, match="defines no network"):
        parse("a = 1")
    with pytest.raises(NnalgError, match="Did you mean cube"):
        parse("cube = Id()", "cub")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "latin-1"])
def test_another_encoding_is_named_as_the_cause(encoding, tmp_path):
    (tmp_path / "a.nnx").write_text("Id() # é\n", encoding=encoding)
    with pytest.raises(NnalgError, match="Save it as UTF-8"):
        read_program(tmp_path / "a.nnx")
