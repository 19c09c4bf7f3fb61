"""The named constructions, each written in the public algebra."""

from nnalg.algebra.construction import Cpy
from nnalg.algebra.nodes import Sum
from nnalg.catalog.basic import Act, Aff, Id, Tun, random_network
from nnalg.catalog.maxima import MC, Mxm, Nrm
from nnalg.catalog.quadrature import Etr, Trp
from nnalg.catalog.series import Csn, E, Pnm, Pwr, Sne, Xpn
from nnalg.catalog.squares import Phi, Prd, Sqr

__all__ = [
    "MC",
    "Act",
    "Aff",
    "Cpy",
    "Csn",
    "E",
    "Etr",
    "Id",
    "Mxm",
    "Nrm",
    "Phi",
    "Pnm",
    "Prd",
    "Pwr",
    "Sne",
    "Sqr",
    "Sum",
    "Trp",
    "Tun",
    "Xpn",
    "random_network",
]
