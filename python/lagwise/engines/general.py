"""Fits with any likelihood: counts, heavy tails, uneven noise (see cpp/models/general.hpp)."""

import numpy as np

from lagwise.base.native import core
from lagwise.engines.boundaries import boundary_notes
from lagwise.engines.draws import Draws, kept_iterations
from lagwise.engines.exact_fits import require_noise
from lagwise.engines.problem import Fields, Problem
from lagwise.engines.regression import Regression
from lagwise.families import Family
from lagwise.mcmc.sampling import Sampling

WARMUPS = {"nuts": 300, "joint_nuts": 500}

_UNPENALISED_SD = 100.0


def maximum_log_likelihood(problem: Problem, family: Family, order: int) -> float:
    """With unpenalised lag terms, and up to a constant that does not depend on their bases."""
    return Regression.of(problem, family, order).at_mode(_UNPENALISED_SD)[0]


def sample_general(problem: Problem, regression: Regression, sampling: Sampling) -> Draws:
    if regression.family.is_additive:
        require_noise(problem, regression)
    jointly = sampling.sampler == "joint_nuts"
    stored = problem.stored_per_draw + 2 * len(regression.side.prior_means)
    with sampling.run(stored, problem.terms_and("covariates", "side", "scalars")) as run:
        fields: Fields = core.sample_general(
            regression, problem.priors, jointly, run, effects=regression.effects
        )
    draws = _label_draws(problem, regression, kept_iterations(fields, sampling))
    settled = {name: values[:, sampling.warmup :] for name, values in fields.items()}
    draws.notes += [*run.notes(), *boundary_notes(problem, regression, settled)]
    return draws


def _label_draws(problem: Problem, regression: Regression, fields: Fields) -> Draws:
    draws, family = Draws(), regression.family
    covariates, side, unit = fields["covariates"], fields["side"], regression.unit
    if regression.fitted is not None:
        covariates = regression.fitted + unit * covariates
    draws.add_predictor(problem, fields, covariates, unit)

    named, is_scale = regression.observations.parameters, family.side == "scale"
    if (scaled := regression.side_covariates) is not None:
        side = side + np.log(unit) * scaled.constant() if is_scale else side
        draws.add_covariates(scaled, scaled.to_original(side), f"{family.side}:")
    elif named.side:
        draws.add_parameter(named.side.name, (unit if is_scale else 1) * named.side.value(side))
    for name, values in named.named(fields["scalars"]):
        draws.add_parameter(name, values)
    draws.add_statistics(fields)
    return draws
