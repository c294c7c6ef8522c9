"""The time between one row and the next, and how people spell it."""

import math
import re
from dataclasses import dataclass, field, replace
from numbers import Real

from lagwise.base.records import saved
from lagwise.tables.weeks import FROM_JANUARY, ISO, MMWR

DAY_SECONDS = 86_400
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_WEEKDAYS = tuple(day[:3].lower() for day in WEEKDAYS)
_MONDAY_TO_FRIDAY = "1111100"

# Largest first, within each unit.
_NAMES = {
    "year": (12, "month"),
    "quarter": (3, "month"),
    "month": (1, "month"),
    "week": (7, "day"),
    "day": (1, "day"),
    "business day": (1, "business day"),
    "trading day": (1, "trading day"),
    "hour": (3600, "second"),
    "minute": (60, "second"),
    "second": (1, "second"),
}
_OTHER_SPELLINGS = {  # with the frequencies of pandas
    "year": "y yr a annual annually yearly ys ye bys bye",
    "quarter": "q qtr quarterly qs qe bq bqs bqe",
    "month": "M MS mo mon monthly me bm bms bme",
    "week": "w wk weekly",
    "day": "d daily calendarday",
    "business day": "b bd bday business businessdaily weekday workday workingday",
    "trading day": "trading",
    "hour": "h hr hourly",
    "minute": "min t",
    "second": "s sec",
}
_SPELLINGS = {
    spelling: _NAMES[name]
    for name, others in _OTHER_SPELLINGS.items()
    for spelling in (name.replace(" ", ""), *others.split())
} | {
    **dict.fromkeys(["fortnight", "fortnightly"], (14, "day")),
    **dict.fromkeys(["halfyear", "halfyearly", "semiannual"], (6, "month")),
    **dict.fromkeys(["halfhour", "halfhourly"], (1800, "second")),
    "decade": (120, "month"),
}
_RESTARTS = {"month": "from the 1st", "year": "from 1 January"}
_PERIODS = {"dekad": 10, "dekadal": 10, "halfmonth": 15, "semimonthly": 15}
_WEEKS = {"isoweek": ISO, "mmwrweek": MMWR, "mmwr": MMWR, "epiweek": MMWR, "usweek": MMWR}


@saved("step", "count unit weekdays given cycle periods weeks")
@dataclass(frozen=True)
class Step:
    """`count` of a unit: row, number, second, day, business day, trading day or month.

    Attributes:
        weekdays: Which days from Monday to Sunday are business days.
        given: The user chose the step, so each time counts in the step in which it falls.
            With a step that was found, the times must be evenly spaced.
        cycle: "month" or "year", if the count of days starts again with each.
        periods: How many steps a cycle has, once a table has shown that.
        weeks: The system in which numbered weeks are read, once it is known.
    """

    count: float
    unit: str
    weekdays: str = _MONDAY_TO_FRIDAY
    given: bool = field(default=False, compare=False)
    cycle: str = ""
    periods: int = field(default=0, compare=False)
    weeks: str = field(default="", compare=False)

    @property
    def week_system(self) -> str | None:
        """None unless the step is in weeks, and empty if their system is not known."""
        if self.unit != "day" or self.count % 7 or self.cycle == "month":
            return None
        return FROM_JANUARY if self.cycle else self.weeks

    def __str__(self) -> str:
        if self.cycle:
            text = f"{Step(self.count, self.unit)} {_RESTARTS[self.cycle]}"
            return "dekad" if (self.count, self.cycle) == (10, "month") else text
        if self.unit == "number":
            return f"{self.count:.12g}"
        for name, (size, unit) in _NAMES.items():
            if unit == self.unit and self.count % size == 0:
                return name if self.count == size else f"{self.count / size:.12g} {name}s"
        return self.unit if self.count == 1 else f"{self.count:.12g} {self.unit}s"

    @property
    def plural(self) -> str:
        """What lags are counted in, such as "days" or "steps of 2 weeks"."""
        name = str(self)
        return f"{name}s" if name in (*_NAMES, "dekad", "row") else f"steps of {name}"

    @staticmethod
    def parse(text: str | float) -> "Step":
        """From a number, or text such as "weekly", "2 weeks", "15min" or "Mon-Sat"."""
        step = None
        if isinstance(text, str | Real) and not isinstance(text, bool):
            step = (
                _parse_working_week(str(text))
                or _parse_calendar(str(text))
                or _parse_multiple(str(text))
            )
        if step is None:
            raise ValueError(
                "step must be a positive number or text such as 'hour', 'day', 'business day', "
                "'trading day', '2 weeks', 'MMWR week', 'dekad', '8 days from 1 January', 'month', "
                f"'quarter' or 'year', not {text!r}"
            )
        return step


def _parse_working_week(text: str) -> Step | None:
    ends = [day.strip()[:3] for day in re.split("-| to ", text.lower())]
    if len(ends) != 2 or not set(ends) <= set(_WEEKDAYS):
        return None
    first, last = map(_WEEKDAYS.index, ends)
    weekdays = "".join(str(int((day - first) % 7 <= (last - first) % 7)) for day in range(7))
    return Step(1, "business day", weekdays, given=True)


def _parse_calendar(text: str) -> Step | None:
    word = re.sub(r"[ _-]", "", text.lower()).removesuffix("s")
    if word in _WEEKS:
        return Step(7, "day", given=True, weeks=_WEEKS[word])
    if word in _PERIODS:
        return Step(_PERIODS[word], "day", given=True, cycle="month")
    for (cycle, words), longest in zip(_RESTARTS.items(), (15, 183), strict=True):
        length, is_found, rest = text.lower().partition(words.lower())
        step = _parse_multiple(length) if is_found and not rest else None
        if step and step.unit == "day" and 1 < step.count <= longest:
            return replace(step, cycle=cycle)
    return None


def _parse_multiple(text: str) -> Step | None:
    text = re.sub(r"(?<=[A-Z])-[A-Z]{3}$", "", text.strip())  # the anchor of W-MON or QE-DEC
    if not text or not (found := re.fullmatch(r"(\d*\.?\d+(?:e[+-]?\d+)?)?(\D*)", text)):
        return None
    count, name = float(found[1] or 1), re.sub(r"[ _-]", "", found[2])
    size, unit = 1, "number"
    if name or not found[1]:
        spellings = (name, name.lower(), name.lower().removesuffix("s"))
        if not (known := [_SPELLINGS[each] for each in spellings if each in _SPELLINGS]):
            return None
        size, unit = known[0]
    count *= size
    if unit == "second" and count % DAY_SECONDS == 0:
        count, unit = count / DAY_SECONDS, "day"
    if not 1e-6 <= count <= 1e12 and (unit != "number" or not 0 < count < math.inf):
        return None
    if count.is_integer():
        return Step(int(count), unit, given=True)
    return Step(count, unit, given=True) if unit in ("number", "second") else None
