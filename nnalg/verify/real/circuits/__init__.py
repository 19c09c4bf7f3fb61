"""Networks and claims as exact linear forms in non-linear atoms, which all methods share."""
