import json

import pytest

PHI = '"Phi(3)" --on x=0:1'


def test_each_command_prints_its_bounds(run):
    assert "1.875 <= Lipschitz constant of net <= 1.875" in run(f"lipschitz {PHI}")[1]
    assert run(f"bounds {PHI}")[:2] == (0, "output 0: [0, 1]\n")
    assert "0.002852 <= L2 norm" in run(f'certify {PHI} --target "x^2" --norm 2')[1]


def test_json(run):
    found = json.loads(run(f'lipschitz {PHI} --target "x^2" --norm oo --json')[1])
    assert (found["upper"], found["norm"], found["reason"]) == (0.125, "oo", None)
    found = json.loads(run(f"bounds {PHI} --layer 1 --json")[1])
    assert found["bounds"][1] == {"low": -0.5, "high": 0.5, "tight": True}
    found = json.loads(run(f'certify {PHI} --target "x^2" --tol 1/100 --json')[1])
    assert (found["status"], found["lower"]) == ("proved", 1 / 256)


def test_a_file_brings_its_ranges_and_target_and_may_be_a_target(run):
    run('approximate "exp(x)" --on x=0:1 --tol 0.01 -o exp.nnx')
    assert "net - (exp(x))| <= 0.00" in run("certify exp.nnx")[1]
    assert run('certify "Aff(0, 0)" --on x=0:1 --target exp.nnx --tol 2.7')[0] == 1


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        (f'certify {PHI} --target "x^2" --tol 1/257', 1, ""),
        (f'certify {PHI} --target "x^2" --tol 1 --timeout 1e-9', 3, ""),
        (f'lipschitz {PHI} --target "sqrt(x)"', 3, ""),
        (f"bounds {PHI} --timeout 1e-9", 3, ""),
        (f"certify {PHI}", 2, "--target"),
        (f"lipschitz {PHI} --norm 3", 2, "1, 2 or oo"),
        (f"bounds {PHI} --layer 4", 2, "from 1 to 3"),
        ('bounds "Phi(3)"', 2, "--on"),
    ],
)
def test_statuses(run, line, status, message):
    code, _, errors = run(line)
    assert code == status and message in errors


def test_in_a_program(run):
    program = """
x = Symbol("x")
slope = lipschitz(Phi(3), (x, 0, 1), target=x^2, norm=oo)
print slope.upper, bounds(Id() & Act(1), (x, -1, 2)), slope
check certify(Phi(3), x^2, (x, 0, 1), norm=2).upper <= 1.001/(64*sqrt(30))
check 0 <= slope.witness[0] <= 1 and bounds(Phi(3), (x, 0, 1), layer=1)[1][0] == -1/2
"""
    code, output, _ = run("run a.nnx", program)
    assert code == 0 and output.startswith("0.125 [[-1, 2], [0, 2]] 0.12")
    assert (
        run("run a.nnx", "print Integral(Id()(t), (t, 0, 1))")[1]
        == "Integral(Id(1)(t), (t, 0, 1))\n"
    )
    assert ".lower or .upper" in run("run a.nnx", f"{program}check slope <= 1")[2]
