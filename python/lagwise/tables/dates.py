"""Reads a column of times, whatever its type."""

from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.errors import DataError
from lagwise.tables.date_numbers import decode_dates
from lagwise.tables.date_parts import from_parts, role_of
from lagwise.tables.date_text import UnreadableDates, parse_dates, read_each_once
from lagwise.tables.steps import Step
from lagwise.tables.table import Table


def read_times(table: Table, name: str, step: Step | None = None) -> "pd.Series[Any]":
    """The column, or columns, as timestamps, periods or numbers. Missing values stay missing.
    `step` settles what they leave open."""
    if len(names := table.parts(name)) > 1:
        return from_parts(table, names, _whole_dates(table, names), step)
    weeks = step.week_system if step else None
    values = table.column(name)
    is_dates = values.dtype.kind == "M" and not isinstance(values.dtype, pd.ArrowDtype)
    if is_dates or isinstance(values.dtype, pd.PeriodDtype):
        return values
    if values.isna().all():
        return pd.Series(np.full(len(values), np.nan))
    try:
        if values.dtype == np.int64 and (np.diff(values) > 0).all():
            return _read_distinct(values, name, weeks)  # hashing them would take longer
        times: pd.Series[Any] = read_each_once(
            values, lambda each: _read_distinct(each, name, weeks)
        )
    except UnreadableDates as error:
        table.refuse(name, values.index.isin(error.labels), values, str(error))
    return times


def _whole_dates(table: Table, names: list[str]) -> "pd.Series[Any] | None":
    """The first column, if it has dates and no other column has the year."""
    if "year" in map(role_of, names):
        return None
    times = read_times(table, names[0])
    times = times.dt.start_time if isinstance(times.dtype, pd.PeriodDtype) else times
    return times if times.dtype.kind == "M" else None


def _read_distinct(values: "pd.Series[Any]", name: str, weeks: str | None) -> "pd.Series[Any]":
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(values.dtype.categories.dtype)
    if isinstance(values.dtype, pd.ArrowDtype):
        values = pd.Series(pd.Index(values).to_numpy(dtype=object))
    values = values.infer_objects()
    kind = values.dtype.kind
    if kind in "bc":
        raise DataError(f"{name!r} must hold dates or numbers, not {values.dtype}")
    if kind == "M" or isinstance(values.dtype, pd.PeriodDtype):
        return values
    if kind == "m":
        return values + pd.Timestamp(0).as_unit("s")
    if kind in "iuf":
        return decode_dates(
            pd.Series(values.to_numpy(np.int64 if kind == "i" else np.float64)), weeks
        )
    text = values.astype(str).str.strip()
    text = text[text != ""]
    if text.str.fullmatch(r"[+-]?\d+\.?\d*").mean() <= 0.5:
        return parse_dates(text, weeks=weeks or "").reindex(values.index)
    numbers = pd.to_numeric(text, errors="coerce")
    UnreadableDates.unless(numbers.notna(), "that is neither a number nor a date")
    return decode_dates(numbers, weeks).reindex(values.index)
