"""Feeds each draw's simulated outcomes into the formula, whatever it does with them."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base import limits
from lagwise.base.arrays import Flags, Floats, slices
from lagwise.base.errors import DataError
from lagwise.formula.evaluation import Evaluator
from lagwise.formula.parsing import display
from lagwise.formula.reach import Reach
from lagwise.formula.syntax import name_called
from lagwise.mcmc.variables import pooled
from lagwise.model.build import design_at
from lagwise.model.design import Design
from lagwise.results.posterior import RegressionPosterior
from lagwise.results.predictor import coefficients, term_variable
from lagwise.tables.calendar import Calendar
from lagwise.tables.table import Table

_INVERSES: dict[str | None, Callable[[Floats], Floats]] = {
    **{"I": np.asarray, "log": np.exp, "log1p": np.expm1, "log2": np.exp2, "exp": np.log},
    **{"log10": lambda values: 10**values, "sqrt": lambda values: values.clip(0) ** 2},
}
# From an operation's result and its other operand: the left operand, and the right one.
_SOLUTIONS: dict[type, tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]] = {
    ast.Add: (np.subtract, np.subtract),
    ast.Sub: (np.add, lambda result, left: left - result),
    ast.Mult: (np.divide, np.divide),
    ast.Div: (np.multiply, lambda result, left: left / result),
}


@dataclass(frozen=True)
class _Altered(Table):
    """With other values in some columns."""

    columns: Mapping[str, Floats] = field(default_factory=dict)

    def column(self, name: str) -> "pd.Series[Any]":
        return pd.Series(self.columns[name]) if name in self.columns else super().column(name)


def altered(calendar: Calendar, columns: Mapping[str, Floats]) -> Calendar:
    table = calendar.table
    earlier = table.columns if isinstance(table, _Altered) else {}
    return replace(calendar, table=_Altered(table.frame, table.positions, {**earlier, **columns}))


def outcome_column(reach: Reach) -> str | None:
    """The `y` of `log(y / x) ~ dl(x)`: the column that is not known beforehand."""
    spans = reach.predictors
    lagged = [name for name in reach.outcome if name in spans and spans[name][0] > 0]
    return next(iter(lagged or [name for name in reach.outcome if name not in spans]), None)


class FedBack:
    """`is_unknown` marks the calendar's rows whose outcomes are to be simulated. In `calendar`
    they have a stand-in, which shows which rows can be served and enters no forecast."""

    def __init__(
        self, fit: RegressionPosterior, reach: Reach, calendar: Calendar, is_unknown: Flags
    ) -> None:
        self._fit, self._reach, self._is_unknown = fit, reach, is_unknown
        column = outcome_column(reach)
        self._column = column if column in reach.predictors else None
        self._lags = dict(_ready_columns(fit))  # by the column that repeats the outcome
        own = *fit.lag_terms, *fit.variations(), *fit.other_terms
        self.terms = {term.name: term for term in own if self._column in reach.of([term.text])}
        self.is_needed = bool(self._column or self._lags)
        self._given: dict[str, Floats] = {}
        if self._column:
            values = calendar.table.numbers(self._column, calendar.table.column(self._column))
            seen = values[~is_unknown & ~np.isnan(values)]
            self._given[self._column] = np.where(is_unknown, [np.nan, *seen][-1], values)
        for name, lag in self._lags.items():
            earlier = calendar.rows_at(lag)
            is_replaced = (earlier >= 0) & is_unknown[earlier]
            numbers = calendar.table.numbers(name, calendar.table.column(name))
            self._given[name] = np.where(is_replaced, fit.design.observed[-1], numbers)
        self.calendar = altered(calendar, self._given)
        spans = [(0, 0), *reach.whole.values(), *((0, lag) for lag in self._lags.values())]
        self._first, self._last = min(span[0] for span in spans), max(span[1] for span in spans)
        self._outcomes: dict[int, Floats] = {}  # by row, as the model has them
        self._values: dict[int, Floats] = {}  # the same, as the column has them
        self._coefficients = {
            name: coefficients(fit.adjusted, covariates, name).T
            for name, covariates in (("mean", fit.design.covariates), ("side", fit.design.side))
            if covariates
        }

    def predictors(self, row: int) -> tuple[Floats, Floats | None] | None:
        """In each draw: the covariates, the offset and `terms` together, and the side's formula.
        None if the row needs an outcome that has no forecast."""
        self._copies, self._is_row = self._copy(row)
        try:
            design = design_at(self._fit.recipe, self._copies, self._is_row)
        except DataError as error:
            raise DataError(f"a simulated outcome does not suit the formula: {error}") from None
        if design.rows.used < self._fit.draw_count:
            return None
        mean = _paired(design.covariates.matrix, self._coefficients["mean"]) + self._effects(design)
        side = _paired(design.side.matrix, self._coefficients["side"]) if design.side else None
        return mean if design.offset is None else mean + design.offset, side

    def record(self, row: int, outcomes: Floats) -> None:
        """The simulated outcomes of the row that `predictors` last served."""
        self._outcomes[row] = outcomes
        if self._column:
            outcome = ast.parse(str(self._fit.recipe.formula.outcome), mode="eval").body
            self._values[row] = self._solved(outcome, outcomes)
        for paths in (self._outcomes, self._values):
            for old in [each for each in paths if each <= row - self._last]:
                del paths[old]

    def _copy(self, row: int) -> tuple[Calendar, Flags]:
        """For each draw, a series of the rows that this one sees; and its places in them."""
        calendar, count = self.calendar, self._fit.draw_count
        key = calendar.keys[row]
        rows = np.arange(*np.searchsorted(calendar.keys, [key - self._last, key - self._first + 1]))
        rows = rows[np.abs(calendar.keys[rows] - key) <= 2 * limits.LAG]
        columns = {name: np.tile(values[rows], (count, 1)) for name, values in self._given.items()}
        for place in np.flatnonzero(self._is_unknown[rows] & (rows < row)):
            if self._column:
                columns[self._column][:, place] = self._values.get(rows[place], np.nan)
            for name, lag in self._lags.items():
                if calendar.keys[rows[place]] == key - lag:
                    columns[name][:, row - rows[0]] = self._outcomes.get(rows[place], np.nan)
        tiled, copies = np.tile(rows, count), np.arange(count)
        table = Table(calendar.table.frame, calendar.positions[tiled])
        keys = calendar.keys[tiled] + np.repeat(copies * (6 * limits.LAG), len(rows))
        times = (
            None if calendar.times is None else calendar.times.take(tiled).reset_index(drop=True)
        )
        whole = Calendar(table, keys, copies * len(rows), calendar.step, times)
        return altered(whole, {name: each.ravel() for name, each in columns.items()}), tiled == row

    def _effects(self, design: Design) -> Floats:
        posterior, total = self._fit.adjusted, np.zeros(design.rows.used)
        for term in self.terms.values():
            draws = pooled(term_variable(posterior, term.name)).reshape(len(total), -1)
            effects = term.effects(design.windows_of(term), draws, posterior)
            for rows in slices(len(total), len(total)):
                total[rows] += effects(rows)[:, rows].diagonal()
        return total

    def _solved(self, node: ast.expr, result: Floats) -> Floats:
        """The values of the outcome's column at which the expression gives `result`."""
        if display(ast.unparse(node)) == self._column:
            return result
        if isinstance(node, ast.Call) and len(node.args) == 1 and name_called(node) in _INVERSES:
            return self._solved(node.args[0], _INVERSES[name_called(node)](result))
        if isinstance(node, ast.BinOp) and type(node.op) in _SOLUTIONS:
            sides = node.left, node.right
            spans = [self._reach.of([ast.unparse(side)]).get(str(self._column)) for side in sides]
            has_it = [span is not None and span[0] <= 0 for span in spans]
            if sum(has_it) == 1:
                place = has_it.index(True)
                evaluator = Evaluator(self._copies, self._fit.recipe, {})
                other = np.asarray(evaluator.value(ast.unparse(sides[1 - place])), float)
                other = other[self._is_row] if other.ndim else other
                return self._solved(sides[place], _SOLUTIONS[type(node.op)][place](result, other))
        raise ValueError(
            f"forecast() cannot work {self._column} out from the outcome {self._fit.outcome_name}, "
            "to feed it back; compute the outcome as a column, and lag that"
        )


def _ready_columns(fit: RegressionPosterior) -> list[tuple[str, int]]:
    """Those that the user lagged beforehand, with their lags in steps."""
    terms = fit.recipe.formula.terms
    names = {display(term[0]) for term in terms if term[0].isidentifier()}
    labels, columns = fit.design.covariates.labels, fit.feedback.columns if fit.feedback else {}
    return [
        (labels[column], max(weights) * fit.design.stride)
        for column, weights in columns.items()
        if labels[column] in names
    ]


def _paired(matrix: Any, draws: Floats) -> Floats:
    """Each row times its own draw of the coefficients."""
    return np.asarray(matrix.multiply(draws).sum(axis=1))
