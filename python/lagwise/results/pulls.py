"""How far each row, and each random effect, pulls the posterior mean of an effect.

A pull is the slope of a log density along the coefficients' regression on that effect. The draws
give the regression, so this serves every model.
"""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from scipy import sparse

from lagwise.base.arrays import Floats, Integers
from lagwise.mcmc.variables import pooled
from lagwise.results.likelihood import Likelihood
from lagwise.results.posterior import RegressionPosterior
from lagwise.results.predictor import term_variable
from lagwise.results.widening import DIRECTION

_NUDGE = 0.05  # standard deviations


def pulls_of_levels(
    fit: RegressionPosterior, slopes: xr.Dataset
) -> Iterator[tuple[sparse.csr_array, Floats]]:
    """A random effect within one cluster is part of its error, and pulls through its prior. Yields
    the rows of each set of levels, and each level's pull for one of its rows."""
    for term, windows in zip(fit.design.terms, fit.design.windows, strict=True):
        if (span := term.independent_levels) and (rows := term.row_functions(windows)) is not None:
            draws = pooled(term_variable(fit.posterior, term.name))[:, span]
            scores = -draws.mean(axis=0) / np.mean(draws**2) / rows[:, span].sum(axis=0)
            yield rows[:, span], (term_variable(slopes, term.name).values[:, span] * scores).T


def pulls_of_rows(fit: RegressionPosterior, slopes: xr.Dataset) -> Floats:
    """(rows, directions): the slopes of the rows' log likelihoods, at the posterior mean."""
    means = fit.posterior.mean(("chain", "draw"), keep_attrs=True)
    points = means.expand_dims(chain=1, draw=slopes.sizes[DIRECTION] + 1).copy(deep=True)
    for name, each in slopes.items():
        points[name].values[0, 1:] += _NUDGE * each.values
    model, strata = Likelihood(fit, None, points), fit.design.strata
    pulls = np.empty((fit.rows.used, slopes.sizes[DIRECTION]))
    for rows in model.blocks():
        values = model.log_likelihood(rows)
        changes = values[:, 1:] - values[:, :1]
        if strata is not None:
            outcome = fit.design.observed[rows]
            changes = _by_row(changes, strata[rows], outcome, model.expected(rows))
        pulls[rows] = changes / _NUDGE
    return pulls


def _by_row(changes: Floats, strata: Integers, outcome: Floats, expected: Floats) -> Floats:
    """Shares out each stratum's change as a Poisson likelihood would, which then is exact."""
    starts = np.flatnonzero(np.diff(strata, prepend=-1))
    logs, lengths = np.log(expected.clip(1e-300)), np.diff(starts, append=len(strata))
    shares = (outcome - expected[:, 0])[:, None] * (logs[:, 1:] - logs[:, :1])
    sums = np.add.reduceat(shares, starts)
    scale = np.sum(changes * sums) / (np.sum(sums**2) or 1)
    rest = (changes - scale * sums) / lengths[:, None]
    return np.asarray(scale * shares + rest.repeat(lengths, axis=0))
