"""Points and lines where a formula has a limit but no value."""
