"""Tables of numbers in CSV, as people and spreadsheets save them."""

import csv
import io
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

import numpy as np
from flint import fmpq

from nnalg.core import limits
from nnalg.core.errors import NnalgError, brief
from nnalg.core.files import PathLike, prefixed, read_file

TABLE_BYTES = 100 * 2**20
TABLE_ROWS = 1_100_000
TABLE_CELLS = 10_000_000
CELL_LENGTH = 400


def _number_pattern(mark: str, groups: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}(?P<gap>[{groups}'\u2019 \xa0\u202f])\d{{3}}((?P=gap)\d{{3}})*)"
    fraction = rf"[{mark}]\d+" + (r"|\." if mark == "." else "")
    return re.compile(rf"[-+\u2212]?({whole}({fraction})?|[{mark}]\d+)([eE][-+]?\d{{1,3}})?")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_SIGN_AND_GAPS = {"\u2212": "-"} | dict.fromkeys("'\u2019 \xa0\u202f")
_TO_PLAIN = {
    ".": str.maketrans(_SIGN_AND_GAPS | {",": None}),
    ",": str.maketrans(_SIGN_AND_GAPS | {".": None, ",": "."}),
}
_SPREADSHEET_ERROR = r"#(N/A|NV\b|[A-Z/0]+[!?]|#+\s*($|[,;]))"
_COMMENT = re.compile(rf"^[ \t]*(?!{_SPREADSHEET_ERROR})#.*", re.MULTILINE)
#: A cell that was meant as a value. It is never taken for a column's name.
_VALUE_LIKE = re.compile(
    rf"{_SPREADSHEET_ERROR}.*|(?i:nan|n/?a|null|none|[-+]?inf(inity)?)"
    r"|\W*\d(?!/[a-zA-Z]).*|.*\s\W?\d+[.,]\d+"
)


class _Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """Numbers in rows of equal length."""

    #: The nearest floats, of shape (rows, columns).
    values: np.ndarray
    #: The line of the file that holds each row, counted from 1.
    lines: list[int]
    #: Each number as a plain decimal, row by row.
    decimals: list[str]

    def exact(self) -> np.ndarray:
        """The numbers as they are written, 0.1 as 1/10, in an object array."""
        numbers = (fmpq(*Decimal(text).as_integer_ratio()) for text in self.decimals)
        return np.fromiter(numbers, object, len(self.decimals)).reshape(self.values.shape)


def read_table(path: PathLike, columns: int | None = None) -> Table:
    """The numbers below any title and header. `columns` is how many the caller needs."""
    # Only names and titles can hold letters, so a byte that is not UTF-8 costs nothing.
    text = read_file(path, TABLE_BYTES).decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise NnalgError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".')
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    limits.require(text.count("\n"), TABLE_ROWS, f"rows in {path}", "Split the file.")
    text = _COMMENT.sub("", text) if "#" in text else text
    with prefixed(str(path)):
        separator = _separator(text)
        rows = _split(text, separator)
        if columns == 1 and separator == "," and _is_one_column(rows):
            separator, rows = ";", _split(text, ";")
        header, rows = _header_and_body(rows)
        rows = _rectangle(header, rows, columns)
        if len(rows[0].cells) == 1:
            _refuse_quoted_gap(text, header)
        return _numbers(rows, separator)


def _separator(text: str) -> str:
    """The separator of the last rows, which no title can disturb."""
    if declared := re.match(r'"?sep=([,;\t|])"?\n', text):
        return declared[1]
    lines = [line for line in text.rstrip(" \t\n,;").rsplit("\n", 50)[-50:] if line.strip()]
    lines = [re.sub(r'"[^"]*"', "0", line[:10_000]).strip() for line in lines]
    numeric = [line for line in lines if re.match(r"\W*\d", line)] or lines
    for separator, pattern in ((";", ";"), ("\t", r"[^,\s] *\t"), (",", ","), (" ", r"\d +\W?\d")):
        count = sum(bool(re.search(pattern, line)) for line in numeric)
        if count and (separator == "," or 2 * count >= len(numeric)):
            return separator
    return ";" if ";" in text[-100:] else ","


def _split(text: str, separator: str) -> list[_Row]:
    """The rows that are not blank, without their trailing empty cells."""
    limits.require(_gaps(text, separator), TABLE_CELLS, "cells", "Split the file.")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for record in reader:
            cells = list(map(str.strip, record))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(_Row(reader.line_num, cells))
    except csv.Error as error:
        raise NnalgError(f"row {reader.line_num} is not CSV ({error}). Check its quotes.") from None
    return rows


def _gaps(text: str, separator: str) -> int:
    """How many separators there are. A run of spaces is one."""
    if separator != " ":
        return text.count(separator)
    is_space = np.frombuffer(text.encode(), np.uint8) == ord(" ")
    return int(np.count_nonzero(is_space[1:] > is_space[:-1]))


def _is_one_column(rows: list[_Row]) -> bool:
    """Whether the commas are decimal marks: some row has none, and no header has one."""
    texts = [",".join(row.cells) for row in rows]
    first = next((i for i, text in enumerate(texts) if _NUMBER[","].fullmatch(text)), len(rows))
    if first and len(rows[first - 1].cells) > 1:
        return False
    body = rows[first:]
    is_uneven = any(len(row.cells) == 1 or re.match(r"0\d", row.cells[1]) for row in body)
    return (
        (bool(first) or is_uneven)
        and any(len(row.cells) > 1 for row in body)
        and all(map(_NUMBER[","].fullmatch, texts[first:]))
    )


def _is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _NUMBER.values())


def _header_and_body(rows: list[_Row]) -> tuple[_Row | None, list[_Row]]:
    """A damaged first row stays in the body, so that it is reported and not skipped."""

    def has_value(row: _Row) -> bool:
        return any(_VALUE_LIKE.fullmatch(cell[:CELL_LENGTH]) for cell in row.cells)

    numeric = (i for i, row in enumerate(rows) if all(map(_is_number, filter(None, row.cells))))
    start = next(numeric, len(rows) - 1)
    if not rows or not has_value(rows[start]):
        raise NnalgError("there is no row of numbers. Put one point on each row.")
    is_wide = len(rows[start].cells) > 1
    while start and has_value(above := rows[start - 1]):
        if is_wide and len(above.cells) == 1:
            break
        start -= 1
    has_header = start and (len(rows[start - 1].cells) > 1 or not is_wide)
    headers = [row for row in rows[max(start - 2, 0) : start] if not has_value(row)]
    # A row of units may stand below the names, and have gaps.
    if has_header and len(headers) == 2 and len(headers[0].cells) == len(rows[start].cells):
        return max(headers, key=lambda row: sum(map(bool, row.cells))), rows[start:]
    return rows[start - 1] if has_header else None, rows[start:]


def _rectangle(header: _Row | None, rows: list[_Row], columns: int | None) -> list[_Row]:
    """The rows without an empty margin or row labels on their left. No other cell may be empty."""
    margin = 0
    while all(not row.cells[margin] for row in [*filter(None, [header]), *rows]):
        margin += 1
    widest = max(rows, key=lambda row: len(row.cells))
    width = len(widest.cells)
    if header and len(header.cells) < width and len(header.cells) - margin > 1:
        raise NnalgError(
            f"row {widest.line} has {width} cells, but the header in row {header.line} has "
            f"{len(header.cells)}. Name each column; with decimal commas, separate cells by ;."
        )
    if header and len(header.cells) > width and header.line + 1 == rows[0].line and width > 1:
        width = len(header.cells)
    for row in rows:
        if len(row.cells) < width or not all(row.cells[margin:]):
            _refuse_text(row)
            column = [*row.cells, ""].index("", margin) + 1
            raise NnalgError(
                f"row {row.line}, column {column} is empty, but the table has {width} columns. "
                "Fill it in or delete the row."
            )
    if header and header.cells[margin] in ("", "Unnamed: 0") and columns != width - margin:
        _require_row_labels(header, [row.cells[margin] for row in rows], margin)
        margin += 1
    if columns not in (None, width - margin):
        advice = " If the commas are decimal marks, add a header row." * (columns == width - 1 == 1)
        raise NnalgError(
            f"row {rows[0].line} has {width - margin} numbers, but a point has {columns}. "
            f"Keep one column for each input.{advice}"
        )
    return [_Row(line, cells[margin:]) for line, cells in rows] if margin else rows


def _require_row_labels(header: _Row, labels: list[str], column: int) -> None:
    """pandas and R number the rows in a first column that has no name."""
    counts = ([str(number + first) for number in range(len(labels))] for first in (0, 1))
    if labels not in counts or len(header.cells) == column + 1:
        raise NnalgError(
            f"column {column + 1} has no name in row {header.line}, so it may hold row labels. "
            "Name it if it holds data, and else delete it."
        )


def _refuse_quoted_gap(text: str, header: _Row | None) -> None:
    """In a single column, pandas writes a missing value as "" to tell it from a blank row."""
    start = header.line if header else 0
    lines = text.split("\n")[start:] if '""' in text else []
    if '""' in lines:
        row = start + lines.index('""') + 1
        raise NnalgError(f"row {row}, column 1 is empty. Fill it in or delete the row.")


def _refuse_text(row: _Row) -> None:
    for column, cell in enumerate(row.cells, start=1):
        if cell and (len(cell) > CELL_LENGTH or not _is_number(cell)):
            raise NnalgError(
                f"row {row.line}, column {column} holds {brief(cell, 40)}. Expected a plain "
                "number such as -1.5 or 2e-3; correct it, or delete its row or column."
            )


def _numbers(rows: list[_Row], separator: str) -> Table:
    cells = [cell for row in rows for cell in row.cells]
    width = len(rows[0].cells)

    def place(cell: str) -> str:
        row, column = divmod(cells.index(cell), width)
        return f"{brief(cell, 40)} in row {rows[row].line}, column {column + 1}"

    distinct = dict.fromkeys(cells)
    misfits = {
        mark: next((c for c in distinct if len(c) > CELL_LENGTH or not pattern.fullmatch(c)), None)
        for mark, pattern in _NUMBER.items()
    }
    if misfits["."] and misfits[","]:
        for row in rows:
            _refuse_text(row)
        raise NnalgError(
            f"{place(misfits['.'])} has a decimal comma, but {place(misfits[','])} has a decimal "
            "point. Use one of them throughout."
        )
    if not any(misfits.values()):
        marks = "," if separator in ", " else ",."
        if unclear := next((c for c in distinct if any(mark in c for mark in marks)), None):
            raise NnalgError(
                f"{place(unclear)} may have a decimal mark or a thousands mark. "
                f"Write {unclear}0 for the first, or leave the mark out for the second."
            )
    plain = _TO_PLAIN["," if misfits["."] else "."]
    decimals = "\n".join(cells).translate(plain).split("\n")
    values = np.fromiter(map(float, decimals), float, len(decimals))
    if not np.isfinite(values).all():
        raise NnalgError(f"{place(cells[np.isinf(values).argmax()])} is too large for a float64.")
    return Table(values.reshape(-1, width), [row.line for row in rows], decimals)
