"""Reading and writing whole files, with one-line errors."""

import errno
import io
import os
import shutil
import uuid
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
    """The contents of a file that is not empty and not past `most_bytes`."""
    try:
        with read_path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            limits.require(size, most_bytes, f"bytes in {path}")
            data = file.read(size or most_bytes + 1)  # A pipe has no size.
    except OSError as error:
        raise NnalgError(f"Cannot read {path}: {error.strerror}.") from None
    limits.require(len(data), most_bytes, f"bytes in {path}")
    if not data:
        raise NnalgError(f"{path} is empty. Save or download it again.")
    return data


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
