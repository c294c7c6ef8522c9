"""Turns a row for each person into a row for each person and step."""

from typing import Any

import numpy as np
import pandas as pd

from lagwise.base import limits
from lagwise.base.arrays import Floats, Integers
from lagwise.base.errors import DataError
from lagwise.tables.dates import read_times
from lagwise.tables.steps import Step
from lagwise.tables.table import Table, as_frame

_MONDAY = np.datetime64("1969-12-29")
_ORIGINS = {"day": _MONDAY, "month": np.datetime64("1970-01")}


def person_steps(
    people: Any,
    *,
    exit: str,
    entry: str | None = None,
    event: str | None = None,
    event_time: str | None = None,
    step: str | float | None = None,
    time: str = "step",
) -> pd.DataFrame:
    """The rows that `family="cox"` takes: each person's, repeated for each step at risk.

    Args:
        people: A table with a row for each person, or for each spell of follow-up.
        exit: The column of the last time at risk, as numbers or dates.
        entry: That of the first. By default it is 0.
        event: The column that is 1 if follow-up ended in the event, and 0 if it was censored. In
            the result it is 1 only at that last step.
        event_time: Or the column of the event's time, blank if there was none. Follow-up then
            stops there, and the result gains the column "event".
        step: The length of a step: a number, or days, weeks, months or years. It is 1, or a day.
        time: The name of the new column, which has the start of each step.
    """
    if (event is None) == (event_time is None):
        raise ValueError("give either event= or event_time=")
    table = Table(frame := as_frame(people))
    for name in {time, *["event"] * (event is None)} & {*frame.columns}:
        raise DataError(f"the table already has a column {name!r}, which the result needs")
    times = {name: read_times(table, name) for name in filter(None, [exit, entry, event_time])}
    has_dates = times[exit].dtype.kind not in "iuf"
    if has_dates and entry is None:
        raise ValueError(f"{exit!r} holds dates, so entry= must name the date of each one's entry")
    length = Step.parse(step if step is not None else "day" if has_dates else 1)
    if length.unit not in (_ORIGINS if has_dates else ["number"]):
        kind = "days, weeks, months or years" if has_dates else "a number"
        raise ValueError(f"for the times in {exit!r}, step= must be {kind}, not {step!r}")
    steps = {name: _steps(name, values, length) for name, values in times.items()}

    def require(name: str, valid: Any, cause: str) -> None:
        table.require(name, valid, table.column(name), cause)

    for name in filter(None, [exit, entry]):
        require(name, np.isfinite(steps[name]), "each person needs a time")
    first, last = steps[entry] if entry else np.zeros(len(table)), steps[exit]
    require(exit, last >= first, "that is before their entry")
    if event_time is not None:
        require(event_time, ~(steps[event_time] > last), "that event is after their last step")
        require(event_time, ~(steps[event_time] < first), "that event is before their entry")
        ends_in_event, last = ~np.isnan(steps[event_time]), np.fmin(last, steps[event_time])
    else:
        flags = table.numbers(str(event), table.column(str(event)))
        require(str(event), (flags == 0) | (flags == 1), "it must be 1 for an event, or else 0")
        ends_in_event = flags == 1
    if (total := (last - first + 1).sum()) > limits.ROWS:
        raise DataError(
            f"that makes {total:,.0f} rows, and the limit is {limits.ROWS:,}; give a longer step="
        )

    counts = (last - first + 1).astype(np.int64)
    owners = np.repeat(np.arange(len(counts)), counts)
    to_go = np.cumsum(counts)[owners] - 1 - np.arange(len(owners))
    rows = frame.take(owners).reset_index(drop=True)
    rows[time] = _starts(last.astype(np.int64)[owners] - to_go, length)
    rows[event or "event"] = (ends_in_event[owners] & (to_go == 0)).astype(int)
    return rows


def _steps(name: str, times: "pd.Series[Any]", length: Step) -> Floats:
    """The number of the step in which each time falls, or NaN."""
    if times.isna().all():
        return np.full(len(times), np.nan)
    if (times.dtype.kind in "iuf") != (length.unit == "number"):
        raise DataError(f"the times must be all dates or all numbers, and {name!r} differs")
    if length.unit == "number":
        return np.asarray(np.floor(times.to_numpy(float) / length.count + 1e-9))
    dates = times.dt.start_time if isinstance(times.dtype, pd.PeriodDtype) else times
    origin = _ORIGINS[length.unit]
    elapsed = dates.dt.tz_localize(None).to_numpy().astype(origin.dtype) - origin
    return np.where(times.isna(), np.nan, elapsed.astype(np.int64) // length.count)


def _starts(steps: Integers, length: Step) -> Any:
    if length.unit == "number":
        return steps * length.count
    return (_ORIGINS[length.unit] + steps * int(length.count)).astype("M8[s]")
