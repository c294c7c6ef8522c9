"""Lag terms: what `dl(...)` asks for, and the windows of exposure that each row sees."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lagwise import limits
from lagwise.arrays import Flags, Floats, Integers
from lagwise.design.calendar import Calendar
from lagwise.design.formula import display
from lagwise.design.rows import RowFilter
from lagwise.errors import DataError, whole_number


@dataclass(frozen=True)
class LagRequest:
    """The value of `dl(...)` in a formula."""

    exposure: Any
    max_lag: int | None
    min_lag: int
    prior: str
    shape: str
    by: Any
    name: str | None
    options: dict[str, Any]

    @staticmethod
    def of(
        x: Any,
        max_lag: int | None = None,
        min_lag: int = 0,
        prior: str = "adaptive",
        shape: str = "linear",
        by: Any = None,
        name: str | None = None,
        **options: Any,
    ) -> "LagRequest":
        min_lag = whole_number(min_lag, "min_lag", -limits.LAG, limits.LAG)
        if max_lag is not None:
            max_lag = whole_number(max_lag, "max_lag", min_lag, limits.LAG)
        return LagRequest(x, max_lag, min_lag, prior, shape, by, name, options)

    @property
    def is_history(self) -> bool:
        return isinstance(self.exposure, list | tuple)


@dataclass(frozen=True)
class LagTerm:
    """One curve or surface of the model."""

    name: str
    exposure: str  # the name that the subgroups of a `by=` term share
    min_lag: int
    max_lag: int
    prior: str
    shape: str
    options: Mapping[str, Any]
    subgroup: str | None = None

    @property
    def lags(self) -> Integers:
        return np.arange(self.min_lag, self.max_lag + 1)


@dataclass(frozen=True)
class Windows:
    """Row t sees series[starts[t] : starts[t] + width], longest lag first, in the user's units.

    Entries that no row sees are zero. Rows outside `active` belong to another subgroup.
    """

    series: Floats
    starts: Integers
    width: int
    active: Flags | None = None

    def histories(self, rows: slice = slice(None)) -> Floats:
        """The exposure at each lag, shortest first, with a row for each of `rows`."""
        return sliding_window_view(self.series, self.width)[self.starts[rows], ::-1]

    def seen(self) -> Floats:
        """The values that some row of the term sees, each once."""
        starts = self.starts if self.active is None else self.starts[self.active]
        return self.series[_covered(starts, self.width, len(self.series))]


def _covered(starts: Integers, width: int, size: int) -> Flags:
    opened = np.zeros(size + width, dtype=np.int32)
    opened[starts + width] = 1
    np.cumsum(opened, out=opened)
    return opened[width:] > opened[:-width]


@dataclass(frozen=True)
class Exposure:
    """A term's exposure for every row of the calendar, before rows are dropped."""

    name: str
    min_lag: int
    max_lag: int
    series: Floats
    starts: Integers  # -1 where the calendar lacks one of the lags
    is_history: bool

    @property
    def width(self) -> int:
        return self.max_lag - self.min_lag + 1

    def drop_incomplete(self, calendar: Calendar, rows: RowFilter) -> None:
        if not self.is_history:
            rows.drop(calendar.near_ends(self.min_lag, self.max_lag), "without enough history")
            rows.drop(self.starts < 0, "with a missing date among their lags")
        if (missing := np.isnan(self.series)).any():
            before = np.r_[0, np.cumsum(missing)]
            ends = np.minimum(self.starts + self.width, len(missing))
            rows.drop(before[ends] > before[self.starts], f"missing {self.name} at some lag")

    def windows(self, used: Integers) -> Windows:
        starts = self.starts[used]
        seen = _covered(starts, self.width, len(self.series))
        return Windows(np.where(seen, self.series, 0.0), starts, self.width)


def exposure_names(expression: str) -> list[str]:
    """The columns or expressions in the first argument of a call to `dl`."""
    call = ast.parse(expression, mode="eval").body
    assert isinstance(call, ast.Call)
    first = call.args[0] if call.args else next(k.value for k in call.keywords if k.arg == "x")
    parts = first.elts if isinstance(first, ast.List | ast.Tuple) else [first]
    return [display(ast.unparse(part)) for part in parts]


def read_exposure(
    request: LagRequest, names: list[str], calendar: Calendar, default_max_lag: int
) -> Exposure:
    def numbers(name: str, values: Any) -> Floats:
        series = calendar.table.numbers(name, values)
        calendar.table.require(name, ~np.isinf(series), series, "an exposure must be finite")
        return series

    min_lag, max_lag = request.min_lag, request.max_lag
    if not request.is_history:
        max_lag = max(default_max_lag, min_lag) if max_lag is None else max_lag
        series, starts = (
            numbers(names[0], request.exposure),
            calendar.window_starts(min_lag, max_lag),
        )
        return Exposure(request.name or names[0], min_lag, max_lag, series, starts, False)

    name = request.name or re.sub(r"[\d_. -]+$", "", names[0]) or names[0]
    last = len(request.exposure) - 1
    max_lag = last if max_lag is None else max_lag
    if not 0 <= min_lag <= max_lag <= min(last, limits.LAG):
        raise DataError(f"the history {name!r} has lags 0 to {last}, not {min_lag} to {max_lag}")
    labels = names if len(names) == last + 1 else [f"{name}[{lag}]" for lag in range(last + 1)]
    columns = [
        numbers(labels[lag], request.exposure[lag]) for lag in range(max_lag, min_lag - 1, -1)
    ]
    starts = np.arange(len(calendar.table)) * len(columns)
    return Exposure(name, min_lag, max_lag, np.column_stack(columns).ravel(), starts, True)
