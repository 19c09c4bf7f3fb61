"""From a syntax tree to its value: a number, a formula, a condition, a list or a network."""
