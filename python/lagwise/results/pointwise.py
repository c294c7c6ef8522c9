"""Any fit that holds its data as a regression, and its log likelihood row by row."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lagwise.base.arrays import Floats
from lagwise.formula.covariates import Covariate, Covariates, indicators
from lagwise.model.design import Design
from lagwise.results.likelihood import Likelihood
from lagwise.results.posterior import PlainPosterior, Posterior, RegressionPosterior
from lagwise.tables.rows import Rows


def as_regression(fit: Posterior, counts: Floats | None = None) -> RegressionPosterior:
    """Plain counts become a row for each of `counts`, or for each distinct one."""
    if isinstance(fit, RegressionPosterior):
        return fit
    if not isinstance(fit, PlainPosterior):
        raise ValueError("this fit does not hold its data")
    counts = (fit.frequencies["count"].values if counts is None else counts).astype(float)
    rows, level = np.arange(len(counts)), Covariate("Intercept", ("Intercept",), "baseline")
    ones = Covariates(indicators(0 * rows, 1), (level,))
    rate: Any = np.log(fit.posterior["lambda"].clip(np.finfo(float).tiny))
    draws = fit.posterior.assign(Intercept=rate.assign_attrs(predictor="mean", columns=0))
    design = Design(Rows(len(rows), {}), rows, 2 * rows, False, "counts", counts, ones)
    return RegressionPosterior.of(design, **fit.shared(posterior=draws))


def log_likelihood_blocks(fit: RegressionPosterior) -> Iterator[Floats]:
    """Small (rows, draws) arrays, of the design's rows or its strata."""
    likelihood = Likelihood(fit).require_room()
    return map(likelihood.log_likelihood, likelihood.blocks())
