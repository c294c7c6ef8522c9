"""Days that a daily table lacks because nothing happens on them, or perhaps because they were lost.

The two readings give different lags, so the user must choose with `step=`.
"""

from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Integers
from lagwise.base.errors import DataError
from lagwise.tables.spacing import LONGEST_CLOSURE, calendar_days
from lagwise.tables.steps import WEEKDAYS, Step

_FEWEST_CLOSURES = 3  # fewer are taken for lost days
_FEWEST_WEEKS = 6  # in which a weekday's absence is no accident
_CLOSED_SHARE = 0.2  # a weekday with less of the usual number of dates is a day off
_LEAST_USABLE_SHARE = 0.2


def refuse_unclear_closures(times: Any, step: Step, usable: float) -> None:
    """For a step that was found, and not given. `usable` is the share of the rows that have all
    their lags, among those that are not next to a long gap or an end."""
    if step.count != 1 or step.unit not in ("day", "business day"):
        return
    dates = np.unique(calendar_days(times)).astype("M8[D]")
    weekdays = step.weekdays if step.unit == "business day" else "1111111"
    following = np.busday_offset(dates[:-1], 1, weekmask=weekdays)
    is_short = np.diff(dates).astype(np.int64) <= LONGEST_CLOSURE
    closures = following[(following < dates[1:]) & is_short]
    if len(closures) < _FEWEST_CLOSURES:
        return
    counts = np.bincount(pd.DatetimeIndex(dates).day_of_week, minlength=7)
    closed = np.flatnonzero(counts < _CLOSED_SHARE * counts.max())
    missing = 'step="day" if they are missing values'
    if step.unit == "business day":
        absent = f"working days in {len(closures):,} places"
        missing = 'step="business day" if they are missing values'
    elif closed.size and counts.max() >= _FEWEST_WEEKS:
        absent = "most or all " + " and ".join(f"{WEEKDAYS[day]}s" for day in closed)
        missing = _working_week(closed) + missing
    elif usable < _LEAST_USABLE_SHARE:
        absent = f"days in {len(closures):,} places, which cost {1 - usable:.0%} of the rows"
        missing += ' (missing="fill" then fills them)'
    else:
        return
    raise DataError(
        f"the dates lack {absent}, first on {closures[0]}, and the lags depend on why. Give "
        f'step="trading day" to skip those days, as for holidays, or {missing}'
    )


def _working_week(closed: Integers) -> str:
    """The `step=` of the other weekdays, if they are in one run."""
    opening, closing = (np.setdiff1d((closed + shift) % 7, closed) for shift in (1, -1))
    if len(opening) != 1:
        return ""
    first, last = WEEKDAYS[opening[0]][:3], WEEKDAYS[closing[0]][:3]
    return f'step="{first}-{last}" for that working week, or '
