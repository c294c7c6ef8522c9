"""The Gaussian model with the default prior.

The covariates' prior is flat. Shifting their coefficients only shifts the outcome, so ranks are
uniform for any true value, here zero.
"""

from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from calibration import Case
from calibration.default_prior import draw_default
from lagwise.base.native import core
from lagwise.priors import build_prior
from lagwise.terms.columns import Columns, LagColumns
from workloads import autoregression

ROWS, LAGS = 60, 12
PRIOR = build_prior("adaptive", np.arange(LAGS), {})


def draw_errors(rng, partials, continues):
    """Stationary errors of variance one in each run of rows, and the coefficients."""
    filters, variances = [np.zeros(0)], [1.0]
    for partial_ in partials:
        filters.append(np.append(filters[-1] - partial_ * filters[-1][::-1], partial_))
        variances.append(variances[-1] * (1 - partial_**2))
    errors, known = np.zeros(len(continues)), 0
    for row, follows in enumerate(continues):
        known = min(known + 1, len(partials)) if follows else 0
        expected = filters[known] @ errors[row - known : row][::-1]
        errors[row] = rng.normal(expected, np.sqrt(variances[known]))
    return errors, filters[-1]


def replicate(rng, sample, order=0, gaps=(), zeta_shape=1):
    continues = ~np.isin(np.arange(ROWS), [0, *gaps])
    starts = np.cumsum(np.where(continues, 1, 3))
    series = autoregression(rng, starts[-1] + LAGS, 0.5)
    lagged = sliding_window_view(series, LAGS)[starts, ::-1]
    covariates = np.column_stack([np.ones(ROWS), rng.normal(size=ROWS)])

    hyperparameters, coefficients = draw_default(rng, LAGS, zeta_shape)
    sigma = rng.exponential()
    errors, ar = draw_errors(rng, rng.uniform(-1, 1, order), continues)
    outcome = lagged @ PRIOR.basis @ coefficients + sigma * errors

    def quantities(fields):
        curve = fields["coefficients"] @ PRIOR.basis.T
        residuals = outcome - curve @ lagged.T - fields["covariates"] @ covariates.T
        return {
            **{name: fields[name] for name in ("hyperparameters", "covariates", "sigma", "ar")},
            "curve": curve,
            "total": curve.sum(axis=-1),
            "squared residuals": np.sum((residuals / fields["sigma"]) ** 2, axis=-1),
        }

    lags = LagColumns(series, starts, PRIOR.basis[::-1])
    columns = Columns(sparse.csr_array(covariates), 1, [lags])
    draws = sample(core.sample_gaussian, columns, outcome, continues, order, [dict(PRIOR.core)])
    truth = {"hyperparameters": hyperparameters, "coefficients": coefficients}
    truth |= {"covariates": np.zeros(2), "sigma": np.array([sigma]), "ar": ar}
    return quantities(truth), quantities(draws)


CASES = {
    "Gaussian": Case(replicate),
    "Gaussian, AR(1)": Case(partial(replicate, order=1)),
    "Gaussian, AR(2), 4 gaps": Case(partial(replicate, order=2, gaps=(1, 20, 22, 45))),
    # Beside this prior, the core's density lacks the factor zeta: the Jacobian of its logarithm.
    "Gaussian, planted missing Jacobian": Case(
        partial(replicate, zeta_shape=2), planted_error=True
    ),
}
