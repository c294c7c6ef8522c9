"""Draws to the four columns that every table has."""

from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Floats


def tail_shares(level: float) -> tuple[float, float]:
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
    return (1 - level) / 2, (1 + level) / 2


def summarise(draws: Floats, index: "pd.Index[Any]", level: float) -> pd.DataFrame:
    """`draws` has a row for each draw and a column for each entry of `index`."""
    ordered = np.sort(draws.T, axis=1)  # several times as fast as selecting from unsorted draws
    lower, upper = np.quantile(ordered, tail_shares(level), axis=1)
    spread = ordered.std(axis=1, ddof=int(len(draws) > 1))
    return pd.DataFrame(
        {"mean": ordered.mean(axis=1), "sd": spread, "lower": lower, "upper": upper}, index=index
    )


def summarise_effects(
    draws: Floats, index: "pd.Index[Any]", level: float, ratio: bool
) -> pd.DataFrame:
    """Of effects on the link scale, or with `ratio` of their exponentials."""
    return (summarise_ratios if ratio else summarise)(draws, index, level)


def summarise_ratios(logs: Floats, index: "pd.Index[Any]", level: float) -> pd.DataFrame:
    """The mean is that of the logs, as dlnm's is: the ratios' own can lie above their interval."""
    with np.errstate(over="ignore", invalid="ignore"):
        return summarise(np.exp(logs), index, level).assign(mean=np.exp(logs.mean(axis=0)))
