"""The errors that a user can cause."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any

_PRINTED_PARTS = 300
_INFIX = {"Add": "+", "Mul": "*", "Pow": "**", "And": "&", "Or": "|"}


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
        text = " ".join((repr(value) if isinstance(value, str) else _outline(value)).split())
    except ValueError:  # Python refuses to print integers of thousands of digits.
        return "a number of thousands of digits"
    return text if len(text) <= length else text[: length - 3] + "..."


def _outline(value: Any, levels: int = 4, most_parts: int = _PRINTED_PARTS) -> str:
    """Of a large formula only the outer levels: sympy prints a shared part each time it is used."""
    if not _has_more_parts(value, most_parts):
        return str(value)
    if not levels:
        return "..."
    parts = _parts(value)
    inner = [_outline(part, levels - 1, _PRINTED_PARTS // 20) for part in parts[:6]]
    inner += ["..."] * (len(parts) > 6)
    if isinstance(value, list | tuple):
        return f"[{', '.join(inner)}]"
    name = type(value).__name__
    if not (sign := _INFIX.get(name) or getattr(value, "rel_op", "")):
        return f"{name}({', '.join(inner)})"
    text = f" {sign} ".join(inner)
    return text if most_parts == _PRINTED_PARTS else f"({text})"


def _parts(value: Any) -> Sequence[Any]:
    if isinstance(value, list | tuple):
        return value
    parts: Sequence[Any] = value.args if hasattr(type(value), "is_Atom") else ()  # Of a formula.
    return parts


def _has_more_parts(value: Any, most: int) -> bool:
    found = [value]
    for part in found:
        found += _parts(part)[: most + 1]
        if len(found) > most:
            return True
    return False


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
