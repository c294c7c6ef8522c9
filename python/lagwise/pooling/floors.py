"""The part of a site's uncertainty that a smooth surface leaves out.

Smoothing rounds a sharp floor and ripples a flat one. The error in its depth is small beside any
one site's interval, but every site has it in the same direction, so it does not average out of a
sum of attributable fractions, which are all measured from that floor.
"""

import numpy as np

from lagwise.base.arrays import Floats
from lagwise.pooling.common_terms import interpolation, knots
from lagwise.terms.arms import broad_bump
from lagwise.terms.lags import LagTerm

_GRID = 61
_WIDTH = 0.12  # of the range of exposures


def floor_error(term: LagTerm, coefficients: Floats, noise: Floats) -> Floats:
    """To add to a site's (draws, coefficients) of a term. All sites must get the same `noise`."""
    if (basis := term.basis) is None or not basis.roughness:
        return np.zeros_like(coefficients)
    grid = basis.span(_GRID, trim=1)
    totals = coefficients.reshape(len(noise), basis.size, -1) @ (term.counted @ interpolation(term))
    values = totals @ basis(grid).T
    floor = broad_bump(term, knots(term), grid[values.mean(axis=0).argmin()], _WIDTH)
    return basis.detail(values) * np.outer(noise, floor)
