"""Write neural networks as algebraic expressions, and prove what they compute."""

# Nothing is imported until a name is used, not even `typing`: the command passes through this
# file before it can handle Ctrl-C.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from nnalg import cvnn as cvnn
    from nnalg.algebra.families.family import family as family
    from nnalg.algebra.families.unknowns import NetworkSymbol as NetworkSymbol
    from nnalg.algebra.leaf import Leaf as Leaf
    from nnalg.algebra.network import Network as Network
    from nnalg.algebra.nodes import Compose as Compose
    from nnalg.algebra.nodes import Scale as Scale
    from nnalg.algebra.nodes import Stack as Stack
    from nnalg.algebra.parameters import eps as eps
    from nnalg.algebra.parameters import q as q
    from nnalg.catalog import *  # noqa: F403
    from nnalg.compiler import approximate as approximate
    from nnalg.formats.pytorch.module_reader import from_torch as from_torch
    from nnalg.formats.pytorch.module_writer import to_torch as to_torch
    from nnalg.formats.storage import load as load
    from nnalg.formats.storage import save as save
    from nnalg.language import parse as parse
    from nnalg.optimizer import optimize as optimize
    from nnalg.pictures import draw as draw
    from nnalg.pictures import plot as plot
    from nnalg.scalars.arrays import Maximum as Maximum
    from nnalg.support.errors import NnalgError as NnalgError
    from nnalg.support.version import __version__ as __version__
    from nnalg.verify.certifying import certify as certify
    from nnalg.verify.claims.equivalence import equivalent as equivalent
    from nnalg.verify.exact_function import pieces as pieces
    from nnalg.verify.exact_function import to_sympy as to_sympy
    from nnalg.verify.measures.lipschitz_constant import lipschitz as lipschitz
    from nnalg.verify.measures.output_ranges import bounds as bounds
    from nnalg.verify.proving import prove as prove

#: The public names by module, besides all that `nnalg.catalog` exports.
_NAMES = {
    "algebra.families.family": ["family"],
    "algebra.families.unknowns": ["NetworkSymbol"],
    "algebra.leaf": ["Leaf"],
    "algebra.network": ["Network"],
    "algebra.nodes": ["Compose", "Scale", "Stack"],
    "algebra.parameters": ["eps", "q"],
    "compiler": ["approximate"],
    "formats.pytorch.module_reader": ["from_torch"],
    "formats.pytorch.module_writer": ["to_torch"],
    "formats.storage": ["load", "save"],
    "language": ["parse"],
    "optimizer": ["optimize"],
    "pictures": ["draw", "plot"],
    "scalars.arrays": ["Maximum"],
    "support.errors": ["NnalgError"],
    "verify.certifying": ["certify"],
    "verify.claims.equivalence": ["equivalent"],
    "verify.exact_function": ["pieces", "to_sympy"],
    "verify.measures.lipschitz_constant": ["lipschitz"],
    "verify.measures.output_ranges": ["bounds"],
    "verify.proving": ["prove"],
}


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name == "cvnn":
        return import_module("nnalg.cvnn")
    if name == "__all__":
        return __dir__()
    homes = {own: module for module, names in _NAMES.items() for own in names}
    homes["__version__"] = "support.version"
    module = import_module(f"nnalg.{homes.get(name, 'catalog')}")
    if name not in homes and name not in module.__all__:
        raise AttributeError(f"module 'nnalg' has no attribute {name!r}")
    globals()[name] = getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    from nnalg.catalog import __all__ as constructions

    return sorted(["cvnn", *constructions, *(name for names in _NAMES.values() for name in names)])
