"""Turns times into whole numbers of steps, and finds the step."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lagwise.arrays import Integers
from lagwise.errors import DataError

_SECONDS = {"second": 1, "minute": 60, "hour": 3600}
_NAMED = {"week": (7, "day"), "quarter": (3, "month"), "year": (12, "month")} | {
    name: (seconds, "second") for name, seconds in _SECONDS.items()
}


@dataclass(frozen=True)
class Step:
    """`count` of a unit: row, number, second, day, business day or month."""

    count: int
    unit: str

    def __str__(self) -> str:
        if self.unit == "number":
            return str(self.count)
        for name, (count, unit) in sorted(_NAMED.items(), key=lambda item: -item[1][0]):
            if unit == self.unit and self.count % count == 0:
                return name if self.count == count else f"{self.count // count} {name}s"
        return self.unit if self.count == 1 else f"{self.count} {self.unit}s"

    @staticmethod
    def parse(text: str | float) -> "Step":
        if not isinstance(text, str) or text.isdigit():
            return Step(int(text), "number")
        count, _, name = text.partition(" ") if text[:1].isdigit() else ("1", "", text)
        name = name.removesuffix("s")
        if name not in (*_NAMED, "day", "business day", "month"):
            raise ValueError(f"step must be a name such as 'day' or '2 weeks', not {text!r}")
        multiple, unit = _NAMED.get(name, (1, name))
        return Step(int(count) * multiple, unit)


def count_steps(times: "pd.Series[Any]", name: str, step: Step | None) -> tuple[Integers, Step]:
    """Each time as a number of steps from the earliest. No time may be missing."""
    if isinstance(times.dtype, pd.PeriodDtype):
        times = times.dt.start_time
    unit = step.unit if step else _find_unit(times)
    units = _count_units(times, name, unit)
    units = units - units.min()
    step = step or Step(max(int(np.gcd.reduce(units)), 1), unit)
    return units // step.count, step


def _find_unit(times: "pd.Series[Any]") -> str:
    if times.dtype.kind != "M":
        return "number"
    local = pd.DatetimeIndex(times.dt.tz_localize(None).unique())
    if (local - local.normalize()).nunique() > 1:
        return "second"
    if local.is_month_end.all() or local.day.nunique() == 1:
        return "month"
    weekdays = local.dayofweek
    if weekdays.nunique() == 5 and weekdays.max() == 4:
        return "business day"
    return "day"


def _count_units(times: "pd.Series[Any]", name: str, unit: str) -> Integers:
    if (unit == "number") != (times.dtype.kind != "M"):
        raise DataError(f"a step in {unit}s does not suit {name!r}, which holds {times.dtype}")
    if unit == "number":
        if (times % 1 != 0).any():
            raise DataError(f"{name!r} must hold dates or whole numbers")
        return times.to_numpy(np.int64)
    if unit == "second":
        return np.asarray(times.dt.as_unit("s").astype(np.int64))
    local = times.dt.tz_localize(None).to_numpy()
    if unit == "business day":
        return np.asarray(np.busday_count("1970-01-01", local.astype("M8[D]")), dtype=np.int64)
    return np.asarray(local.astype("M8[M]" if unit == "month" else "M8[D]"), dtype=np.int64)
