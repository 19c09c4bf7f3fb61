"""Complex expressions and networks as one graph of terms, in which equal parts are one object."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from nnalg.scalars.exact import ONE, ZERO, Exact
from nnalg.support.graphs import in_postorder


class Term:
    """One operation, by its `kind`:

    - input, axis: the complex input, or the real axis, with the number `data`;
    - sum: `data` is a constant and a weight for each argument, and no argument is a sum;
    - product; power and abs, both with the exponent `data`; re, im and conj; max;
    - sign: 0 if the first argument is, and else the second, which is the first over its size;
    - function: the `UnaryFunction` `data`;
    - neuron: `data` is the activation, and `body()` its formula on the argument, if it has one;
    - choice: the second argument if the first holds, and else the third;
    - positive (`data` says if strictly), zero, not, all: conditions;
    - ball: some value in the ball `data`; undefined.
    """

    __slots__ = ("args", "axes", "balls", "body", "data", "kind")
    body: Callable[[], Term | None]

    def __init__(self, kind: str, args: Sequence[Term] = (), data: Any = None) -> None:
        self.kind, self.args, self.data = kind, tuple(args), data
        self.balls: Any = None
        #: The real axes on which the value may depend.
        self.axes: frozenset[int] = frozenset().union(*(arg.axes for arg in args))
        if kind in ("input", "axis"):
            self.axes = frozenset({data} if kind == "axis" else {2 * data, 2 * data + 1})

    def spread(self) -> tuple[Exact, dict[Term, Exact]]:
        """The term as a constant and a weight for each of some terms that are not sums."""
        if self.kind != "sum":
            return ZERO, {self: ONE}
        return self.data[0], dict(zip(self.args, self.data[1], strict=True))

    @property
    def is_constant(self) -> bool:
        return self.kind == "sum" and not self.args

    @property
    def is_affine(self) -> bool:
        return all(part.kind == "input" for part in (self.args if self.kind == "sum" else [self]))


def weighted_sum(constant: Exact, weights: dict[Term, Exact]) -> Term:
    return Term("sum", list(weights), (constant, tuple(weights.values())))


def postorder(
    roots: Iterable[Term], below: Callable[[Term], Sequence[Term]] = lambda term: term.args
) -> Iterator[Term]:
    """Each term once, after those below it. The last argument goes first."""
    return in_postorder([*roots][::-1], lambda term: below(term)[::-1])
