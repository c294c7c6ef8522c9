"""Continuous outcomes that a model fits with no noise left."""

from dataclasses import replace
from typing import NoReturn

import numpy as np

from lagwise.base.errors import DataError
from lagwise.base.native import core
from lagwise.base.notes import Wording
from lagwise.engines.gaussian import ScaledOutcome
from lagwise.engines.identification import FIRST_ROWS
from lagwise.engines.lag_products import whitener
from lagwise.engines.problem import SPARE_ROWS, Problem
from lagwise.engines.regression import Regression

_LEAST_NOISE = 1e-5  # in the outcome's unit. Sums of squares lose smaller noise to rounding
EXACT = Wording(
    "exact",
    "The model fits the outcome exactly, or nearly: its noise is under 1e-5 of its spread. sigma "
    "and the intervals are upper bounds, and there are no residuals to check.",
)


def is_exact(problem: Problem) -> bool:
    """Whether least squares leaves no noise, although there are rows to spare."""
    rows = problem.design.rows.used
    if not problem.blocks or rows < _coefficients(problem) + SPARE_ROWS:
        return False
    outcome, columns = ScaledOutcome.of(problem).values, problem.columns
    for count in sorted({min(rows, FIRST_ROWS), rows}):
        products = core.project(columns.head(count), outcome[:count])[2]
        explained = products[-1, :-1] @ whitener(products[:-1, :-1], 1e-14)
        if products[-1, -1] - explained @ explained > rows * _LEAST_NOISE**2:
            return False
    return True


def order_without_noise(problem: Problem, asked: int | None) -> int:
    """An exact fit has no errors to be correlated."""
    if asked:
        _refuse(problem, "the rows used", "ar=0")
    return 0


def require_noise(problem: Problem, regression: Regression) -> None:
    """Heavy tails and uneven noise let the scale shrink to nothing on a part of the rows, too. A
    row's score is about one over its scale."""
    rows, remedy = problem.design.rows.used, "family='gaussian' with no scale= or weights="
    if is_exact(problem):
        _refuse(problem, "the rows used", remedy)
    enough = 2 * (_coefficients(problem) + SPARE_ROWS)  # fewer rows can be fitted one by one
    if rows > enough:
        # One gross outlier inflates the unit, but not this spread.
        spread = np.ptp(np.quantile(np.unique(problem.design.observed), [0.25, 0.75]))
        least = _LEAST_NOISE * (min(spread / regression.unit, 1) or 1)
        # A residual of exactly zero would have no score.
        shaken = regression.observations.outcome + 1e-3 * least * np.cos(np.arange(rows))
        observations = replace(regression.observations, outcome=shaken, order=0)
        scores = replace(regression, observations=observations).at_mode(1.0)[1]
        if np.count_nonzero(np.abs(scores) > 1 / least) > enough:
            _refuse(problem, "many rows", remedy)


def require_noise_in_logs(problem: Problem) -> None:
    """Of a continuous outcome with a log link."""
    logged = replace(problem.design, outcome=np.log(problem.design.observed))
    if is_exact(replace(problem, design=logged)):
        _refuse(problem, "the rows used", "its logarithm with family='gaussian'")


def _refuse(problem: Problem, where: str, remedy: str) -> NoReturn:
    name = problem.design.outcome_name
    raise DataError(
        f"the model fits the outcome {name!r} exactly in {where} (a perfect fit, with noise under "
        f"{_LEAST_NOISE:g} of its spread), so the noise cannot be modelled. If the outcome was "
        f"not computed from the predictors by mistake, use {remedy}"
    )


def _coefficients(problem: Problem) -> int:
    return len(problem.covariates.sources) + problem.size
