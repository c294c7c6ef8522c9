"""The published models M1 to M4 with AR(1) errors, by both samplers.

The truth is drawn from Q as the paper writes it. The hyperpriors are narrower than the defaults,
under which most simulated curves would be either invisible or far beyond standardised data.
"""

from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from calibration import Case
from calibration.gaussian import LAGS, ROWS, draw_errors
from lagwise.base.native import core
from lagwise.priors import build_prior
from lagwise.terms.columns import Columns, LagColumns
from workloads import autoregression

MODELS = {"pspline": 1, "muggeo": 2, "rushworth": 3, "obermeier": 4}
LOG_PRECISION, ZETA_SQUARED, SIGMA_SQUARED = (4, 3), (4, 3), (1, 0.5)


def draw_sd(rng, shape, scale):
    return np.sqrt(scale / rng.gamma(shape))


def draw_splines(rng, name, size):
    lam, rho = np.exp(rng.normal(*LOG_PRECISION, 2))
    walk = np.cumsum(rng.normal(0, draw_sd(rng, *ZETA_SQUARED), size - 1))
    links = lam * np.exp((walk - walk.mean()) * (name == "rushworth"))
    differences, last = np.diff(np.eye(size), axis=0), np.eye(size)[-1]
    precision = differences.T * links @ differences
    precision += rho * (np.eye(size) if name == "obermeier" else np.outer(last, last))
    if name == "muggeo":
        precision = lam * np.diag(np.arange(1, size + 1))
    return np.linalg.solve(np.linalg.cholesky(precision).T, rng.normal(size=size))


def replicate(rng, sample, name, sampler):
    options = {"log_lambda": LOG_PRECISION}
    if name != "muggeo":
        options["log_rho"] = LOG_PRECISION
    if name == "rushworth":
        options["zeta_squared"] = ZETA_SQUARED
    prior = build_prior(name, np.arange(LAGS), options)
    size, starts = prior.splines.shape[1], np.arange(ROWS)
    series = autoregression(rng, ROWS + LAGS - 1, 0.5)
    lagged = sliding_window_view(series, LAGS)[:, ::-1]

    curve = prior.splines @ draw_splines(rng, name, size)
    errors, ar = draw_errors(rng, rng.uniform(-1, 1, 1), starts > 0)
    sigma = draw_sd(rng, *SIGMA_SQUARED) / np.sqrt(1 - ar**2)
    outcome = lagged @ curve + sigma * errors

    basis = prior.splines if sampler == "Gibbs" else prior.basis
    intercept, lags = sparse.csr_array(np.ones((ROWS, 1))), LagColumns(series, starts, basis[::-1])
    if sampler == "Gibbs":
        columns = Columns(intercept, 1, [lags, LagColumns(outcome, starts, np.ones((1, 1)))])
        penalty = {**prior.core, "model": MODELS[name], "size": size}
        fields = sample(core.sample_gibbs, columns, starts > 0, 1, [penalty], SIGMA_SQUARED)
    else:
        function = partial(core.sample_gaussian, sigma_squared=SIGMA_SQUARED)
        fields = sample(
            function, Columns(intercept, 1, [lags]), outcome, starts > 0, 1, [prior.core]
        )

    def quantities(curve, sigma, ar):
        roughness = np.sum(np.diff(curve) ** 2, axis=-1)
        summaries = {"total": curve.sum(axis=-1), "roughness": roughness}
        return {"curve": curve, **summaries, "sigma": sigma, "ar": ar}

    drawn = quantities(fields["coefficients"] @ basis.T, fields["sigma"], fields["ar"])
    return quantities(curve, sigma, ar), drawn


CASES = {
    f"{name}, {sampler}": Case(partial(replicate, name=name, sampler=sampler), thinning=4)
    for name in MODELS
    for sampler in ("NUTS", "Gibbs")
}
