"""Periods of some days that start again each month or year, such as dekads. The last one of each
is longer or shorter than the others."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lagwise.base.arrays import Flags, Integers
from lagwise.tables.steps import Step

_DAYS = {"month": 30, "year": 365}
_SHORTEST = 3  # days
_FEWEST = 6  # dates, below which a pattern may be chance


def find_periods(days: Integers) -> Step | None:
    """If the dates fall at even places in every month, or year, but for its last day."""
    if len(days := np.unique(days)) < _FEWEST:
        return None
    dates = pd.DatetimeIndex(days.astype("M8[D]"))
    leap_day = dates.is_leap_year & (dates.month > 2)
    for cycle, skipped in ("month", 0), ("year", 0), ("year", leap_day):
        places = (_places(days, cycle)[1] - skipped)[_places(days + 1, cycle)[1] > 0]
        width = int(np.gcd.reduce(np.diff(places)))
        if _SHORTEST <= width <= _DAYS[cycle] // 2 + 1 and width < np.median(np.diff(days)) * 2:
            return Step(width, "day", cycle=cycle)
    return None


def count_periods(days: Integers, step: Step, continues: Flags) -> tuple[Integers, Step]:
    """Each day's period, and the step with its number in a cycle. `continues` says which days are
    in the same series as the one before."""
    cycles, places = _places(days, step.cycle)
    # A period may be dated by its first day, its middle or its last.
    shift = 0 if step.given else places.min() % step.count - step.count // 2
    slots = (places - shift) // int(step.count)
    if not step.periods:
        usual = round(_DAYS[step.cycle] / step.count)
        follows = continues & (np.diff(cycles) == 0) & (np.diff(slots) == 1)
        step = replace(step, periods=usual + int((follows & (slots[1:] == usual)).any()))
    return cycles * step.periods + slots.clip(0, step.periods - 1).astype(np.int64), step


def _places(days: Integers, cycle: str) -> tuple[Integers, Integers]:
    """Each day's month or year, and its place there from 0."""
    starts = days.astype("M8[D]").astype("M8[M]" if cycle == "month" else "M8[Y]")
    return starts.astype(np.int64), days - starts.astype("M8[D]").astype(np.int64)
