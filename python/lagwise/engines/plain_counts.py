"""What the zero-inflated Poisson model reads of plain counts, and what they leave open."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from lagwise.base import limits
from lagwise.base.errors import DataError
from lagwise.base.notes import Note, Wording
from lagwise.families.counts import WHOLE, are_counts
from lagwise.tables.missing_codes import check_extremes, find_codes, refuse_codes
from lagwise.tables.table import Table

VAGUE_GAMMA = (0.01, 0.01)
_FEWEST_REPEATS = 5

_ONE = Wording(
    "one_count", "A single count cannot tell theta from lambda, so the priors decide much."
)
_ALL_ZERO = Wording(
    "all_zero",
    "Every count is zero, so the data cannot tell theta from lambda: either theta is near 1 or "
    "lambda is near 0, and the priors decide.",
)
_NO_ZERO = Wording("no_zero", "No count is zero, so the data say only that theta is small.")
_FEW_REPEATS = Wording(
    "few_repeats",
    "Too few counts are above 1 for the data to tell theta from lambda. They fix the mean, "
    "(1 - theta) lambda, and the priors decide much of the rest.",
)
_PULLED = Wording(
    "prior_pulls",
    "Counts this large feel the default prior, which lowers lambda by {percent:.2g}%; "
    "lambda_prior=(0.01, {rate:.0e}) would not.",
)


@dataclass(frozen=True)
class Totals:
    size: int
    zeros: int
    repeats: int  # counts of 2 or more
    total: float

    @staticmethod
    def of(frequencies: xr.DataArray) -> "Totals":
        values, times = frequencies["count"].values.astype(float), frequencies.values
        zeros, repeats = int(times[values == 0].sum()), int(times[values > 1].sum())
        return Totals(int(times.sum()), zeros, repeats, float(values @ times))

    def notes(self, gamma: tuple[float, float]) -> Iterator[Note]:
        positives = self.size - self.zeros
        if self.size == 1:
            yield _ONE()
        elif not positives:
            yield _ALL_ZERO()
        elif not self.zeros:
            yield _NO_ZERO()
        elif self.repeats < _FEWEST_REPEATS and self.total < 3 * positives:
            yield _FEW_REPEATS()
        # The default prior's rate acts as a hundredth of a count of zero, which huge counts feel.
        pull = gamma[1] / (gamma[1] + positives)
        if gamma == VAGUE_GAMMA and pull * np.sqrt(self.total) > 0.5:
            yield _PULLED(percent=100 * pull, rate=0.01 * positives / self.total)


def tally(counts: Any, extremes: str) -> xr.DataArray:
    """The frequency of each distinct count, along the dimension `count`."""
    check_extremes(extremes)
    series = _as_series(counts)
    name = "counts" if series.name is None else str(series.name)
    table = Table(series.to_frame())
    is_plain = isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf"
    numbers = series.to_numpy() if is_plain else table.numbers(name, series)
    values, frequencies = np.unique(numbers, return_counts=True)
    if extremes != "keep" and (codes := find_codes(values.astype(float))).size:
        refuse_codes(table, name, numbers, codes)
    if not are_counts(values).all():
        table.require(name, ~np.isnan(numbers), numbers, "a count cannot be missing")
        table.require(name, numbers < 2.0**53, numbers, "a count must be below 2^53")
        table.require(name, are_counts(numbers), numbers, WHOLE)
    return xr.DataArray(frequencies, {"count": values.astype(np.int64)}, name="frequency")


def _as_series(counts: Any) -> "pd.Series[Any]":
    if isinstance(counts, pd.DataFrame) and counts.shape[1] == 1:
        counts = counts.iloc[:, 0]
    if isinstance(counts, str | bytes | set | dict) or not hasattr(counts, "__len__"):
        raise DataError(f"counts must be a list, array or Series, not {type(counts).__name__}")
    if getattr(counts, "ndim", 1) != 1:
        raise DataError(f"counts must have one dimension, not {counts.ndim}")
    if not 0 < len(counts) <= limits.ROWS:
        raise DataError(f"there are {len(counts):,} counts; give from 1 to {limits.ROWS:,}")
    if isinstance(counts, pd.Series | np.ndarray):  # a masked array keeps its gaps this way
        return pd.Series(counts, copy=False)
    try:
        values = np.asarray(counts)
    except ValueError as error:
        raise DataError("counts must be a flat sequence of numbers") from error
    return _as_series(values)
