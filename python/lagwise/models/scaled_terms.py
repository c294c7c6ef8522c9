"""Lag terms made free of units, and the way back."""

from dataclasses import dataclass

import numpy as np

from lagwise.arrays import Floats
from lagwise.design.lag_terms import LagTerm, Windows
from lagwise.errors import DataError
from lagwise.models.columns import LagColumns
from lagwise.models.scaled_covariates import ScaledCovariates, spread
from lagwise.priors import build_prior
from lagwise.priors.lag_prior import LagPrior


@dataclass(frozen=True)
class ScaledTerm:
    term: LagTerm
    prior: LagPrior
    columns: LagColumns
    centre: float
    spread: float
    baseline: Floats  # covariates' coefficients that add one to each of the term's rows

    def curve(self, coefficients: Floats) -> Floats:
        """The effect of one of the user's units at each lag."""
        return coefficients @ (self.prior.basis.T / self.spread)

    def centring(self, curve: Floats) -> Floats:
        """What the covariates' coefficients gain when the exposure is no longer centred."""
        return np.asarray(-self.centre * curve.sum(axis=-1)[..., None] * self.baseline)


def scale_term(term: LagTerm, windows: Windows, covariates: ScaledCovariates) -> ScaledTerm:
    if term.shape != "linear":
        raise ValueError(f"shape must be 'linear', not {term.shape!r}")
    prior = build_prior(term.prior, term.lags, term.options)
    seen = windows.seen()
    if seen.min() == seen.max():
        raise DataError(
            f"the exposure {term.name!r} is constant ({seen[0]:g}) in the rows used, so it has no "
            "effect to estimate"
        )
    centre, scale = float(seen.mean()) if covariates.can_centre else 0.0, spread(seen)
    series, starts, baseline = (
        (windows.series - centre) / scale,
        windows.starts,
        covariates.baseline,
    )
    if windows.active is not None:
        starts = np.where(windows.active, starts, len(series))
        series = np.append(series, np.zeros(windows.width))
        baseline = covariates.to_original(covariates.least_squares(windows.active.astype(float)))
    columns = LagColumns(series, starts, prior.basis[::-1])
    return ScaledTerm(term, prior, columns, centre, scale, baseline)
