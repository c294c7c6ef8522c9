"""A design with its units taken out: what every sampler starts from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from lagwise.base import limits
from lagwise.base.arrays import Floats
from lagwise.base.errors import DataError
from lagwise.engines.identification import identification_remarks
from lagwise.mcmc.extension import Watched
from lagwise.model.design import Design
from lagwise.terms.block import ScaledTerm, scale_term
from lagwise.terms.columns import Columns
from lagwise.terms.scaled_covariates import ScaledCovariates, scale_covariates, with_strata

SPARE_ROWS = 5


@dataclass(frozen=True)
class Problem:
    design: Design
    covariates: ScaledCovariates
    terms: tuple[ScaledTerm, ...]

    @staticmethod
    def of(design: Design) -> "Problem":
        covariates = scale_covariates(design.covariates, design.strata)
        needed = len(covariates.sources) + SPARE_ROWS
        if design.rows.used < needed:
            raise DataError(
                f"only {design.rows.used:,} usable rows, and this model needs at least {needed:,}: "
                f"{design.rows}"
            )
        terms: list[ScaledTerm] = []
        for term, windows in zip(design.terms, design.windows, strict=True):
            terms.append(scale_term(term, windows, covariates))
            limits.require_lag_coefficients(sum(each.size for each in terms))
        return Problem(design, covariates, tuple(terms))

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
    def columns_within_strata(self) -> Columns:
        """For least squares."""
        covariates = self.covariates
        columns = with_strata(covariates.matrix, covariates.banded_size, covariates.strata)
        return replace(columns, lags=self.columns.lags)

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

    def curves_and(self, *names: str) -> Watched:
        """Picks the terms' curves, and these other fields, from the core's draws."""

        def pick(fields: Mapping[str, Floats]) -> list[Floats]:
            curves = [
                term.curve(fields["coefficients"][..., span]) for term, span, _ in self.spans()
            ]
            return [
                *(c.reshape(*c.shape[:2], -1) for c in curves),
                *(fields[name] for name in names),
            ]

        return pick

    def remarks(self) -> list[str]:
        covariates = replace(self, terms=()).columns_within_strata
        return self.covariates.remarks() + identification_remarks(self.terms, covariates)
