"""Dates written as text. All of a column is read one way, and only if no other way fits."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta, timezone
from typing import Any

import numpy as np
import pandas as pd

from lagwise.tables.weeks import from_weeks

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), start=1)
    for length in (3, 4, None)
}
_FILLER = re.compile(
    r"\b(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?\b|(?<=\d)(st|nd|rd|th)\b|\bof\b"
    r"|[年月日년월일]"
)
_MARKS = {"q": "q", "qtr": "q", "w": "w", "wk": "w", "week": "w", "m": "m"}
_CLOCK = (
    r"(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))? ?(?P<half>[ap]m)? ?"
    r"(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?)?$"
)
_LAST_SHORT_YEAR = 49  # a series that ends in '49 ends in 2049, and one in '50 in 1950
_UNREADABLE = "that is not a date, or is not written like the others; 2020-01-31 is always read"


class UnreadableDates(ValueError):
    """`labels` are those of the values at fault."""

    def __init__(self, labels: "pd.Index[Any]", cause: str) -> None:
        super().__init__(cause)
        self.labels = labels

    @staticmethod
    def unless(valid: "pd.Series[bool]", cause: str) -> None:
        if not valid.all():
            raise UnreadableDates(valid.index[~valid], cause)


def from_fields(year: "pd.Series[Any]", month: Any, day: Any) -> "pd.Series[Any]":
    """Dates, missing where the calendar has no such day."""
    fields = pd.DataFrame({"year": year, "month": month, "day": day})
    valid = year.between(1, 9999) & fields["month"].between(1, 12) & fields["day"].between(1, 31)
    years, months, days = fields.where(valid, 1).to_numpy(np.int64).T
    first = (12 * (years - 1970) + months - 1).astype("M8[M]")
    dates = first.astype("M8[D]") + (days - 1)
    valid &= dates.astype("M8[M]") == first
    return pd.Series(dates.astype("M8[us]"), year.index).where(valid)


def parse_dates(
    text: "pd.Series[str]", date_format: str | None = None, weeks: str = ""
) -> "pd.Series[Any]":
    """Read text without gaps. `date_format` is one of `ORDERS`, or a format for `strptime`."""
    if date_format and date_format not in ORDERS:
        return _in_format(text, date_format)
    zone = "Z" if text.str.endswith("Z").all() else ""  # pandas 2 would accept a mixture
    if text.str.fullmatch(r"\d{4}-\d\d-\d\d([T ][\d:.]+)?" + zone).all():
        with suppress(ValueError):  # the general way, below, names the value at fault
            return pd.to_datetime(text, format="ISO8601")
    text = text.str.replace("\n", " ")
    days = text.str.replace(f"(?i)[T ,_]+{_CLOCK}", "", regex=True)
    clocks = text.str.replace(r"(?i)^[^:]*[T ,_]", "", regex=True).where(days != text, "0:00")
    dates = read_each_once(days, lambda distinct: _parse_days(distinct, date_format, weeks))
    clock = read_each_once(clocks, _parse_clocks)
    return _with_zone(dates + clock["time"], clock["offset"])


def _in_format(text: "pd.Series[str]", date_format: str) -> "pd.Series[Any]":
    has_offsets = date_format.endswith("%z")  # pandas takes several only as times in UTC
    dates = pd.to_datetime(text, format=date_format, errors="coerce", utc=has_offsets)
    UnreadableDates.unless(dates.notna(), f"that is not a date like {date_format}")
    if not has_offsets:
        return dates
    offsets = text.str.extract(r"(Z|[+-][\d:]+)$")[0].map(_offset_minutes).astype(float)
    return _with_zone(
        dates.dt.tz_localize(None) + offsets.to_numpy(np.int64).astype("m8[m]"), offsets
    )


def read_each_once(values: "pd.Series[Any]", read: Callable[["pd.Series[Any]"], Any]) -> Any:
    """`read` sees only the distinct values. Missing ones, and those that it omits, stay missing."""
    codes, distinct = pd.factorize(values)
    try:
        return read(pd.Series(distinct, dtype=distinct.dtype)).reindex(codes).set_axis(values.index)
    except UnreadableDates as error:
        raise UnreadableDates(values.index[np.isin(codes, error.labels)], str(error)) from None


def _parse_clocks(text: "pd.Series[str]") -> pd.DataFrame:
    """The time of day, and the minutes of its UTC offset if it has one."""
    fields = text.astype(str).str.extract(_CLOCK, re.IGNORECASE)
    hour, minute, second = (fields[name].astype(float) for name in ("hour", "minute", "second"))
    half = fields["half"].str.lower()
    UnreadableDates.unless(hour <= np.where(half.isna(), 24, 12), "there is no such hour")
    hour = hour.where(half.isna(), hour % 12 + 12 * (half == "pm"))
    microseconds = np.rint(1e6 * (3600 * hour + 60 * minute + second.fillna(0)).to_numpy())
    offset = fields["zone"].map(_offset_minutes, na_action="ignore").astype(float)
    UnreadableDates.unless(~(offset.abs() >= 1440), "there is no such offset")
    return pd.DataFrame({"time": microseconds.astype(np.int64).view("m8[us]"), "offset": offset})


def _with_zone(local: "pd.Series[Any]", offsets: "pd.Series[float]") -> "pd.Series[Any]":
    if not (stated := offsets.notna()).any():
        return local
    UnreadableDates.unless(stated == (stated.mean() > 0.5), "only some times have a UTC offset")
    minutes = offsets.to_numpy(np.int64)
    if np.ptp(minutes) == 0:
        zoned: pd.Series[Any] = local.dt.tz_localize(timezone(timedelta(minutes=int(minutes[0]))))
        return zoned
    # Across a clock change, days are evenly spaced by the local clock, and hours by UTC.
    universal: pd.Series[Any] = local - minutes.astype("m8[m]")
    local_step, universal_step = (
        np.gcd.reduce(np.diff(each.to_numpy().view(np.int64))) for each in (local, universal)
    )
    return local if local_step > universal_step else universal.dt.tz_localize("UTC")


def _offset_minutes(zone: str) -> int:
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    return (60 * int(digits[:2]) + int(digits[2:])) * (-1 if "-" in zone else 1)


def _split(text: str) -> tuple[str, float, float, float]:
    """A date's shape and its numbers. In the shape, Y is a number of four digits, n one of fewer,
    b a month's name, and q, w and m mark a quarter, week or month."""
    shape, numbers = "", []
    for token in re.findall(r"\d+|[^\W\d_]+", _FILLER.sub(" ", text.lower())):
        if token in MONTHS:
            shape += "b"
            numbers.append(MONTHS[token])
        elif token.isdecimal() and len(token) in (1, 2, 4):
            shape += "Y" if len(token) == 4 else "n"
            numbers.append(int(token))
        else:
            shape += _MARKS.get(token, "?")
    first, second, third = [*numbers, np.nan, np.nan, np.nan][:3]
    return shape, first, second, third


# The order of year, month and day (or quarter or week) that each shape can have.
_SHAPES = {
    **dict.fromkeys(["Ynn", "Ybn"], ("ymd",)),
    **dict.fromkeys(["Yn", "Yb", "Ymn"], ("ym",)),
    **dict.fromkeys(["nY", "bY"], ("my",)),
    **dict.fromkeys(["qnY", "nqY", "qnn", "nqn"], ("qy",)),
    "nnY": ("dmy", "mdy"),
    "nnn": ("dmy", "mdy", "ymd"),
    "nbY": ("dmy",),
    "nbn": ("dmy", "ymd"),
    "bnY": ("mdy",),
    "bnn": ("mdy",),
    "bn": ("my", "md"),
    "Yqn": ("yq",),
    "Ywn": ("yw",),
    "wnY": ("wy",),
}


def _parse_days(text: "pd.Series[str]", order: str | None, weeks: str) -> "pd.Series[Any]":
    split = pd.DataFrame([_split(each) for each in text], columns=["shape", 0, 1, 2])
    shape = str(split["shape"].mode()[0])
    if shape not in _SHAPES:
        raise UnreadableDates(text.index[~split["shape"].isin(_SHAPES)], _UNREADABLE)
    UnreadableDates.unless(split["shape"] == shape, _UNREADABLE)
    orders = [order] if order in _SHAPES[shape] else _SHAPES[shape]
    readings = {each: _assemble(split, each, "Y" in shape, weeks) for each in orders}
    best = max(readings.values(), key=lambda dates: dates.count())
    UnreadableDates.unless(best.notna(), f"there is no such {'week' if 'w' in shape else 'date'}")
    readings = {each: dates for each, dates in readings.items() if dates.notna().all()}
    if "ymd" in readings and len(readings) > 1:
        readings = _without_implausible_years(readings, text)
    (first, dates), *others = readings.items()
    for other, rival in others:
        if not (same := dates == rival).all():
            raise UnreadableDates(text.index[~same], _ambiguity(first, other))
    return dates


def _assemble(split: pd.DataFrame, order: str, has_century: bool, weeks: str) -> "pd.Series[Any]":
    fields = {letter: split[place] for place, letter in enumerate(order)}
    year = fields.get("y", pd.Series(2000, split.index))
    if "y" in fields and not has_century:
        year = _with_century(year)
    if "w" in fields:
        return from_weeks(year, fields["w"], weeks)
    month = 3 * fields["q"] - 2 if "q" in fields else fields["m"]
    return from_fields(year, month, fields.get("d", 1))


def _with_century(years: "pd.Series[Any]") -> "pd.Series[Any]":
    """Keeps the series in one piece, so that 59 to 09 is 1959 to 2009."""
    distinct = np.unique(years)
    last = distinct[np.argmax(np.diff(distinct, append=distinct[0] + 100))]
    return years + np.where(years > last, -100, 0) + (2000 if last <= _LAST_SHORT_YEAR else 1900)


def _without_implausible_years(
    readings: dict[str, "pd.Series[Any]"], text: "pd.Series[str]"
) -> dict[str, "pd.Series[Any]"]:
    """31/01/20 could be in 2031. The year is at the end that makes the dates run day by day."""
    # But the months from 01/01/01 to 01/12/20 would then be days of 2001, and so would the years.
    is_monthly = len(text) > 1 and any(
        28 <= np.median(np.abs(np.diff(dates.to_numpy("M8[D]").view(np.int64)))) <= 31
        for dates in readings.values()
    )
    daily = {
        order == "ymd"
        for order, dates in readings.items()
        if len(dates) > max(31 if order == "ymd" else 12, 0.6 * (dates.max() - dates.min()).days)
        and not is_monthly
    }
    if not daily and re.search("[a-z]", text.iloc[0].lower()):
        return {"dmy": readings["dmy"]}  # 31-Jan-20 is how spreadsheets write dates
    return {o: d for o, d in readings.items() if (o == "ymd") in daily} if daily else readings


def _ambiguity(first: str, second: str) -> str:
    if second == "md":
        ways, settings = "a month with its year or with its day", "'%b-%y'"
    else:
        ways, settings = f"{ORDERS[first]} or {ORDERS[second]}", f"'{first}' or '{second}'"
    return (
        f"that could be {ways}; settle it with {settings} as --date-format, or as date_format= "
        "of lagwise.read_table, or convert the column with pandas.to_datetime"
    )
