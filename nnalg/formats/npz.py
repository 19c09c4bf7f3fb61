"""The `.npz` format: plain NumPy arrays, never pickles. `docs/saving.md` describes it."""

import io
import lzma
import math
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from tokenize import TokenError
from typing import Any

import numpy as np
from flint import fmpq

from nnalg.algebra.layers.activations import BUILT_IN, Activation
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.formats import versions
from nnalg.formats.importing.chain import finite
from nnalg.scalars import exact
from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief

_BYTES_FOR_AN_ARRAY = 512
_MIXED = "mixed"
_NOTES = ("nnx", "check")
_DAMAGED = (
    *(EOFError, OSError, OverflowError, RuntimeError, SyntaxError, TypeError, ValueError),
    *(TokenError, lzma.LZMAError, zipfile.BadZipFile, zlib.error),
)


def npz_bytes(
    net: Network, layers: Sequence[Affine], dtype: np.dtype, notes: Mapping[str, str]
) -> bytes:
    """A layer whose entries are not floats is stored exactly, with no float beside it."""
    names = [_MIXED if isinstance(layer, tuple) else _name(layer) for layer in net.activations]
    arrays: dict[str, Any] = {
        "nnalg_format": np.array(versions.of_weights(net, notes)),
        "layers": np.array(net.layers),
        "activations": np.array(names, str),
        **{key: np.array(text) for key, text in notes.items()},
    }
    for index, activation in enumerate(net.activations):
        if isinstance(activation, tuple):
            arrays[f"activations{index}"] = np.array([*map(_name, activation)])
    element = np.result_type(dtype, np.complex64) if net.is_complex else dtype
    for index, layer in enumerate(layers):
        arrays |= _layer_arrays(layer, element, f"W{index}", f"b{index}")
    advice = "Save to .nnx."
    limits.require(len(arrays), limits.NPZ_ARRAYS, "arrays for a .npz file", advice)
    size = sum(array.nbytes + _BYTES_FOR_AN_ARRAY for array in arrays.values())
    limits.require(size, limits.NPZ_BYTES, "bytes for a .npz file", advice)
    buffer = io.BytesIO()
    # Trained weights are noise to a compressor, and take it long.
    is_dense = 2 * sum(layer.nonzeros for layer in layers) > net.params > 100_000
    (np.savez if is_dense else np.savez_compressed)(buffer, **arrays)
    return buffer.getvalue()


def _name(kind: Activation) -> str:
    return kind.name if kind in BUILT_IN.values() else kind.source()


def _layer_arrays(layer: Affine, element: np.dtype, W: str, b: str) -> dict[str, np.ndarray]:
    pattern = {
        f"{W}_indices": layer.indices.astype(np.int32),
        f"{W}_indptr": layer.starts.astype(np.int32),
    }
    if not layer.in_floats:
        weights = [weight for row in layer.exact_rows for _, weight in row]
        return pattern | {f"{W}_exact": _hex(weights), f"{b}_exact": _hex(layer.exact_bias)}
    sparse = pattern | {f"{W}_data": layer.weights.astype(element)}
    is_smaller = sum(a.nbytes for a in sparse.values()) + _BYTES_FOR_AN_ARRAY < (
        layer.rows * layer.columns * element.itemsize
    )
    matrix = sparse if is_smaller else {W: layer.dense().astype(element)}
    return matrix | {b: layer.bias.astype(element)}


def _hex(values: Sequence[exact.Exact]) -> np.ndarray:
    words = []
    for value in values:
        parts = exact.to_sympy(value).as_real_imag()
        if not all(part.is_Rational for part in parts):
            raise NnalgError(
                f"Floats would spoil this network, and .npz cannot hold its weight {brief(value)} "
                "exactly. Save to .nnx."
            )
        for part in parts:
            bits = max(part.p.bit_length(), part.q.bit_length())
            limits.require(bits, limits.PRECISION_BITS, "bits in a weight")
            words.append(f"{part.p:x} {part.q:x}")
    return np.frombuffer(" ".join(words).encode(), np.uint8)


def read_npz(
    data: bytes, read_activation: Callable[[str], Activation]
) -> tuple[Network, dict[str, str]]:
    """The network that the weights define, and the texts stored beside them."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return _Archive(archive).read(read_activation)
    except _DAMAGED as error:
        raise NnalgError(
            f"it is not a .npz archive, or it is damaged ({brief(error)}). Save it again."
        ) from None


class _Archive:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
        limits.require(len(self._members), limits.NPZ_ARRAYS, "arrays")
        unpacked = sum(info.file_size for info in self._members.values())
        limits.require(unpacked, limits.NPZ_BYTES, "bytes when unpacked")

    def read(self, read_activation: Callable[[str], Activation]) -> tuple[Network, dict[str, str]]:
        if "nnalg_format" not in self._members:
            raise NnalgError(
                "it has no nnalg_format, so its arrays could mean anything. Build the network "
                "from them with Leaf([(W1, b1), (W2, b2), ...])."
            )
        versions.require_readable(str(self._array("nnalg_format", "iu", ())))
        widths = self._array("layers", "iu", most=limits.NPZ_ARRAYS).tolist()
        if len(widths) < 2 or min(widths) < 1:
            raise NnalgError(f"layers must list two or more widths, not {brief(widths)}.")
        limits.require(widths[0], limits.WIDTH, "inputs")
        limits.require(sum(widths[1:]), limits.SPARSE_ENTRIES, "neurons")
        names = self._array("activations", "U", (len(widths) - 2,)).tolist()
        kind = cache(lambda name: BUILT_IN.get(name) or read_activation(name))
        activations = [
            [*map(kind, self._array(f"activations{k}", "U", (widths[k + 1],)).tolist())]
            if name == _MIXED
            else kind(name)
            for k, name in enumerate(names)
        ]
        layers = [self._layer(k, widths[k + 1], widths[k]) for k in range(len(widths) - 1)]
        notes = {key: str(self._array(key, "U", ())) for key in _NOTES if key in self._members}
        return Leaf(layers, activations), notes

    def _layer(self, index: int, rows: int, columns: int) -> Affine:
        W, b = f"W{index}", f"b{index}"
        if W in self._members:
            return Affine.from_arrays(self._floats(W, (rows, columns)), self._floats(b, (rows,)))
        if f"{W}_indptr" not in self._members:
            raise NnalgError(f"the array {W} is missing. Save the network again.")
        starts = self._array(f"{W}_indptr", "iu", (rows + 1,)).astype(np.int64)
        count = int(starts[-1])
        limits.require(count, limits.SPARSE_ENTRIES, f"entries in {W}")
        indices = self._array(f"{W}_indices", "iu", (count,)).astype(np.int64)
        if starts[0] or (np.diff(starts) < 0).any() or ((indices < 0) | (indices >= columns)).any():
            raise NnalgError(f"{W} is not a sparse matrix of shape {rows, columns}.")
        if f"{W}_exact" in self._members:
            entries = list(zip(indices.tolist(), self._exact(f"{W}_exact", count), strict=True))
            by_row = (dict(entries[starts[row] : starts[row + 1]]) for row in range(rows))
            return Affine.from_rows(by_row, self._exact(f"{b}_exact", rows), columns)
        from scipy.sparse import csr_array

        matrix = csr_array((self._floats(f"{W}_data", (count,)), indices, starts), (rows, columns))
        matrix.sum_duplicates()
        finite(matrix.data, W)
        return Affine.from_arrays(matrix, self._floats(b, (rows,)))

    def _floats(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        return finite(self._array(name, "fciu", shape), name)

    def _exact(self, name: str, count: int) -> list[exact.Exact]:
        limits.require(count, limits.EXACT_ENTRIES, f"entries in {name}")
        words = self._array(name, "u").tobytes().split(maxsplit=4 * count)
        longest = max(map(len, words), default=0)
        limits.require(4 * longest - 8, limits.PRECISION_BITS, f"bits in an entry of {name}")
        numbers = [int(word, 16) for word in words]
        if len(numbers) != 4 * count or not all(numbers[1::2]):
            raise NnalgError(f"{name} does not hold {count} exact numbers. Save it again.")
        parts = list(map(fmpq, numbers[::2], numbers[1::2]))
        return list(map(exact.gaussian, parts[::2], parts[1::2]))

    def _array(
        self,
        name: str,
        kinds: str,
        shape: tuple[int, ...] | None = None,
        most: int = limits.NPZ_BYTES,
    ) -> np.ndarray:
        """An array whose header is checked before any memory is set aside. No shape means flat."""
        if name not in self._members:
            raise NnalgError(f"the array {name} is missing. Save the network again.")
        member, npy = self._members[name], np.lib.format
        with self._archive.open(member) as file:
            is_first = npy.read_magic(file) == (1, 0)
            header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
            found, _, dtype = header(file)
            if dtype.kind not in kinds:
                raise NnalgError(f"the array {name} cannot be of type {brief(dtype)}.")
            if math.prod(found) * max(dtype.itemsize, 1) > member.file_size:
                raise NnalgError(f"the array {name} claims shape {brief(found)} but is smaller.")
            if found != shape and (shape is not None or len(found) != 1):
                expected = "flat" if shape is None else f"of shape {shape}"
                raise NnalgError(f"the array {name} must be {expected}, not of shape {found}.")
            limits.require(math.prod(found), most, f"entries in {name}")
            file.seek(0)
            array: np.ndarray = npy.read_array(file, allow_pickle=False)
        if dtype.kind == "U":  # NumPy turns any four bytes into a character, valid or not.
            array.astype(dtype.newbyteorder("<")).tobytes().decode("utf-32-le")
        return array
