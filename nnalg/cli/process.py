"""What the command does to its own process: the standard streams, Ctrl-C and the collector."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from io import TextIOWrapper
from typing import NoReturn

from nnalg.cli.status import Status, outcome, report

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def run_inside(arguments: Sequence[str]) -> int:
    """Run a command line for another Python program, whose process stays as it is."""
    status, message = outcome(lambda: _command(arguments)())
    report(message)
    return status


def run_as_program() -> int:
    # Importing leaves nothing to clean up, and an exception would surface from a C extension as
    # an ImportError with a traceback.
    _on_interrupt(_exit_at_once)
    _open_streams()
    # Scanning what the imports build, again and again, would add a third to a short command.
    gc.disable()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)

    def work() -> None:
        command = _command(sys.argv[1:])
        gc.freeze()
        gc.enable()
        _on_interrupt(_unwind)
        command()

    status, message = outcome(work)
    _on_interrupt(_exit_at_once)
    if sys.unraisablehook is _exit_at_once:  # Whatever a library made of the KeyboardInterrupt.
        status, message = Status.INTERRUPTED, "Interrupted."
    report(message)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            with suppress(OSError):
                stream.close()  # Python would flush it again, and change the status if that fails.
    return status


def _command(arguments: Sequence[str]) -> Callable[[], None]:
    from nnalg.cli.command_line import read_command_line

    return read_command_line(arguments)


def _open_streams() -> None:
    """Both streams write UTF-8. Writing to a closed one fails, where Python would drop the text."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        setattr(sys, name, stream)


def _on_interrupt(handler: Callable[..., None]) -> None:
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # As in a script's background job.
        signal.signal(signal.SIGINT, handler)


def _unwind(*_: object) -> NoReturn:
    """Raise KeyboardInterrupt, so that a half-written file goes and the terminal is restored.

    Where Python would print that exception and carry on, as in a destructor, the process ends.
    """
    sys.excepthook = sys.unraisablehook = _exit_at_once
    _on_interrupt(_exit_at_once)
    raise KeyboardInterrupt


def _exit_at_once(*_: object) -> NoReturn:
    with suppress(OSError):
        show_cursor = b"\x1b[?25h" if os.isatty(2) else b""  # The progress line hides it.
        os.write(2, show_cursor + b"Interrupted.\n")
    os._exit(Status.INTERRUPTED)
