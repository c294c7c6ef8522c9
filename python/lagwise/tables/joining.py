"""Outcome rows matched to a second table of exposures, by time and by any group that it has."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Flags, Integers
from lagwise.base.errors import DataError
from lagwise.tables.calendar import Calendar, build_calendar
from lagwise.tables.dates import read_times
from lagwise.tables.keys import key_name
from lagwise.tables.levels import as_levels
from lagwise.tables.spacing import on_one_scale
from lagwise.tables.steps import Step
from lagwise.tables.table import Table, as_frame

NO_MATCH = "with no match in exposures="
_FARTHEST = 10**9  # steps, which keeps the keys from overflowing


@contextmanager
def about_exposures() -> Iterator[None]:
    """Both tables have lines and columns, so an error says which it means."""
    try:
        yield
    except DataError as error:
        raise DataError(f"exposures=: {error}") from None


@dataclass(frozen=True, kw_only=True)
class JoinedCalendar(Calendar):
    """Of outcome rows, which may repeat a time. The arrays have an entry for each."""

    series: Calendar
    matches: Integers  # rows of the series, or -1
    origins: Integers  # the first key of the row's own series, or -1 if its group has none
    since_origin: Integers

    @property
    def is_early(self) -> Flags:
        """Before the start of its series."""
        return (self.origins >= 0) & (self.since_origin < 0)

    def matched(self, values: Any) -> "pd.Series[Any]":
        """From a value for each row of the series."""
        column = pd.Series(values, copy=False)
        column = column.astype("boolean") if column.dtype == bool else column
        return pd.Series(column.array.take(self.matches, allow_fill=True))

    def _require_own_lags(self) -> None:
        if not np.diff(self.keys).all():
            raise DataError(
                "the outcome rows repeat a time, so only columns of exposures= have lags; it has "
                + ", ".join(self.series.table.names[:30])
            )

    def rows_at(self, lag: int) -> Integers:
        self._require_own_lags()
        return super().rows_at(lag)

    def window_starts(self, min_lag: int, max_lag: int, among: Integers | None = None) -> Integers:
        self._require_own_lags()
        return super().window_starts(min_lag, max_lag, among)


def read_series(exposures: Any, time: str | None, group: str | None, step: Step | None) -> Calendar:
    if time is None:
        raise ValueError("exposures= needs time=, the column by which the tables are matched")
    with about_exposures():
        table = Table(as_frame(exposures))
        shared = key_name([name for name in table.parts(group) if name in table.names])
        return build_calendar(table, time, shared, step)


def join(table: Table, series: Calendar, time: str, group: str | None) -> JoinedCalendar:
    """A time counts in the step of the series that holds it."""
    times, groups = read_times(table, time, series.step), np.zeros(len(table), np.int64)
    if series.group is not None:
        levels = as_levels(table.column(series.group))
        known = pd.Index([*map(str, series.group_names)])
        groups = np.append(known.get_indexer(levels.categories.map(str)), -1)[levels.codes]
    rows = np.flatnonzero(times.notna())
    steps, matches = np.zeros(len(table), np.int64), np.full(len(table), -1)
    if rows.size:
        steps[rows], matches[rows] = _locate(series, time, times.take(rows), groups[rows].clip(0))
    own = build_calendar(table, time, group, series.step, (times, steps - steps.min()))
    steps, matches, groups = (each[own.positions] for each in (steps, matches, groups))
    return JoinedCalendar(
        **vars(own),
        series=series,
        matches=np.where(groups < 0, -1, matches),
        origins=np.where(groups < 0, -1, series.keys[series.group_starts[groups]]),
        since_origin=steps,
    )


def _locate(
    series: Calendar, name: str, times: "pd.Series[Any]", groups: Integers
) -> tuple[Integers, Integers]:
    """Each time's steps from the start of its group's series, and its row there or -1."""
    assert series.times is not None
    known, wanted, size = on_one_scale(name, series.times, times, series.groups, series.step)
    ranks = np.unique(np.r_[known, wanted], return_inverse=True)[1]
    ranks += np.r_[series.groups, groups] * len(ranks)
    rows = np.searchsorted(ranks[: len(known)], ranks[len(known) :], side="right") - 1
    rows = np.maximum(rows, series.group_starts[groups])
    room = np.diff(series.keys, append=0) - 1  # a step lasts until the next, as over a holiday
    room[series.group_starts - 1] = _FARTHEST
    further = np.clip((wanted - known[rows]) // size, -_FARTHEST, room[rows]).astype(np.int64)
    return series.elapsed[rows] + further, np.where(further == 0, rows, -1)
