"""THE ONE PLACE where imports run against the order of the package.

The nodes, the operators and the passes all build on `Network`, and its methods call them. So they
are imported here, each on first use. `tests/test_layout.py` allows that in no other file.
"""

from functools import cache
from importlib import import_module
from typing import Any

MODULES = {
    "layering": "algebra.layers.layering",
    "operators": "algebra.operators",
    "traversal": "algebra.traversal",
    "repetition": "algebra.families.repetition",
    "sizes_of": "algebra.families.sizes_of",
    "unknowns": "algebra.families.unknowns",
    "lowering": "passes.lowering.layers",
    "weight_arrays": "passes.weight_arrays",
    "sizes": "passes.sizes.counts",
    "closed_forms": "passes.sizes.closed_forms",
    "latex": "passes.text.latex",
    "printing": "passes.text.printing",
    "evaluation": "passes.values.evaluation",
    "float_program": "passes.values.float_program",
    "sympy_form": "passes.values.sympy_form",
}


class _LateModules:
    def __getattr__(self, name: str) -> Any:
        module = import_module(f"nnalg.{MODULES[name]}")
        setattr(self, name, module)
        return module


@cache
def late() -> _LateModules:
    """The modules that implement the methods of networks, applications and certificates."""
    return _LateModules()
