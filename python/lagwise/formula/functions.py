"""The functions that a formula can call: formulaic's, and ours that follow the calendar."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from formulaic import FactorValues
from formulaic.transforms import TRANSFORMS
from formulaic.utils.cast import as_columns
from formulaic.utils.stateful_transforms import stateful_transform

from lagwise.base import limits
from lagwise.base.arrays import Flags, Floats
from lagwise.base.errors import whole_number
from lagwise.formula.splines import Spline, as_days, choose_knots, is_dates, untied_bs
from lagwise.tables.calendar import Calendar
from lagwise.tables.dates import read_times
from lagwise.tables.levels import Categories, Level, known_levels
from lagwise.tables.magnitudes import as_covariate
from lagwise.tables.table import Table


def _skipping_missing(transform: Callable[..., Any]) -> Any:
    """One missing value would otherwise make a mean, and so the whole column, missing."""

    def apply(values: Any, *args: Any, _state: Any = None, **options: Any) -> Any:
        is_date = isinstance(values, pd.Series) and is_dates(values)
        numbers = as_days(values) if is_date else np.asarray(values, dtype=np.float64)
        present = ~np.isnan(numbers)
        seen = numbers[present] if _state else as_covariate("its column", numbers[present])
        result = transform(seen, *args, _state=_state, **options)

        def spread(column: Any) -> Floats:
            whole = np.full(len(numbers), np.nan)
            whole[present] = column
            return whole

        if not isinstance(columns := as_columns(result), dict):
            return spread(columns)
        spread_columns = {key: spread(column) for key, column in columns.items()}
        metadata = getattr(result, "__formulaic_metadata__", None)
        return FactorValues(spread_columns, metadata=metadata) if metadata else spread_columns

    return stateful_transform(apply)


def _within_limit(basis: Callable[..., Any]) -> Callable[..., Any]:
    def apply(values: Any, *args: Any, **options: Any) -> Any:
        for size in (*args[:1], options.get("df"), options.get("degree")):
            if size is not None and size > limits.COVARIATES:
                raise ValueError(f"{size:,} columns pass the limit of {limits.COVARIATES:,}")
        return basis(values, *args, **options)

    return apply


_PLAIN: dict[str, Any] = {
    **{name: value for name, value in TRANSFORMS.items() if name not in ("Q", "hashed")},
    **{name: _skipping_missing(TRANSFORMS[name]) for name in ("center", "scale", "standardize")},
    **{
        name: _skipping_missing(_within_limit(TRANSFORMS[name]))
        for name in ("cc", "cr", "cs", "poly")
    },
    "bs": _skipping_missing(_within_limit(untied_bs)),
    "abs": np.abs,
    "sqrt": np.sqrt,
    "log1p": np.log1p,
    "exp10": lambda values: 10.0**values,  # formulaic's is values ** 10
    "offset": lambda values: values,
}
FUNCTION_NAMES = frozenset([*_PLAIN, "lag", "rolling", "ns"])
BUILTINS: dict[str, Any] = {
    function.__name__: function
    for function in (bool, float, int, len, list, max, min, range, round, str, sum)
}


class Functions:
    """`by_name` has all that a formula can call, for the rows of one calendar."""

    def __init__(self, calendar: Calendar) -> None:
        self._calendar, self._table = calendar, calendar.table
        self.blank: Flags = np.zeros(len(self._table), bool)  # rows that have only a time
        own = {"lag": self._lag, "rolling": self._rolling, "C": self._categories}
        self.by_name: dict[str, Any] = {**_PLAIN, **own, "ns": self._ns}

    def _column(self, values: Any) -> "pd.Series[Any]":
        if np.shape(values) != (len(self._table),):
            raise ValueError("the first argument must have one value for each row")
        return pd.Series(values, copy=False)

    def _lag(self, values: Any, k: int = 1) -> "pd.Series[Any]":
        rows = self._calendar.rows_at(whole_number(k, "the lag", -limits.LAG, limits.LAG))
        series = self._column(values)
        series = series.astype("boolean") if series.dtype == bool else series
        return pd.Series(series.array.take(rows, allow_fill=True))

    def _rolling(self, values: Any, first: int, last: int) -> "pd.Series[float]":
        first = whole_number(first, "the first lag", -limits.LAG, limits.LAG)
        last = whole_number(last, "the last lag", first, limits.LAG)
        series, width = self._table.numbers("its column", values), last - first + 1
        starts, means = self._calendar.window_starts(first, last), np.full(len(series), np.nan)
        sums = np.convolve(series, np.ones(width), "valid")
        means[starts >= 0] = sums[starts[starts >= 0]] / width
        return pd.Series(means)

    def _categories(
        self, values: Any, contrasts: Any = None, *, levels: Sequence[Level] | None = None
    ) -> Categories:
        series = self._column(values)
        if levels is not None:
            cause = "that is not among levels="
            series = pd.Series(known_levels(self._table, "its column", series, levels, cause))
        return Categories(series, contrasts)

    def as_axis(self, name: str, values: Any, are_times: bool = False) -> tuple[Floats, bool]:
        """Numbers, or dates as days; and whether they were dates."""
        is_read, values = values is self._calendar.times, self._column(values)
        if not is_read and (are_times or values.dtype.kind == "O"):
            values = read_times(Table(values.to_frame(name).set_axis(self._table.index)), name)
        is_date = is_dates(values)
        return as_days(values) if is_date else self._table.numbers(name, values), is_date

    def _ns(
        self,
        values: Any,
        df: int | None = None,
        per_year: float | None = None,
        knots: Sequence[float] | None = None,
        *,
        _state: dict[str, Any],
    ) -> Spline:
        is_time = values is self._calendar.times
        numbers, is_date = self.as_axis("its column", values, per_year is not None)
        if per_year is not None and not is_date:
            raise ValueError("per_year= needs a column of dates; use df= for numbers")
        if "knots" not in _state:
            is_time = is_time or is_date
            present = numbers[~self.blank] if is_time else numbers
            _state["knots"] = choose_knots(
                present, is_time=is_time, df=df, per_year=per_year, knots=knots
            )
        return Spline(numbers, np.asarray(_state["knots"]))

    _ns.__is_stateful_transform__ = True  # type: ignore[attr-defined]  # as formulaic marks its own
