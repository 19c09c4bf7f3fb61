"""What the prover knows of the sizes of families, repetitions and unknown networks.

Establishes: wherever a size exists, it equals the formula that replaces it here, and obeys each
fact. A closed form is proved by induction in `passes/sizes`. A fact holds of every network.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache

import sympy as sp
from sympy.logic.boolalg import Boolean

from nnalg.algebra.families.open_network import OpenNetwork
from nnalg.algebra.families.sizes_of import SizeOf, opaque_size
from nnalg.algebra.layers.layer_runs import BLOCK
from nnalg.algebra.network import Network
from nnalg.algebra.traversal import Rewriting
from nnalg.passes.sizes.closed_forms import ClosedForms, SizeLemma, recursion_of
from nnalg.passes.sizes.counts import is_opaque
from nnalg.passes.sizes.measuring import Measuring
from nnalg.passes.sizes.regions import Choice, piecewise
from nnalg.passes.sizes.widths import total
from nnalg.scalars.numbers import Size
from nnalg.scalars.unevaluated import folded, node, subterms, with_arguments
from nnalg.verify.parametric.parametric_problem import ParametricProblem
from nnalg.verify.steps import listing, step


def with_closed_forms(problem: ParametricProblem) -> tuple[ParametricProblem, list[str]]:
    """The problem with each size opened as far as formulas go, and the steps that say why."""
    forms = ClosedForms()
    formulas: dict[sp.Basic, sp.Expr] = {}

    def opened(part: sp.Basic, arguments: list[sp.Basic]) -> sp.Basic:
        if not isinstance(part, SizeOf):
            return with_arguments(part, arguments)
        if part not in formulas:
            formulas[part] = sp.S(forms.opened(part))
        return formulas[part]

    claim, *hypotheses = (folded(part, opened) for part in (problem.claim, *problem.hypotheses))
    if all(size == formula for size, formula in formulas.items()):
        return problem, []
    counts = [symbol.name for symbol in problem.integers]
    steps = [_lemma_step(lemma, forms, counts) for lemma in forms.used]
    in_claim = set(subterms(problem.claim))
    steps += [
        step("So {}." if steps else "Layer by layer, {}.", node(sp.Eq, size, formula))
        for size, formula in formulas.items()
        if size in in_claim and size != formula and not any(str(size) in s for s in steps)
    ]
    return replace(problem, claim=claim, hypotheses=tuple(hypotheses)), steps


def unfolded_size(size: SizeOf) -> sp.Expr | None:
    """The size by its family's base cases and equation, or None if it has no family."""
    return None if size.net.recursion() is None else _opened(size, size.net.outline(), _by_equation)


def _by_equation(case: Measuring, term: SizeOf) -> Size:
    recursion = recursion_of(term.net)
    for count in range(recursion.least, recursion.start):
        if not case.positive(recursion.count - count):
            return case.size(recursion.at(count), term.what, term.index)
    return case.size(recursion.step(recursion.count), term.what, term.index)


@lru_cache(maxsize=128)
def _opened(size: SizeOf, name: str, compute: Callable[..., Size] = Measuring.value) -> sp.Expr:
    """Each relaxation asks again. The name keeps apart families that differ in nothing else."""
    return sp.S(ClosedForms().opened(size, compute))


def is_opaque_size(part: sp.Basic) -> bool:
    """Whether it is the size of an open network, or a sum of products of its hidden widths."""
    return isinstance(part, SizeOf) or (isinstance(part, total) and bool(_multiplied(part)))


def _multiplied(size: total) -> list[Network]:
    """The networks, each as often as it is a factor, if a term has one layer of each."""
    (j,), term = size.args[0].args
    factors = [factor.as_base_exp() for factor in sp.Mul.make_args(term)]
    for width, power in factors:
        if not (isinstance(width, SizeOf) and width.index is not None and power in (1, 2)):
            return []
        if j in (width.index - j).free_symbols | width.net.free_symbols:
            return []
    return [width.net for width, power in factors for _ in range(power)]


def facts(size: SizeOf | total) -> Iterator[Boolean]:
    """What holds of the size where it exists: its formula, or else what holds of any network."""
    if isinstance(size, total):
        (j,), term = size.args[0].args
        nets, count = _multiplied(size), size.args[1]
        layers = [(width.index - j, width.net) for width in term.atoms(SizeOf) if width.has(j)]
        inside = (node(sp.Le, first + count, net.depth) for first, net in layers)
        is_hidden = _all(node(sp.Ge, count, 0), *(node(sp.Ge, i, 1) for i, _ in layers), *inside)
        most = sp.Mul(*(opaque_size(net, "neurons") for net in nets))
        return iter([_if(is_hidden, node(sp.Ge, size, count), node(sp.Le, size, most))])
    formula = _opened(size, size.net.outline())
    known = [node(sp.Eq, size, formula)] * (formula != size)
    if is_opaque(size.net) and formula.has(size):
        known += _of_any_network(size)
    exists = _all(sp.true, *size.domain())
    return (_if(exists, fact) for fact in known)


def _of_any_network(size: SizeOf) -> Iterator[Boolean]:
    """It has layers, each at least 1 wide."""
    net = size.net

    def own(what: str, index: Size = None) -> sp.Expr:
        return _opened(opaque_size(net, what, index), net.outline())

    if size.what not in ("width", "neurons", "params"):
        yield node(sp.Ge, size, 1)
        return
    if not isinstance(net, OpenNetwork):  # Its widths are known, and would only slow z3 down.
        yield node(
            sp.Ge, size, own("depth") - 1 if size.what == "neurons" else own("input_dim") + 1
        )
        return
    hidden, neurons = own("depth") - 1, own("neurons")
    if size.index is not None:
        is_hidden = _all(node(sp.Ge, size.index, 1), node(sp.Le, size.index, hidden))
        yield _if(is_hidden, node(sp.Ge, size, 1), node(sp.Le, size, neurons - hidden + 1))
        return
    first, last = own("width", 1), own("width", net.hidden)
    inputs, outputs = own("input_dim"), own("output_dim")
    if size.what == "neurons":
        cases = [node(sp.Eq, size, count) for count in (0, first, first + last)]
        deeper = [node(sp.Ge, size, first + last + hidden - 2)]
    else:
        yield node(sp.Ge, size, inputs + outputs + 2 * neurons)
        inner = size - inputs * first - outputs * (last + 1) - neurons
        cases = [node(sp.Eq, size, outputs * (inputs + 1)), node(sp.Eq, inner, 0)]
        cases.append(node(sp.Eq, inner, first * last))
        deeper = [node(sp.Ge, inner, neurons - end) for end in (first, last)]
        deeper.append(node(sp.Le, 4 * inner, neurons**2))
    yield from (_if(node(sp.Eq, hidden, count), case) for count, case in enumerate(cases))
    yield _if(node(sp.Ge, hidden, 2), *deeper)
    yield _if(node(sp.Eq, hidden, 1), node(sp.Eq, first, last))


def _all(*conditions: Boolean) -> Boolean:
    return node(sp.And, *conditions)


def _if(premise: Boolean, *conclusions: Boolean) -> Boolean:
    return node(sp.Or, node(sp.Not, premise), _all(*conclusions))


def _lemma_step(lemma: SizeLemma, forms: ClosedForms, counts: list[str]) -> str:
    """Its count is named like one of the claim's, whichever claim first needed the lemma."""
    others = {symbol.name for symbol in lemma.member.free_symbols - {lemma.variable}}
    count = sp.Symbol(next(n for n in (*counts, *"kjlt", "count") if n not in others))
    plain = {s: sp.Symbol(s.name) for s in lemma.member.free_symbols if s.is_Dummy}
    shown = Rewriting({**plain, **forms.originals, lemma.variable: count})
    member, least = shown.network(lemma.member), recursion_of(lemma.member).least
    counted = [*range(least, lemma.start)]
    measured = listing([least, "...", counted[-1]] if counted[3:] else counted)
    if lemma.quantity.what == "runs":
        statement, given = _runs_text(member, lemma, shown), "gives these widths"
    else:
        size = _size_shown(member, lemma)
        statement = node(sp.Eq, size, shown(sp.S(piecewise(lemma.formula, lemma.region))))
        given = "gives this formula"
        if lemma.recurrence is not None:
            recurrence = node(sp.Eq, size, shown(sp.S(lemma.recurrence)))
            given = step("gives {}, which is then this formula", recurrence)
    return step(
        "By induction on {}, {}. Base case: it is counted for {} = {}. Step: for {}, with the "
        "hypothesis at smaller counts, the definition {}.",
        *(count, statement, count, measured, node(sp.Ge, count, lemma.start), given),
    )


def _size_shown(member: Network, lemma: SizeLemma) -> sp.Expr:
    return opaque_size(member, lemma.quantity.what, lemma.quantity.index_in(member))


def _runs_text(member: Network, lemma: SizeLemma, shown: Rewriting) -> str:
    runs, j = lemma.formula, sp.Symbol("j")
    while isinstance(runs, Choice):
        runs = runs.above
    parts = []
    for run in runs:
        width, repeat, blocks = (shown(sp.S(size)) for size in run)
        part = step("{} of width {}", repeat, width.xreplace({BLOCK: j}))
        parts.append(part if blocks == 1 else step("{} for {} = 0, ..., {}", part, j, blocks - 1))
    which = " (in the last of its cases)" if isinstance(lemma.formula, Choice) else ""
    return step("the hidden layers of {}{} are {}", member, which, listing(parts, ", then "))
