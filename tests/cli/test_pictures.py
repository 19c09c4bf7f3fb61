"""`nnalg draw` and `nnalg plot`."""

import pytest

from nnalg import Phi, Pwr, draw


@pytest.mark.parametrize(
    ("arguments", "net", "options"),
    [
        ('"Pwr(3, 3, 0.01)"', Pwr(3, 3, 0.01), {}),
        ('"Pwr(3, 3, 0.01)" --levels 2', Pwr(3, 3, 0.01), {"levels": 2}),
        ("nets.nnx --name first --neurons", Phi(1).named("first"), {"neurons": True}),
    ],
)
def test_draw_writes_what_the_function_draws(run, tmp_path, arguments, net, options):
    (tmp_path / "nets.nnx").write_text("first = Phi(1)\nsecond = Phi(2)\n")
    assert run(f"draw {arguments} out.svg") == (0, "Wrote out.svg\n", "")
    assert (tmp_path / "out.svg").read_bytes() == draw(net, **options).encoded("svg")


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ('"Phi(2)" --on t=0:1 --target "t^2"', "0.0156, at t = "),
        ('"Mxm(2)" --target "max(x, y) + 3"', "3, at x = "),
        ('"Id() & Id()" --target "[x, 3*x]"', "2, at x = "),
        ('"Aff(1, 0)" --on z=-1-2j:1+2j --target "conjugate(z)"', "4, at Re z = "),
    ],
)
def test_plot_compares_with_the_target_on_the_ranges(run, tmp_path, arguments, error):
    assert run(f"plot {arguments} out.svg") == (0, "Wrote out.svg\n", "")
    assert f"samples: {error}" in (tmp_path / "out.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('draw "Id()" out.jpg', ".svg, .png or .pdf"),
        ("draw missing.onnx out.svg", "no file missing.onnx"),
        ('draw "Xpn(10, 3, 1e-6)" out.svg --neurons', "block diagram instead"),
        ('plot "Id()" out.svg --target t', "Unknown name t"),
        ('plot "Id()" out.svg --on x=1:0', "empty"),
        ('plot "Mxm(3)" out.svg', "1 or 2 axes"),
    ],
)
def test_bad_input_gets_one_line_and_no_file(run, tmp_path, line, message):
    status, out, error = run(line)
    assert (status, out, error.count("\n")) == (2, "", 1) and message in error
    assert not list(tmp_path.iterdir())
