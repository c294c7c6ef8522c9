"""Draws that are spread out about their mean, along the directions that the robust step found."""

import numpy as np
import xarray as xr

SCORES = "widening"  # among the sampler's statistics: each draw's place along each direction


def widened(posterior: xr.Dataset, shifts: xr.Dataset, scores: xr.DataArray) -> xr.Dataset:
    """`shifts` has, for each direction, how far the coefficients move for a score of 1."""
    moved = {
        name: posterior[name].copy(data=posterior[name].values + np.tensordot(scores, each, 1))
        for name, each in shifts.items()
    }
    return posterior.assign(moved)
