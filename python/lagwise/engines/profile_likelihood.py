"""The largest likelihood of a model with Gaussian errors."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lagwise.base.arrays import Floats
from lagwise.base.native import core
from lagwise.engines.gaussian import ScaledOutcome
from lagwise.engines.problem import Problem
from lagwise.terms.columns import Columns, LagColumns

_LARGEST_PARTIAL = 0.9999


def columns_with_outcome(problem: Problem, outcome: ScaledOutcome) -> Columns:
    columns = problem.columns
    last = LagColumns(outcome.values, np.arange(len(outcome.values)), np.ones((1, 1)))
    return replace(columns, lags=[*columns.lags, last])


def gaussian_log_likelihood(problem: Problem, order: int) -> float:
    """The maximum over the coefficients, sigma and the errors' autoregression."""
    columns = columns_with_outcome(problem, ScaledOutcome.of(problem))
    rows, continues = problem.design.rows.used, problem.design.continues
    profile: Callable[[Floats], float] = core.profile_likelihood(columns, continues, order)
    if order == 0:
        return profile(np.zeros(0))

    from scipy.optimize import minimize

    def loss(unbounded: Floats) -> float:
        return -profile(_LARGEST_PARTIAL * np.tanh(unbounded)) / rows

    # Central differences, since the sums of squares lose digits to rounding.
    return -rows * float(minimize(loss, np.zeros(order), method="L-BFGS-B", jac="3-point").fun)
