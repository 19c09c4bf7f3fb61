"""Opening the operators around families and unknown networks, so that their calls are terms.

Establishes: wherever a formula has a value, the opened one has the same. `(tent @ saw(n))(x)`
becomes `tent(saw(n)(x))`, and a sum of networks over a range becomes a sum of their values. Padding
is left out, since a tunnel is the identity.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits

from nnalg.algebra.application import Application, Held
from nnalg.algebra.construction import Adder, Construction, Cpy
from nnalg.algebra.families.repetition import Repetition
from nnalg.algebra.layers.activations import RELU
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.algebra.nodes import Compose, Joined, Scale, Stack, Sum
from nnalg.algebra.parameters import bare
from nnalg.algebra.traversal import nodes_of, substituted
from nnalg.catalog.basic import Act, Id, Tun
from nnalg.catalog.maxima import Mxm
from nnalg.passes.lowering.layers import affine_layers
from nnalg.scalars import exact
from nnalg.scalars.arrays import Entry, Maximum, bound, entries
from nnalg.scalars.numbers import Size
from nnalg.scalars.unevaluated import (
    node,
    replaced,
    simplified,
    subterms,
    symbols_in,
    with_arguments,
)
from nnalg.support.clock import spend
from nnalg.support.errors import NnalgError, Undecided
from nnalg.verify.claims.equivalence import Equivalent
from nnalg.verify.claims.example_networks import entries_in_weights
from nnalg.verify.parametric.induction.vectors import BlockVector
from nnalg.verify.parametric.parametric_problem import ParametricProblem, is_symbolic
from nnalg.verify.parametric.substitution import sum_parts

#: A formula for each symbol, and for an array either another array or a `Lambda`.
Replacements = Mapping[sp.Symbol, Any]
TermRule = Callable[[sp.Expr], sp.Expr]

_WORK_PER_NODE = 1e-4
_WRITTEN_OUT_COUNT, _WRITTEN_OUT_NEURONS = 16, 4


class Opener:
    def __init__(self, is_kept: Callable[[Network], bool], opens_maxima: bool) -> None:
        """A network that `is_kept` stays one term, because a lemma speaks of it."""
        self._opens_maxima = opens_maxima
        #: Whether Mxm(d) was taken for the maximum of its inputs, which the caller must then prove.
        self.has_opened_maximum = False
        self._is_kept = cache(is_kept)
        self._hides_terms = cache(self._find_hidden_terms)

    def problem(self, problem: ParametricProblem) -> ParametricProblem:
        """Networks of symbolic dimensions are compared on a new array, at a new index."""
        array, index = problem.new_symbol("XYZ", real=True), problem.new_symbol("jil", integer=True)

        def compared(claim: sp.Basic) -> sp.Basic:
            if isinstance(claim, sp.And):
                return node(sp.And, *map(compared, claim.args))
            if not isinstance(claim, Equivalent):
                return self.formula(claim)
            inputs = BlockVector.of(claim.first.input_dim, lambda i: node(Entry, array, i))
            sides = [self.outputs(net, inputs) for net in (claim.first, claim.second)]
            count = bare(claim.first.output_dim)
            places = range(count) if isinstance(count, int) else [index]
            equal = node(sp.And, *(node(sp.Eq, *(s.at(i) for s in sides)) for i in places))
            outside = [] if isinstance(count, int) else [index < 0, node(sp.Ge, index, count)]
            return simplified(node(sp.Or, *outside, equal))

        claim = compared(problem.claim)
        added = [symbol for symbol in (array, index) if symbol in symbols_in(claim)]
        # sympy would drop the condition that an even symbol is even.
        hypotheses = tuple(
            self.formula(h) if h.has(Application, ExprWithLimits) else h for h in problem.hypotheses
        )
        symbols = (*problem.symbols, *added)
        return replace(problem, claim=claim, symbols=symbols, hypotheses=hypotheses)

    def formula(
        self, root: sp.Basic, values: Replacements | None = None, rule: TermRule = lambda term: term
    ) -> Any:
        """It is opened after the substitution. `rule` may replace each call, size or sum."""
        values = values or {}

        @cache
        def opened(part: Any) -> Any:
            spend(_WORK_PER_NODE)
            if not part.args:
                return values.get(part, part)
            if isinstance(part, Entry):
                array, indices = values.get(part.array, part.array), map(opened, part.indices)
                if isinstance(array, sp.Lambda):
                    return self.formula(array.expr, {array.variables[0]: simplified(*indices)})
                return node(Entry, array, *indices)
            if isinstance(part, ExprWithLimits):
                term, index, *ends = sum_parts(part)
                first, last = (simplified(opened(end)) for end in ends)
                whole = over_range(part.func, under(term, index), first, last)
                return _each_term(whole, rule, ExprWithLimits)
            if isinstance(part, Application):
                return application(part)
            if isinstance(part, sp.Lambda):
                index = part.variables[0]
                return entries(under(part.expr, index)) if len(part.variables) == 1 else part
            rebuilt = with_arguments(part, list(map(opened, part.args)))
            return rule(simplified(rebuilt)) if isinstance(part, sp.Function) else rebuilt

        def under(term: sp.Expr, index: sp.Symbol) -> TermRule:
            return lambda place: self.formula(term, {**values, index: place}, rule)

        def application(part: Application) -> sp.Expr:
            net = part.net
            if own := {s: value for s, value in values.items() if s in net.free_symbols}:
                net = substituted(net, own)
            if (vector := part.vector) is None:
                inputs = BlockVector.listed(simplified(opened(entry)) for entry in part.inputs)
            else:
                inputs = BlockVector.of(net.input_dim, under(vector.expr, vector.variables[0]))
            outputs = self.outputs if self._hides_terms(net) else as_terms
            value = outputs(net, inputs).at(simplified(opened(part.args[1])))
            return rule(value) if isinstance(value, Application) and value.net == net else value

        return simplified(opened(root))

    def inputs(self, call: Application) -> BlockVector:
        if (vector := call.vector) is None:
            return BlockVector.listed(call.inputs)
        (index,) = vector.variables
        return BlockVector.of(call.net.input_dim, lambda i: self.formula(vector.expr, {index: i}))

    def outputs(self, net: Network, inputs: BlockVector) -> BlockVector:
        spend(_WORK_PER_NODE)
        if self._opens_maxima and isinstance(net, Mxm) and is_symbolic(net):
            self.has_opened_maximum = True
            return BlockVector.listed([over_range(Maximum, inputs.at, 0, bare(net.input_dim) - 1)])
        if self._is_kept(net):
            return as_terms(net, inputs)
        if isinstance(net, Scale):
            if net.of_input:
                return self.outputs(net.net, _scaled(net.factor, inputs))
            return _scaled(net.factor, self.outputs(net.net, inputs))
        if type(net) in _RULES:
            return _RULES[type(net)](net, inputs)
        is_affine = net.depth == 1 and not net.is_complex
        if isinstance(net, Leaf) and is_affine:
            return BlockVector.listed(_affine(net, inputs))
        if not (net.free_symbols or is_affine or self._hides_terms(net)):
            return as_terms(net, inputs)
        if isinstance(net, Joined):
            return self._joined(type(net), self._parts(net), inputs)
        if isinstance(net, Repetition) and net.kind is not Compose:
            return self._repeated(net, inputs)
        if isinstance(net, Construction) and self._has_open_definition(net):
            with suppress(NnalgError):
                return self.outputs(net.unfolded(), inputs)
        return as_terms(net, inputs)

    def _has_open_definition(self, net: Construction) -> bool:
        if isinstance(net, Repetition):
            return isinstance(net.count, int) and net.count <= _WRITTEN_OUT_COUNT
        return net.recursion() is None and (net.depth == 1 or self._hides_terms(net))

    def _find_hidden_terms(self, net: Network) -> bool:
        nodes = nodes_of(net)
        inner = [part for own in nodes if isinstance(own, Joined) for part in self._parts(own)]
        has_symbolic_weight = any(
            own.free_symbols for own in nodes if isinstance(own, Leaf)
        ) or any(own.factor.free_symbols for own in nodes if isinstance(own, Scale))
        is_open = has_symbolic_weight or any(map(is_symbolic, nodes))
        return is_open or any(map(self._is_kept, [*nodes, *inner]))

    def _parts(self, net: Joined) -> Sequence[Network]:
        """`g @ f` lists the parts of g, if g is a composition. A kept g is one part again."""
        for count in range(min(len(net.parts) - 1, _WRITTEN_OUT_COUNT), 1, -1):
            if self._is_kept(leading := net.assemble(None, net.parts[:count])):
                return (leading, *net.parts[count:])
        return net.parts

    def _joined(self, kind: type, parts: Sequence[Network], inputs: BlockVector) -> BlockVector:
        if kind is Compose:
            for part in reversed(parts):
                inputs = self.outputs(part, inputs)
            return inputs
        if kind is Sum:
            terms = [self.outputs(part, inputs) for part in parts]
            return BlockVector.of(parts[0].output_dim, lambda j: sp.Add(*(t.at(j) for t in terms)))
        outputs, start = [], 0
        for part in parts:
            outputs.append(self.outputs(part, inputs.part(start, part.input_dim)))
            start += part.input_dim
        return BlockVector.joined(outputs)

    def _repeated(self, net: Repetition, inputs: BlockVector) -> BlockVector:
        first, last = bare(net.first), bare(net.last)
        if net.kind is not Stack:

            def total(j: sp.Expr) -> sp.Expr:
                def term(i: sp.Expr) -> sp.Expr:
                    return self.outputs(net.part(i), inputs).at(j)

                return over_range(sp.Sum, term, first, last)

            return BlockVector.of(net.output_dim, total)
        taken, given = bare(net.body.input_dim), bare(net.body.output_dim)
        if net.index in sp.Tuple(taken, given).free_symbols:
            return as_terms(net, inputs)

        def entry(j: sp.Expr) -> sp.Expr:
            block = _quotient(j, given)
            own = inputs.block(block, taken)
            return self.outputs(net.part(first + block), own).at(j - block * given)

        return BlockVector.of(net.output_dim, entry)


def with_weights_opened(problem: ParametricProblem) -> ParametricProblem:
    """The methods take a network's symbols for numbers, so none may hold an array."""

    def holds_array(own: ParametricProblem) -> bool:
        parts = subterms(own.claim, *own.hypotheses)
        return any(entries_in_weights(part.net) for part in parts if isinstance(part, Held))

    if holds_array(problem):
        opener = Opener(lambda net: False, opens_maxima=False)
        problem = opener.problem(problem)
        problem = replace(problem, claim=opener.formula(problem.claim, rule=_in_absolute_values))
    if holds_array(problem):
        raise Undecided("There is no method here for an array in the weights of this network.")
    return problem


def _in_absolute_values(term: sp.Expr) -> sp.Expr:
    """A few neurons as a formula, with (u + |u|)/2 for relu(u). Under a sum, only forms compare."""
    if not isinstance(term, Application) or (net := term.net).free_symbols:
        return term
    if net.activations != (RELU,) or net.neurons > _WRITTEN_OUT_NEURONS:
        return term
    first, last = (Leaf([layer]) for layer in affine_layers(net))
    hidden = [(u + abs(u)) / 2 for u in _affine(first, BlockVector.listed(term.inputs))]
    return _affine(last, BlockVector.listed(hidden))[term.index]


def as_terms(net: Network, inputs: BlockVector) -> BlockVector:
    count = net.input_dim
    given = inputs.values(count) if isinstance(count, int) else simplified(entries(inputs.at))
    return BlockVector.of(net.output_dim, lambda j: Application(Held(net), j, given))


def _affine(net: Leaf, inputs: BlockVector) -> list[sp.Expr]:
    (layer,), values = net.maps, inputs.values(net.input_dim)
    return [
        sp.Add(exact.to_sympy(bias), *(exact.to_sympy(w) * values[column] for column, w in row))
        for row, bias in zip(layer.exact_rows, layer.exact_bias, strict=True)
    ]


def over_range(kind: type, term: TermRule, first: Size, last: Size) -> sp.Expr:
    """A sum is split, and what does not depend on its index is taken out."""
    index, body = bound(term)
    body, limits = simplified(body), sp.Tuple(index, first, last)
    if kind is not sp.Sum:
        return node(kind, body, limits)
    total = sp.S.Zero
    for summand in sp.Add.make_args(body):
        factors = sp.sift(sp.Mul.make_args(summand), lambda factor: index in symbols_in(factor))
        varying = node(sp.Sum, sp.Mul(*factors[True]), limits)
        total += sp.Mul(*factors[False]) * (varying if factors[True] else last - first + 1)
    return total


def _each_term(formula: sp.Expr, rule: TermRule, kind: type) -> sp.Expr:
    """The rule on the outermost terms of this kind."""
    outermost = subterms(formula, below=lambda part: () if isinstance(part, kind) else part.args)
    return replaced(formula, {part: rule(part) for part in outermost if isinstance(part, kind)})


def _scaled(factor: sp.Expr, vector: BlockVector) -> BlockVector:
    return _mapped(lambda value: factor * value, vector)


def _mapped(function: TermRule, vector: BlockVector) -> BlockVector:
    def composed(entry: TermRule) -> TermRule:
        return lambda index: function(entry(index))

    return BlockVector(tuple((length, composed(entry)) for length, entry in vector.blocks))


def _quotient(index: sp.Expr, size: Size) -> sp.Expr:
    return index if size == 1 else simplified(node(sp.floor, index / size))


def _copies(net: Cpy, inputs: BlockVector) -> BlockVector:
    count, size = map(bare, net.arguments)
    if isinstance(count, int):
        return BlockVector.joined([inputs] * count)
    copies = BlockVector.of(net.output_dim, lambda j: inputs.at(j - size * _quotient(j, size)))
    return replace(copies, copied=(size, inputs))


def _added(net: Adder, inputs: BlockVector) -> BlockVector:
    count, size = map(bare, net.arguments)
    if isinstance(count, int):
        terms = [inputs.part(block * size, size) for block in range(count)]
        return BlockVector.of(size, lambda j: sp.Add(*(term.at(j) for term in terms)))
    return BlockVector.of(
        size, lambda j: over_range(sp.Sum, lambda i: inputs.at(i * size + j), 0, count - 1)
    )


#: The constructions that act on each value alone, or only copy or add values.
_RULES: dict[type, Callable[[Any, BlockVector], BlockVector]] = {
    Id: lambda net, inputs: inputs,
    Tun: lambda net, inputs: inputs,
    Act: lambda net, inputs: _mapped(lambda value: node(sp.Max, value, 0), inputs),
    Cpy: _copies,
    Adder: _added,
}
