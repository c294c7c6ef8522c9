"""All that the core sees of a term: its columns, free of units, and its prior. And the way back."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lagwise.base.arrays import Floats, Integers
from lagwise.priors.prior import Prior
from lagwise.terms.columns import LagColumns
from lagwise.terms.wide_windows import WIDE, window_sums


@dataclass(frozen=True)
class Block:
    """Each series has the same windows and the prior's basis. A surface has a series for each
    function of the exposure."""

    name: str
    labels: dict[str, Any]
    prior: Prior
    series: tuple[Floats, ...]
    starts: Integers
    spread: float = 1.0
    centre: float = 0.0
    baseline: Floats | None = None  # covariates' coefficients that add one to each of its rows

    @property
    def width(self) -> int:
        return len(self.prior.basis)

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

    def narrowed(self, factor: float) -> "Block":
        """With its prior on a scale that is smaller by this factor."""
        series = tuple(factor * each for each in self.series)
        return replace(self, series=series, spread=self.spread / factor)

    def unscaled(self, coefficients: Floats) -> Floats:
        """The term's coefficients in the user's units, with an axis for each of its labels."""
        if len(self.labels) > 1:
            coefficients = coefficients.reshape(*coefficients.shape[:-1], len(self.series), -1)
        return np.tensordot(coefficients, self.prior.basis.T / self.spread, 1)

    def uncentre(self, curve: Floats, covariates: Floats) -> None:
        """Add what the covariates' coefficients gain when the variable is no longer centred."""
        if self.centre and self.baseline is not None:
            columns = np.flatnonzero(self.baseline)
            shift = self.centre * curve.sum(axis=-1)
            covariates[..., columns] -= shift[..., None] * self.baseline[columns]
