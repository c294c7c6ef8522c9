"""A design with its units taken out: what every sampler starts from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lagwise import limits
from lagwise.arrays import Floats
from lagwise.design.design import Design
from lagwise.errors import DataError
from lagwise.models.columns import Columns
from lagwise.models.scaled_covariates import ScaledCovariates, scale_covariates, with_strata
from lagwise.models.scaled_terms import ScaledTerm, scale_term
from lagwise.native import core

_SPARE_ROWS = 5
_FIRST_ROWS = 20_000


@dataclass(frozen=True)
class Problem:
    design: Design
    covariates: ScaledCovariates
    terms: tuple[ScaledTerm, ...]

    @staticmethod
    def of(design: Design) -> "Problem":
        covariates = scale_covariates(design.covariates, design.strata)
        needed = len(covariates.sources) + _SPARE_ROWS
        if design.rows.used < needed:
            raise DataError(
                f"only {design.rows.used:,} usable rows, and this model needs at least {needed:,}: "
                f"{design.rows}"
            )
        pairs = zip(design.terms, design.windows, strict=True)
        problem = Problem(
            design, covariates, tuple(scale_term(*pair, covariates) for pair in pairs)
        )
        if problem.lag_size > limits.LAG_COEFFICIENTS:
            raise DataError(
                f"the lag terms have {problem.lag_size:,} coefficients, and the limit is "
                f"{limits.LAG_COEFFICIENTS:,}"
            )
        return problem

    @property
    def lag_size(self) -> int:
        return sum(term.size for term in self.terms)

    @property
    def stored_per_draw(self) -> int:
        lags = sum(len(term.series) * len(term.term.lags) for term in self.terms)
        return 2 * len(self.covariates.baseline) + 4 * self.lag_size + lags + 8

    @property
    def columns(self) -> Columns:
        lags = [block for term in self.terms for block in term.columns()]
        return Columns(self.covariates.matrix, self.covariates.banded_size, lags)

    @property
    def priors(self) -> list[dict[str, Any]]:
        return [dict(term.prior.core) for term in self.terms]

    def spans(self) -> Iterator[tuple[ScaledTerm, slice, slice]]:
        """Each term, with the places of its coefficients and of its hyperparameters."""
        size = dimension = 0
        for term in self.terms:
            yield (
                term,
                slice(size, size := size + term.size),
                slice(dimension, dimension := dimension + term.prior.dimension),
            )

    def remarks(self) -> list[str]:
        return self.covariates.remarks() + list(self._identification_remarks())

    def _identification_remarks(self) -> Iterator[str]:
        """Say which curves have directions on which the data are silent."""
        scaled, rows = self.covariates, self.design.rows.used
        columns = with_strata(scaled.matrix, scaled.banded_size, scaled.strata)
        for term in (term for term in self.terms if term.term.basis is None):
            spanning, sizes, _ = np.linalg.svd(term.prior.basis, full_matrices=False)
            basis = spanning[:, sizes > 1e-10 * sizes[0]]
            alone = replace(columns, lags=term.columns(basis))
            # More rows only add information, so the first of a long table usually settle it.
            for count in sorted({min(rows, _FIRST_ROWS), rows}):
                products: Floats = core.project(alone.head(count), np.zeros(count))[2][:-1, :-1]
                sizes, directions = np.linalg.eigh(products)
                if sizes[0] >= 1e-9 * rows:
                    break
            silent = basis @ directions[:, sizes < 1e-9 * rows]
            name = term.term.name
            if silent.shape[1] == 1 < len(silent) and np.ptp(silent) < 1e-6:
                yield (
                    f"The data identify only differences between the lags of {name}: its sum over "
                    "the lags is collinear with the covariates, so the prior sets its level."
                )
            elif silent.shape[1]:
                yield (
                    f"The data identify only {len(sizes) - silent.shape[1]} of the {len(sizes)} "
                    f"dimensions of the curve of {name}; the prior decides the rest."
                )
