"""Reads a column of dates."""

from typing import Any

import pandas as pd

from lagwise.design.table import Table


def read_times(table: Table, name: str) -> "pd.Series[Any]":
    """The column as timestamps, periods or numbers."""
    values = table.column(name)
    if isinstance(values.dtype, pd.PeriodDtype) or values.dtype.kind in "iuf":
        return values
    times = pd.to_datetime(values, format="ISO8601", errors="coerce")
    table.require(name, (times.notna() | values.isna()).to_numpy(), values, "that is not a date")
    return times
