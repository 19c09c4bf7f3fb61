"""The samples of a function in a table: columns for the inputs, and one for the value."""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from nnalg.catalog.interpolation import Samples
from nnalg.formats.csv.tables import Column, Sheet
from nnalg.support.errors import NnalgError
from nnalg.support.files import PathLike, prefixed


def read_samples(
    path: PathLike, inputs: Sequence[str] = (), value: str | None = None
) -> tuple[Samples, list[Column]]:
    """The samples, and the columns that they came from, with the value's last.

    A column is chosen by its name or its number. By default the value is the last column that is
    left, and the inputs are all the others. A repeated row counts once.
    """
    choices = [*inputs, *([] if value is None else [value])]
    sheet = Sheet(path, [choice for choice in choices if not choice.isdecimal()])
    with prefixed(str(path)):
        columns = list(map(sheet.column, choices))
        if len(set(columns)) < len(columns):
            raise NnalgError("a column is chosen twice. Give each to one input, or to the value.")
        if not inputs:
            columns = [column for column in sheet.data_columns() if column not in columns] + columns
        elif value is None:
            columns += [column for column in range(sheet.width) if column not in columns][-1:]
        if len(columns) < 2 or len(columns) == len(inputs):
            raise NnalgError(
                f"it has {'no column left for the value' if inputs else 'one column'}. "
                "Give a column for each input, and then one for the value."
            )
        table = sheet.table(columns)
        # Decimals are as exact as fractions here, and far quicker to hash and sort.
        rows = np.fromiter(map(Decimal, table.decimals), object).reshape(-1, len(columns)).tolist()
        first_at: dict[tuple[Decimal, ...], int] = {}
        for index, (*point, height) in enumerate(rows):
            first = first_at.setdefault(tuple(point), index)
            if rows[first][-1] != height:
                raise NnalgError(
                    f"rows {table.lines[first]} and {table.lines[index]} give two values at one "
                    "point, so no function passes through both. Keep one of them, or their mean."
                )
    order = sorted(first_at.values(), key=rows.__getitem__)
    numbers, lines = table.exact()[order], [table.lines[index] for index in order]
    return Samples(numbers[:, :-1], numbers[:, -1], lines), table.columns
