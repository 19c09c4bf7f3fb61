"""Networks for a function of one value: its breaks, its symmetry, its knots and its splines."""
