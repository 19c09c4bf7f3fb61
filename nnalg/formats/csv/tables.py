"""Tables of numbers in CSV, as people and spreadsheets save them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from nnalg.formats.csv.entries import (
    REAL,
    TO_PLAIN,
    are_units,
    complex_parts,
    is_number,
    is_real,
    starts_with_error,
)
from nnalg.formats.csv.headers import Record, header_and_body, header_in_remarks, matches
from nnalg.formats.csv.separators import find_separator, split_rows
from nnalg.scalars import exact
from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief, plural, suggestion
from nnalg.support.files import PathLike, prefixed, read_text

_COMMENT = re.compile(r"^[ \t]*(#.*)", re.MULTILINE)


class Column(NamedTuple):
    #: Its place in the file, counted from 0.
    place: int
    name: str | None

    def __str__(self) -> str:
        number = f"column {self.place + 1}"
        return f"{' '.join(self.name.split())} ({number})" if self.name else number


@dataclass(frozen=True)
class Table:
    """Numbers in rows of equal length."""

    #: The nearest floats, of shape (rows, columns).
    values: np.ndarray
    #: The line of the file that holds each row, counted from 1.
    lines: list[int]
    columns: list[Column]
    #: Each number as a plain decimal, row by row. In a complex table each number takes two.
    decimals: list[str]

    def exact(self) -> np.ndarray:
        """The numbers as they are written, 0.1 as 1/10, in an object array."""
        numbers: Iterator[Any] = (fmpq(*Decimal(d).as_integer_ratio()) for d in self.decimals)
        if np.iscomplexobj(self.values):
            numbers = map(exact.gaussian, numbers, numbers)
        return np.fromiter(numbers, object, self.values.size).reshape(self.values.shape)


def read_table(
    path: PathLike,
    columns: int | None = None,
    allow_complex: bool = False,
    names: Sequence[str] = (),
) -> Table:
    """The numbers below any title and header. `columns` is how many the caller needs.

    If the header has the `names`, those columns are taken, in that order. If it has none of them,
    all are taken as they stand.
    """
    sheet = Sheet(path, names, columns)
    with prefixed(str(path)):
        return sheet.table(sheet.named_columns(names) or sheet.data_columns(columns), allow_complex)


class Sheet:
    """A file's header and rows as text, from which columns are chosen. They count from 0."""

    def __init__(self, path: PathLike, names: Sequence[str], columns: int | None = None) -> None:
        """`names` are those that the header may hold, and `columns` is how many are needed."""
        self._text = read_text(path, limits.TABLE_BYTES)
        advice = "Split the file."
        limits.require(self._text.count("\n"), limits.TABLE_ROWS, f"rows in {path}", advice)
        text = _COMMENT.sub(lambda line: line[0] if starts_with_error(line[1]) else "", self._text)
        with prefixed(str(path)):
            if declared := re.match(r'"?sep=([,;\t|])"?(?=\n)', text):
                self._separator, text = declared[1], text[declared.end() :]
            else:
                self._separator = find_separator(text, names, columns)
            header, self._rows = header_and_body(split_rows(text, self._separator), names)
        first = self._rows[0]
        #: The text down to the first row of numbers.
        self._top = self._text.split("\n", first.line)[: first.line]
        self._header = header
        if names and header is None:
            self._header = header_in_remarks(self._top[:-1], len(first.cells), names)
        self._names = self._header.cells if self._header else []
        self._widest = max(self._rows, key=lambda row: len(row.cells))
        self.width = len(self._widest.cells)
        if header and header.line + 1 == self._rows[0].line and self.width > 1:
            self.width = max(self.width, len(header.cells))

    def named_columns(self, names: Sequence[str]) -> list[int]:
        """The column of each name, or nothing if the header has none of them."""
        found = matches(self._names, names)
        if self._header is None or not any(found):
            return []
        place = f"the header in row {self._header.line}"
        for name, columns in zip(names, found, strict=True):
            if not columns:
                present = next(n for n, own in zip(names, found, strict=True) if own)
                raise NnalgError(
                    f"{place} has a column for {present}, but none for {name}. Name one for each "
                    f"of {brief(', '.join(names))}, or use none of them to count by position."
                )
            if len(columns) > 1 or found.count(columns) > 1:
                raise NnalgError(
                    f"{place} has no single column for {name}. Give exactly that name to one."
                )
        return [column for (column,) in found]

    def column(self, choice: str) -> int:
        """The column with this name, or else with this number, counted from 1."""
        if found := self.named_columns([choice]):
            return found[0]
        if choice in map(str, range(1, self.width + 1)):
            return int(choice) - 1
        names = f", or one of the names {brief(', '.join(self._names))}" if self._names else ""
        raise NnalgError(
            f"there is no column {brief(choice)}. Give a number from 1 to {self.width}{names}."
            + suggestion(choice, self._names)
        )

    def data_columns(self, needed: int | None = None) -> range:
        """All but an empty margin and row labels on the left."""
        header, rows, margin = self._header, self._rows, 0
        while all(not row.cells[margin] for row in [*filter(None, [header]), *rows]):
            margin += 1
        self._require_filled(range(margin, self.width))
        if header and header.cells[margin] in ("", "Unnamed: 0"):
            _require_row_labels(header, [row.cells[margin] for row in rows], margin)
            margin += 1
        if needed not in (None, self.width - margin):
            _refuse_text(rows[0], range(self.width))
            may_be_one = header is None and needed == self.width - 1 == 1
            raise NnalgError(
                f"row {rows[0].line} has {plural(self.width - margin, 'number')}, but a point has "
                f"{needed}. Keep one column for each input."
                + " If the commas are decimal marks, add a header row."
                * may_be_one
            )
        return range(margin, self.width)

    def table(self, columns: Sequence[int], allow_complex: bool = False) -> Table:
        """The numbers in these columns. The other columns may hold anything."""
        self._require_filled(columns)
        if self.width == 1:
            self._refuse_quoted_gap()
        if 0 not in columns:
            self._refuse_labels_like_comments(columns)
        self._refuse_unit_like_a_name(columns)
        names = dict(enumerate(self._names))
        chosen = [Column(column, names.get(column) or None) for column in columns]
        return _numbers(self._rows, chosen, self._separator, allow_complex)

    def _require_filled(self, columns: Sequence[int]) -> None:
        header, widest = self._header, self._widest
        if header and sum(map(bool, header.cells)) > 1 and len(header.cells) < len(widest.cells):
            raise NnalgError(
                f"row {widest.line} has {len(widest.cells)} cells, but the header in row "
                f"{header.line} has {len(header.cells)}. Name each column; with decimal commas, "
                "separate cells by ;."
            )
        # Between spaces an empty cell leaves no trace, and moves the cells after it.
        needed = max(max(columns) + 1, self.width if self._separator == " " else 0)
        for row in self._rows:
            if len(row.cells) >= needed and all(row.cells):
                continue
            if len(row.cells) < needed:
                _refuse_text(row, columns)
            for column in (*columns, needed - 1):
                if column >= len(row.cells) or not row.cells[column]:
                    raise NnalgError(
                        f"row {row.line}, column {column + 1} is empty, but the table has "
                        f"{max(self.width, needed)} columns. Fill it in or delete the row."
                    )

    def _refuse_labels_like_comments(self, columns: Sequence[int]) -> None:
        """Where the first column holds text, a label such as #7 would hide its row."""
        if "#" not in self._text or all(is_number(row.cells[0] or "0") for row in self._rows):
            return
        for line, text in enumerate(self._text.split("\n"), start=1):
            if not _COMMENT.match(text):
                continue
            cells = split_rows(text, self._separator)[0].cells
            if len(cells) > max(columns) and all(is_number(cells[column]) for column in columns):
                raise NnalgError(
                    f"row {line} starts with #, so it may be a comment or a point with the label "
                    f"{brief(cells[0], 40)}. Delete the row, or put the label in quotes."
                )

    def _refuse_unit_like_a_name(self, columns: Sequence[int]) -> None:
        """Below "x, m", the text 1,5 may be one number of metres."""
        if self._header is None or self._separator != "," or ", " in self._top[-1]:
            return
        for column, name in enumerate(self._names):
            is_ignored = column - 1 in columns and column not in columns
            if is_ignored and are_units([name]) and f", {name}" in self._top[self._header.line - 1]:
                raise NnalgError(
                    f"{brief(name)} in row {self._header.line} may be a column, or a unit above "
                    f"decimal commas. For a column, delete the space; for a unit, the comma."
                )

    def _refuse_quoted_gap(self) -> None:
        """In a single column, pandas writes a missing value as "" to tell it from a blank row."""
        start = self._header.line if self._header else 0
        lines = self._text.split("\n")[start:] if '""' in self._text else []
        if '""' in lines:
            row = start + lines.index('""') + 1
            raise NnalgError(f"row {row}, column 1 is empty. Fill it in or delete the row.")


def _require_row_labels(header: Record, labels: list[str], column: int) -> None:
    """pandas and R number the rows in a first column that has no name."""
    counts = ([str(number + first) for number in range(len(labels))] for first in (0, 1))
    if labels not in counts or len(header.cells) == column + 1:
        raise NnalgError(
            f"column {column + 1} has no name in row {header.line}, so it may hold row labels. "
            "Name it if it holds data, and else delete it."
        )


def _refuse_text(row: Record, columns: Iterable[int], allow_complex: bool = True) -> None:
    for column in columns:
        cell = row.cells[column] if column < len(row.cells) else ""
        if cell and not (is_number if allow_complex else is_real)(cell):
            kind = "real" if is_number(cell) else "plain"
            raise NnalgError(
                f"row {row.line}, column {column + 1} holds {brief(cell, 40)}. Expected a {kind} "
                "number such as -1.5 or 2e-3; correct it, or delete its row or column."
            )


def _numbers(
    rows: list[Record], columns: list[Column], separator: str, allow_complex: bool
) -> Table:
    cells = [row.cells[column.place] for row in rows for column in columns]
    width = len(columns)
    is_complex = allow_complex and bool(re.search("[ijI]", "".join(cells)))
    if is_complex:
        cells = [part for cell in cells for part in complex_parts(cell)]

    def place(cell: str) -> str:
        row, column = divmod(cells.index(cell) // (2 if is_complex else 1), width)
        return f"{brief(cell, 40)} in row {rows[row].line}, column {columns[column].place + 1}"

    distinct = dict.fromkeys(cells)
    misfits = {
        mark: next(
            (c for c in distinct if len(c) > limits.CELL_LENGTH or not pattern.fullmatch(c)), None
        )
        for mark, pattern in REAL.items()
    }
    if misfits["."] and misfits[","]:
        for row in rows:
            _refuse_text(row, [column.place for column in columns], allow_complex)
        raise NnalgError(
            f"{place(misfits['.'])} has a decimal comma, but {place(misfits[','])} has a decimal "
            "point. Use one of them throughout."
        )
    if not any(misfits.values()):
        marks = ",." if separator in ";|" else ","
        if unclear := next((c for c in distinct if any(mark in c for mark in marks)), None):
            raise NnalgError(
                f"{place(unclear)} may have a decimal mark or a thousands mark. "
                f"Write {unclear}0 for the first, or leave the mark out for the second."
            )
    plain = TO_PLAIN["," if misfits["."] else "."]
    decimals = "\n".join(cells).translate(plain).split("\n")
    values = np.fromiter(map(float, decimals), float, len(decimals))
    if not np.isfinite(values).all():
        raise NnalgError(f"{place(cells[np.isinf(values).argmax()])} is too large for a float64.")
    values = values.view(complex) if is_complex else values
    return Table(values.reshape(-1, width), [row.line for row in rows], columns, decimals)
