"""Finding products in differences of squares, so that the squares cancel exactly.

Phi(|u|) is u^2 plus its gap, and (a + b)^2 is a^2 + b^2 + 2 a b. In Prd only the product and three
gaps are then left. Enclosing its squares one by one fails where b is much larger than a.
"""

from collections.abc import Sequence

from nnalg.scalars.exact import Exact
from nnalg.verify.real.circuits.circuit import Circuit
from nnalg.verify.real.circuits.forms import ChordGap, Form


def as_products(chords: Sequence[tuple[Exact, Form, int]], circuit: Circuit) -> Form:
    """The sum of weight * Phi(levels)(|u|) over each (weight, u, levels), in products and gaps."""
    weights = {signed: weight for weight, u, _ in chords for signed in (u, -u)}

    def square(total: Form) -> Form:
        for a, weight in weights.items():
            is_a_sum = a.terms.keys() < total.terms.keys() and (b := total - a) in weights
            # Several products may share one square, whose weight is then the sum of theirs.
            if is_a_sum and -weights[total] in (weight, weights[b]):
                return circuit.product(a, a) + circuit.product(b, b) + circuit.product(a, b) * 2
        return circuit.product(total, total)

    return Form.combined(
        (weight, square(u) + circuit.atom(ChordGap, (u,), levels)) for weight, u, levels in chords
    )
