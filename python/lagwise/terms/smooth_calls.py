"""Reads `s(...)`."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from lagwise.base.arrays import Floats, Integers
from lagwise.base.errors import DataError, whole_number
from lagwise.formula.covariates import CovariateEncoder
from lagwise.formula.parsing import argument, display, factor_column
from lagwise.formula.splines import Spline
from lagwise.tables.magnitudes import require_variation
from lagwise.terms.smooth import Smooth
from lagwise.terms.term import Call, Reading, Term, by_factor
from lagwise.terms.windows import Windows

_KNOTS, _MOST_KNOTS = 20, 10_000


def s(x: Any, *more: Any, k: int = _KNOTS, cyclic: Any = None, by: Any = None) -> tuple[Any, ...]:
    if more or np.ndim(x) != 1:
        raise ValueError("s() takes one column of numbers or dates, and its options by name")
    is_number = isinstance(cyclic, Real) and not isinstance(cyclic, bool)
    if cyclic is not None and not (is_number and 0 < cyclic < np.inf):
        raise ValueError(f"cyclic= takes the period, such as 12 for months, not {cyclic!r}")
    return x, whole_number(k, "k", 3, _MOST_KNOTS), cyclic, by


class SmoothCall(Call):
    function = "s"

    def __init__(self, text: str, reading: Reading) -> None:
        super().__init__(text, reading)
        given, self._size, self._period, by = reading.evaluator.value(text, s)
        self._variable = display(ast.unparse(argument(text, "x", 0)))
        self._values, self._is_date = reading.evaluator.functions.as_axis(self._variable, given)
        self._by = None if by is None else by_factor(text, by)

    def drop_unusable(self) -> None:
        self.reading.drop_unless_finite(self._variable, self._values)
        if self._by is not None:  # the curves average zero
            self.reading.factor(self._by)
            self.covariates = (self._by,) * self.reading.needs_intercepts(self._by)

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
        windows = Windows(values, np.arange(len(used)), 1, None, evaluator.calendar.positions[used])
        if self._by is not None:
            by = factor_column(self._by)
            found = encoder.levels(by, self.reading.factor(self._by).values, key=self.text)
            term = replace(term, by=by, levels=tuple(found.categories))
            windows = replace(windows, levels=found.codes.astype(np.int64))
        yield term, windows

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
