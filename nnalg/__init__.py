"""Write neural networks as algebraic expressions, and prove what they compute."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose, Scale, Stack
from nnalg.algebra.parameters import eps, q
from nnalg.catalog import (
    MC,
    Act,
    Aff,
    Cpy,
    Csn,
    E,
    Etr,
    Id,
    Mxm,
    Nrm,
    Phi,
    Pnm,
    Prd,
    Pwr,
    Sne,
    Sqr,
    Sum,
    Trp,
    Tun,
    Xpn,
    random_network,
)
from nnalg.support.errors import NnalgError

if TYPE_CHECKING:
    from nnalg import cvnn
    from nnalg.compiler import approximate
    from nnalg.formats import from_torch, load, save, to_torch
    from nnalg.language import parse
    from nnalg.optimizer import optimize
    from nnalg.pictures import draw, plot
    from nnalg.verify import certify, equivalent, pieces, prove, to_sympy

__version__ = "0.1.0"

__all__ = [
    "MC", "Act", "Aff", "Compose", "Cpy", "Csn", "E", "Etr", "Id", "Leaf", "Mxm", "Network",
    "NnalgError", "Nrm", "Phi", "Pnm", "Prd", "Pwr", "Scale", "Sne", "Sqr", "Stack", "Sum", "Trp",
    "Tun", "Xpn", "approximate", "certify", "cvnn", "draw", "eps", "equivalent", "from_torch",
    "load", "optimize", "parse", "pieces", "plot", "prove", "q", "random_network", "save",
    "to_sympy", "to_torch",
]  # fmt: skip

# These load on first use, which keeps `import nnalg` and the command quick.
_PACKAGES = {
    "verify": ("certify", "equivalent", "pieces", "prove", "to_sympy"),
    "compiler": ("approximate",),
    "optimizer": ("optimize",),
    "language": ("parse",),
    "formats": ("from_torch", "load", "save", "to_torch"),
    "pictures": ("draw", "plot"),
}


def __getattr__(name: str) -> Any:
    if name == "cvnn":
        return import_module("nnalg.cvnn")
    for package, names in _PACKAGES.items():
        if name in names:
            return getattr(import_module(f"nnalg.{package}"), name)
    raise AttributeError(f"module 'nnalg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
