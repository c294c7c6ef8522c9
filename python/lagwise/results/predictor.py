"""The linear predictors of a design's rows, in each draw."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from lagwise.base.arrays import Floats, Integers, slices
from lagwise.formula.covariates import Covariates
from lagwise.mcmc.variables import pooled
from lagwise.model.design import Design
from lagwise.results.posterior import RegressionPosterior
from lagwise.results.widening import DIRECTION


def term_variable(posterior: xr.Dataset, name: str) -> xr.DataArray:
    """Only the one is made an array, since making each costs time in the number of variables."""
    found = posterior.variables.items()
    return posterior[next(key for key, each in found if each.attrs.get("term") == name)]


def coefficients(posterior: xr.Dataset, covariates: Covariates, predictor: str) -> Floats:
    """(columns, draws). A column that was left out as redundant has zeros."""
    count = posterior.sizes["chain"] * posterior.sizes["draw"]
    result = np.zeros((covariates.matrix.shape[1], count))
    for variable in posterior.values():
        if variable.attrs.get("predictor") == predictor:
            result[np.atleast_1d(variable.attrs["columns"])] = pooled(variable).reshape(count, -1).T
    return result


def regression_on(posterior: xr.Dataset, scores: Floats) -> xr.Dataset:
    """The coefficients' covariances with each column of `scores`, which has a row for each draw."""
    found, weights = {}, scores.T / len(scores)
    for name, variable in posterior.items():
        if {"term", "predictor"} & variable.attrs.keys():
            draws = pooled(variable)
            products = np.tensordot(weights, draws - draws.mean(axis=0), 1)
            found[name] = (DIRECTION, *variable.dims[2:]), products, variable.attrs
    return xr.Dataset(found)


def as_draws(slopes: xr.Dataset) -> xr.Dataset:
    """A regression's directions, as the draws of one chain."""
    return slopes.rename({DIRECTION: "draw"}).expand_dims("chain")


@dataclass(frozen=True)
class Predictor:
    """Each method returns (rows, draws), on the link scale."""

    design: Design
    covariates: Floats
    effects: dict[str, Callable[[Any], Floats]]  # by term
    width: int  # of the widest array that a row needs
    side_coefficients: Floats | None

    @staticmethod
    def of(posterior: xr.Dataset, design: Design) -> "Predictor":
        effects, width = {}, posterior.sizes["chain"] * posterior.sizes["draw"]
        for term, windows in zip(design.terms, design.windows, strict=True):
            draws = pooled(term_variable(posterior, term.name))
            effects[term.name] = term.effects(windows, draws.reshape(len(draws), -1), posterior)
            width = width if term.is_sparse else max(width, draws[0].size)
        return Predictor(
            design,
            coefficients(posterior, design.covariates, "mean"),
            effects,
            width,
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
        return slices(self.design.rows.used, self.width)

    def whole(self) -> Floats:
        """Every row's mean in the first draw."""
        return np.concatenate([self.mean(rows)[:, 0] for rows in self.blocks()])

    def mean(self, rows: slice | Integers) -> Floats:
        total: Floats = self.design.covariates.matrix[rows] @ self.covariates
        if self.design.offset is not None:
            total += self.design.offset[rows, None]
        places = (
            np.arange(*rows.indices(self.design.rows.used)) if isinstance(rows, slice) else rows
        )
        for effect, windows in zip(self.effects.values(), self.design.windows, strict=True):
            if windows.active is None:
                total += effect(rows)
            elif (own := np.flatnonzero(windows.active[rows])).size:  # subgroups may be many
                total[own] += effect(places[own])
        return total

    def side(self, rows: slice) -> Floats | None:
        """The log odds of a structural zero, or log sigma, where it has a formula."""
        if self.design.side is None or self.side_coefficients is None:
            return None
        return np.asarray(self.design.side.matrix[rows] @ self.side_coefficients)
