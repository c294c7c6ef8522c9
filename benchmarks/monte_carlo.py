"""Judges draws of (chain, draw, parameter) with ArviZ, so that every program meets one measure."""

import numpy as np
from arviz_stats.base import array_stats
from numpy.typing import NDArray

Draws = NDArray[np.float64]
AXES = {"chain_axis": 0, "draw_axis": 1}


def bulk_size(draws: Draws) -> float:
    return float(array_stats.ess(draws, method="bulk", **AXES).min())


def tail_size(draws: Draws) -> float:
    return float(array_stats.ess(draws, method="tail", prob=0.05, **AXES).min())


def largest_rhat(draws: Draws) -> float:
    return float(array_stats.rhat(draws, **AXES).max())


def largest_z(first: Draws, second: Draws) -> float:
    """The largest difference of two samples' means, in Monte Carlo standard errors."""
    errors = [array_stats.mcse(draws, method="mean", **AXES) for draws in (first, second)]
    return float(np.abs((first.mean((0, 1)) - second.mean((0, 1))) / np.hypot(*errors)).max())


def largest_tail_z(first: Draws, second: Draws) -> float:
    """The same for their shares below each end of the first sample's 90% intervals."""
    ends = np.quantile(first, [0.05, 0.95], axis=(0, 1))
    return max(largest_z(1.0 * (first < end), 1.0 * (second < end)) for end in ends)
