"""What is computed from an expression: sizes, weights, values and text."""
