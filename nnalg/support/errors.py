"""The errors that a user can cause."""

from collections.abc import Iterable
from difflib import get_close_matches


class NnalgError(Exception):
    """Bad input, or a request that cannot be met. The message says what to try."""


class LimitError(NnalgError):
    """Input past one of the limits in `nnalg.support.limits`."""


class Undecided(NnalgError):
    """A method cannot settle a question. A proof reports this as `unknown`."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A "did you mean" sentence with a leading space, or nothing if no name is close."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    close = get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[close[0]]}?" if close else ""


def brief(value: object, length: int = 60) -> str:
    """One short line that shows a value in a message."""
    try:
        text = " ".join((repr(value) if isinstance(value, str) else str(value)).split())
    except ValueError:  # Python refuses to print integers of thousands of digits.
        return "a number of thousands of digits"
    return text if len(text) <= length else text[: length - 3] + "..."


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
