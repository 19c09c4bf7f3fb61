"""A program's text, and errors that point into it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from nnalg.support import limits
from nnalg.support.errors import LimitError, NnalgError, Undecided, brief
from nnalg.support.files import PathLike, read_file

_SHOWN_BEFORE, _SHOWN_AFTER = 60, 40
_TEXT_OR_COMMENT = re.compile(r"""("[^"\n]*"|'[^'\n]*')|#.*|\\""")


class SourceError(NnalgError):
    """An error at one place in a text. `reason` is the message without the place."""

    reason: str
    line: int
    column: int
    cause: str | Exception
    position: int
    #: The calls that led there.
    note: str


class SourceLimitError(SourceError, LimitError):
    """A limit that was passed at one place in a text."""


class SourceUndecided(SourceError, Undecided):
    """A question at one place in a text that could not be settled, or not in time."""


_KINDS = {LimitError: SourceLimitError, Undecided: SourceUndecided}


@dataclass(frozen=True)
class Source:
    text: str
    #: The file's name, if the text came from one.
    origin: str = ""

    @classmethod
    def of_text(cls, text: str, origin: str = "") -> "Source":
        if not isinstance(text, str):
            raise NnalgError(f"Expected .nnx text, not {brief(text)}. To read a file, use load.")
        limits.require(len(text), limits.FILE_BYTES, "characters of text")
        return cls(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"), origin)

    @classmethod
    def of_file(cls, path: PathLike) -> "Source":
        try:
            return cls.of_text(read_file(path, limits.FILE_BYTES).decode(), str(path))
        except UnicodeDecodeError:
            raise NnalgError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None

    def line_of(self, position: int) -> int:
        return self.text.count("\n", 0, position) + 1

    def excerpt(self, start: int, end: int) -> str:
        """This stretch of the text on one line, without its comments."""
        code = _TEXT_OR_COMMENT.sub(lambda match: match[1] or "", self.text[start:end])
        return " ".join(code.split())

    @contextmanager
    def blaming(self, position: int) -> Iterator[None]:
        """Give this place to the errors inside that have none."""
        try:
            yield
        except SourceError:
            raise
        except NnalgError as error:
            raise self.error(error, position) from None

    def error(
        self, cause: str | Exception, position: int, note: str = "", prefix: str = ""
    ) -> SourceError:
        """The cause with its line, its column and a caret under the place."""
        start = self.text.rfind("\n", 0, position) + 1
        line, column = self.line_of(position), position - start + 1
        before, after = self.text[start:position], self.text[position:].partition("\n")[0]
        before = before if len(before) <= _SHOWN_BEFORE else "..." + before[-_SHOWN_BEFORE:]
        after = after if len(after) <= _SHOWN_AFTER else after[:_SHOWN_AFTER] + "..."
        shown = "".join(c if c.isprintable() else " " for c in before + after).rstrip()
        place = f"{self.origin}, line" if self.origin else "Line"
        lines = [
            f"{place} {line}, column {column}: {prefix}{cause}",
            f"    {shown}",
            f"    {' ' * len(before)}^",
            *([f"    {note}"] if note else []),
        ]
        kind = next((_KINDS[plain] for plain in _KINDS if isinstance(cause, plain)), SourceError)
        error = kind("\n".join(lines))
        error.reason, error.line, error.column = f"{prefix}{cause}", line, column
        error.cause, error.position, error.note = cause, position, note
        return error
