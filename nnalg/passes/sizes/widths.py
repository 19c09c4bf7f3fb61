"""Sequences of hidden widths, short even when the depth is huge or symbolic."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import sympy as sp

from nnalg.algebra.families.sizes_of import Measured, opaque_size
from nnalg.algebra.layers.layer_runs import BLOCK, Run
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import UnlistedSize
from nnalg.passes.sizes.cases import Case
from nnalg.passes.sizes.power_sums import normal, summed
from nnalg.scalars.numbers import Size
from nnalg.support import limits
from nnalg.support.clock import spend

_FEW_RUNS = 8
_WORK_PER_RUN = 3e-6
_LISTED_TERMS = 64


class total(UnlistedSize):
    """`total(f, n)` is f(0) + ... + f(n - 1). It adds up as soon as it has no symbols."""

    @classmethod
    def eval(cls, term: sp.Lambda, count: sp.Expr) -> sp.Expr | None:
        if not count.is_Integer or term.free_symbols:
            return None
        limits.require(int(count), limits.LISTED_LAYERS, "layers to add up")
        return sp.Add(*map(term, range(count)))

    def meaning(self) -> sp.Expr:
        term, count = self.args
        return sp.Sum(term.expr, (term.variables[0], 0, count - 1))


class hidden_width(sp.Function):
    """The width of one hidden layer of an open network, whose number of them is known."""

    is_integer = is_positive = True

    @classmethod
    def of(cls, net: Network, length: Size, index: Size) -> sp.Expr:
        return cls(Measured(net, "width"), length, index)

    @classmethod
    def spelled(cls, size: sp.Basic) -> sp.Basic:
        """The size with each of these as the network's own `width`, which shows its symbols."""
        return size.xreplace({w: opaque_size(w.net, "width", w.index) for w in size.atoms(cls)})

    @property
    def net(self) -> Network:
        net: Network = self.args[0].net
        return net

    @property
    def index(self) -> sp.Expr:
        return self.args[2]

    def at(self, index: Size) -> sp.Expr:
        return hidden_width(*self.args[:2], normal(index))


class Widths:
    """Hidden layers in order, with the sums that the sizes need kept up to date."""

    def __init__(self, pieces: Sequence[Run | Widths], extra: Size = 0) -> None:
        """Join runs and sequences that are not empty, and add `extra` neurons to each layer."""
        self._pieces, self._extra = pieces, extra
        self.run_count = 0
        self.first: Size = None
        self.last: Size = None
        self.length: Size = 0
        self.neurons: Size = 0
        #: The weights between consecutive hidden layers.
        self.inner_weights: Size = 0
        for piece in pieces:
            if isinstance(piece, Run):
                first, last, count = piece.at(0), piece.at(piece.blocks - 1), 1
                neurons, inner_weights = _sums(piece)
            else:
                first, last, count = piece.first, piece.last, piece.run_count
                neurons, inner_weights = piece.neurons, piece.inner_weights
            self.inner_weights += inner_weights + (self.last * first if self.run_count else 0)
            self.first = self.first if self.run_count else first
            self.last = last
            self.length += piece.length
            self.neurons += neurons
            self.run_count += count
        if extra != 0:
            inner = 2 * self.neurons - self.first - self.last
            self.inner_weights += extra * inner + extra * extra * (self.length - 1)
            self.neurons += extra * self.length
            self.first, self.last = self.first + extra, self.last + extra

    def repeated(self, count: int) -> Widths:
        """These layers, `count` times in a row, in a few pieces for each binary digit."""
        if self.run_count == 1 and (run := self.runs()[0]).is_constant:
            return Widths([Run(run.width, run.length * count)])
        pieces, doubled = [], self
        for digit in reversed(bin(count)[2:] if self.run_count else ""):
            pieces += [doubled] * int(digit)
            doubled = Widths([doubled, doubled])
        return Widths(pieces)

    def at(self, position: int) -> Size:
        """The width of the layer with this many before it. Lengths are numbers."""
        piece: Run | Widths = self
        extra = 0
        while isinstance(piece, Widths):
            extra += piece._extra
            for piece in piece._pieces:  # noqa: B020
                if position < piece.length:
                    break
                position -= piece.length
        return piece.at(position // piece.repeat) + extra

    def runs(self) -> list[Run]:
        limits.require(self.run_count, limits.LISTED_LAYERS, "changes of width")
        runs: list[Run] = []
        pending: _Pending = [(self, 0)] if self.run_count else []
        while pending:
            run = _next_run(pending)
            if runs and run.is_constant and runs[-1].width == run.width:
                run = Run(run.width, runs.pop().length + run.length)
            runs.append(run)
        return runs

    def cut(self, length: int) -> tuple[Widths, Widths]:
        """The first `length` layers and the rest, which is left unopened. Lengths are numbers."""
        head: list[Run] = []
        pending: _Pending = [(self, 0)]
        while length:
            run = _next_run(pending)
            if run.length > length:
                run, rest = run.cut(length)
                pending.append((rest, 0))
            head.append(run)
            length -= run.length
        # Nested to the right, so that the next cut finds its first layers near the top.
        tail: list[Widths] = []
        for piece, extra in pending:
            tail = [Widths([Widths([piece], extra), *tail])]
        return Widths(head), tail[0]


#: The pieces that are still to come, the last first, each with the neurons to add to its layers.
_Pending = list[tuple[Run | Widths, Size]]


def _next_run(pending: _Pending) -> Run:
    piece, extra = pending.pop()
    while isinstance(piece, Widths):
        pending.extend((inner, extra + piece._extra) for inner in reversed(piece._pieces))
        piece, extra = pending.pop()
    return piece if extra == 0 else piece._replace(width=piece.width + extra)


def side_by_side(parts: Sequence[tuple[Widths, Size]], case: Case) -> Widths:
    """The widths of stacked networks, each given with its number of outputs."""
    if len(parts) > 1 and all(isinstance(widths.length, int) for widths, _ in parts):
        *others, (deepest, outputs) = sorted(parts, key=lambda part: part[0].length)
        overlap = others[-1][0].length
        if deepest.run_count > overlap + _FEW_RUNS:
            # Past the others there are only their tunnels, so those layers need not be listed.
            head, tail = deepest.cut(overlap)
            tail = Widths([tail], extra=2 * sum(count for _, count in others))
            return (
                Widths([_all_merged([*others, (head, outputs)], case), tail]) if overlap else tail
            )
    return _all_merged(parts, case)


def _all_merged(parts: Sequence[tuple[Widths, Size]], case: Case) -> Widths:
    branches = [(widths.runs(), widths.length, outputs) for widths, outputs in parts]
    while len(branches) > 1:  # Merging in pairs keeps a wide stack from being quadratic.
        pairs = [branches[start : start + 2] for start in range(0, len(branches), 2)]
        branches = [_merged(pair[0], pair[1], case) if pair[1:] else pair[0] for pair in pairs]
    return Widths(branches[0][0])


#: A part of a stack: its runs, its number of hidden layers and its number of outputs.
_Branch = tuple[list[Run], Size, Size]


def _merged(first: _Branch, second: _Branch, case: Case) -> _Branch:
    if case.positive(second[1] - first[1]):
        first, second = second, first
    (deep, length, deep_outputs), (shallow, shallow_length, outputs) = first, second
    if case.positive(length - shallow_length):
        shallow = [*shallow, Run(2 * outputs, length - shallow_length)]
    spend(_WORK_PER_RUN * (len(deep) + len(shallow)))
    merged = [one.beside(other) for one, other in aligned(deep, shallow, case)]
    return merged, length, deep_outputs + outputs


def aligned(first: list[Run], second: list[Run], case: Case) -> Iterator[tuple[Run, Run]]:
    """Two lists of equally many layers, cut into pairs of runs of equal length."""
    left, right = first[::-1], second[::-1]
    while left and right:
        one, other = left.pop(), right.pop()
        if case.positive(one.length - other.length):
            one, rest = one.cut(other.length)
            left.append(rest)
        elif case.positive(other.length - one.length):
            other, rest = other.cut(one.length)
            right.append(rest)
        yield one, other


def _sums(run: Run) -> tuple[Size, Size]:
    """The neurons of a run, and the weights between its layers."""
    width, repeat, blocks = run
    if run.is_constant:
        return width * run.length, width * width * (run.length - 1)
    if width.has(hidden_width):  # It says nothing of the layer after the last.
        steps = _summed(width * run.at(BLOCK + 1), blocks - 1)
        squares = 0 if repeat == 1 else _summed(width**2, blocks)
        return repeat * _summed(width, blocks), (repeat - 1) * squares + steps
    steps = _summed(width * run.at(BLOCK + 1), blocks) - run.at(blocks - 1) * run.at(blocks)
    return repeat * _summed(width, blocks), (repeat - 1) * _summed(width**2, blocks) + steps


def _summed(term: sp.Expr, count: Size) -> sp.Expr:
    """The sum over BLOCK < count, in closed form if the term has one, or one for each parity."""
    if (closed := summed(term, BLOCK, count)) is not None:
        return closed
    if term.has(hidden_width):
        count = normal(count)
        if isinstance(count, int) and count <= _LISTED_TERMS:
            return sp.Add(*(term.xreplace({BLOCK: sp.Integer(j)}) for j in range(count)))
        parts = (
            part.as_independent(BLOCK, as_Add=False) for part in sp.Add.make_args(normal(term))
        )
        return sp.Add(*(weight * _summed_widths(product, count) for weight, product in parts))
    paired = sp.expand(sum(term.xreplace({BLOCK: 2 * BLOCK + parity}) for parity in (0, 1)))
    if (sp.S(count) / 2).is_integer and paired.is_polynomial(BLOCK):
        return _summed(paired, sp.S(count) / 2)
    return total(sp.Lambda(BLOCK, term), count)


def _summed_widths(product: sp.Expr, count: Size) -> sp.Expr:
    """Sums over one network all start at its first layer, so that those of its pieces join up."""
    if not product.has(hidden_width):
        return _summed(product, count)
    widths = sp.Mul.make_args(product)
    if len(widths) <= 2 and all(isinstance(width, hidden_width) for width in widths):
        one = min(widths, key=lambda width: width.index.as_coeff_Add()[0])
        before, is_pair = normal(one.index - BLOCK - 1), len(widths) == 2
        if not sp.S(before).has(BLOCK) and normal(_term(one, one.index, is_pair) - product) == 0:
            return _first_terms(one, before + count, is_pair) - _first_terms(one, before, is_pair)
    return total(sp.Lambda(BLOCK, product), count)


def _term(width: hidden_width, index: Size, is_pair: bool) -> sp.Expr:
    return width.at(index) * (width.at(index + 1) if is_pair else 1)


def _first_terms(width: hidden_width, count: Size, is_pair: bool) -> sp.Expr:
    """Over all layers, the widths add up to the neurons, and the pairs to the inner weights."""
    net, length, count = width.net, width.args[1], normal(count)
    rest = normal(length - int(is_pair) - count)
    if isinstance(rest, int) and 0 <= rest <= _LISTED_TERMS and count != 0:
        every = opaque_size(net, "neurons")
        if is_pair:
            ends = net.input_dim * width.at(1) + net.output_dim * (width.at(length) + 1)
            every = opaque_size(net, "params") - ends - every
        return every - sp.Add(*(_term(width, count + 1 + j, is_pair) for j in range(rest)))
    if isinstance(count, int) and count <= _LISTED_TERMS:
        return sp.Add(*(_term(width, 1 + j, is_pair) for j in range(count)))
    return total(sp.Lambda(BLOCK, _term(width, BLOCK + 1, is_pair)), count)
