"""Telling a table's header from its title, its units and its data, and finding names in it."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from nnalg.formats.csv.entries import (
    are_names,
    are_units,
    bare_name,
    is_number,
    is_value,
    starts_with_error,
)
from nnalg.support.errors import NnalgError, brief

#: A header is looked for by its names among this many rows.
LEADING_ROWS = 1000
#: The ways to compare a cell with a name, the strictest first.
_SPELLINGS: list[Callable[[str], str]] = [
    str,
    str.casefold,
    bare_name,
    lambda cell: bare_name(cell).casefold(),
]


class Record(NamedTuple):
    """A row of text, with its line in the file, counted from 1."""

    line: int
    cells: list[str]


def matches(cells: list[str], names: Sequence[str]) -> list[list[int]]:
    """For each name, the columns that spell it most exactly, but for those of a closer name."""
    found: list[list[int]] = [[] for _ in names]
    for spelling in _SPELLINGS:
        taken = {column for columns in found for column in columns}
        free: dict[str, list[int]] = {}
        for column, cell in enumerate(cells):
            if column not in taken:
                free.setdefault(spelling(cell), []).append(column)
        found = [old or free.get(spelling(n), []) for old, n in zip(found, names, strict=True)]
    return found


def header_and_body(rows: list[Record], names: Sequence[str]) -> tuple[Record | None, list[Record]]:
    """A damaged first row stays in the body, so that it is reported and not skipped."""
    header, body = (_by_names(rows, names) if names else None) or _by_layout(rows)
    if not body:
        raise _no_numbers()
    return header, body


def header_in_remarks(lines: list[str], width: int, names: Sequence[str]) -> Record | None:
    """A header among the lines that passed for comments or a title.

    NumPy writes it as a comment, and with whatever separator its user typed.
    """
    for line, text in reversed(list(enumerate(lines, start=1))):
        words = text.strip(" \t#,;")
        cells = re.split("[,;\t]", words) if re.search("[,;\t]", words) else words.split()
        cells = [cell.strip(' "') for cell in cells]
        is_comment = text.lstrip().startswith("#")
        if re.match(r"\s*#\s*[,;]", text):  # The column of row numbers is named #.
            cells.insert(0, "#")
        found = matches(cells, names)
        if len(cells) == width and (any if is_comment else all)(found):
            return Record(line, cells)
        if len(cells) == 1 < len(names) and any(found) and not is_comment:
            return Record(line, cells)
    return None


def _by_names(rows: list[Record], names: Sequence[str]) -> tuple[Record, list[Record]] | None:
    """The last row above the data that has all the names. Other columns may hold anything."""
    start = 0
    columns: list[int] = []
    for index, row in enumerate(rows[:LEADING_ROWS]):
        if _is_numeric(row) or any(map(is_value, _cells(row, columns))):
            break
        is_title = len(row.cells) == 1 < len(rows[-1].cells)
        if not is_title and all(found := matches(row.cells, names)):
            start, columns = index + 1, [first for first, *_ in found]
    if not start:
        return None
    header, body = rows[start - 1], rows[start:]
    has_units = body and (are_units(body[0].cells) or are_units(_cells(body[0], columns)))
    return header, body[1:] if has_units and not _has_value(body[0]) else body


def _by_layout(rows: list[Record]) -> tuple[Record | None, list[Record]]:
    start = next((i for i, row in enumerate(rows) if _is_numeric(row)), len(rows) - 1)
    if not rows or not _has_value(rows[start]):
        raise _no_numbers()
    width = len(rows[start].cells)
    while start and _has_value(above := rows[start - 1]):
        if width > 1 and len(above.cells) == 1 and not starts_with_error(above.cells[0]):
            break
        start -= 1
    body = rows[start:]
    # In a file with a blank row after every row, a blank row sets no title apart.
    spacing = min((b.line - a.line for a, b in pairwise(rows[max(start - 1, 0) :][:4])), default=1)
    header = _header(rows[:start], width, spacing)
    if header is None and len(body) > 1 and _numbers_the_columns(body):
        return body[0], body[1:]
    return header, body


def _header(above: list[Record], width: int, spacing: int) -> Record | None:
    """The last row above the numbers, unless it is a title or holds the units of earlier names."""
    if not above:
        return None
    *before, last = above
    is_header = len(last.cells) > 1 or width == 1
    earlier = next((row for row in reversed(before) if width in (1, len(row.cells))), None)
    if earlier is None:
        return last if is_header else None
    if width > 1 and _has_value(earlier) and (not is_header or are_names(last.cells)):
        return last if is_header else None  # Above it are facts, such as Samples,3.
    if are_units(last.cells):
        if width == 1:
            return _header(before, width, spacing)
        return max(earlier, last, key=lambda row: sum(map(bool, row.cells)))
    is_below_title = earlier.line + spacing < last.line
    is_below_title |= all(re.fullmatch(r"[t-z]\d?", cell) for cell in last.cells)
    if is_below_title and len(last.cells) >= width and are_names(last.cells):
        return last
    raise NnalgError(
        f"row {last.line} holds {brief(', '.join(last.cells), 40)}, where numbers or units should "
        f"follow the names in row {earlier.line}. Correct or delete it; write units in brackets, "
        "as in [kg], and leave a blank row below a title."
    )


def _numbers_the_columns(rows: list[Record]) -> bool:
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


def _cells(row: Record, columns: list[int]) -> list[str]:
    return [row.cells[column] for column in columns if column < len(row.cells)]


def _is_numeric(row: Record) -> bool:
    return all(map(is_number, filter(None, row.cells)))


def _has_value(row: Record) -> bool:
    return any(map(is_value, row.cells))


def _no_numbers() -> NnalgError:
    return NnalgError(
        "there is no row of numbers, or it is not UTF-8 text. Put one point on each row, and save "
        'it as "CSV UTF-8".'
    )
