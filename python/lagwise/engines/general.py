"""Fits with any likelihood: counts, heavy tails, uneven noise (see cpp/models/general.hpp)."""

import numpy as np
from scipy.special import expit

from lagwise.base.native import core
from lagwise.engines.boundaries import boundary_remarks
from lagwise.engines.draws import Draws, Fields, kept_iterations
from lagwise.engines.exact_fits import require_noise
from lagwise.engines.problem import Problem
from lagwise.engines.regression import Regression
from lagwise.families import FAMILIES
from lagwise.families.parameters import label_scalars
from lagwise.mcmc.sampling import Sampling

WARMUPS = {"nuts": 300, "joint_nuts": 500}

_UNPENALISED_SD = 100.0


def maximum_log_likelihood(problem: Problem, family: str, order: int) -> float:
    """With unpenalised lag terms, and up to a constant that does not depend on their bases."""
    return Regression.of(problem, family, order).at_mode(_UNPENALISED_SD)[0]


def sample_general(problem: Problem, regression: Regression, sampling: Sampling) -> Draws:
    if not FAMILIES[regression.observations.family].counts:
        require_noise(problem, regression)
    jointly = sampling.sampler == "joint_nuts"
    stored = problem.stored_per_draw + 2 * len(regression.side.prior_means)
    with sampling.run(stored, problem.curves_and("covariates", "side", "scalars")) as run:
        fields: Fields = core.sample_general(regression, problem.priors, jointly, run)
    draws = _label_draws(problem, regression, kept_iterations(fields, sampling))
    settled = {name: values[:, sampling.warmup :] for name, values in fields.items()}
    draws.remarks += [*run.remarks(), *boundary_remarks(problem, regression, settled)]
    return draws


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
