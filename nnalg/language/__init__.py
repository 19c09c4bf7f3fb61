"""The `.nnx` language: `syntax/nnx.lark` defines it, and `docs/language.md` describes it.

    parse(text, name=None)        the named network, or else the last one
    read_program(path)            a `Program` from a file
    parse_program(text)           the same from text
    read_formula(text, symbols)   a sympy expression in those symbols, or a list of them
    read_number(text)             an exact number
    read_range("x=-1:1")          (x, -1, 1)

A `Program` has evaluated its bindings, but has run no `print` and no `check`:

    program.networks              the networks by name
    program.network(name=None)    one of them, with a helpful error
    program.checks                each `Check`, in order
    program.steps                 each `Built` network, `Print` and `Check`, in order

A `Check` has a `label` (or None), its source `text`, its `line` and the names of its `variables`:

    check.claim()                 a `CheckedClaim`, as the prover takes it, with nothing simplified
    check.claim({"n": 3})         the same with n = 3; None if the ranges or conditions exclude that
    check.ranges()                the `VariableRange` of each variable
    check.prove(timeout, fixed)   a `Proof`; whole numbers are taken one by one where needed

An error in a text is a `SourceError`, with a `line`, a `column` and a one-line `reason`.
"""

from nnalg.algebra.network import Network
from nnalg.language.checks.provable_check import Check
from nnalg.language.fragments import read_formula, read_number, read_range
from nnalg.language.program import Built, Print, Program
from nnalg.language.source import Source, SourceError
from nnalg.support.files import PathLike

__all__ = [
    "Built", "Check", "Print", "Program", "SourceError", "parse",
    "parse_program", "read_formula", "read_number", "read_program", "read_range",
]  # fmt: skip


def parse(text: str, name: str | None = None) -> Network:
    """The network with this name in `.nnx` text, or else the last one. Checks are not run."""
    return parse_program(text).network(name)


def parse_program(text: str, origin: str = "") -> Program:
    """`origin` names the text in errors."""
    return Program(Source.of_text(text, origin))


def read_program(path: PathLike) -> Program:
    return Program(Source.of_file(path))
