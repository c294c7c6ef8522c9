"""Draws from the default prior, written without the core."""

import numpy as np
from numpy.typing import NDArray

from peers.programs.formulas import differences, variances_and_weights


def draw_default(
    rng: np.random.Generator, knots: int, zeta_shape: float = 1
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The core's hyperparameters, and the coefficients. Another `zeta_shape` plants an error."""
    scales = [2 * rng.pareto(2), rng.gamma(zeta_shape) / 0.8, *rng.exponential([1, 1 / 1.5])]
    u, z = rng.normal(3.5, 3, 3), rng.normal(size=knots - 1)
    variances, weights = variances_and_weights(np, np.linalg.solve, knots, *scales, u, z)
    coefficients = np.linalg.solve(differences(knots, weights), rng.normal(0, np.sqrt(variances)))
    return np.concatenate([np.log(scales), u, z]), coefficients
