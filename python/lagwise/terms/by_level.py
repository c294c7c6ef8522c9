"""`dl(x, vary=g)`: a curve for each level, from a population around the common one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from lagwise.base.arrays import Flags, Floats, Integers, slices
from lagwise.base.records import saved
from lagwise.priors.adaptive import default_knots, hats
from lagwise.terms.departures import components
from lagwise.terms.intercepts import Intercepts
from lagwise.terms.lags import LagTerm
from lagwise.terms.scaled_covariates import ScaledCovariates
from lagwise.terms.sparse_block import Part, SparseBlock
from lagwise.terms.variation import Variation
from lagwise.terms.windows import Windows

_MOST_COMPONENTS = 8  # each draw stores them all for every level
# A map's factor costs the cube of its components, times its areas to the power 1.5.
_MAPPED, _AREAS = 3, 1000
_LOADINGS = np.array([2.0, 2.0, 1.0])  # the sd of each trend in the components' log variances


@saved("by_level", "name text variable curve centre population components")
@dataclass(frozen=True)
class ByLevel(Variation):
    """Each level has its own multiple of each component."""

    population: Intercepts  # the levels, and how one component is distributed over them
    components: Floats | None = None
    is_sparse, is_curve = True, False

    def settled(self, windows: Windows) -> Self:
        term = super().settled(windows)
        return replace(term, components=_components(term.curve))

    @property
    def shapes(self) -> Floats:
        assert self.components is not None
        return self.components

    @property
    def labels(self) -> dict[str, Any]:
        return {**self.population.labels, "component": np.arange(len(self.shapes))}

    def _by_level(self, draws: Floats) -> Floats:
        return draws.reshape(len(draws), -1, len(self.shapes))

    def mixer(self, windows: Windows, draws: Floats) -> Callable[[slice, Floats], Floats]:
        """A level that the fit did not see is drawn from the population of those that it did."""
        codes, by_level = np.asarray(windows.levels), self._by_level(draws)
        if (codes < 0).any():
            spreads = np.sqrt(np.einsum("dlc,dlc->dc", by_level, by_level) / by_level.shape[1])

        def mix(rows: slice, sums: Floats) -> Floats:
            found, order = np.empty((len(sums), len(draws))), np.argsort(codes[rows])
            levels, firsts = np.unique(codes[rows][order], return_index=True)
            for code, own in zip(levels, np.split(order, firsts[1:]), strict=False):
                if code >= 0:
                    found[own] = sums[own] @ by_level[:, code].T
                else:
                    noise = np.random.default_rng(-code).standard_normal(spreads.shape)
                    found[own] = sums[own] @ (spreads * noise).T
            return found

        return mix

    def places(self, given: Any) -> tuple["pd.Index[Any]", Integers]:
        index, weights = self.population.weights(given)
        return index, weights.indices.astype(np.int64)

    def coefficients(self, places: Any, draws: Floats) -> Floats:
        return self._by_level(draws)[:, places]

    def is_outside(self, windows: Windows) -> Flags:
        return self.population.is_outside(windows)

    def block(self, windows: Windows, covariates: ScaledCovariates) -> SparseBlock:
        """A part for each component, and on a map a spatial one for the first few."""
        count, levels = len(self.shapes), len(self.population.levels[0])
        *maps, independent = self.population.parts()
        mapped = np.arange(count)[: max(_MAPPED, round(_MAPPED * np.sqrt(_AREAS / levels)))]
        pairs = [(independent, each) for each in range(count)]
        pairs += [(part, each) for part in maps for each in mapped]
        scale = self.exposure_spread(windows)
        parts = tuple(
            Part.of(
                sparse.kron(p.loadings, np.eye(count)[:, [k]] / scale, "csr"),
                p.structure,
                p.constraints,
            )
            for p, k in pairs
        )
        owners, is_mapped = np.array([each for _, each in pairs]), np.arange(len(pairs)) >= count
        shares = self.population.variances()["loadings"][np.where(is_mapped, 0, -1)]
        prior = {
            "kind": "spread",
            "loadings": np.c_[variance_trends(self.curve, self.shapes)[owners], shares],
        }
        sizes = (_sizes(self.curve, self.shapes) / scale)[owners] ** 2
        parameters = partial(self._parameters, sizes, is_mapped)
        return SparseBlock(
            self.name, self.labels, self._columns(windows), parts, (prior,), parameters
        )

    def _columns(self, windows: Windows) -> sparse.csr_array:
        count, codes = len(self.shapes), np.asarray(windows.levels)
        seen, shapes = (
            replace(windows, series=self.functions(windows)),
            self.shapes.reshape(count, -1),
        )
        sums = np.vstack(
            [seen.effect(rows, shapes.T) for rows in slices(len(codes), shapes.shape[1])]
        )
        places = (count * codes[:, None] + np.arange(count)).ravel()
        shape = len(codes), count * len(self.population.levels[0])
        return sparse.csr_array((sums.ravel(), places, count * np.arange(len(codes) + 1)), shape)

    def _parameters(self, sizes: Floats, is_mapped: Flags, variances: Floats) -> dict[str, Floats]:
        name, whole = f"{self.curve.name} | {self.variable}", variances @ sizes
        shares = {f"spatial_share({name})": variances @ (sizes * is_mapped) / whole}
        return {f"sd({name})": np.sqrt(whole), **(shares if is_mapped.any() else {})}

    def prior_in_words(self) -> str:
        alike = ", and neighbours were alike (BYM2)" * (self.population.independent_levels is None)
        return (
            f"Each of the {len(self.population.levels[0]):,} levels of {self.variable} had its own "
            f"effect of {self.curve.variable}. These departed from the common one in "
            f"{len(self.shapes)} normal components of learned sizes{alike}."
        )


def _components(curve: LagTerm) -> Floats:
    """The coarsest of pooling's, less those that the ones before can make."""
    knots = default_knots(curve.lags)
    kinds = islice(components(curve, knots, 1), 2)
    lag_shapes = np.empty((0, len(curve.lags)))
    for shape in np.hstack([shapes for _, shapes, _ in kinds]).T @ hats(curve.lags, knots).T:
        if np.linalg.matrix_rank(more := np.vstack([lag_shapes, shape])) == len(more):
            lag_shapes = more
    functions = np.eye(curve.basis.size if curve.basis else 1)[_functions(curve)]
    lag_shapes = lag_shapes[: max(_MOST_COMPONENTS // len(functions), 1)]
    return np.array([np.outer(function, shape) for shape in lag_shapes for function in functions])


def _functions(curve: LagTerm) -> Integers:
    """Of the exposure. For a default surface, the line and the main bend on each side."""
    if curve.basis is None:
        return np.zeros(1, np.int64)
    if not curve.basis.is_adaptive:
        return np.arange(curve.basis.size)
    return np.cumsum([0, *curve.basis.groups.values()])[:-1]


def variance_trends(curve: LagTerm, shapes: Floats) -> Floats:
    """(components, trends): the few ways in which their sizes may differ, since each costs the
    sampler a dimension. They are early against late, total against timing, and for a curve the
    middle against the ends, or for a surface one side against the other."""
    masses = np.abs(shapes).sum(axis=1)
    when = masses @ np.sqrt(np.abs(curve.lags)) / masses.sum(axis=1)
    is_timing = np.abs(shapes.sum(axis=(1, 2))) < 0.5
    function = np.abs(shapes).sum(axis=2).argmax(axis=1)
    third = function if np.ptp(function) else (when - when.mean()) ** 2
    trends = np.c_[when, is_timing, third]
    kept = trends.std(axis=0) > 1e-9
    trends = (trends - trends.mean(axis=0))[:, kept]
    return np.asarray(_LOADINGS[kept] * trends / trends.std(axis=0))


def _sizes(curve: LagTerm, shapes: Floats) -> Floats:
    """Of each one's total: per unit of exposure, or for a surface its spread over the exposures."""
    totals = shapes @ curve.counted
    if curve.basis is None:
        return np.asarray(totals[:, 0])
    return np.asarray((curve.basis(curve.basis.percentiles[1:-1]) @ totals.T).std(axis=0))
