"""What remains to be shown, and what may be used for it.

Establishes: every fact that is added holds at each point of the goal's domain. It is the equation
of a term where that term has a value, or a theorem at values that are in the theorem's domain. A
part of that domain that cannot be shown at once stays in the fact, as a premise.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import sympy as sp
from sympy.logic.boolalg import Boolean

from nnalg.algebra.application import Application
from nnalg.algebra.families.sizes_of import SizeOf
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import NoSuchConstruction
from nnalg.algebra.traversal import UnknownName
from nnalg.passes.values.piecewise import is_piecewise_linear
from nnalg.scalars.arrays import Entry, is_about_each_entry
from nnalg.scalars.unevaluated import OrElse, denied, node, simplified, subterms, symbols_in
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import Undecided, brief
from nnalg.verify.claims.obligations import Obligations, condition_text
from nnalg.verify.claims.statement import conjuncts
from nnalg.verify.parametric.induction.equations import equation_of, place_of
from nnalg.verify.parametric.induction.matching import Binding, Matcher, leading_terms, terms_in
from nnalg.verify.parametric.induction.opening import Opener
from nnalg.verify.parametric.parametric_problem import ParametricProblem
from nnalg.verify.parametric.relaxations.attempts import Relaxation
from nnalg.verify.parametric.relaxations.network_values import Abstraction, Lemmas
from nnalg.verify.steps import listing, step

_MOST_INSTANCES = 24
_ROUNDS = 2
#: A network of up to this many neurons is written out, even if a lemma speaks of it.
_SMALL_NETWORK = 12


@dataclass(frozen=True)
class Lemma:
    """An opened problem that is true, or is the hypothesis of an induction on `descends`."""

    problem: ParametricProblem
    name: str
    descends: sp.Symbol | None = None
    #: A sentence that states it, for before its first use.
    heading: str = ""


@dataclass(frozen=True)
class _Instance:
    lemma: Lemma
    values: Binding
    premises: tuple[Boolean, ...]
    conclusion: Boolean


class ProofGoal:
    def __init__(
        self, problem: ParametricProblem, opener: Opener, catalog: Lemmas, clock: Clock
    ) -> None:
        self._given, self._opener = problem, opener
        self.claim = problem.claim
        self._symbols = list(problem.symbols)
        self._facts: list[Boolean] = []
        self._opaque: set[Network] = set()
        #: The sentences that justify the facts, and the changes to the claim.
        self.steps: dict[str, None] = {}
        self._seen: set[tuple[Lemma, frozenset[object]]] = set()
        self._context = Relaxation(
            replace(problem, claim=sp.true), Abstraction.CLOSED, catalog, clock
        )
        self._context.networks.opaque = self._opaque
        self._read_facts = 0
        self._linked: set[sp.Expr] = set()
        self.uses_lemmas = False

    @property
    def problem(self) -> ParametricProblem:
        return replace(
            self._given,
            claim=self.claim,
            symbols=tuple(self._symbols),
            hypotheses=(*self._given.hypotheses, *self._facts),
            opaque=frozenset(self._opaque),
        )

    def follows(self, condition: Boolean) -> bool:
        """Whether a quick look shows it. It is False for a condition on a bound index."""
        if condition in self._given.hypotheses or condition in self._facts:
            return True
        if not symbols_in(condition) <= set(self._symbols):
            return False
        theory, translator = self._context.theory, self._context.translator
        try:
            if theory.knows(asked := translator.holds(condition)):
                return True
            if unread := self._facts[self._read_facts :]:
                self._read_facts = len(self._facts)
                theory.assume(*map(translator.holds, unread))
                theory.ask_again()
            return theory.knows(asked)
        except OutOfTime:
            raise
        except Undecided:
            return False

    def unfold(self, symbol: sp.Symbol, from_other_end: bool) -> None:
        """Replace each term of the claim whose count holds the symbol by its definition."""
        counts = {p.count for p in map(place_of, subterms(self.claim)) if p}
        # From one value of the symbol to the next, a count such as 2n moves by several steps.
        slopes = [count.coeff(symbol) for count in counts]
        strides = [int(slope) for slope in slopes if slope.is_Integer and 1 < slope <= 4]
        for done in range(max(strides, default=1)):

            def unfolded(term: sp.Expr, done: int = done) -> sp.Expr:
                place = place_of(term)
                if place is None or symbol not in place.count.free_symbols:
                    return term
                if done and not ((slope := place.count.coeff(symbol)).is_Integer and slope > done):
                    return term
                return self._definition(term, from_other_end)

            self.claim = self._opener.formula(self.claim, rule=unfolded)

    def use(self, lemmas: Sequence[Lemma]) -> None:
        """Add each lemma where its terms occur, and the equations that link those terms."""
        waiting: list[_Instance] = []
        for _ in range(_ROUNDS):
            conclusions = [instance.conclusion for instance in waiting]
            targets = terms_in(self.claim, *self._given.hypotheses, *self._facts, *conclusions)
            waiting += [own for lemma in lemmas for own in self._instances(lemma, targets)]
            # One instance may show that another is in its domain.
            while ready := [own for own in waiting if all(map(self.follows, own.premises))]:
                waiting = [own for own in waiting if own not in ready]
                for instance in ready:
                    self._add(replace(instance, premises=()))
            self._link_neighbours()
            lemmas = [lemma for lemma in lemmas if lemma.descends is None]
        for instance in waiting:
            premises = tuple(p for p in instance.premises if not self.follows(p))
            if not self.follows(node(sp.Or, *map(denied, premises))):
                self._add(replace(instance, premises=premises))

    def use_as_named(self, lemmas: Sequence[Lemma]) -> None:
        """Add each lemma only at the symbols that have the names of its own."""
        for instance in [own for lemma in lemmas for own in self._instances(lemma, None)]:
            premises = tuple(p for p in instance.premises if not self.follows(p))
            if not self.follows(node(sp.Or, *map(denied, premises))):
                self._add(replace(instance, premises=premises))

    def _definition(self, term: sp.Expr, from_other_end: bool = False) -> sp.Expr:
        """Without the base cases, if they cannot occur."""
        value, reason = equation_of(term, self._opener, from_other_end)
        self.steps[reason] = None
        while isinstance(value, sp.Piecewise):
            cases = [case for case in value.args if not self.follows(denied(case.cond))]
            if not cases or not self.follows(cases[0].cond):
                break
            value = cases[0].expr
        return value

    def _link_neighbours(self) -> None:
        """Unfold a term if an earlier one of its sequence occurs, unless the hypothesis has it."""
        claimed = [place for place in map(place_of, terms_in(self._given.claim)) if place]
        terms = terms_in(self.claim, *self._facts)
        places = {term: place for term in terms if (place := place_of(term))}
        for term, place in places.items():
            gaps, from_claim = (
                [sp.expand(place.count - p.count) for p in group if p.sequence == place.sequence]
                for group in (places.values(), claimed)
            )
            is_covered = from_claim and not any(g.is_Integer and g >= 0 for g in from_claim)
            if is_covered or not any(gap.is_Integer and gap > 0 for gap in gaps):
                continue
            if isinstance(term, Application | SizeOf) and term not in self._linked:
                self._linked.add(term)
                needs = [need for need in conditions_of(term) if not self.follows(need)]
                self._assume(needs, node(sp.Eq, term, self._definition(term)))

    def _instances(self, lemma: Lemma, targets: Sequence[sp.Expr] | None) -> Iterator[_Instance]:
        theorem = lemma.problem
        terms = terms_in(theorem.claim)
        matcher = Matcher([s for s in theorem.symbols if is_variable(s)])
        if targets is None:
            bindings: list[Binding] = [{}]
        elif (symbol := lemma.descends) is None:
            bindings = matcher.bindings(leading_terms(terms), terms, targets)
            if not any(isinstance(term, Application | SizeOf) for term in terms):
                bindings.insert(0, {})  # A lemma on formulas also applies as it stands.
        else:
            leading = [t for t in terms if (p := place_of(t)) and symbol in p.count.free_symbols]
            bindings = matcher.bindings(leading, leading, targets)
            bindings = [b for b in bindings if b.get(symbol, symbol) != symbol]
            bindings = bindings or [{symbol: symbol - 1}]
        by_name = {symbol.name: symbol for symbol in self._given.symbols}
        for binding in bindings:
            same = {s: s if s in self._symbols else by_name.get(s.name) for s in theorem.symbols}
            values = {s: value for s, value in (same | binding).items() if is_variable(s)}
            key = (lemma, frozenset(values.items()))
            if None in values.values() or key in self._seen or len(self._seen) >= _MOST_INSTANCES:
                continue
            self._seen.add(key)
            try:
                instance = self._instance(lemma, values)
            except OutOfTime:
                raise
            except (NoSuchConstruction, Undecided):  # The proof may not need it.
                continue
            if instance is not None:
                yield instance

    def _instance(self, lemma: Lemma, values: Binding) -> _Instance | None:
        theorem, opened = lemma.problem, self._opener.formula
        premises: list[Boolean] = []
        for symbol, value in values.items():
            is_array = isinstance(value, sp.Lambda) or value in self._given.arrays
            if is_array != (symbol in theorem.arrays):
                return None
            conditions = [c for c in theorem.hypotheses if is_about_each_entry(c, symbol)]
            for own in self._any_entries(theorem, symbol, values) if is_array else [value]:
                premises += conditions_of(own, existence=False)
                premises += _assumed(symbol, own) if own != symbol else []
                if is_array:
                    marked = (_with_entry(condition, symbol) for condition in conditions)
                    premises += [opened(c, {**values, _ENTRY: own}) for c in marked]
        for condition in theorem.hypotheses:
            if not any(is_about_each_entry(condition, array) for array in theorem.arrays):
                premises.append(opened(condition, values))
        if lemma.descends is not None:
            premises.append(node(sp.Lt, values[lemma.descends], lemma.descends))
        conclusion = opened(theorem.claim, values)
        if not symbols_in(conclusion, *premises) <= set(self._symbols):
            return None
        self._opaque.update(
            t.net for t in terms_in(conclusion) if is_large(t) and not lemma.descends
        )
        return _Instance(lemma, values, conjuncts(premises), conclusion)

    def _any_entries(
        self, theorem: ParametricProblem, array: sp.Symbol, values: Binding
    ) -> Iterator[sp.Expr]:
        """Entries at new indices. If a premise fails for some entry, these can be that one."""
        parts = subterms(theorem.claim, *theorem.hypotheses)
        for count in {len(p.indices) for p in parts if isinstance(p, Entry) and p.array == array}:
            indices = [sp.Dummy("w", integer=True) for _ in range(count)]
            for index in indices:
                self._symbols.append(index)
                self._context.declare(index)
            yield self._opener.formula(node(Entry, array, *indices), values)

    def _add(self, instance: _Instance) -> None:
        self._assume(instance.premises, instance.conclusion)
        lemma, premises, self.uses_lemmas = instance.lemma, instance.premises, True
        if lemma.heading:
            self.steps[lemma.heading] = None
        changed = [
            step("{} for {}", value, symbol)
            for symbol, value in instance.values.items()
            if symbol.name != getattr(value, "name", None) and not isinstance(value, sp.Lambda)
        ]
        where = step(", with {},", listing(changed, " and ")) if changed else ""
        proviso = step(", provided that {}", listing(map(condition_text, premises)))
        sentence = step("{}{} gives {}", lemma.name, where, instance.conclusion)
        self.steps[step("{}{}.", sentence, proviso if premises else "")] = None

    def _assume(self, premises: Sequence[Boolean], conclusion: Boolean) -> None:
        self._facts += conjuncts([node(sp.Or, *map(denied, premises), conclusion)])


_ENTRY = sp.Dummy("entry", real=True)


def _with_entry(condition: sp.Basic, array: sp.Symbol) -> sp.Basic:
    """The condition with `_ENTRY` wherever the array stands without an index."""
    if condition == array:
        return _ENTRY
    if isinstance(condition, Entry) or not condition.args:
        return condition
    return node(condition.func, *(_with_entry(part, array) for part in condition.args))


def _assumed(symbol: sp.Symbol, value: sp.Expr) -> list[Boolean]:
    """The symbol's assumptions, said of the value. sympy may have simplified by any of them."""
    stated = {fact: True for fact in _ASSUMPTIONS if symbol.assumptions0.get(fact)}
    if sp.Symbol(symbol.name, **stated).assumptions0 != symbol.assumptions0:
        return [sp.false]  # There is no condition here for being prime, say.
    return [_ASSUMPTIONS[fact](value) for fact in stated]


def _is_whole(value: sp.Expr) -> Boolean:
    return sp.true if value.is_integer else node(sp.Contains, value, sp.Integers)


_ASSUMPTIONS: dict[str, Callable[[sp.Expr], Boolean]] = {
    "real": lambda value: sp.true,
    "integer": _is_whole,
    "even": lambda value: _is_whole(value / 2),
    "odd": lambda value: _is_whole((value - 1) / 2),
    "zero": lambda value: node(sp.Eq, value, 0),
    "nonzero": lambda value: node(sp.Ne, value, 0),
    "positive": lambda value: node(sp.Gt, value, 0),
    "negative": lambda value: node(sp.Lt, value, 0),
    "nonnegative": lambda value: node(sp.Ge, value, 0),
    "nonpositive": lambda value: node(sp.Le, value, 0),
}


def is_variable(symbol: sp.Symbol) -> bool:
    return not isinstance(symbol, UnknownName)


def conditions_of(formula: sp.Basic, existence: bool = True) -> list[Boolean]:
    """Where it has a value. Without `existence`, a network that does not exist has any value."""
    finder, conditions = Obligations(is_complex=False), []
    for own in finder.of(formula):
        if own.kind == "exists" and not (existence and finder.can_state(own)):
            continue
        if not finder.can_state(own):
            raise Undecided(f"It is not known where {brief(formula)} has a value.")
        conditions.append(node(OrElse, *map(denied, own.guards), own.condition))
    return list(conjuncts(list(map(simplified, conditions))))


def is_large(term: sp.Expr) -> bool:
    if not isinstance(term, Application) or term.net.free_symbols:
        return False
    return not is_piecewise_linear(term.net) or bool(term.net.neurons > _SMALL_NETWORK)
