"""Numbers with the digits that their intervals support."""

import math
from typing import Any

import pandas as pd

from lagwise.base.arrays import evenly

Texts = tuple[str, str, str]  # of a mean and the two ends of its interval


def rounded(value: float, width: float, sign: str = "") -> str:
    """`value`, to the second digit of `width`, which is that of its interval."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else f"{value:{sign}}"
    if not 0 < width < math.inf:
        return f"{value:{sign}.4g}"
    decimals = 1 - math.floor(math.log10(width))
    # Rounding must not turn an interval's end into zero, which would hide its side of zero.
    if value and round(value, decimals) == 0:
        decimals = -math.floor(math.log10(abs(value)))
    if not -9 < decimals < 9:
        digits = math.floor(math.log10(abs(value))) + decimals if value else 0
        return f"{value:{sign}.{min(max(digits, 1), 15)}e}"
    return f"{round(value, decimals):{sign},.{max(decimals, 0)}f}"


def plain_texts(mean: float, lower: float, upper: float, sign: str = "") -> Texts:
    """The mean is left blank if a long tail has drawn it out of its interval."""
    middle, low, high = (rounded(value, upper - lower, sign) for value in (mean, lower, upper))
    return middle * bool(lower <= mean <= upper or middle in (low, high)), low, high


def ratio_texts(mean: float, lower: float, upper: float, *, percent: bool = False) -> Texts:
    """Each ratio keeps two digits of its own, however far the upper end is."""

    def text(ratio: float) -> str:
        width = min(ratio, upper - lower)
        return rounded(100 * (ratio - 1), 100 * width, "+") if percent else rounded(ratio, width)

    return text(mean), text(lower), text(upper)


def some_rows(table: pd.DataFrame, most: int) -> pd.DataFrame:
    """Evenly spaced rows of a table of effects, with short labels."""
    rows = table.iloc[evenly(len(table), most)]
    parts = [_short(rows.index.get_level_values(each)) for each in range(rows.index.nlevels)]
    return rows.set_axis(
        pd.Index([*map(", ".join, zip(*parts, strict=True))], name=rows.index.name)
    )


def _short(values: "pd.Index[Any]") -> list[str]:
    if isinstance(values, pd.DatetimeIndex):
        is_long = values.max() - values.min() > pd.Timedelta(days=len(values))
        return [*values.round("D" if is_long else "min").astype(str)]
    return [f"{value:.5g}" if isinstance(value, float) else str(value) for value in values]
