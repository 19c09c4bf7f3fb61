"""Closed forms for the sizes of families and repetitions, each proved by induction.

Establishes: a formula equals a size wherever its network exists. The formula is guessed from the
first members. For all counts from some bound on, the family's equation gives the formula if the
smaller members obey it: an identity between sums of powers. Each member below that bound is built
and measured. The step uses no other formula that has not been proved in this way before.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, NamedTuple

import sympy as sp

from nnalg.algebra.families.open_network import nodes_in
from nnalg.algebra.families.recursion import Recursion
from nnalg.algebra.families.sizes_of import SizeOf, size_of
from nnalg.algebra.families.unknowns import NetworkSymbol
from nnalg.algebra.layers.layer_runs import Run
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import in_plain_symbols
from nnalg.algebra.traversal import Rewriting
from nnalg.passes.sizes.cases import Fork, NoFormula
from nnalg.passes.sizes.halvings import halvings
from nnalg.passes.sizes.measuring import Measuring
from nnalg.passes.sizes.power_sums import guessed, normal
from nnalg.passes.sizes.regions import (
    Choice,
    CountRegion,
    piecewise,
    size_needs,
    split,
    whole_twins,
)
from nnalg.passes.sizes.run_formulas import guessed_runs, listed, same_runs
from nnalg.passes.sizes.widths import total
from nnalg.scalars.numbers import Size, plain
from nnalg.scalars.unevaluated import subterms
from nnalg.support import limits
from nnalg.support.clock import Clock
from nnalg.support.errors import LimitError

#: How many members each guess is made from, in turn.
_MEMBERS = (6, 12, 18)
_MEMBERS_FOR_RUNS = (8, 16)
_POWERS_OF_TWO = 10
_FRESH_STARTS = 3
_FARTHEST_FROM_AN_END = 64
_WORK_PER_SIZE = 6.0


class _SearchTooLong(Exception):
    """The work for one size is spent."""


class Quantity(NamedTuple):
    """A size by its name, or "runs" for all hidden widths.

    For a width, a positive `layer` is its index. Any other counts back from the last hidden layer.
    """

    what: str
    layer: int = 0

    def index_in(self, net: Network) -> Size:
        if self.what != "width":
            return None
        return self.layer if self.layer > 0 else net.hidden + self.layer

    def of(self, net: Network, case: Measuring) -> Any:
        if self.what == "runs":
            return tuple(case.runs(net))
        return case.size(net, self.what, self.index_in(net))


@dataclass(eq=False)
class SizeLemma:
    """A proved formula for a quantity of `member`, whose count is `variable`."""

    member: Network
    variable: sp.Symbol
    quantity: Quantity
    #: A size or runs, or a choice between them.
    formula: Any = None
    region: CountRegion = field(default_factory=CountRegion)
    #: The step is proved from this count on. The members below it were measured.
    start: int = 0
    #: The quantity of the equation's right side, in that of smaller members.
    recurrence: Size = None
    #: The lemmas that its proof uses, each after its own.
    uses: tuple[SizeLemma, ...] = ()


class ClosedForms:
    """Finds the formulas that some sizes need."""

    def __init__(self) -> None:
        self._sequences: dict[Hashable, _Members] = {}
        #: The lemmas whose proofs are running, which must not use themselves.
        self._begun: set[Hashable] = set()
        self._circles = 0
        self._clock = Clock()
        #: The lemmas that have been used, as keys.
        self.used: dict[SizeLemma, None] = {}
        #: The user's symbol for each whole one that stands in for it.
        self.originals: dict[sp.Symbol, sp.Symbol] = {}

    def opened(
        self, size: sp.Expr, compute: Callable[[Measuring, Any], Size] = Measuring.value
    ) -> Size:
        """The size in closed forms, and in the sizes of single nodes that have none."""
        twins = whole_twins(size_needs(size))
        self.originals |= {twin: symbol for symbol, twin in twins.items()}
        size = Rewriting(twins)(size)
        region = CountRegion().where_defined(size_needs(size))
        with Clock(task="Looking for a closed form") as self._clock:
            found = split(lambda part: compute(_Using(self, part), size), region)
        return plain(Rewriting(self.originals)(sp.S(piecewise(found, region))))

    @property
    def is_spent(self) -> bool:
        return self._clock.work > _WORK_PER_SIZE

    def lemma(self, node: Network, quantity: Quantity) -> SizeLemma | None:
        recursion = recursion_of(node)
        key = recursion.key, getattr(node, "name", None), quantity
        if key in self._begun:
            self._circles += 1
            return None
        if not (memory := _memory(key)) and (self._begun or not self.is_spent):
            circles, outer, self.used = self._circles, self.used, {}
            self._begun.add(key)
            try:
                if key[:2] not in self._sequences:
                    self._sequences[key[:2]] = _Members(recursion)
                lemma = _Induction(self, self._sequences[key[:2]], quantity).lemma()
                lemma.uses = tuple(self.used)
                memory.append(lemma)
            except (NoFormula, LimitError):
                memory += [None] * (circles == self._circles or len(self._begun) == 1)
            except _SearchTooLong:
                if len(self._begun) > 1:  # On its own, this one may well be found.
                    raise
                memory.append(None)
            finally:
                self._begun.remove(key)
                self.used = outer
        if not memory or memory[0] is None:
            return None
        self.used |= dict.fromkeys([*memory[0].uses, memory[0]])
        return memory[0]


@lru_cache(maxsize=128)
def _memory(key: Hashable) -> list[SizeLemma | None]:
    """The outcome of a recent search for this lemma, once there is one."""
    return []


@lru_cache(maxsize=16)
def closed_form(size: SizeOf) -> sp.Expr:
    """What `doit` gives. The sizes of unknown networks count as symbols."""
    try:
        formula = sp.S(ClosedForms().opened(size))
    except LimitError:
        return size
    is_closed = all(isinstance(term.net, NetworkSymbol) for term in formula.atoms(SizeOf))
    return formula if is_closed and not formula.has(total) else size


class _Using(Measuring):
    """A case that may use every closed form that can be proved."""

    def __init__(self, forms: ClosedForms, region: CountRegion) -> None:
        super().__init__(region)
        self.forms = forms

    def known(self, node: Network, what: str, index: Size = None) -> Size | None:
        layer = 0
        if index is not None:
            layer = index if isinstance(index, int) else self.value(index - node.hidden)
            if not isinstance(layer, int) or abs(layer) > _FARTHEST_FROM_AN_END:
                return None
        size = self._looked_up(node, Quantity(what, layer))
        return None if size is None else self.value(size)

    def known_runs(self, node: Network) -> Sequence[Run] | None:
        if (runs := self._looked_up(node, Quantity("runs"))) is None:
            return None
        runs = (Run(*map(self.value, run)) for run in runs)
        return [run for run in runs if self.positive(run.blocks) and self.positive(run.repeat)]

    def lemma(self, node: Network, quantity: Quantity) -> SizeLemma | None:
        return self.forms.lemma(node, quantity)

    def _looked_up(self, node: Network, quantity: Quantity) -> Any:
        recursion = node.recursion()
        if recursion is None or (lemma := self.lemma(node, quantity)) is None:
            return None
        names = [lemma.variable, *_varying_symbols(lemma.member)]
        values = [sp.S(self.value(recursion.count)), *recursion.varying]
        filled = Rewriting(
            {
                n: v if isinstance(v, Network) else sp.S(v)
                for n, v in zip(names, values, strict=True)
            }
        )
        formula = lemma.formula
        while isinstance(formula, Choice):
            formula = formula.above if self.positive(filled(formula.test)) else formula.below
        return None if formula is None else _filled(formula, filled)


class _Members:
    """A family with symbols for its count and its varying arguments, and its first members."""

    def __init__(self, recursion: Recursion[Network]) -> None:
        self.variable = sp.Dummy("k", integer=True)
        member = recursion.general().at(self.variable)
        varying = set(_varying_symbols(member))
        twins = {s: twin for s, twin in whole_twins(member.size_functions).items() if s in varying}
        self.member = Rewriting(twins).network(member)
        self.recursion = recursion_of(self.member)
        self.varying = set(_varying_symbols(self.member))
        self.step = self.recursion.step(self.variable)
        calls = (node.recursion() for node in nodes_in(self.step))
        counts = (sp.S(call.count) for call in calls if call and call.key == self.recursion.key)
        #: Whether it recurs on about half its count.
        self.halves = any(count.has(sp.floor, sp.ceiling) for count in counts)
        needs = size_needs(sp.Tuple(*self.member.size_functions))
        self.region = CountRegion().where_defined(f for f in needs if not f.has(self.variable))
        self._unknowns = {node for node in nodes_in(self.member) if isinstance(node, NetworkSymbol)}
        self._built: dict[int, Network] = {}

    def is_of_one_count(self, size: sp.Expr) -> bool:
        """Whether it holds a size of an unknown A[3] that only the A[i] of some count has given."""
        nets = (term.net for term in size.atoms(SizeOf) if isinstance(term.net, NetworkSymbol))
        numbered = (net for net in nets if any(isinstance(i, int) for i in net.indices))
        return not self._unknowns.issuperset(numbered)

    def at(self, count: int) -> Network:
        if count not in self._built:
            self._built[count] = self.recursion.at(count)
        return self._built[count]


class _OfOneMember(_Using):
    """The hypothesis is used at other varying arguments, so no case may depend on them."""

    def __init__(self, forms: ClosedForms, region: CountRegion, members: _Members) -> None:
        super().__init__(forms, region)
        self.members = members

    def undecided(self, value: sp.Expr) -> bool:
        if value.free_symbols & self.members.varying or self.members.is_of_one_count(value):
            raise NoFormula(value)
        return super().undecided(value)

    def value(self, size: Size) -> Size:
        if self.forms.is_spent:
            raise _SearchTooLong
        return super().value(size)


class _InStep(_OfOneMember):
    """The case of all large counts. It raises `start` until each comparison is settled."""

    def __init__(self, outer: _OfOneMember, hypothesis: SizeLemma) -> None:
        self.start, self._hypothesis = outer.members.recursion.start, hypothesis
        region = outer.region.given(hypothesis.variable - self.start)
        super().__init__(outer.forms, region, outer.members)

    def lemma(self, node: Network, quantity: Quantity) -> SizeLemma | None:
        is_own = recursion_of(node).key == self.members.recursion.key
        if is_own and quantity == self._hypothesis.quantity:
            return self._hypothesis
        # With no formula to assume, the step shows the recurrence, so it must not know the answer.
        is_shown = is_own and self._hypothesis.formula is None and quantity.what == "runs"
        return None if is_shown else super().lemma(node, quantity)

    def undecided(self, value: sp.Expr) -> bool:
        count = self.members.variable
        if count not in value.free_symbols:
            return super().undecided(value)
        last = self.members.recursion.start + limits.MEASURED_MEMBERS
        if (sign := self.region.given(count - last).sign(value)) is None:
            raise NoFormula(value)
        while self.region.sign(value) is None and self.start < last:
            self.start += 1
            self.region = self.region.given(count - self.start)
        return sign


class _Induction:
    def __init__(self, forms: ClosedForms, members: _Members, quantity: Quantity) -> None:
        self._forms, self._members, self._quantity = forms, members, quantity
        self._is_runs = quantity.what == "runs"
        self._lemma = SizeLemma(members.member, members.variable, quantity)

    def lemma(self) -> SizeLemma:
        members = self._members
        self._lemma.formula = split(self._in_case, members.region)
        self._lemma.region = members.region.given(members.variable - members.recursion.least)
        return self._lemma

    def _in_case(self, region: CountRegion) -> Any:
        """The formula for one case of the other symbols."""
        case = _OfOneMember(self._forms, region, self._members)
        least, variable = self._members.recursion.least, self._members.variable

        @cache
        def measured(count: int) -> Any:
            size = self._quantity.of(self._members.at(count), case)
            if self._is_runs and (size := listed(size)) is None:
                raise NoFormula(variable)
            return size

        def fits(formula: Any, count: int) -> bool:
            return self._fits(formula, count, measured(count), case)

        lowest, tried = least, set()
        for _ in range(_FRESH_STARTS):
            settled = lowest
            for formula, first in self._guesses(measured, lowest):
                if formula is None or (formula, lowest) in tried or not _has_value(formula, case):
                    continue
                tried.add((formula, lowest))
                while first > least and fits(formula, first - 1):
                    first -= 1
                holds, step = self._step(formula, first, case)
                if holds and all(fits(formula, count) for count in range(first, step.start)):
                    self._note(step, case)
                    for count in reversed(range(least, first)):
                        formula = Choice(variable - count, measured(count), formula)
                    return formula
                if (settled := step.start) > lowest + _MEMBERS[0]:
                    break
            # Members before the last change of a case in the step say nothing of the later ones.
            if settled <= lowest + 1:
                break
            lowest = settled
        raise NoFormula(variable)

    def _guesses(self, measured: Callable[[int], Any], lowest: int) -> Iterator[tuple[Any, int]]:
        """Each with the count below which it may be compared with the members."""
        variable = self._members.variable
        if self._members.halves and not self._is_runs:
            first = max(lowest - 1, 0).bit_length()
            sizes = [measured(2**power) for power in range(first, first + _POWERS_OF_TWO)]
            if (formula := guessed(sizes, first, variable)) is not None:
                for levels in (halvings(variable), halvings(variable + 1) - 1):
                    yield normal(formula.xreplace({variable: levels})), lowest + _MEMBERS[0]
        for number in _MEMBERS_FOR_RUNS if self._is_runs else _MEMBERS:
            sizes = [measured(count) for count in range(lowest, lowest + number)]
            guess = guessed_runs if self._is_runs else guessed
            yield guess(sizes, lowest, variable), lowest + number

    def _fits(self, formula: Any, count: int, size: Any, case: Measuring) -> bool:
        there = _filled(formula, Rewriting({self._members.variable: sp.Integer(count)}))
        if not self._is_runs:
            return _is_zero(there - size)
        has_layers = not any(case.positive(-number) for run in there for number in run[1:])
        return has_layers and listed(there) == size

    def _step(self, formula: Any, first: int, case: _OfOneMember) -> tuple[bool, _InStep]:
        """Whether the equation gives the formula, if it holds at smaller counts from `first`."""
        variable = self._members.variable
        assumed = Choice(variable - first + 1, None, formula)
        step = _InStep(case, SizeLemma(self._members.member, variable, self._quantity, assumed))
        try:
            step.positive(variable - first + 1)
            found = self._quantity.of(self._members.step, step)
            if not self._is_runs:
                return _is_zero(found - formula), step
            is_filled = all(step.positive(number) for run in formula for number in run[1:])
            return is_filled and same_runs(found, formula, step), step
        except NoFormula:
            return False, step

    def _note(self, step: _InStep, case: _OfOneMember) -> None:
        """What an explanation shows of the step."""
        lemma, net = self._lemma, self._members.step
        lemma.start = max(lemma.start, step.start)
        if self._is_runs or case.region != self._members.region:
            return
        unaided = _InStep(case, SizeLemma(lemma.member, lemma.variable, lemma.quantity))
        unaided.region = step.region
        try:
            lemma.recurrence = self._quantity.of(net, unaided)
        except (Fork, NoFormula):
            size = size_of(net, self._quantity.what, self._quantity.index_in(net))
            lemma.recurrence = in_plain_symbols(sp.S(size))


def _filled(formula: Any, rewriting: Rewriting) -> Any:
    if isinstance(formula, tuple):
        return tuple(Run(*(_filled(size, rewriting) for size in run)) for run in formula)
    return plain(rewriting(sp.S(formula)))


def _divisors(size: sp.Basic) -> list[sp.Expr]:
    parts = subterms(size, below=lambda part: () if part.is_Function else part.args)
    return [part.base for part in parts if part.is_Pow and part.exp.is_negative]


def _has_value(formula: Any, case: Measuring) -> bool:
    """Whether no divisor is 0, as d - 1 may be under a geometric sum."""
    sizes = sp.Tuple(*formula) if isinstance(formula, tuple) else sp.S(formula)
    whole_divisors = (sp.S(normal(d.as_content_primitive()[1])) for d in _divisors(sizes))
    return all(d.is_integer and (case.positive(d) or case.positive(-d)) for d in whole_divisors)


def _is_zero(size: Size) -> bool:
    size = sp.S(normal(size))
    return bool(size == 0 or (_divisors(size) and normal(sp.numer(sp.together(size))) == 0))


def _varying_symbols(member: Network) -> list[sp.Symbol]:
    return [getattr(value, "symbol", value) for value in recursion_of(member).varying]


def recursion_of(member: Network) -> Recursion[Network]:
    recursion = member.recursion()
    assert recursion is not None
    return recursion
