"""Tables of numbers in CSV, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from nnalg.formats.csv.entries import (
    REAL,
    TO_PLAIN,
    are_names,
    are_units,
    complex_parts,
    is_number,
    is_real,
    is_value,
    starts_with_error,
)
from nnalg.scalars import exact
from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief, plural
from nnalg.support.files import PathLike, prefixed, read_file

_COMMENT = re.compile(r"^[ \t]*(#.*)", re.MULTILINE)
_SPACED = re.compile(r"\d[.ij)]{0,2} +\(?[-+\u2212]?\.?\d")
_NUMERIC_LINE = re.compile(r"""[-+\u2212(",. ]*\d[-+\u2212\d\s()",.'\u2019eEijI]*""")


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
    #: Each number as a plain decimal, row by row. In a complex table each number takes two.
    decimals: list[str]

    def exact(self) -> np.ndarray:
        """The numbers as they are written, 0.1 as 1/10, in an object array."""
        numbers: Iterator[Any] = (fmpq(*Decimal(d).as_integer_ratio()) for d in self.decimals)
        if np.iscomplexobj(self.values):
            numbers = map(exact.gaussian, numbers, numbers)
        return np.fromiter(numbers, object, self.values.size).reshape(self.values.shape)


def read_table(path: PathLike, columns: int | None = None, allow_complex: bool = False) -> Table:
    """The numbers below any title and header. `columns` is how many the caller needs."""
    # Only names and titles can hold letters, so a byte that is not UTF-8 costs nothing.
    text = read_file(path, limits.TABLE_BYTES).decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise NnalgError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".')
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    limits.require(text.count("\n"), limits.TABLE_ROWS, f"rows in {path}", "Split the file.")
    text = _COMMENT.sub(lambda line: line[0] if starts_with_error(line[1]) else "", text)
    with prefixed(str(path)):
        if declared := re.match(r'"?sep=([,;\t|])"?(?=\n)', text):
            separator, text = declared[1], text[declared.end() :]
        elif (separator := _separator(text)) in ", ":
            separator = _comma_or_space(text, separator, columns)
        header, rows = _header_and_body(_split(text, separator))
        rows = _rectangle(header, rows, columns)
        if len(rows[0].cells) == 1:
            _refuse_quoted_gap(text, header)
        return _numbers(rows, separator, allow_complex)


def _separator(text: str) -> str:
    """The separator of the last rows, which no title can disturb."""
    lines = [line for line in text.rstrip(" \t\n,;").rsplit("\n", 50)[-50:] if line.strip()]
    lines = [re.sub(r'"[^"]*"', "0", line[:10_000]).strip() for line in lines]
    numeric = [line for line in lines if re.match(r"\W*\d", line)] or lines
    for separator, pattern in ((";", ";"), ("\t", r"[^,\s] *\t"), (" ", _SPACED), (",", ",")):
        count = sum(bool(re.search(pattern, line)) for line in numeric)
        if count and (separator == "," or 2 * count >= len(numeric)):
            return separator
    return ";" if ";" in text[-100:] else ","


def _comma_or_space(text: str, separator: str, columns: int | None) -> str:
    """Both also stand inside numbers, so the row above the numbers decides. ";" is one column."""
    lines = list(map(str.strip, text.split("\n")))
    first = next((i for i, line in enumerate(lines) if _NUMERIC_LINE.fullmatch(line)), None)
    if first is None:
        return separator
    above = next(filter(None, reversed(lines[:first])), "")
    names = _without_remarks(above)
    if "," in names and "," in lines[first]:
        return ","
    if separator in names:
        return separator
    body = list(filter(None, lines[first:]))
    if all(map(is_number, body)) and (split := next((s for s in body if separator in s), None)):
        is_uneven = any(separator not in line or re.search(r"[, ]0\d", line) for line in body)
        if columns == 1 and (above or is_uneven):
            return ";"
        if above:
            raise NnalgError(
                f"row {lines.index(above) + 1} names one column, so {brief(split, 40)} in row "
                f"{lines.index(split) + 1} may be one number. If there are more columns, name each."
            )
    has_both = separator == " " and "," in body[0]
    if has_both and all(is_real(cell.strip()) for line in body for cell in line.split(",")):
        raise NnalgError(
            f"the cells of row {first + 1} may be separated by commas or by spaces. "
            "Add a header row with the same separator, or separate cells by ;."
        )
    return separator


def _without_remarks(names: str) -> str:
    """Without the commas and spaces that belong to one name, as in Mass (kg)."""
    return re.sub(r'"[^"]*"|(?<=\w) ?[(\[][^][()]*[)\]]', "x", names[:10_000])


def _split(text: str, separator: str) -> list[_Row]:
    """The rows that are not blank, without their trailing empty cells."""
    limits.require(_gaps(text, separator), limits.TABLE_CELLS, "cells", "Split the file.")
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


def _has_value(row: _Row) -> bool:
    return any(map(is_value, row.cells))


def _header_and_body(rows: list[_Row]) -> tuple[_Row | None, list[_Row]]:
    """A damaged first row stays in the body, so that it is reported and not skipped."""
    numeric = (i for i, row in enumerate(rows) if all(map(is_number, filter(None, row.cells))))
    start = next(numeric, len(rows) - 1)
    if not rows or not _has_value(rows[start]):
        raise NnalgError("there is no row of numbers. Put one point on each row.")
    width = len(rows[start].cells)
    while start and _has_value(above := rows[start - 1]):
        if width > 1 and len(above.cells) == 1 and not starts_with_error(above.cells[0]):
            break
        start -= 1
    header, body = _header(rows[:start], width), rows[start:]
    if header is None and len(body) > 1 and _numbers_the_columns(body):
        return body[0], body[1:]
    return header, body


def _header(above: list[_Row], width: int) -> _Row | None:
    """The last row above the numbers, unless it is a title or holds the units of earlier names."""
    if not above:
        return None
    last = above[-1]
    earlier = next((row for row in reversed(above[:-1]) if len(row.cells) == width), None)
    if earlier is None or _has_value(earlier):
        return last if len(last.cells) > 1 or width == 1 else None
    if are_units(last.cells):
        return max(earlier, last, key=lambda row: sum(map(bool, row.cells)))
    is_title = earlier.line + 1 < last.line or all(re.fullmatch(r"[t-z]\d?", c) for c in last.cells)
    is_title |= width == 1 and " " in _without_remarks(earlier.cells[0])
    if is_title and len(last.cells) >= width and are_names(last.cells):
        return last
    raise NnalgError(
        f"row {last.line} holds {brief(', '.join(last.cells), 40)}, where numbers or units should "
        f"follow the names in row {earlier.line}. Correct or delete it; write units in brackets, "
        "as in [kg], and leave a blank row below a title."
    )


def _numbers_the_columns(rows: list[_Row]) -> bool:
    """Whether the first row is the header 0, 1, ... that pandas gives to columns without names."""
    line, cells = rows[0]
    names = cells if cells[0] else cells[1:]
    if names != list(map(str, range(len(names)))):
        return False
    if not cells[0]:
        return rows[1].cells[0] == "0"
    if len(names) > 1 and all(re.search("[.,eE]", c) for row in rows[1:] for c in row.cells):
        raise NnalgError(
            f"row {line} may be a point, or the column numbers that pandas writes as a header. "
            "Write its 0 as 0e0 if it is a point, and else delete it."
        )
    return False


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
    if header and header.cells[margin] in ("", "Unnamed: 0"):
        _require_row_labels(header, [row.cells[margin] for row in rows], margin)
        margin += 1
    if columns not in (None, width - margin):
        _refuse_text(rows[0])
        may_be_one = header is None and columns == width - 1 == 1
        raise NnalgError(
            f"row {rows[0].line} has {plural(width - margin, 'number')}, but a point has "
            f"{columns}. Keep one column for each input."
            + " If the commas are decimal marks, add a header row."
            * may_be_one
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


def _refuse_text(row: _Row, allow_complex: bool = True) -> None:
    for column, cell in enumerate(row.cells, start=1):
        if cell and not (is_number if allow_complex else is_real)(cell):
            kind = "real" if is_number(cell) else "plain"
            raise NnalgError(
                f"row {row.line}, column {column} holds {brief(cell, 40)}. Expected a {kind} "
                "number such as -1.5 or 2e-3; correct it, or delete its row or column."
            )


def _numbers(rows: list[_Row], separator: str, allow_complex: bool) -> Table:
    cells = [cell for row in rows for cell in row.cells]
    width = len(rows[0].cells)
    is_complex = allow_complex and bool(re.search("[ijI]", "".join(cells)))
    if is_complex:
        cells = [part for cell in cells for part in complex_parts(cell)]

    def place(cell: str) -> str:
        row, column = divmod(cells.index(cell) // (2 if is_complex else 1), width)
        return f"{brief(cell, 40)} in row {rows[row].line}, column {column + 1}"

    distinct = dict.fromkeys(cells)
    misfits = {
        mark: next(
            (c for c in distinct if len(c) > limits.CELL_LENGTH or not pattern.fullmatch(c)), None
        )
        for mark, pattern in REAL.items()
    }
    if misfits["."] and misfits[","]:
        for row in rows:
            _refuse_text(row, allow_complex)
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
    return Table(values.reshape(-1, width), [row.line for row in rows], decimals)
