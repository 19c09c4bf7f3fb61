"""A network as one C99 function, with no dependency and no allocation.

Weights are hexadecimal constants, which every compiler reads exactly. The proof of rounding allows
any order of summation, so sums are bracketed as trees, whose halves run side by side.
"""

import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import numpy as np

from nnalg.algebra.certificates.certificate import target_text
from nnalg.algebra.certificates.targets import written_formulas
from nnalg.algebra.layers.activations import Activation, each_neuron
from nnalg.algebra.layers.affine import Affine
from nnalg.algebra.network import Network
from nnalg.formats.floats.weights import checked_on, needs_proof
from nnalg.scalars.float_types import SINGLE
from nnalg.support import limits
from nnalg.support.errors import NnalgError, plural

#: Up to this many weights, each neuron is a statement. More would take long to compile.
_WRITTEN_OUT = 4000
_COLUMNS = 100
#: The activations that are not piecewise linear. {f} is the suffix that math.h has for float.
_FROM_MATH_H = {
    "tanh": "tanh{f}(u)",
    "sigmoid": "1 / (1 + exp{f}(-u))",
    "softplus": "(u < 0 ? 0 : u) + log1p{f}(exp{f}(-fabs{f}(u)))",
}


class _Statement(NamedTuple):
    """A neuron or an output."""

    #: Non-zero weights, by position in the layer before. Position 0 holds the constant 1.
    weights: list[tuple[int, float]]
    activation: Activation | None


def require_c_form(net: Network) -> None:
    if net.is_complex or any(kind.is_complex for kind in net.kinds):
        raise NnalgError(
            f"{net.outline()} is complex, and a C file holds a real network. Save to .onnx or .npz."
        )
    for kind in net.kinds:
        if kind.leak is None and kind.name not in _FROM_MATH_H:
            raise NnalgError(f"The activation {kind} has no form in C. Save to .npz or .nnx.")


def c_bytes(
    net: Network, layers: Sequence[Affine], dtype: np.dtype, stem: str, ranges: Sequence[Any]
) -> bytes:
    """For the layers that `checked_layers` gave on these ranges."""
    advice = "Save to .onnx or .npz."
    weights = sum(len(layer.weights) + layer.rows for layer in layers)
    limits.require(weights, limits.C_WEIGHTS, "weights for a C file", advice)
    widest = max(max(layer.rows, layer.columns) for layer in layers)
    limits.require(widest, limits.C_WIDTH, "values in a layer of a C file", advice)
    writer = _CWriter("nnalg_" + re.sub(r"[^A-Za-z0-9_]", "_", stem), dtype == SINGLE)
    lines = _comment(_description(net, writer.type, ranges))
    return "\n".join([*lines, "", *writer.code(net, layers), ""]).encode()


def _description(net: Network, c_type: str, ranges: Sequence[Any]) -> Iterator[str]:
    inputs, outputs = plural(net.input_dim, "input"), plural(net.output_dim, "output")
    yield f"A network with {inputs} and {outputs}, written by nnalg."
    yield ""
    certificate = net.certificate
    if certificate is None or certificate.sampled or math.isinf(certificate.upper):
        yield f"It is {net.outline(400)}. No bound on its error is proved."
    else:
        for index, formula in enumerate(written_formulas(certificate.target)):
            yield f"  output[{index}] approximates f = {target_text(formula)}"
        for index, (symbol, low, high) in enumerate(certificate.ranges):
            yield f"  input[{index}] is {symbol}, in [{low}, {high}]"
        yield ""
        if needs_proof(net):
            tol, rtol = certificate.allowed_terms()
            allowed = " + ".join(filter(None, [tol, rtol and f"{rtol}*|f|"]))
            side = {None: "", "below": " and output <= f", "above": " and output >= f"}
            yield f"Proved on these ranges: |output - f| <= {allowed}{side[certificate.side]}."
            yield f"That includes rounding, if {c_type} is IEEE 754 and -ffast-math is off."
        else:
            bound = certificate.rounded_bounds()[1]
            yield f"Proved on these ranges, for exact arithmetic only: |output - f| <= {bound}."
    yield f"The weights were checked {checked_on(net, ranges)}."


def _comment(paragraphs: Iterator[str]) -> list[str]:
    """Whatever the text holds, it stays a comment and draws no warning."""

    def spelled(character: str) -> str:
        return character if character.isprintable() else f"<U+{ord(character):04X}>"

    lines = []
    for paragraph in paragraphs:
        text = "".join(map(spelled, paragraph))
        text = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", text)
        indent = " " * 6 if text.startswith(" ") else ""
        lines += textwrap.wrap(text, _COLUMNS - 3, subsequent_indent=indent) or [""]
    # A backslash at the end of a line would join it to the next.
    kept = (re.sub(r"\\$", "<U+005C>", line) for line in lines)
    return ["/*", *(f" * {line}".rstrip() for line in kept), " */"]


def _statements(net: Network, layers: Sequence[Affine]) -> list[list[_Statement]]:
    """Each layer's neurons that some output needs, with equal activations side by side."""
    found, wanted = [], list(range(net.output_dim))
    kinds: Sequence[Activation | None] = [None] * net.output_dim
    for index, layer in reversed(list(enumerate(layers))):
        weights, bias = (array.tolist() for array in layer.floats)
        starts, columns = layer.starts.tolist(), layer.indices.tolist()
        rows = [[k for k in range(starts[row], starts[row + 1]) if weights[k]] for row in wanted]
        read, before = list(range(layer.columns)), kinds
        if index:
            before = each_neuron(net.activations[index - 1], layer.columns)
            used = {columns[k] for row in rows for k in row}
            read = [column for _, column in sorted((str(before[c]), c) for c in used)]
        places = {column: place for place, column in enumerate(read, start=1)}
        statements = []
        for row, entries in zip(wanted, rows, strict=True):
            terms = [(places[columns[k]], weights[k]) for k in entries]
            statements.append(_Statement(terms + [(0, bias[row])] * bool(bias[row]), kinds[row]))
        found.append(statements)
        wanted, kinds = read, before
    return found[::-1]


class _CWriter:
    def __init__(self, name: str, is_single: bool) -> None:
        self._name = name
        self.type, self._suffix = ("float", "f") if is_single else ("double", "")

    def code(self, net: Network, layers: Sequence[Affine]) -> Iterator[str]:
        statements = _statements(net, layers)
        flat = [own for layer in statements for own in layer]
        kinds = list(dict.fromkeys(own.activation for own in flat if own.activation))
        if any(kind.leak is None for kind in kinds):
            yield from ("#include <math.h>", "")
        signature = f"void {self._name}(const {self.type} *input, {self.type} *output)"
        yield from (f"{signature};", "")
        for kind in kinds:
            yield f"static inline {self.type} {self._function(kind)}({self.type} u)"
            yield from ("{", f"    return {self._formula(kind)};", "}", "")
        if sum(len(own.weights) for own in flat) <= _WRITTEN_OUT:
            body = self._written_out(statements)
        else:
            yield from self._tables(flat)
            body = self._loops(statements, net.input_dim)
        yield from (signature, "{")
        for line in body:
            yield from _wrapped(line)
        yield "}"

    def _function(self, kind: Activation) -> str:
        return f"{self._name}_{re.sub(r'[^A-Za-z0-9]', '_', str(kind))}"

    def _formula(self, kind: Activation) -> str:
        if kind.leak is None:
            return _FROM_MATH_H[kind.name].format(f=self._suffix)
        leak = float(np.float32(float(kind.leak)) if self._suffix else kind.leak)
        # Also for ReLU: gcc makes a maximum with a constant a branch, which is often mispredicted.
        left = f"{self._number(leak) if leak else 0} * u"
        return f"u > {left} ? u : {left}"

    def _number(self, value: float) -> str:
        return re.sub(r"\.?0*p", "p", value.hex()) + self._suffix

    # A statement for each neuron

    def _written_out(self, statements: list[list[_Statement]]) -> Iterator[str]:
        # All inputs are read first, so that the outputs may take their place.
        read = sorted({place for own in statements[0] for place, _ in own.weights if place})
        yield from (f"const {self.type} h0_{place} = input[{place - 1}];" for place in read)
        if not read:
            yield "(void)input;"
        for index, layer in enumerate(statements):
            for place, (weights, kind) in enumerate(layer, start=1):
                total = _sum([self._term(index, *entry) for entry in weights] or ["0"])
                if kind is None:
                    yield f"output[{place - 1}] = {total};"
                else:
                    value = f"{self._function(kind)}({total})"
                    yield f"const {self.type} h{index + 1}_{place} = {value};"

    def _term(self, layer: int, place: int, weight: float) -> str:
        if not place:
            return self._number(weight)
        factor = {1.0: "", -1.0: "-"}.get(weight, f"{self._number(weight)}*")
        return f"{factor}h{layer}_{place}"

    # Loops over tables

    def _tables(self, flat: list[_Statement]) -> Iterator[str]:
        name, real = self._name, self.type
        entries = [entry for own in flat for entry in own.weights]
        for kind, part, values in (
            ("unsigned long", "starts", accumulate((len(own.weights) for own in flat), initial=0)),
            ("unsigned short", "places", (place for place, _ in entries)),
            (real, "weights", (self._number(weight) for _, weight in entries)),
        ):
            texts = list(map(str, values))
            step = (_COLUMNS - 4) // (max(map(len, texts)) + 2)
            yield f"static const {kind} {name}_{part}[] = {{"
            yield from (
                f"    {', '.join(texts[k : k + step])}," for k in range(0, len(texts), step)
            )
            yield from ("};", "")
        yield from f"""\
static {real} {name}_row(long row, const {real} *values)
{{
    {real} total = 0;
    for (unsigned long k = {name}_starts[row]; k < {name}_starts[row + 1]; k++)
        total += {name}_weights[k] * values[{name}_places[k]];
    return total;
}}
""".split("\n")

    def _loops(self, statements: list[list[_Statement]], inputs: int) -> Iterator[str]:
        """Two arrays take turns. Each starts with the constant 1."""
        widths = [inputs, *map(len, statements[:-1])]
        for turn in range(min(2, len(widths))):
            yield f"{self.type} h{turn}[{1 + max(widths[turn::2])}];"
            yield f"h{turn}[0] = 1;"
        yield f"for (long i = 0; i < {inputs}; i++) h0[1 + i] = input[i];"
        row = 0
        for index, layer in enumerate(statements):
            place = 1
            for kind, run in groupby(own.activation for own in layer):
                count, value = len(list(run)), f"{self._name}_row({row} + i, h{index % 2})"
                step = f"output[i] = {value}"
                if kind is not None:
                    step = f"h{1 - index % 2}[{place} + i] = {self._function(kind)}({value})"
                yield f"for (long i = 0; i < {count}; i++) {step};"
                row, place = row + count, place + count


def _sum(terms: Sequence[str]) -> str:
    if len(terms) <= 4:
        return " + ".join(terms).replace("+ -", "- ")
    half = len(terms) // 2
    return f"({_sum(terms[:half])}) + ({_sum(terms[half:])})"


def _wrapped(line: str) -> list[str]:
    return textwrap.wrap(
        "    " + line,
        _COLUMNS,
        subsequent_indent=" " * 8,
        break_long_words=False,
        break_on_hyphens=False,
    )
