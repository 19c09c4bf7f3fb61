"""Networks in and out of files and other programs. `docs/formats.md` describes each format."""

from nnalg.formats.pytorch.module_reader import from_torch
from nnalg.formats.pytorch.module_writer import to_torch
from nnalg.formats.storage import load, save

__all__ = ["from_torch", "load", "save", "to_torch"]
