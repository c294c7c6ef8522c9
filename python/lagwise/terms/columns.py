"""The columns of a linear predictor, as the core reads them (see cpp/models/design.hpp)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from scipy import sparse

from lagwise.base.arrays import Floats, Integers


@dataclass(frozen=True)
class LagColumns:
    series: Floats
    starts: Integers
    basis: Floats  # the longest lag is its first row


@dataclass(frozen=True)
class Columns:
    covariates: sparse.csr_array
    banded_size: int
    lags: Sequence[LagColumns] = ()

    def head(self, rows: int) -> "Columns":
        if rows == self.covariates.shape[0]:
            return self
        lags = [replace(lag, starts=lag.starts[:rows]) for lag in self.lags]
        return replace(self, covariates=self.covariates[:rows], lags=lags)
