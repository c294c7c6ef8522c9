"""Numbers in a workbook's merged cells, which may be a label of each row or a total of them all."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lagwise.files.values import is_calendar_part
from lagwise.tables.table import MergedNumber


def mark_merged_numbers(table: pd.DataFrame, merged: Sequence[Sequence[int]]) -> pd.DataFrame:
    """`merged` has, for each column, the rows that repeat a cell above them."""
    table = table.copy(deep=False)
    for place, rows in enumerate(merged):
        column = table.iloc[:, place]
        if not rows or column.dtype.kind not in "if" or is_calendar_part(column.name):
            continue
        if (repeats := table.index.isin(rows) & column.notna().to_numpy()).any():
            cells = column.to_numpy(object)
            cells[repeats] = np.array([MergedNumber(cell) for cell in cells[repeats]], object)
            table.isetitem(place, cells)
    return table
