"""A fit's log likelihood, row by row, whether or not it has a design."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from lagwise.base.arrays import Floats, slices
from lagwise.engines.observations import Observations
from lagwise.families.parameters import log_odds
from lagwise.mcmc.variables import pooled
from lagwise.results.likelihood import Likelihood, Quantity, describe_rows

if TYPE_CHECKING:
    from lagwise.api.fit import Fit


def log_likelihood_blocks(fit: "Fit") -> Iterator[Floats]:
    """Small (rows, draws) arrays. The rows are the design's, or its strata, or for `fit_zip` the
    distinct counts."""
    if fit.design is not None:
        likelihood = Likelihood(fit.posterior, fit.design, fit.family)
        yield from map(likelihood.log_likelihood, likelihood.blocks())
        return
    assert fit.frequencies is not None
    counts = fit.frequencies["count"].values.astype(float)
    log_rate = np.log(np.maximum(pooled(fit.posterior["lambda"]), np.finfo(float).tiny))
    side = log_odds(pooled(fit.posterior["theta"]))
    for block in slices(len(counts), len(log_rate)):
        observations = Observations.independent("zip", counts[block])
        mean = np.tile(log_rate, (len(observations.outcome), 1))
        yield describe_rows(observations, Quantity.LOG_LIKELIHOOD, mean, side)[0]


def predicted_zeros(fit: "Fit", posterior: xr.Dataset) -> float:
    """The expected number of zeros, averaged over these draws."""
    if fit.design is None:
        theta, rate = pooled(posterior["theta"]), pooled(posterior["lambda"])
        return fit.rows.used * float(np.mean(theta + (1 - theta) * np.exp(-rate)))
    likelihood = Likelihood(posterior, fit.design, fit.family)
    return float(
        sum(likelihood.zero_probability(rows).sum(0).mean() for rows in likelihood.blocks())
    )
