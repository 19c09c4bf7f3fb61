"""`approximate`: from a formula to a small network with a certificate."""

from nnalg.compiler.compiling import approximate

__all__ = ["approximate"]
