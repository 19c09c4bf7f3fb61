"""The tutorials run from top to bottom, and show what their text says."""

import re
from pathlib import Path

import nbclient
import nbformat
import pytest

ROOT = Path(__file__).parent.parent
#: For each notebook, patterns that its outputs hold in this order.
EXPECTED = {
    "01-algebra": [r"\(1, 2, 1, 1\)", "Dimensions 2 and 1", "1/10", "5999999999995", "True"],
    "02-squares-to-series": [r"0\.124\d+ True", "152,454,963", r"0\.840\d+ against", r"2\.31\d+"],
    "03-proving": [
        "proved by",
        "proved by",
        "refuted at x",
        "1/1024",
        r"tests: 0\.0\n",
        "refuted at x",
        "refuted at n = 1",
        "proved by",
        r"certified: \S+ <= .* <= \S+e-7",
        "unknown",
    ],
    "04-formula-to-onnx": ["certified: ", "proved by", "tolerance: True", "True", "refused: "],
    "05-complex-networks": [
        r"\(1\.1186\d+-0\.3282\d+j\)",
        r"tol 1e-30: 25 neurons, error at most \S+e-3\d",
        "Theorem 4.1",
        r"15 neurons, biases of up to \d{3} bits",
        "refused: .*holomorphic",
    ],
    "06-bounds-from-a-milp": [
        "net <= target",
        r"-0\.6[12]\d+ <= minimum <= -0\.6[01]",
        "within tol above the bound: True",
        r"big-M: -1\.18[67]",
        r"pieces: -1\.18[67]\d+, \d binary",
    ],
    "07-differential-equations": [
        r"N \+ 1 layers, 12\*N - 2 parameters",
        "by induction on k",
        "proved by",
        "refuted at",
        "proved",
        r"2\*M\*d\*\*2 \+ 4\*M\*d \+ 1\s+proved",
        r"21,601 parameters: (7\.[6-9]|8\.[0-3])\d against 7\.98",
    ],
}


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs(path, tmp_path, monkeypatch):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells), "Clear the outputs before saving."

    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=300)
    outputs = [output for cell in cells for output in cell.outputs]
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
    kinds = {kind for output in outputs for kind in output.get("data", ())}
    assert {"image/png", "text/latex"} <= kinds
    text = "\n".join(output.get("text") or output.data["text/plain"] for output in outputs)
    for pattern in EXPECTED[path.stem]:
        found = re.search(pattern, text)
        assert found, f"{pattern} is not in {text}"
        text = text[found.end() :]
