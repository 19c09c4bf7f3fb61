"""THE ONE PLACE where imports run against the order of the package.

The nodes, the operators and the passes all build on `Network`, and its methods call them. So they
are imported here, on first use. `tests/test_layout.py` allows that in this file alone.
"""

from functools import cache
from types import SimpleNamespace


@cache
def late() -> SimpleNamespace:
    """The modules that implement the methods of networks, applications and certificates."""
    from nnalg.algebra import operators, traversal
    from nnalg.algebra.families import repetition, sizes_of, unknowns
    from nnalg.algebra.layers import layering
    from nnalg.passes import weight_arrays
    from nnalg.passes.lowering import layers
    from nnalg.passes.sizes import closed_forms, counts
    from nnalg.passes.text import latex, printing
    from nnalg.passes.values import evaluation, float_program, sympy_form

    return SimpleNamespace(
        layering=layering,
        operators=operators,
        traversal=traversal,
        repetition=repetition,
        sizes_of=sizes_of,
        unknowns=unknowns,
        lowering=layers,
        weight_arrays=weight_arrays,
        sizes=counts,
        closed_forms=closed_forms,
        latex=latex,
        printing=printing,
        evaluation=evaluation,
        float_program=float_program,
        sympy_form=sympy_form,
    )
