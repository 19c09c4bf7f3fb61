"""Numbers, ranges and functions of them. Nothing here knows of networks."""

import nnalg.scalars.sympy_corrections  # noqa: F401
