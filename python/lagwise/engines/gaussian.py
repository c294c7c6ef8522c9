"""Gaussian errors of constant variance, with or without autoregression."""

from dataclasses import dataclass

import numpy as np

from lagwise.base.arrays import Floats
from lagwise.base.errors import DataError
from lagwise.base.native import core
from lagwise.engines.draws import Draws, kept_iterations
from lagwise.engines.problem import Fields, Problem
from lagwise.mcmc.sampling import Sampling
from lagwise.priors.penalised import noise_prior
from lagwise.tables.magnitudes import is_constant, require_ordinary_size


@dataclass(frozen=True)
class ScaledOutcome:
    """The outcome less its offset is `covariates @ fitted + unit * values`."""

    values: Floats
    fitted: Floats
    unit: float

    @staticmethod
    def of(problem: Problem) -> "ScaledOutcome":
        design, covariates = problem.design, problem.covariates
        outcome = design.observed if design.offset is None else design.observed - design.offset
        require_ordinary_size(repr(design.outcome_name), outcome)
        size = float(np.abs(outcome).max()) or 1.0
        residuals, fitted = outcome / size, np.zeros(len(covariates.sources))
        for _ in range(2):  # the second pass recovers the digits that a large mean costs
            change = covariates.least_squares(residuals)
            fitted, residuals = fitted + change, residuals - covariates.matrix @ change
        unit = float(np.sqrt(np.mean(residuals**2)))
        if unit < 1e-14 or is_constant(outcome):
            cause = "constant" if is_constant(outcome) else "an exact function of the covariates"
            raise DataError(f"the outcome {design.outcome_name!r} is {cause} in the rows used")
        return ScaledOutcome(residuals / unit, size * fitted, size * unit)


def label_draws(problem: Problem, outcome: ScaledOutcome, fields: Fields) -> Draws:
    draws = Draws()
    covariates = outcome.fitted + outcome.unit * fields["covariates"]
    draws.add_predictor(problem, fields, covariates, outcome.unit)
    draws.posterior.add("sigma", outcome.unit * fields["sigma"][..., 0])
    draws.add_parameter("ar", fields["ar"])
    draws.add_statistics(fields)
    return draws


def sample_gaussian(problem: Problem, order: int, sampling: Sampling) -> Draws:
    outcome = ScaledOutcome.of(problem)
    with sampling.run(problem.stored_per_draw, problem.terms_and("sigma", "ar")) as run:
        fields = core.sample_gaussian(
            problem.columns,
            outcome.values,
            problem.design.continues,
            order,
            problem.priors,
            run,
            noise_prior([*problem.priors, *(each.block.prior.core for each in problem.subgroups)]),
            problem.effects(),
        )
    draws = label_draws(problem, outcome, kept_iterations(fields, sampling))
    draws.notes += run.notes()
    return draws
