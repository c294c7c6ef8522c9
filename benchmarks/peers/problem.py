"""lagwise's default model as the peers read it, standardised by dense algebra that shares no code
with the package. It covers up to 63 lags, where the curve has a knot at each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from peers.programs.formulas import differences

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Problem:
    data: dict[str, Any]
    to_curve: Array  # (coefficients, lags), in the user's units
    unit: float

    @staticmethod
    def of(
        x: Array, y: Array, max_lag: int, family: str = "gaussian", z: Array | None = None
    ) -> "Problem":
        """Rows with a missing outcome are left out. The covariate `z` is for Gaussian models."""
        rows = max_lag + np.flatnonzero(np.isfinite(y[max_lag:]))
        seen = x[np.unique(rows[:, None] - np.arange(max_lag + 1))]
        lagged = sliding_window_view((x - seen.mean()) / seen.std(), max_lag + 1)
        basis = np.column_stack([np.eye(max_lag + 1), np.full(max_lag + 1, 1 / (max_lag + 1))])
        columns, outcome = lagged[rows - max_lag, ::-1] @ basis, y[rows]
        data: dict[str, Any] = {"K": max_lag + 1, "n": len(rows)}
        if family == "gaussian":
            covariates = np.column_stack([np.ones(len(rows)), *([] if z is None else [z[rows]])])
            both = np.column_stack([columns, outcome])
            projected = both - covariates @ np.linalg.lstsq(covariates, both)[0]
            unit = np.sqrt(np.mean(projected[:, -1] ** 2))
            projected[:, -1] /= unit
            products = projected.T @ projected
            data |= {"S": products[:-1, :-1], "s": products[:-1, -1], "yy": products[-1, -1]}
            data |= {"X": columns, "Z": covariates, "y": outcome / unit, "q": covariates.shape[1]}
            data["follows"] = (np.diff(rows, prepend=-2) == 1).astype(int)
        else:
            unit = outcome.std() / outcome.mean()
            data |= {"X": unit * columns, "y": outcome.astype(int)}
            data["centre"] = np.log(outcome.mean())
            data["family"] = 1 + ["poisson", "negbin", "zip"].index(family)
        return Problem(data, unit / seen.std() * basis.T, float(unit))

    def curve(self, draws: dict[str, Array]) -> Array:
        """(chain, draw, lag). Coefficients that the peer integrated out are drawn here."""
        return (draws["d"] if "d" in draws else self._draw_coefficients(draws)) @ self.to_curve

    def _draw_coefficients(self, draws: dict[str, Array]) -> Array:
        rng, knots = np.random.default_rng(0), self.data["K"]
        coefficients = np.empty_like(draws["variances"])
        for at in np.ndindex(draws["sigma"].shape):
            spreads = np.diag(np.sqrt(draws["variances"][at]))
            factor = np.linalg.solve(differences(knots, draws["weights"][at]), spreads)
            scaled = factor / draws["sigma"][at]
            lower = np.linalg.cholesky(np.eye(knots + 1) + scaled.T @ self.data["S"] @ scaled)
            mean = np.linalg.solve(lower, scaled.T @ self.data["s"] / draws["sigma"][at])
            coefficients[at] = factor @ np.linalg.solve(lower.T, rng.normal(mean))
        return coefficients
