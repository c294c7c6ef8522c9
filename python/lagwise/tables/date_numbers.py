"""Numbers that spell dates, such as 20200131, 202001 and 1990.25.

Taken as plain numbers, they would jump at the end of each month or year.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from lagwise.tables.date_text import UnreadableDates, from_fields
from lagwise.tables.weeks import from_weeks

_FIRST_YEAR, _LAST_YEAR = 1500, 2300
_LAST_OF_A_CYCLE = {100: (12, 30, 31, 52, 53), 1000: (365, 366)}
_MOSTLY = 0.9  # with this share of dates, the other numbers are mistakes


def decode_dates(numbers: "pd.Series[Any]", weeks: str | None = None) -> "pd.Series[Any]":
    """The dates that the distinct `numbers` spell, or else the numbers. `weeks` is the
    `week_system` of their step."""
    UnreadableDates.unless(numbers.abs() < np.inf, "a time must be finite")
    is_whole = bool((numbers % 1 == 0).all())
    numbers = _padded(numbers) if is_whole else numbers
    readings = (_whole_readings if is_whole else _fractional_readings)(numbers, weeks)
    for spelling, dates in readings:
        if dates.notna().mean() >= _MOSTLY:
            UnreadableDates.unless(dates.notna(), f"the others are dates like {spelling}")
            return dates
    if is_whole:
        _refuse_unclear_digits(numbers)
        _refuse_cycles(numbers)
    else:
        _refuse_days_without_years(numbers)
    return numbers


def _padded(numbers: "pd.Series[Any]") -> "pd.Series[Any]":
    """20209 beside 202010 is 202009. As it stands, it would come before 201912."""
    is_short = numbers < 100_000
    if is_short.all() or not is_short.any():
        return numbers
    padded = numbers.mask(is_short, numbers // 10 * 100 + numbers % 10)
    year, rest = divmod(padded, 100)
    is_date = year.between(_FIRST_YEAR, _LAST_YEAR) & rest.between(1, 53)
    return padded if is_date.all() and padded.is_unique else numbers


def _are_years(years: "pd.Series[Any]") -> bool:
    return bool(years.between(_FIRST_YEAR, _LAST_YEAR).mean() >= _MOSTLY)


def _whole_readings(
    numbers: "pd.Series[Any]", weeks: str | None
) -> Iterator[tuple[str, "pd.Series[Any]"]]:
    digits = next((n for n in (1, 2, 3, 4, 6, 8, 10) if _are_years(numbers // 10**n)), 0)
    if not digits:
        return
    year, rest = divmod(numbers, 10**digits)
    # Within one year, weeks and days of the year count up like any other number.
    several_years = year.nunique() > 1
    if digits == 1 and several_years:
        yield "20201, a year and quarter", from_fields(year, 3 * rest - 2, 1)
    if digits == 2 and weeks is None:
        yield "202001, a year and month", from_fields(year, rest, 1)
    if digits == 2 and (weeks is not None or (several_years and rest.max() in (52, 53))):
        yield "202001, a year and week", from_weeks(year, rest, weeks or "")
    if digits == 3 and several_years:
        dates = from_fields(year, 1, 1) + pd.to_timedelta(rest - 1, unit="D")
        yield "2020031, a year and its day", dates.where(dates.dt.year == year)
    if digits >= 4:
        month_and_day, clock = divmod(rest * 10 ** (10 - digits), 10**6)
        hour, minute, second = clock // 10**4, clock // 100 % 100, clock % 100
        dates = from_fields(year, month_and_day // 100, month_and_day % 100)
        dates += pd.to_timedelta(3600 * hour + 60 * minute + second, unit="s")
        valid = (hour <= 24) & (minute < 60) & (second < 60)
        yield "20200131235900"[: 4 + digits], dates.where(valid)


def _fractional_readings(
    numbers: "pd.Series[Any]", weeks: str | None
) -> Iterator[tuple[str, "pd.Series[Any]"]]:
    whole, fraction = divmod(numbers, 1)

    def decimals(places: int) -> "pd.Series[Any]":
        scaled: pd.Series[Any] = fraction * 10**places
        return scaled.round().where((scaled - scaled.round()).abs() < 0.01)

    if whole.max() <= 12 and whole.nunique() > 1 and _are_years(decimals(4)):
        yield "1.2020, a month and year", from_fields(decimals(4), whole, 1)
    if not _are_years(whole):
        return
    if whole.nunique() > 1:
        if decimals(2).max() in (52, 53) and decimals(2).nunique() > 12:
            yield "2020.01, a year and week", from_weeks(whole, decimals(2), weeks or "")
        yield "2020.01, a year and month", from_fields(whole, decimals(2), 1)
        yield "2020.1, a year and quarter", from_fields(whole, 3 * decimals(1) - 2, 1)
    for part_of_month in (0, 0.5):
        exact = 12 * numbers - part_of_month
        months = exact.round()
        if (exact - months).abs().max() < 0.13 and months.is_unique:
            yield "2020.25, a fraction of a year", from_fields(months // 12, months % 12 + 1, 1)


def _refuse_unclear_digits(numbers: "pd.Series[Any]") -> None:
    """Such as 31012020 or 200131, whose order cannot be told and whose differences mean nothing."""
    if not numbers.between(101, 31_129_999).all():
        return
    readings = []
    head, year = divmod(numbers, 10_000)
    if _are_years(year) and head.nunique() > 1:
        first, second = divmod(head, 100)
        readings += [(year, head, 1), (year, first, second), (year, second, first)]
    head, day = divmod(numbers, 100)
    if len(numbers) > 28 and numbers.between(10_000, 999_999).all() and head.nunique() > 1:
        readings.append((2000 + head // 100, head % 100, day))
    if any(from_fields(*fields).notna().all() for fields in readings):
        raise UnreadableDates(
            numbers.index, "these look like dates without separators; write them like 2020-01-31"
        )


def _refuse_cycles(numbers: "pd.Series[Any]") -> None:
    """Such as 2012 then 2101, where the last digits start again as a calendar's do."""
    for base, ends in _LAST_OF_A_CYCLE.items():
        cycle, place = divmod(numbers, base)
        ended = cycle[place.isin(ends)]
        if place.between(1, max(ends)).all() and (ended + 1).isin(cycle[place == 1]).any():
            raise UnreadableDates(
                numbers.index,
                "these start again like months, weeks or days; write them like 2020-01-31, or give "
                "a format such as %y%m as --date-format (date_format= in Python)",
            )


def _refuse_days_without_years(numbers: "pd.Series[Any]") -> None:
    """Such as 31.01, which as a number would come after 01.02."""
    day, month = divmod((100 * numbers).round(6), 100)
    if day.between(1, 31).all() and month.isin(range(1, 13)).all() and day.nunique() > 12:
        raise UnreadableDates(
            numbers.index, "these look like days and months; write them like 2020-01-31"
        )
