"""Reading the command line.

Each subcommand is the function `command` of the module with its name, which typer reads for its
arguments and its help. Only the one that runs is imported.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial, wraps
from importlib import import_module
from typing import Annotated, Any

import typer

from nnalg.cli.status import Status
from nnalg.support.version import __version__

#: What each subcommand does, and examples of its arguments.
COMMANDS = {
    "run": ("Run a .nnx file: sizes, prints and checks.", ["examples/powers.nnx"]),
    "info": ("Show a network's sizes.", ['"Xpn(10, 3, 1e-6)"', '"Pwr(n, q, eps)" --json']),
    "eval": (
        "Evaluate a network, one line for each point.",
        ['"Sqr(3, 0.01)" 0.5 -1 2', '"Mxm(2)" 1,2 5,-3', "model.onnx --csv points.csv"],
    ),
    "export": ("Save a network as .nnx, .onnx, .npz or .c.", ['"Phi(4)" phi.onnx --on x=0:1']),
    "check": ("Decide a VNN-LIB property of a network.", ["model.onnx property.vnnlib"]),
    "certify": (
        "Bound a network's error against a formula.",
        ['"Phi(4)" --target "x^2" --on x=0:1', '"Phi(4)" --target "x^2" --on x=0:1 --norm 2'],
    ),
    "bounds": ("Bound a network's outputs on a box.", ["model.onnx --on a=-1:1 --on w=-2:2"]),
    "lipschitz": ("Bound a network's Lipschitz constant.", ['"Phi(4)" --on x=0:1 --norm 2']),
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
_EXIT_STATUS = (
    "Exit status: 0 success, 1 a check was refuted, 2 bad input or unwritable output, "
    "3 a check stayed unknown."
)


def read_command_line(arguments: Sequence[str]) -> Callable[[], None]:
    """The subcommand with its arguments, ready to run. Help and usage errors exit here.

    typer does not run it, because typer exits with 1 on some failures, which means refuted.
    """
    # A leading space keeps a value such as -1, -pi or -Id() from being read as options.
    words = [
        f" {word}" if _NEGATED_VALUE.match(word) and not _FILE_NAME.search(word) else word
        for word in arguments
    ]
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
        epilog=_EXIT_STATUS,
    )
    app.callback()(_options)
    calls: list[Callable[[], None]] = []

    def deferred(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def record(**values: Any) -> None:
            calls.append(partial(command, **values))

        return record

    chosen = next((word for word in words if not word.startswith("-")), None)
    for name, (summary, examples) in COMMANDS.items():
        if chosen in COMMANDS and name != chosen:
            continue
        module = import_module(f"nnalg.cli.commands.{name}") if name == chosen else None
        lines = "\n".join(f"  nnalg {name} {example}".rstrip() for example in examples)
        app.command(
            name,
            short_help=summary,
            epilog=f"\b\nExample{'s' * (len(examples) > 1)}:\n{lines}",
        )(deferred(module.command) if module else _listed_only)
    try:
        app(words or ["--help"], prog_name="nnalg")
    except SystemExit as stop:
        if stop.code == Status.REFUTED:  # typer's status for help written to a broken pipe.
            raise BrokenPipeError from None
        if not calls:
            raise
    return calls[0]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"nnalg {__version__}")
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
