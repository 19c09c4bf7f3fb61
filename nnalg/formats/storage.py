"""`save` and `load`, which choose a format by the file's suffix.

Each format is imported when it is needed: to read ONNX weights takes no language and no prover.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.network import Network
from nnalg.passes.lowering.layers import affine_layers
from nnalg.scalars.float_types import DOUBLE, read_dtype
from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief
from nnalg.support.files import (
    PathLike,
    is_gzipped,
    prefixed,
    read_file,
    read_path,
    write_atomically,
)

SUFFIXES = (".nnx", ".onnx", ".npz", ".c")


def save(net: Network, path: PathLike, *ranges: Any, dtype: Any = "float64") -> None:
    """Write a `.nnx`, `.onnx`, `.npz` or `.c` file. A failure leaves an existing file whole.

    A piecewise-linear network whose certificate has a tolerance is written to floats only with a
    proof that a program computing in `dtype` keeps it. The rounding of any other is sampled on the
    ranges: by default the certificate's, or else [-1, 1] and the box around an interpolant's
    samples. If the check fails, nothing is written, and the error says what would work.
    """
    write_atomically(path, _encoded(net, path, ranges, dtype))


def _encoded(net: Network, path: PathLike, ranges: Sequence[Any], dtype: Any) -> bytes:
    from nnalg.formats import nnx, npz
    from nnalg.formats.c_source import c_bytes, require_c_form
    from nnalg.formats.floats.weights import checked_layers, require_exportable

    if not isinstance(net, Network):
        raise NnalgError(f"save takes a network and then a path, not {brief(net)} first.")
    suffix, precision = read_suffix(path), read_dtype(dtype)
    if suffix == ".nnx":
        return nnx.nnx_bytes(net)
    require_exportable(net, "save")
    if suffix == ".c":
        require_c_form(net)
        layers = checked_layers(net, ranges, precision)
        return c_bytes(net, layers, precision, read_path(path).stem, ranges)
    if suffix == ".npz":
        layers = _npz_layers(net, ranges, precision)
        return npz.npz_bytes(net, layers, precision, nnx.notes_for(net, layers, precision))
    from nnalg.formats.onnx.writer import onnx_bytes, require_fit

    require_fit(net, precision, {})
    layers = checked_layers(net, ranges, precision)
    require_fit(net, precision, notes := nnx.notes_for(net, layers, precision))
    return onnx_bytes(net, layers, precision, notes)


def _npz_layers(net: Network, ranges: Sequence[Any], dtype: np.dtype) -> list[Affine]:
    """A complex network that needs more digits than complex128 has keeps all of them."""
    from nnalg.formats.floats.weights import RoundingError, checked_layers

    try:
        return checked_layers(net, ranges, dtype)
    except RoundingError:
        if dtype != DOUBLE or not any(kind.is_complex for kind in net.kinds):
            raise
        return list(affine_layers(net))


def load(path: PathLike, name: str | None = None) -> Network:
    """The network in a `.nnx`, `.onnx` or `.npz` file, which may be gzipped.

    `name` chooses among those of a `.nnx` file; by default it is the last. For a `.onnx` file it is
    the tensor at which the network ends; by default the output.
    """
    from nnalg.formats import nnx
    from nnalg.language.source import Source

    if stored_suffix(path) == ".nnx":
        return nnx.read_nnx(Source.of_file(path).text, str(path), name)
    return nnx.with_notes(*read_weights(path, name))


def read_weights(path: PathLike, name: str | None = None) -> tuple[Network, dict[str, str]]:
    """The network that the weights in a `.onnx` or `.npz` file define, and the file's notes."""
    if name is not None and not isinstance(name, str):
        raise NnalgError(f"A name is a string, not {brief(name)}.")
    if stored_suffix(path) == ".npz":
        from nnalg.formats import nnx, npz

        if name is not None:
            raise NnalgError(f"{path} holds one network and no names. Leave out {brief(name)}.")
        data = read_file(path, limits.NPZ_BYTES)
        with prefixed(f"Cannot load {path}"):
            return npz.read_npz(data, nnx.read_activation_text)
    from nnalg.formats.onnx.reader import read_onnx

    data = read_file(path, limits.ONNX_BYTES)
    with prefixed(f"Cannot load {path}"):
        return read_onnx(data, read_path(path), name)


def stored_suffix(path: PathLike) -> str:
    """The format of a file to read."""
    suffix = read_suffix(read_path(path).with_suffix("") if is_gzipped(path) else path)
    if suffix == ".c":
        raise NnalgError(f"A C file such as {path} cannot be loaded. Keep a .nnx file beside it.")
    return suffix


def read_suffix(path: PathLike) -> str:
    suffix = read_path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise NnalgError(
            f"The name {path} must end in .nnx, .onnx or .npz, or in .c for C source. That sets "
            "its format."
        )
    return suffix
