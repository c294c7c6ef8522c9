"""Times in several columns, such as year, month and day, or date and hour."""

import re
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.errors import DataError
from lagwise.tables.date_text import MONTHS, from_fields
from lagwise.tables.keys import key_name
from lagwise.tables.steps import DAY_SECONDS, Step
from lagwise.tables.table import Table
from lagwise.tables.weeks import from_weeks

# By the last word of a column's name that is one of these.
_WORDS = {
    "year": "year yr yy yyyy epiyear",
    "quarter": "quarter qtr",
    "month": "month mon mo mm",
    "dekad": "dekad decad",
    "pentad": "pentad",
    "week": "week wk epiweek",
    "day": "day dy dd doy yday",
    "hour": "hour hr hh time",
    "minute": "minute min",
    "second": "second sec",
}
_ROLES = {word: role for role, words in _WORDS.items() for word in words.split()}
_CLOCK = {"hour": 3600, "minute": 60, "second": 1}
_USUAL = ["year", "month", "day", *_CLOCK]
_DATES = ["quarter", "month", "dekad", "pentad", "week", "day", "month day", "month dekad"]
_DATES += ["month pentad"]


def role_of(name: object) -> str | None:
    """What a column's name says that it counts. "day_of_year" counts days."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower()
    words = re.findall("[a-z]+", re.split(r"(?<=[^a-z])of[^a-z]|(?<=day|eek)of", spaced)[0])
    return next((_ROLES[word] for word in reversed(words) if word in _ROLES), None)


def from_parts(
    table: Table, names: list[str], dates: "pd.Series[Any] | None", step: Step | None
) -> "pd.Series[Any]":
    """`dates` is the first column, if that holds whole dates."""
    roles = _roles(names, dates is not None, step)
    parts = {role: _numbers(table, name, role) for role, name in roles.items()}
    is_blank = pd.concat([*parts.values(), dates], axis=1).isna().any(axis=1).to_numpy()
    if dates is None:
        year = parts["year"]
        is_valid = year.between(1000, 9998).to_numpy() | is_blank
        table.require(roles["year"], is_valid, year, "a year needs four digits")
        dates = _dates(parts, step)
    is_valid = dates.notna().to_numpy() | is_blank
    for role, size in ((role, size) for role, size in _CLOCK.items() if role in parts):
        is_part = parts[role].between(0, 24 if role == "hour" else 60)
        is_valid = is_valid & (is_part.to_numpy() | is_blank)
        dates = dates + _lasting(parts[role].where(is_part) * size)
    if not is_valid.all():
        key = key_name(names)
        table.refuse(key, ~is_valid, table.column(key), "there is no such time")
    return dates.mask(is_blank)


def _lasting(seconds: "pd.Series[float]") -> "pd.Series[Any]":
    """In nanoseconds, a sum with a date before 1678 would overflow."""
    return pd.to_timedelta(seconds.round(3), unit="s").dt.round("ms").dt.as_unit("us")


def _roles(names: list[str], has_date: bool, step: Step | None) -> dict[str, str]:
    """The columns by what they count: as named, or else in the usual order."""
    usual = [*_CLOCK] if has_date else _USUAL
    if not has_date and len(names) == 2:
        is_weekly = step is not None and step.week_system is not None
        usual = ["year", "week" if is_weekly else str(step) if str(step) in _DATES else ""]
    named = [role_of(name) for name in names[has_date:]]
    left = (role for role in usual if role not in named)
    roles = {
        role or next(left, ""): name for role, name in zip(named, names[has_date:], strict=True)
    }
    calendar = " ".join(role for role in _WORDS if role in roles and role not in _CLOCK)
    is_date = not calendar if has_date else calendar.removeprefix("year ") in _DATES
    if len(roles) < len(named) or "" in roles or not is_date or not (has_date or "year" in roles):
        raise DataError(
            f"time= cannot tell what {', '.join(map(repr, names))} count. It takes a year with a "
            "quarter, month, week, dekad, pentad or day; or a year, month and day; or a date. An "
            "hour and a minute may follow. Name the columns so, or give step=, such as 'week'"
        )
    return roles


def _numbers(table: Table, name: str, role: str) -> "pd.Series[float]":
    """Also from "Jan", "Q1", "W05", and in hours from "13:30" or 1330."""
    column = table.column(name)
    if column.dtype.kind == "m":
        return pd.Series(column.dt.total_seconds() / _CLOCK.get(role, np.nan))
    if column.dtype.kind not in "iuf":
        codes, distinct = pd.factorize(column)
        values = np.array(
            [*(_number(str(each).strip().lower(), role) for each in distinct), np.nan]
        )
        is_read = ~np.isnan(values[codes]) | (codes < 0)
        table.require(name, is_read, column, f"that cannot be read as the {role}")
        return pd.Series(values[codes])
    numbers = pd.Series(table.numbers(name, column))
    if role == "hour" and numbers.median() >= 100:
        return numbers // 100 + (numbers % 100).where(numbers % 100 < 60, np.inf) / 60
    is_whole = (numbers % 1 == 0) | numbers.isna() | (role in _CLOCK)
    table.require(name, is_whole.to_numpy(), numbers, f"a {role} must be a whole number")
    return numbers


def _number(text: str, role: str) -> float:
    if role == "month" and text.rstrip(".") in MONTHS:
        return MONTHS[text.rstrip(".")]
    clock = re.fullmatch(r"(\d\d?)[:.]([0-5]\d)(?:[:.]([0-5]\d))? ?([ap]m)?", text, re.ASCII)
    if role == "hour" and clock:
        hour = int(clock[1]) % 12 + 12 * (clock[4] == "pm") if clock[4] else int(clock[1])
        return hour + int(clock[2]) / 60 + int(clock[3] or 0) / 3600
    found = re.fullmatch(rf"(?:{role}|{role[0]})? ?(\d{{1,4}})(?:\.0)?", text, re.ASCII)
    if found and role == "hour" and len(found[1]) > 2:
        return _number(f"{found[1][:-2]}:{found[1][-2:]}", role)
    return float(found[1]) if found else np.nan


def _dates(parts: dict[str, "pd.Series[float]"], step: Step | None) -> "pd.Series[Any]":
    year = parts["year"]
    if "week" in parts:
        return from_weeks(year, parts["week"], (step and step.week_system) or "")
    if "quarter" in parts:
        return from_fields(year, 3 * parts["quarter"] - 2, 1)
    role, width = next(
        (pair for pair in (("dekad", 10), ("pentad", 5), ("day", 1)) if pair[0] in parts), ("", 1)
    )
    number = parts.get(role, pd.Series(1, year.index)) - 1
    if "month" in parts:
        return from_fields(year, parts["month"], 1 + width * number)
    if role == "dekad":
        return from_fields(year, 1 + number // 3, 1 + 10 * (number % 3))
    days = _lasting(DAY_SECONDS * width * number.where(number.between(0, 365)))
    dates: pd.Series[Any] = from_fields(year, 1, 1) + days
    return dates.where(dates.dt.year == year)
