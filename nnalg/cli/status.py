"""The command's exit statuses. 0, 1 and 3 are verdicts, so no failure may end in one of them."""

import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum

from nnalg.support.errors import NnalgError


class Status(IntEnum):
    SUCCESS = 0
    REFUTED = 1
    #: Bad input, or output that cannot be written.
    ERROR = 2
    UNKNOWN = 3
    FAULT = 70
    INTERRUPTED = 130
    BROKEN_PIPE = 141


def outcome(work: Callable[[], None]) -> tuple[int, str]:
    """Do the work and flush its output. Returns the status, and a message if it failed."""
    try:
        try:
            work()
            status = 0
        except SystemExit as stop:
            status = int(stop.code or 0)
        sys.stdout.flush()
        sys.stderr.flush()
    except BrokenPipeError:
        return Status.BROKEN_PIPE, ""
    except KeyboardInterrupt:
        return Status.INTERRUPTED, "Interrupted."
    except NnalgError as error:
        return Status.ERROR, f"Error: {error}"
    except OSError as error:
        place = error.filename or "Cannot write the output"
        return Status.ERROR, f"Error: {place}: {error.strerror or error}."
    except MemoryError:
        return Status.ERROR, "Error: Out of memory. Try a smaller network."
    except Exception:
        return Status.FAULT, f"{traceback.format_exc()}This is a fault in nnalg."
    return status, ""


def report(message: str) -> None:
    """Say why the command failed, after its output. If that fails too, the status says enough."""
    with suppress(OSError):
        sys.stdout.flush()
    with suppress(OSError):
        if message:
            print(message, file=sys.stderr, flush=True)
