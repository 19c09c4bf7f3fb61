"""Exact reasoning about elementary functions, for claims that hold with no room to spare."""
