"""Numbered weeks. The systems differ in which years have a week 53."""

from typing import Any

import numpy as np
import pandas as pd

ISO, MMWR, FROM_JANUARY = "ISO", "MMWR", "January"
FIRST_DAYS = {ISO: 0, MMWR: 6}  # from Monday. In both, week 1 holds 4 January


def from_weeks(year: "pd.Series[Any]", week: "pd.Series[Any]", system: str) -> "pd.Series[Any]":
    """Each week's first day, missing where there is no such week. With no `system`, the one that
    has all these weeks, and then the fewest gaps between a week 52 and a week 1."""
    is_valid = year.between(2, 9998) & week.between(1, 53) & (year % 1 == 0) & (week % 1 == 0)
    years, weeks = (each.where(is_valid, 2).to_numpy(np.int64) for each in (year, week))
    system = system or _likeliest(years, weeks)
    days = _first_day(years, system) + 7 * (weeks - 1)
    is_valid &= days < _first_day(years + 1, system)
    return pd.Series(days.astype("M8[D]").astype("M8[us]"), year.index).where(is_valid)


def _first_day(years: Any, system: str) -> Any:
    """Of week 1, in days from 1970, which began on a Thursday."""
    january = (years - 1970).astype("M8[Y]").astype("M8[D]").astype(np.int64)
    if system == FROM_JANUARY:
        return january
    return january + 3 - (january + 6 - FIRST_DAYS[system]) % 7


def _likeliest(years: Any, weeks: Any) -> str:
    long = np.unique(years[weeks == 53])
    short = np.setdiff1d(np.intersect1d(years[weeks == 52], years[weeks == 1] - 1), long)

    def faults(system: str) -> tuple[int, int]:
        has_53 = [
            _first_day(each + 1, system) - _first_day(each, system) > 364 for each in (long, short)
        ]
        return int(np.sum(~has_53[0])), int(np.sum(has_53[1]))

    best = min(FIRST_DAYS, key=faults)
    are_years_alike = not long.size or (long.size > 1 and not short.size)
    return FROM_JANUARY if any(faults(best)) and are_years_alike else best
