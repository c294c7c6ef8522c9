"""The columns of a linear predictor, as the core reads them (see cpp/models/design.hpp)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from scipy import sparse

from lagwise.base.arrays import Floats, Integers
from lagwise.terms.wide_windows import window_sums


@dataclass(frozen=True)
class LagColumns:
    series: Floats
    starts: Integers
    basis: Floats  # the longest lag is its first row
    weights: Floats | None = None  # of the rows

    def head(self, rows: int) -> "LagColumns":
        weights = None if self.weights is None else self.weights[:rows]
        return replace(self, starts=self.starts[:rows], weights=weights)

    def written_out(self) -> Floats:
        """(rows, columns)."""
        sums = window_sums(self.series, self.starts, self.basis)
        return sums if self.weights is None else sums * self.weights[:, None]


@dataclass(frozen=True)
class Columns:
    covariates: sparse.csr_array
    banded_size: int
    lags: Sequence[LagColumns] = ()

    def head(self, rows: int) -> "Columns":
        if rows == self.covariates.shape[0]:
            return self
        lags = [lag.head(rows) for lag in self.lags]
        return replace(self, covariates=self.covariates[:rows], lags=lags)
