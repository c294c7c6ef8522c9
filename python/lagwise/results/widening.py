"""Draws that are spread out about their mean, along the directions that the robust step found.

A widening holds the coefficients' regressions on those directions, and the factor of each.
"""

import numpy as np
import xarray as xr

DIRECTION, FACTOR = "widening_direction", "widening_factor"
SCORES = "widening"  # among the sampler's statistics: each draw's standardised place along them


def widened(posterior: xr.Dataset, widening: xr.Dataset, scores: xr.DataArray) -> xr.Dataset:
    moves = scores.values * (widening[FACTOR].values - 1)
    moved = {
        name: posterior[name].copy(data=posterior[name].values + np.tensordot(moves, slopes, 1))
        for name, slopes in widening.items()
    }
    return posterior.assign(moved)


def added_spread(widening: xr.Dataset) -> xr.Dataset:
    """A square root of the covariance that it adds."""
    sizes = np.sqrt(widening[FACTOR].values ** 2 - 1)
    return widening.copy(data={name: (each.values.T * sizes).T for name, each in widening.items()})
