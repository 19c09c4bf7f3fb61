"""Tables of numbers in CSV."""
