"""Fits with any likelihood: counts, heavy tails, uneven noise (see cpp/models/general.hpp)."""

import numpy as np
from scipy.special import expit

from lagwise.arrays import slices
from lagwise.families import FAMILIES
from lagwise.models.boundaries import boundary_remarks
from lagwise.models.draws import Draws, Fields, kept_iterations
from lagwise.models.problem import Problem
from lagwise.models.regression import Regression
from lagwise.models.sampling import Sampling
from lagwise.models.scalars import label_scalars
from lagwise.native import core

WARMUPS = {"nuts": 300, "joint_nuts": 500}

_UNPENALISED_SD = 100.0
_BATCH, _FEWEST_BATCHES = 50, 40
_SLOW_AUTOCORRELATION_TIME = 12.0
_MOST_SWEEPS = 6


def maximum_log_likelihood(problem: Problem, family: str, order: int) -> float:
    """With unpenalised lag terms, and up to a constant that does not depend on their bases."""
    return Regression.of(problem, family, order).at_mode(_UNPENALISED_SD)[0]


def sample_general(problem: Problem, regression: Regression, sampling: Sampling) -> Draws:
    fields = _run(problem, regression, sampling, 1)
    if (sweeps := _sweeps_needed(fields, sampling)) > 1:
        del fields
        fields = _run(problem, regression, sampling, sweeps)
    draws = _label_draws(problem, regression, kept_iterations(fields, sampling))
    settled = {name: values[:, sampling.warmup :] for name, values in fields.items()}
    draws.remarks += boundary_remarks(problem, regression, settled)
    return draws


def _run(problem: Problem, regression: Regression, sampling: Sampling, sweeps: int) -> Fields:
    jointly = sampling.sampler == "joint_nuts"
    with sampling.run(problem.stored_per_draw + 2 * len(regression.side.prior_means)) as run:
        fields: Fields = core.sample_general(regression, problem.priors, jointly, sweeps, run)
    return fields


def _sweeps_needed(fields: Fields, sampling: Sampling) -> int:
    """More than 1 if the chains mixed so slowly that they should be run again, thinned. Batch
    means judge that at a small part of the cost of the diagnostics."""
    batches = sampling.draws // _BATCH
    if batches * sampling.chains < _FEWEST_BATCHES:
        return 1
    slowest = 0.0
    for name in ("covariates", "side", "scalars", "coefficients"):
        for columns in slices(fields[name].shape[-1], sampling.chains * sampling.draws):
            draws = fields[name][:, -batches * _BATCH :, columns]
            draws = draws - draws.mean(axis=(0, 1))
            bounds = 3 * np.abs(draws).mean(axis=(0, 1))  # or a heavy tail would decide alone
            draws = draws.clip(-bounds, bounds, out=draws)
            draws -= draws.mean(axis=(0, 1))
            squares = np.einsum("cdp,cdp->p", draws, draws)
            sums = draws.reshape(sampling.chains * batches, _BATCH, -1).sum(axis=1)
            slowest = max(slowest, ((sums**2).sum(axis=0) / (squares + 1e-300)).max())
    if slowest < _SLOW_AUTOCORRELATION_TIME:
        return 1
    return min(int(slowest / 3), _MOST_SWEEPS)


def _label_draws(problem: Problem, regression: Regression, fields: Fields) -> Draws:
    draws, family = Draws(), FAMILIES[regression.observations.family]
    covariates, side, unit = fields["covariates"], fields["side"], regression.unit
    if regression.fitted is not None:
        covariates = regression.fitted + unit * covariates
    draws.add_predictor(problem, fields, covariates, unit)

    if (scaled := regression.side_covariates) is not None:
        if family.side == "scale":
            side = side + np.log(unit) * scaled.constant()
        draws.add_covariates(scaled, scaled.to_original(side), f"{family.side}:")
    elif family.side == "scale":
        draws.posterior.add("sigma", unit * np.exp(side[..., 0]))
    elif family.side == "zero":
        draws.posterior.add("theta", expit(side[..., 0]))
    label_scalars(draws, family, regression.observations.order, fields["scalars"])
    draws.add_statistics(fields)
    return draws
