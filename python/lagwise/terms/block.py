"""Lag terms made free of units, and the way back."""

from dataclasses import dataclass

import numpy as np

from lagwise.base.arrays import Floats, Integers
from lagwise.priors import build_prior
from lagwise.priors.lag_prior import LagPrior, repeated
from lagwise.tables.magnitudes import require_variation
from lagwise.terms.columns import LagColumns
from lagwise.terms.lags import LagTerm, Windows
from lagwise.terms.scaled_covariates import ScaledCovariates, spread
from lagwise.terms.wide_windows import WIDE, window_sums


@dataclass(frozen=True)
class ScaledTerm:
    """A linear term has one series. A surface has one for each function of the exposure, all with
    the same windows and lag basis."""

    term: LagTerm
    prior: LagPrior
    series: tuple[Floats, ...]
    starts: Integers
    centre: float
    spread: float
    baseline: Floats  # covariates' coefficients that add one to each of the term's rows

    @property
    def size(self) -> int:
        return len(self.series) * int(self.prior.basis.shape[1])

    def columns(self, basis: Floats | None = None) -> list[LagColumns]:
        """By default in the prior's basis."""
        longest_first = (self.prior.basis if basis is None else basis)[::-1]
        (width, size), rows = longest_first.shape, len(self.starts)
        if width <= WIDE or width**2 <= rows * size:
            return [LagColumns(series, self.starts, longest_first) for series in self.series]
        # Written out, the columns are smaller than the lags-by-lags matrix that the core forms.
        written = (window_sums(series, self.starts, longest_first) for series in self.series)
        return [LagColumns(each.ravel(), size * np.arange(rows), np.eye(size)) for each in written]

    def curve(self, coefficients: Floats) -> Floats:
        """The effect at each lag of one of the user's units, or of each function of a surface."""
        if self.term.basis is not None:
            coefficients = coefficients.reshape(*coefficients.shape[:-1], len(self.series), -1)
        return np.tensordot(coefficients, self.prior.basis.T / self.spread, 1)

    def uncentre(self, curve: Floats, covariates: Floats) -> None:
        """Add what the covariates' coefficients gain when the exposure is no longer centred."""
        if self.centre:
            columns = np.flatnonzero(self.baseline)
            shift = self.centre * curve.sum(axis=-1)
            covariates[..., columns] -= shift[..., None] * self.baseline[columns]


def scale_term(term: LagTerm, windows: Windows, covariates: ScaledCovariates) -> ScaledTerm:
    prior, baseline = build_prior(term.prior, term.lags, term.options), covariates.baseline
    if term.basis is not None:
        prior, centre, scale = repeated(prior, term.basis), 0.0, 1.0
        series = list(np.ascontiguousarray(term.basis(windows.series).T))
    else:
        seen = windows.seen()
        require_variation(term.name, seen)
        centre, scale = float(seen.mean()) if covariates.can_centre else 0.0, spread(seen)
        series = [(windows.series - centre) / scale]
    starts = windows.starts
    if windows.active is not None:
        starts = np.where(windows.active, starts, len(windows.series))
        series = [np.append(each, np.zeros(windows.width)) for each in series]
        baseline = covariates.to_original(covariates.least_squares(windows.active.astype(float)))
    return ScaledTerm(term, prior, tuple(series), starts, centre, scale, baseline)
