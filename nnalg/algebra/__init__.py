"""The expression tree: its nodes, its operators and the two ways to traverse it."""
