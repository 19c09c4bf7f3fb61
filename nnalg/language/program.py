"""A whole program: its networks, and the prints and checks that wait to be run."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from nnalg.algebra.network import Network
from nnalg.language.checks.provable_check import Check
from nnalg.language.display import shown
from nnalg.language.evaluation import definitions
from nnalg.language.evaluation.calls import split_arguments
from nnalg.language.evaluation.evaluator import evaluate, traced
from nnalg.language.evaluation.scope import Scope
from nnalg.language.evaluation.values import Items, describe, is_condition, to_python
from nnalg.language.source import Source
from nnalg.language.syntax.parser import statements
from nnalg.language.syntax.tree import STATEMENTS, Node
from nnalg.scalars import exact
from nnalg.scalars.formatting import fits_floats
from nnalg.support.errors import NnalgError, suggestion

#: The bindings that `str` makes up are no names for pictures.
_PRINTED_PART = re.compile(r"part\d+")


class Built(NamedTuple):
    """A network that a statement gives. A bare expression has no name."""

    name: str | None
    net: Network


@dataclass(frozen=True)
class Print:
    """A `print` statement with the bindings that it sees."""

    node: Node
    scope: Scope

    @property
    def line(self) -> int:
        return self.scope.source.line_of(self.node.start)

    def texts(self) -> list[str]:
        items = self.node.parts
        if len(items) == 1 and items[0].kind == "list" and items[0].word == "()":
            items = items[0].parts  # print(a, b)
        texts = []
        for item in items:
            with self.scope.clock, self.scope.source.blaming(item.at):
                called = item.parts[0] if item.kind == "call" else item
                exactly = called.kind == "attribute" and called.word == "exact"
                texts.append(shown(self._value(item), exactly))
        return texts

    def _value(self, item: Node) -> Any:
        """A network's value that is only shown is computed in floats, as Python's net(x) is."""
        if item.kind == "call" and isinstance(net := evaluate(item.parts[0], self.scope), Network):
            values = [evaluate(part, self.scope) for part in item.parts[1:]]
            inputs, keywords = split_arguments(item, values)
            if _are_floats(inputs) and keywords.keys() <= {"activation"}:
                options = {name: to_python(value) for name, value in keywords.items()}
                return net(*(np.array(to_python(entry), object) for entry in inputs), **options)
        return evaluate(item, self.scope)


def _are_floats(value: Any) -> bool:
    """Whether these are numbers within the range of floats."""
    if isinstance(value, tuple):
        return all(map(_are_floats, value))
    if not (isinstance(value, sp.Expr) and value.is_number and value.is_finite):
        return False
    return bool(value == 0 or fits_floats(exact.nearest_float(value)))


class Program:
    """A program whose bindings have been evaluated. Its prints and checks have not been run."""

    def __init__(self, source: Source) -> None:
        nodes = statements(source)
        is_lone_expression = len(nodes) == 1 and nodes[0].kind not in STATEMENTS
        self._scope = Scope(source, letters_are_symbols=is_lone_expression)
        #: What `nnalg run` reports, in the program's order.
        self.steps: list[Built | Print | Check] = []
        self._labelled: dict[str, Check] = {}
        with self._scope.clock:
            for node in nodes:
                with source.blaming(node.at):
                    self._run(node)

    def _run(self, node: Node) -> None:
        scope = self._scope
        if node.kind in ("definition", "check"):
            scope.note_texts(node)
        if node.kind == "definition":
            scope.bind(node.word, definitions.defined(node, scope.bindings))
        elif node.kind == "print":
            self.steps.append(Print(node, scope.snapshot()))
        elif node.kind == "check":
            self.steps.append(check := Check(node, scope.snapshot(), self._labelled))
            if check.label is not None:
                self._labelled[check.label] = check
        elif node.kind == "binding":
            value, entries = traced(node.parts[0], scope)
            is_unnamed = isinstance(value, Network) and not value.prints_title
            if is_unnamed and not _PRINTED_PART.fullmatch(node.word):
                value = value.titled(node.word)
            scope.bind(node.word, value, entries)
            if isinstance(value, Network):
                self.steps.append(Built(node.word, value))
        elif isinstance(value := evaluate(node, scope), Network):
            self.steps.append(Built(None, value))
        else:
            advice = "To prove it, write check" if is_condition(value) else "To see it, write print"
            if not isinstance(value, sp.Basic | Items | str):
                advice = "Give its arguments in brackets, or write print"
            raise NnalgError(f"Expected a network, not {describe(value)}. {advice} before it.")

    @property
    def networks(self) -> dict[str, Network]:
        """The networks that have a name at the end of the program."""
        return {k: v for k, v in self._scope.bindings.items() if isinstance(v, Network)}

    @property
    def checks(self) -> list[Check]:
        return [step for step in self.steps if isinstance(step, Check)]

    def network(self, name: str | None = None) -> Network:
        """The network with this name, or else the last that the program gives."""
        place, networks = self._scope.source.origin or "The text", self.networks
        if name is None:
            for step in reversed(self.steps):
                if isinstance(step, Built):
                    return step.net
            raise NnalgError(
                f"{place} defines no network. Add a line such as net = Pwr(3, 3, 0.01)."
            )
        if name not in networks:
            known = f" It has {', '.join(list(networks)[:10])}." if networks else ""
            raise NnalgError(
                f"{place} has no network named {name}.{suggestion(str(name), networks) or known}"
            )
        return networks[name]
