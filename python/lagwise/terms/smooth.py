"""`s(x)`: a cubic spline whose integrated squared curvature has a penalty of learned strength."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.base.errors import DataError, whole_number
from lagwise.base.records import saved
from lagwise.formula.covariates import CovariateEncoder
from lagwise.formula.parsing import argument, display
from lagwise.formula.splines import Spline, as_days, natural_basis, periodic_basis
from lagwise.priors.prior import Prior, side_by_side
from lagwise.priors.unpenalised import wide
from lagwise.tables.magnitudes import require_variation
from lagwise.terms.block import Block
from lagwise.terms.exposure_basis import locate
from lagwise.terms.scaled_covariates import ScaledCovariates
from lagwise.terms.term import Call, Reading, Term
from lagwise.terms.windows import Windows

_KNOTS, _MOST_KNOTS = 20, 200
_GRID = 100
_GAUSS_POINTS = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)


@saved("smooth", "name text variable knots period percentiles is_date")
@dataclass(frozen=True)
class Smooth(Term):
    """It averages zero over the fitted rows."""

    knots: Floats
    period: float | None
    percentiles: Floats  # of the variable, 0 to 100
    is_date: bool  # then the variable counts days from 1970

    @property
    def labels(self) -> dict[str, Any]:
        return {"function": np.arange(len(self.knots))}

    def splines(self, values: Floats) -> sparse.csr_array:
        if self.period is None:
            return natural_basis(values, self.knots)
        return periodic_basis(values - self.knots[0], self.period, len(self.knots))

    def functions(self, series: Floats) -> Floats:
        return np.asarray(self.splines(series).toarray())

    def is_outside(self, series: Floats) -> Flags:
        return np.asarray((series != series.clip(*self.knots[[0, -1]])) & (self.period is None))

    def curvature(self) -> sparse.csr_array:
        """R, such that |R b|^2 is proportional to the integral. Between two knots, a second
        difference is the exact curvature, and two Gauss points integrate its square exactly."""
        edges = np.append(self.knots, [self.knots[0] + self.period] if self.period else [])
        widths = np.diff(edges).repeat(2)
        points = edges[:-1].repeat(2) + widths * np.tile(_GAUSS_POINTS, len(edges) - 1)
        below, at, above = (self.splines(points + step * widths) for step in (-0.2, 0, 0.2))
        weights = sparse.diags_array((widths / widths.mean()) ** -1.5)
        return sparse.csr_array(weights @ (below - 2 * at + above))

    def block(self, windows: Windows, covariates: ScaledCovariates) -> Block:
        """The bends are made orthogonal to a line, or for a cycle to a constant. Their prior's
        scale is then their root mean square over the rows."""
        functions, size = self.functions(windows.series[windows.starts]), len(self.knots)
        products = functions.T @ functions / len(functions)
        free = np.ones((size, 1))
        if self.period is None:
            places = (self.knots - self.knots[0]) / np.ptp(self.knots)
            free = np.c_[free, np.linalg.solve(self.functions(self.knots), places)]
        free = np.linalg.solve(np.linalg.cholesky(free.T @ products @ free), free.T).T
        count = size - free.shape[1]
        _, sizes, directions = np.linalg.svd(self.curvature().toarray(), full_matrices=False)
        bends = directions[:count].T / sizes[:count]
        bends -= free @ (free.T @ products @ bends)
        bends /= np.sqrt(np.sum(bends * (products @ bends)) / count)
        parts = [Prior(bends, {"kind": "spread", "loadings": np.zeros((count, 0))})]
        prior = side_by_side(parts if self.period else [*parts, wide(free[:, 1:])])
        prior = replace(prior, places=np.arange(prior.basis.shape[1], dtype=float))
        starts = size * np.arange(len(functions))
        return Block(self.name, self.labels, prior, (functions[:, ::-1].ravel(),), starts)

    def weights(self, at: Any) -> tuple["pd.Index[Any]", sparse.csr_array]:
        if at is None:
            values = np.unique(self.percentiles)
            if len(values) > len(self.knots):
                values = np.linspace(values[0], values[-1], _GRID)
        else:
            given = np.ravel(np.array(at, dtype=object))
            values = locate([*map(self._as_number, given)], self.percentiles, "at")
        index = pd.to_datetime(values, unit="D").round("s") if self.is_date else pd.Index(values)
        return index.rename(self.variable), self.splines(values)

    def _as_number(self, given: Any) -> Any:
        if not self.is_date or str(given).endswith("%"):
            return given
        if isinstance(given, Real):
            raise ValueError(f"{self.variable!r} holds dates, so give a date, not {given!r}")
        return as_days(pd.Series([pd.Timestamp(given)]))[0]

    def prior_in_words(self) -> str:
        kind = f"cubic spline of period {self.period:g}" if self.period else "natural cubic spline"
        return (
            f"The effect of {self.variable} was a {kind} with {len(self.knots)} knots, whose "
            "curvature had a penalty of learned strength."
        )


def s(x: Any, *more: Any, k: int = _KNOTS, cyclic: Any = None) -> tuple[Any, int, float | None]:
    if more or np.ndim(x) != 1:
        raise ValueError("s() takes one column of numbers or dates, and its options by name")
    is_number = isinstance(cyclic, Real) and not isinstance(cyclic, bool)
    if cyclic is not None and not (is_number and 0 < cyclic < np.inf):
        raise ValueError(f"cyclic= takes the period, such as 12 for months, not {cyclic!r}")
    return x, whole_number(k, "k", 3, _MOST_KNOTS), cyclic


class SmoothCall(Call):
    function = "s"

    def __init__(self, text: str, reading: Reading) -> None:
        super().__init__(text, reading)
        given, self._size, self._period = reading.evaluator.value(text, s)
        self._variable = display(ast.unparse(argument(text, "x", 0)))
        self._values, self._is_date = reading.evaluator.functions.as_axis(self._variable, given)

    def drop_unusable(self) -> None:
        rows, values = self.reading.rows, self._values
        rows.drop(np.isnan(values), f"missing {self._variable}")
        is_valid = ~(np.isinf(values) & rows.kept)
        self.reading.evaluator.table.require(self._variable, is_valid, values, "it must be finite")

    def terms(self, used: Integers, encoder: CovariateEncoder) -> Iterator[tuple[Term, Windows]]:
        evaluator, values = self.reading.evaluator, self._values[used]
        name, period = self.reading.unique(f"s({self._variable})"), self._period
        knots = percentiles = np.empty(0)  # a table to predict gets the fit's own terms
        if not evaluator.recipe.is_complete:
            knots = self._knots(values)
            percentiles = np.percentile(values, range(101), method="nearest")
        if period is None:
            self.reading.factors[self.text] = Spline(self._values, knots)  # it may follow time
        term = Smooth(name, self.text, self._variable, knots, period, percentiles, self._is_date)
        positions = evaluator.calendar.positions[used]
        yield term, Windows(values, np.arange(len(used)), 1, None, positions)

    def _knots(self, values: Floats) -> Floats:
        """At quantiles of the distinct values, or evenly around a cycle."""
        require_variation(self._variable, values)
        distinct = np.unique(values if self._period is None else values % self._period)
        if (size := min(self._size, len(distinct))) < 3:
            raise DataError(
                f"{display(self.text)} needs at least 3 distinct values, and has {len(distinct)}; "
                f"use C({self._variable})"
            )
        if self._period is None:
            return np.asarray(np.quantile(distinct, np.linspace(0, 1, size)))
        return np.asarray(values.min() + self._period * np.arange(size) / size)
