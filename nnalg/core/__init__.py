"""The expression tree, and the passes that a network's own methods need."""
