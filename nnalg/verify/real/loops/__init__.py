"""Networks that are applied again and again: closed loops, time steps and residual blocks."""
