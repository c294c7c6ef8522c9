"""Turns a call to `dl` into curves to estimate, and the exposures that each row needs."""

import ast
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base import limits
from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.base.errors import DataError
from lagwise.formula.evaluation import Evaluator
from lagwise.formula.parsing import alias, argument, display
from lagwise.tables.calendar import Calendar
from lagwise.tables.filling import fill_gaps
from lagwise.tables.rows import RowFilter
from lagwise.terms.lags import LagRequest, LagTerm, Windows, covered


@dataclass(frozen=True)
class Source:
    """A call to `dl`, with its exposure as numbers: a series, or a history with lag 0 first."""

    name: str
    request: LagRequest
    values: Floats
    by: str | None  # the factor of the subgroups

    def subgroup_name(self, level: object) -> str:
        return f"{self.name}[{level}]"

    @property
    def is_history(self) -> bool:
        return self.values.ndim == 2

    @property
    def blank(self) -> Flags:
        missing = np.isnan(self.values)
        return np.asarray(missing.all(axis=1)) if self.is_history else missing


def read_source(
    expression: str, request: LagRequest, evaluator: Evaluator, taken: Collection[str]
) -> Source:
    """The term is named after its exposure. `taken` has the names of earlier terms."""
    table = evaluator.table

    def numbers(name: str, values: Any) -> Floats:
        if isinstance(values, str):
            name, values = values, evaluator.amounts(values, table.column(values))
        series = table.numbers(name, values)
        table.require(name, ~np.isinf(series), series, "an exposure must be finite")
        return series

    node, exposure = argument(expression, "x", 0), request.exposure
    name = exposure if isinstance(exposure, str) else display(ast.unparse(node))
    if isinstance(exposure, np.ndarray) and exposure.ndim == 2:
        exposure = list(exposure.T)
    if isinstance(exposure, list | tuple):
        if not 0 < len(exposure) <= limits.LAG + 1:
            raise DataError(f"a history needs 1 to {limits.LAG + 1:,} lags, not {len(exposure):,}")
        labels = [display(ast.unparse(part)) for part in getattr(node, "elts", [])]
        name = _history_name(node)
        if len(labels) != len(exposure):
            labels = [f"{name}[{lag}]" for lag in range(len(exposure))]
        values = np.column_stack([numbers(*pair) for pair in zip(labels, exposure, strict=True)])
    else:
        values = numbers(name, exposure)
    name = first = request.name or name
    for repeat in range(2, len(taken) + 2):
        name = f"{first}_{repeat}" if name in taken else name
    return Source(name, request, values, _subgroup_factor(expression, request))


def _history_name(node: ast.expr) -> str:
    """`dose` for `[dose_0, dose_1]`."""
    names = [part for part in ast.walk(node) if isinstance(part, ast.Name) and part.id != "np"]
    if isinstance(node, ast.Name) or not names:
        return display(node.id) if isinstance(node, ast.Name) else "history"
    first = display(min(names, key=lambda name: name.col_offset).id)
    return re.sub(r"[\d_. -]+$", "", first) or first


def _subgroup_factor(expression: str, request: LagRequest) -> str | None:
    if request.by is None:
        return None
    if isinstance(request.by, str):
        return f"C({alias(request.by)})"
    by = ast.unparse(argument(expression, "by", 5))
    return by if by.startswith("C(") else f"C({by})"


@dataclass(frozen=True)
class Exposure:
    """A term's exposure for every row of the calendar, before rows are dropped."""

    source: Source
    min_lag: int
    max_lag: int
    series: Floats
    starts: Integers  # -1 where the calendar lacks one of the lags
    positions: Integers | None = None  # as in Windows
    is_filled: Flags | None = None

    @staticmethod
    def of(source: Source, calendar: Calendar, default_max_lag: int, *, fill: bool) -> "Exposure":
        first, last = source.request.min_lag, source.request.max_lag
        if source.is_history:
            rows, longest = source.values.shape[0], source.values.shape[1] - 1
            last = longest if last is None else last
            if not 0 <= first <= last <= longest:
                raise DataError(
                    f"the history {source.name!r} has lags 0 to {longest}, not {first} to {last}"
                )
            series = source.values[:, first : last + 1][:, ::-1].ravel()
            return Exposure(source, first, last, series, np.arange(rows) * (last - first + 1))
        last = max(default_max_lag, first) if last is None else last
        positions = calendar.table.positions
        positions = np.arange(len(source.values)) if positions is None else positions
        if not fill:
            starts = calendar.window_starts(first, last)
            return Exposure(source, first, last, source.values, starts, positions)
        filled = fill_gaps(source.name, source.values, calendar)
        starts = calendar.window_starts(first, last, filled.keys)
        places = np.full(len(filled.keys), -1)
        places[np.searchsorted(filled.keys, calendar.keys)] = positions
        return Exposure(source, first, last, filled.series, starts, places, filled.is_filled)

    @property
    def width(self) -> int:
        return self.max_lag - self.min_lag + 1

    def drop_incomplete(self, calendar: Calendar, rows: RowFilter) -> None:
        if not self.source.is_history:
            rows.drop(calendar.near_ends(self.min_lag, self.max_lag), "without enough history")
            is_business = calendar.step.unit == "business day"
            hint = " (step='trading day' skips holidays)" if is_business else ""
            rows.drop(self.starts < 0, f"with a missing date among their lags{hint}")
        if (missing := np.isnan(self.series)).any():
            before = np.append(0, np.cumsum(missing))
            ends = np.minimum(self.starts + self.width, len(missing))
            cause = f"missing {self.source.name} at some lag"
            rows.drop(before[ends] > before[self.starts], cause)

    def filled_count(self, used: Integers) -> int:
        if self.is_filled is None:
            return 0
        return int(self.is_filled[covered(self.starts[used], self.width, len(self.series))].sum())

    def curves(
        self, used: Integers, subgroups: "pd.Categorical[Any] | None"
    ) -> Iterator[tuple[LagTerm, Windows]]:
        """One curve, or one for each subgroup."""
        name, request, starts = self.source.name, self.source.request, self.starts[used]
        seen = covered(starts, self.width, len(self.series))
        windows = Windows(
            np.where(seen, self.series, 0.0), starts, self.width, None, self.positions
        )
        term = LagTerm(
            name, name, self.min_lag, self.max_lag, request.prior, request.shape, request.options
        )
        if subgroups is None:
            yield term, windows
            return
        if (count := len(subgroups.categories)) > limits.SUBGROUPS:
            raise DataError(
                f"by= makes {count:,} curves of {name}, and the limit is {limits.SUBGROUPS}"
            )
        for code, level in enumerate(subgroups.categories):
            yield (
                replace(term, name=self.source.subgroup_name(level), subgroup=str(level)),
                replace(windows, active=subgroups.codes == code),
            )
