"""The linear predictors of a design's rows, in each draw."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from lagwise.base.arrays import Floats, slices
from lagwise.formula.covariates import Covariates
from lagwise.mcmc.variables import pooled
from lagwise.model.design import Design
from lagwise.results.posterior import RegressionPosterior
from lagwise.terms.windows import Windows


def term_variable(posterior: xr.Dataset, name: str) -> xr.DataArray:
    return next(array for array in posterior.values() if array.attrs.get("term") == name)


def coefficients(posterior: xr.Dataset, covariates: Covariates, predictor: str) -> Floats:
    """(columns, draws). A column that was left out as redundant has zeros."""
    count = posterior.sizes["chain"] * posterior.sizes["draw"]
    result = np.zeros((covariates.matrix.shape[1], count))
    for variable in posterior.values():
        if variable.attrs.get("predictor") == predictor:
            result[np.atleast_1d(variable.attrs["columns"])] = pooled(variable).reshape(count, -1).T
    return result


@dataclass(frozen=True)
class Predictor:
    """Each method returns (rows, draws), on the link scale."""

    design: Design
    covariates: Floats
    windows: tuple[Windows, ...]  # of each term's functions
    curves: tuple[Floats, ...]
    side_coefficients: Floats | None

    @staticmethod
    def of(posterior: xr.Dataset, design: Design) -> "Predictor":
        curves = [pooled(term_variable(posterior, term.name)) for term in design.terms]
        return Predictor(
            design,
            coefficients(posterior, design.covariates, "mean"),
            tuple(
                replace(windows, series=term.functions(windows.series))
                for term, windows in zip(design.terms, design.windows, strict=True)
            ),
            tuple(curve.reshape(len(curve), -1).T for curve in curves),
            coefficients(posterior, design.side, "side") if design.side else None,
        )

    @staticmethod
    def at_mean(fit: RegressionPosterior) -> "Predictor":
        means = fit.posterior.mean(("chain", "draw"), keepdims=True, keep_attrs=True)
        return Predictor.of(means, fit.design)

    @property
    def draw_count(self) -> int:
        return int(self.covariates.shape[1])

    def blocks(self) -> Iterator[slice]:
        """Slices of the rows that keep each result small."""
        return slices(self.design.rows.used, max([self.draw_count, *map(len, self.curves)]))

    def whole(self) -> Floats:
        """Every row's mean in the first draw."""
        return np.concatenate([self.mean(rows)[:, 0] for rows in self.blocks()])

    def mean(self, rows: slice) -> Floats:
        total: Floats = self.design.covariates.matrix[rows] @ self.covariates
        if self.design.offset is not None:
            total += self.design.offset[rows, None]
        for windows, curves in zip(self.windows, self.curves, strict=True):
            total += windows.effect(rows, curves)
        return total

    def side(self, rows: slice) -> Floats | None:
        """The log odds of a structural zero, or log sigma, where it has a formula."""
        if self.design.side is None or self.side_coefficients is None:
            return None
        return np.asarray(self.design.side.matrix[rows] @ self.side_coefficients)
