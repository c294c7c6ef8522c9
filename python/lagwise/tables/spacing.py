"""Finds the step of a column of times, and counts the steps between them.

Only gaps within a group count, so one group's weeks may start on Monday and another's on Sunday.
"""

from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lagwise.base import limits
from lagwise.base.arrays import Flags, Integers
from lagwise.base.errors import DataError
from lagwise.tables.periods import count_periods, find_periods
from lagwise.tables.steps import DAY_SECONDS, Step
from lagwise.tables.table import Table
from lagwise.tables.weeks import FIRST_DAYS

_SECOND = 1_000_000  # times are counted in microseconds
_DAY = DAY_SECONDS * _SECOND
_EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday
_MONTH_DAYS = 30.44
_LEAST_SHARE = 0.2  # of the gaps that are a single step, for that step to be believed
_LEAST_WEEKENDS = 3  # fewer absent weekends may be days that are missing by chance
LONGEST_CLOSURE = 13  # days from one trading day to the next
_NUMBER_SLACK = 0.15  # of a step, for rounded fractions
_CLOCK_SLACK = 0.05  # of a step, for a logger that is a little late

Numbers = NDArray[Any]


def count_steps(
    table: Table, name: str, times: "pd.Series[Any]", groups: Integers, step: Step | None
) -> tuple[Integers, Step]:
    """Each time as a number of steps from its group's earliest. No time may be missing."""
    is_dates = times.dtype.kind not in "iuf"
    values = _microseconds(times) if is_dates else times.to_numpy()
    order = np.lexsort((values, groups))
    continues = np.diff(groups[order]) == 0
    series = _Series(table.select(order), name, continues)
    if is_dates:
        local = _microseconds(times, local=True)
        gaps, step = _date_gaps(series, values[order], local[order], step)
    else:
        gaps, step = _number_gaps(series, values[order], step)
    # A gap past the limit is refused later; capping it keeps the sums from overflowing.
    running = np.append(0, np.minimum(gaps, limits.GAP_STEPS + 1).astype(np.int64).cumsum())
    ticks = np.empty_like(running)
    ticks[order] = running - np.maximum.accumulate(
        np.where(np.append(False, continues), 0, running)
    )
    return ticks, step


@dataclass(frozen=True)
class _Series:
    """The rows by group and time. Arrays of gaps have one entry for each row but the first."""

    table: Table
    name: str
    continues: Flags

    def gaps(self, values: Numbers) -> Numbers:
        return np.where(self.continues, np.diff(values), 0)

    def refuse(self, faulty: Flags, cause: str) -> NoReturn:
        """`faulty` has an entry for each row, or for each gap."""
        rows = np.append(False, faulty)[-len(self.table) :]
        self.table.refuse(self.name, rows, self.table.column(self.name), cause)

    def refuse_uneven(self, faulty: Flags, gaps: Numbers, usual: Step) -> NoReturn:
        gap = Step(float(f"{gaps[np.argmax(faulty)]:.6g}"), usual.unit)
        advice = "such as step=1" if usual.unit == "number" else "such as 'day', 'week' or 'month'"
        self.refuse(
            faulty,
            f"the times are not evenly spaced: that is {_length(gap)} after the one before, and "
            f"the usual step is {_length(usual)}. Correct it, or give step= ({advice}), or "
            "group= if the table stacks several series",
        )


def _length(step: Step) -> str:
    return str(step) if str(step)[0].isdigit() else f"1 {step}"


def _microseconds(times: "pd.Series[Any]", *, local: bool = False) -> Integers:
    if isinstance(times.dtype, pd.PeriodDtype):
        times = times.dt.start_time
    return (times.dt.tz_localize(None) if local else times).to_numpy("M8[us]").view(np.int64)


def calendar_days(times: "pd.Series[Any]") -> Integers:
    """The local date of each time, in days from 1970."""
    return _bins(_microseconds(times, local=True), _DAY)


def on_one_scale(
    name: str, series: "pd.Series[Any]", times: "pd.Series[Any]", groups: Integers, step: Step
) -> tuple[Numbers, Numbers, float]:
    """The sorted times of a series with its groups, other times, and the length of its step."""
    kinds = ["numbers" if each.dtype.kind in "iuf" else "dates" for each in (times, series)]
    if kinds[0] != kinds[1]:
        raise DataError(f"{name!r} holds {kinds[0]} in the table, and {kinds[1]} in exposures=")
    zone, other_zone = (getattr(each.dtype, "tz", None) for each in (series, times))
    if kinds[0] == "numbers":
        known, wanted, slack = series.to_numpy(float), times.to_numpy(float), _NUMBER_SLACK
        size = step.count // 12 if step.unit == "month" else step.count
    elif step.unit == "second":
        if (zone is None) != (other_zone is None):
            raise DataError(f"{name!r} must have a time zone in both tables, or in neither")
        known, wanted, slack = _microseconds(series), _microseconds(times), _CLOCK_SLACK
        size = round(step.count * _SECOND)
    else:
        days = _microseconds(
            times.dt.tz_convert(zone) if zone and other_zone else times, local=True
        )
        if step.cycle:  # the periods that hold the days, unless two dates are in one
            both = np.r_[calendar_days(series), days // _DAY]
            periods = count_periods(both, replace(step, given=True), np.diff(both) > 0)[0]
            if (np.diff(periods[: len(series)]) | np.diff(groups)).all():
                return periods[: len(series)], periods[len(series) :], 1
        (known, size), (wanted, _) = (
            _day_units(each, step) for each in (calendar_days(series), days // _DAY)
        )
        return known, wanted, size
    is_exact = not (np.diff(known) % size)[np.diff(groups) == 0].any()
    return known, wanted if is_exact else wanted + slack * size, size


def _day_units(days: Integers, step: Step) -> tuple[Integers, float]:
    """A month is the same whichever of its days dates it. A day off goes with the day before."""
    if step.unit == "month":
        return _months(days) // int(step.count), 1
    if step.unit == "business day":
        days = np.asarray(np.busday_count("1970-01-01", (days + 1).astype("M8[D]"), step.weekdays))
    return days, step.count


def _short_gap(gaps: Numbers) -> float:
    """A gap that is one step even if most times are missing, and despite a few stray times."""
    positive = gaps[gaps > 0]
    return float(np.quantile(positive, _LEAST_SHARE / 2, method="lower")) if positive.size else 0


def _common_divisor(gaps: Integers) -> int | None:
    """The step of whole gaps, or None if they are uneven."""
    positive = gaps[gaps > 0]
    if positive.size == 0:
        return 1
    divisor = int(np.gcd.reduce(positive))
    return divisor if np.mean(positive == divisor) >= _LEAST_SHARE else None


def _bins(values: Integers, width: int) -> Integers:
    """Values just either side of a boundary, such as 23:00 and 0:00, share the later bin."""
    phases = np.unique(values % width)
    empty = np.diff(phases, append=phases[0] + width)
    widest = int(np.argmax(empty))
    straddles = widest < len(phases) - 1 and empty[widest] > 2 * width / 3
    return (values + (width - phases[widest + 1] if straddles else 0)) // width


def _whole_gaps(
    series: _Series, units: Integers, unit: str, step: Step | None
) -> tuple[Numbers, Step]:
    if step and step.given:
        return series.gaps(_bins(units, int(step.count))), step
    gaps = series.gaps(units)
    if step is None:
        sizes, counts = np.unique(gaps[gaps > 0], return_counts=True)
        step = Step(_common_divisor(gaps) or int(sizes[np.argmax(counts)]), unit)
    if (uneven := gaps % step.count != 0).any():
        series.refuse_uneven(uneven, gaps, step)
    return gaps // step.count, step


def _measured_step(gaps: Numbers) -> float:
    """The step of gaps that carry rounding errors."""
    if not (short := _short_gap(gaps)):
        return 1
    single = gaps[(gaps >= short) & (gaps < 1.3 * short)]
    middle = np.median(single)
    return float(np.mean(gaps[(gaps > 0.8 * middle) & (gaps < 1.2 * middle)]))


def _is_uneven(gaps: Numbers, step: Step, slack: float) -> Flags:
    steps = gaps / step.count
    # The step is itself an estimate, whose error adds up over a long gap.
    return np.asarray(np.abs(steps - np.rint(steps)) > slack + 0.005 * steps)


def _number_gaps(series: _Series, numbers: Numbers, step: Step | None) -> tuple[Numbers, Step]:
    if step and step.unit != "number":
        are_years = 1000 <= numbers.min() <= numbers.max() < 3000
        if not (are_years and step.unit == "month" and step.count % 12 == 0):
            raise DataError(
                f"a step of {_length(step)} needs dates, but {series.name!r} holds numbers; "
                "give step= as a number"
            )
        return _number_gaps(series, numbers, Step(step.count // 12, "number"))[0], step
    if (is_huge := np.abs(numbers.astype(float)) >= 2**62).any():
        series.refuse(is_huge, "that is too large for a time")
    if (numbers % 1 == 0).all() and (step is None or (not step.given and step.count % 1 == 0)):
        return _whole_gaps(series, numbers.astype(np.int64), "number", step)
    gaps = series.gaps(numbers)
    step = step or Step(float(f"{_measured_step(gaps):.5g}"), "number")
    if (uneven := _is_uneven(gaps, step, _NUMBER_SLACK)).any():
        series.refuse_uneven(uneven, gaps, step)
    return np.rint(gaps / step.count), step


def _date_gaps(
    series: _Series, universal: Integers, local: Integers, step: Step | None
) -> tuple[Numbers, Step]:
    if step and step.unit == "number":
        raise DataError(f"{series.name!r} holds dates, so step= needs a unit, as in '{step} days'")
    if step.unit == "second" if step else not _is_daily_or_longer(series, local):
        return _clock_gaps(series, universal, local, step)
    days = _bins(local, _DAY)
    unit = step.unit if step else _find_unit(series, days)
    if unit == "month":
        return _whole_gaps(series, _months(days), unit, step)
    if unit == "day":
        return _day_gaps(series, days, step)
    step = step or Step(1, unit)
    units = _trading_days(days) if unit == "trading day" else _business_days(series, days, step)
    return _whole_gaps(series, units, unit, step)


def _day_gaps(series: _Series, days: Integers, step: Step | None) -> tuple[Numbers, Step]:
    if step is None and not _common_divisor(series.gaps(days)):
        step = find_periods(days)
    if step and step.cycle:
        periods, step = count_periods(days, step, series.continues)
        return series.gaps(periods), step
    gaps, step = _whole_gaps(series, days + _EPOCH_WEEKDAY, "day", step)  # weeks start on Monday
    for system, weekday in FIRST_DAYS.items() if step.week_system == "" else ():
        if ((days + _EPOCH_WEEKDAY) % 7 == weekday).all():  # a later table must be read alike
            step = replace(step, weeks=system)
    return gaps, step


def _is_daily_or_longer(series: _Series, local: Integers) -> bool:
    """Readings that are a day or more apart need not be at quite the same time of day."""
    if 0 < _short_gap(series.gaps(local)) < 0.75 * _DAY:
        return False
    clock = np.unique(local % _DAY)
    return bool(np.diff(clock, append=clock[0] + _DAY).max() > _DAY / 2)


def _clock_gaps(
    series: _Series, universal: Integers, local: Integers, step: Step | None
) -> tuple[Numbers, Step]:
    if step and step.given:
        return series.gaps(_bins(universal, round(step.count * _SECOND))), step
    elapsed = series.gaps(universal) / _SECOND
    if step is None:
        seconds = _measured_step(elapsed)
        rounded = (round(seconds / size) * size for size in (3600, 60, 1))
        close = (each for each in rounded if abs(each - seconds) < 0.01 * seconds)
        step = Step(next(close, float(f"{seconds:.3g}")), "second")
    # Hours pass evenly in UTC, but readings at 0:00, 6:00, 12:00 and 18:00 follow the local clock.
    for gaps in (elapsed, series.gaps(local) / _SECOND):
        if not _is_uneven(gaps, step, _CLOCK_SLACK).any() and (gaps >= 0).all():
            return np.rint(gaps / step.count), step
    series.refuse_uneven(_is_uneven(elapsed, step, _CLOCK_SLACK), elapsed, step)


def _months(days: Integers) -> Integers:
    return days.astype("M8[D]").astype("M8[M]").astype(np.int64)


def _find_unit(series: _Series, days: Integers) -> str:
    gaps = series.gaps(days)
    if _short_gap(gaps) > 20:
        return "month" if _is_monthly(series, days, gaps) else "day"
    weekday = (days + _EPOCH_WEEKDAY) % 7
    weekends = np.unique(days[1:][(gaps == 3) & (weekday[1:] == 0)])
    is_business = weekday.max() < 5 and len(weekends) >= _LEAST_WEEKENDS and _short_gap(gaps) == 1
    return "business day" if is_business else "day"


def _is_monthly(series: _Series, days: Integers, gaps: Integers) -> bool:
    dates = pd.DatetimeIndex(days.astype("M8[D]"))
    day = dates.day.to_numpy()
    # The first and last business days are within a long weekend of the month's ends.
    if not series.gaps(day).any() or day.max() <= 5 or (dates.days_in_month - day).max() < 5:
        return True
    if _common_divisor(gaps):
        return False  # such as every four weeks
    return bool(np.abs(gaps - _MONTH_DAYS * series.gaps(_months(days))).max() <= 10)


def _business_days(series: _Series, days: Integers, step: Step) -> Integers:
    dates = days.astype("M8[D]")
    if (closed := ~np.is_busday(dates, step.weekdays)).any():
        series.refuse(
            closed, "that is not a business day; step= can be 'day', or such as 'Mon-Sat'"
        )
    return np.asarray(np.busday_count("1970-01-01", dates, step.weekdays), dtype=np.int64)


def _trading_days(days: Integers) -> Integers:
    """Each date in the table follows the one before, unless the break is too long for a holiday."""
    distinct, places = np.unique(days, return_inverse=True)
    gaps = np.diff(distinct, prepend=distinct[0])
    return np.where(gaps > LONGEST_CLOSURE, gaps * 5 // 7, 1).cumsum()[places]
