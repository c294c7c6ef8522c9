"""A file's cells as text, before anything is known of their meaning."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lagwise.base import limits
from lagwise.base.arrays import Integers
from lagwise.base.errors import DataError

_MOST_COLUMNS = 16_384  # as in a spreadsheet
_MOST_CELLS = 2_000_000_000
_BATCH_ROWS = 200  # few enough to be freed before the garbage collector looks at them


@dataclass(frozen=True)
class Grid:
    """`cells` is indexed by the file's own line or row numbers. Short rows are padded with "", and
    `lengths` has each row's length before that. Rows with nothing in them are set apart."""

    cells: pd.DataFrame
    lengths: Integers
    empty_rows: "pd.Series[int]"  # their lengths, by their numbers
    merged: Mapping[int, Sequence[int]] = field(default_factory=dict)  # repeating rows, by column

    @staticmethod
    def of(numbered_rows: Iterable[tuple[int, list[str]]], index_name: str) -> "Grid":
        empty: dict[int, int] = {}

        def filled_rows() -> Iterator[tuple[int, list[str]]]:
            for number, row in numbered_rows:
                if any(map(str.strip, row)):
                    yield number, row
                else:
                    empty[number] = len(row)

        source = filled_rows()
        numbers: list[int] = []
        batches, width = [], 0
        while batch := list(islice(source, _BATCH_ROWS)):
            batch_numbers, rows = zip(*batch, strict=True)
            numbers += batch_numbers
            check_size(len(numbers), width := max(width, *map(len, rows)))
            batches.append(pa.array(rows, pa.large_list(pa.large_string())))
        if not batches:
            raise DataError("it is empty")
        whole = pa.concat_arrays(batches)
        batches.clear()
        offsets = whole.offsets.to_numpy()
        lengths = np.diff(offsets)
        columns = (
            whole.values.take(pa.array(offsets[:-1] + place, mask=lengths <= place)).fill_null("")
            for place in range(width)
        )
        grid = Grid.of_columns(columns, pd.Index(numbers, name=index_name), lengths)
        return replace(grid, empty_rows=pd.Series(empty, dtype=np.int64))

    @staticmethod
    def of_columns(columns: Iterable[Any], index: "pd.Index[int]", lengths: Integers) -> "Grid":
        """From Arrow arrays."""
        trimmed = {str(place): pc.utf8_trim_whitespace(each) for place, each in enumerate(columns)}
        cells = pa.table(trimmed).to_pandas().set_axis(index)
        filled = (cells != "").any(axis=1).to_numpy()
        return Grid(cells[filled], lengths[filled], pd.Series(lengths[~filled], index[~filled]))


def check_size(rows: int, columns: int) -> None:
    if rows > limits.ROWS or columns > _MOST_COLUMNS or rows * columns > _MOST_CELLS:
        raise DataError(
            f"the table passes the limit of {limits.ROWS:,} rows, {_MOST_COLUMNS:,} columns or "
            f"{_MOST_CELLS:,} cells"
        )
