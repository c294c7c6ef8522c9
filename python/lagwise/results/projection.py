"""Rows under another series of exposures, whose events are the observed mean for their day of
the year."""

import ast
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.base.errors import DataError
from lagwise.formula.evaluation import Evaluator
from lagwise.formula.parsing import argument, display
from lagwise.results.counted_rows import CountedRows, placed, series_column, series_of
from lagwise.results.exposures import Exposures, read_exposure, seen_exposures
from lagwise.results.posterior import RegressionPosterior
from lagwise.tables.calendar import Calendar, build_calendar
from lagwise.tables.levels import Categories, as_levels, known_levels
from lagwise.tables.table import Table, as_frame
from lagwise.terms.lags import LagTerm

_LEAP_DAY = 59  # counting from 0
_NO_KEY = -(2**62)


@dataclass(frozen=True)
class Projection:
    rows: CountedRows  # with the further column `exposure`
    observed: CountedRows  # the fitted rows, counted in the same way
    out_of_season: int  # rows that were left out, since their day of the year was never observed

    def comparison(self) -> "Comparison":
        for is_same_day in (True, False):
            mine, theirs = (_cells(rows, is_same_day) for rows in (self.rows, self.observed))
            if mine.isin(theirs).all():
                break
        cells, has_window = theirs.unique(), self.observed["window"] >= 0
        places = cells.get_indexer(theirs)[has_window]
        entries = 1 / np.bincount(places)[places], (places, self.observed["window"][has_window])
        means = sparse.csr_array(entries, (len(cells), len(self.observed.windows.starts)))
        return Comparison(cells.get_indexer(mine), means, is_same_day)


@dataclass(frozen=True)
class Comparison:
    """A projected row is compared with its own day if the fit has all the days, and otherwise with
    the mean of the observed rows on its day of the year."""

    cells: Integers  # of each projected row
    means: sparse.csr_array  # (cells, observed windows)
    is_same_day: bool

    @property
    def is_possible(self) -> Flags:
        return np.asarray(self.means.sum(axis=1) > 0)[self.cells]


def project(
    observed: CountedRows, term: LagTerm, exposure: Any, shift: float, is_forward: bool
) -> Projection:
    """Forward, a row sees only its own day's exposure."""
    fit = observed.fit
    if term.is_history:
        raise DataError(
            f"a projection needs a series of exposures, and {term.name} is a matrix of lags"
        )
    observed.require_dates("a projection takes its baseline from the day of the year, so it")
    seen = seen_exposures(term, observed.windows, fit.design.keys)
    lags = replace(term, min_lag=0, max_lag=0) if is_forward else term
    measures = [name for name in ("events", "risk") if name in observed.frame]
    means = observed.frame[measures].set_axis(_cells(observed)).groupby(level=[0, 1]).mean()
    if exposure is not None and fit.design.repeats_times:  # one new row stands for all of a time
        keys = observed.frame["key"].set_axis(_cells(observed)).groupby(level=[0, 1])
        means["events"] *= keys.size() / keys.nunique()

    def counted(rows: CountedRows, exposures: Exposures, shift: float) -> CountedRows:
        baseline = means.reindex(_cells(rows)).set_axis(rows.frame.index)
        frame = rows.frame.assign(**{name: baseline[name] for name in measures})
        frame = frame[frame["events"].notna()]
        keys = frame["key"].to_numpy()
        if exposures.is_joined:
            keys = np.append(exposures.rows, _NO_KEY)[frame["window"]]
        own = pd.Series(exposures.values, exposures.keys).reindex(keys).to_numpy()
        frame = frame.assign(exposure=own + shift)
        windows = replace(exposures, rows=keys, elapsed=None).windows(lags, None)
        is_known = (windows.starts >= 0) & frame[measures].notna().all(axis=1).to_numpy()
        frame = frame.assign(window=np.where(is_known, is_known.cumsum() - 1, -1))
        windows = replace(windows, series=windows.series + shift, starts=windows.starts[is_known])
        return replace(rows, frame=frame, windows=windows)

    rows, exposures = observed, seen
    if exposure is not None:
        try:
            rows, exposures = _read(observed, term, exposure)
        except DataError as error:
            raise DataError(f"exposure=: {error}") from None
    found = counted(rows, exposures, shift)
    if found.frame.empty:
        raise DataError("exposure= has no row on a day of the year that the fit observed")
    if not len(found.windows.starts):
        raise DataError(f"exposure= has no row with {term.variable} at every lag that it needs")
    return Projection(found, counted(observed, seen, 0), len(rows.frame) - len(found.frame))


def _cells(rows: CountedRows, is_same_day: bool = False) -> pd.MultiIndex:
    times = rows.frame["time"] if is_same_day else _seasons(rows)
    return pd.MultiIndex.from_arrays([rows.series, times])


def _seasons(rows: CountedRows) -> Integers:
    """Each row's step of the year. 29 February counts as the 28th, as it is seen too seldom."""
    dates, step = rows.frame["time"].dt, rows.fit.recipe.step
    assert step is not None
    length = step.count * rows.fit.design.stride
    if step.unit == "month":
        return np.asarray((dates.month - 1) // length, np.int64)
    days = dates.day_of_year.to_numpy(np.int64) - 1
    days -= dates.is_leap_year.to_numpy() & (days >= _LEAP_DAY)
    if step.unit == "second":
        seconds = (rows.frame["time"] - dates.normalize()).dt.total_seconds()
        return np.asarray(days * 86_400 + seconds // length * length, np.int64)
    if step.unit != "day":
        return np.asarray(days)
    return np.asarray(np.minimum(days // length, max(365 // length - 1, 0)), np.int64)


def _read(observed: CountedRows, term: LagTerm, exposure: Any) -> tuple[CountedRows, Exposures]:
    fit = observed.fit
    if isinstance(exposure, pd.Series) and _is_dated(exposure.index, str(fit.model.time)):
        exposure = exposure.to_frame(_column(fit, term))
    elif np.isscalar(exposure) and not isinstance(exposure, str):
        raise DataError(f"give a series; to add {exposure!r} to every exposure, use shift=")
    elif isinstance(exposure, list | tuple) or getattr(exposure, "ndim", 0) == 1:
        return observed, _in_fitted_rows(observed, term, exposure)
    calendar = _calendar(observed, as_frame(exposure))
    values = read_exposure(fit, term, calendar)
    calendar.table.require(term.variable, ~np.isinf(values), values, "an exposure must be finite")
    frame = placed(calendar.places(np.arange(len(values))))
    rows = replace(observed, frame=frame, source=lambda: calendar.table, scale=1)
    if term.subgroup is not None:
        rows = replace(rows, frame=frame[_in_subgroup(observed, term, calendar, rows.series)])
    is_given = ~np.isnan(values)
    return rows, Exposures(calendar.keys[is_given], values[is_given], calendar.keys)


def _is_dated(index: "pd.Index[Any]", time: str) -> bool:
    """Text and other objects are taken for dates, so that they are never passed over."""
    return time in index.names or (index.nlevels == 1 and index.dtype.kind not in "iuf")


def _column(fit: RegressionPosterior, term: LagTerm) -> str:
    """A bare series would leave it open whether an expression had been applied to it."""
    node = argument(term.text, "x", 0)
    name = fit.recipe.constants.get(ast.unparse(node), getattr(node, "value", None))
    if not isinstance(name, str) and not isinstance(node, ast.Name):
        raise DataError(
            f"the exposure is {display(ast.unparse(node))}, so give a table with its columns"
        )
    return name if isinstance(name, str) else display(ast.unparse(node))


def _in_fitted_rows(observed: CountedRows, term: LagTerm, given: Any) -> Exposures:
    """Values with no dates stand for the rows of the fitted table, in its order."""
    fit, windows = observed.fit, observed.windows
    name = _column(fit, term)
    if len(given) != fit.rows.total or windows.positions is None:
        raise DataError(
            f"these {len(given):,} values have no dates, and the fitted table had "
            f"{fit.rows.total:,} rows; give a table with the columns {fit.model.time!r} and "
            f"{name!r}, or a Series indexed by date"
        )
    if isinstance(given, pd.Series) and fit.design.labels is not None:
        given = fit.design.labels.align("the Series", given)
    table = Table(pd.DataFrame({name: given}))
    values = table.numbers(name, table.column(name))
    table.require(name, ~np.isinf(values), values, "an exposure must be finite")
    series = np.append(values, np.nan)[windows.positions]
    seen = seen_exposures(term, replace(windows, series=series), fit.design.keys)
    is_given = ~np.isnan(seen.values)
    return replace(seen, keys=seen.keys[is_given], values=seen.values[is_given])


def _in_subgroup(observed: CountedRows, term: LagTerm, calendar: Calendar, groups: Any) -> Any:
    """The table must say which rows are in it, unless their groups do."""
    fit, own = observed.fit, observed.series
    if series_of(fit, placed(fit.design)).isin(own).sum() == len(own):
        return groups.isin(own)
    by = Evaluator(calendar, fit.recipe, {}).value(ast.unparse(argument(term.text, "by", 5)))
    by = calendar.table.column(by) if isinstance(by, str) else by
    levels = as_levels(by.values if isinstance(by, Categories) else by)
    return np.append(levels.categories.astype(str) == term.subgroup, False)[levels.codes]


def _calendar(observed: CountedRows, frame: pd.DataFrame) -> Calendar:
    fit = observed.fit
    time, group = str(fit.model.time), series_column(fit)
    if not Table(frame).has(time) and _is_dated(frame.index, time):
        frame = frame.rename_axis(time)
    table = Table(frame)
    has_groups = table.has(group)
    keys = pd.DataFrame({name: table.column(name) for name in [time, *[str(group)] * has_groups]})
    cause = "that time is repeated; give one climate model, scenario or site at a time"
    table.require(time, ~(keys.duplicated() & keys[time].notna()).to_numpy(), keys[time], cause)
    table.require(time, keys[time].notna().to_numpy(), keys[time], "every row needs a date")
    if group and has_groups:
        known = known_levels(table, group, keys[group], fit.design.group_names)
        table.require(group, known.codes >= 0, keys[group], "every row needs a group")
    elif group:
        _require_shared_exposure(observed, group)
        frame = pd.concat([frame.assign(**{group: g}) for g in observed.frame["group"].unique()])
    calendar = build_calendar(Table(frame), time, group, fit.recipe.step)
    if calendar.times is None or calendar.times.dtype.kind in "iuf":
        raise DataError(f"{time!r} must hold dates")
    stride = calendar.stride(np.arange(len(calendar.keys)))
    if stride != fit.design.stride:
        raise DataError(
            f"its rows are {stride} steps of one {calendar.step} apart, and the fitted outcomes "
            f"were {fit.design.stride}"
        )
    return calendar


def _require_shared_exposure(observed: CountedRows, group: str) -> None:
    """Age groups of one city can share a series. Cities cannot, nor groups that take turns."""
    frame, windows = observed.frame[observed["window"] >= 0], observed.windows
    values: Floats = windows.series[windows.starts[frame["window"]]]
    if (pd.Series(values).groupby(frame["time"].to_numpy()).nunique() > 1).any():
        raise DataError(f"each {group} has its own exposures, so the table needs that column")
    times = frame.groupby("group", sort=False)["time"]
    if times.min().max() > times.max().min():
        raise DataError(f"each {group} has its own period, so the table needs that column")
