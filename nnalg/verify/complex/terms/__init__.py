"""Complex formulas and networks as one graph of terms, with its values and its exact algebra."""
