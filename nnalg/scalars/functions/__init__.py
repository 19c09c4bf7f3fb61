"""The table of functions of numbers, and what the provers take from its rows."""
