"""The rows in time order, and which of them lie a given number of steps apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base import limits
from lagwise.base.arrays import Flags, Integers
from lagwise.base.errors import DataError
from lagwise.tables.closures import refuse_unclear_closures
from lagwise.tables.dates import read_times
from lagwise.tables.levels import Level, as_levels
from lagwise.tables.spacing import LONGEST_CLOSURE, count_steps
from lagwise.tables.steps import Step
from lagwise.tables.table import Table


class RepeatedTime(DataError):
    """Two rows of a series are in the same step."""


@dataclass(frozen=True)
class Calendar:
    """The rows that have a time and a group, sorted by group and then by time.

    Two rows of one group are as many steps apart as their keys differ. Keys of different groups
    differ by more than any lag.
    """

    table: Table
    keys: Integers
    group_starts: Integers
    step: Step
    times: "pd.Series[Any] | None"
    is_step_found: bool = False  # from these times, and neither given nor kept from a fit
    group_names: Sequence[Level] = ()
    group: str | None = None

    @property
    def positions(self) -> Integers:
        """In the caller's table."""
        return np.arange(len(self.keys)) if self.table.positions is None else self.table.positions

    def places(self, rows: Integers) -> dict[str, Any]:
        """Where and when these rows are, as the fields of a design."""
        found: dict[str, Any] = {"positions": self.positions[rows], "keys": self.keys[rows]}
        if self.group_names:
            codes, groups = np.unique(self.groups[rows], return_inverse=True)
            found |= {"groups": groups, "group_names": tuple(self.group_names[c] for c in codes)}
        if (times := self.times) is None:
            return found | {"times": self.elapsed[rows]}
        if isinstance(times.dtype, pd.PeriodDtype):
            times = times.dt.start_time
        if isinstance(times.dtype, pd.DatetimeTZDtype):
            import pyarrow as pa

            found["time_zone"] = pa.array(times[:0]).type.tz  # a name, for any kind of zone
            times = times.dt.tz_convert(None)
        found["times"] = times.to_numpy("M8[us]" if times.dtype.kind == "M" else float)[rows]
        return found

    def stride(self, rows: Integers) -> int:
        """The median number of steps between these rows."""
        gaps = np.diff(self.keys[rows])
        gaps = gaps[(gaps > 0) & (gaps <= limits.LAG)]
        return int(np.quantile(gaps, 0.5, method="lower")) if gaps.size else 1

    def rows_at(self, lag: int) -> Integers:
        """For each row, the row `lag` steps before it, or -1."""
        if self._may_have_closures and lag:
            refuse_unclear_closures(self.times, self.step, usable=1)
        wanted = self.keys - lag
        found = np.minimum(np.searchsorted(self.keys, wanted), len(wanted) - 1)
        return np.where(self.keys[found] == wanted, found, -1)

    def window_starts(self, min_lag: int, max_lag: int, among: Integers | None = None) -> Integers:
        """For each row, the place of the key at `max_lag`, or -1 unless every lag has a key.

        The keys are those of the rows, unless `among` gives a superset of them.
        """
        starts = self._window_starts(min_lag, max_lag, self.keys if among is None else among)
        if self._may_have_closures and (min_lag or max_lag):
            reach = max(max_lag, 0) - min(min_lag, 0)
            usable = np.count_nonzero(starts >= 0) / self._rows_beyond(reach)
            refuse_unclear_closures(self.times, self.step, usable)
        return starts

    @property
    def _may_have_closures(self) -> bool:
        gaps = np.diff(self.keys)
        return self.is_step_found and bool(((gaps > 1) & (gaps <= LONGEST_CLOSURE)).any())

    def _rows_beyond(self, reach: int) -> float:
        """How many rows have `reach` steps of history, if short gaps are ignored."""
        is_first = np.diff(self.keys, prepend=self.keys[0] - 2 * LONGEST_CLOSURE) > LONGEST_CLOSURE
        since_first = self.keys - np.maximum.accumulate(np.where(is_first, self.keys, 0))
        return int(np.count_nonzero(since_first >= reach)) or np.nan

    def _window_starts(self, min_lag: int, max_lag: int, keys: Integers) -> Integers:
        reach = max_lag - min_lag
        if keys[-1] - keys[0] == len(keys) - 1:
            starts = self.keys - (keys[0] + max_lag)
            starts[(starts < 0) | (starts >= len(keys) - reach)] = -1
            return np.asarray(starts)
        starts = np.searchsorted(keys, self.keys - max_lag)
        ends = np.minimum(starts + reach, len(keys) - 1)
        whole = (keys[ends] == self.keys - min_lag) & (ends - starts == reach)
        return np.where(whole, starts, -1)

    @property
    def groups(self) -> Integers:
        """Each row's group, numbered from zero."""
        sizes = np.diff(self.group_starts, append=len(self.keys))
        return np.repeat(np.arange(len(sizes)), sizes)

    @property
    def elapsed(self) -> Integers:
        """Each row's steps since the first of its group."""
        return np.asarray(self.keys - self.keys[self.group_starts][self.groups])

    def near_ends(self, min_lag: int, max_lag: int) -> Flags:
        """Rows whose lags reach outside their group's series."""
        sizes = np.diff(self.group_starts, append=len(self.keys))
        first = np.repeat(self.keys[self.group_starts] + max_lag, sizes)
        last = np.repeat(self.keys[self.group_starts + sizes - 1] + min_lag, sizes)
        return (self.keys < first) | (self.keys > last)

    def longest_stretch(self, longest_gap: int, rows: Flags) -> int:
        """The most steps that `rows` cover with no gap above `longest_gap`."""
        if (keys := self.keys[rows]).size == 0:
            return 0
        breaks = np.flatnonzero(np.diff(keys) > longest_gap)
        first, last = np.append(0, breaks + 1), np.append(breaks, len(keys) - 1)
        return int((keys[last] - keys[first]).max()) + 1


def build_calendar(
    table: Table,
    time: str | None,
    group: str | None,
    step: Step | None,
    counted: "tuple[pd.Series[Any], Integers] | None" = None,
) -> Calendar:
    """Without `time`, the rows of each group are consecutive in the order given. `counted` has
    times that are already read, and their steps, which may repeat."""
    if time is None and group is None:
        return Calendar(table, np.arange(len(table)), np.zeros(1, np.int64), Step(1, "row"), None)
    groups, is_step_found = np.zeros(len(table), np.int64), time is not None and step is None
    if group is not None:
        groups = (levels := as_levels(table.column(group))).codes.astype(np.int64)
    times = None if time is None else counted[0] if counted else read_times(table, time, step)
    placed = np.flatnonzero((groups >= 0) & (True if times is None else times.notna().to_numpy()))
    if placed.size == 0:
        raise DataError(
            f"no row has a value of {' and '.join(map(repr, filter(None, [time, group])))}"
        )
    unplaced_before = np.cumsum(groups < 0)[placed] if times is None else 0
    if len(placed) < len(table):
        table, groups, times = table.select(placed), groups[placed], _take(times, placed)
    if times is None:
        # A row with no group could belong to any, so no lag may reach across it.
        ticks = pd.Series(groups).groupby(groups).cumcount().to_numpy() + unplaced_before
        step = Step(1, "row")
    elif counted and step:
        ticks = counted[1][placed]
    else:
        ticks, step = count_steps(table, str(time), times, groups, step)

    keys = groups * (int(ticks.max()) + 2 * limits.LAG + 1) + ticks
    if (keys[1:] < keys[:-1]).any():
        order = np.argsort(keys, kind="stable")
        table, keys, groups = table.select(order), keys[order], groups[order]
        times = _take(times, order)
    group_starts = np.append(0, np.flatnonzero(groups[1:] != groups[:-1]) + 1)
    names = [] if group is None else levels.categories[groups[group_starts]].tolist()
    calendar = Calendar(table, keys, group_starts, step, times, is_step_found, names, group)
    if time is not None and not counted:
        _check_spacing(calendar, time, group)
    return calendar


def _take(times: "pd.Series[Any] | None", rows: Integers) -> "pd.Series[Any] | None":
    return None if times is None else times.take(rows).reset_index(drop=True)


def _check_spacing(calendar: Calendar, time: str, group: str | None) -> None:
    table, gaps = calendar.table, np.diff(calendar.keys, prepend=calendar.keys[0])
    gaps[calendar.group_starts] = 1
    if (repeated := gaps == 0).any():
        row = table.first(repeated)
        where = f" for {group} {table.column(group)[row]}" if group else ""
        hint = "" if group else "; if the table stacks several series, name their column in group="
        dtype = None if calendar.times is None else calendar.times.dtype
        if calendar.step.unit == "second" and not isinstance(dtype, pd.DatetimeTZDtype):
            hint += "; if the clocks went back, give the times a time zone or UTC offsets"
        cause = f"{table.label(row - 1)} has the same time{where}, at steps of one {calendar.step}"
        table.refuse(time, repeated, table.column(time), cause + hint, RepeatedTime)
    if (far := gaps > limits.GAP_STEPS).any():
        cause = f"that is over {limits.GAP_STEPS:,} steps ({calendar.step}) after the time before"
        table.refuse(time, far, table.column(time), cause)
