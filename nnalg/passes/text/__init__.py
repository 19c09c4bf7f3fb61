"""Networks and numbers as `.nnx` text and as LaTeX."""
