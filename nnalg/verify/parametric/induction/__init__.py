"""Proofs by induction and from lemmas, for claims about families of networks."""
