"""Formulas for all hidden widths of a family's members: guessing them, and comparing them."""

from collections.abc import Sequence
from itertools import groupby, product

import sympy as sp

from nnalg.algebra.layers.layer_runs import BLOCK, Run
from nnalg.passes.sizes.cases import Case
from nnalg.passes.sizes.power_sums import guessed, normal
from nnalg.passes.sizes.widths import aligned

Runs = tuple[Run, ...]

_MOST_RUNS_BESIDE_STAIRS = 3
_MOST_RUNS = 40


def listed(runs: Sequence[Run]) -> Runs | None:
    """The runs with no steps inside one, and no equal neighbours. None if their number is open."""
    blocks = []
    for run in runs:
        count = 1 if run.is_constant else normal(run.blocks)
        if not isinstance(count, int):
            return None
        length = normal(run.length if run.is_constant else run.repeat)
        blocks += [(normal(run.at(j)), length) for j in range(count) if length != 0]
    groups = groupby(blocks, key=lambda block: block[0])
    return tuple(Run(width, normal(sum(length for _, length in group))) for width, group in groups)


def guessed_runs(members: Sequence[Runs], first: int, variable: sp.Symbol) -> Runs | None:
    """A fixed number of runs, with one flight of stairs among them if their number grows."""
    skipped = len(members) // 2
    later, first = members[skipped:], first + skipped
    if len({len(runs) for runs in later}) == 1:
        return _fixed_runs(later, first, variable) if len(later[0]) <= _MOST_RUNS else None
    blocks = guessed(list(map(len, later)), first, variable)
    for before, after in sorted(product(range(_MOST_RUNS_BESIDE_STAIRS + 1), repeat=2), key=sum):
        middles = [runs[before : len(runs) - after] for runs in later]
        if blocks is None or any(len({run.repeat for run in middle}) != 1 for middle in middles):
            continue
        rows = [guessed([run.width for run in own[:_MOST_RUNS]], 0, BLOCK) for own in middles]
        if None in rows:
            continue
        stairs = [(Run(row, own[0].repeat),) for row, own in zip(rows, middles, strict=True)]
        columns = [r[:before] + s + r[len(r) - after :] for r, s in zip(later, stairs, strict=True)]
        if (found := _fixed_runs(columns, first, variable)) is not None:
            flight = found[before]._replace(blocks=blocks - before - after)
            return (*found[:before], flight, *found[before + 1 :])
    return None


def _fixed_runs(members: Sequence[Runs], first: int, variable: sp.Symbol) -> Runs | None:
    found = []
    for column in zip(*members, strict=True):
        width, repeat, _ = (guessed(sizes, first, variable) for sizes in zip(*column, strict=True))
        if width is None or repeat is None:
            return None
        found.append(Run(normal(width), normal(repeat)))
    return tuple(found)


def same_runs(first: Sequence[Run], second: Sequence[Run], case: Case) -> bool:
    """Whether they give the same layers. No run may be empty."""
    if normal(sum(run.length for run in first) - sum(run.length for run in second)) != 0:
        return False
    for one, other in aligned(list(first), list(second), case):
        gap = one.beside(other._replace(width=-other.width))
        if case.value(gap.at(0) if normal(gap.blocks) == 1 else gap.width) != 0:
            return False
    return True
