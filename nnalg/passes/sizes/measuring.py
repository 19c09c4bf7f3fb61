"""The sizes of networks that are not written out, in the sizes of their families and unknowns."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence

import sympy as sp

from nnalg.algebra.families.open_network import OpenNetwork
from nnalg.algebra.families.repetition import Repetition
from nnalg.algebra.families.sizes_of import SizeOf, opaque_size, size_of
from nnalg.algebra.layers.layer_runs import BLOCK, Run
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose
from nnalg.algebra.parameters import in_plain_symbols, omitted, provided, whole
from nnalg.passes.sizes import counts
from nnalg.passes.sizes.cases import Case, Fork, NoFormula
from nnalg.passes.sizes.halvings import before_halving, halvings
from nnalg.passes.sizes.power_sums import normal, opaque_parts
from nnalg.passes.sizes.regions import CountRegion
from nnalg.passes.sizes.widths import Widths, hidden_width, total
from nnalg.scalars.numbers import Size, plain
from nnalg.support.clock import spend

#: A size that needs more single widths than this is summed from a formula for all widths.
_FEW_WIDTHS = 6
_WORK_PER_PART = 1e-4


class Measuring(Case):
    """A case that opens each size of an open network, down to those that `known` gives."""

    def __init__(self, region: CountRegion) -> None:
        self.region = region
        self._values: dict[sp.Expr, Size] = {}
        self._lists_widths = False

    @abstractmethod
    def known(self, node: Network, what: str, index: Size = None) -> Size | None:
        """The closed form for a size of one family, repetition or unknown network."""

    @abstractmethod
    def known_runs(self, node: Network) -> Sequence[Run] | None:
        """The closed form for all its hidden widths."""

    def positive(self, value: Size) -> bool:
        value = self.value(value)
        sign = self.region.sign(value)
        if sign is None and (simpler := self._with_same_sign(value)) != value:
            value, sign = simpler, self.region.sign(simpler)
        return self.undecided(value) if sign is None else sign

    def undecided(self, value: sp.Expr) -> bool:
        """Split on it, or where it only grows or falls in the end, on its one count."""
        parts = opaque_parts(value)
        if len(parts) == 1 and not (value.is_polynomial() and sp.degree(value, *parts) == 1):
            (count,) = parts
            low = self.region.low(count) if count.is_Symbol and count.is_integer else None
            if low is not None and self.region.given(count - low - 16).sign(value) is not None:
                raise Fork(count - low)
        raise Fork(value)

    def _with_same_sign(self, value: sp.Expr) -> sp.Expr:
        factors = sp.Mul.make_args(sp.factor_terms(value))
        positive = [f for f in factors if f.is_integer and self.region.shows(f - 1)]
        rest = sp.Mul(*(factor for factor in factors if factor not in positive))
        return sp.S(normal(rest)) if rest.is_integer else value

    def value(self, size: Size) -> Size:
        if isinstance(size, int) or size.is_Number:
            return plain(size)
        if size not in self._values:
            spend(_WORK_PER_PART)
            self._values[size] = normal(self._opened(size))
        return self._values[size]

    def _opened(self, size: sp.Expr) -> Size:
        if size in self.region.highs and size in self.region.fixed:
            return self.region.fixed[size]
        if isinstance(size, whole | provided | omitted):
            return self.value(size.args[0])
        if isinstance(size, SizeOf):
            return self.size(size.net, size.what, size.index)
        if isinstance(size, hidden_width):
            return self._single(size.net, "width", self.value(size.index))
        if isinstance(size, halvings):
            count = sp.S(self.value(size.args[0]))
            before = before_halving(count)
            is_halved = before is not None and self.positive(before - 1)
            size = halvings(before if is_halved else count)
            return self.region.fixed.get(size, size) - int(is_halved)
        if isinstance(size, total):
            return total(hidden_width.spelled(size.args[0]), self.value(size.args[1]))
        if isinstance(size, sp.Max | sp.Min) and all(option.is_integer for option in size.args):
            best, sign = size.args[0], 1 if isinstance(size, sp.Max) else -1
            for option in size.args[1:]:
                best = self._larger(sign * best, sign * option) * sign
            return self.value(best)
        if isinstance(size, sp.Piecewise):
            for option, condition in size.args:
                if (holds := self._holds(condition)) is not False:
                    return self.value(option) if holds else size
        if (
            size.is_Add
            or size.is_Mul
            or size.is_Pow
            or (size.has(SizeOf) and not size.is_Piecewise)
        ):
            return size.func(*map(self.value, size.args))
        return in_plain_symbols(size).xreplace(self.region.fixed)

    def _larger(self, first: Size, second: Size) -> Size:
        if self.region.shows(self.value(second - first)):
            return second
        return second if self.positive(second - first) else first

    def _holds(self, condition: sp.Basic) -> bool | None:
        if condition is sp.true:
            return True
        if isinstance(condition, sp.And | sp.Or):
            truths = list(map(self._holds, condition.args))
            return None if None in truths else (all if condition.func is sp.And else any)(truths)
        if not condition.is_Relational or not (gap := condition.lhs - condition.rhs).is_integer:
            return None
        if isinstance(condition, sp.Eq | sp.Ne):
            return (self.positive(gap) or self.positive(-gap)) == isinstance(condition, sp.Ne)
        return self.positive(condition.gts - condition.lts + int("=" in condition.rel_op))

    def size(self, net: Network, what: str, index: Size = None) -> Size:
        """The size with this name, of any network."""
        if what not in counts.FROM_WIDTHS:
            size = sp.S(size_of(net, what))
            size = size.args[0] if isinstance(size, provided) else size
            is_own = isinstance(size, SizeOf) and (size.what, size.net) == (what, net)
            return self._single(net, what) if is_own else self.value(size)
        if what != "width" and counts.is_opaque(net) and not self._repeated(net):
            return self._single(net, what)
        size = sp.S(normal(counts.measured(net, what, index, self)))
        unlisted = [part for part in opaque_parts(size) if part.has(hidden_width)]
        if len(unlisted) > _FEW_WIDTHS or any(isinstance(part, total) for part in unlisted):
            size = self._with_widths_listed(net, what, index)
        return self.value(size)

    def _with_widths_listed(self, net: Network, what: str, index: Size) -> Size:
        before, self._lists_widths = self._lists_widths, True
        try:
            return counts.measured(net, what, index, self)
        finally:
            self._lists_widths = before

    def runs(self, net: Network) -> list[Run]:
        """All hidden widths, in closed form as far as that is known."""
        before, self._lists_widths = self._lists_widths, True
        try:
            return counts.hidden_widths(net, self).runs()
        finally:
            self._lists_widths = before

    def _single(self, node: Network, what: str, index: Size = None) -> Size:
        if (base := self._base_case(node)) is not None:
            return self.size(base, what, index)
        if not isinstance(node, OpenNetwork):
            if what == "width":
                return self.size(node, what, index)
        elif (size := self.known(node, what, index)) is not None:
            return size
        elif what in counts.FROM_WIDTHS and (runs := self.known_runs(node)) is not None:
            return self.value(counts.FROM_WIDTHS[what](node, Widths(runs), index, self))
        term = opaque_size(node, what, index)
        return self.region.fixed.get(term, term)

    def _base_case(self, node: Network) -> Network | None:
        """The member that it is, if its count is known to be that of a base case."""
        recursion = node.recursion()
        if recursion is None or not self.region.shows(
            self.value(recursion.start - 1 - recursion.count)
        ):
            return None
        bases = range(recursion.least, recursion.start - 1)
        earlier = (count for count in bases if not self.positive(recursion.count - count))
        return recursion.at(next(earlier, recursion.start - 1))

    def open_widths(self, node: Network) -> Widths:
        if (base := self._base_case(node)) is not None:
            return counts.hidden_widths(base, self)
        if widths := self._repeated(node):
            return widths
        if self._lists_widths and not isinstance(node, OpenNetwork):
            return counts.hidden_widths(node, self, lists_runs=True)
        if self._lists_widths and (runs := self.known_runs(node)) is not None:
            return Widths(runs)
        length = self.value(node.hidden)
        if not self.positive(length):
            return Widths([])
        return Widths([Run(hidden_width.of(node, length, BLOCK + 1), 1, length)])

    def _repeated(self, node: Network) -> Widths | None:
        """The widths of a repetition whose parts all have the same, if they take no recursion."""
        if not isinstance(node, Repetition):
            return None
        index = sp.Dummy("i", integer=True)
        try:
            widths = counts.hidden_widths(node.part(index), self)
        except (Fork, NoFormula) as fork:
            if index in fork.args[0].free_symbols:
                return None
            raise
        count = self.value(node.count)
        runs = widths.runs()
        if any(index in hidden_width.spelled(sp.Tuple(*run)).free_symbols for run in runs):
            return None
        if node.kind is not Compose:
            return Widths([run._replace(width=run.width * count) for run in runs])
        if len(runs) > 1 or not all(run.is_constant for run in runs):
            return None
        return Widths([Run(run.width, run.length * count) for run in runs])
