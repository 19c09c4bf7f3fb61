"""Bounds by Taylor models, and the rewriting that keeps them small and tight."""
