"""Imports run one way, a name has one meaning, and heavy imports wait until they are needed."""

import ast
import re
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from nnalg import Phi, save
from nnalg.algebra import late_imports

PACKAGE = Path(__file__).parent.parent / "nnalg"
#: The sub-folders of a folder, in order. Each imports only from those before it.
ORDER = {
    "nnalg": "support scalars algebra passes catalog verify cvnn compiler optimizer language audit "
    "formats pictures cli",
    "nnalg.passes": "sizes lowering text values",
}
#: The one file that imports against the order, so that a network's methods can reach the passes.
LATE_IMPORTS = "nnalg.algebra.late_imports"

FILES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}
TREES = {name: ast.parse(path.read_text(encoding="utf-8")) for name, path in FILES.items()}


def imported_by(module):
    """The package's modules that a file imports, also inside functions and for type checks."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in FILES)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            if node.module in FILES:
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                yield from (name if name in FILES else node.module for name in names)


IMPORTS = {module: set(imported_by(module)) for module in FILES} | {LATE_IMPORTS: set()}


@pytest.mark.parametrize("folder", ORDER)
def test_a_folder_imports_only_earlier_ones(folder):
    order = ORDER[folder].split()
    assert set(order) == {path.parent.name for path in FILES[folder].parent.glob("*/__init__.py")}
    rank = {
        module: position
        for position, name in enumerate(order)
        for module in FILES
        if f"{module}.".startswith(f"{folder}.{name}.")
    }
    upward = [(m, other) for m in rank for other in IMPORTS[m] if rank.get(other, -1) > rank[m]]
    assert upward == []


def test_every_import_names_a_file():
    """An import inside a function would otherwise fail only when that runs."""
    imports = (node for tree in TREES.values() for node in ast.walk(tree))
    named = {node.module for node in imports if isinstance(node, ast.ImportFrom)}
    assert {module for module in named if module.startswith("nnalg")} <= set(FILES)


def test_nothing_imports_from_the_package_root():
    assert [module for module in FILES if "nnalg" in IMPORTS[module]] == []


def test_no_files_import_each_other_in_a_circle():
    TopologicalSorter(IMPORTS).prepare()  # Its CycleError lists the files of a circle.


def repeated(names_and_places):
    places = defaultdict(list)
    for name, place in names_and_places:
        places[name].append(place)
    return {name: found for name, found in places.items() if len(found) > 1}


def types_in(tree):
    """The classes and type aliases at the top level of a file."""
    for node in tree.body:
        match node:
            case ast.ClassDef(name=name):
                yield name
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                if re.match("_?[A-Z][a-z]", name):
                    yield name


def test_a_file_name_has_one_meaning():
    files = ((path.name, module) for module, path in FILES.items() if path.name != "__init__.py")
    assert repeated(files) == {}


def test_a_type_name_has_one_meaning():
    types = ((name, module) for module, tree in TREES.items() for name in types_in(tree))
    assert repeated(types) == {}


def test_sizes_load_no_heavy_dependency():
    code = "import sys, nnalg; nnalg.Xpn(10, 3, 1e-6).params; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"scipy", "z3", "onnx", "matplotlib", "torch", "lark"}.isdisjoint(loaded)


def test_every_late_import_names_a_file():
    assert {f"nnalg.{module}" for module in late_imports.MODULES.values()} <= set(FILES)


def test_checking_onnx_weights_loads_no_language_and_no_certifier(tmp_path):
    net, unsafe = tmp_path / "net.onnx", tmp_path / "unsafe.vnnlib"
    save(Phi(1), net)
    unsafe.write_text(
        "(declare-const X_0 Real) (declare-const Y_0 Real)"
        "(assert (>= X_0 0)) (assert (<= X_0 1)) (assert (>= Y_0 2))"
    )
    code = (
        "import atexit, sys, nnalg.cli; atexit.register(lambda: print(*sys.modules)); "
        "nnalg.cli.main()"
    )
    command = [sys.executable, "-c", code, "check", net, unsafe]
    verdict, *loaded = subprocess.check_output(command, text=True).split()
    assert verdict == "unsat"
    assert {"nnalg.language", "nnalg.verify.certifying", "torch"}.isdisjoint(loaded)
