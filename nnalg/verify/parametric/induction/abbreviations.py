"""Short names for the long networks in the steps of a proof."""

from collections.abc import Collection, Hashable, Sequence
from itertools import count
from typing import Any

import sympy as sp

from nnalg.algebra.application import Held
from nnalg.algebra.families.repetition import Repetition
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose
from nnalg.algebra.parameters import bare
from nnalg.scalars.unevaluated import folded, with_arguments
from nnalg.verify.steps import Step, step

_LONGEST_NAME = 36


def abbreviated(steps: Sequence[str], taken: Collection[str]) -> list[str]:
    """The steps with f(k) for a long repetition and g for another network, each introduced once."""
    names: dict[Hashable, str] = {}
    letters = (f"{letter}{number or ''}" for number in count() for letter in "fg")
    unused = (name for name in letters if name not in taken)
    shortened: list[str] = []

    def short(net: Network) -> Network:
        recursion = net.recursion()
        if recursion and not sp.S(recursion.count).free_symbols:
            recursion = None
        member = recursion.at(sp.Symbol("k")) if recursion else net
        if len(member.outline(2 * _LONGEST_NAME)) <= _LONGEST_NAME:
            return net
        if member not in names:
            names[member] = next(unused)
            name = names[member] + "(k)" * bool(recursion)
            shortened.append(step("Write {} for {}.", name, member))
        return net.named(names[member] + (f"({bare(recursion.count)})" if recursion else ""))

    def renamed(part: sp.Basic, arguments: list[sp.Basic]) -> sp.Basic:
        return Held(short(part.net)) if isinstance(part, Held) else with_arguments(part, arguments)

    def shown(piece: Any) -> Any:
        if isinstance(piece, Compose) and any(isinstance(p, Repetition) for p in piece.parts):
            return Compose.assemble(None, list(map(short, piece.parts)))
        if isinstance(piece, Network):
            return short(piece) if piece.recursion() else piece
        return folded(piece, renamed) if isinstance(piece, sp.Basic) else piece

    for sentence in steps:
        pieces = sentence.pieces if isinstance(sentence, Step) else [sentence]
        rebuilt = Step(*map(shown, pieces))
        shortened.append(rebuilt)
    return shortened
