"""The diagnostics of R's coda, which arviz-stats lacks. Draws are (parameter, chain, draw)."""

import math

import numpy as np
from scipy import special

from lagwise.base.arrays import Floats, Integers
from lagwise.mcmc.convergence import autocovariance


def spectral_density(draws: Floats) -> tuple[Floats, Integers]:
    """Each chain's spectral density at zero, and the order of the autoregression that gave it.

    The Yule-Walker equations are solved for every order by Levinson's recursion; AIC chooses.
    """
    length = draws.shape[2]
    highest = min(length - 2, int(10 * math.log10(length)))
    alone = draws.reshape(-1, 1, length)
    covariances = autocovariance(alone).reshape(draws.shape)[..., : highest + 1]
    variances, sums = np.zeros((2, *covariances.shape))
    variances[..., 0] = covariances[..., 0]
    coefficients = np.zeros((*draws.shape[:2], highest))
    orders = np.arange(highest + 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        for order in range(highest):
            known = coefficients[..., :order]
            predicted = (known * covariances[..., order:0:-1]).sum(axis=2)
            partial = (covariances[..., order + 1] - predicted) / variances[..., order]
            known -= partial[..., None] * known[..., ::-1]
            coefficients[..., order] = partial
            variances[..., order + 1] = variances[..., order] * (1 - partial**2)
            sums[..., order + 1] = coefficients.sum(axis=2)
        criterion = np.nan_to_num(length * np.log(variances) + 2 * orders, nan=np.inf)
        densities = variances * length / (length - orders - 1) / (1 - sums) ** 2
    moves = np.ptp(draws, axis=2) > 0
    best = criterion.argmin(axis=2) * moves
    return np.take_along_axis(densities, best[..., None], axis=2)[..., 0] * moves, best


def spectral_size(draws: Floats) -> Floats:
    """Each chain's effective size, as `coda::effectiveSize`. A chain that never moves has none."""
    density, _ = spectral_density(draws)
    spread = draws.var(axis=2, ddof=1)
    return np.asarray(draws.shape[2] * spread / np.where(density > 0, density, np.inf))


def geweke_z(draws: Floats) -> Floats:
    """The mean of each chain's first tenth less that of its last half, in standard errors."""
    last = draws.shape[2] - 1
    early, late = draws[..., : math.ceil(last / 10) + 1], draws[..., last // 2 :]
    variance = sum(spectral_density(part)[0] / part.shape[2] for part in (early, late))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray((early.mean(axis=2) - late.mean(axis=2)) / np.sqrt(variance))


def gelman_rubin(draws: Floats) -> tuple[Floats, Floats]:
    """The estimate and its 97.5% limit from whole chains, corrected as by Brooks and Gelman."""
    count, chains, length = draws.shape
    if chains == 1:
        return np.full(count, np.nan), np.full(count, np.nan)
    means, variances = draws.mean(axis=2), draws.var(axis=2, ddof=1)
    squared_offsets = (means - means.mean(axis=1, keepdims=True)) ** 2
    within, within_error = variances.mean(axis=1), variances.var(axis=1, ddof=1) / chains
    between = (1 + 1 / chains) * squared_offsets.sum(axis=1) / (chains - 1)
    covariance = ((variances - within[:, None]) * squared_offsets).sum(axis=1) / (chains - 1)
    kept = 1 - 1 / length
    pooled_error = (
        kept**2 * within_error
        + 2 * between**2 / (chains - 1)
        + 2 * kept * (1 + 1 / chains) * covariance / chains
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        freedom = 2 * (kept * within + between) ** 2 / pooled_error
        correction = 1 + 2 / (freedom + 1)
        quantile = special.fdtri(chains - 1, 2 * within**2 / within_error, 0.975)
        estimate, upper = (
            np.sqrt(correction * (kept + factor * between / within)) for factor in (1, quantile)
        )
    return estimate, upper
