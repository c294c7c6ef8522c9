"""Fills short gaps in an exposure with their conditional means under an autoregression."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.base.errors import DataError
from lagwise.tables.calendar import Calendar

LONGEST_GAP = 5
_HIGHEST_ORDER = 8  # enough for a weekly cycle in daily data
_FEWEST_PAIRS = 20


@dataclass(frozen=True)
class Filled:
    """A series at the calendar's keys, and at the absent ones that were filled."""

    keys: Integers
    series: Floats
    is_filled: Flags


def fill_gaps(name: str, series: Floats, calendar: Calendar) -> Filled:
    """A deleted row and a blank value are the same gap. It needs a value on each side."""
    # On this grid a long gap, or the boundary between groups, is just too long to be filled.
    spans = np.minimum(np.diff(calendar.keys, append=calendar.keys[-1] + 1), LONGEST_GAP + 2)
    rows, places = np.cumsum(spans) - spans, np.arange(spans.sum())
    keys = np.repeat(calendar.keys - rows, spans) + places
    values = np.full(len(places), np.nan)
    values[rows] = series
    seen = ~np.isnan(values)
    before = np.maximum.accumulate(np.where(seen, places, -np.inf))
    after = np.minimum.accumulate(np.where(seen, places, np.inf)[::-1])[::-1]
    gaps = ~seen & (after - before <= LONGEST_GAP + 1)
    if gaps.any():
        if np.count_nonzero(seen[1:] & seen[:-1]) < _FEWEST_PAIRS:
            raise DataError(
                f"{name!r} has too few values at consecutive steps to learn how to fill its gaps"
            )
        groups = np.repeat(calendar.groups, spans)
        totals = np.bincount(groups, np.where(seen, values, 0))
        means = (totals / np.maximum(np.bincount(groups, seen), 1))[groups]
        low, high = np.nanmin(values), np.nanmax(values)
        unit = (high - low) or 1.0
        estimates = conditional_means((values - means) / unit, gaps)
        values[gaps] = np.clip(means[gaps] + unit * estimates, low, high)
    kept = gaps.copy()
    kept[rows] = True
    return Filled(keys[kept], values[kept], gaps[kept])


def whitening_filters(values: Floats) -> Floats:
    """Row k, applied to a value and the k before it, gives an innovation of unit variance.

    The autoregression is Burg's, which is always stationary, on the stretches with no NaN. Its
    order has the least BIC.
    """
    filters, scores = np.zeros((_HIGHEST_ORDER + 1,) * 2), [0.0]
    filters[0, 0], variances = 1, [1.0]
    forward = backward = values
    for order in range(1, _HIGHEST_ORDER + 1):
        forward, backward = forward[1:], backward[:-1]
        pairs = np.count_nonzero(whole := ~np.isnan(forward + backward))
        energy = np.sum(forward[whole] ** 2 + backward[whole] ** 2)
        if pairs < _FEWEST_PAIRS or energy == 0:
            break
        partial = float(np.clip(2 * forward[whole] @ backward[whole] / energy, -0.9999, 0.9999))
        forward, backward = forward - partial * backward, backward - partial * forward
        previous = filters[order - 1, : order + 1]
        filters[order, : order + 1] = previous - partial * previous[::-1]
        variances.append(variances[-1] * (1 - partial**2))
        scores.append(scores[-1] + pairs * np.log1p(-(partial**2)) + np.log(pairs))
    size = int(np.argmin(scores)) + 1
    return np.asarray(filters[:size, :size] / np.sqrt(variances[:size])[:, None])


def conditional_means(values: Floats, gaps: Flags) -> Floats:
    """The values at `gaps` that make the innovations least. Other NaNs break the series."""
    from scipy.sparse.linalg import spsolve

    filters, places = whitening_filters(values), np.arange(len(values))
    size = len(filters)
    breaks = np.maximum.accumulate(np.where(np.isnan(values) & ~gaps, places, -1))
    touched = np.convolve(gaps, np.ones(size))[: len(values)] > 0
    rows = np.flatnonzero(touched & (breaks < places))
    weights = filters[np.minimum(rows - breaks[rows] - 1, size - 1)]
    columns = np.maximum(rows[:, None] - np.arange(size), 0)
    innovations = sparse.csr_array(
        (weights.ravel(), columns.ravel(), np.arange(len(rows) + 1) * size),
        shape=(len(rows), len(values)),
    )
    unknown, known = innovations[:, np.flatnonzero(gaps)], innovations @ np.nan_to_num(values)
    return np.asarray(spsolve((unknown.T @ unknown).tocsc(), -(unknown.T @ known)))
