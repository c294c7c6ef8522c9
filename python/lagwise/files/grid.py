"""A file's cells as text, before anything is known of their meaning."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from lagwise.base import limits
from lagwise.base.arrays import Integers
from lagwise.base.errors import DataError

_MOST_COLUMNS = 16_384  # as in a spreadsheet
_MOST_CELLS = 2_000_000_000
TEXT = pd.StringDtype("pyarrow")  # pandas 2 would otherwise hold slow Python objects


class Grid(NamedTuple):
    """`cells` is indexed by the file's own line or row numbers. Short rows are padded with "", and
    `lengths` has each row's length before that. Rows with nothing in them are set apart."""

    cells: pd.DataFrame
    lengths: Integers
    empty_rows: "pd.Series[int]"  # their lengths, by their numbers
    merged: Mapping[int, Sequence[int]] = {}  # repeating rows, by column
    has_semicolons: bool = False  # between its cells, as is usual beside decimal commas

    @staticmethod
    def of(columns: Iterable[Any], index: "pd.Index[int]", lengths: Integers) -> "Grid":
        """From Arrow arrays or lists of text."""
        trimmed = (pc.utf8_trim_whitespace(column).fill_null("") for column in columns)
        cells = pd.DataFrame(
            dict(enumerate(map(pd.arrays.ArrowStringArray, trimmed))), index, copy=False
        )
        filled = np.asarray((cells != "").to_numpy(bool).any(axis=1))
        return Grid(cells[filled], lengths[filled], pd.Series(lengths[~filled], index[~filled]))


def check_size(rows: int, columns: int) -> None:
    if rows > limits.ROWS or columns > _MOST_COLUMNS or rows * columns > _MOST_CELLS:
        raise DataError(
            f"the table passes the limit of {limits.ROWS:,} rows, {_MOST_COLUMNS:,} columns or "
            f"{_MOST_CELLS:,} cells"
        )
