"""Giving symbols exact values.

Establishes: the result has the value of the expression at the point, for all values of the symbols
that are left. Comparisons, maxima, floors and remainders of numbers are decided here, exactly or in
balls. sympy never evaluates them: it would use floats, and its rules for `Mod` are unsound.
A part that has no value becomes 0. That the claim does not depend on it is shown apart.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.functions.elementary.piecewise import ExprCondPair

from nnalg.algebra.application import Application, Held
from nnalg.algebra.existence import existence_conditions
from nnalg.algebra.families.sizes_of import SizeOf
from nnalg.algebra.flow import Values
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import NoSuchConstruction, SizeFunction
from nnalg.algebra.traversal import fold
from nnalg.passes.sizes.widths import total
from nnalg.passes.values.precise import ExactMachine
from nnalg.scalars import exact
from nnalg.scalars.arrays import Entry, Maximum, entry_symbol
from nnalg.scalars.functions.function_table import FUNCTIONS
from nnalg.scalars.numbers import Size, exact_number
from nnalg.scalars.sequences import SequenceTerm
from nnalg.scalars.unevaluated import node, simplified, with_arguments
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import LimitError, Undecided, brief
from nnalg.verify.claims.equivalence import Equivalent
from nnalg.verify.claims.example_networks import network_at, size_at
from nnalg.verify.parametric.relaxations.sign_conditions import NUMBER_BITS

SUMMED_TERMS = 5000  # of a Sum that is added up at a point
_LISTED_INPUTS = 200
_NETWORK_DEPTH = 3000
_ROOT_BITS = 900  # sympy factors a number before it takes a root

SymbolValues = Mapping[sp.Symbol, sp.Expr]

_SIGNS = {sp.Ge: (0, 1), sp.Gt: (1,), sp.Le: (-1, 0), sp.Lt: (-1,), sp.Eq: (0,), sp.Ne: (-1, 1)}
_NO_VALUE = sp.S.Zero


class _TimedMachine(ExactMachine):
    def __init__(self, clock: Clock) -> None:
        self._clock = clock

    def affine(self, layer: Affine, values: Values) -> Sequence[exact.Exact]:
        self._clock.check()
        return super().affine(layer, values)


def filled(expression: sp.Basic, point: SymbolValues, clock: Clock) -> sp.Basic:
    """The expression or claim with these values. With no symbols left, a claim is true or false."""
    try:
        return _Filling(point, clock).fill(expression)
    except (LimitError, NoSuchConstruction) as error:
        raise Undecided(str(error)) from None


class _Filling:
    def __init__(self, point: SymbolValues, clock: Clock) -> None:
        self._point, self._clock = point, clock
        self._known: dict[sp.Basic, sp.Basic] = dict(point)
        self._machine = _TimedMachine(clock)

    def fill(self, part: sp.Basic) -> sp.Basic:
        if part not in self._known:
            self._clock.check()
            self._known[part] = self._filled(part)
        return self._known[part]

    def _filled(self, part: sp.Basic) -> sp.Basic:
        if part.is_Atom or isinstance(part, sp.Set):
            return part
        if isinstance(part, sp.Piecewise):
            return self._piecewise(part)
        if isinstance(part, sp.And | sp.Or):
            return self._junction(part)
        if isinstance(part, ExprWithLimits | total):
            return self._over_range(part.meaning() if isinstance(part, total) else part)
        if isinstance(part, Entry):
            entry = node(Entry, part.array, *map(self.fill, part.indices))
            if part.array not in self._point:
                return entry
            return self._point.get(entry_symbol(part.array, entry.indices), self._point[part.array])
        if isinstance(part, Equivalent):
            return Equivalent(Held(self._network(part.first)), Held(self._network(part.second)))
        try:
            if isinstance(part, Application):
                return self._application(part)
            arguments = [self.fill(argument) for argument in part.args]
            if isinstance(part, SizeOf):
                return size_at(part, arguments[1:])
            if any(argument.free_symbols for argument in arguments):
                return simplified(with_arguments(part, arguments))
            return _of_numbers(part, arguments) if self._is_defined(part, arguments) else _NO_VALUE
        except NoSuchConstruction:
            needs = part.domain() if isinstance(part, SizeFunction) else existence_conditions(part)
            if any(self.fill(need) is sp.false for need in needs):
                return _NO_VALUE
            raise

    def _is_defined(self, part: sp.Basic, arguments: list[sp.Basic]) -> bool:
        if part.is_Pow:
            base, exponent = arguments
            side = 1 if exponent.is_Integer and exponent >= 0 else exact.sign_of(base)
            return side > 0 or (_is_whole(exponent) if side else exact.sign_of(exponent) >= 0)
        if isinstance(part, SequenceTerm):
            return self.fill(part.domain()) is sp.true
        row = FUNCTIONS.get(part.func)
        return row is None or self.fill(row.real_domain(*arguments)) is not sp.false

    def _piecewise(self, part: sp.Piecewise) -> sp.Expr:
        cases = []
        for value, condition in part.args:
            if (condition := self.fill(condition)) is not sp.false:
                cases.append(node(ExprCondPair, self.fill(value), condition))
            if condition is sp.true:
                break
        if len(values := {value for value, _ in cases}) <= 1:
            return values.pop() if values else _NO_VALUE
        return simplified(node(sp.Piecewise, *cases))

    def _junction(self, part: sp.Basic) -> sp.Basic:
        """One decisive part settles it, even if another cannot be computed."""
        decisive = sp.S(isinstance(part, sp.Or))
        parts, failure = [], None
        for argument in part.args:
            try:
                parts.append(self.fill(argument))
            except OutOfTime:
                raise
            except Undecided as reason:
                failure = reason
            if decisive in parts:
                return decisive
        if failure is not None:
            raise failure
        return simplified(node(part.func, *parts))

    def _over_range(self, part: ExprWithLimits) -> sp.Expr:
        summand, index, low, high = sum_parts(part)
        low, high = self.fill(low), self.fill(high)
        outer = {symbol: value for symbol, value in self._point.items() if symbol != index}
        if low.free_symbols or high.free_symbols:
            return node(part.func, filled(summand, outer, self._clock), sp.Tuple(index, low, high))
        if not (low.is_Integer and high.is_Integer and abs(high - low) <= SUMMED_TERMS):
            raise Undecided(f"{brief(part)} has too many terms, or limits that are not integers.")
        sign, places = (1, range(low, high + 1)) if high >= low else (-1, range(high + 1, low))
        terms = [filled(summand, {**outer, index: sp.Integer(i)}, self._clock) for i in places]
        if part.func is Maximum and sign > 0:
            return self.fill(node(sp.Max, *terms)) if terms[1:] else terms[0]
        return sp.Mul(*terms) if part.func is sp.Product else sign * sp.Add(*terms)

    def _network(self, net: Network) -> Network:
        def replace(part: Network, parts: list[Network]) -> Network:
            if part.free_symbols.isdisjoint(self._point):
                return part
            return part.assemble(part.changed_label(lambda e: exact_number(self.fill(e))), parts)

        net = network_at(fold(net, replace), self._point)
        if isinstance(net.depth, int) and net.depth > _NETWORK_DEPTH:
            raise Undecided(f"{net.outline()} is too deep to try.")
        if any(_root_bits(q, eps) > _ROOT_BITS for q, eps in net.written_pairs):
            raise Undecided(
                f"The weights of {net.outline()} are roots of too high a degree to try."
            )
        return net

    def _application(self, part: Application) -> sp.Expr:
        net, index = self._network(part.net), self.fill(part.args[1])
        if part.vector is None:
            inputs: Any = [self.fill(entry) for entry in part.inputs]
        else:
            inputs = self._vector(part.vector, net.input_dim)
        if (
            isinstance(net.output_dim, int)
            and index.is_number
            and index not in range(net.output_dim)
        ):
            return _NO_VALUE
        if net.free_symbols or index.free_symbols or sp.Tuple(*inputs).free_symbols:
            return Application(Held(net), index, inputs)
        outputs = self._machine.run(net, [exact.from_sympy(entry) for entry in inputs])
        return exact.to_sympy(outputs[index])

    def _vector(self, vector: sp.Lambda, length: Size) -> sp.Lambda | list[sp.Expr]:
        (index,) = vector.variables
        outer = {symbol: value for symbol, value in self._point.items() if symbol != index}
        if not isinstance(length, int):
            return node(sp.Lambda, vector.args[0], filled(vector.expr, outer, self._clock))
        if length > _LISTED_INPUTS:
            raise Undecided(f"{length:,} inputs are too many to try.")
        return [filled(vector.expr, {**outer, index: sp.S(i)}, self._clock) for i in range(length)]


def sum_parts(total: ExprWithLimits) -> tuple[sp.Expr, sp.Symbol, sp.Expr, sp.Expr]:
    """The summand, the index and the two ends of the outermost sum."""
    summand, *inner, (index, low, high) = total.args
    return node(total.func, summand, *inner) if inner else summand, index, low, high


def _of_numbers(part: sp.Basic, arguments: list[sp.Basic]) -> sp.Basic:
    kind, first = type(part), arguments[0]
    if kind in _SIGNS:
        return sp.S(exact.sign_of(first - arguments[1]) in _SIGNS[kind])
    if kind in (sp.Max, sp.Min):
        return (max if kind is sp.Max else min)(arguments, key=exact.from_sympy)
    if kind is sp.Contains and arguments[1] == sp.S.Integers:
        return sp.S(_is_whole(first))
    if kind in exact.BY_EXACT_SIGNS:
        return exact.BY_EXACT_SIGNS[kind](*arguments)
    if kind is sp.Mod:
        return first - arguments[1] * exact.floor_of(first / arguments[1])
    if _bits(kind, arguments) > NUMBER_BITS or (kind is sp.Pow and _is_hard_root(*arguments)):
        raise Undecided(f"{brief(part)} is too large to compute exactly.")
    value = part.func(*arguments)
    if isinstance(value, sp.Expr) and value.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        raise Undecided(f"{brief(part)} could not be computed.")
    return value


def _height(value: sp.Expr) -> int:
    """The bits of the longest numerator or denominator in a constant."""
    return max((max(abs(r.p), r.q).bit_length() for r in value.atoms(sp.Rational)), default=2)


def _root_bits(q: sp.Expr, eps: sp.Expr) -> int:
    """Roughly the size of what sympy puts under a root, in the weights of Prd(q, eps)."""
    if not q.is_Rational:
        return 0
    degree = int((q - 2).p)
    return max(int(q.q), (degree - 1) * (int(q) + _height(eps)))


def _is_hard_root(base: sp.Expr, exponent: sp.Expr) -> bool:
    degree = max((r.q for r in exponent.atoms(sp.Rational)), default=1)
    return base not in (0, 1, 2) and (degree - 1) * _height(base) > _ROOT_BITS


def _bits(kind: type, arguments: list[sp.Expr]) -> float:
    """Roughly the size of the exact value."""
    if kind is sp.Pow and arguments[0] not in (0, 1, -1):
        return _size(arguments[1]) * _height(arguments[0])
    return FUNCTIONS[kind].value_bits(max(map(_size, arguments))) if kind in FUNCTIONS else 0


def _size(value: sp.Expr) -> float:
    return float(abs(exact.nearest_float(value)))


def _is_whole(value: sp.Expr) -> bool:
    return exact.sign_of(value - exact.floor_of(value)) == 0
