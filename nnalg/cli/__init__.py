"""The `nnalg` command.

Each subcommand is the function `command` of the module with its name, which typer reads for its
arguments and its help. Only the one that runs is imported.
"""

import atexit
import gc
import os
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from functools import wraps
from importlib import import_module
from typing import Annotated, Any

import typer

import nnalg
from nnalg.cli.common import Status
from nnalg.support.errors import NnalgError

#: What each subcommand does, and examples of its arguments.
COMMANDS = {
    "run": ("Run a .nnx file: sizes, prints and checks.", ["examples/powers.nnx"]),
    "info": ("Show a network's sizes.", ['"Xpn(10, 3, 1e-6)"', '"Pwr(n, q, eps)" --json']),
    "eval": (
        "Evaluate a network, one line for each point.",
        ['"Sqr(3, 0.01)" 0.5 -1 2', '"Mxm(2)" 1,2 5,-3', "model.onnx --csv points.csv"],
    ),
    "export": ("Save a network as .nnx, .onnx or .npz.", ['"Phi(4)" phi.onnx --on x=0:1']),
    "check": ("Decide a VNN-LIB property of a network.", ["model.onnx property.vnnlib"]),
    "draw": ("Draw a network's block diagram.", ['"Pwr(3, 3, 0.01)" cube.svg']),
    "plot": (
        "Plot a network's function and its error.",
        ['"Xpn(5, 3, 0.01)" exp.png --on x=-1:1 --target "exp(x)"'],
    ),
    "approximate": (
        "Build a certified network for a formula.",
        ['"exp(x)" --on x=-1:1 --tol 1e-6 -o exp.onnx'],
    ),
    "interpolate": ("Build a network through the samples in a table.", ["samples.csv -o fit.onnx"]),
    "audit": ("Give a verdict on each numbered claim of the paper.", ["", "--json"]),
}
_NEGATED_VALUE = re.compile(r"-([\d.(]|(pi|I)\b|\w+ ?[-+*/^(])")
_FILE_NAME = re.compile(r"\.[A-Za-z]+$")
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_EXIT_STATUS = (
    "Exit status: 0 success, 1 a check was refuted, 2 bad input, 3 a check stayed unknown."
)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and exit with its status."""
    if arguments is None:
        # Scanning what the imports build, again and again, would add a third to a short command.
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    # A leading space keeps a value such as -1, -pi or -Id() from being read as options.
    words = [
        f" {word}" if _NEGATED_VALUE.match(word) and not _FILE_NAME.search(word) else word
        for word in (sys.argv[1:] if arguments is None else arguments)
    ]
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
        epilog=_EXIT_STATUS,
    )
    app.callback()(_options)
    chosen = next((word for word in words if not word.startswith("-")), None)
    for name, (summary, examples) in COMMANDS.items():
        if chosen in COMMANDS and name != chosen:
            continue
        module = import_module(f"nnalg.cli.{name}") if name == chosen else None
        lines = "\n".join(f"  nnalg {name} {example}".rstrip() for example in examples)
        app.command(
            name,
            short_help=summary,
            epilog=f"\b\nExample{'s' * (len(examples) > 1)}:\n{lines}",
        )(_reporting(module.command) if module else _listed_only)
    app(words or ["--help"], prog_name="nnalg")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"nnalg {nnalg.__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Write neural networks as algebraic expressions, and prove what they compute."""


def _listed_only() -> None:
    """Stands in the list of commands for one that is not being run."""


def _reporting(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with each way of failing turned into its message and exit status."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        try:
            try:
                return command(**arguments)
            finally:
                sys.stdout.flush()
        except (typer.Exit, typer.Abort, typer.BadParameter):
            raise
        except BrokenPipeError:
            # Python flushes again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(Status.BROKEN_PIPE) from None
        except KeyboardInterrupt:
            status, message = Status.INTERRUPTED, "Interrupted."
        except NnalgError as error:
            status, message = Status.BAD_INPUT, f"Error: {error}"
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            status, message = Status.BAD_INPUT, f"Error: {place}{error.strerror or error}."
        except MemoryError:
            status, message = Status.BAD_INPUT, "Error: Out of memory. Try a smaller network."
        except Exception:  # Python's own status, 1, would read as a refuted check.
            status, message = Status.FAULT, f"{traceback.format_exc()}This is a fault in nnalg."
        print(message, file=sys.stderr)
        raise typer.Exit(status)

    return run
