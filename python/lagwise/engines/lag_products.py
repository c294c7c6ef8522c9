"""Least-squares products of one term's single lags and an outcome, with all else projected out.

Rows of a product are the lags, shortest first, and then the outcome.
"""

from dataclasses import replace

import numpy as np

from lagwise.base.arrays import Floats
from lagwise.base.native import core
from lagwise.engines.problem import Problem
from lagwise.terms.block import Block
from lagwise.terms.wide_windows import WIDE, lag_sums, window_sums


def lag_products(problem: Problem, term: Block, outcome: Floats) -> "LagProducts":
    others = replace(problem, blocks=tuple(each for each in problem.blocks if each is not term))
    return (_Implicit if term.width > WIDE else _Stored)(others, term, outcome)


def whitener(products: Floats, tolerance: float = 1e-10) -> Floats:
    """Combinations that are orthonormal, of columns that have these products with each other."""
    sizes, directions = np.linalg.eigh(products)
    kept = sizes > tolerance * sizes.max(initial=0)
    return np.asarray(directions[:, kept] / np.sqrt(sizes[kept]))


def run_sums(values: Floats, length: int) -> Floats:
    """Of each `length` successive rows."""
    running = np.insert(values.cumsum(axis=0), 0, 0, axis=0)
    return np.asarray(running[length:] - running[:-length])


class _Stored:
    """The whole matrix, which costs little more than one pass over the rows."""

    def __init__(self, others: Problem, term: Block, outcome: Floats) -> None:
        columns, count = others.columns_within_strata, others.size
        lags = [*columns.lags, *term.columns(np.eye(term.width))]
        products: Floats = core.project(replace(columns, lags=lags), outcome)[2]
        explained = products[count:, :count] @ whitener(products[:count, :count])
        self._products = products[count:, count:] - explained @ explained.T
        self._sums = np.pad(self._products[:-1, :-1].cumsum(axis=0).cumsum(axis=1), (1, 0))
        self.with_outcome = self._products[:, -1]

    def with_curves(self, curves: Floats) -> Floats:
        """The products with the effect of each column of `curves`."""
        return self._products[:, :-1] @ curves

    def run_squares(self, length: int) -> Floats:
        """For each run of `length` lags, the product of its sum with itself."""
        corners = self._sums.diagonal()
        return np.asarray(corners[length:] + corners[:-length] - 2 * self._sums.diagonal(length))


class _Implicit:
    """Works from the series, in time and memory that are linear in the lags."""

    def __init__(self, others: Problem, term: Block, outcome: Floats) -> None:
        from scipy.sparse.linalg import splu

        (self._series,), self._starts, self._width = term.series, term.starts, term.width
        columns = others.columns_within_strata
        self._covariates = columns.covariates
        self._solve = splu((self._covariates.T @ self._covariates).tocsc()).solve
        parts = [block.written_out() for block in columns.lags]
        self._others = np.empty((len(outcome), 0))
        rest = self._residuals(np.hstack([self._others, *parts]))
        self._others = rest @ whitener(rest.T @ rest)
        self._outcome = self._residuals(outcome)
        self.with_outcome = self._with_residuals(self._outcome[:, None])[:, 0]

        transposed = self._covariates.T
        self._by_covariates = np.array(
            [transposed @ self._series[place:][self._starts] for place in range(self._width)]
        )[::-1]
        self._coefficients = self._solve(self._by_covariates.T).T
        self._by_others = self._with_residuals(self._others)[:-1]

    def _residuals(self, values: Floats) -> Floats:
        values = values - self._covariates @ self._solve(self._covariates.T @ values)
        return np.asarray(values - self._others @ (self._others.T @ values))

    def _with_residuals(self, residuals: Floats) -> Floats:
        by_lags = lag_sums(self._series, self._starts, residuals, self._width)
        return np.vstack([by_lags[::-1], self._outcome @ residuals])

    def with_curves(self, curves: Floats) -> Floats:
        effects = window_sums(self._series, self._starts, curves[::-1])
        return self._with_residuals(self._residuals(effects))

    def run_squares(self, length: int) -> Floats:
        squares, ones = run_sums(self._series, length) ** 2, np.ones((len(self._starts), 1))
        whole = lag_sums(squares, self._starts, ones, self._width - length + 1)[::-1, 0]
        by_covariates = run_sums(self._by_covariates, length) * run_sums(self._coefficients, length)
        by_others = run_sums(self._by_others, length) ** 2
        return np.asarray(whole - by_covariates.sum(axis=1) - by_others.sum(axis=1))


LagProducts = _Stored | _Implicit
