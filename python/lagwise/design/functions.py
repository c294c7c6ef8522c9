"""The functions that a formula can call: formulaic's, and ours that follow the calendar."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.utils.stateful_transforms import stateful_transform

from lagwise import limits
from lagwise.arrays import Floats
from lagwise.design.calendar import Calendar
from lagwise.design.dates import read_times
from lagwise.design.lag_terms import LagRequest
from lagwise.design.splines import Spline, as_days, choose_knots
from lagwise.design.table import Table
from lagwise.errors import whole_number


def _skipping_missing(transform: Callable[..., Any]) -> Any:
    """One missing value would otherwise make a mean, and so the whole column, missing."""

    def apply(values: Any, *args: Any, _state: Any = None, **options: Any) -> Floats:
        result = np.array(values, dtype=np.float64)
        present = ~np.isnan(result)
        result[present] = transform(result[present], *args, _state=_state, **options)
        return result

    return stateful_transform(apply)


_PLAIN: dict[str, Any] = {
    **TRANSFORMS,
    **{name: _skipping_missing(TRANSFORMS[name]) for name in ("center", "scale", "standardize")},
    "abs": np.abs,
    "sqrt": np.sqrt,
    "log1p": np.log1p,
    "offset": lambda values: values,
    "dl": LagRequest.of,
}
FUNCTION_NAMES = frozenset([*_PLAIN, "lag", "rolling", "ns"])


def formula_functions(calendar: Calendar) -> dict[str, Any]:
    table = calendar.table

    def lag(values: Any, k: int = 1) -> "pd.Series[Any]":
        rows = calendar.rows_at(whole_number(k, "the lag", -limits.LAG, limits.LAG))
        return pd.Series(values).reindex(rows).reset_index(drop=True)

    def rolling(values: Any, first: int, last: int) -> "pd.Series[float]":
        first = whole_number(first, "the first lag", -limits.LAG, limits.LAG)
        last = whole_number(last, "the last lag", first, limits.LAG)
        series, width = table.numbers("its column", values), last - first + 1
        starts, means = calendar.window_starts(first, last), np.full(len(table), np.nan)
        means[starts >= 0] = (
            np.convolve(series, np.ones(width), "valid")[starts[starts >= 0]] / width
        )
        return pd.Series(means)

    def ns(
        values: Any,
        df: int | None = None,
        per_year: float | None = None,
        knots: Sequence[float] | None = None,
        _state: Any = None,
    ) -> Spline:
        is_time = values is calendar.times
        values = pd.Series(values)
        if per_year is not None and not is_time:
            values = read_times(Table(values.to_frame("date").set_axis(table.index)), "date")
        is_date = values.dtype.kind == "M" or isinstance(values.dtype, pd.PeriodDtype)
        if per_year is not None and not is_date:
            raise ValueError("per_year= needs a column of dates; use df= for numbers")
        numbers = as_days(values) if is_date else table.numbers("its column", values)
        if "knots" not in _state:
            _state["knots"] = choose_knots(
                numbers, is_time=is_time or is_date, df=df, per_year=per_year, knots=knots
            )
        return Spline(numbers, np.asarray(_state["knots"]))

    return {**_PLAIN, "lag": lag, "rolling": rolling, "ns": stateful_transform(ns)}
