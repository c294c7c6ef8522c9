"""The largest likelihood of a model with Gaussian errors."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lagwise.arrays import Floats
from lagwise.models.columns import Columns, LagColumns
from lagwise.models.gaussian import ScaledOutcome
from lagwise.models.problem import Problem
from lagwise.native import core

_LARGEST_PARTIAL = 0.9999


def columns_with_outcome(problem: Problem, outcome: ScaledOutcome) -> Columns:
    columns = problem.columns
    last = LagColumns(outcome.values, np.arange(len(outcome.values)), np.ones((1, 1)))
    return replace(columns, lags=[*columns.lags, last])


def gaussian_log_likelihood(problem: Problem, order: int) -> float:
    """The maximum over the coefficients, sigma and the errors' autoregression."""
    rows, columns = (
        problem.design.rows.used,
        columns_with_outcome(problem, ScaledOutcome.of(problem)),
    )
    profile: Callable[[Floats], float] = core.profile_likelihood(
        columns, problem.design.continues, order
    )
    if order == 0:
        return profile(np.zeros(0))

    from scipy.optimize import minimize

    bounds = [(-np.arctanh(_LARGEST_PARTIAL), np.arctanh(_LARGEST_PARTIAL))] * order
    found = minimize(
        lambda free: -profile(np.tanh(free)) / rows,
        np.zeros(order),
        bounds=bounds,
        options={"eps": 1e-6},
    )
    return -rows * float(found.fun)
