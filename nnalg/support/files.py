"""Reading and writing whole files, with one-line errors."""

import errno
import gzip
import io
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief

PathLike = str | os.PathLike[str]


def read_path(path: PathLike) -> Path:
    """The path that a user gave, with `~` expanded."""
    name = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(name, str) or not name or "\0" in name:
        raise NnalgError(f"Expected the name of a file, not {brief(path)}.")
    return Path(os.path.expanduser(name))


@contextmanager
def prefixed(place: str) -> Iterator[None]:
    """Put a place, such as a file's name, before the message of each error inside."""
    try:
        yield
    except NnalgError as error:
        raise type(error)(f"{place}: {error}") from None


def read_file(path: PathLike, most_bytes: int) -> bytes:
    """The contents of a file that is not empty and not past `most_bytes`, packed or unpacked."""
    try:
        with read_path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            limits.require(size, most_bytes, f"bytes in {path}")
            data = file.read(size or most_bytes + 1)  # A pipe has no size.
    except OSError as error:
        raise NnalgError(f"Cannot read {path}: {error.strerror}.") from None
    limits.require(len(data), most_bytes, f"bytes in {path}")
    if data and is_gzipped(path):
        data = _unpacked(data, path, most_bytes)
    if not data:
        raise NnalgError(f"{path} is empty. Save or download it again.")
    return data


def is_gzipped(path: PathLike) -> bool:
    return read_path(path).suffix.lower() == ".gz"


def _unpacked(packed: bytes, path: PathLike, most_bytes: int) -> bytes:
    unpacked = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(packed)) as file:
            while piece := file.read(2**20):
                unpacked.write(piece)
                limits.require(unpacked.tell(), most_bytes, f"bytes in {path} when unpacked")
    except (EOFError, OSError, zlib.error) as error:
        raise NnalgError(
            f"{path} is not a gzip file, or it is damaged ({brief(error)}). Download it again; or, "
            "if it is already unpacked, drop .gz from its name."
        ) from None
    return unpacked.getvalue()


def read_text(path: PathLike, most_bytes: int) -> str:
    """A UTF-8 file of data, where only names and remarks can hold bytes that do not decode."""
    return io.TextIOWrapper(io.BytesIO(read_file(path, most_bytes)), "utf-8-sig", "replace").read()


def write_atomically(path: PathLike, data: bytes) -> None:
    """Replace the file in one step, so that a failure leaves an existing one whole."""
    target = Path(os.path.realpath(read_path(path)))  # A link keeps pointing at the new contents.
    temporary = target.parent / f".nnalg-{uuid.uuid4().hex}.tmp"
    try:
        exists = target.exists()
        if exists and not target.is_file():
            raise NnalgError(f"Cannot write {path}: it is a folder or a device. Name a file.")
        if exists and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        with temporary.open("xb") as file:
            if exists:
                shutil.copymode(target, temporary)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except FileNotFoundError:
        raise NnalgError(f"Cannot write {path}: its folder does not exist.") from None
    except OSError as error:
        raise NnalgError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            temporary.unlink()
