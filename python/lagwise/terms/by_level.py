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
from lagwise.terms.levels_block import LevelsBlock, around_average
from lagwise.terms.scaled_covariates import ScaledCovariates
from lagwise.terms.sparse_block import Part
from lagwise.terms.variation import Variation
from lagwise.terms.windows import Windows

_MOST_COMPONENTS = 8  # each draw stores them all for every level
# A map's factor costs the cube of its components, times its areas to the power 1.5.
_MAPPED, _AREAS = 3, 1000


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

    def with_strength(self, weights: Floats) -> Self:
        """With this mixture of the components first, and without the one that is most like it,
        whose size the data could hardly tell from its own."""
        flat = self.shapes.reshape(len(self.shapes), -1)
        strength = weights @ flat if weights.any() else flat[0]
        alike = np.argmax(np.abs(flat @ strength) / np.linalg.norm(flat, axis=1))
        flat = np.vstack([strength / np.abs(strength).sum(), np.delete(flat, alike, axis=0)])
        return replace(self, components=flat.reshape(self.shapes.shape))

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

    def block(self, windows: Windows, covariates: ScaledCovariates) -> LevelsBlock:
        """A part for each component, and on a map a spatial one for the first few."""
        if not covariates.can_centre:
            raise ValueError("vary= needs a model with an intercept")
        count, levels = len(self.shapes), len(self.population.levels[0])
        codes, scale = np.asarray(windows.levels), self.exposure_spread(windows)
        has_rows = np.bincount(codes, windows.active, levels) > 0
        kinds = around_average(has_rows), *self.population.parts()[:-1]
        mapped = max(_MAPPED, round(_MAPPED * np.sqrt(_AREAS / levels)))
        pairs = [(k, kind) for k in range(count) for kind in range(len(kinds) if k < mapped else 1)]
        parts = tuple(_of_component(kinds[kind], np.eye(count)[k] / scale) for k, kind in pairs)
        owners, is_mapped = np.transpose(pairs)[0], np.transpose(pairs)[1] > 0
        sizes = (_sizes(self.curve, self.shapes) / scale)[owners] ** 2
        return LevelsBlock(
            self.name,
            self.labels,
            self._columns(windows),
            parts,
            self._priors(owners, is_mapped),
            partial(self._parameters, sizes, is_mapped),
            curve=self.curve.name,
            shapes=self.shapes,
            means=np.cumsum([part.loadings.shape[1] for part in parts])[~is_mapped] - 1,
            spread=scale,
        )

    def _priors(self, owners: Integers, is_mapped: Flags) -> tuple[dict[str, Any], ...]:
        """The strength has a size of its own, and the other components share one equally. More
        sizes would mix slowly, for the sparse tier moves them without gradients."""
        shares = self.population.variances()["loadings"][np.where(is_mapped, 0, -1)]
        groups = (each for each in (owners == 0, owners > 0) if each.any())
        return tuple({"kind": "spread", "loadings": shares[each]} for each in groups)

    def sums(self, windows: Windows) -> Floats:
        """(rows, components)."""
        seen = replace(windows, series=self.functions(windows))
        shapes = self.shapes.reshape(len(self.shapes), -1).T
        return np.vstack(
            [seen.effect(rows, shapes) for rows in slices(len(seen.starts), len(shapes))]
        )

    def _columns(self, windows: Windows) -> sparse.csr_array:
        count, codes, sums = len(self.shapes), np.asarray(windows.levels), self.sums(windows)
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


def _of_component(part: Part, indicator: Floats) -> Part:
    loadings = sparse.kron(part.loadings, indicator[:, None], "csr")
    return Part.of(loadings, part.structure, part.constraints)


def _sizes(curve: LagTerm, shapes: Floats) -> Floats:
    """Of each one's total: per unit of exposure, or for a surface its spread over the exposures."""
    totals = shapes @ curve.counted
    if curve.basis is None:
        return np.asarray(totals[:, 0])
    return np.asarray((curve.basis(curve.basis.percentiles[1:-1]) @ totals.T).std(axis=0))
