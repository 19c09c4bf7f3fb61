"""A condition on real networks as a question to z3.

Establishes: if z3 finds the facts and the denial of the condition unsatisfiable, the condition
holds at every point of the ranges. Neurons and products are stated exactly. Chords and smooth
functions are relaxed to polynomial bounds that they satisfy, so each violation is a solution. A
solution is only a candidate, and one that fails adds bounds around itself.
"""

from collections.abc import Iterator, Mapping, Sequence

import sympy as sp
from flint import fmpq

from nnalg.scalars import exact
from nnalg.scalars.exact import Exact
from nnalg.support.clock import Clock
from nnalg.verify.real.circuits.conditions import Condition, Sign, forms_in
from nnalg.verify.real.circuits.forms import (
    Atom,
    Chord,
    Form,
    Input,
    Product,
    Relu,
    Smooth,
    atoms_under,
)
from nnalg.verify.real.polynomial_bounds import (
    chord_bounds,
    chord_near,
    global_bounds,
    local_bounds,
)
from nnalg.verify.search.boxes import rational_bounds
from nnalg.verify.search.z3_driver import Engine, ModelValue, ask_z3
from nnalg.verify.search.z3_terms import Smt, all_of, any_of, applied, numeral

# z3's two procedures for products each stall on problems that the other finds easy.
_ENGINES: tuple[Engine, ...] = ("default", "smt")


class Z3Encoding:
    def __init__(
        self,
        inputs: Sequence[Input],
        ends: Sequence[tuple[Exact | None, Exact | None]],
        condition: Condition,
        clock: Clock,
    ):
        self._inputs, self._clock = inputs, clock
        self._declarations: list[str] = []
        self._facts: list[Smt] = []
        self._names: dict[Atom | Form | sp.Expr, Smt] = {}
        self._constants: list[str] = []
        self._atoms = atoms_under([*forms_in(condition), *(atom.form for atom in inputs)])
        for atom in self._atoms:
            clock.check()
            value = self._declared(atom)
            if atom.arguments:
                self._facts += self._about(atom, value, *map(self._form, atom.arguments))
        chords = sorted((a for a in self._atoms if isinstance(a, Chord)), key=lambda a: a.levels)
        coarser: dict[tuple[Form, ...], Chord] = {}
        for chord in chords:  # Finer chords of a parabola lie below coarser ones.
            if (above := coarser.get(chord.arguments)) is not None:
                self._facts.append(self._names[chord] <= self._names[above])
            coarser[chord.arguments] = chord
        waves = {(a.function.name, a.arguments): a for a in self._atoms if isinstance(a, Smooth)}
        for (name, angle), sine in waves.items():
            if name == "sin" and (cosine := waves.get(("cos", angle))):
                self._facts.append((self._names[sine] ** 2 + self._names[cosine] ** 2).equals(1))
        for atom, (low, high) in zip(inputs, ends, strict=True):
            self._facts += [] if low is None else [self._names[atom] >= self._number(low)]
            self._facts += [] if high is None else [self._names[atom] <= self._number(high)]
        self._facts.append(~self._condition(condition))
        self._solution: Mapping[str, ModelValue] = {}
        self._stalls = 0

    @property
    def relaxed_atoms(self) -> list[Atom]:
        return [atom for atom in self._atoms if isinstance(atom, Chord | Smooth)]

    def allows_violation(self, steps: int, beyond: int = 0) -> bool | None:
        """Whether the facts allow a violation, with some input at least `beyond` in size.

        None means that z3 could not tell in that many of its steps.
        """
        far = [any_of(*(abs(self._names[a]) >= beyond for a in self._inputs))] if beyond else []
        assertions = (f"(assert {fact.text})" for fact in [*self._facts, *far])
        script = "\n".join([*self._declarations, *assertions])
        engine = _ENGINES[self._stalls % len(_ENGINES)]
        answer = ask_z3(script, engine, steps, self._clock, self._constants)
        if answer.status == "unknown":
            self._stalls += 1
            return None
        self._solution = answer.values
        return answer.status == "sat"

    def candidates(self) -> Iterator[tuple[Exact, ...]]:
        """The latest violation, and the same with its irrational numbers made exact."""
        values = list(map(self._solved, self._inputs))
        yield tuple(value.rational for value in values)
        if any(value.polynomial for value in values):
            yield tuple(map(_algebraic, values))

    def refine(self) -> None:
        """Add facts that hold around the latest violation."""
        for atom in self.relaxed_atoms:
            (form,), value = atom.arguments, self._names[atom]
            terms = (weight * self._solved(part).rational for part, weight in form.terms.items())
            at = rational_bounds(sum(terms, form.constant))[0]
            if isinstance(atom, Smooth):
                reach = (abs(at) + 1) / 2 ** (3 + len(self._facts) // 16)
                self._facts += local_bounds(atom.function, self._form(form), value, at, reach)
            elif isinstance(atom, Chord):
                self._facts += chord_near(atom.levels, self._form(form), value, at)

    def _solved(self, atom: Atom) -> ModelValue:
        return self._solution.get(self._names[atom].text, ModelValue(fmpq(0), ()))

    def _about(self, atom: Atom, value: Smt, u: Smt, *others: Smt) -> list[Smt]:
        if isinstance(atom, Relu):
            u = u - self._number(atom.knot)
            return [value >= 0, value >= u, (value <= 0) | (value <= u)]
        if isinstance(atom, Product):
            return [value.equals(applied("*", u, *others))]
        if isinstance(atom, Chord):
            return chord_bounds(atom.levels, u, value)
        if isinstance(atom, Smooth):
            return global_bounds(atom.function, u, value)
        return [value.equals(u)]

    def _condition(self, condition: Condition) -> Smt:
        if isinstance(condition, Sign):
            value = self._form(condition.form)
            return value > 0 if condition.strict else value >= 0
        return (all_of if condition.every else any_of)(*map(self._condition, condition.parts))

    def _declared(self, part: Atom | sp.Expr) -> Smt:
        self._constants.append(name := f"a{len(self._names)}")
        self._declarations.append(f"(declare-const {name} Real)")
        return self._names.setdefault(part, Smt(name))

    def _form(self, form: Form) -> Smt:
        if form not in self._names:
            terms = [self._number(w) * self._names[atom] for atom, w in form.terms.items()]
            total = applied("+", self._number(form.constant), *terms)
            self._names[form] = name = Smt(f"f{len(self._names)}")
            self._declarations.append(f"(define-fun {name.text} () Real {total.text})")
        return self._names[form]

    def _number(self, number: Exact) -> Smt:
        """A rational, or a sum in which each irrational term is an unknown with tight bounds."""
        if not isinstance(number, exact.Combination):
            return Smt(numeral(number))
        return applied("+", *(self._number(w) * self._term(t) for t, w in number.terms.items()))

    def _term(self, term: sp.Expr) -> Smt:
        if term == 1:
            return Smt(numeral(1))
        if term not in self._names:
            value = self._declared(term)
            low, high = rational_bounds(exact.from_sympy(term), bits=100)
            self._facts += [value >= low, value <= high]
            if term.is_Pow and term.exp == sp.S.Half and term.base.is_Integer:
                self._facts.append((value * value).equals(int(term.base)))
        return self._names[term]


def _algebraic(value: ModelValue) -> Exact:
    """The root of a quadratic as a surd; anything else as a nearby rational."""
    if len(value.polynomial) != 3:
        return value.rational
    c, b, a = map(exact.to_sympy, value.polynomial)
    roots = (exact.from_sympy((-b + s * sp.sqrt(b * b - 4 * a * c)) / (2 * a)) for s in (1, -1))
    return min(roots, key=lambda root: abs(root - value.rational))
