"""The two failures of evaluation that a check can get past."""

from nnalg.support.errors import NnalgError


class UndefinedValue(NnalgError):
    """An expression has no value. In a branch, that matters only if the branch is reached."""


class NeedsNumber(NnalgError):
    """A symbol stands where only a number will do. A check then takes its values one by one."""
