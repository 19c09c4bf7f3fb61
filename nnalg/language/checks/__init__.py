"""From a `check` statement to its verdict."""
