"""Plain counts, checked and reduced to how often each value occurs."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from lagwise.base import limits
from lagwise.base.errors import DataError
from lagwise.tables.missing_codes import check_extremes, find_codes, refuse_codes
from lagwise.tables.table import Table

_LARGEST_COUNT = 2.0**53


def tally(counts: Any, extremes: str) -> xr.DataArray:
    """The frequency of each distinct count, along the dimension `count`."""
    check_extremes(extremes)
    series = _as_series(counts)
    name = "counts" if series.name is None else str(series.name)
    table = Table(series.to_frame())
    is_plain = isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf"
    numbers = series.to_numpy() if is_plain else table.numbers(name, series)
    values, frequencies = np.unique(numbers, return_counts=True)
    if extremes != "keep" and (codes := find_codes(values.astype(float))).size:
        refuse_codes(table, name, numbers, codes)
    if not _are_counts(values).all():
        table.require(name, ~np.isnan(numbers), numbers, "a count cannot be missing")
        table.require(name, numbers < _LARGEST_COUNT, numbers, "a count must be below 2^53")
        cause = "a count must be a whole number, zero or more"
        table.require(name, _are_counts(numbers), numbers, cause)
    return xr.DataArray(frequencies, {"count": values.astype(np.int64)}, name="frequency")


def _are_counts(values: Any) -> Any:
    return (values >= 0) & (values == np.floor(values)) & (values < _LARGEST_COUNT)


def _as_series(counts: Any) -> "pd.Series[Any]":
    if isinstance(counts, pd.DataFrame) and counts.shape[1] == 1:
        counts = counts.iloc[:, 0]
    if isinstance(counts, str | bytes | set | dict) or not hasattr(counts, "__len__"):
        raise DataError(f"counts must be a list, array or Series, not {type(counts).__name__}")
    if getattr(counts, "ndim", 1) != 1:
        raise DataError(f"counts must have one dimension, not {counts.ndim}")
    if not 0 < len(counts) <= limits.ROWS:
        raise DataError(f"there are {len(counts):,} counts; give from 1 to {limits.ROWS:,}")
    if isinstance(counts, pd.Series | np.ndarray):  # a masked array keeps its gaps this way
        return pd.Series(counts, copy=False)
    try:
        values = np.asarray(counts)
    except ValueError as error:
        raise DataError("counts must be a flat sequence of numbers") from error
    return _as_series(values)
