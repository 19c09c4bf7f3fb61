"""Finding products in differences of squares, so that the squares cancel exactly.

Phi(|u|) is u^2 plus its gap, and (a + b)^2 is a^2 + b^2 + 2 a b. In Prd only the product and three
gaps are then left. Enclosing its squares one by one fails where b is much larger than a.
"""

from nnalg.verify.circuits.circuit import Circuit
from nnalg.verify.circuits.forms import Atom, Chord, ChordGap, Form


def with_products(form: Form, circuit: Circuit) -> Form:
    """An equal form, with products and gaps in place of its even chords."""
    chords = [atom for atom in form.terms if type(atom) is Chord and atom.even]
    weights = {u: form.terms[c] for c in chords for u in (c.arguments[0], -c.arguments[0])}

    def square(total: Form) -> Form:
        for a, weight in weights.items():
            is_a_sum = a.terms.keys() < total.terms.keys() and (b := total - a) in weights
            # Several products may share one square, whose weight is then the sum of theirs.
            if is_a_sum and -weights[total] in (weight, weights[b]):
                return circuit.product(a, a) + circuit.product(b, b) + circuit.product(a, b) * 2
        return circuit.product(total, total)

    images: dict[Atom, Form] = {
        chord: square(*chord.arguments)
        + circuit.atom(ChordGap, chord.arguments, chord.levels, True)
        for chord in chords
    }
    return form.replaced(lambda atom: images.get(atom, atom.form)) if images else form
