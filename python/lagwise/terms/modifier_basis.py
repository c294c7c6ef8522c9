"""The functions of a modifier along which a curve may change."""

import numpy as np

from lagwise.base.arrays import Floats
from lagwise.terms.exposure_basis import ExposureBasis

DEFAULT_DF, MOST_DF = 3, 8
_KNOTS = 13
_SHARES = (np.arange(1000) + 0.5) / 1000


def modifier_basis(values: Floats, df: int) -> ExposureBasis:
    """A line, then the main ways in which a slope that takes a random walk bends away from it. They
    are uncorrelated over the rows, with unit variance, and zero at the median."""
    from scipy.interpolate import make_interp_spline

    percentiles, shares = np.percentile(values, np.arange(101)), np.linspace(0, 1, _KNOTS)
    # Halfway between quantiles and even steps, to reach both the crowded middle and the tails.
    knots = (np.quantile(values, shares) + percentiles[0] + np.ptp(values) * shares) / 2
    steps = np.tril(np.ones((_KNOTS, _KNOTS))) / np.ptp(values)
    spline = make_interp_spline(knots, steps, 1).antiderivative()
    sample = spline(np.r_[np.quantile(values, _SHARES, method="nearest"), percentiles[[0, -1]]])
    sample = (sample - sample.mean(axis=0)) / np.sqrt(len(sample))
    line = np.eye(_KNOTS, 1) / np.linalg.norm(sample[:, 0])
    bent = np.eye(_KNOTS) - line @ (sample @ line).T @ sample
    _, sizes, directions = np.linalg.svd(sample @ bent, full_matrices=False)
    kept = np.flatnonzero(sizes > 1e-6)[: df - 1]  # a few distinct values allow few bends
    mixing = np.c_[line, bent @ directions[kept].T / sizes[kept]]
    coefficients = (spline.c[: len(spline.t) - spline.k - 1] - spline(percentiles[50])) @ mixing
    return ExposureBasis(spline.t, coefficients, int(spline.k), {"": len(mixing.T)}, percentiles)
