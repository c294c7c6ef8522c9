"""Joins the rows to forecast to the ends of the fitted series."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base import limits
from lagwise.base.arrays import Flags, Integers
from lagwise.base.errors import DataError
from lagwise.formula.reach import Reach
from lagwise.model.recent import Recent
from lagwise.results.fitted_rows import find_rows
from lagwise.results.posterior import RegressionPosterior
from lagwise.results.prediction import require_like_zones
from lagwise.tables.calendar import Calendar, build_calendar
from lagwise.tables.dates import read_times
from lagwise.tables.levels import known_levels
from lagwise.tables.table import Table


@dataclass(frozen=True)
class Continuation:
    """The calendar's frame has the future's rows first, and then the history's. The flags follow
    the calendar, and the last two arrays have an entry for each of its groups."""

    calendar: Calendar
    is_future: Flags
    is_wanted: Flags  # those rows, and any of `table=` between them and the fitted ones
    anchors: Integers  # the last fitted row, in the calendar
    lasts: Integers  # the same row, in the fit's design

    @staticmethod
    def of(fit: RegressionPosterior, future: Table, table: Any, reach: Reach) -> "Continuation":
        model, lasts = fit.model, _last_rows(fit)
        recent = _history(fit, future, table, reach, lasts)
        groups = _groups(model.group, future, recent)
        rows = np.flatnonzero(np.isin(recent.groups, groups))
        columns = {}
        if model.time is not None:
            times = read_times(future, model.time, fit.recipe.step)
            future.require(model.time, times.notna().to_numpy(), times, "a forecast needs a time")
            earlier = _like(times, recent.times, fit)
            _require_later(model.time, future, times, earlier[recent.is_last_fitted].take(groups))
            firsts = times.groupby(groups).min().reindex(recent.groups[rows])
            rows = rows[earlier.array[rows] < firsts.array]
            columns[model.time] = pd.concat([times, earlier[rows]], ignore_index=True)

        # What the history lacks is never lagged, so any valid value can stand in.
        present, leaders = np.unique(groups, return_index=True)
        stand_ins = leaders[np.searchsorted(present, recent.groups[rows])]
        frame = _flat(future).take(np.r_[: len(future), stand_ins]).reset_index(drop=True)
        for name in recent.columns.keys() - {model.time, model.group}:
            is_absent = name in reach.outcome and name not in future.names
            own = pd.Series(np.nan, range(len(future))) if is_absent else future.column(name)
            columns[name] = pd.concat(
                [own, pd.Series(recent.columns[name])[rows]], ignore_index=True
            )
        for name, values in columns.items():
            frame[name] = values
        labels = [*future.index, *(f"{row} of the history" for row in range(len(rows)))]
        line = "line" if future.index.name == "line" else None
        frame.index = pd.Index(labels, dtype=object, name=line, tupleize_cols=False)

        in_order = Table(frame, np.roll(np.arange(len(frame)), len(rows)))
        calendar = build_calendar(in_order, model.time, model.group, fit.recipe.step)
        is_future = calendar.positions < len(future)
        sources = np.r_[np.zeros(len(future), int), rows][calendar.positions]
        anchors = np.flatnonzero(recent.is_last_fitted[sources] & ~is_future)
        is_later = np.arange(len(frame)) > anchors[calendar.groups]
        is_wanted = is_future if table is None else is_later
        own_lasts = lasts[recent.groups[sources[anchors]]]
        return Continuation(calendar, is_future, is_wanted, anchors, own_lasts)


def _last_of_each(groups: Integers) -> Integers:
    return np.flatnonzero(np.diff(groups, append=-1))


def _last_rows(fit: RegressionPosterior) -> Integers:
    design = fit.design
    if design.groups is not None:
        return _last_of_each(design.groups)
    is_first = (
        np.diff(design.keys, prepend=design.keys[0]) > 2 * limits.LAG
    )  # format 1 has no groups
    return _last_of_each(np.cumsum(is_first & (fit.model.group is not None)))


def _history(
    fit: RegressionPosterior, future: Table, table: Any, reach: Reach, lasts: Integers
) -> Recent:
    if table is None:
        if fit.design.recent is None:
            raise ValueError(
                "this fit does not hold the last rows of its table; give forecast() the fitted "
                "table as table= (on the command line, --table)"
            )
        return fit.design.recent
    calendar, rows = find_rows(fit, table, lasts)
    ends = _last_of_each(calendar.groups)[calendar.groups[rows]]
    spans = reach.whole
    needed = {name for name, (_, last) in spans.items() if last > 0} | {
        *future.names,
        *reach.outcome,
    }
    names = needed & {*spans, fit.model.trials, fit.model.weights} & {*calendar.table.names}
    for name in (name for name in future.names if name in spans):
        calendar.table.column(name)  # or the future's values would stand in for it
    steps = max((last for _, last in spans.values()), default=0)
    return Recent.of(calendar, rows, ends, steps, {n: calendar.table.column(n) for n in names})


def _groups(name: str | None, future: Table, recent: Recent) -> Integers:
    if name is None:
        return np.zeros(len(future), np.int64)
    values = future.column(name)
    future.require(name, values.notna().to_numpy(), values, "a forecast needs a group")
    return np.asarray(known_levels(future, name, values, [*recent.group_names]).codes, np.int64)


def _like(times: "pd.Series[Any]", earlier: Any, fit: RegressionPosterior) -> "pd.Series[Any]":
    """The history's times, in the type of the future's."""
    values, is_date = pd.Series(earlier), earlier.dtype.kind == "M"
    has_zone = isinstance(times.dtype, pd.DatetimeTZDtype)
    if is_date == (times.dtype.kind in "iuf"):
        kind = "dates" if is_date else "numbers"
        raise DataError(f"{fit.model.time!r} held {kind} in the fitted table, and must do so here")
    require_like_zones(fit, has_zone)
    if has_zone:
        return values.dt.tz_localize("UTC").dt.tz_convert(times.dt.tz)
    if isinstance(times.dtype, pd.PeriodDtype):
        return pd.Series(pd.PeriodIndex(values, dtype=times.dtype))
    return values if is_date or (values % 1).any() else values.astype(times.dtype)


def _require_later(
    name: str, future: Table, times: "pd.Series[Any]", ends: "pd.Series[Any]"
) -> None:
    if (is_early := np.asarray(times.array <= ends.array)).any():
        end = ends.iloc[future.first(is_early)]
        cause = (
            f"a forecast must follow the fitted rows, which run to {end}"
            "; for earlier rows use fitted() or predict()"
        )
        future.refuse(name, is_early, times, cause)


def _flat(table: Table) -> pd.DataFrame:
    """With the named levels of the index as columns."""
    levels = table.names[table.frame.shape[1] :]
    return table.frame.assign(**{name: table.column(name).array for name in levels})
