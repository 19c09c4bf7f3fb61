"""`nnalg run`, `info` and `eval`, and what all commands share."""

import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import nnalg
from nnalg import Phi, Pwr, Sqr, Xpn, random_network, save
from nnalg.cli.command_line import COMMANDS

ROOT = Path(__file__).parents[2]
NNALG = [sys.executable, "-m", "nnalg"]


def test_run_shows_sizes_prints_and_verdicts_in_order(run):
    program = 'a = Tun(3)\nprint a(2)\ncheck a == Id()\ncheck "two": a(n) < 2 for n in 0..2\n'
    status, out, errors = run("run a.nnx", program)
    assert (status, errors) == (1, "")
    assert out.splitlines() == [
        "a: 1 -> 1, depth 3, 4 neurons, 13 parameters",
        "2.0",
        "proved   a == Id()",
        "refuted  two",
        "         at n = 2",
        "2 checks: 1 proved, 1 refuted",
    ]


OPEN = "def f(0) = 0; def f(n) = floor(f(n - 1) / 2); check f(n) == 0 for n in 0..oo\n"


@pytest.mark.parametrize(
    ("program", "status"),
    [("check 1 < 2", 0), ("check 2 < 1", 1), ("Id(0)", 2), (OPEN, 3), (OPEN + "check 2 < 1", 1)],
)
@pytest.mark.parametrize("option", ["", "--json"])
def test_exit_status(run, program, status, option):
    assert run(f"run a.nnx {option}", program)[0] == status


def test_run_as_json(run):
    program = 'a = Pwr(3, 3, 0.01)\nprint 1, 1/2\ncheck "c": 3*x != 1 for x in {0, 1/3}'
    report = json.loads(run("run a.nnx --json", program)[1])
    (net,), (check,) = report["networks"], report["checks"]
    assert net.pop("name") == "a"
    assert net == {key: getattr(Pwr(3, 3, 0.01), key) for key in net} and "params" in net
    assert report["prints"] == [{"line": 2, "values": ["1", "0.5"]}]
    assert (check["label"], check["line"], check["status"]) == ("c", 3, "refuted")
    assert check["counterexample"] == {"x": "1/3"}


def test_run_counts_only_the_last_of_very_many_networks(run):
    *_, before, last = run("run a.nnx", "a = Id()\n" + "a = a @ Id()\n" * 1200)[1].splitlines()
    assert before == "a: 1 -> 1, depth 1,201"
    assert last == "a: 1 -> 1, depth 1,202, 2,402 neurons, 7,207 parameters"


def test_an_error_in_a_file_has_its_name_line_and_caret(run):
    status, out, errors = run("run a.nnx", "a = Id()\nb = Id(2) @ a\n")
    reason, line, caret = errors.splitlines()
    assert (status, out) == (2, "")
    assert reason.startswith("Error: a.nnx, line 2, column 11: Dimensions 2 and 1")
    assert line[caret.index("^")] == "@"


def test_info(run):
    lines = run('info "Xpn(10, 3, 1e-6)"')[1].splitlines()
    assert {"  depth       341", "  params      13,421,521"} <= set(lines)
    sizes = json.loads(run('info "Xpn(3, 3, 0.1)" --json --nonzeros')[1])
    lowered = Xpn(3, 3, 0.1).lower()
    assert sizes["layers"] == [1, *(len(bias) for _, bias in lowered)]
    assert sizes["params"] == sum(part.size for layer in lowered for part in layer)
    assert sizes["nonzeros"] == sum(np.count_nonzero(part) for layer in lowered for part in layer)


def test_info_gives_formulas_for_symbols(run):
    assert json.loads(run('info "Id(d)" --json')[1])["params"] == "4*d**2 + 3*d"


def test_info_on_files(run):
    save(random_network([2, 5, 3], seed=0), "a.npz")
    assert json.loads(run("info a.npz --json")[1])["layers"] == [2, 5, 3]
    assert json.loads(run("info a.nnx --name a --json", "a = Tun(7); b = Id()")[1])["depth"] == 7


def test_long_biases_are_shown_beside_the_neurons(run):
    net = "Leaf([(1, 2^100), (1, 0)], activation=cvnn.SpecialActivation())"
    assert "1 neurons with biases of 101 bits" in run("run a.nnx", net)[1]
    assert json.loads(run("info a.nnx --json")[1])["bias_bits"] == 101


def test_eval_reads_back_to_the_same_floats(run):
    out = run('eval "Sqr(3, 0.01)" 0.5 -1 -.25 -1e-3 1/3 -pi')[1]
    points = np.array([0.5, -1, -0.25, -1e-3, 1 / 3, -np.pi])
    assert list(map(float, out.splitlines())) == list(Sqr(3, 0.01)(points))


@pytest.mark.parametrize(
    ("arguments", "lines"),
    [
        ('"-Id(2)" 1,2 -3,4 "(5, 6)"', ["-1.0,-2.0", "3.0,-4.0", "-5.0,-6.0"]),
        ('"Aff(I, 0)" 1+2j -I', ["-2+1j", "1+0j"]),
        ('"Act(1)" 0 --activation sigmoid', ["0.5"]),
        ('"Phi(1)" 0.1 2^-20 --exact', ["1/20", "1/2097152"]),
    ],
)  # fmt: skip
def test_eval(run, arguments, lines):
    assert run(f"eval {arguments}")[1].splitlines() == lines


def test_eval_as_json(run):
    assert json.loads(run('eval "Mxm(2)" 1,2 4,3 --json')[1]) == [2, 4]
    assert json.loads(run('eval "Id(2)" 1,2 --json')[1]) == [[1, 2]]
    assert json.loads(run('eval "Aff(I, 0)" 2 --json')[1]) == [{"re": 0, "im": 2}]
    (text,) = json.loads(run('eval "Phi(9)" 1/3 --exact --json')[1])
    assert Fraction(text) == Phi(9).exact(Fraction(1, 3))


@pytest.mark.parametrize(
    "table",
    ["0.1,2\n3,-4.5", "\ufeffMy points\r\nx;y\r\n0,1;2\r\n\r\n3;-4,5\r\n", "0.1\t2\n3\t-4.5\n"]
)  # fmt: skip
def test_eval_a_table(run, table):
    Path("p.csv").write_bytes(table.encode())
    assert run('eval "Id(2)" --csv p.csv') == (0, "0.1,2.0\n3.0,-4.5\n", "")
    assert run('eval "Sum(2, 1)" --csv p.csv --exact')[1] == "21/10\n-3/2\n"


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('info "Pwr(3, 2, 0.1)"', "greater than 2, not 2"),
        ('info "Id(2) @ Id()"', "Dimensions 2 and 1"),
        ('info "Xnp(3)"', "Did you mean Xpn?"),
        ("info b.nnx", "There is no file b.nnx. Did you mean a.nnx?"),
        ("info a.nnx --name nett", "Did you mean net?"),
        ("run b.nnx", "There is no file"),
        ("run .", "directory"),
        ("run a.nnx --timeout 0", "positive"),
        ("eval a.nnx", "Give either points"),
        ("eval a.nnx 1,2", "Dimensions 1 and 2"),
        ("eval a.nnx one", "Unknown name one"),
        ("eval a.nnx 1e999", "Add --exact"),
        ("eval a.nnx 1j", "must be real"),
        ("eval a.nnx p.csv", "--csv p.csv"),
        ("eval a.nnx --csv p.csv", "Cannot read p.csv"),
        ("eval a.nnx 1 --activation tan", "Did you mean tanh?"),
        ('eval "Pwr(2)" 1', "needs a value for eps, q"),
        ('eval "Id(10^9) @ Cpy(10^9, 1)" 1', "Too many"),
    ],
)
def test_bad_input_gets_one_line(run, line, reason):
    status, out, errors = run(line, "net = Id()")
    assert (status, out) == (2, "") and reason in errors and errors.count("\n") == 1


@pytest.mark.parametrize("name", COMMANDS)
def test_help_gives_an_example(run, name):
    status, out, _ = run(f"{name} --help")
    assert status == 0 and f"nnalg {name}" in out.partition("Example")[2]
    assert f"\n  {name} " in run("--help")[1]


def test_version_and_a_misspelt_command(run):
    assert run("--version")[:2] == (0, f"nnalg {nnalg.__version__}\n")
    assert run("runn a.nnx")[0] == 2


def test_info_loads_nothing_heavy():
    script = "import sys, nnalg.cli\ntry: nnalg.cli.main()\nfinally: print(*sys.modules)"
    words = [sys.executable, "-c", script, "info", "Xpn(10, 3, 1e-6)"]
    loaded = subprocess.check_output(words, cwd=ROOT, text=True).split()
    assert "lark" in loaded
    assert not {"scipy", "z3", "onnx", "matplotlib", "torch", "rich", "nnalg.verify"} & set(loaded)
