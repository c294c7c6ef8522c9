"""`s(x)`: a cubic spline whose integrated squared curvature has a penalty of learned strength."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from lagwise.base.arrays import Flags, Floats
from lagwise.base.records import saved
from lagwise.formula.splines import natural_basis, periodic_basis
from lagwise.priors.prior import Prior, learned_scale, side_by_side
from lagwise.priors.unpenalised import wide
from lagwise.tables.levels import Level
from lagwise.terms.axes import as_index, places_on_axis
from lagwise.terms.block import Block
from lagwise.terms.scaled_covariates import ScaledCovariates
from lagwise.terms.sparse_block import Part, SparseBlock
from lagwise.terms.term import Term
from lagwise.terms.windows import Windows

_MOST_DENSE_KNOTS = 40
_SPAN = 20  # knots: a longer smooth's prior scale is that of its bends over this many
_GRID = 100
_GAUSS_POINTS = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)


@saved("smooth", "name text variable knots period percentiles is_date by levels")
@dataclass(frozen=True)
class Smooth(Term):
    """It averages zero over the fitted rows."""

    knots: Floats
    period: float | None
    percentiles: Floats  # of the variable, 0 to 100
    is_date: bool  # then the variable counts days from 1970
    by: str | None = None
    levels: tuple[Level, ...] = ()  # each has a curve, and they share one smoothness

    @property
    def is_sparse(self) -> bool:  # type: ignore[override]
        return bool(self.levels) or len(self.knots) > _MOST_DENSE_KNOTS

    @property
    def labels(self) -> dict[str, Any]:
        levels = {"level": [*map(str, self.levels)]} if self.levels else {}
        return {**levels, "function": np.arange(len(self.knots))}

    def splines(self, values: Floats) -> sparse.csr_array:
        if self.period is None:
            return natural_basis(values, self.knots)
        return periodic_basis(values - self.knots[0], self.period, len(self.knots))

    def row_functions(self, windows: Windows) -> sparse.csr_array:
        """Each row has its splines in the columns of its own level."""
        splines, size = self.splines(windows.series[windows.starts]), len(self.knots)
        if windows.levels is None:
            return splines
        columns = splines.indices + size * windows.levels.repeat(np.diff(splines.indptr))
        shape = len(windows.starts), size * len(self.levels)
        return sparse.csr_array((splines.data, columns, splines.indptr), shape)

    def effects(
        self, windows: Windows, draws: Floats, posterior: xr.Dataset
    ) -> Callable[[slice], Floats]:
        functions, by_column = self.row_functions(windows), np.ascontiguousarray(draws.T)
        return lambda rows: functions[rows] @ by_column

    def is_outside(self, windows: Windows) -> Flags:
        values = windows.series[windows.starts]
        return np.asarray((values != values.clip(*self.knots[[0, -1]])) & (self.period is None))

    def curvature(self) -> sparse.csr_array:
        """R, such that |R b|^2 is the integral, in units of the knots' mean spacing. Between two
        knots a second difference is the exact curvature; two Gauss points integrate its square."""
        edges = np.append(self.knots, [self.knots[0] + self.period] if self.period else [])
        widths = np.diff(edges).repeat(2)
        points = edges[:-1].repeat(2) + widths * np.tile(_GAUSS_POINTS, len(edges) - 1)
        below, at, above = (self.splines(points + step * widths) for step in (-0.2, 0, 0.2))
        weights = sparse.diags_array((widths / widths.mean()) ** -1.5 / (np.sqrt(2) * 0.2**2))
        return sparse.csr_array(weights @ (below - 2 * at + above))

    def block(self, windows: Windows, covariates: ScaledCovariates) -> Block | SparseBlock:
        """The bends are orthogonal over the rows to a line, or for a cycle to a constant."""
        splines, size = self.splines(windows.series[windows.starts]), len(self.knots)
        products = splines.T @ splines / splines.shape[0]
        free: Any = np.ones((size, 1))
        if self.period is None:
            from scipy.sparse.linalg import spsolve

            places = (self.knots - self.knots[0]) / np.ptp(self.knots)
            free = np.c_[free, spsolve(self.splines(self.knots), places)]
        free = np.linalg.solve(np.linalg.cholesky(free.T @ (products @ free)), free.T).T
        slopes = [] if self.period else [wide(free[:, 1:])]
        if size > _MOST_DENSE_KNOTS:
            # Under a unit penalty, bends over a span of 1 have a mean square of 1 / 420.
            structure = (root := self.curvature()).T @ root * (_SPAN**3 / 420)
            bent = Part.of(sparse.eye_array(size), structure, (products @ free).T)
        else:
            _, sizes, directions = np.linalg.svd(self.curvature().toarray(), full_matrices=False)
            bends = directions[: (count := size - free.shape[1])].T / sizes[:count]
            bends -= free @ (free.T @ (products @ bends))
            bends /= np.sqrt(np.sum(bends * (products @ bends)))  # the scale is their typical size
            bent = Part.of(bends)
        if self.is_sparse:
            parts = [bent, *(Part.of(each.basis) for each in slopes)]
            copies = tuple(part.repeated(len(self.levels) or 1) for part in parts)
            priors = learned_scale(1), *(dict(each.core) for each in slopes)
            return SparseBlock(self.name, self.labels, self.row_functions(windows), copies, priors)
        prior = side_by_side([Prior(np.sqrt(count) * bends, learned_scale(count)), *slopes])
        series, starts = splines.toarray()[:, ::-1].ravel(), size * np.arange(splines.shape[0])
        return Block(self.name, self.labels, prior, (series,), starts)

    def weights(self, at: Any) -> tuple["pd.Index[Any]", sparse.csr_array]:
        if at is None:
            values = np.unique(self.percentiles)
            if len(values) > len(self.knots):
                values = np.linspace(values[0], values[-1], max(_GRID, 3 * len(self.knots)))
        else:
            values = places_on_axis(at, self.percentiles, self.variable, self.is_date, "at")
        index = as_index(values, self.is_date)
        if not self.levels:
            return index.rename(self.variable), self.splines(values)
        both = pd.MultiIndex.from_product([self.levels, index], names=[self.by, self.variable])
        return both, sparse.csr_array(sparse.block_diag([self.splines(values)] * len(self.levels)))

    def directions(self) -> Iterator[tuple[str, Floats]]:
        for values in (
            self.splines(self.percentiles[[5, 95, 50]]).toarray() if not self.levels else ()
        ):
            yield "", values

    def prior_in_words(self) -> str:
        kind = f"cubic spline of period {self.period:g}" if self.period else "natural cubic spline"
        each = f", for each {self.by}," * bool(self.levels)
        return (
            f"The effect of {self.variable}{each} was a {kind} with {len(self.knots)} knots, whose "
            f"curvature had a penalty of learned strength{', shared by all' * bool(each)}."
        )
