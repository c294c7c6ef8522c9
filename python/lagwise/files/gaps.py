"""Empty rows inside a table: missing steps, or only layout."""

from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Flags


def with_missing_steps(table: pd.DataFrame, empty_rows: "pd.Series[int]") -> pd.DataFrame:
    """Puts back the empty rows that may stand for a step, so that no lag reaches across one.

    `empty_rows` has the number of cells of each, by its line or row number.
    """
    # A line with no separator has no cells, unless a row is a single cell.
    lines = empty_rows.index[(empty_rows > 1) | (table.shape[1] == 1)]
    lines = lines[(table.index[0] < lines) & (lines < table.index[-1])]
    if lines.empty:
        return table
    gaps = table.index.searchsorted(lines) - 1  # gap i follows row i
    is_double_spaced = len(np.unique(gaps)) == len(table) - 1 > 1
    if is_double_spaced:
        return table
    for _, column in table.items():
        if column.dtype.kind == "M":
            is_open = ~_one_step_apart(column)[gaps]
            lines, gaps = lines[is_open], gaps[is_open]
    return table.reindex(table.index.union(lines).rename(table.index.name))


def _one_step_apart(dates: "pd.Series[Any]") -> Flags:
    """Which neighbours the dates show to be consecutive. Repeated dates show nothing."""
    seconds = dates.diff().dt.total_seconds().iloc[1:]
    if (seconds == 0).any() or seconds.isna().all():
        return np.zeros(len(seconds), bool)
    return np.asarray((seconds / seconds.median()).between(0.75, 1.25))  # months vary
