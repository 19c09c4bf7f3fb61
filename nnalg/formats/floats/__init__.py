"""Float weights for other programs, handed over only if they still compute the network."""
