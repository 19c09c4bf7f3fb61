"""What a plot is of: its axes, its target and the bound that holds there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from nnalg.algebra.certificates.certificate import in_input_order
from nnalg.algebra.certificates.targets import read_target, written_formulas
from nnalg.algebra.network import Network
from nnalg.formats.floats.domains import around, sample_points
from nnalg.pictures.labels import printable, scalar_text
from nnalg.pictures.plots.target_values import Formulas, OtherNetwork, PythonFunction, TargetValues
from nnalg.scalars import exact
from nnalg.scalars.ranges import Range, contains, is_rectangle, read_ranges
from nnalg.scalars.unevaluated import symbols_in
from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief


class Axis(NamedTuple):
    name: str
    low: float
    high: float
    input: int
    #: 1j if the axis is an input's imaginary part.
    unit: complex = 1


@dataclass(frozen=True)
class PlotRequest:
    net: Network
    axes: tuple[Axis, ...]
    #: The inputs where every axis is 0. It is not 0 for inputs that are held fixed.
    origin: np.ndarray
    #: Such as "z = 1/2", for the inputs that are held fixed.
    fixed: str
    target: TargetValues | None
    #: The certificate's upper bound and its short decimal, if it is for this target and covers
    #: these ranges.
    bound: tuple[float, str] | None
    #: Places where the error is known to be large: a row for each axis.
    witnesses: np.ndarray

    @property
    def is_complex(self) -> bool:
        return self.net.is_complex or np.iscomplexobj(self.origin)

    def inputs(self, places: np.ndarray) -> np.ndarray:
        """The network's inputs at these places on the axes."""
        inputs = np.repeat(self.origin[:, None], places.shape[1], axis=1)
        for axis, values in zip(self.axes, places, strict=True):
            inputs[axis.input] += axis.unit * values
        return inputs


def read_plot_request(net: Network, given_ranges: Sequence[Any], given_target: Any) -> PlotRequest:
    net.require_numbers("A plot")
    certificate = net.certificate
    formulas = () if given_target is None else written_formulas(given_target, strict=False)
    ranges = in_input_order(net.certificate, read_ranges(given_ranges)) or usual_ranges(
        net, formulas
    )
    net.require_ranges(ranges)
    axes, origin = _axes(net, ranges)
    symbols = [symbol for symbol, _, _ in ranges]
    target = None if given_target is None else _target(net, given_target, symbols)
    bound, witnesses = None, np.empty((len(axes), 0))
    if certificate is not None and len(certificate.ranges) == len(ranges):
        own = [symbol for symbol, _, _ in certificate.ranges]
        target = target or _target(net, certificate.target, own)
        is_same = given_target is None or (
            bool(formulas)
            and _renamed(formulas, symbols, own) == written_formulas(certificate.target)
        )
        if (
            is_same
            and certificate.upper < np.inf
            and all(map(contains, certificate.ranges, ranges))
        ):
            bound = certificate.upper, certificate.rounded_bounds(3)[1]
        if is_same and certificate.witness.keys() >= set(own):
            place = [(complex(certificate.witness[own[a.input]]) / a.unit).real for a in axes]
            witnesses = np.array(
                [[np.clip(x, a.low, a.high)] for x, a in zip(place, axes, strict=True)]
            )
    fixed = ", ".join(f"{s} = {scalar_text(low)}" for s, low, high in ranges if low == high)
    return PlotRequest(net, axes, origin, printable(fixed, 70), target, bound, witnesses)


def usual_ranges(net: Network, formulas: Sequence[sp.Expr] = ()) -> tuple[Range, ...]:
    """The certificate's ranges, else the samples' box, else [-1, 1], with the target's symbols."""
    net.require_numbers("A plot")
    used = sorted({symbol.name for symbol in symbols_in(*formulas)})
    certified = net.certificate.ranges if net.certificate else ()
    corner = 1 + sp.I if any(kind.is_complex for kind in net.kinds) else sp.S.One
    if net.input_dim > 2 and not certified:
        _refuse_axes(net.input_dim)
    names = ["z"] if corner != 1 and net.input_dim == 1 else ["x", "y"][: net.input_dim]
    ranges = certified or tuple((sp.Symbol(name), -corner, corner) for name in names)
    if not certified and (samples := sample_points(net)).size:
        box = around(samples, [symbol for symbol, _, _ in ranges])
        ranges = tuple((s, a, b) if a < b else (s, a - 1, b + 1) for s, a, b in box)
    if len(used) != len(ranges) or set(used) == {symbol.name for symbol, _, _ in ranges}:
        return ranges
    named = in_input_order(net.certificate, [(sp.Symbol(name), -corner, corner) for name in used])
    return tuple((new[0], *given[1:]) for new, given in zip(named, ranges, strict=True))


def _axes(net: Network, ranges: Sequence[Range]) -> tuple[tuple[Axis, ...], np.ndarray]:
    axes, origin = [], np.zeros(len(ranges), complex)
    for index, given in enumerate(ranges):
        name = scalar_text(given[0])
        low, high = (_end(given, end) for end in given[1:])
        sides = [(f"Re {name}", 1), (f"Im {name}", 1j)] if is_rectangle(given) else [(name, 1)]
        for label, unit in sides:
            start, stop = (low / unit).real, (high / unit).real
            if (sp.re if unit == 1 else sp.im)(given[2] - given[1]) == 0:
                origin[index] += unit * start
            elif stop - start > max(
                limits.SHORTEST_AXIS * max(abs(start), abs(stop)), 1 / limits.PLOT_END
            ):
                axes.append(Axis(label, start, stop, index, unit))
            else:
                raise NnalgError(f"The range of {name} is too narrow to plot in floats. Widen it.")
    if len(axes) not in (1, 2):
        _refuse_axes(len(axes))
    most = limits.PLOT_CURVES if len(axes) == 1 else limits.PLOT_MAPS
    limits.require(net.output_dim, most, "outputs to plot", "Choose one with net.output(i).")
    return tuple(axes), origin if any(map(is_rectangle, ranges)) else origin.real


def _end(given: Range, end: sp.Expr) -> complex:
    value = exact.nearest_float(end) if end.is_number and end.is_finite else np.inf
    if not abs(value) <= limits.PLOT_END:
        raise NnalgError(
            f"A plot needs a range between two numbers of size at most {limits.PLOT_END:g}, "
            f"but that of {given[0]} has the end {brief(end)}. Give another range."
        )
    return complex(value)


def _refuse_axes(count: int) -> None:
    raise NnalgError(
        f"A plot has 1 or 2 axes, not {count}; a complex input takes two. Give a range for each "
        "input: one with equal ends, such as from 0.5 to 0.5, holds its input fixed."
    )


def _target(net: Network, given: Any, symbols: Sequence[sp.Symbol]) -> TargetValues:
    target = read_target(given, symbols, net, strict=False)
    if isinstance(given, Network):
        return OtherNetwork(given)
    formulas = written_formulas(target, strict=False)
    return Formulas(formulas, symbols) if formulas else PythonFunction(target, net)


def _renamed(
    formulas: Sequence[sp.Expr], old: Sequence[sp.Symbol], new: Sequence[sp.Symbol]
) -> tuple[sp.Expr, ...]:
    """The formulas in other symbols. Names decide, as Symbol("x") is not Symbol("x", real=True)."""
    by_name = {symbol.name: other for symbol, other in zip(old, new, strict=True)}
    return tuple(f.xreplace({s: by_name[s.name] for s in f.free_symbols}) for f in formulas)
