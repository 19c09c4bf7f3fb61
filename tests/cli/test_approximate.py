import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest


def test_the_saved_network_is_within_the_tolerance_in_another_program(run):
    status, output, _ = run('approximate "-exp(x)" --on x=-1:1 --tol 1e-5 -o exp.onnx')
    assert status == 0
    assert output.startswith("Wrote exp.onnx: 1 -> 1")
    assert "certified" in output
    session = onnxruntime.InferenceSession("exp.onnx")
    points = np.linspace(-1, 1, 1001)[:, None]
    (values,) = session.run(None, {session.get_inputs()[0].name: points})
    assert np.abs(values + np.exp(points)).max() <= 1e-5


@pytest.mark.parametrize(
    "arguments", ['"sin(x)" --on x=0:pi', '"[exp(x*y), abs(x)]" --on x=-1:1,y=0:1']
)
def test_a_saved_program_proves_its_own_check(run, arguments):
    assert run(f"approximate {arguments} --tol 1e-3 -o a.nnx")[0] == 0
    status, output, _ = run("run a.nnx")
    assert status == 0
    assert "proved" in output


def test_a_float32_file_is_built_with_room_for_its_rounding(run):
    status, output, _ = run('approximate "exp(x)" --on x=-1:1 --tol 1e-5 -o e.onnx --dtype float32')
    assert (status, "weights checked on [-1, 1] (rounding proved)" in output) == (0, True)
    points = np.linspace(-1, 1, 100_001, dtype=np.float32)[:, None]
    (values,) = onnxruntime.InferenceSession("e.onnx").run(None, {"input": points})
    assert np.abs(values - np.exp(points.astype(float))).max() <= 1e-5


def test_json_has_the_sizes_and_the_certificate(run):
    status, output, _ = run('approximate "x^2" --on x=0:1 --tol 0.01 --minimize depth --json')
    found = json.loads(output)
    assert (status, found["depth"], found["path"]) == (0, 2, None)
    assert 0 < found["certificate"]["lower"] <= found["certificate"]["upper"] <= 0.01


def test_a_complex_activation_takes_a_number_of_neurons(run):
    line = 'approximate "z^2" --on z=-1-1j:1+1j --activation modrelu --neurons 12 --json'
    assert json.loads(run(line)[1])["neurons"] == 12


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ('"exp(x)" --tol 1e-3', "--on x=-1:1"),
        ('"exp(x)" --on x=0:1', "--tol 1e-6"),
        ('"exp(x)" --on x=0:1 --tol -1', "greater than 0"),
        ('"x*y" --on x=0:1 --tol 1e-3', "y"),
        ('"1/x" --on x=-1:1 --tol 1e-3', "1/x is undefined"),
        ('"z^2" --on z=-1-I:1+I --tol 0.1', "--activation modrelu"),
        ('"exp(x" --on x=0:1 --tol 1e-3', "column"),
        ('"exp(x)" --on x=0:1 --tol 1e-9 --dtype float32', "float32"),
    ],
)
def test_bad_input_is_refused_and_leaves_the_file_alone(run, arguments, message):
    Path("a.onnx").write_text("kept")
    status, output, errors = run(f"approximate {arguments} -o a.onnx")
    assert (status, output) == (2, "")
    assert message in errors
    assert Path("a.onnx").read_text() == "kept"


@pytest.mark.parametrize("formula", ["-x^2", "-x + log10(x)", "acosh(x)"])
def test_a_saved_formula_shows_its_certificate(run, formula):
    assert run(f'approximate "{formula}" --on x=1:2 --tol 0.01 -o net.onnx')[0] == 0
    assert "for x in [1, 2]" in run("info net.onnx")[1]
    assert json.loads(run("info net.onnx --json")[1])["certificate"]["upper"] <= 0.01


def test_a_relative_one_sided_file_keeps_both_in_another_program(run):
    options = "--on T=300:400 --rtol 0.05 --side below --dtype float32"
    assert run(f'approximate "7.2e10*exp(-8750/T)" {options} -o k.onnx')[0] == 0
    points = np.linspace(300, 400, 50_001, dtype=np.float32)[:, None]
    (values,) = onnxruntime.InferenceSession("k.onnx").run(None, {"input": points})
    ratios = values / (7.2e10 * np.exp(-8750 / points.astype(float)))
    assert 0.95 <= ratios.min() < ratios.max() <= 1
    found = json.loads(run("info k.onnx --json")[1])["certificate"]
    assert [found[key] for key in ("tol", "rtol", "side", "norm")] == [None, "1/20", "below", "oo"]


def test_a_filled_gap_is_stored_as_a_check_that_holds(run):
    assert run('approximate "sin(x)/x" --on x=-3:3 --neurons 8 --side above -o a.nnx')[0] == 0
    status, output, _ = run("run a.nnx")
    assert (status, "proved" in output) == (0, True)
    assert run("export a.nnx sinc.c")[1].endswith("(rounding proved)\n")
    assert "and output >= f." in Path("sinc.c").read_text()
