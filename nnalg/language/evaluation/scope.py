"""The names that a statement can see."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any

import sympy as sp

from nnalg.algebra.parameters import OMITTED, omitted
from nnalg.language.evaluation.formulas.replacement import Substitution
from nnalg.language.evaluation.formulas.trace import Entries
from nnalg.language.evaluation.formulas.whole_ranges import WholeRange
from nnalg.language.evaluation.library import NAMES
from nnalg.language.source import Source
from nnalg.language.syntax.tree import Node
from nnalg.support.clock import Clock
from nnalg.support.errors import NnalgError, suggestion

_LETTER = re.compile(r"[^\W\d]_?\d*")
_ADVICE = {
    "e": " For Euler's number, write exp(1).",
    "inf": " For infinity, write oo.",
    "nan": " Every number here is defined.",
    "range": " The whole numbers from 0 to 4 are written 0..4.",
}


@dataclass(frozen=True, eq=False)
class Bindings(Mapping[str, Any]):
    """The names after the first `count` bindings. All places in a program share one history."""

    history: dict[str, list[tuple[int, Any]]] = field(default_factory=dict)
    count: int = 0

    def extended(self, name: str, value: Any) -> "Bindings":
        self.history.setdefault(name, []).append((self.count + 1, value))
        return Bindings(self.history, self.count + 1)

    def __contains__(self, name: Any) -> bool:
        return name in self.history and self.history[name][0][0] <= self.count

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        versions = self.history[name]
        return versions[bisect_right(versions, self.count, key=itemgetter(0)) - 1][1]

    def __iter__(self) -> Iterator[str]:
        return filter(self.__contains__, self.history)

    def __len__(self) -> int:
        return sum(1 for _ in self)


@dataclass
class Scope:
    """The bindings at one place in a program."""

    source: Source
    bindings: Bindings = field(default_factory=Bindings)
    #: Whether a letter that nothing binds is a symbol, as in the lone expression `Pwr(n)`.
    letters_are_symbols: bool = False
    #: What to say about such a letter otherwise.
    advice_on_letters: str = (
        'Write {0} = ... for a value, {0} = Symbol("{0}") for a symbol, '
        "or in a check for {0} in [0, 1]."
    )
    #: What was evaluated for each binding, as the entries of a `Trace`.
    traces: Bindings = field(default_factory=Bindings)
    #: The results and traces of calls of a `def`. They hold until a name in use changes its value.
    results: dict[Any, Any] = field(default_factory=dict)
    #: The symbols that the bindings were computed with.
    declared: frozenset[sp.Symbol] = frozenset()
    #: The texts in quotes so far. A call that is yet to run may make a symbol of any of them.
    quoted: frozenset[str] = frozenset()
    #: Inside a check, its variables: each a symbol, or the number that it has in one case.
    variables: Mapping[str, sp.Expr] | None = None
    #: Those of them that take the place of the symbols with their names.
    stand_ins: tuple[tuple[str, sp.Expr], ...] = ()
    #: The ranges of the whole numbers that are symbols here, outermost first.
    whole_ranges: tuple[WholeRange, ...] = ()
    #: For each def that is being traced as a family, what answers its recursive calls.
    families: Mapping[Any, Callable[[tuple[Any, ...]], Any]] = field(default_factory=dict)
    #: The deadline, and where long work shows its progress.
    clock: Clock = field(default_factory=Clock)

    @property
    def symbol_names(self) -> set[str]:
        return {symbol.name for symbol in self.declared | OMITTED}

    def declare(self, symbol: sp.Symbol) -> None:
        if symbol not in self.declared:
            self.declared |= {symbol}

    def note_texts(self, statement: Node) -> None:
        if texts := {part.word for part in statement.walk() if part.kind == "string"}:
            self.quoted |= texts

    def bind(self, name: str, value: Any, trace: Entries | None = None) -> None:
        if name in self.bindings or name in NAMES:
            self.results = {}
        self.bindings = self.bindings.extended(name, value)
        self.traces = self.traces.extended(name, trace or [])

    def snapshot(self) -> "Scope":
        """The scope as it is now, whatever is bound later."""
        return replace(self)

    def with_variables(
        self, variables: Mapping[str, sp.Expr], whole_ranges: Iterable[WholeRange] = ()
    ) -> "Scope":
        """The scope inside a check."""
        names = self.symbol_names | self.quoted
        numbers = (pair for pair in variables.items() if not isinstance(pair[1], sp.IndexedBase))
        stand_ins = tuple(pair for pair in numbers if pair[0] in names)
        return replace(
            self, stand_ins=stand_ins, variables=dict(variables), whole_ranges=tuple(whole_ranges)
        )

    def look_up(self, name: str, local: Mapping[str, Any], substitution: Substitution) -> Any:
        """The value of a name. `substitution` puts the stand-ins into a binding."""
        if name in local:
            return local[name]
        if self.stand_ins and name in ("q", "eps") and name in dict(self.stand_ins):
            return dict(self.stand_ins)[name]
        if name in self.bindings:
            substitution.include(self.traces[name])
            return substitution.of(self.bindings[name])
        if name in NAMES:
            if name in ("q", "eps"):
                self.declare(NAMES[name])
            return NAMES[name]
        if self.letters_are_symbols and name != "e" and _LETTER.fullmatch(name):
            return sp.Symbol(name)
        raise NnalgError(f"Unknown name {name}.{self._advice(name, local)}")

    def accuracy(self, name: str, local: Mapping[str, Any], substitution: Substitution) -> Any:
        """The q or eps of a call that leaves it out: what has that name here, if anything does."""
        value = self.look_up(name, local, substitution)
        is_bound = name in local or name in self.bindings or name in dict(self.stand_ins)
        return value if is_bound else omitted(value)

    def _advice(self, name: str, local: Iterable[str]) -> str:
        if name in _ADVICE:
            return _ADVICE[name]
        if _LETTER.fullmatch(name):
            near = suggestion(name, [*local, *self.bindings])
            return near or f" {self.advice_on_letters.replace('{0}', name)}"
        return suggestion(name, [*NAMES, *self.bindings, *local])
