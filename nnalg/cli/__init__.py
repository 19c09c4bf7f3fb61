"""The `nnalg` command. This file imports nothing, so that Ctrl-C is handled from the start."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command line, by default that of the process, and exit with its status."""
    try:
        from nnalg.cli.process import run_as_program, run_inside

        status = run_as_program() if arguments is None else run_inside(arguments)
    except KeyboardInterrupt:
        status = 130
    raise SystemExit(status)
