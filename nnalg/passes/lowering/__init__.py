"""From an expression to the weights of its layers."""
