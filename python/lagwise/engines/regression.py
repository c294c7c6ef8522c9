"""A problem with its likelihood and priors, as the core reads it (cpp/models/regression.hpp)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from lagwise.base import limits
from lagwise.base.arrays import Floats
from lagwise.base.errors import DataError
from lagwise.base.native import core
from lagwise.engines.gaussian import ScaledOutcome
from lagwise.engines.observations import Observations, log_scale_offsets
from lagwise.engines.problem import Problem, SparseEffects
from lagwise.families import Family
from lagwise.model.design import Design
from lagwise.terms.columns import Columns
from lagwise.terms.scaled_covariates import ScaledCovariates, scale_covariates

_PRIOR_SD = 5.0  # of a scaled covariate's coefficient, on a log or logit scale
_WIDE_PRIOR_SD = 1000.0  # in residual standard deviations: as good as the Gaussian's flat prior
_LARGEST_OFFSET = 45.0  # the log of 3e19, which no population or follow-up time reaches


@dataclass(frozen=True)
class PredictorData:
    columns: Columns
    offset: Floats
    prior_means: Floats
    prior_precisions: Floats


@dataclass(frozen=True)
class Regression:
    """Under the identity link the outcome is divided by `unit`; else the blocks are multiplied."""

    family: Family
    observations: Observations
    mean: PredictorData
    side: PredictorData
    side_covariates: ScaledCovariates | None
    unit: float  # of the lag coefficients, on the link scale
    fitted: Floats | None = None  # least squares coefficients, taken out of a continuous outcome
    effects: SparseEffects | None = None

    @staticmethod
    def of(problem: Problem, family: Family, order: int) -> "Regression":
        design = problem.design
        is_empty = not design.terms and not problem.covariates.sources.size
        if is_empty and design.strata is not None:
            raise DataError("the strata absorb every covariate, which leaves nothing to estimate")
        observations = Observations.of(design, family, order)
        if is_empty and not (family.side or observations.parameters.scalars):
            raise DataError("the formula has no terms, which leaves nothing to estimate")
        side_covariates = (
            None if design.side is None else scale_covariates(design.side, is_side=True)
        )
        side = _side_data(design, observations, side_covariates)
        if not family.is_additive:
            mean = _on_link_scale(problem, family, observations)
            unit = _unit(family, observations, mean) if design.terms else 1.0
            lags = [replace(block, basis=unit * block.basis) for block in mean.columns.lags]
            mean = replace(mean, columns=replace(mean.columns, lags=lags))
            effects = problem.effects(unit)
            return Regression(
                family, observations, mean, side, side_covariates, unit, None, effects
            )
        outcome = ScaledOutcome.of(problem)
        mean = _centred_on_zero(problem.columns, np.zeros(design.rows.used), _WIDE_PRIOR_SD)
        if design.weights is not None and 2 * design.weights.max() > design.weights.sum():
            mean = replace(mean, prior_means=_through_heavy_rows(problem, outcome.values))
        observations = replace(observations, outcome=outcome.values)
        parts = family, observations, mean, side, side_covariates
        return Regression(*parts, outcome.unit, outcome.fitted, problem.effects())

    def at_mode(self, lag_sd: float) -> tuple[float, Floats]:
        """The log density at the mode under a ridge on the lag coefficients, and each row's
        derivative of it by the mean predictor."""
        value, scores = core.at_mode(self, lag_sd**-2, self.effects)
        return value, scores


def _centred_on_zero(columns: Columns, offset: Floats, sd: float) -> PredictorData:
    count = columns.covariates.shape[1]
    return PredictorData(columns, offset, np.zeros(count), np.full(count, sd**-2))


def _through_heavy_rows(problem: Problem, outcome: Floats) -> Floats:
    """Weighted least squares. The search for the mode starts at the prior's centre, and under heavy
    tails it would never reach a precise row that it missed at first."""
    assert problem.design.weights is not None
    roots = np.sqrt(problem.design.weights / problem.design.weights.max()).clip(1e-4)
    matrix = sparse.csr_array(sparse.diags_array(roots) @ problem.covariates.matrix)
    return replace(problem.covariates, matrix=matrix.sorted_indices()).least_squares(
        roots * outcome
    )


def _ones(rows: int, columns: int) -> Columns:
    return Columns(sparse.csr_array(np.ones((rows, columns))), 0)


def _side_data(
    design: Design, observations: Observations, covariates: ScaledCovariates | None
) -> PredictorData:
    if covariates is not None:
        columns = Columns(covariates.matrix, 0)
    else:
        columns = _ones(design.rows.used, int(observations.parameters.side is not None))
    # The core gives a constant zero probability a uniform prior instead.
    sd = np.inf if observations.constant_side else _PRIOR_SD
    data = _centred_on_zero(columns, log_scale_offsets(design), sd)
    if design.weights is None:
        return data
    if (ratio := design.weights.max() / np.median(design.weights)) > limits.WEIGHT_RATIO:
        raise DataError(
            f"the largest weight, {design.weights.max():.3g}, is {ratio:.2g} times the median, so "
            f"the other rows would be lost to rounding; the limit is {limits.WEIGHT_RATIO:g} times"
        )
    constant = np.ones(1) if covariates is None else covariates.constant()
    return replace(data, prior_means=-data.offset.mean() * constant)


def _on_link_scale(problem: Problem, family: Family, observations: Observations) -> PredictorData:
    """The prior's centre is the fit with the offset alone."""
    design, covariates = problem.design, problem.covariates
    offset = np.zeros(design.rows.used) if design.offset is None else design.offset
    if (largest := np.abs(offset).max()) > _LARGEST_OFFSET:
        raise DataError(
            f"the offset reaches {largest:g}, so it looks unlogged: it is added to the "
            f"{family.link} of the mean, as in offset(log(population))"
        )
    outcome, trials = observations.outcome, observations.trials
    family.require_information(design.outcome_name, outcome, trials, design.strata)
    data = _centred_on_zero(problem.columns, offset, _PRIOR_SD)
    if design.strata is not None or not covariates.baseline.any():
        return data
    return replace(data, prior_means=family.level(outcome, trials, offset) * covariates.constant())


def _unit(family: Family, observations: Observations, mean: PredictorData) -> float:
    rows = len(mean.offset)
    plain = Regression(
        family,
        replace(observations, family=family.reference, order=0, constant_side=False),
        replace(mean, columns=replace(mean.columns, lags=())),
        _centred_on_zero(_ones(rows, 0), np.zeros(rows), _PRIOR_SD),
        None,
        1.0,
    )
    return family.unit(observations.outcome, observations.trials, plain.at_mode(1.0)[1])
