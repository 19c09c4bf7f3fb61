"""`nnalg export`, `check` and `interpolate`."""

import json
import os
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
import z3

from nnalg import MC, Id, Leaf, Pwr, load, random_network, save
from tests.formats import models
from tests.formats.models import X

SAMPLES = "x,y\n0,0\n1,2\n3,1\n"


def write_property(assertions, inputs=1, outputs=1):
    names = [f"X_{i}" for i in range(inputs)] + [f"Y_{i}" for i in range(outputs)]
    lines = [f"(declare-const {name} Real)" for name in names]
    Path("p.vnnlib").write_text("\n".join(lines + [f"(assert {text})" for text in assertions]))


@pytest.mark.parametrize("suffix", [".nnx", ".onnx", ".npz"])
def test_export(run, suffix):
    cube = Pwr(3, 3, 0.01)
    status, out, _ = run(f'export "Pwr(3, 3, 0.01)" cube{suffix}')
    assert status == 0
    assert out.startswith(f"Wrote cube{suffix}: 1 -> 1, depth {cube.depth}")
    assert load(f"cube{suffix}") == cube


def test_export_converts_a_named_network_to_float32(run):
    Path("two.nnx").write_text("first = Mxm(2)\nsecond = Id()\n")
    status, out, _ = run("export two.nnx m.onnx --name first --dtype float32 --json")
    assert (status, json.loads(out)["path"], json.loads(out)["input_dim"]) == (0, "m.onnx", 2)
    assert models.run("m.onnx", np.float32([[1, 2], [5, -3]])).tolist() == [[2], [5]]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ('"Pwr(3, 2.1, 0.01)" old.onnx', r"rounding reaches \S+ on \[-1, 1\], more than the 0.01"),
        ('"Id()" old.onnx --dtype float16', "dtype must be"),
        ('"Leaf([(1/3, -333333), (1, 0)])" old.onnx --on x=1e6:1000003 --dtype float32', "float64"),
        ('"Mxm(2)" old.onnx --on x=0:1', "one range for each"),
        ('"Pwr(n)" old.onnx', "need a value"),
        ('"Id()" old.pt', "must end in"),
        ("old.onnx ./old.onnx --dtype float32", "would replace the file being read"),
    ],
)
def test_a_refused_export_leaves_the_old_file(run, arguments, reason):
    save(Id(), "old.onnx")
    before = Path("old.onnx").read_bytes()
    status, out, error = run(f"export {arguments}")
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert re.search(reason, error)
    assert (os.listdir(), Path("old.onnx").read_bytes()) == (["old.onnx"], before)


def test_check_a_trained_shape_on_both_sides_of_its_maximum(run):
    """The file subtracts a real offset first, and onnxruntime confirms the counterexample."""
    steps = [("Sub", X, np.float32([0.3, -0.2])), ("Flatten", X)]
    for W, b in random_network([2, 30, 30, 30, 2], seed=0).lower():
        steps += [("MatMul", X, np.float32(W.T)), ("Add", X, np.float32(b)), ("Relu", X)]
    onnx.save(models.model(["N", 1, 2], *steps[:-1]), "net.onnx")
    grid = np.float32(np.meshgrid(*[np.linspace(0, 1, 201)] * 2)).reshape(2, 1, -1).T
    leads = models.run("net.onnx", grid) @ [1, -1]

    def checked(level):
        bounds = ["(<= 0 X_0 1)", "(<= 0 X_1 1)"]
        write_property([*bounds, f"(>= (- Y_0 Y_1) {level})"], 2, 2)
        return run("check net.onnx p.vnnlib")

    assert checked(leads.max() + np.ptp(leads) / 50) == (0, "unsat\n", "")
    status, out, _ = checked(level := leads.max() - np.ptp(leads) / 1000)
    assert (status, out.splitlines()[0]) == (1, "sat")
    values = {name: float(value) for name, value in re.findall(r"\((\w+) (\S+?)\)", out)}
    assert list(values) == ["X_0", "X_1", "Y_0", "Y_1"]
    point, outputs = np.reshape(list(values.values()), (2, 2))
    assert 0 <= point.min() <= point.max() <= 1
    assert outputs[0] - outputs[1] >= level
    np.testing.assert_allclose(models.run("net.onnx", np.float32([[point]]))[0], outputs, atol=1e-5)


def test_check_gives_a_counterexample_exactly(run):
    write_property(["(= Y_0 (- 1))"])
    assert run('check "Aff(3, 0)" p.vnnlib') == (1, "sat\n((X_0 (/ -1 3))\n (Y_0 -1.0))\n", "")
    assert json.loads(run('check "Aff(3, 0)" p.vnnlib --json')[1]) == {
        "result": "sat",
        "status": "refuted",
        "counterexample": {"X_0": "-1/3", "Y_0": -1},
        "reason": None,
    }


@pytest.mark.parametrize("bounds", ["(<= 0 X_0 1)", "(<= -1 X_0 0)"])
def test_z3_reads_an_irrational_counterexample(run, bounds):
    write_property([bounds, "(= (* 2 Y_0 Y_0) 1)"])
    status, out, _ = run('check "Id()" p.vnnlib')
    value = re.search(r"X_0 (.*)\)", out)[1]
    (holds,) = z3.parse_smt2_string(
        f"(assert (let ((X_0 {value})) (and {bounds.replace('-1', '(- 1)')} (= (* 2 X_0 X_0) 1))))"
    )
    assert (status, z3.is_true(z3.simplify(holds))) == (1, True)


@pytest.mark.parametrize("path", ["net.onnx", "~/net.npz"])
def test_check_speaks_of_the_floats_in_the_file(run, path, monkeypatch):
    monkeypatch.setenv("HOME", os.getcwd())
    save(Id() / 10, path)  # The float nearest to 1/10 is a little larger.
    write_property(["(<= 0 X_0 1)", "(> Y_0 0.1)"])
    assert run('check "Id() / 10" p.vnnlib')[0] == 0
    assert run(f"check {path} p.vnnlib")[0] == 1


def test_check_without_a_verdict(run):
    write_property(["(<= 0 X_0 1)", "(> Y_0 2)"])
    status, out, error = run('check "Phi(3)" p.vnnlib --timeout 1e-9')
    assert (status, out) == (3, "unknown\n")
    assert "time ran out" in error


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ('"Mxm(2)" p.vnnlib', "declares 1 input,"),
        ('"Id()" absent.vnnlib', "No such file"),
        ('"Id()" p.vnnlib --timeout 0', "positive"),
        ("p.vnnlib p.vnnlib", "must end in"),
    ],
)
def test_check_on_bad_input(run, arguments, reason):
    write_property(["(> Y_0 2)"])
    status, out, error = run(f"check {arguments}")
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert reason in error


@pytest.mark.parametrize("suffix", [".nnx", ".onnx", ".npz"])
def test_interpolate(run, suffix):
    Path("s.csv").write_text("Trial 4\n\nx;y\n3;1\n0;0\n1,0;2\n0;0\n")
    status, out, _ = run(f"interpolate s.csv -o fit{suffix}")
    assert status == 0
    assert out.startswith("3 samples, L = 2 (the smallest Lipschitz constant that fits)")
    assert load(f"fit{suffix}") == MC([0, 1, 3], [0, 2, 1], 2)


def test_an_export_is_checked_on_the_samples_and_says_so(run):
    Path("s.csv").write_text("x,y\n1700000000,1.5\n1700000060,2.5\n1700000120,0.1\n")
    box = "on [1700000000, 1700000120] (rounding sampled)\n"
    assert run("interpolate s.csv -o a.onnx")[1].endswith(f"Wrote a.onnx; weights checked {box}")
    assert run("export a.onnx b.onnx --dtype float32")[0] == 2
    assert run("export a.onnx b.npz")[1].endswith(f"; weights checked on [-1, 1] and {box}")
    assert "checked" not in run("export a.onnx b.nnx")[1]


def test_complex_cells_reach_only_a_network_that_takes_them(run):
    Path("p.csv").write_text("z\n0.5j\n1+2j\n")
    assert run('eval "Aff(I, 0)" --csv p.csv --json --exact')[1].split() == [
        "[",
        '"-1/2",',
        '"-2',
        "+",
        'I"',
        "]",
    ]
    assert "row 2, column 1 holds '0.5j'" in run('eval "Id()" --csv p.csv')[2]


@pytest.mark.parametrize("ends", ["-1-i:1+i", "0:1+2i", "0:j"])
def test_a_small_i_points_to_the_imaginary_unit(run, ends):
    assert "The imaginary unit is I" in run(f'export "Aff(I, 0)" a.npz --on z={ends}')[2]


def test_interpolate_with_a_given_constant_and_no_file(run):
    Path("s.csv").write_text(SAMPLES)
    assert run("interpolate s.csv -L 2.5")[1].startswith("3 samples, L = 2.5 (as given)")
    facts = json.loads(run("interpolate s.csv --lipschitz 5/2 --json")[1])
    assert (facts["samples"], facts["L"], facts["path"]) == (3, 2.5, None)
    assert os.listdir() == ["s.csv"]


@pytest.mark.parametrize(("count", "inputs", "is_one_layer"), [(40, 3, False), (800, 1, True)])
def test_the_onnx_file_passes_through_the_samples(run, count, inputs, is_one_layer):
    table = np.random.default_rng(0).uniform(5, 9, (count, inputs + 1))
    np.savetxt("s.csv", table, delimiter=",")
    assert run("interpolate s.csv -o fit.onnx")[0] == 0
    np.testing.assert_allclose(models.run("fit.onnx", table[:, :-1]), table[:, -1:], atol=1e-5)
    assert isinstance(load("fit.onnx"), Leaf if is_one_layer else MC)


@pytest.mark.parametrize(
    ("table", "options", "reason"),
    [
        (SAMPLES + "1,5\n", "", "rows 3 and 5 give two values"),
        (SAMPLES + "4,\n", "", "row 5, column 2 is empty"),
        (SAMPLES, "-L 1", "rows 2 and 3 need 2"),
        (SAMPLES, "-L -1", "from 0 up"),
        ("1\n2\n", "", "one column"),
    ],
)
def test_interpolate_on_bad_input(run, table, options, reason):
    Path("s.csv").write_text(table)
    status, out, error = run(f"interpolate s.csv -o fit.onnx {options}")
    assert (status, out, error.count("\n"), os.listdir()) == (2, "", 1, ["s.csv"])
    assert reason in error


@pytest.mark.parametrize(
    ("options", "columns", "value"),
    [
        ("--input a --input b --value f", "a (column 3), b (column 4). Value: f (column 2)", 7),
        ("--input 4 --input A --value 2", "b (column 4), a (column 3). Value: f (column 2)", 5),
        ("--input f --input a", "f (column 2), a (column 3). Value: b (column 4)", 0),
    ],
)
def test_interpolate_takes_the_chosen_columns(run, options, columns, value):
    Path("s.csv").write_text("run,f,a,b\nfirst,5,1,0\nsecond,7,0,1\n")
    assert f"\nInputs: {columns}.\n" in run(f"interpolate s.csv -o fit.nnx {options}")[1]
    assert load("fit.nnx").exact(*([0, 1] if value else [5, 1])) == value


def test_interpolate_says_which_columns_it_took(run):
    Path("s.csv").write_text(",f,t\n0,5,1\n1,7,0\n")
    assert "\nInputs: f (column 2). Value: t (column 3).\n" in run("interpolate s.csv")[1]
    facts = json.loads(run("interpolate s.csv --value f --json")[1])
    assert (facts["inputs"], facts["L"]) == ([{"column": 3, "name": "t"}], 2)
    for options, reason in [
        ("--value g", "no column 'g'"),
        ("--input 4", "from 1 to 3"),
        ("--input t --value 3", "chosen twice"),
    ]:
        status, _, error = run(f"interpolate s.csv {options}")
        assert status == 2 and reason in error


@pytest.mark.parametrize("suffix", [".nnx", ".onnx"])
def test_eval_uses_the_names_and_ranges_of_the_certificate(run, suffix):
    run(f'approximate "x - 2*y" --on x=0:0.5 --on y=-1:1.1 --tol 0.01 -o a{suffix}')
    Path("p.csv").write_text("y,note,x\n1,edge,0.5\n1.1,,0\n")
    assert run(f"eval a{suffix} --csv p.csv") == (0, "-1.5\n-2.2\n", "")
    covers = "outside the certificate, which covers x in [0, 1/2], y in [-1, 11/10].\n"
    assert run(f"eval a{suffix} 0,0 3,0") == (
        0,
        "0.0\n3.0\n",
        f"Warning: the point 3,0 is {covers}",
    )
    Path("p.csv").write_text("y,x\n0,0\n0,1\n-2,0\n")
    warning = f"Warning: 2 points, the first in row 3, are {covers}"
    assert run(f"eval a{suffix} --csv p.csv --exact") == (0, "0\n1\n4\n", warning)
