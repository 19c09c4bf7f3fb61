"""Finding what separates the cells of a table, and splitting its text into rows."""

import csv
import io
import re
from collections.abc import Sequence

import numpy as np

from nnalg.formats.csv.entries import is_number, is_real
from nnalg.formats.csv.headers import LEADING_ROWS, Record, matches
from nnalg.support import limits
from nnalg.support.errors import NnalgError, brief

_SPACED = re.compile(r"\d[.ij)]{0,2} +\(?[-+\u2212]?\.?\d")
_NUMERIC_LINE = re.compile(r"""[-+\u2212(",. ]*\d[-+\u2212\d\s()",.'\u2019eEijI]*""")


def find_separator(text: str, names: Sequence[str], columns: int | None) -> str:
    """`names` are those that the header may hold, and `columns` is how many are needed."""
    if names and (separator := _between_names(text, names)):
        return separator
    separator = _of_last_rows(text)
    return _comma_or_space(text, separator, columns) if separator in ", " else separator


def _between_names(text: str, names: Sequence[str]) -> str | None:
    """The separator of a header with all the names, which no column of text can disturb."""
    last = text.rstrip().rpartition("\n")[2]
    used = [separator for separator in ";\t," if separator in last]
    for line in text.split("\n", LEADING_ROWS)[:-1]:
        if _NUMERIC_LINE.fullmatch(line):
            break
        # A title has spaces too, so they count only in a line with a word for each column.
        is_spaced = not used and len(_without_remarks(line).split()) == len(last.split())
        for separator in " " if is_spaced else used:
            cells = [cell.strip(' \t"') for cell in line.split(separator)]
            if len(cells) > 1 and all(matches(cells, names)):
                return separator
    return None


def _of_last_rows(text: str) -> str:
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


def split_rows(text: str, separator: str) -> list[Record]:
    """The rows that are not blank, without their trailing empty cells."""
    limits.require(
        _count_separators(text, separator), limits.TABLE_CELLS, "cells", "Split the file."
    )
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for record in reader:
            cells = list(map(str.strip, record))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(Record(reader.line_num, cells))
    except csv.Error as error:
        raise NnalgError(f"row {reader.line_num} is not CSV ({error}). Check its quotes.") from None
    return rows


def _count_separators(text: str, separator: str) -> int:
    """A run of spaces is one."""
    if separator != " ":
        return text.count(separator)
    is_space = np.frombuffer(text.encode(), np.uint8) == ord(" ")
    return int(np.count_nonzero(is_space[1:] > is_space[:-1]))
