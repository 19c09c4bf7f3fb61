"""Finding products in differences of squares, so that the squares cancel exactly.

With S(u) = Phi(|u|) and its gap G(u) = S(u) - u^2, for all a and b

    S(a + b) = 2 a b + G(a + b) + S(a) - G(a) + S(b) - G(b).

In Prd this removes every S. Enclosing them one by one fails where b is much larger than a.
"""

from nnalg.verify.circuits.circuit import Circuit
from nnalg.verify.circuits.forms import Atom, Chord, ChordGap, Form


def with_products(form: Form, circuit: Circuit) -> Form:
    """An equal form, in which each square of a sum has met the squares of its two parts."""
    squares = [atom for atom in form.terms if type(atom) is Chord and atom.even]
    by_argument = {(u, s.levels): s for s in squares for u in (s.arguments[0], -s.arguments[0])}

    def gap(square: Chord) -> Form:
        return circuit.atom(ChordGap, square.arguments, square.levels, True)

    def image(whole: Chord) -> Form:
        (total,) = whole.arguments
        for (a, levels), first in by_argument.items():
            if levels == whole.levels and a.terms.keys() < total.terms.keys():
                second = by_argument.get((b := total - a, levels))
                # Several products may share one square, whose weight is then the sum of theirs.
                if second and -form.terms[whole] in (form.terms[first], form.terms[second]):
                    parts = first.form - gap(first) + second.form - gap(second)
                    return circuit.product(a, b) * 2 + gap(whole) + parts
        return whole.form

    images: dict[Atom, Form] = {square: image(square) for square in squares}
    return form.replaced(lambda atom: images.get(atom, atom.form)) if images else form
