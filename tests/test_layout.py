"""Imports run one way, and the heavy ones wait until they are needed."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "nnalg"
ORDER = ["support", "scalars", "catalog", "verify", "cvnn", "compiler", "optimizer", "language"]
ORDER += ["audit", "formats", "pictures", "cli"]


def imported_folders(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, *inner = (prefix + alias.name).split(".")
                if package == "nnalg":
                    yield from inner[:1]


@pytest.mark.parametrize("folder", ORDER)
def test_a_folder_imports_only_earlier_ones(folder):
    later = set(ORDER[ORDER.index(folder) + 1 :])
    for path in (PACKAGE / folder).rglob("*.py"):
        assert later.isdisjoint(imported_folders(path)), path


def test_sizes_load_no_heavy_dependency():
    code = "import sys, nnalg; nnalg.Xpn(10, 3, 1e-6).params; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"scipy", "z3", "onnx", "matplotlib", "torch", "lark"}.isdisjoint(loaded)
