"""Numbers, formulas and conditions, each kept both as written and in its normal form."""
