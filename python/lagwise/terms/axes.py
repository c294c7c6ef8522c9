"""Values of a variable that holds numbers, or dates as days from 1970."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Floats
from lagwise.formula.splines import as_days
from lagwise.terms.exposure_basis import locate


def places_on_axis(
    given: Any, percentiles: Floats, variable: str, is_date: bool, argument: str
) -> Floats:
    """From one or several values, or percentiles such as "90%"."""

    def as_number(value: Any) -> Any:
        if not is_date or str(value).endswith("%"):
            return value
        try:
            if not isinstance(value, Real):
                return as_days(pd.Series([pd.Timestamp(value)]))[0]
        except (TypeError, ValueError):
            pass
        raise ValueError(f"{variable!r} holds dates, so give a date, not {value!r}")

    values = given if pd.api.types.is_list_like(given) and np.ndim(given) else [given]
    return locate([*map(as_number, values)], percentiles, argument, f"values of {variable}")


def as_index(places: Floats, is_date: bool) -> "pd.Index[Any]":
    return pd.to_datetime(places, unit="D").round("s") if is_date else pd.Index(places)
