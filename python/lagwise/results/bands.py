"""Intervals that hold at all lags at once."""

import numpy as np

from lagwise.base.arrays import Floats
from lagwise.results.intervals import tail_shares


def simultaneous_band(draws: Floats, level: float) -> tuple[Floats, Floats]:
    """The means, less and plus one multiple of the sds, with this share of whole draws inside."""
    tail_shares(level)
    means, sds = draws.mean(axis=0), draws.std(axis=0)
    distances = (np.abs(draws - means) / np.where(sds > 0, sds, 1)).max(axis=1)
    reach = np.quantile(distances, level, method="higher") * sds
    return means - reach, means + reach


def clear_signs(draws: Floats, level: float) -> Floats:
    """Each column's sign, or 0 where the band includes zero."""
    lower, upper = simultaneous_band(draws, level)
    return np.asarray(1.0 * (lower > 0) - (upper < 0))
